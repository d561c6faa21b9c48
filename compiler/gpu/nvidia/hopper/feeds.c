#include "compiler/gpu/nvidia/hopper/feeds.h"

#include <sys/param.h>

#include "compiler/gpu/nvidia/hopper/maps.h"
#include "compiler/gpu/nvidia/hopper/wgmma.h"
#include "compiler/gpu/resident.h"

typedef struct Planner {
    Hopper *h;
    int stages;
    int *use_counts;
    bool *is_left_early; /* by op: a loop with a `break`, or a `continue` before its end */
    bool *may_return;    /* by op: a `return` is somewhere inside */
    bool *has_loop;      /* by op, likewise */
    bool *has_dot_loop;  /* by op, likewise: a loop with a dot in it */
    int *n_dots;         /* by op, likewise */
    bool gives_up;
} Planner;

static void survey(IrOp *op, void *context) {
    Planner *p = context;
    if (op->code == OP_BREAK || (op->code == OP_CONTINUE && op->block->owner->code == OP_IF))
        p->is_left_early[ir_exit_target(op)->id] = true;
    bool in_loop = false;
    for (const IrOp *outer = op->block->owner; outer; outer = outer->block->owner) {
        p->may_return[outer->id] |= op->code == OP_RETURN;
        p->has_loop[outer->id] |= ir_is_loop(op);
        p->n_dots[outer->id] += op->code == OP_DOT;
        p->has_dot_loop[outer->id] |= op->code == OP_DOT && in_loop;
        in_loop |= ir_is_loop(outer);
    }
}

static bool knows_value(const Hopper *h, const IrValue *value) {
    if (value->op)
        return h->is_foreseen[value->op->id] && !value->op->regions[0];
    return value->index == 0 && h->is_foreseen[value->block->owner->id];
}

static bool knows_operands(const Hopper *h, const IrOp *op, int count) {
    for (int i = 0; i < count; i++)
        if (!knows_value(h, ir_operand(op, i)))
            return false;
    return !op->block->owner || h->is_foreseen[op->block->owner->id];
}

static bool is_fixed_load(const Hopper *h, const IrOp *op) {
    return op->code == OP_LOAD && !h->g.kernel->plan.params.items[op->attr.param].written;
}

static void foresee(IrOp *op, void *context) {
    Planner *p = context;
    Hopper *h = p->h;
    bool is_scalar = op->results.count == 1 && ir_result(op)->type.rank == 0;
    bool computes =
        ir_has(op, TRAIT_PURE) && (op->operands.count == 0 || ir_has(op, TRAIT_ELEMENTWISE));
    if (op->code == OP_FOR || op->code == OP_IF)
        h->is_foreseen[op->id] =
            !p->is_left_early[op->id] && knows_operands(h, op, op_info[op->code].n_leading);
    else if (op->code == OP_RETURN || (is_scalar && (computes || is_fixed_load(h, op))))
        h->is_foreseen[op->id] = knows_operands(h, op, op->operands.count);
}

/* A block that ended while it held a slot, or unknown to the producer, would leave the two apart.
 */
static void check_return(IrOp *op, void *context) {
    Planner *p = context;
    if (op->code == OP_RETURN && (!p->h->is_foreseen[op->id] || ir_enclosing_loop(op->block)))
        p->h->refusal = arena_format(p->h->g.kernel->arena,
                                     "the loads use cp.async: the warp that starts TMA's copies "
                                     "cannot foresee the return or assert on line %d",
                                     op->pos.line);
}

static bool may_return_before(const Planner *p, const IrOp *load, const IrOp *until) {
    bool is_between = false, returns = false;
    vec_each (op, &load->block->ops) {
        is_between |= *op == load;
        returns |= is_between && p->may_return[(*op)->id];
        is_between &= *op != until;
    }
    return returns;
}

/* The consumers wait for a whole feed at its first load, so no other's loads may come between. */
static Feed *feed_for(Planner *p, const IrOp *until) {
    Hopper *h = p->h;
    if (h->feeds.count > 0 && h->feeds.items[h->feeds.count - 1].until == until)
        return &h->feeds.items[h->feeds.count - 1];
    const IrOp *loop = ir_enclosing_loop(until->block);
    bool repeats = loop && !p->has_dot_loop[loop->id];
    vec_push(h->g.arena, &h->feeds, {.until = until, .slots = repeats ? p->stages : 1});
    return &h->feeds.items[h->feeds.count - 1];
}

