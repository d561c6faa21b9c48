#include <sys/param.h>

#include "compiler/target/knobs.h"

enum {
    KNOB_MICRO_VECTORS,
    KNOB_K_DEPTH,
    KNOB_PACK_A,
    KNOB_PACK_B,
    KNOB_KEEP_PANELS,
    KNOB_PREFETCH,
    KNOB_FETCH_AHEAD,
    KNOB_PAIR_BF16,
    KNOB_SWAP_BLOCKS,
    KNOB_STREAM_STORES,
    KNOB_MAX_THREADS,
};

enum { LEAST_CHUNK_DEPTH = 128, MOST_CHUNK_DEPTH = 2048, LEAST_STREAMED_ROW_BYTES = 256 };
enum { MOST_RUNS = 8 };

typedef struct Survey {
    const IrKernel *kernel;
    const Target *target;
    Knobs knobs;
    const CpuSchedule *schedule;
    const Bindings *shape;
    int deepest;
    bool has_dot, has_runs, has_thin_store;
} Survey;

/* Processors with 32 vector registers also have twice the L2, or more. */
static bool is_roomy(const Target *target) {
    return target->vector_registers >= 32;
}

int schedule_chunk_depth(const CpuSchedule *schedule, const IrOp *dot, const Target *target) {
    const IrType *sums = &ir_result(dot)->type;
    int64_t half_of_l2 = is_roomy(target) ? 512 << 10 : 256 << 10;
    int packed_bytes = elem_bytes(sums->elem);
    if (sums->elem == ELEM_I32)
        packed_bytes = MAX(elem_bytes(ir_operand(dot, 1)->type.elem), 2);
    int64_t fitting = half_of_l2 / packed_bytes / sums->extents[1] / 16 * 16;
    return schedule->k_depth ?: (int)MAX(MIN(fitting, MOST_CHUNK_DEPTH), LEAST_CHUNK_DEPTH);
}

/* The instruction takes denormals as zero, so the source must allow it. */
bool schedule_may_pair_bf16(const IrKernel *kernel, const IrOp *dot, const Target *target) {
    return target->features & FEATURE_BF16_DOT && kernel->hints.tensorcore != MATRIX_OFF &&
           ir_operand(dot, 0)->type.elem == ELEM_BF16 &&
           ir_operand(dot, 1)->type.elem == ELEM_BF16 && ir_result(dot)->type.elem == ELEM_F32;
}

/* What the kernel also reads is in the cache anyway. */
bool schedule_may_stream(const IrKernel *kernel, const IrOp *store) {
    const IrType *part = ir_part_type(store);
    return part->rank > 0 && !kernel->plan.params.items[store->attr.param].read &&
           part->extents[part->rank - 1] * elem_bytes(part->elem) >= LEAST_STREAMED_ROW_BYTES;
}

/* Processors follow one run in a page. */
int schedule_most_runs(const IrType *tile) {
    enum { PAGE_BYTES = 4096 };
    return (int)MAX(MIN(ir_elements(tile) * elem_bytes(tile->elem) / PAGE_BYTES, MOST_RUNS), 1);
}

static void note_dot(Survey *survey, const IrOp *dot) {
    Knob *knobs = survey->knobs.items;
    const IrType *a = &ir_operand(dot, 0)->type, *sums = &ir_result(dot)->type;
    const IrValue *b = ir_operand(dot, 1);
    /* The sums of a contraction are what its loop carries. */
    bool may_merge = !ir_operand(dot, 2)->op;
    knobs[KNOB_K_DEPTH].matters |= may_merge || a->extents[1] > LEAST_CHUNK_DEPTH;
    knobs[KNOB_PAIR_BF16].matters |= schedule_may_pair_bf16(survey->kernel, dot, survey->target);
    if (sums->extents[1] <= 4)
        return;
    knobs[KNOB_MICRO_VECTORS].matters = knobs[KNOB_PREFETCH].matters = true;
    knobs[KNOB_KEEP_PANELS].matters |= may_merge;
    knobs[KNOB_PACK_A].matters |= a->elem == sums->elem && may_merge;
    knobs[KNOB_PACK_B].matters |= b->type.elem == sums->elem && !ir_is(b, OP_PERMUTE);
}

static void note_relevance(IrOp *op, void *context) {
    Survey *survey = context;
    Knob *knobs = survey->knobs.items;
    if (op->code == OP_DOT)
        note_dot(survey, op);
    survey->has_dot |= op->code == OP_DOT;
    survey->has_runs |= op->code == OP_LOAD && schedule_most_runs(ir_part_type(op)) > 1;
    knobs[KNOB_FETCH_AHEAD].matters |= op->code == OP_REDUCE && !survey->has_dot;
    knobs[KNOB_STREAM_STORES].matters |=
        op->code == OP_STORE && !survey->has_dot && schedule_may_stream(survey->kernel, op);
}

static int long_grid_axes(const IrKernel *kernel) {
    int count = 0;
    for (int axis = 0; axis < 3; axis++)
        count += kernel->plan.grid[axis]->kind != FORMULA_INT || kernel->plan.grid[axis]->value > 1;
    return count;
}

static Knob switch_knob(const char *name, Switch other) {
    return (Knob){name, SWITCH_BY_SHAPE, SWITCH_ON, 2, {SWITCH_BY_SHAPE, other}};
}

