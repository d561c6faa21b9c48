/* grid.c: the grid of a kernel that has no @grid.
 * In Y[block.x * 64 :+ 64] the start grows by 64 with each block, so ceil_div(N, 64) blocks cover
 * Y. One pass in program order finds how every integer scalar grows with each block index. */
#include "compiler/front/lower.h"
#include "compiler/ir/affine.h"

enum { MOST_FORMULA_NODES = 64, MOST_CANDIDATES = 64 };

/* A number that is known before the launch, or with a NULL formula one that is not. */
typedef struct Known {
    const Formula *formula;
    int n_nodes;
} Known;

typedef struct Growth {
    Known value;
    Known stride[3];  /* on the axes where it is linear */
    unsigned linear;  /* a bit for each block index that it grows linearly with */
    unsigned tangled; /* and for each that it depends on in any other way */
} Growth;

/* The largest or the smallest of some block counts. */
typedef struct Extreme {
    const Formula *number; /* of those that are numbers */
    VEC(const Formula *) others;
} Extreme;

typedef struct Inference {
    Arena *arena;
    IrKernel *kernel;
    Growth *growth; /* by value */
    const IrOp *reader[3];
    Extreme of_stores[3], of_all[3];
} Inference;

static Known known_int(Inference *in, int64_t value) {
    return (Known){formula_int(in->arena, value), 1};
}

static Known combine(Inference *in, FormulaKind kind, Known a, Known b) {
    if (!a.formula || !b.formula || a.n_nodes + b.n_nodes >= MOST_FORMULA_NODES)
        return (Known){0};
    const Formula *formula = formula_apply(in->arena, kind, a.formula, b.formula);
    return (Known){formula, formula->kind == FORMULA_INT ? 1 : a.n_nodes + b.n_nodes + 1};
}

/* A stride that cancels goes away. One that cannot be written down does not count. */
static void set_stride(Growth *growth, int axis, Known stride) {
    if (!stride.formula) {
        growth->tangled |= 1u << axis;
    } else if (stride.formula->kind != FORMULA_INT || stride.formula->value != 0) {
        growth->linear |= 1u << axis;
        growth->stride[axis] = stride;
    }
}

static Growth grow_sum(Inference *in, FormulaKind kind, const Growth *a, const Growth *b) {
    Growth sum = {combine(in, kind, a->value, b->value), .tangled = a->tangled | b->tangled};
    for (int axis = 0; axis < 3; axis++) {
        Known left = a->stride[axis], right = b->stride[axis];
        if (!right.formula && left.formula)
            set_stride(&sum, axis, left);
        else if (right.formula && !(kind == FORMULA_SUB && left.formula &&
                                    formula_equal(left.formula, right.formula)))
            set_stride(&sum, axis,
                       combine(in, kind, left.formula ? left : known_int(in, 0), right));
    }
    return sum;
}

static Growth grow_product(Inference *in, const Growth *a, const Growth *b) {
    Growth product = {combine(in, FORMULA_MUL, a->value, b->value),
                      .tangled = a->tangled | b->tangled};
    for (int axis = 0; axis < 3; axis++) {
        if (a->stride[axis].formula)
            set_stride(&product, axis, combine(in, FORMULA_MUL, a->stride[axis], b->value));
        if (b->stride[axis].formula)
            set_stride(&product, axis, combine(in, FORMULA_MUL, b->stride[axis], a->value));
    }
    return product;
}

static const Growth *operand_growth(const Inference *in, const IrOp *op, int i) {
    return &in->growth[ir_operand(op, i)->id];
}

/* What any op gives: it depends on the block indices of its operands, but not linearly. */
static Growth grow_opaque(const Inference *in, const IrOp *op) {
    Growth growth = {0};
    for (int i = 0; i < op->operands.count; i++)
        growth.tangled |= operand_growth(in, op, i)->linear | operand_growth(in, op, i)->tangled;
    return growth;
}

