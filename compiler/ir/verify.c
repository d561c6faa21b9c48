/* Each check gives the rule that the op breaks, or NULL. */
#include "compiler/ir/verify.h"

#include <errno.h>
#include <stdlib.h>

typedef struct Verifier {
    const IrKernel *kernel;
    bool *visible; /* by value */
    Diag *diag;
} Verifier;

static bool is_scalar(const IrValue *value, ElemType elem) {
    return value->type.rank == 0 && value->type.elem == elem;
}

static bool is_shaped(const IrValue *value, ElemType elem, const IrType *shape) {
    return value->type.elem == elem && ir_same_shape(&value->type, shape);
}

static bool is_valid_type(const IrType *type) {
    if (type->elem >= ELEM_COUNT || type->rank < 0 || type->rank > MAX_RANK)
        return false;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->extents[axis] < 1)
            return false;
    return ir_elements(type) <= IR_MAX_TILE_ELEMENTS;
}

/* Whether values[first..] have the types of `wanted`. */
static bool types_match(const IrValues *values, int first, const IrValues *wanted) {
    if (values->count - first != wanted->count)
        return false;
    for (int i = 0; i < wanted->count; i++)
        if (!ir_same_type(&values->items[first + i]->type, &wanted->items[i]->type))
            return false;
    return true;
}

static const Param *param_of(const Verifier *v, const IrOp *op) {
    const Params *params = &v->kernel->plan.params;
    return op->attr.param >= 0 && op->attr.param < params->count ? &params->items[op->attr.param]
                                                                 : NULL;
}

static const char *check_counts(const IrOp *op) {
    bool is_control = ir_is_loop(op) || op->code == OP_IF;
    bool has_tail = ir_is_loop(op) || op->code == OP_CALL || op->code == OP_PRINT ||
                    ir_has(op, TRAIT_WINDOW | TRAIT_INDEXED | TRAIT_TERMINATOR);
    bool has_result = !ir_has(op, TRAIT_TERMINATOR | TRAIT_REPORTS) && op->code != OP_STORE &&
                      op->code != OP_SCATTER && op->code != OP_GRID_BARRIER;
    int leading = op_info[op->code].n_leading;
    int regions =
        (is_control || op->code == OP_REDUCE || op->code == OP_SCAN) + (op->code == OP_IF);
    if (op->operands.count < leading || (!has_tail && op->operands.count > leading))
        return "has the wrong number of operands";
    if (!is_control && op->results.count != has_result)
        return "has the wrong number of results";
    for (int i = 0; i < 2; i++) {
        const IrBlock *region = op->regions[i];
        if ((region != NULL) != (i < regions))
            return "has the wrong number of regions";
        if (region && (region->owner != op || region->parent != op->block))
            return "has a region that belongs elsewhere";
    }
    return NULL;
}

static const char *check_elementwise(const IrOp *op) {
    const IrType *result = &ir_result(op)->type;
    ElemType elem = ir_operand(op, op->operands.count - 1)->type.elem;
    unsigned kind = elem == ELEM_BOOL     ? TRAIT_ON_BOOL
                    : elem_is_float(elem) ? TRAIT_ON_FLOAT
                                          : TRAIT_ON_INT;
    if (!ir_has(op, kind))
        return "does not take this element type";
    for (int i = 0; i < op->operands.count; i++) {
        ElemType wanted = op->code == OP_SELECT && i == 0 ? ELEM_BOOL : elem;
        const IrValue *operand = ir_operand(op, i);
        if (!is_shaped(operand, op->code == OP_CALL ? operand->type.elem : wanted, result))
            return "has operands of different types or shapes";
    }
    if (op->code == OP_ROUND_TO)
        return elem_is_float(result->elem) ? NULL : "gives no float";
    if (op->attr.rounding > (op->code == OP_FMA || op->code == OP_SQRT ? ROUNDING_TRUNC : 0))
        return "cannot round that way";
    if (op->code == OP_BITCAST)
        return elem_bytes(elem) == elem_bytes(result->elem) && result->elem != ELEM_BOOL
                   ? NULL
                   : "changes the size";
    bool converts = op->code == OP_CONVERT || op->code == OP_LOOKUP;
    if (!converts && result->elem != (ir_has(op, TRAIT_COMPARES) ? ELEM_BOOL : elem))
        return "has a result of the wrong type";
    return NULL;
}

