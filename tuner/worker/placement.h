/* placement.h: a kernel's tensors, where the device can reach them.
 * A CPU works on them as they are. A GPU works on copies, each between guard bytes. Inputs go there
 * once, and a fork's outputs are restored from second copies there, so only answers come back. */
#pragma once
#include "tuner/device/device.h"
#include "tuner/verify/tensors.h"

/* Zeroed, it is empty. */
typedef struct Placement {
    Arena arena;
    const GpuCalls *gpu; /* NULL on a CPU */
    Tensors *tensors;
    void **args;   /* as for a CpuEntry, but with the tensors' addresses on the device */
    void **firsts; /* on a GPU, what a reset restores; NULL for other parameters */
} Placement;

/* It borrows the tensors, which must have their first contents. */
int placement_init(Placement *placement, const Backend *backend, Tensors *tensors, Diag *diag);
void placement_done(Placement *placement);
/* As tensors_reset(), for the next launch. */
int placement_reset(Placement *placement, bool poison_too, Diag *diag);
/* Brings what launches have written into the tensors. */
int placement_fetch(Placement *placement, Diag *diag);
/* As tensors_find_overrun(). */
int placement_find_overrun(Placement *placement, Diag *diag, const char **ret_name);
/* The name of a tensor that is no output and has changed on a GPU, or NULL. It is mended. */
int placement_find_change(Placement *placement, Diag *diag, const char **ret_name);
