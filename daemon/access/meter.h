/* meter.h: charging for device time as it is used. */
#pragma once
#include "base/clock.h"
#include "store/projects.h"

/* Zeroed, it charges nobody. */
typedef struct Meter {
    Store *store;
    const Lease *lease; /* of the job that is paid for; with none, the store's project pays */
    Stopwatch watch;    /* a Host's */
    double charged_seconds, tried_seconds; /* its readings at the last charge, and the last try */
    bool is_spent;                         /* no quota is left to go on with */
} Meter;

void meter_start(Meter *meter, Store *store, const Lease *lease);
/* Time that the store does not take now is charged with the next. */
void meter_charge(Meter *meter);
/* Charges if that is due, and is cheap otherwise. */
void meter_tick(Meter *meter);
