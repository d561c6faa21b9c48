#include "compiler/llvm/scalars.h"

#include <sys/param.h>

#include "compiler/ir/build.h"
#include "compiler/llvm/calls.h"
#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/intrinsics.h"
#include "compiler/llvm/lines.h"
#include "compiler/llvm/rounding.h"
#include "compiler/llvm/tables.h"

Scalars scalars_new(Emitter *e, Arena *arena, const IrKernel *kernel) {
    return (Scalars){.e = e,
                     .kernel = kernel,
                     .values = arena_array(arena, LLVMValueRef, kernel->n_values),
                     .params = arena_array(arena, LLVMValueRef, kernel->plan.params.count)};
}

static LLVMValueRef apply_call(const Scalars *s, const IrOp *op, const LLVMValueRef *operands) {
    const IrCallee *callee = &s->kernel->callees.items[op->attr.entry];
    const char *intrinsic = callee->intrinsics[platform_of(s->e->target)];
    if (intrinsic)
        return intrinsic_call(s->e, intrinsic, op, operands);
    /* The region of a reduction may be run on vectors. */
    bool is_in_fold = op->block->owner && ir_has(op->block->owner, TRAIT_PURE);
    return callee->never_inline && ir_result(op)->type.rank == 0 && !is_in_fold
               ? emit_scalar_call(s, op)
               : operands[op->operands.count - 1];
}

static LLVMValueRef apply(const Scalars *s, const IrOp *op, LLVMValueRef *operands) {
    int count = op->operands.count, lanes = 1;
    for (int i = 0; i < count; i++)
        lanes = MAX(lanes, emit_lanes(operands[i]));
    for (int i = 0; i < count; i++)
        operands[i] = emit_splat(s->e, operands[i], lanes);
    ElemType from = ir_operand(op, count - 1)->type.elem, to = ir_result(op)->type.elem;
    switch (op->code) {
    case OP_ASSUME:
        return operands[0];
    case OP_CALL:
        return apply_call(s, op, operands);
    case OP_LOOKUP:
        return table_lookup(s->e, s->kernel, op->attr.entry, operands[0]);
    case OP_ROUND_TO:
        return emit_round_to(s->e, operands[0], from, to, op->attr.rounding, op->attr.saturate);
    default:
        return op->attr.rounding == ROUNDING_RINT
                   ? emit_elementwise(s->e, op->code, from, to, operands)
                   : emit_rounded_op(s->e, op->code, to, op->attr.rounding, operands);
    }
}

/* An op may be fused into another, which then goes on under its own line. */
LLVMValueRef scalars_apply(const Scalars *s, const IrOp *op, LLVMValueRef *operands) {
    LLVMMetadataRef outer = LLVMGetCurrentDebugLocation2(s->e->builder);
    lines_mark(s->e, s->kernel, op->pos);
    LLVMValueRef result = apply(s, op, operands);
    LLVMSetCurrentDebugLocation2(s->e->builder, outer);
    return result;
}

void scalars_assert(const Scalars *s, const IrOp *op) {
    Emitter *e = s->e;
    LLVMBasicBlockRef holds = emit_if(e, LLVMBuildNot(e->builder, scalars_operand(s, op, 0), ""));
    emit_intrinsic(e, "llvm.trap", NULL, 0, NULL, 0);
    emit_fall_into(e, holds);
}

static LLVMValueRef result_of(const Scalars *s, const IrOp *op) {
    LLVMValueRef operands[IR_MOST_INPUTS] = {0};
    switch (op->code) {
    case OP_CONST:
        return emit_const(s->e, ir_result(op)->type.elem, 1, op->attr.constant);
    case OP_PARAM:
        return s->params[op->attr.param];
    case OP_BLOCK_ID:
        return s->block_id[op->attr.axis];
    case OP_GRID_DIM:
        return s->grid[op->attr.axis];
    default:
        for (int i = 0; i < op->operands.count; i++)
            operands[i] = scalars_operand(s, op, i);
        return scalars_apply(s, op, operands);
    }
}

void scalars_compute(Scalars *s, const IrOp *op) {
    s->values[ir_result(op)->id] = result_of(s, op);
}

LLVMValueRef scalars_combine(Scalars *s, const IrOp *fold, LLVMValueRef x, LLVMValueRef y) {
    const IrBlock *region = fold->regions[0];
    s->values[region->args.items[0]->id] = x;
    s->values[region->args.items[1]->id] = y;
    for (int i = 0; i < region->ops.count - 1; i++)
        scalars_compute(s, region->ops.items[i]);
    return emit_splat(s->e, scalars_operand(s, ir_terminator(region), 0), emit_lanes(x));
}

