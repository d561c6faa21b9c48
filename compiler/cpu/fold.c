#include "compiler/cpu/fold.h"

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"
#include "compiler/ir/axes.h"

/* Independent partial results, enough to cover the latency of an add. */
enum { ACCUMULATOR_REGISTERS = 4 };

typedef struct Fold {
    const IrOp *op;
    const IrValue *input;
    int axis;
    int64_t length;
    Memory output;
} Fold;

static LLVMValueRef combine(Gen *g, const Fold *fold, LLVMValueRef x, LLVMValueRef y) {
    return scalars_combine(&g->scalars, fold->op, x, y);
}

static LLVMValueRef identity(Gen *g, const Fold *fold) {
    return gen_scalar(g, ir_operand(fold->op, 1));
}

/* Steps along the axis from `at`, `step` elements at a time, as far as `end`. */
static LLVMValueRef accumulate(Gen *g, const Fold *fold, Point at, int step, int64_t end) {
    Emitter *e = g->e;
    LLVMValueRef total = emit_variable_of(e, emit_splat(e, identity(g, fold), at.lanes));
    Loop loop = emit_loop(e, emit_i64(e, 0), emit_i64(e, end), step);
    at.index[fold->axis] =
        fold->op->attr.reverse ? emit_sub(e, emit_i64(e, end - 1), loop.index) : loop.index;
    LLVMValueRef next = element_at(g, fold->input, &at);
    emit_set(e, total, combine(g, fold, emit_get(e, total), next));
    if (fold->op->code == OP_SCAN)
        memory_store(g, &fold->output, &at, emit_get(e, total));
    emit_loop_end(e, &loop);
    return emit_get(e, total);
}

/* Each lane has a line of its own. */
static void fold_lines(Gen *g, const Point *at, void *context) {
    const Fold *fold = context;
    LLVMValueRef total = accumulate(g, fold, *at, 1, fold->length);
    if (fold->op->code == OP_REDUCE)
        memory_store(g, &fold->output, at, total);
}

/* The lanes share one line, and are folded in halves at the end. */
static void reduce_line(Gen *g, const Point *at, void *context) {
    const Fold *fold = context;
    Emitter *e = g->e;
    Point part = *at;
    part.axis = fold->axis;
    part.lanes = ACCUMULATOR_REGISTERS * gen_register_lanes(g, ELEM_F32);
    while (part.lanes > fold->length)
        part.lanes /= 2;
    int lanes = part.lanes, rest = (int)(fold->length % lanes);
    LLVMValueRef total = accumulate(g, fold, part, lanes, fold->length - rest);
    if (rest > 0) {
        part.index[fold->axis] = emit_i64(e, fold->length - rest);
        part.lanes = rest;
        LLVMValueRef last = element_at(g, fold->input, &part);
        total = combine(g, fold, total, emit_slice(e, last, 0, lanes, identity(g, fold)));
    }
    for (int half = lanes / 2; half >= 1; half /= 2) {
        LLVMValueRef lower = emit_slice(e, total, 0, half, NULL);
        total = combine(g, fold, lower, emit_slice(e, total, half, half, NULL));
    }
    memory_store(g, &fold->output, at, total);
}

void fold_emit(Gen *g, const IrOp *op) {
    const IrValue *input = ir_operand(op, 0), *result = ir_result(op);
    Buffer *buffer = gen_result_buffer(g, op);
    Fold fold = {op, input, op->attr.axis, input->type.extents[op->attr.axis],
                 buffer_memory(g, buffer, &result->type)};
    IrType starts = input->type;
    starts.extents[fold.axis] = 1;
    Box box = box_of(g, &starts);
    bool along_lanes = op->code == OP_REDUCE && fold.axis == axes_innermost(&input->type);
    if (along_lanes)
        box.lanes = 1;
    nest_visit(g, &box, along_lanes ? reduce_line : fold_lines, &fold);
    gen_settle(g, result, buffer);
}