static const char *check_special(const IrKernel *kernel, const IrOp *op) {
    const IrType *type = &ir_result(op)->type;
    unsigned entry = op->attr.entry;
    if (op->code == OP_LOOKUP && (entry >= (unsigned)kernel->tables.count ||
                                  kernel->tables.items[entry].elem != type->elem ||
                                  ir_operand(op, 0)->type.elem != ELEM_I64))
        return "needs a table of its type and an i64 index";
    if (op->code == OP_CALL &&
        (entry >= (unsigned)kernel->callees.count || op->operands.count > IR_MOST_INPUTS))
        return "names no callee, or has too many operands";
    if (op->code == OP_ASSUME && op->attr.promise != PROMISE_SAME && !elem_is_integer(type->elem))
        return "bounds something other than an integer";
    return check_elementwise(op);
}

static const char *check_report(const IrKernel *kernel, const IrOp *op) {
    if ((unsigned)op->attr.entry >= (unsigned)kernel->plan.messages.count)
        return "names no message";
    if (op->code == OP_ASSERT)
        return is_scalar(ir_operand(op, 0), ELEM_BOOL) ? NULL : "needs a bool scalar";
    int end = 0;
    vec_each (item, &kernel->plan.messages.items[op->attr.entry].items) {
        end += item->rank + 1;
        const IrType *type = end <= op->operands.count ? &ir_operand(op, end - 1)->type : NULL;
        if (!type || type->elem != item->elem || type->rank > 1 || ir_elements(type) != item->words)
            return "has items that differ from its message's";
    }
    return end == op->operands.count ? NULL : "has the wrong number of operands";
}

static const char *check_window(const IrOp *op, ElemType elem, int rank) {
    int leading = op_info[op->code].n_leading;
    const IrType *part = ir_part_type(op);
    if (rank == 0 || op->operands.count != leading + 3 * rank)
        return "has a window of the wrong rank";
    for (int i = leading; i < op->operands.count; i++)
        if (!is_scalar(ir_operand(op, i), ELEM_I64))
            return "has a window operand that is not an i64 scalar";
    if (part->elem != elem || (part->rank != 0 && part->rank != rank))
        return "has a part of the wrong type or rank";
    if (op->code == OP_INSERT && !ir_same_type(&ir_result(op)->type, &ir_operand(op, 0)->type))
        return "changes the tile's type";
    return NULL;
}

static const char *check_indexed(const IrOp *op, const Param *tensor) {
    int leading = op_info[op->code].n_leading;
    const IrType *shape = &ir_operand(op, 0)->type;
    if (op->operands.count != leading + 1 + tensor->rank)
        return "needs a mask and one index for each axis";
    for (int i = 0; i < op->operands.count; i++) {
        ElemType elem = i < leading ? tensor->type : i == leading ? ELEM_BOOL : ELEM_I64;
        if (!is_shaped(ir_operand(op, i), elem, shape))
            return "has an operand of the wrong type or shape";
    }
    if (op->results.count > 0 && !is_shaped(ir_result(op), tensor->type, shape))
        return "has a result of the wrong type or shape";
    AtomicUpdate update = op->attr.update;
    bool is_bitwise = update == UPDATE_AND || update == UPDATE_OR || update == UPDATE_XOR;
    if (op->code == OP_ATOMIC && ((is_bitwise && elem_is_float(tensor->type)) ||
                                  (update == UPDATE_ADD && tensor->type == ELEM_BOOL)))
        return "has an update that its element type lacks";
    return NULL;
}

static const char *check_tensor_op(const Verifier *v, const IrOp *op) {
    const Param *tensor = param_of(v, op);
    if (!tensor || tensor->kind != PARAM_TENSOR)
        return "names no tensor";
    if (ir_has(op, TRAIT_WINDOW))
        return check_window(op, tensor->type, tensor->rank);
    if (ir_has(op, TRAIT_INDEXED))
        return check_indexed(op, tensor);
    return v->kernel->plan.cooperative ? NULL : "needs a cooperative launch";
}