static void try_stage(Planner *p, const IrOp *load, Stage *stage) {
    Hopper *h = p->h;
    Sheet sheet;
    const char *why_not =
        !stage->direct            ? "its elements are converted or transposed on their way"
        : !is_fixed_load(h, load) ? "the kernel writes its tensor"
        : !knows_operands(h, load, load->operands.count) || may_return_before(p, load, stage->until)
            ? "the warp that starts TMA's copies cannot foresee it"
            : maps_refusal(h, load, &sheet);
    if (why_not) {
        /* On a shape that TMA only half suits, one kind of ring does better than two. */
        p->gives_up = stage->direct && maps_broken_rule(h, load);
        h->refusal =
            h->refusal
                ?: arena_format(h->g.kernel->arena, "the load on line %d uses %s, not TMA: %s",
                                load->pos.line, stage->direct ? "cp.async" : "registers", why_not);
        return;
    }
    int map = maps_add(h, load, &sheet, 1 << MIN(sheet.row_bits, TALLEST_BOX_BITS),
                       (int)stage->placement.row_stride);
    stage->is_fed = true;
    Feed *feed = feed_for(p, stage->until);
    vec_push(h->g.arena, &feed->loads, {load, stage, map});
}

static void pick_load(IrOp *op, void *context) {
    Planner *p = context;
    if (op->code != OP_LOAD)
        return;
    for (Stage *stage = p->h->g.staging.stages[ir_result(op)->id]; stage; stage = stage->next)
        if (stage->publish && !p->gives_up)
            try_stage(p, op, stage);
}

/* Whether a dot only adds to what its loop carries, which nothing else looks at until the end. */
static bool only_accumulates(const Planner *p, const IrOp *dot) {
    const IrValue *before = ir_operand(dot, 2), *after = ir_result(dot);
    const IrOp *loop = dot->block->owner;
    if (!loop || loop->code != OP_FOR || before->op || before->block != dot->block ||
        p->n_dots[loop->id] > 1 || p->has_loop[loop->id])
        return false;
    const Gpu *g = &p->h->g;
    const Layout *own = &g->assignment.tilings[dot->id]->layouts[SIDE_SUMS];
    return p->use_counts[before->id] == 1 && p->use_counts[after->id] == 1 &&
           ir_operand(ir_terminator(dot->block), before->index - 1) == after &&
           layout_same_threads(gpu_layout(g, before), own);
}

/* The factors must stay as they are for one more trip, and the sums in their registers. */
static bool can_lag(const Planner *p, const Feed *feed) {
    const IrOp *dot = feed->until;
    if (feed->slots < 2 || !wgmma_serves(&p->h->g, dot) || !only_accumulates(p, dot))
        return false;
    const IrValue *total = dot->block->owner->results.items[ir_operand(dot, 2)->index - 1];
    if (resident_is_wanted(&p->h->g, total))
        return false;
    for (Side side = 0; side < 2; side++) {
        const Stage *stage = p->h->g.staging.factors[dot->id][side].stage;
        if (!stage || !(stage->is_fed || (stage->early && stage->root->block != dot->block)))
            return false;
    }
    return true;
}

void feeds_plan(Hopper *h, int stages) {
    const IrKernel *kernel = h->g.kernel;
    Arena *arena = h->g.arena;
    Planner p = {.h = h,
                 .stages = stages,
                 .use_counts = ir_use_counts(arena, kernel),
                 .is_left_early = arena_array(arena, bool, kernel->n_ops),
                 .may_return = arena_array(arena, bool, kernel->n_ops),
                 .has_loop = arena_array(arena, bool, kernel->n_ops),
                 .has_dot_loop = arena_array(arena, bool, kernel->n_ops),
                 .n_dots = arena_array(arena, int, kernel->n_ops)};
    h->is_foreseen = arena_array(arena, bool, kernel->n_ops);
    ir_walk(kernel->body, survey, &p);
    ir_walk(kernel->body, foresee, &p);
    ir_walk(kernel->body, check_return, &p);
    if (!h->refusal)
        ir_walk(kernel->body, pick_load, &p);
    if (p.gives_up)
        h->feeds.count = 0;
    vec_each (feed, &h->feeds)
        feed->lags = can_lag(&p, feed);
}
