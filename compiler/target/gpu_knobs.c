#include "compiler/ir/reuse.h"
#include "compiler/target/knobs.h"

enum { KNOB_STAGES, KNOB_WARP_ROWS, KNOB_BAND, KNOB_WGMMA, KNOB_TMA, KNOB_PERSISTENT };

/* What the knobs depend on. */
typedef struct Traits {
    bool loads_in_loops, has_dots, has_tall_dots;
} Traits;

static void note_traits(IrOp *op, void *context) {
    enum { WGMMA_ROWS = 64 };
    Traits *traits = context;
    traits->loads_in_loops |= op->code == OP_LOAD && ir_enclosing_loop(op->block);
    traits->has_dots |= op->code == OP_DOT;
    traits->has_tall_dots |= op->code == OP_DOT && 2 * ir_result(op)->type.extents[0] > WGMMA_ROWS;
}

/* Without asynchronous copies, one of the stages is in registers. */
static Knob stages_knob(const Target *target, bool may_use_wgmma) {
    if (may_use_wgmma)
        return (Knob){"stages", 1, 8, 6, {4, 3, 2, 5, 6, 1}};
    if (target->features & FEATURE_ASYNC_COPY)
        return (Knob){"stages", 1, 8, 4, {3, 2, 4, 1}};
    return target->family == FAMILY_AMD ? (Knob){"stages", 1, 3, 3, {2, 3, 1}}
                                        : (Knob){"stages", 1, 2, 2, {2, 1}};
}

/* A cooperative launch cannot have clusters too. */
static int cluster_of(const IrKernel *kernel, const Target *target) {
    bool can = target->features & FEATURE_CLUSTERS && !kernel->plan.cooperative;
    return can && kernel->hints.cluster_blocks > 1 ? kernel->hints.cluster_blocks : 0;
}

static void note_relevance(const IrKernel *kernel, const Target *target, Knob *knobs) {
    Traits traits = {0};
    ir_walk(kernel->body, note_traits, &traits);
    bool has_own_order = kernel->plan.cooperative || cluster_of(kernel, target);
    bool may_use_wgmma = target->features & FEATURE_WGMMA && traits.has_tall_dots &&
                         kernel->hints.tensorcore == MATRIX_BEST && kernel->hints.threads >= 128;
    int warps = kernel->hints.threads / target->warp_lanes;
    knobs[KNOB_STAGES] = stages_knob(target, may_use_wgmma);
    knobs[KNOB_STAGES].matters = traits.loads_in_loops;
    knobs[KNOB_WARP_ROWS].matters = traits.has_dots && warps > 1;
    while (knobs[KNOB_WARP_ROWS].searched[knobs[KNOB_WARP_ROWS].n_searched - 1] > warps)
        knobs[KNOB_WARP_ROWS].n_searched--;
    knobs[KNOB_BAND].matters = traits.has_dots && !has_own_order && reuse_is_two_way(kernel);
    knobs[KNOB_WGMMA].matters = knobs[KNOB_TMA].matters = may_use_wgmma;
    knobs[KNOB_PERSISTENT].matters = may_use_wgmma && !has_own_order;
}

Knobs gpu_knobs(const IrKernel *kernel, const Target *target) {
    Knobs knobs = {{
        [KNOB_STAGES] = stages_knob(target, false),
        [KNOB_WARP_ROWS] = {"warp_rows", 0, 32, 5, {0, 1, 2, 4, 8}},
        [KNOB_BAND] = {"band", 1, 1024, 4, {8, 1, 4, 16}},
    }};
    if (target->features & FEATURE_WGMMA) {
        knobs.items[KNOB_WGMMA] = (Knob){"wgmma", 0, 1, 2, {1, 0}};
        knobs.items[KNOB_TMA] = (Knob){"tma", 0, 1, 2, {1, 0}};
        knobs.items[KNOB_PERSISTENT] = (Knob){"persistent", 0, 1, 2, {1, 0}};
    }
    if (kernel)
        note_relevance(kernel, target, knobs.items);
    return knobs;
}

/* A knob that does not matter to the kernel is off, whatever the schedule says. */
static int value_or_off(const Bindings *schedule, const Knob *knob) {
    return knob->matters ? knob_value(schedule, knob) : 0;
}

GpuSchedule schedule_for_gpu(const Bindings *schedule, const IrKernel *kernel,
                             const Target *target) {
    Knobs knobs = gpu_knobs(kernel, target);
    int stages = knob_value(schedule, &knobs.items[KNOB_STAGES]);
    bool is_given = bindings_find(schedule, knobs.items[KNOB_STAGES].name) != NULL;
    return (GpuSchedule){
        .stages = stages,
        .fewest_stages = is_given ? stages : 1,
        .warp_rows = value_or_off(schedule, &knobs.items[KNOB_WARP_ROWS]),
        .band = value_or_off(schedule, &knobs.items[KNOB_BAND]),
        .cluster = cluster_of(kernel, target),
        .wgmma = value_or_off(schedule, &knobs.items[KNOB_WGMMA]),
        .tma = value_or_off(schedule, &knobs.items[KNOB_TMA]),
        .persistent = value_or_off(schedule, &knobs.items[KNOB_PERSISTENT]),
    };
}

bool gpu_heeds_shape(const IrKernel *kernel, const Target *target) {
    return gpu_knobs(kernel, target).items[KNOB_TMA].matters;
}

Bindings schedule_cautious(Arena *arena, const IrKernel *kernel, const Target *target) {
    Bindings schedule = {0};
    Knobs knobs = target->family == FAMILY_CPU ? (Knobs){0} : gpu_knobs(kernel, target);
    if (knobs.items[KNOB_WGMMA].matters)
        bindings_set(&schedule, arena, knobs.items[KNOB_WGMMA].name, 0);
    return schedule;
}
