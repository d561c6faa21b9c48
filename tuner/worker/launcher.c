#include "tuner/worker/launcher.h"

#include <errno.h>
#include <math.h>
#include <sys/time.h>

void runway_done(Runway *runway) {
    buffer_done(&runway->scratch);
}

static json_t *resources_to_json(Resources used) {
    json_t *json = json_pack("{s:i, s:i, s:i, s:i, s:f}", "registers", used.registers,
                             "spill_bytes", used.spill_bytes, "shared_bytes", used.shared_bytes,
                             "blocks_per_unit", used.blocks_per_unit, "occupancy", used.occupancy);
    if (used.amd.is_known)
        json_object_update_new(
            json, json_pack("{s:i, s:i, s:i, s:i, s:i}", "vgprs", used.registers, "sgprs",
                            used.amd.sgprs, "vgpr_spills", used.amd.vgpr_spills, "sgpr_spills",
                            used.amd.sgpr_spills, "lds_bytes", used.shared_bytes));
    return json;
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
    const GpuCalls *gpu = runway->backend->gpu;
    if (r < 0)
        return gpu ? r
                   : diag_fail(&call->diag, -ECHILD, "did not load: %s", diag_message(&call->diag));
    launcher->units = runway->device->units;
    if (gpu) {
        Resources used = gpu->resources(launcher->module);
        launcher->units *= used.blocks_per_unit;
        call_reply(call, "resources", resources_to_json(used));
    }
    return launcher->plan.messages.count == 0
               ? 0
               : logbook_init(&launcher->logbook, runway->backend, &launcher->plan,
                              runway->keeps_text, &call->diag);
}

void launcher_done(Launcher *launcher) {
    if (launcher->module)
        launcher->runway->backend->unload(launcher->module);
    logbook_done(&launcher->logbook);
    arena_done(&launcher->arena);
    *launcher = (Launcher){0};
}

int launcher_aim(Launcher *launcher, Placement *placement, Diag *diag) {
    Runway *runway = launcher->runway;
    Launch launch;
    if (plan_resolve(&launcher->plan, &placement->tensors->shape, launcher->units, diag, &launch) <
        0)
        return -ENOSPC;
    int r = buffer_resize(&runway->scratch, launch.scratch_bytes, "scratch memory", diag);
    Logbook *book = &launcher->logbook;
    if (r < 0 || (book->words && (r = logbook_open(book, placement, diag)) < 0))
        return r;
    launcher->placement = placement;
    launcher->args =
        (LaunchArgs){book->words ? book->args : placement->args, runway->scratch.data, launch};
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

int launcher_evict(const Launcher *launcher, Diag *diag) {
    const Runway *runway = launcher->runway;
    const Tensors *tensors = launcher->placement->tensors;
    if (runway->backend->gpu)
        return runway->backend->gpu->flush(diag);
    runway->backend->evict(runway->device, runway->scratch.data, runway->scratch.bytes);
    for (const Tensor *tensor = tensors->items; tensor < tensors->items + tensors->count; tensor++)
        if (tensor->data)
            runway->backend->evict(runway->device, tensor->data, tensor->bytes);
    return 0;
}

int launcher_kept_in_bounds(Launcher *launcher, Diag *diag, Text *reason) {
    const char *name;
    int r = placement_find_overrun(launcher->placement, diag, &name);
    if (r < 0)
        return r;
    if (buffer_was_overrun(&launcher->runway->scratch))
        name = "its scratch memory";
    if (name)
        text_printf(reason, "wrote past the bounds of %s", name);
    return !name;
}

int launcher_kept_asserts(Launcher *launcher, Diag *diag, Text *reason) {
    Logbook *book = &launcher->logbook;
    if (!book->words)
        return 1;
    int r = logbook_fetch(book, diag);
    if (r < 0)
        return r;
    if (journal_check(&launcher->plan.messages, book->words, launcher->args.launch.grid, diag) == 0)
        return 1;
    text_puts(reason, diag_message(diag));
    return 0;
}

int launcher_behaved(Launcher *launcher, Diag *diag, Text *reason) {
    int r = launcher_kept_in_bounds(launcher, diag, reason);
    return r <= 0 ? r : launcher_kept_asserts(launcher, diag, reason);
}