static const char *check_shape_op(const IrOp *op) {
    const IrType *from = &ir_operand(op, 0)->type, *to = &ir_result(op)->type;
    if (from->elem != to->elem)
        return "changes the element type";
    if (op->code == OP_RESHAPE)
        return ir_elements(from) == ir_elements(to) ? NULL : "changes the number of elements";
    if (from->rank != to->rank && (from->rank > 0 || op->code == OP_PERMUTE))
        return "changes the rank";
    unsigned seen = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        int source = op->code == OP_PERMUTE ? op->attr.axes[axis] : axis;
        if (source < 0 || source >= from->rank || seen & 1u << source)
            return "has axes that are not a permutation";
        seen |= 1u << source;
        bool repeats = op->code == OP_BROADCAST && from->extents[axis] == 1;
        if (!repeats && from->extents[source] != to->extents[axis])
            return "changes an extent";
    }
    return NULL;
}

static const char *check_dot(const IrOp *op) {
    const IrType *a = &ir_operand(op, 0)->type, *b = &ir_operand(op, 1)->type;
    const IrType *c = &ir_operand(op, 2)->type;
    if (a->rank != 2 || b->rank != 2 || c->rank != 2 || a->extents[1] != b->extents[0] ||
        a->extents[0] != c->extents[0] || b->extents[1] != c->extents[1])
        return "has shapes that do not multiply";
    if (c->elem != ELEM_F32 && c->elem != ELEM_F64 && c->elem != ELEM_I32 && c->elem != ELEM_I64)
        return "accumulates in the wrong type";
    return ir_same_type(c, &ir_result(op)->type) ? NULL : "has a result of the wrong type";
}

static const char *check_fold(const IrOp *op) {
    IrType type = ir_operand(op, 0)->type;
    const IrBlock *combiner = op->regions[0];
    if (op->attr.axis < 0 || op->attr.axis >= type.rank)
        return "has no such axis";
    if (op->code == OP_REDUCE)
        type.extents[op->attr.axis] = 1;
    if (!ir_same_type(&type, &ir_result(op)->type) || !is_scalar(ir_operand(op, 1), type.elem))
        return "has a result or an identity of the wrong type";
    const IrOp *last = ir_terminator(combiner);
    if (combiner->args.count != 2 || !is_scalar(combiner->args.items[0], type.elem) ||
        !is_scalar(combiner->args.items[1], type.elem) || !last || last->code != OP_YIELD ||
        last->operands.count != 1 || !is_scalar(ir_operand(last, 0), type.elem))
        return "has a region that does not combine two elements into one";
    vec_each (inner, &combiner->ops)
        if (*inner != last &&
            (!ir_has(*inner, TRAIT_ELEMENTWISE) || ir_result(*inner)->type.rank > 0))
            return "has a region with more than element-wise ops on scalars";
    return NULL;
}

static const char *check_loop(const IrOp *op) {
    const IrValues *args = &op->regions[0]->args;
    int leading = op_info[op->code].n_leading, has_index = op->code == OP_FOR;
    if (!types_match(&op->operands, leading, &op->results) ||
        !types_match(args, has_index, &op->results))
        return "carries values whose types change";
    for (int i = 0; i < leading; i++)
        if (!is_scalar(ir_operand(op, i), ELEM_I64) || !is_scalar(args->items[0], ELEM_I64))
            return "counts in something other than i64";
    return NULL;
}

static const char *check_terminator(const IrOp *op) {
    const IrOp *target = ir_exit_target(op);
    if (op != ir_terminator(op->block))
        return "is not the last op of its block";
    if (op->code == OP_RETURN)
        return op->operands.count == 0 ? NULL : "has operands";
    if (!target || (op->code == OP_YIELD && ir_is_loop(target)))
        return "has nowhere to go";
    if (target->code == OP_REDUCE || target->code == OP_SCAN)
        return NULL;
    return types_match(&op->operands, 0, &target->results) ? NULL : "passes the wrong values";
}

