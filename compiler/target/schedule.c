#include "compiler/target/schedule.h"

#include <errno.h>
#include <inttypes.h>

#include "compiler/target/knobs.h"

static Knobs knobs_of(const IrKernel *kernel, const Target *target) {
    return target->family == FAMILY_CPU ? cpu_knobs(kernel, target) : gpu_knobs(kernel, target);
}

Choices schedule_knobs(Arena *arena, const IrKernel *kernel, const Target *target) {
    Knobs knobs = knobs_of(kernel, target);
    Choices choices = {0};
    for (const Knob *knob = knobs.items; knob < knobs.items + MOST_KNOBS; knob++) {
        if (!knob->name || !knob->matters)
            continue;
        Choice choice = {.name = knob->name};
        for (int i = 0; i < knob->n_searched; i++)
            vec_push(arena, &choice.values, knob->searched[i]);
        vec_push(arena, &choices, choice);
    }
    return choices;
}

bool schedule_heeds_shape(const IrKernel *kernel, const Target *target, const Bindings *shape) {
    return target->family == FAMILY_CPU ? cpu_heeds_shape(kernel, shape)
                                        : gpu_heeds_shape(kernel, target);
}

static int check_binding(const Binding *binding, const Target *target, Diag *diag) {
    Knobs knobs = knobs_of(NULL, target);
    CLEANUP(text_done) Text names = {0};
    for (const Knob *knob = knobs.items; knob < knobs.items + MOST_KNOBS; knob++) {
        if (!knob->name)
            continue;
        text_printf(&names, "%s%s", names.length ? ", " : "", knob->name);
        if (!streq(binding->name, knob->name))
            continue;
        if (binding->value >= knob->least && binding->value <= knob->most)
            return 0;
        return diag_fail(diag, -EINVAL,
                         "%s in the schedule must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                         knob->name, knob->least, knob->most, binding->value);
    }
    return diag_fail(diag, -EINVAL, "a schedule for %s has no \"%.100s\"; it has: %s", target->name,
                     binding->name, text_string(&names));
}

int schedule_check(const Bindings *schedule, const Target *target, Diag *diag) {
    for (int i = 0; schedule && i < schedule->count; i++) {
        int r = check_binding(&schedule->items[i], target, diag);
        if (r < 0)
            return r;
    }
    return 0;
}
