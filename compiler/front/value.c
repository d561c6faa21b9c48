/* value.c: conversion, broadcasting, and the element-wise work that waits for iota()'s shape. */
#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>

#include "compiler/front/lower.h"

/* An element-wise step. One that has an iota() beneath it is kept until the expression ends, and is
 * then built in the shape that the whole has come to. */
typedef struct Pending {
    Opcode code; /* element-wise, OP_IOTA or OP_GATHER */
    IrType type;
    SourcePos pos;
    const Value *operands;
    int n_operands;
    IrAttributes attr;
    const IrCallee *callee; /* OP_CALL */
    int64_t axis;           /* OP_IOTA */
    const View *table;      /* OP_GATHER */
    IrValue *built;         /* valid while `generation` is the lowering's */
    int generation;
    Moment moment; /* where the source has it */
    int epoch;     /* of the first gather from a tensor at or beneath it; INT_MAX for none */
} Pending;

Value value_ready(IrValue *ir) {
    return ir ? (Value){VALUE_READY, ir->type.elem, .ir = ir} : (Value){0};
}

Value value_literal(ElemType elem, Scalar number) {
    return (Value){VALUE_LITERAL, elem, .literal = number};
}

IrType value_type(Value operand) {
    return operand.kind == VALUE_READY     ? operand.ir->type
           : operand.kind == VALUE_PENDING ? operand.pending->type
                                           : ir_scalar_type(operand.elem);
}

bool value_is_tile(Value operand) {
    return operand.kind == VALUE_PENDING || value_type(operand).rank > 0;
}

const char *shape_describe(Lowering *l, const IrType *type) {
    CLEANUP(text_done) Text text = {0};
    for (int axis = 0; axis < type->rank; axis++)
        text_printf(&text, "%s%" PRId64, axis ? ", " : "", type->extents[axis]);
    return type->rank ? arena_format(l->arena, "[%s]", text_string(&text)) : "a scalar";
}

const char *value_describe(Lowering *l, Value operand) {
    if (operand.kind == VALUE_LITERAL)
        return operand.elem == ELEM_F64 ? "a float literal" : "an integer literal";
    IrType type = value_type(operand);
    if (!value_is_tile(operand))
        return elem_name(type.elem);
    return arena_format(l->arena, "tile<%s>%s", elem_name(type.elem),
                        type.rank ? shape_describe(l, &type) : "");
}

const char *value_scalar_advice(Lowering *l, Value operand, const char *otherwise) {
    IrType type = value_type(operand);
    if (type.rank == 0 || ir_elements(&type) != 1)
        return otherwise;
    const IrType first = {.rank = type.rank};
    return arena_format(l->arena, "; %s after it takes its one element", shape_describe(l, &first));
}

IrType value_limit_size(Lowering *l, IrType type) {
    if (ir_elements(&type) <= IR_MAX_TILE_ELEMENTS ||
        (l->attempt->how.is_super_tile && ir_elements(&type) < INT64_MAX))
        return type;
    lower_misfit(l, FAULT_SIZE, (Evidence){ir_elements(&type)},
                 "a tile of %s is past the limit of 2^24 elements", shape_describe(l, &type));
    for (int axis = 0; axis < type.rank; axis++)
        type.extents[axis] = 1;
    return type;
}

/* The extent that many axes from the last; 1 before the first. */
static int64_t extent_from_end(const IrType *type, int back) {
    return back < type->rank ? type->extents[type->rank - 1 - back] : 1;
}

/* Whether every extent of `from` is 1 or that of `to`; if not, gives the first pair that clash. */
static bool stretches_to(const IrType *from, const IrType *to, Evidence *ret_clash) {
    for (int back = from->rank - 1; back >= 0; back--) {
        *ret_clash = (Evidence){extent_from_end(from, back), extent_from_end(to, back)};
        if (ret_clash->found != 1 && extents_clash(ret_clash->found, ret_clash->wanted))
            return false;
    }
    return true;
}

/* NumPy's broadcasting. Where extents clash, those of `a` are kept. */
static IrType join_shapes(const IrType *a, const IrType *b) {
    IrType joined = {.elem = a->elem, .rank = MAX(a->rank, b->rank)};
    for (int back = 0; back < joined.rank; back++) {
        int64_t extent = extent_from_end(a, back);
        joined.extents[joined.rank - 1 - back] = extent == 1 ? extent_from_end(b, back) : extent;
    }
    return joined;
}

