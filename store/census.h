/* census.h: the work in flight, over all projects. */
#pragma once
#include "store/store.h"

/* An array of {device, state, jobs, oldest_seconds}, for the states `queued` and `running`. Jobs
 * that clients measure all count as the device `external`, since their labels are users' text. */
int store_take_census(Store *store, Diag *diag, json_t **ret_rows);
