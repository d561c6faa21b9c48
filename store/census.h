/* census.h: the work in flight, over all projects. */
#pragma once
#include "store/store.h"

/* {device, jobs, queued, running, oldest_seconds}. The last is the age of the oldest queued job. */
json_t *census_row(const char *device, int64_t queued, int64_t running, double oldest_seconds);

/* An array with such a row for each device that has jobs. Jobs that clients measure all count as
 * the device `external`, since their labels are users' text. */
int store_take_census(Store *store, Diag *diag, json_t **ret_rows);
