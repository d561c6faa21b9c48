#include "compiler/cpu/fold.h"

#include <math.h>

#include "compiler/cpu/ahead.h"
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
    Memory copy; /* if its base is set, the input is computed here and kept there */
    /* For a maximum or a minimum of floats: the comparison by which an element takes the lead. */
    LLVMRealPredicate leads;
} Fold;

static LLVMValueRef combine(Gen *g, const Fold *fold, LLVMValueRef x, LLVMValueRef y) {
    if (!fold->leads)
        return scalars_combine(&g->scalars, fold->op, x, y);
    return emit_choose(g->e, LLVMBuildFCmp(g->e->builder, fold->leads, y, x, ""), y, x);
}

static LLVMValueRef identity(Gen *g, const Fold *fold) {
    if (!fold->leads)
        return gen_scalar(g, ir_operand(fold->op, 1));
    Scalar worst = {.f = fold->leads == LLVMRealOGT ? -INFINITY : INFINITY};
    return emit_const(g->e, fold->input->type.elem, 1, worst);
}

static LLVMValueRef read_input(Gen *g, const Fold *fold, const Point *at) {
    ahead_fetch(g, at);
    LLVMValueRef elements = element_at(g, fold->input, at);
    if (fold->copy.base)
        memory_store(g, &fold->copy, at, elements);
    return elements;
}

/* Steps along the axis from `at`, `step` elements at a time, as far as `end`. */
static LLVMValueRef accumulate(Gen *g, const Fold *fold, Point at, int step, int64_t end) {
    Emitter *e = g->e;
    LLVMValueRef total = emit_variable_of(e, emit_splat(e, identity(g, fold), at.lanes));
    Loop loop = emit_loop(e, emit_i64(e, 0), emit_i64(e, end), step);
    at.index[fold->axis] =
        fold->op->attr.reverse ? emit_sub(e, emit_i64(e, end - 1), loop.index) : loop.index;
    LLVMValueRef next = read_input(g, fold, &at);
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

/* A comparison and a choice are one instruction, where `max` is three. They pass over NaNs just as
 * it does, but start from an infinity. A line that never left that is folded again as written. */
static void refold_if_unled(Gen *g, const Fold *fold, const Point *at, LLVMValueRef total) {
    Emitter *e = g->e;
    Fold exact = *fold;
    exact.leads = LLVMRealPredicateFalse;
    exact.copy.base = NULL;
    LLVMBasicBlockRef done =
        emit_if(e, LLVMBuildFCmp(e->builder, LLVMRealOEQ, total, identity(g, fold), ""));
    Held held = g->held[fold->input->id];
    if (fold->copy.base)
        g->held[fold->input->id].memory = fold->copy;
    fold_lines(g, at, &exact);
    g->held[fold->input->id] = held;
    emit_fall_into(e, done);
}

/* LLVMRealPredicateFalse unless it is a plain `max` or `min` of floats, whose identity is a NaN. */
static LLVMRealPredicate leading_comparison(const IrOp *op) {
    const IrBlock *region = op->regions[0];
    const IrOp *only = region->ops.items[0], *start = ir_operand(op, 1)->op;
    ElemType elem = ir_result(op)->type.elem;
    if ((elem != ELEM_F32 && elem != ELEM_F64) || region->ops.count != 2 ||
        (only->code != OP_MAX && only->code != OP_MIN) || !ir_is(ir_operand(op, 1), OP_CONST) ||
        !isnan(start->attr.constant.f) || ir_operand(ir_terminator(region), 0) != ir_result(only) ||
        ir_operand(only, 0)->block != region || ir_operand(only, 1)->block != region ||
        ir_operand(only, 0) == ir_operand(only, 1))
        return LLVMRealPredicateFalse;
    return only->code == OP_MAX ? LLVMRealOGT : LLVMRealOLT;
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
        LLVMValueRef last = read_input(g, fold, &part);
        total = combine(g, fold, total, emit_slice(e, last, 0, lanes, identity(g, fold)));
    }
    for (int half = lanes / 2; half >= 1; half /= 2) {
        LLVMValueRef lower = emit_slice(e, total, 0, half, NULL);
        total = combine(g, fold, lower, emit_slice(e, total, half, half, NULL));
    }
    memory_store(g, &fold->output, at, total);
    if (fold->leads)
        refold_if_unled(g, fold, at, total);
}

bool fold_makes_input(const Gen *g, const IrOp *op) {
    const IrValue *input = op->code == OP_REDUCE ? ir_operand(op, 0) : NULL;
    return input && g->fusion.made_by_reader[input->id] &&
           g->fusion.spans[input->op->id].start == g->fusion.spans[op->id].start;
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
    if (along_lanes) {
        box.lanes = 1;
        fold.leads = leading_comparison(op);
    }
    Buffer *copy = fold_makes_input(g, op) ? gen_result_buffer(g, input->op) : NULL;
    if (copy)
        fold.copy = buffer_memory(g, copy, &input->type);
    nest_visit(g, &box, along_lanes ? reduce_line : fold_lines, &fold);
    if (copy)
        gen_settle(g, input, copy);
    gen_settle(g, result, buffer);
}