static Growth grow_binary(Inference *in, const IrOp *op) {
    static const struct {
        Opcode code;
        FormulaKind kind;
    } others[] = {{OP_DIV, FORMULA_DIV}, {OP_REM, FORMULA_REM}, {OP_MIN, FORMULA_MIN},
                  {OP_MAX, FORMULA_MAX}, {OP_SHR, FORMULA_SHR}, {OP_AND, FORMULA_AND},
                  {OP_OR, FORMULA_OR},   {OP_XOR, FORMULA_XOR}};
    const Growth *a = operand_growth(in, op, 0), *b = operand_growth(in, op, 1);
    if (op->code == OP_ADD || op->code == OP_SUB)
        return grow_sum(in, op->code == OP_ADD ? FORMULA_ADD : FORMULA_SUB, a, b);
    if (op->code == OP_MUL)
        return grow_product(in, a, b);
    if (op->code == OP_SHL) {
        Growth power = {combine(in, FORMULA_SHL, known_int(in, 1), b->value),
                        .tangled = b->linear | b->tangled};
        return grow_product(in, a, &power);
    }
    Growth growth = grow_opaque(in, op);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i].code == op->code)
            growth.value = combine(in, others[i].kind, a->value, b->value);
    return growth;
}

/* For an op that gives an integer scalar. */
static Growth grow(Inference *in, const IrOp *op) {
    Growth growth = {0};
    switch (op->code) {
    case OP_CONST:
        return (Growth){known_int(in, op->attr.constant.i)};
    case OP_PARAM:
        return (Growth){
            {formula_name(in->arena, in->kernel->plan.params.items[op->attr.param].name), 1}};
    case OP_BLOCK_ID:
        in->reader[op->attr.axis] = op;
        set_stride(&growth, op->attr.axis, known_int(in, 1));
        return growth;
    case OP_CONVERT:
        return *operand_growth(in, op, 0);
    case OP_NEG:
        growth.value = known_int(in, 0);
        return grow_sum(in, FORMULA_SUB, &growth, operand_growth(in, op, 0));
    default:
        return ir_has(op, TRAIT_ELEMENTWISE) && op->operands.count == 2 ? grow_binary(in, op)
                                                                        : grow_opaque(in, op);
    }
}

static void offer(Inference *in, Extreme *extreme, FormulaKind kind, const Formula *count) {
    if (count->kind == FORMULA_INT) {
        extreme->number =
            extreme->number ? formula_apply(in->arena, kind, extreme->number, count) : count;
        return;
    }
    vec_each (other, &extreme->others)
        if (formula_equal(*other, count))
            return;
    if (extreme->others.count <= MOST_CANDIDATES)
        vec_push(in->arena, &extreme->others, count);
}

/* NULL if there are no counts, or too many to keep the formula small. */
static const Formula *settle(Inference *in, const Extreme *extreme, FormulaKind kind) {
    const Formula *result = extreme->number;
    vec_each (other, &extreme->others)
        result = result ? formula_apply(in->arena, kind, result, *other) : *other;
    return extreme->others.count <= MOST_CANDIDATES ? result : NULL;
}

/* Whether a stride is positive when every name in it has an ordinary size. */
static bool is_rising(Inference *in, const Formula *stride) {
    if (stride->kind == FORMULA_INT)
        return stride->value > 0;
    CLEANUP(arena_done) Arena arena = {0};
    Bindings sizes = {0};
    vec_each (param, &in->kernel->plan.params)
        if (formula_mentions(stride, param->name))
            bindings_set(&sizes, &arena, param->name, 1 << 12);
    int64_t value;
    return formula_evaluate(stride, &sizes, &value) < 0 || value >= 0;
}

static void consider(Inference *in, const IrOp *op, const Growth *growth, const Formula *extent) {
    unsigned counted = growth->linear & ~growth->tangled;
    for (int axis = 0; axis < 3; axis++) {
        const Formula *stride = growth->stride[axis].formula;
        if (!(counted & 1u << axis) || !is_rising(in, stride))
            continue;
        if (stride->kind != FORMULA_INT) /* it may be 0 for an empty shape */
            stride = formula_apply(in->arena, FORMULA_MAX, stride, formula_int(in->arena, 1));
        const Formula *count = formula_apply(in->arena, FORMULA_CEIL_DIV, extent, stride);
        offer(in, &in->of_all[axis], FORMULA_MIN, count);
        if (ir_has(op, TRAIT_WRITES) && counted == 1u << axis)
            offer(in, &in->of_stores[axis], FORMULA_MAX, count);
    }
}

