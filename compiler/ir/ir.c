#include "compiler/ir/ir.h"

#include <string.h>

#define AS_INFO(id, ...) [OP_##id] = {__VA_ARGS__},
const OpInfo op_info[OP_COUNT] = {IR_OPS(AS_INFO)};

const char *const promise_names[] = {"multiple_of", "at_least", "at_most", "same"};

IrWindow ir_window(const IrOp *op) {
    int first = op_info[op->code].n_leading;
    IrWindow window = {.rank = (op->operands.count - first) / 3};
    for (int axis = 0; axis < window.rank; axis++) {
        window.origin[axis] = ir_operand(op, first + 3 * axis);
        window.low[axis] = ir_operand(op, first + 3 * axis + 1);
        window.high[axis] = ir_operand(op, first + 3 * axis + 2);
    }
    return window;
}

IrIndexed ir_indexed(const IrOp *op) {
    int first = op_info[op->code].n_leading;
    IrIndexed at = {.rank = op->operands.count - first - 1, .mask = ir_operand(op, first)};
    for (int axis = 0; axis < at.rank; axis++)
        at.index[axis] = ir_operand(op, first + 1 + axis);
    return at;
}

const IrType *ir_part_type(const IrOp *op) {
    bool writes = op->code == OP_STORE || op->code == OP_INSERT;
    return writes ? &ir_operand(op, op_info[op->code].n_leading - 1)->type : &ir_result(op)->type;
}

int64_t ir_elements(const IrType *type) {
    int64_t elements = 1;
    for (int axis = 0; axis < type->rank; axis++)
        if (__builtin_mul_overflow(elements, type->extents[axis], &elements))
            return INT64_MAX;
    return elements;
}

bool ir_same_shape(const IrType *a, const IrType *b) {
    return a->rank == b->rank && memcmp(a->extents, b->extents, a->rank * sizeof(int64_t)) == 0;
}

bool ir_same_type(const IrType *a, const IrType *b) {
    return a->elem == b->elem && ir_same_shape(a, b);
}

bool ir_constant_int(const IrValue *value, int64_t *ret_value) {
    if (!ir_is(value, OP_CONST) || elem_is_float(value->type.elem))
        return false;
    *ret_value = value->op->attr.constant.i;
    return true;
}

const IrValue *ir_unassumed(const IrValue *value) {
    while (ir_is(value, OP_ASSUME))
        value = ir_operand(value->op, 0);
    return value;
}

IrValue *ir_splat_source(const IrValue *value) {
    if (!ir_is(value, OP_BROADCAST) || ir_operand(value->op, 0)->type.rank > 0)
        return NULL;
    return ir_operand(value->op, 0);
}

bool ir_is_zero(const IrValue *value) {
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    return scalar && ir_is(scalar, OP_CONST) && scalar->op->attr.constant.u == 0;
}

IrOp *ir_terminator(const IrBlock *block) {
    IrOp *last = block->ops.count > 0 ? block->ops.items[block->ops.count - 1] : NULL;
    return last && ir_has(last, TRAIT_TERMINATOR) ? last : NULL;
}

IrOp *ir_enclosing_loop(const IrBlock *block) {
    for (; block; block = block->parent)
        if (block->owner && ir_is_loop(block->owner))
            return block->owner;
    return NULL;
}

IrOp *ir_exit_target(const IrOp *terminator) {
    if (terminator->code == OP_RETURN)
        return NULL;
    return terminator->code == OP_YIELD ? terminator->block->owner
                                        : ir_enclosing_loop(terminator->block);
}

const IrOp *ir_ancestor_in(const IrBlock *block, const IrOp *op) {
    while (op->block != block)
        op = op->block->owner;
    return op;
}

bool ir_block_within(const IrBlock *inner, const IrBlock *outer) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

void ir_walk(const IrBlock *block, void (*visit)(IrOp *op, void *context), void *context) {
    vec_each (it, &block->ops) {
        IrOp *op = *it;
        visit(op, context);
        for (int i = 0; i < 2 && op->regions[i]; i++)
            ir_walk(op->regions[i], visit, context);
    }
}

static void count_uses(IrOp *op, void *context) {
    vec_each (operand, &op->operands)
        ((int *)context)[(*operand)->id]++;
}

int *ir_use_counts(Arena *arena, const IrKernel *kernel) {
    int *counts = arena_array(arena, int, kernel->n_values);
    ir_walk(kernel->body, count_uses, counts);
    return counts;
}