/* Goes by way of IR, which alone says what a formula's operators mean. */
LLVMValueRef scalars_formula(const Scalars *s, const Formula *formula) {
    CLEANUP(arena_done) Arena arena = {0};
    IrKernel *part = ir_kernel_new(&arena, "");
    part->plan.params = s->kernel->plan.params;
    IrBuilder b = ir_builder(part);
    const IrValue *value = ir_formula(&b, formula);
    Scalars inner = scalars_new(s->e, &arena, part);
    inner.params = s->params;
    vec_each (op, &part->body->ops)
        scalars_compute(&inner, *op);
    return inner.values[value->id];
}

LLVMValueRef scalars_extent(const Scalars *s, int tensor, int axis) {
    return scalars_formula(s, s->kernel->plan.params.items[tensor].extents[axis]);
}

void scalars_strides(const Scalars *s, int tensor, LLVMValueRef ret_strides[MAX_RANK]) {
    const Param *param = &s->kernel->plan.params.items[tensor];
    LLVMValueRef dense = emit_i64(s->e, 1);
    for (int axis = param->rank - 1; axis >= 0; axis--) {
        ret_strides[axis] = param->strides[0] ? scalars_formula(s, param->strides[axis]) : dense;
        dense = emit_mul(s->e, dense, scalars_extent(s, tensor, axis));
    }
}

LLVMValueRef scalars_trip_count(const Scalars *s, const IrOp *loop) {
    Emitter *e = s->e;
    LLVMValueRef low = scalars_operand(s, loop, 0), high = scalars_operand(s, loop, 1);
    LLVMValueRef step = scalars_operand(s, loop, 2), zero = emit_i64(e, 0), one = emit_i64(e, 1);
    LLVMValueRef rises = emit_compare(e, LLVMIntSLT, low, high);
    LLVMValueRef runs = emit_both(e, emit_compare(e, LLVMIntSGT, step, zero), rises);
    /* The distance may be past 2^63, so it is taken as unsigned. */
    LLVMValueRef reach = emit_sub(e, emit_sub(e, high, low), one);
    LLVMValueRef later = LLVMBuildUDiv(e->builder, reach, emit_max(e, step, one), "");
    return emit_choose(e, runs, emit_add(e, later, one), zero);
}

static LLVMValueRef branch_on_trips_left(Emitter *e, const ForLoop *loop) {
    LLVMValueRef any = emit_compare(e, LLVMIntNE, emit_get(e, loop->left), emit_i64(e, 0));
    return LLVMBuildCondBr(e->builder, any, loop->start, loop->end);
}

ForLoop for_begin(Scalars *s, const IrOp *op, LLVMBasicBlockRef end) {
    Emitter *e = s->e;
    ForLoop loop = {.op = op, .start = emit_new_block(e), .end = end};
    loop.index = emit_variable_of(e, scalars_operand(s, op, 0));
    loop.left = emit_variable_of(e, scalars_trip_count(s, op));
    branch_on_trips_left(e, &loop);
    LLVMPositionBuilderAtEnd(e->builder, loop.start);
    s->values[op->regions[0]->args.items[0]->id] = emit_get(e, loop.index);
    return loop;
}

/* As far as was asked, while the unrolled body stays small enough to compile in seconds. */
static int unroll_count(const IrOp *loop, int body_ops) {
    enum { MOST_UNROLLED_OPS = 512 };
    return MAX(MIN(loop->attr.unroll, MOST_UNROLLED_OPS / MAX(body_ops, 1)), 1);
}

/* Inner loops are unrolled first, and so have the first claim. */
static int unrolled_ops(const IrBlock *block) {
    int count = 0;
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        count++;
        for (int i = 0; i < 2 && op->regions[i]; i++) {
            int inside = unrolled_ops(op->regions[i]);
            count += inside * unroll_count(op, inside);
        }
    }
    return count;
}

void for_repeat(Scalars *s, const ForLoop *loop) {
    Emitter *e = s->e;
    emit_set(e, loop->index,
             emit_add(e, emit_get(e, loop->index), scalars_operand(s, loop->op, 2)));
    emit_set(e, loop->left, emit_sub(e, emit_get(e, loop->left), emit_i64(e, 1)));
    LLVMValueRef back = branch_on_trips_left(e, loop);
    if (loop->op->attr.unroll > 1)
        emit_unroll_hint(e, back, unroll_count(loop->op, unrolled_ops(loop->op->regions[0])));
}

static void note_unrolling(IrOp *op, void *context) {
    *(bool *)context |= op->attr.unroll > 1;
}

/* -O2 takes several times as long on such code, and gains nothing. */
const char *scalars_passes(const IrKernel *kernel) {
#define TIDY "early-cse,instcombine<no-verify-fixpoint>,simplifycfg"
    bool unrolls = false;
    ir_walk(kernel->body, note_unrolling, &unrolls);
    return unrolls ? "function(sroa," TIDY ",loop-mssa(licm),"
                     "loop-unroll<O1;no-partial;no-peeling>," TIDY ")"
                   : "function(sroa," TIDY ",loop-mssa(licm),early-cse)";
#undef TIDY
}
