/* grid.c: the grid of a kernel that has no @grid.
 * In Y[block.x * 64 :+ 64] the start grows by 64 with each block, so ceil_div(N, 64) blocks cover
 * Y. One pass in program order finds how every integer scalar grows with each block index. */
#include "compiler/front/lower.h"

enum { MOST_FORMULA_NODES = 64, MOST_CANDIDATES = 64, OPERANDS_PER_SUBSCRIPT = 3 };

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
    bool *reached;  /* by value: one of the values that it merges has been seen */
    bool detached;
    const IrOp *reader[3];
    Extreme of_stores[3], of_all[3];
    Extreme of_tiles[3]; /* from tiles of indices, such as `block.x * 64 + arange(64)` */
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

static bool same_known(Known a, Known b) {
    return a.formula && b.formula && formula_equal(a.formula, b.formula);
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
        else if (right.formula && !(kind == FORMULA_SUB && same_known(left, right)))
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

/* The block indices that the first `count` operands depend on. */
static unsigned indices_beneath(const Inference *in, const IrOp *op, int count) {
    unsigned indices = 0;
    for (int i = 0; i < count; i++)
        indices |= operand_growth(in, op, i)->linear | operand_growth(in, op, i)->tangled;
    return indices;
}

/* What any op gives: it depends on the block indices of its operands, but not linearly. */
static Growth grow_opaque(const Inference *in, const IrOp *op) {
    return (Growth){.tangled = indices_beneath(in, op, op->operands.count)};
}

/* A value that is one or the other keeps the strides that they share. */
static Growth grow_either(const Growth *a, const Growth *b) {
    Growth either = {same_known(a->value, b->value) ? a->value : (Known){0},
                     .tangled = a->tangled | b->tangled};
    for (int axis = 0; axis < 3; axis++)
        if ((a->linear | b->linear) & 1u << axis)
            set_stride(&either, axis,
                       same_known(a->stride[axis], b->stride[axis]) ? a->stride[axis] : (Known){0});
    return either;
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

/* For an op that gives integers. A tile grows as each of its elements does. */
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
    case OP_ASSUME:
    case OP_BROADCAST:
        return *operand_growth(in, op, 0);
    case OP_RESHAPE:
        return ir_result(op)->type.rank > 0 ? *operand_growth(in, op, 0) : grow_opaque(in, op);
    case OP_SELECT:
        growth = grow_either(operand_growth(in, op, 1), operand_growth(in, op, 2));
        growth.tangled |= indices_beneath(in, op, 1);
        return growth;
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

static void consider(Inference *in, const IrOp *op, const IrValue *start, const Formula *extent) {
    const Growth *growth = &in->growth[start->id];
    unsigned counted = growth->linear & ~growth->tangled;
    for (int axis = 0; axis < 3; axis++) {
        const Formula *stride = growth->stride[axis].formula;
        if (!(counted & 1u << axis) || !is_rising(in, stride))
            continue;
        if (stride->kind != FORMULA_INT) /* it may be 0 for an empty shape */
            stride = formula_apply(in->arena, FORMULA_MAX, stride, formula_int(in->arena, 1));
        const Formula *count = formula_apply(in->arena, FORMULA_CEIL_DIV, extent, stride);
        bool is_tile = start->type.rank > 0;
        offer(in, &(is_tile ? in->of_tiles : in->of_all)[axis], FORMULA_MIN, count);
        if (!is_tile && ir_has(op, TRAIT_WRITES) && counted == 1u << axis)
            offer(in, &in->of_stores[axis], FORMULA_MAX, count);
    }
}

static const Formula *source_extent(Inference *in, const IrOp *op, int axis) {
    if (ir_has(op, TRAIT_PURE))
        return formula_int(in->arena, ir_operand(op, 0)->type.extents[axis]);
    return in->kernel->plan.params.items[op->attr.param].extents[axis];
}

/* The last op from `first_op` on that has a window or indices; NULL if there is none. */
static IrOp *latest_access(const IrBlock *block, int first_op) {
    for (int i = block->ops.count - 1; i >= 0 && block->ops.items[i]->id >= first_op; i--)
        if (ir_has(block->ops.items[i], TRAIT_WINDOW | TRAIT_INDEXED))
            return block->ops.items[i];
    return NULL;
}

void grid_attach(Lowering *l, int first_op, const Subscript *subscripts) {
    if (!subscripts || !subscripts->nested || !kernel_infers_grid(l->syntax))
        return;
    IrOp *op = latest_access(l->b.block, first_op);
    if (!op)
        return;
    for (const Subscript *at = subscripts; at && lower_spend(l, 1); at = at->earlier) {
        IrValue *operands[OPERANDS_PER_SUBSCRIPT] = {at->start, at->length, at->extent};
        for (int i = 0; i < OPERANDS_PER_SUBSCRIPT; i++)
            vec_push(l->b.kernel->arena, &op->operands, operands[i]);
    }
}

/* How many operands an access has without those from grid_attach(). */
static int count_own_operands(const Inference *in, const IrOp *op) {
    int rank = ir_has(op, TRAIT_PURE) ? ir_operand(op, 0)->type.rank
                                      : in->kernel->plan.params.items[op->attr.param].rank;
    return op_info[op->code].n_leading + (ir_has(op, TRAIT_WINDOW) ? 3 * rank : 1 + rank);
}

/* A view counts with its whole length, inside its source or not. Where a launch cannot know that
 * length, the source's extent stands in. */
static void consider_attached(Inference *in, const IrOp *op, int first) {
    Known length = operand_growth(in, op, first + 1)->value;
    Known extent = operand_growth(in, op, first + 2)->value;
    if (length.formula && !same_known(length, extent))
        extent = combine(in, FORMULA_MAX, length, known_int(in, 0));
    if (extent.formula)
        consider(in, op, ir_operand(op, first), extent.formula);
}

static void consider_subscripts(Inference *in, IrOp *op) {
    int n_own = count_own_operands(in, op);
    if (op->operands.count > n_own) {
        for (int first = n_own; first < op->operands.count; first += OPERANDS_PER_SUBSCRIPT)
            consider_attached(in, op, first);
        op->operands.count = n_own;
        in->detached = true;
    } else if (ir_has(op, TRAIT_INDEXED)) {
        IrIndexed at = ir_indexed(op);
        for (int axis = 0; axis < at.rank; axis++)
            consider(in, op, at.index[axis], source_extent(in, op, axis));
    } else {
        IrWindow window = ir_window(op);
        for (int axis = 0; axis < window.rank; axis++)
            consider(in, op, window.origin[axis], source_extent(in, op, axis));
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

/* Notes one set of values that the results of an `if` or a loop can take. */
static void merge_results(Inference *in, const IrOp *op, IrValue *const *values) {
    unsigned deciding = indices_beneath(in, op, op_info[op->code].n_leading);
    for (int i = 0; i < op->results.count; i++) {
        int id = op->results.items[i]->id;
        const Growth *next = &in->growth[values[i]->id];
        in->growth[id] = in->reached[id] ? grow_either(&in->growth[id], next) : *next;
        in->growth[id].tangled |= deciding;
        in->reached[id] = true;
    }
}

static bool merges(const IrOp *op) {
    return op && (op->code == OP_IF || ir_is_loop(op));
}

static void visit(IrOp *op, void *context) {
    Inference *in = context;
    if (ir_has(op, TRAIT_WINDOW | TRAIT_INDEXED))
        consider_subscripts(in, op);
    if (ir_is_loop(op))
        grow_arguments(in, op);
    if (op->code == OP_FOR)
        merge_results(in, op, op->operands.items + op_info[OP_FOR].n_leading);
    const IrOp *target = ir_has(op, TRAIT_TERMINATOR) ? ir_exit_target(op) : NULL;
    if (merges(target) && !(target->code == OP_LOOP && op->code == OP_CONTINUE))
        merge_results(in, target, op->operands.items);
    if (op->results.count == 0 || merges(op))
        return;
    const IrType *type = &ir_result(op)->type;
    bool is_integer = op->results.count == 1 && elem_is_integer(type->elem);
    Growth growth = is_integer ? grow(in, op) : grow_opaque(in, op);
    vec_each (result, &op->results)
        in->growth[(*result)->id] = growth;
}

bool grid_infer(IrKernel *kernel, Faults *faults) {
    CLEANUP(arena_done) Arena arena = {0};
    Inference in = {&arena, kernel, arena_array(&arena, Growth, kernel->n_values),
                    arena_array(&arena, bool, kernel->n_values)};
    ir_walk(kernel->body, visit, &in);
    for (int axis = 0; axis < 3; axis++) {
        if (!in.reader[axis])
            continue;
        const Extreme *stores = &in.of_stores[axis];
        const Formula *count = stores->number || stores->others.count > 0
                                   ? settle(&in, stores, FORMULA_MAX)
                                   : settle(&in, &in.of_all[axis], FORMULA_MIN);
        if (!count && in.of_all[axis].others.count == 0)
            count = settle(&in, &in.of_tiles[axis], FORMULA_MIN);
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
    return in.detached;
}
