#include "compiler/target/knobs.h"

enum { KNOB_STAGES };

static void note_relevance(IrOp *op, void *context) {
    Knob *knobs = context;
    knobs[KNOB_STAGES].matters |= op->code == OP_LOAD && ir_enclosing_loop(op->block);
}

Knobs gpu_knobs(const IrKernel *kernel, const Target *target) {
    /* Without asynchronous copies, the second stage is in registers and there is no third. */
    Knobs knobs = {{
        [KNOB_STAGES] = target->features & FEATURE_ASYNC_COPY
                            ? (Knob){"stages", 1, 8, 4, {3, 2, 4, 1}}
                            : (Knob){"stages", 1, 2, 2, {2, 1}},
    }};
    if (target->family == FAMILY_AMD)
        knobs.items[KNOB_STAGES] = (Knob){"stages", 1, 3, 3, {2, 3, 1}};
    if (kernel)
        ir_walk(kernel->body, note_relevance, knobs.items);
    return knobs;
}

GpuSchedule schedule_for_gpu(const Bindings *schedule, const Target *target) {
    Knobs knobs = gpu_knobs(NULL, target);
    int stages = knob_value(schedule, &knobs.items[KNOB_STAGES]);
    bool is_given = bindings_find(schedule, knobs.items[KNOB_STAGES].name) != NULL;
    return (GpuSchedule){.stages = stages, .fewest_stages = is_given ? stages : 1};
}
