#include "compiler/target/schedule.h"

#include <errno.h>
#include <inttypes.h>

typedef enum KnobId {
    KNOB_MICRO_VECTORS,
    KNOB_K_DEPTH,
    KNOB_MAX_THREADS,
    KNOB_STAGES,
    KNOB_COUNT
} KnobId;

typedef struct Knob {
    const char *name;
    int64_t least, most;
    int n_searched;
    int64_t searched[4]; /* the default first */
} Knob;

static bool has_knob(const Target *target, KnobId id) {
    return (id == KNOB_STAGES) == (target->family != FAMILY_CPU);
}

static Knob knob_of(KnobId id, const Target *target) {
    bool roomy = target->vector_registers >= 32;
    switch (id) {
    case KNOB_MICRO_VECTORS:
        return roomy ? (Knob){"micro_vectors", 1, 4, 3, {2, 3, 4}}
                     : (Knob){"micro_vectors", 1, 4, 2, {2, 3}};
    case KNOB_K_DEPTH:
        return (Knob){"k_depth", 1, 4096, 3, {256, 128, 512}};
    case KNOB_STAGES:
        /* Without asynchronous copies, one of the stages is in registers. */
        if (target->family == FAMILY_AMD)
            return (Knob){"stages", 1, 3, 3, {2, 3, 1}};
        return target->features & FEATURE_ASYNC_COPY ? (Knob){"stages", 1, 8, 4, {3, 2, 4, 1}}
                                                     : (Knob){"stages", 1, 2, 2, {2, 1}};
    default:
        return (Knob){"max_threads", 0, 4096, 2, {0, 1}};
    }
}

static void note_relevance(IrOp *op, void *context) {
    bool *matters = context;
    matters[KNOB_STAGES] |= op->code == OP_LOAD && ir_enclosing_loop(op->block);
    if (op->code != OP_DOT)
        return;
    matters[KNOB_MICRO_VECTORS] = true;
    matters[KNOB_K_DEPTH] |=
        ir_enclosing_loop(op->block) || ir_operand(op, 0)->type.extents[1] > 128;
}

Choices schedule_knobs(Arena *arena, const IrKernel *kernel, const Target *target) {
    /* The grid of a cooperative launch already counts on every thread. */
    bool matters[KNOB_COUNT] = {[KNOB_MAX_THREADS] = !kernel->plan.cooperative};
    ir_walk(kernel->body, note_relevance, matters);

    Choices choices = {0};
    for (KnobId id = 0; id < KNOB_COUNT; id++) {
        if (!matters[id] || !has_knob(target, id))
            continue;
        Knob knob = knob_of(id, target);
        Choice choice = {.name = knob.name};
        for (int i = 0; i < knob.n_searched; i++)
            vec_push(arena, &choice.values, knob.searched[i]);
        vec_push(arena, &choices, choice);
    }
    return choices;
}

static int check_binding(const Binding *binding, const Target *target, Diag *diag) {
    CLEANUP(text_done) Text names = {0};
    for (KnobId id = 0; id < KNOB_COUNT; id++) {
        if (!has_knob(target, id))
            continue;
        Knob knob = knob_of(id, target);
        text_printf(&names, "%s%s", names.length ? ", " : "", knob.name);
        if (!streq(binding->name, knob.name))
            continue;
        if (binding->value >= knob.least && binding->value <= knob.most)
            return 0;
        return diag_fail(diag, -EINVAL,
                         "%s in the schedule must be from %" PRId64 " to %" PRId64 ", not %" PRId64,
                         knob.name, knob.least, knob.most, binding->value);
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

static int value_of(const Bindings *schedule, KnobId id, const Target *target) {
    Knob knob = knob_of(id, target);
    return (int)bindings_get(schedule, knob.name, knob.searched[0]);
}

CpuSchedule schedule_for_cpu(const Bindings *schedule, const Target *target) {
    return (CpuSchedule){
        .micro_vectors = value_of(schedule, KNOB_MICRO_VECTORS, target),
        .k_depth = value_of(schedule, KNOB_K_DEPTH, target),
        .max_threads = value_of(schedule, KNOB_MAX_THREADS, target),
    };
}

GpuSchedule schedule_for_gpu(const Bindings *schedule, const Target *target) {
    int stages = value_of(schedule, KNOB_STAGES, target);
    bool is_given = bindings_find(schedule, knob_of(KNOB_STAGES, target).name) != NULL;
    return (GpuSchedule){.stages = stages, .fewest_stages = is_given ? stages : 1};
}
