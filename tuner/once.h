/* once.h: one variant, compiled or run outside any job.
 * Both calls take a request's body, let `source`, `kernel`, `name` and `language` pass, and give
 * the whole reply, which the caller owns. They wait for a measurement in progress, not for its job.
 *
 * The request is at fault with -EINVAL (with notes, for a compile error), -ENOENT, -EBADMSG (a blob
 * that is not .npy), -ENOSPC and -ENOMEM. -ETIMEDOUT means that the compiler or the kernel took too
 * long, and -ECHILD that it crashed or wrote outside a tensor. -EBUSY means that another process
 * stayed on the device for all of `seconds`, and -ENODEV that the device is out of service. With
 * -EDOM, for a failed assert or a broken promise, a run still gives a reply: {printed}. */
#pragma once
#include "tuner/tuner.h"

/* {target?, emit?, config?, schedule?, shape?}
 *     -> {kernel, name, target, emit, config, schedule, blob, bytes, plan, note?}
 * With a `device`, which may be any node's, its target takes the place of `target`. */
int tuner_compile(Tuner *tuner, const KernelSource *source, const DeviceInfo *device,
                  const json_t *body, const Host *host, Diag *diag, json_t **ret_reply);

/* The result kept under a key like request_key()'s, which the caller then owns, or NULL. */
typedef json_t *FindResult(void *context, const DeviceInfo *device, const json_t *key);

/* {device?, shape?, config?, schedule?, args?, inputs?, outputs?, seconds?}
 *     -> {kernel, name, device, shape, config, schedule, time_ms, emulated, resources?, note?,
 *         printed, outputs: {NAME: {blob}}}
 * `device` may be "interp". Without `config` the variant is the one that `find_result` gives, which
 * is called with the host's context, or else the default. */
int tuner_run(Tuner *tuner, const KernelSource *source, const json_t *body, const Host *host,
              FindResult *find_result, Diag *diag, json_t **ret_reply);