/* Broadcasts a tile, or gives zeros in place of one whose fault has been noted. */
static IrValue *stretch(Lowering *l, IrValue *x, const IrType *shape) {
    Evidence clash;
    if (!stretches_to(&x->type, shape, &clash))
        return ir_zero(&l->b, ir_with_elem(*shape, x->type.elem));
    return x->type.rank == 0 ? x : ir_broadcast(&l->b, x, *shape);
}

static IrValue *build_iota(Lowering *l, int64_t axis, const IrType *shape) {
    if (axis >= -shape->rank && axis < shape->rank)
        return ir_iota(&l->b, *shape, (int)(axis < 0 ? axis + shape->rank : axis));
    if (shape->rank == 0)
        lower_fail(l, "iota takes its shape from a tile in the expression around it or from the "
                      "target, and here there is none");
    else
        lower_misfit(l, FAULT_SHAPE, (Evidence){axis, shape->rank},
                     "iota(%" PRId64 ") names no axis of the expression around it, which is %s",
                     axis, shape_describe(l, shape));
    return ir_zero(&l->b, ir_with_elem(*shape, ELEM_I32));
}

/* Builds a step whose pending operands have been built. */
static IrValue *build_step(Lowering *l, const Pending *step, const IrType *shape) {
    IrBuilder *b = &l->b;
    b->pos = step->pos;
    if (step->code == OP_IOTA)
        return build_iota(l, step->axis, shape);
    IrValue *x[IR_MOST_INPUTS] = {0};
    for (int i = 0; i < step->n_operands; i++) {
        Value operand = step->operands[i];
        x[i] = stretch(l, operand.kind == VALUE_READY ? operand.ir : operand.pending->built, shape);
    }
    switch (step->code) {
    case OP_GATHER: {
        Picks picks = picks_in_row(step->table, ir_broadcast(b, x[0], *shape));
        return picks_read(l, &picks, x[1], x[2]);
    }
    case OP_ROUND_TO:
        return ir_convert_rounded(b, x[0], step->type.elem, step->attr.rounding,
                                  step->attr.saturate);
    case OP_CALL:
        return ir_call(b, step->callee, x, step->n_operands - 1, x[step->n_operands - 1]);
    default:
        return ir_elementwise(b, step->code, step->type.elem, x, step->n_operands, step->attr);
    }
}

static IrValue *build_step_at_its_moment(Lowering *l, const Pending *step, const IrType *shape) {
    IrBuilder present = order_rewind(l, step->moment);
    IrValue *built = build_step(l, step, shape);
    order_resume(l, step->moment, present);
    return built;
}

static Pending *first_unbuilt_operand(const Lowering *l, const Pending *step) {
    for (int i = 0; i < step->n_operands; i++) {
        Value operand = step->operands[i];
        if (operand.kind == VALUE_PENDING && operand.pending->generation != l->generation)
            return operand.pending;
    }
    return NULL;
}

/* Steps can be nested as deep as a kernel is long, so this keeps its own stack. */
static IrValue *build_pending(Lowering *l, Pending *root, const IrType *shape) {
    SourcePos pos = l->b.pos;
    VEC(Pending *) stack = {0};
    vec_push(l->arena, &stack, root);
    l->generation++;
    bool is_late = root->epoch < l->epoch;
    while (stack.count > 0 && lower_spend(l, 1)) {
        Pending *step = stack.items[stack.count - 1], *operand = first_unbuilt_operand(l, step);
        if (operand) {
            vec_push(l->arena, &stack, operand);
            continue;
        }
        step->built =
            is_late ? build_step_at_its_moment(l, step, shape) : build_step(l, step, shape);
        step->generation = l->generation;
        stack.count--;
    }
    l->b.pos = pos;
    return stack.count == 0 ? root->built : ir_zero(&l->b, ir_with_elem(*shape, root->type.elem));
}

IrType value_join_shapes(Lowering *l, const Value *operands, int count) {
    IrType shape = {0};
    for (int i = 0; i < count; i++) {
        IrType next = value_type(operands[i]), joined = join_shapes(&shape, &next);
        Evidence clash;
        if (!stretches_to(&next, &joined, &clash))
            lower_misfit(l, FAULT_SHAPE, clash, "shapes %s and %s do not broadcast together",
                         shape_describe(l, &shape), shape_describe(l, &next));
        shape = joined;
    }
    return value_limit_size(l, shape);
}

