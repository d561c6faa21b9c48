/* comparison.h: two variants of a kernel, checked and then timed in turns on one device.
 * A side is compiled from the kernel, or is an *artifact*: code and a launch plan that the caller
 * brings, perhaps from an earlier form of the kernel or from another compiler. */
#pragma once
#include "tuner/tuner.h"

/* Whether the request would run code that it brings itself. */
bool comparison_has_artifact(const json_t *body);

/* {baseline, candidate, max_slowdown?, shape, types?, args?, inputs?, expect?, verify?, cache?,
 *  seed?, budget?}, where a side is {config?, schedule?} or {artifact, plan}
 *     -> {kernel, name, device, shape, baseline, candidate, ratio, ratio_ci95, max_slowdown,
 *         verdict, identical, rounds, verification, emulated, warning}
 * It waits for the device's job to end. It fails as tuner_run() does, with -EILSEQ if a side's
 * output is wrong or the two differ, and with -ENODATA if an artifact is not among the blobs. */
int tuner_compare(Tuner *tuner, const KernelSource *source, const DeviceInfo *device,
                  const json_t *body, const Host *host, Diag *diag, json_t **ret_reply);