Knobs cpu_knobs(const IrKernel *kernel, const Target *target) {
    bool roomy = is_roomy(target);
    Survey survey = {
        kernel, target,
        .knobs = {{
            [KNOB_MICRO_VECTORS] = {"micro_vectors", 1, 4, roomy ? 3 : 2, {roomy ? 4 : 2, 3, 2}},
            [KNOB_K_DEPTH] = {"k_depth", 0, 4096, 4, {0, 128, 256, 512}},
            [KNOB_PACK_A] = switch_knob("pack_a", SWITCH_ON),
            [KNOB_PACK_B] = switch_knob("pack_b", SWITCH_OFF),
            [KNOB_KEEP_PANELS] =
                {"keep_panels", KEEP_NONE, KEEP_BY_TEAM, 2, {KEEP_BY_THREAD, KEEP_BY_TEAM}},
            [KNOB_PREFETCH] = {"prefetch", 0, 64, 2, {0, 8}},
            [KNOB_FETCH_AHEAD] =
                {"fetch_ahead", 0, MOST_RUNS, 3, {roomy ? 4 : 1, roomy ? 1 : 4, 0}},
            [KNOB_PAIR_BF16] = {"pair_bf16", 0, 1, 2, {1, 0}},
            [KNOB_SWAP_BLOCKS] = {"swap_blocks", 0, 1, 2, {0, 1}},
            [KNOB_STREAM_STORES] =
                {"stream_stores", -1, 1, 3, {SWITCH_BY_SHAPE, SWITCH_OFF, SWITCH_ON}},
            [KNOB_MAX_THREADS] = {"max_threads", 0, 4096, 3, {0, 1, 4096}},
        }}};
    if (!kernel)
        return survey.knobs;
    Knob *knobs = survey.knobs.items;
    /* The grid of a cooperative launch already counts on every thread. */
    knobs[KNOB_MAX_THREADS].matters = !kernel->plan.cooperative;
    knobs[KNOB_SWAP_BLOCKS].matters = long_grid_axes(kernel) > 1;
    ir_walk(kernel->body, note_relevance, &survey);
    knobs[KNOB_FETCH_AHEAD].matters |= survey.has_runs && !survey.has_dot;
    return survey.knobs;
}

CpuSchedule schedule_for_cpu(const Bindings *schedule, const Target *target) {
    Knobs knobs = cpu_knobs(NULL, target);
    return (CpuSchedule){
        .micro_vectors = knob_value(schedule, &knobs.items[KNOB_MICRO_VECTORS]),
        .k_depth = knob_value(schedule, &knobs.items[KNOB_K_DEPTH]),
        .prefetch = knob_value(schedule, &knobs.items[KNOB_PREFETCH]),
        .max_threads = knob_value(schedule, &knobs.items[KNOB_MAX_THREADS]),
        .pack_a = knob_value(schedule, &knobs.items[KNOB_PACK_A]),
        .pack_b = knob_value(schedule, &knobs.items[KNOB_PACK_B]),
        .stream_stores = knob_value(schedule, &knobs.items[KNOB_STREAM_STORES]),
        .keep_panels = knob_value(schedule, &knobs.items[KNOB_KEEP_PANELS]),
        .swap_blocks = knob_value(schedule, &knobs.items[KNOB_SWAP_BLOCKS]),
        .fetch_ahead = knob_value(schedule, &knobs.items[KNOB_FETCH_AHEAD]),
        .pair_bf16 = knob_value(schedule, &knobs.items[KNOB_PAIR_BF16]),
    };
}

static void note_depth(IrOp *op, void *context) {
    Survey *survey = context;
    if (op->code == OP_DOT)
        survey->deepest =
            MAX(survey->deepest, schedule_chunk_depth(survey->schedule, op, survey->target));
}

int schedule_merged_depth(const Bindings *schedule, const IrKernel *kernel, const Target *target) {
    CpuSchedule chosen = schedule_for_cpu(schedule, target);
    Survey survey = {kernel, target, .schedule = &chosen};
    ir_walk(kernel->body, note_depth, &survey);
    return survey.deepest;
}

int schedule_thin_extent(const IrKernel *kernel, const IrOp *store, int axis,
                         const Bindings *shape) {
    const Formula *whole = kernel->plan.params.items[store->attr.param].extents[axis];
    int64_t extent;
    if (ir_part_type(store)->extents[axis] <= THIN_MOST_VECTORS ||
        formula_evaluate(whole, shape ?: &(Bindings){0}, &extent) < 0)
        return 0;
    return extent > 0 && extent <= THIN_MOST_VECTORS ? (int)extent : 0;
}

static void note_thin_store(IrOp *op, void *context) {
    Survey *survey = context;
    survey->has_dot |= op->code == OP_DOT;
    for (int axis = 0; op->code == OP_STORE && axis < ir_part_type(op)->rank; axis++)
        survey->has_thin_store |= schedule_thin_extent(survey->kernel, op, axis, survey->shape) !=
                                  schedule_thin_extent(survey->kernel, op, axis, NULL);
}

bool cpu_heeds_shape(const IrKernel *kernel, const Bindings *shape) {
    Survey survey = {kernel, .shape = shape};
    ir_walk(kernel->body, note_thin_store, &survey);
    return survey.has_dot && survey.has_thin_store;
}