static const Formula *source_extent(Inference *in, const IrOp *op, int axis) {
    if (ir_has(op, TRAIT_PURE))
        return formula_int(in->arena, ir_operand(op, 0)->type.extents[axis]);
    return in->kernel->plan.params.items[op->attr.param].extents[axis];
}

/* A view's bound as it was before it was kept within the source. */
static const IrValue *unclamped(const IrValue *bound) {
    if (ir_is(bound, OP_MIN) && ir_is(ir_operand(bound->op, 0), OP_MAX))
        return ir_operand(ir_operand(bound->op, 0)->op, 0);
    return bound;
}

/* A slice of a view stands for two subscripts: the view's in its source, and its own in the view.
 * Where they cannot be told apart, their sum counts as one. */
static void consider_window(Inference *in, const IrOp *op, const IrWindow *window, int axis) {
    const Growth *start = &in->growth[window->origin[axis]->id];
    const IrValue *low = unclamped(window->low[axis]), *high = unclamped(window->high[axis]);
    const Formula *extent = source_extent(in, op, axis);
    Known span = combine(in, FORMULA_SUB, in->growth[window->high[axis]->id].value,
                         in->growth[window->low[axis]->id].value);
    int64_t length;
    if (span.formula) {
        consider(in, op, start, span.formula);
    } else if (affine_difference(high, low, &length) && length > 0) {
        Growth within = grow_sum(in, FORMULA_SUB, start, &in->growth[low->id]);
        consider(in, op, &in->growth[low->id], extent);
        consider(in, op, &within, formula_int(in->arena, length));
    } else {
        consider(in, op, start, extent);
    }
}

static void consider_subscripts(Inference *in, const IrOp *op) {
    if (ir_has(op, TRAIT_INDEXED)) {
        IrIndexed at = ir_indexed(op);
        for (int axis = 0; axis < at.rank; axis++)
            consider(in, op, &in->growth[at.index[axis]->id], source_extent(in, op, axis));
    } else {
        IrWindow window = ir_window(op);
        for (int axis = 0; axis < window.rank; axis++)
            consider_window(in, op, &window, axis);
    }
}

/* What a loop counts or carries grows as its first value does. */
static void grow_arguments(Inference *in, const IrOp *loop) {
    vec_each (arg, &loop->regions[0]->args) {
        int slot = (*arg)->index - (loop->code == OP_FOR);
        const IrValue *first = slot < 0 ? ir_operand(loop, 0) : ir_carried_init(loop, slot);
        in->growth[(*arg)->id] = in->growth[first->id];
        in->growth[(*arg)->id].value = (Known){0};
    }
}

static void visit(IrOp *op, void *context) {
    Inference *in = context;
    if (ir_has(op, TRAIT_WINDOW | TRAIT_INDEXED))
        consider_subscripts(in, op);
    if (ir_is_loop(op))
        grow_arguments(in, op);
    if (op->results.count == 0)
        return;
    const IrType *type = &ir_result(op)->type;
    bool is_integer = op->results.count == 1 && type->rank == 0 && elem_is_integer(type->elem);
    Growth growth = is_integer ? grow(in, op) : grow_opaque(in, op);
    vec_each (result, &op->results)
        in->growth[(*result)->id] = growth;
}

void grid_infer(IrKernel *kernel, Faults *faults) {
    CLEANUP(arena_done) Arena arena = {0};
    Inference in = {&arena, kernel, arena_array(&arena, Growth, kernel->n_values)};
    ir_walk(kernel->body, visit, &in);
    for (int axis = 0; axis < 3; axis++) {
        if (!in.reader[axis])
            continue;
        const Extreme *stores = &in.of_stores[axis];
        const Formula *count = stores->number || stores->others.count > 0
                                   ? settle(&in, stores, FORMULA_MAX)
                                   : settle(&in, &in.of_all[axis], FORMULA_MIN);
        if (count) {
            kernel->plan.grid[axis] = formula_substitute(kernel->arena, count, NULL);
            continue;
        }
        const char *why = in.of_all[axis].others.count > 0 ? "too many subscripts grow differently"
                                                           : "no subscript's start grows linearly";
        const char *message = arena_format(
            &arena, "the grid cannot be inferred, since %s with ctx.block.%c; state it with @grid",
            why, "xyz"[axis]);
        faults_add(faults, (Fault){FAULT_SHAPE, in.reader[axis]->pos, .message = message});
    }
}
