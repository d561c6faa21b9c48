#include "daemon/access/meter.h"

#include <errno.h>

#include "base/log.h"

/* How often work is charged for, and so how far it can overrun a quota. */
static const double charge_seconds = 10;

void meter_start(Meter *meter, Store *store, const Lease *lease) {
    *meter = (Meter){store, lease};
    stopwatch_set(&meter->watch, true);
}

void meter_charge(Meter *meter) {
    CLEANUP(diag_done) Diag diag = {0};
    double seconds = meter->tried_seconds = stopwatch_seconds(&meter->watch);
    double owed = seconds - meter->charged_seconds;
    int r = meter->lease ? store_charge_job(meter->store, meter->lease, owed, &diag)
                         : store_charge(meter->store, owed, &diag);
    if (store_is_troubled(r))
        log_at(LOG_WARNING, "cannot count device time: %s", diag_message(&diag));
    else
        meter->charged_seconds = seconds;
    meter->is_spent |= r == -ETIME;
}

void meter_tick(Meter *meter) {
    if (meter->store && stopwatch_seconds(&meter->watch) - meter->tried_seconds >= charge_seconds)
        meter_charge(meter);
}
