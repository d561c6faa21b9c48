/* tiles.c: element-wise ops, and the reductions and scans that are made of them. */
#include <string.h>

#include "compiler/interp/machine.h"
#include "compiler/ir/evaluate.h"

void run_elementwise(Machine *m, const Step *step) {
    const IrOp *op = step->op;
    int n_operands = op->operands.count;
    ElemType from = ir_operand(op, n_operands - 1)->type.elem, to = ir_result(op)->type.elem;
    char *out = data_of(m, ir_result(op));
    const void *in[IR_MOST_INPUTS] = {data_of(m, ir_operand(op, 0))};
    for (int i = 1; i < n_operands; i++)
        in[i] = data_of(m, ir_operand(op, i));

    bool moves_only = op->code == OP_SELECT || op->code == OP_CONVERT || op->code == OP_BITCAST ||
                      ir_has(op, TRAIT_SPECIAL);
    if (!moves_only && elem_is_float(from) && ir_result(op)->type.rank > 0)
        m->counts.flops += step->elements * (op->code == OP_FMA ? 2 : 1);

    if (step->loop) {
        step->loop(out, in, step->elements);
    } else if (op->code == OP_ASSUME) {
        run_assume(m, op);
    } else if (op->code == OP_BITCAST || op->code == OP_CALL) {
        memcpy(out, in[n_operands - 1], step->elements * elem_bytes(to));
    } else {
        for (int64_t i = 0; i < step->elements; i++) {
            Scalar operands[IR_MOST_INPUTS];
            for (int j = 0; j < n_operands; j++)
                operands[j] = scalar_load(in[j], i, ir_operand(op, j)->type.elem);
            scalar_store(out, i, to,
                         ir_evaluate_with(m->kernel, op->code, &op->attr, from, to, operands));
        }
    }
}

/* A tile as three axes: those before a given one, that one, and those after it. */
typedef struct Split {
    int64_t outer, length, inner;
} Split;

static Split split_at(const IrType *type, int axis) {
    Split split = {1, type->extents[axis], 1};
    for (int i = 0; i < axis; i++)
        split.outer *= type->extents[i];
    for (int i = axis + 1; i < type->rank; i++)
        split.inner *= type->extents[i];
    return split;
}

void run_iota(Machine *m, const IrOp *op) {
    Split split = split_at(&ir_result(op)->type, op->attr.axis);
    int32_t *out = (void *)data_of(m, ir_result(op));
    for (int64_t i = 0; i < split.outer; i++) {
        for (int32_t index = 0; index < split.length; index++) {
            for (int64_t j = 0; j < split.inner; j++)
                *out++ = index;
        }
    }
}

/* Applies the region of a reduction or scan to `count` pairs. `out` may be `x` or `y`. */
static void combine(Machine *m, const Step *step, char *out, const char *x, const char *y,
                    int64_t count) {
    if (step->loop) {
        step->loop(out, (const void *[]){x, y}, count);
        return;
    }
    const IrBlock *region = step->op->regions[0];
    int bytes = elem_bytes(ir_result(step->op)->type.elem);
    for (int64_t at = 0; at < count * bytes && machine_spend(m, region->ops.count); at += bytes) {
        memcpy(data_of(m, region->args.items[0]), x + at, bytes);
        memcpy(data_of(m, region->args.items[1]), y + at, bytes);
        const Step *inner = routine_entry(&m->routine, region);
        for (; inner->op->code != OP_YIELD; inner = inner->next)
            run_elementwise(m, inner);
        memcpy(out + at, data_of(m, ir_operand(inner->op, 0)), bytes);
    }
}

/* Combines the identity with each of `count` elements. */
static void combine_first(Machine *m, const Step *step, char *out, const char *in, int64_t count) {
    const IrValue *identity = ir_operand(step->op, 1);
    int bytes = elem_bytes(identity->type.elem);
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * bytes, data_of(m, identity), bytes);
    combine(m, step, out, out, in, count);
    if (elem_is_float(identity->type.elem))
        m->counts.flops += count * ir_operand(step->op, 0)->type.extents[step->op->attr.axis];
}

/* Folds the far half of the axis onto the near half until one slice is left. The loops are long
 * whichever axis it is, and rounding errors grow only with the logarithm of its length. */
void run_reduce(Machine *m, const Step *step) {
    const IrValue *tile = ir_operand(step->op, 0);
    Split split = split_at(&tile->type, step->op->attr.axis);
    int64_t slice = split.inner * elem_bytes(tile->type.elem);
    char *out = data_of(m, ir_result(step->op)), *folded = m->memory + step->workspace;
    for (int64_t i = 0; i < split.outer; i++) {
        memcpy(folded, data_of(m, tile) + i * split.length * slice, split.length * slice);
        for (int64_t left = split.length; left > 1; left -= left / 2)
            combine(m, step, folded, folded, folded + (left - left / 2) * slice,
                    left / 2 * split.inner);
        combine_first(m, step, out + i * slice, folded, split.inner);
    }
}

void run_scan(Machine *m, const Step *step) {
    const IrValue *tile = ir_operand(step->op, 0);
    Split split = split_at(&tile->type, step->op->attr.axis);
    int64_t slice = split.inner * elem_bytes(tile->type.elem);
    bool reverse = step->op->attr.reverse;
    int64_t stride = reverse ? -slice : slice;
    const char *in = data_of(m, tile);
    char *out = data_of(m, ir_result(step->op));
    for (int64_t i = 0; i < split.outer; i++) {
        int64_t at = (i * split.length + (reverse ? split.length - 1 : 0)) * slice;
        combine_first(m, step, out + at, in + at, split.inner);
        for (int64_t done = 1; done < split.length; done++, at += stride)
            combine(m, step, out + at + stride, out + at, in + at + stride, split.inner);
    }
}
