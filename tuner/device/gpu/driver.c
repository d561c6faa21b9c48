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

void **driver_point_at(Arena *arena, const Params *params, void *const *args, int more) {
    void **addresses = arena_array(arena, void *, params->count + more + 1);
    for (int i = 0; i < params->count; i++)
        addresses[i] = params->items[i].kind == PARAM_TENSOR ? (void *)&args[i] : args[i];
    return addresses;
}
