#include "compiler/target/knobs.h"

enum { KNOB_MICRO_VECTORS, KNOB_K_DEPTH, KNOB_MAX_THREADS };

static void note_relevance(IrOp *op, void *context) {
    Knob *knobs = context;
    if (op->code != OP_DOT)
        return;
    knobs[KNOB_MICRO_VECTORS].matters = true;
    knobs[KNOB_K_DEPTH].matters |=
        ir_enclosing_loop(op->block) || ir_operand(op, 0)->type.extents[1] > 128;
}

Knobs cpu_knobs(const IrKernel *kernel, const Target *target) {
    Knobs knobs = {{
        [KNOB_MICRO_VECTORS] =
            {"micro_vectors", 1, 4, target->vector_registers / 16 + 1, {2, 3, 4}},
        [KNOB_K_DEPTH] = {"k_depth", 1, 4096, 3, {256, 128, 512}},
        [KNOB_MAX_THREADS] = {"max_threads", 0, 4096, 2, {0, 1}},
    }};
    if (!kernel)
        return knobs;
    /* The grid of a cooperative launch already counts on every thread. */
    knobs.items[KNOB_MAX_THREADS].matters = !kernel->plan.cooperative;
    ir_walk(kernel->body, note_relevance, knobs.items);
    return knobs;
}

CpuSchedule schedule_for_cpu(const Bindings *schedule, const Target *target) {
    Knobs knobs = cpu_knobs(NULL, target);
    return (CpuSchedule){
        .micro_vectors = knob_value(schedule, &knobs.items[KNOB_MICRO_VECTORS]),
        .k_depth = knob_value(schedule, &knobs.items[KNOB_K_DEPTH]),
        .max_threads = knob_value(schedule, &knobs.items[KNOB_MAX_THREADS]),
    };
}