static Value take_step(Lowering *l, Pending *step) {
    bool waits = step->code == OP_IOTA;
    step->pos = lower_place(l);
    step->moment = order_now(l);
    step->epoch = step->code == OP_GATHER && !step->table->tile ? l->epoch : INT_MAX;
    for (int i = 0; i < step->n_operands; i++) {
        if (step->operands[i].kind == VALUE_PENDING) {
            waits = true;
            step->epoch = MIN(step->epoch, step->operands[i].pending->epoch);
        }
    }
    step->type =
        ir_with_elem(value_join_shapes(l, step->operands, step->n_operands), step->type.elem);
    if (!waits)
        return value_ready(build_step(l, step, &step->type));
    if (step->n_operands > 0)
        step->operands = arena_copy(l->arena, step->operands, step->n_operands * sizeof(Value));
    return (Value){VALUE_PENDING, step->type.elem,
                   .pending = arena_copy(l->arena, step, sizeof *step)};
}

Value value_apply_with(Lowering *l, Opcode code, ElemType elem, const Value *operands, int count,
                       IrAttributes attr) {
    return take_step(l, &(Pending){code, {elem}, .operands = operands, count, attr});
}

Value value_apply(Lowering *l, Opcode code, ElemType elem, const Value *operands, int count) {
    return value_apply_with(l, code, elem, operands, count, (IrAttributes){0});
}

Value value_call(Lowering *l, const IrCallee *callee, const Value *operands, int count) {
    ElemType elem = operands[count - 1].elem;
    return take_step(l, &(Pending){OP_CALL, {elem}, .operands = operands, count, .callee = callee});
}

Value value_gather(Lowering *l, const View *table, Value indices, Value pad, Value mask) {
    if (table->tile) {
        View *frozen = arena_copy(l->arena, table, sizeof *table);
        frozen->tile = scope_new_symbol(l, table->tile->value, "a computed value");
        table = frozen;
    }
    Value operands[] = {value_convert(l, indices, ELEM_I64), pad, mask};
    return take_step(l,
                     &(Pending){OP_GATHER, {table->elem}, .operands = operands, 3, .table = table});
}

Value value_iota(Lowering *l, int64_t axis) {
    return take_step(l, &(Pending){.code = OP_IOTA, .type.elem = ELEM_I32, .axis = axis});
}

Value value_convert(Lowering *l, Value operand, ElemType elem) {
    if (operand.kind == VALUE_LITERAL)
        return value_ready(
            ir_const(&l->b, elem, scalar_convert(operand.literal, operand.elem, elem)));
    if (operand.kind == VALUE_BROKEN || operand.elem == elem)
        return operand;
    return value_apply(l, OP_CONVERT, elem, &operand, 1);
}

Value value_read(Lowering *l, Value value) {
    if (value.kind == VALUE_NONE)
        return lower_fail(l, "this call is a statement, and gives no value");
    if (value.kind == VALUE_FUNCTION)
        return lower_fail(l, "this is the function '%s', which must be called", value.function);
    return value.kind == VALUE_VIEW ? value_ready(view_load(l, value.view)) : value;
}

Value value_typed(Lowering *l, Value operand) {
    if (operand.kind != VALUE_LITERAL)
        return operand;
    return value_convert(l, operand, operand.elem == ELEM_F64 ? ELEM_F32 : operand.elem);
}

IrValue *value_force(Lowering *l, Value value) {
    value = value_typed(l, value_read(l, value));
    if (value.kind != VALUE_PENDING)
        return value.kind == VALUE_READY ? value.ir : NULL;
    IrValue *built = build_pending(l, value.pending, &value.pending->type);
    return built->type.rank > 0 ? built : NULL;
}

IrValue *value_fit(Lowering *l, Value operand, IrType shape, const char *verb) {
    Value value = value_typed(l, operand);
    IrType target = ir_with_elem(shape, value.elem);
    IrType own = value_type(value);
    Evidence clash;
    if (!stretches_to(&own, &target, &clash)) {
        lower_misfit(l, FAULT_SHAPE, clash, "a value of shape %s cannot be %s %s",
                     shape_describe(l, &own), verb, shape_describe(l, &target));
        return ir_zero(&l->b, target);
    }
    IrType whole = join_shapes(&target, &own);
    IrValue *x = value.kind == VALUE_READY ? value.ir : build_pending(l, value.pending, &whole);
    /* As in NumPy, leading axes of extent 1 that the target lacks go away. */
    return ir_reshape(&l->b, ir_broadcast(&l->b, x, whole), target);
}

IrValue *value_assignable(Lowering *l, Value value, IrType target) {
    value = value_convert(l, value_read(l, value), target.elem);
    return value.kind == VALUE_BROKEN ? ir_zero(&l->b, target)
                                      : value_fit(l, value, target, "stored in");
}
