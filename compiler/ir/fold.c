#include "compiler/ir/fold.h"

#include <sys/param.h>

#include "compiler/ir/evaluate.h"

/* An element-wise op on other operands. A sample also folds maths and calls, as code must not. */
static IrValue *rebuild(IrBuilder *b, const IrOp *op, IrValue *const *operands, bool is_sample) {
    int count = op->operands.count;
    ElemType to = ir_result(op)->type.elem;
    Scalar numbers[IR_MOST_INPUTS] = {0};
    for (int i = 0; i < count; i++) {
        if (!is_sample || !ir_is(operands[i], OP_CONST))
            return ir_elementwise(b, op->code, to, operands, count, op->attr);
        numbers[i] = operands[i]->op->attr.constant;
    }
    if (op->code == OP_CALL)
        return operands[count - 1];
    ElemType from = operands[count - 1]->type.elem;
    return ir_const(b, to, ir_evaluate_with(b->kernel, op->code, &op->attr, from, to, numbers));
}

/* What the region makes of two values, built in the current block. A scalar `next` is a sample. */
static IrValue *combine(IrBuilder *b, const IrBlock *combiner, IrValue *so_far, IrValue *next) {
    int first = combiner->args.items[0]->id, last = first + 1;
    vec_each (op, &combiner->ops)
        last = (*op)->results.count ? MAX(last, ir_result(*op)->id) : last;
    IrValue **copies = arena_array(b->kernel->arena, IrValue *, last - first + 1);
    copies[0] = so_far;
    copies[1] = next;
    for (IrOp *const *it = combiner->ops.items;; it++) {
        const IrOp *op = *it;
        IrValue *operands[IR_MOST_INPUTS] = {0};
        for (int i = 0; i < op->operands.count; i++) {
            IrValue *operand = ir_operand(op, i);
            operands[i] = operand->block == combiner ? copies[operand->id - first] : operand;
        }
        if (op->code == OP_YIELD)
            return operands[0];
        copies[ir_result(op)->id - first] =
            op->operands.count ? rebuild(b, op, operands, next->type.rank == 0)
                               : ir_build(b, op->code, &ir_result(op)->type, NULL, 0, op->attr);
    }
}

/* Whether `init` changes nothing once it has been counted, as an identity or the bound of a maximum
 * does, so that a back end may pad with it. For a commutative combiner the first test proves that.
 * The others, for the rest, are samples. */
static bool may_repeat(IrBuilder *b, IrValue *init, const IrBlock *combiner) {
    static const int64_t samples[] = {0, 1, -3};
    ElemType elem = init->type.elem;
    if (combine(b, combiner, init, init) != init)
        return false;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        Scalar sample = scalar_convert((Scalar){.i = samples[i]}, ELEM_I64, elem);
        IrValue *counted = combine(b, combiner, init, ir_const(b, elem, sample));
        if (combine(b, combiner, counted, init) != counted)
            return false;
    }
    return true;
}

static IrValue *part_from(IrBuilder *b, IrValue *x, int axis, int64_t start, IrType shape) {
    IrWindow window = {.rank = shape.rank};
    for (int i = 0; i < shape.rank; i++)
        window.origin[i] = ir_index(b, i == axis ? start : 0);
    return ir_extract(b, x, window, shape);
}

/* A scan that needs no identity: each step doubles the run that an element stands for. */
static IrValue *scan_by_doubling(IrBuilder *b, IrValue *x, int axis, bool reverse,
                                 const IrBlock *combiner) {
    int64_t extent = x->type.extents[axis];
    for (int64_t run = 1; run < extent; run *= 2) {
        IrValue *earlier = part_from(b, x, axis, reverse ? run : -run, x->type);
        IrValue *edge = ir_const(b, ELEM_I32, (Scalar){.i = reverse ? extent - run : run});
        IrValue *place = ir_iota(b, x->type, axis);
        IrValue *has_earlier =
            reverse ? ir_binary(b, OP_LT, place, edge) : ir_binary(b, OP_LE, edge, place);
        x = ir_select(b, has_earlier, combine(b, combiner, earlier, x), x);
    }
    return x;
}

IrValue *ir_reduce_from(IrBuilder *b, IrValue *x, int axis, IrValue *init, IrBlock *combiner) {
    IrType shape = x->type;
    shape.extents[axis] = 1;
    IrValue *total = may_repeat(b, init, combiner)
                         ? ir_reduce(b, x, axis, init, combiner)
                         : part_from(b, scan_by_doubling(b, x, axis, false, combiner), axis,
                                     x->type.extents[axis] - 1, shape);
    return ir_broadcast(b, combine(b, combiner, init, total), shape);
}

IrValue *ir_scan_from(IrBuilder *b, IrValue *x, int axis, bool reverse, IrValue *init,
                      IrBlock *combiner) {
    IrValue *running = may_repeat(b, init, combiner)
                           ? ir_scan(b, x, axis, reverse, init, combiner)
                           : scan_by_doubling(b, x, axis, reverse, combiner);
    return ir_broadcast(b, combine(b, combiner, init, running), x->type);
}
