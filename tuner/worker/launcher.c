#include "tuner/worker/launcher.h"

#include <errno.h>
#include <math.h>
#include <sys/time.h>

void runway_done(Runway *runway) {
    buffer_done(&runway->scratch);
}

int launcher_load(Launcher *launcher, Runway *runway, Call *call) {
    const Text *code = &call->request->code;
    launcher->runway = runway;
    int r = plan_from_json(&launcher->arena, json_object_get(call->json, "plan"), &call->diag,
                           &launcher->plan);
    if (r < 0)
        return r;
    r = runway->backend->load(runway->device, &launcher->plan, code->data, code->length,
                              &call->diag, &launcher->module);
    return r < 0 ? diag_fail(&call->diag, -ECHILD, "did not load: %s", diag_message(&call->diag))
                 : 0;
}

void launcher_done(Launcher *launcher) {
    if (launcher->module)
        launcher->runway->backend->unload(launcher->module);
    arena_done(&launcher->arena);
    *launcher = (Launcher){0};
}

int launcher_aim(Launcher *launcher, Tensors *tensors, Diag *diag) {
    Runway *runway = launcher->runway;
    Launch launch;
    int r = plan_resolve(&launcher->plan, &tensors->shape, runway->device->units, diag, &launch);
    if (r < 0 ||
        (r = buffer_resize(&runway->scratch, launch.scratch_bytes, "scratch memory", diag)) < 0)
        return r;
    launcher->tensors = tensors;
    launcher->args = (LaunchArgs){tensors->args, runway->scratch.data, launch};
    return 0;
}

/* Nothing can interrupt a kernel but the end of its process. 0 disarms. */
static void set_alarm(double seconds) {
    int64_t microseconds = (int64_t)ceil(fmin(seconds, 1e8) * 1e6);
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}},
              NULL);
}

int launcher_launch(Launcher *launcher, int count, Diag *diag, int64_t *ret_ns) {
    set_alarm(launcher->runway->seconds);
    int r =
        launcher->runway->backend->launch(launcher->module, &launcher->args, count, diag, ret_ns);
    set_alarm(0);
    return r;
}

void launcher_evict(const Launcher *launcher) {
    const Runway *runway = launcher->runway;
    runway->backend->evict(runway->device, runway->scratch.data, runway->scratch.bytes);
    for (int i = 0; i < launcher->tensors->count; i++) {
        const Tensor *tensor = &launcher->tensors->items[i];
        if (tensor->data)
            runway->backend->evict(runway->device, tensor->data, tensor->bytes);
    }
}

bool launcher_kept_in_bounds(Launcher *launcher, Text *reason) {
    const char *name = tensors_find_overrun(launcher->tensors);
    if (buffer_was_overrun(&launcher->runway->scratch))
        name = "its scratch memory";
    if (name)
        text_printf(reason, "wrote past the bounds of %s", name);
    return !name;
}
