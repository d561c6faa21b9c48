/* card.h: this process's GPU, of any vendor: its memory, and code within its limits. */
#pragma once
#include "tuner/device/gpu/driver.h"

typedef struct Card {
    const GpuDriver *driver;
    const DeviceInfo *info; /* borrowed */
    GpuLimits limits;
} Card;

/* In the order in which their GPUs are listed. It ends with NULL. */
extern const GpuDriver *const gpu_drivers[];

/* For a device that one of those listed. It creates no context. */
int card_find(const DeviceInfo *info, Diag *diag, Card *ret_card);
/* -ENOMEM gives the sizes, and `what` names the memory in them. */
int card_allocate(const Card *card, size_t bytes, const char *what, Diag *diag, void **ret_memory);

/* Fills a zeroed `code`, which needs card_unload() even after a failure.
 * -ENOSPC if it does not fit; -ENOEXEC if the driver refuses it. */
int card_load(const Card *card, const LaunchPlan *plan, const void *bytes, size_t length,
              Diag *diag, GpuCode *code);
void card_unload(const Card *card, GpuCode *code);

/* A launch that is ready to be queued, any number of times. */
typedef struct GpuLaunch {
    const GpuCode *code;
    unsigned grid[3];
    void **params;
} GpuLaunch;

/* Fills the plan's constants. `args` and `arena` must outlast the launch. -ENOSPC if it is past the
 * device's limits. */
int card_aim(const Card *card, Arena *arena, const GpuCode *code, const LaunchArgs *args,
             Diag *diag, GpuLaunch *ret_launch);
/* It does not wait. -ENOSPC if the driver has no room for it. */
int card_queue(const Card *card, const GpuLaunch *launch, Diag *diag);
