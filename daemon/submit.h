/* submit.h: from a checked request to its job. */
#pragma once
#include "daemon/external/request.h"
#include "daemon/fleet/roster.h"
#include "tuner/request.h"

/* As store_submit(), with the kernel. Requests whose shapes share a key share a job. `client` is
 * NULL unless the client measures. */
int submit_request(Store *store, Roster *roster, const KernelRecord *kernel,
                   const TuneRequest *request, const ClientRequest *client, Diag *diag,
                   json_t **ret_job, bool *ret_cached);

/* Below any priority that a request would think of giving. */
enum { BACKGROUND_PRIORITY = -1000000000 };

/* Queues a job in the background for the most wanted miss of the device's class, or notes why there
 * can be none. A stale result's request is repeated, with its data and its budget. -ENOENT if no
 * miss is left. */
int submit_miss(Store *store, Roster *roster, const DeviceInfo *device, Diag *diag);

/* The device, of the class of `device`, against which a job for the kernel is checked. */
const DeviceInfo *submit_device(Roster *roster, const Kernel *kernel, const DeviceInfo *device);
