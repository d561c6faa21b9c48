#include "compiler/cpu/contraction.h"

#include "compiler/ir/affine.h"
#include "compiler/ir/axes.h"

enum { MOST_FACTOR_OPS = 32, ALL_GRID_AXES = 7 };

typedef struct Finder {
    Arena *arena;
    const IrKernel *kernel;
    const Contraction **found;
    const IrOp **varies_in; /* by value: the loop being matched, if its trips change the value */
    uint8_t *grid_axes;     /* by value: a bit for each block index that it may depend on */
    const IrOp *loop;
    int budget;
} Finder;

static void note_grid_axes(IrOp *op, void *context) {
    uint8_t *grid_axes = ((Finder *)context)->grid_axes;
    uint8_t axes = op->code == OP_BLOCK_ID ? 1 << op->attr.axis : 0;
    for (int i = 0; i < (op->code == OP_FOR ? 3 : op->operands.count); i++)
        axes |= grid_axes[ir_operand(op, i)->id];
    bool merges = ir_is_loop(op) || op->code == OP_IF;
    vec_each (result, &op->results)
        grid_axes[(*result)->id] = merges ? ALL_GRID_AXES : axes;
    if (ir_is_loop(op))
        vec_each (arg, &op->regions[0]->args)
            grid_axes[(*arg)->id] = op->code == OP_FOR && (*arg)->index == 0 ? axes : ALL_GRID_AXES;
}

static bool varies(const Finder *f, const IrValue *value) {
    return f->varies_in[value->id] == f->loop;
}

static bool add_invariant(Finder *f, Factor *factor, IrValue *scalar) {
    vec_push(f->arena, &factor->scalars, scalar);
    return !varies(f, scalar);
}

static bool advances_by(const Finder *f, const IrValue *origin, int64_t extent) {
    const IrValue *index = f->loop->regions[0]->args.items[0];
    Affine affine = affine_of(origin);
    for (int i = 0; i < affine.n_terms; i++)
        if (affine.terms[i].value != index && varies(f, affine.terms[i].value))
            return false;
    int64_t step, advance;
    return ir_constant_int(ir_operand(f->loop, 2), &step) && step > 0 &&
           !__builtin_mul_overflow(affine_factor(&affine, index), step, &advance) &&
           advance == extent;
}

static bool match_load(Finder *f, Factor *factor, const IrOp *load, int axis) {
    IrWindow window = ir_window(load);
    for (int at = 0; at < window.rank; at++) {
        bool origin_fixed = add_invariant(f, factor, window.origin[at]);
        if (!add_invariant(f, factor, window.low[at]) ||
            !add_invariant(f, factor, window.high[at]) || (at != axis && !origin_fixed))
            return false;
    }
    bool seen = false;
    vec_each (other, &factor->loads) {
        if (other->op == load && other->axis != axis)
            return false;
        seen |= other->op == load;
    }
    if (!seen)
        vec_push(f->arena, &factor->loads, {load, axis});
    return advances_by(f, window.origin[axis], ir_result(load)->type.extents[axis]);
}

/* Whether each step's `value` carries on along `axis` from where the last one's ended. */
static bool match_factor(Finder *f, Factor *factor, const IrValue *value, int axis) {
    if (ir_splat_source(value))
        return add_invariant(f, factor, ir_splat_source(value));
    const IrOp *op = value->op;
    if (!op || op->block != f->loop->regions[0] || --f->budget < 0)
        return false;
    if (op->code == OP_LOAD)
        return match_load(f, factor, op, axis);
    if (axes_is_view(op)) {
        const IrValue *source = ir_operand(op, 0);
        if (axes_source(op, axis) >= 0)
            return match_factor(f, factor, source, axes_source(op, axis));
        factor->reads_tiles = true;
        return source->block != op->block;
    }
    if (!ir_has(op, TRAIT_ELEMENTWISE))
        return false;
    vec_each (operand, &op->operands)
        if (!match_factor(f, factor, *operand, axis))
            return false;
    return true;
}

/* The body may only compute: scalars from scalars, and tiles. Marks what changes between trips. */
static bool body_is_plain(Finder *f, const IrBlock *body) {
    vec_each (arg, &body->args)
        f->varies_in[(*arg)->id] = f->loop;
    for (int i = 0; i < body->ops.count - 1; i++) {
        const IrOp *op = body->ops.items[i];
        bool is_fixed_load =
            op->code == OP_LOAD && !f->kernel->plan.params.items[op->attr.param].written;
        if (!is_fixed_load && !ir_has(op, TRAIT_PURE))
            return false;
        vec_each (operand, &op->operands) {
            if (ir_result(op)->type.rank == 0 && (*operand)->type.rank > 0)
                return false;
            if (varies(f, *operand))
                f->varies_in[ir_result(op)->id] = f->loop;
        }
    }
    return ir_terminator(body)->code == OP_CONTINUE;
}

static int find_shared_axis(const Finder *f, const Factor *factor) {
    unsigned axes = factor->reads_tiles ? ALL_GRID_AXES : 0;
    vec_each (scalar, &factor->scalars)
        axes |= f->grid_axes[(*scalar)->id];
    for (int axis = 0; axis < 3; axis++) {
        const Formula *extent = f->kernel->plan.grid[axis];
        if (!(axes & 1u << axis) && (extent->kind != FORMULA_INT || extent->value > 1))
            return axis;
    }
    return -1;
}

static bool match_sum(Finder *f, int slot, Contraction *sum) {
    const IrValue *next = ir_operand(ir_terminator(f->loop->regions[0]), slot);
    if (!ir_is(next, OP_DOT) || ir_operand(next->op, 2) != ir_carried_arg(f->loop, slot))
        return false;
    sum->dot = next->op;
    f->budget = MOST_FACTOR_OPS;
    if (!match_factor(f, &sum->factors[0], ir_operand(sum->dot, 0), 1) ||
        !match_factor(f, &sum->factors[1], ir_operand(sum->dot, 1), 0))
        return false;
    sum->shared_axis = find_shared_axis(f, &sum->factors[1]);
    return true;
}

static void match_loop(IrOp *op, void *context) {
    Finder *f = context;
    f->loop = op;
    if (op->code != OP_FOR || op->results.count == 0 || !body_is_plain(f, op->regions[0]))
        return;
    Contraction *sums = arena_array(f->arena, Contraction, op->results.count);
    for (int slot = 0; slot < op->results.count; slot++)
        if (!match_sum(f, slot, &sums[slot]))
            return;
    f->found[op->id] = sums;
}

const Contraction **contractions_find(Arena *arena, const IrKernel *kernel) {
    Finder f = {
        .arena = arena,
        .kernel = kernel,
        .found = arena_array(arena, const Contraction *, kernel->n_ops),
        .varies_in = arena_array(arena, const IrOp *, kernel->n_values),
        .grid_axes = arena_array(arena, uint8_t, kernel->n_values),
    };
    ir_walk(kernel->body, note_grid_axes, &f);
    ir_walk(kernel->body, match_loop, &f);
    return f.found;
}