static const char *check_leaf(const Verifier *v, const IrOp *op) {
    const IrValue *result = ir_result(op);
    const Param *param = param_of(v, op);
    int axis = op->attr.axis;
    bool right;
    if (op->code == OP_CONST)
        right = result->type.rank == 0;
    else if (op->code == OP_PARAM)
        right = param && param->kind != PARAM_TENSOR && is_scalar(result, param->type);
    else if (op->code == OP_IOTA)
        right = axis >= 0 && axis < result->type.rank && result->type.elem == ELEM_I32;
    else
        right = axis >= 0 && axis < 3 && is_scalar(result, ELEM_I64);
    return right ? NULL : "has the wrong type, axis or parameter";
}

static const char *check_meaning(const Verifier *v, const IrOp *op) {
    if (ir_has(op, TRAIT_SPECIAL))
        return check_special(v->kernel, op);
    if (ir_has(op, TRAIT_REPORTS))
        return check_report(v->kernel, op);
    if (ir_has(op, TRAIT_ELEMENTWISE))
        return check_elementwise(op);
    if (ir_has(op, TRAIT_READS | TRAIT_WRITES))
        return check_tensor_op(v, op);
    if (ir_has(op, TRAIT_TERMINATOR))
        return check_terminator(op);
    if (ir_is_loop(op))
        return check_loop(op);
    if (op->operands.count == 0)
        return check_leaf(v, op);

    const IrValue *first = ir_operand(op, 0);
    switch (op->code) {
    case OP_EXTRACT:
    case OP_INSERT:
        return check_window(op, first->type.elem, first->type.rank);
    case OP_TAKE:
        return first->type.rank == 1 && ir_operand(op, 1)->type.elem == ELEM_I64 &&
                       is_shaped(ir_result(op), first->type.elem, &ir_operand(op, 1)->type)
                   ? NULL
                   : "needs a rank-1 table and i64 indices";
    case OP_DOT:
        return check_dot(op);
    case OP_REDUCE:
    case OP_SCAN:
        return check_fold(op);
    case OP_IF:
        return is_scalar(first, ELEM_BOOL) && op->regions[0]->args.count == 0 &&
                       op->regions[1]->args.count == 0
                   ? NULL
                   : "needs a bool scalar, and regions without arguments";
    default:
        return check_shape_op(op);
    }
}

static const char *check_op(const Verifier *v, const IrOp *op) {
    vec_each (operand, &op->operands)
        if (!*operand || (*operand)->id >= v->kernel->n_values || !v->visible[(*operand)->id])
            return "uses a value that is not defined before it";
    vec_each (result, &op->results)
        if (!is_valid_type(&(*result)->type))
            return "has a result whose type is out of range";
    const char *broken = check_counts(op);
    return broken ? broken : check_meaning(v, op);
}

static void set_visible(const Verifier *v, const IrValues *values, bool visible) {
    vec_each (value, values)
        v->visible[(*value)->id] = visible;
}

static int verify_block(const Verifier *v, const IrBlock *block) {
    if (!ir_terminator(block))
        return diag_fail(v->diag, -EPROTO, "internal error: a block has no terminator");
    set_visible(v, &block->args, true);
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        const char *broken = check_op(v, op);
        if (broken)
            return diag_fail(v->diag, -EPROTO, "internal error: `%s` from line %d %s",
                             op_info[op->code].name, op->pos.line, broken);
        for (int i = 0; i < 2 && op->regions[i]; i++) {
            int r = verify_block(v, op->regions[i]);
            if (r < 0)
                return r;
        }
        set_visible(v, &op->results, true);
    }
    set_visible(v, &block->args, false);
    vec_each (op, &block->ops)
        set_visible(v, &(*op)->results, false);
    return 0;
}

int ir_verify(const IrKernel *kernel, Diag *diag) {
    CLEANUP(freep) bool *visible = xcalloc(kernel->n_values, sizeof(bool));
    return verify_block(&(Verifier){kernel, visible, diag}, kernel->body);
}
