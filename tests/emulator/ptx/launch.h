/* launch.h: one launch of a PTX kernel. Fill in the rest of its grid, and run it with grid_run().
 */
#pragma once
#include "tests/emulator/machine/grid.h"
#include "tests/emulator/ptx/module.h"

typedef struct Launch {
    Grid grid; /* first, so that a warp can find the launch from its block */
    const Kernel *kernel;
    uint8_t *parameters;
    uint32_t cluster[3]; /* in blocks; each is 1 at first */
    /* For each instruction, summed over the warps. */
    uint64_t *executions, *bank_conflicts, *wasted_sectors;
} Launch;

/* `arguments` points at each parameter's value, which is copied. */
Launch *launch_new(const Kernel *kernel, void *const *arguments, uint32_t dynamic_shared_bytes);
void launch_free(Launch *launch);
