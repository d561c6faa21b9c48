#include "tuner/device/gpu/card.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

const GpuDriver *const gpu_drivers[] = {&cuda_driver, &hip_driver, NULL};

int card_find(const DeviceInfo *info, Diag *diag, Card *ret_card) {
    for (const GpuDriver *const *driver = gpu_drivers; *driver; driver++) {
        if (!streq((*driver)->name, info->backend))
            continue;
        Card card = {*driver, info};
        int r = card.driver->find(info, diag, &card.limits);
        if (r == 0)
            *ret_card = card;
        return r;
    }
    return diag_fail(diag, -ENODEV, "%s is no GPU", info->id);
}

int card_allocate(const Card *card, size_t bytes, const char *what, Diag *diag, void **ret_memory) {
    const GpuDriver *driver = card->driver;
    size_t free_bytes = 0, total_bytes = 0;
    void *memory = NULL;
    int r = driver->check(driver->allocate(bytes, &memory), "allocating memory", diag);
    if (r == -ENOMEM && !driver->count_memory(&free_bytes, &total_bytes))
        return diag_fail(diag, r,
                         "%s is out of memory: %s needs %zu bytes, and %zu of its %zu are free",
                         card->info->id, what, bytes, free_bytes, total_bytes);
    if (r == 0)
        *ret_memory = memory;
    return r;
}

/* An older target's code may be past a newer device's limits, and for PTX only the driver knows how
 * many registers it takes. */
static int fit(const Card *card, GpuCode *code, Diag *diag) {
    const LaunchPlan *plan = code->plan;
    const char *id = card->info->id;
    Resources *used = &code->resources;
    code->dynamic_shared_bytes = plan->dynamic_shared ? (unsigned)plan->shared_bytes : 0;
    used->shared_bytes += (int)code->dynamic_shared_bytes;
    if (used->shared_bytes > card->limits.shared_bytes)
        return diag_fail(diag, -ENOSPC, "needs %d bytes of shared memory, but %s has %d",
                         used->shared_bytes, id, card->limits.shared_bytes);
    if (plan->cooperative && !card->limits.launches_cooperatively)
        return diag_fail(diag, -ENOSPC, "@persistent needs cooperative launches, which %s lacks",
                         id);

    int r = card->driver->check(card->driver->prepare(code, &used->blocks_per_unit),
                                "sizing the launch", diag);
    if (r < 0)
        return r;
    if (used->blocks_per_unit == 0)
        return diag_fail(diag, -ENOSPC,
                         "a block of %d threads with %d registers each does not fit on %s",
                         plan->threads, used->registers, id);
    used->occupancy =
        fmin(1, (double)used->blocks_per_unit * plan->threads / card->limits.unit_threads);
    return 0;
}

int card_load(const Card *card, const LaunchPlan *plan, const void *bytes, size_t length,
              Diag *diag, GpuCode *code) {
    code->plan = plan;
    text_append(&code->bytes, bytes, length);
    int r = card->driver->load(code, diag);
    return r < 0 ? r : fit(card, code, diag);
}

void card_unload(const Card *card, GpuCode *code) {
    if (code->module)
        card->driver->unload(code->module);
    text_done(&code->bytes);
    *code = (GpuCode){0};
}

static int fill_constant(const Card *card, const GpuCode *code, const PlanConstant *constant,
                         void *const *args, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    const GpuDriver *driver = card->driver;
    const Param *tensor = &code->plan->params.items[constant->param];
    Bindings shape = driver_read_shape(&arena, &code->plan->params, args);
    int64_t extents[MAX_RANK], bytes;
    void *memory = NULL;
    size_t room = 0;
    int r = param_measure(tensor, &shape, diag, extents, &bytes);
    if (r < 0 ||
        (r = driver->check(driver->find_variable(code->module, constant->symbol, &memory, &room),
                           "finding a constant", diag)) < 0)
        return r;
    if ((size_t)bytes > room)
        return diag_fail(diag, -ENOSPC,
                         "%s has %" PRId64 " bytes, but its __constant__ variable holds %zu",
                         tensor->name, bytes, room);
    return driver->check(bytes ? driver->copy(memory, args[constant->param], bytes) : 0,
                         "filling a constant", diag);
}

int card_aim(const Card *card, Arena *arena, const GpuCode *code, const LaunchArgs *args,
             Diag *diag, GpuLaunch *ret_launch) {
    GpuLaunch launch = {code};
    for (int axis = 0; axis < 3; axis++) {
        int64_t blocks = args->launch.grid[axis];
        if (blocks > card->limits.grid_blocks[axis])
            return diag_fail(diag, -ENOSPC,
                             "the grid has %" PRId64 " blocks along %c, but %s allows %d", blocks,
                             "xyz"[axis], card->info->id, card->limits.grid_blocks[axis]);
        launch.grid[axis] = (unsigned)blocks;
    }
    int r = card->driver->arrange(arena, code->plan, args->args, diag, &launch.params);
    vec_each (constant, &code->plan->constants)
        r = r < 0 ? r : fill_constant(card, code, constant, args->args, diag);
    if (r == 0)
        *ret_launch = launch;
    return r;
}

int card_queue(const Card *card, const GpuLaunch *launch, Diag *diag) {
    DriverResult result = card->driver->queue(launch->code, launch->grid, launch->params);
    int r = card->driver->check(result, "launching", diag);
    bool does_not_fit = result == DRIVER_OUT_OF_MEMORY ||
                        result == DRIVER_LAUNCH_OUT_OF_RESOURCES ||
                        result == DRIVER_COOPERATIVE_LAUNCH_TOO_LARGE;
    return does_not_fit ? diag_fail(diag, -ENOSPC, "the kernel %s", diag_message(diag)) : r;
}
