#include "tuner/device/gpu/driver.h"

#include <stdlib.h>
#include <string.h>

void driver_leave_out(const GpuDriver *driver, int ordinal, const Diag *why, Diag *absence) {
    diag_set(absence, "%s%s%s:%d is left out, as %s", absence->message ? absence->message : "",
             absence->message ? "; " : "", driver->name, ordinal, diag_message(why));
}

int driver_ordinal(const DeviceInfo *info) {
    return (int)strtol(strchr(info->id, ':') + 1, NULL, 10);
}

Bindings driver_read_shape(Arena *arena, const Params *params, void *const *args) {
    Bindings shape = {0};
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        if (param->kind != PARAM_TENSOR && !elem_is_float(param->type))
            bindings_set(&shape, arena, param->name, scalar_load(args[i], 0, param->type).i);
    }
    return shape;
}

void **driver_point_at(Arena *arena, const LaunchPlan *plan, void *const *args, int more) {
    const Params *params = &plan->params;
    void **addresses = arena_array(arena, void *, params->count + more + 1);
    for (int i = 0, count = 0; i < params->count; i++)
        if (plan_passes(plan, i))
            addresses[count++] = params->items[i].kind == PARAM_TENSOR ? (void *)&args[i] : args[i];
    return addresses;
}
