/* One walk backwards: by the time it reaches a tile, all of its readers have said what they want.
 */
#include "compiler/cpu/fusion.h"

#include <sys/param.h>

#include "compiler/ir/axes.h"

enum {
    LONGEST_CHAIN = 128, /* bounds the recursion that emits a fused expression */
    MATH_COST = 16,      /* of an op that is more than an instruction or two */
    CHEAP_COST = 1,      /* worth computing again for another sink */
    CHEAP_INDEX_COST = 6 /* the same, even in a loop, when it reads no memory */
};

typedef enum Need {
    NEED_ELEMENTS, /* in whatever way */
    NEED_ADDRESS,  /* in memory, which may be a tensor's or another tile's */
    NEED_OWN,      /* in memory that no other tile shares */
} Need;

typedef struct Demand {
    const IrOp *sink; /* the last to read it */
    const IrOp *view; /* the nearest op on the way there that moves elements about */
    const IrOp *first_reader;
    int moment, first_moment, depth;
    Need need;
    bool in_step;  /* the sink reads each element as it writes that element of its own */
    bool shared;   /* there are several sinks, or several ways to one */
    bool repeated; /* a sink reads an element many times */
} Demand;

typedef struct Planner {
    const IrKernel *kernel;
    Fusion plan;
    int *ends;           /* by op: the moment by which a loop has read all that it reads */
    Demand *demands;     /* by value */
    int *costs;          /* by value: of an element, with everything fused */
    bool *reads;         /* by value: whether that involves memory */
    bool *after_product; /* by value: or a product */
    int *arithmetic;     /* by op: the cost of all that is fused into it */
    const IrOp **next_write, *next_sync; /* the former by parameter */
    int moment;
} Planner;

int fusion_last_region(const IrOp *op) {
    return op->regions[1]->ops.count > op->regions[0]->ops.count;
}

static bool is_computed(const IrOp *op) {
    return op->results.count == 1 && ir_result(op)->type.rank > 0 &&
           (ir_has(op, TRAIT_ELEMENTWISE) || op->code == OP_IOTA || op->code == OP_BROADCAST ||
            axes_is_view(op));
}

static bool is_in_contraction(const Planner *p, const IrOp *op) {
    return op->block->owner && p->plan.contractions[op->block->owner->id];
}

static bool is_product(const Planner *p, const IrOp *op) {
    return op->code == OP_DOT ? !is_in_contraction(p, op)
                              : p->plan.contractions[op->id] && op->results.count == 1;
}

int fusion_op_cost(const IrOp *op) {
    bool is_slow =
        op_info[op->code].traits == TRAITS_MATH || op->code == OP_DIV || op->code == OP_REM;
    return is_slow ? MATH_COST : ir_has(op, TRAIT_ELEMENTWISE);
}

static void estimate(Planner *p, const IrOp *op) {
    int cost = fusion_op_cost(op), id = ir_result(op)->id;
    vec_each (it, &op->operands) {
        const IrValue *operand = *it;
        if (operand->type.rank == 0)
            continue;
        cost += p->costs[operand->id];
        p->after_product[id] |=
            p->after_product[operand->id] || (operand->op && is_product(p, operand->op));
        p->reads[id] |= p->reads[operand->id] || !operand->op || !is_computed(operand->op);
    }
    p->costs[id] = MIN(cost, 2 * MATH_COST);
}

static void number(Planner *p, const IrBlock *block) {
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        p->plan.spans[op->id].start = ++p->moment;
        if (is_computed(op))
            estimate(p, op);
        if (op->code == OP_IF) {
            number(p, op->regions[!fusion_last_region(op)]);
            number(p, op->regions[fusion_last_region(op)]);
        } else if (op->regions[0]) {
            number(p, op->regions[0]);
        }
        p->ends[op->id] = p->plan.spans[op->id].end = op->regions[0] ? ++p->moment : p->moment;
    }
}

/* Records that `reader` passes a demand on to its operand. */
static void want(Planner *p, const IrOp *reader, const IrValue *value, Demand demand) {
    if (value->type.rank == 0)
        return;
    /* A tile from outside a loop must last through every trip. */
    for (const IrBlock *block = reader->block; block != value->block; block = block->parent) {
        if (ir_is_loop(block->owner)) {
            demand.moment = MAX(demand.moment, p->ends[block->owner->id]);
            demand.repeated = true;
            demand.in_step = false;
        }
    }
    Demand *all = &p->demands[value->id];
    int first_moment =
        all->sink ? MIN(all->first_moment, demand.first_moment) : demand.first_moment;
    if (all->sink) {
        const Demand *last = demand.moment > all->moment ? &demand : all;
        demand = (Demand){
            .sink = last->sink,
            .view = last->view,
            .moment = last->moment,
            .depth = MAX(demand.depth, all->depth),
            .need = MAX(demand.need, all->need),
            .in_step =
                demand.moment == all->moment ? demand.in_step && all->in_step : last->in_step,
            .shared = demand.shared || all->shared || demand.sink != all->sink ||
                      demand.view != all->view,
            .repeated = demand.repeated || all->repeated,
        };
    }
    *all = demand;
    all->first_reader = reader;
    all->first_moment = first_moment;
}

static Demand demand_of_sink(const Planner *p, const IrOp *op) {
    int moment = p->plan.spans[op->id].start;
    return (Demand){.sink = op, .moment = moment, .first_moment = moment, .in_step = true};
}

static bool same_window(const IrOp *load, const IrOp *store) {
    for (int i = 0; i < load->operands.count; i++)
        if (ir_operand(load, i) != ir_operand(store, i + 1))
            return false;
    return ir_same_shape(ir_part_type(load), ir_part_type(store));
}

/* Whether the tensor may change between a load and the last read of its elements. */
static bool is_overwritten(const Planner *p, const IrOp *load, const Demand *demand) {
    const IrOp *write = p->next_write[load->attr.param], *sync = p->next_sync;
    if (!p->kernel->plan.params.items[load->attr.param].written)
        return false;
    if (sync && p->plan.spans[sync->id].start <= demand->moment)
        return true;
    if (!write || p->plan.spans[write->id].start > demand->moment)
        return false;
    return !(write == demand->sink && write->code == OP_STORE && demand->in_step &&
             same_window(load, write));
}

static bool must_store(const Planner *p, const IrOp *op, const Demand *demand) {
    int id = ir_result(op)->id;
    if (is_in_contraction(p, op))
        return false;
    if (op->code == OP_LOAD)
        return demand->need == NEED_OWN || is_overwritten(p, op, demand);
    if (op->code == OP_EXTRACT)
        return demand->need == NEED_OWN;
    if (demand->need != NEED_ELEMENTS || demand->depth >= LONGEST_CHAIN)
        return true;
    if (op->code == OP_BROADCAST || op->code == OP_RESHAPE ||
        (!p->reads[id] && p->costs[id] <= CHEAP_INDEX_COST))
        return false;
    return demand->repeated ||
           (demand->shared && (op->code == OP_PERMUTE || p->costs[id] > CHEAP_COST));
}

/* A product's epilogue is the better place for cheap ops. */
static bool can_be_made_by(const Planner *p, const IrOp *op, const IrOp *reader) {
    const IrValue *result = ir_result(op);
    return ir_has(op, TRAIT_ELEMENTWISE) && reader && reader->code == OP_REDUCE &&
           reader->block == op->block && reader->attr.axis == axes_innermost(&result->type) &&
           (!p->after_product[result->id] || fusion_op_cost(op) >= MATH_COST);
}

static void plan_fusable(Planner *p, const IrOp *op) {
    const IrValue *result = ir_result(op);
    Demand demand = p->demands[result->id];
    bool stored = p->plan.stored[result->id] = must_store(p, op, &demand);
    if (stored && can_be_made_by(p, op, demand.first_reader)) {
        p->plan.made_by_reader[result->id] = true;
        p->plan.spans[op->id].start = p->plan.spans[demand.first_reader->id].start;
    }
    if (stored || !demand.sink)
        demand = demand_of_sink(p, op);
    p->arithmetic[demand.sink->id] += fusion_op_cost(op);
    demand.depth++;
    demand.need = op->code == OP_EXTRACT ? NEED_ADDRESS : NEED_ELEMENTS;
    demand.repeated |= op->code == OP_BROADCAST;
    if (op->code == OP_BROADCAST || op->code == OP_PERMUTE || op->code == OP_EXTRACT) {
        demand.view = op;
        demand.in_step = false;
    }
    vec_each (operand, &op->operands)
        want(p, op, *operand, demand);
}

static void plan_sink(Planner *p, const IrOp *op) {
    for (int i = 0; i < op->operands.count; i++) {
        const IrValue *operand = ir_operand(op, i);
        Demand demand = demand_of_sink(p, op);
        demand.in_step =
            op->code == OP_STORE || op->code == OP_RESHAPE || (op->code == OP_INSERT && i == 0);
        /* These overwrite memory that the operand might otherwise still have to be read from. */
        bool overwrites =
            ir_is_loop(op) || ir_has(op, TRAIT_TERMINATOR) || (op->code == OP_INSERT && i == 1);
        if (overwrites && !ir_splat_source(operand))
            demand.need = NEED_OWN;
        if ((op->code == OP_TAKE || op->code == OP_EXTRACT) && i == 0)
            demand.need = NEED_ADDRESS;
        want(p, op, operand, demand);
    }
    vec_each (result, &op->results)
        p->plan.stored[(*result)->id] = (*result)->type.rank > 0;
}

static bool can_fuse_product(const Planner *p, const IrOp *op, const Demand *demand) {
    const IrOp *sink = demand->sink;
    bool writes_in_step =
        sink && (sink->code == OP_STORE ||
                 (is_computed(sink) && !p->plan.made_by_reader[ir_result(sink)->id]));
    return writes_in_step && sink->block == op->block && !p->plan.products[sink->id] &&
           demand->in_step && !demand->shared && demand->need == NEED_ELEMENTS &&
           demand->depth < LONGEST_CHAIN;
}

/* What the sums start from is added last, as the first op of the epilogue. */
static void plan_product(Planner *p, const IrOp *op) {
    const IrValue *result = ir_result(op);
    Demand demand = p->demands[result->id];
    p->plan.stored[result->id] = !can_fuse_product(p, op, &demand);
    if (p->plan.stored[result->id])
        demand = demand_of_sink(p, op);
    p->plan.products[demand.sink->id] = op;
    p->ends[op->id] = MAX(p->ends[op->id], demand.moment);
    demand.depth++;
    want(p, op, op->code == OP_DOT ? ir_operand(op, 2) : ir_carried_init(op, 0), demand);
    demand.in_step = false;
    for (int i = 0; op->code == OP_DOT && i < 2; i++)
        want(p, op, ir_operand(op, i), demand);
}

static void defer_load(IrOp *op, void *context) {
    Planner *p = context;
    if (op->code != OP_LOAD || ir_result(op)->type.rank == 0)
        return;
    int id = ir_result(op)->id;
    const Demand *demand = &p->demands[id];
    p->plan.deferred[id] =
        is_in_contraction(p, op) ||
        (demand->sink && p->plan.products[demand->sink->id] && demand->sink->block == op->block &&
         !demand->shared && demand->need == NEED_ELEMENTS && !p->plan.stored[id]);
}

/* Settles a value whose demand is complete. */
static void settle(Planner *p, const IrValue *value) {
    const Demand *demand = &p->demands[value->id];
    p->plan.first_read[value->id] = demand->first_moment;
    p->plan.last_read[value->id] = demand->moment;
    if (!p->plan.stored[value->id] || !demand->in_step || demand->sink->results.count != 1)
        return;
    const IrType *result = &ir_result(demand->sink)->type;
    if (elem_bytes(result->elem) == elem_bytes(value->type.elem))
        p->plan.donors[demand->sink->id] = value;
}

const IrType *fusion_pass_shape(const IrOp *sink) {
    return sink->code == OP_STORE || sink->code == OP_REDUCE ? &ir_operand(sink, 0)->type
                                                             : &ir_result(sink)->type;
}

/* Of equals, the last is the busiest. */
static void find_passes(Planner *p, const IrBlock *block) {
    const IrOp *busiest = NULL;
    int64_t most = 0;
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        bool is_pass = op->code == OP_STORE || op->code == OP_REDUCE ||
                       (is_computed(op) && p->plan.stored[ir_result(op)->id]);
        if (!is_pass || p->plan.products[op->id] || fusion_pass_shape(op)->rank == 0)
            continue;
        p->plan.passes[op->id] = true;
        int64_t work = (p->arithmetic[op->id] + 1) * ir_elements(fusion_pass_shape(op));
        if (work >= most) {
            most = work;
            busiest = op;
        }
    }
    if (busiest)
        p->plan.busiest[busiest->id] = true;
}

static void plan_block(Planner *p, const IrBlock *block) {
    for (int i = block->ops.count - 1; i >= 0; i--) {
        const IrOp *op = block->ops.items[i];
        if (is_product(p, op))
            plan_product(p, op);
        if (op->code == OP_IF) {
            plan_block(p, op->regions[fusion_last_region(op)]);
            plan_block(p, op->regions[!fusion_last_region(op)]);
        } else if (ir_is_loop(op)) {
            plan_block(p, op->regions[0]);
        }
        bool is_part = op->code == OP_LOAD || op->code == OP_EXTRACT;
        if (is_computed(op) || (is_part && ir_result(op)->type.rank > 0))
            plan_fusable(p, op);
        else if (!is_product(p, op))
            plan_sink(p, op);
        vec_each (result, &op->results)
            settle(p, *result);
        if (ir_has(op, TRAIT_WRITES))
            p->next_write[op->attr.param] = op;
        if (ir_synchronises(op))
            p->next_sync = op;
    }
    vec_each (arg, &block->args) {
        p->plan.stored[(*arg)->id] = (*arg)->type.rank > 0;
        settle(p, *arg);
    }
    find_passes(p, block);
}

Fusion fusion_plan(Arena *arena, const IrKernel *kernel) {
    Planner p = {
        .kernel = kernel,
        .plan = {.contractions = contractions_find(arena, kernel),
                 .spans = arena_array(arena, Span, kernel->n_ops),
                 .donors = arena_array(arena, const IrValue *, kernel->n_ops),
                 .products = arena_array(arena, const IrOp *, kernel->n_ops),
                 .deferred = arena_array(arena, bool, kernel->n_values),
                 .made_by_reader = arena_array(arena, bool, kernel->n_values),
                 .first_read = arena_array(arena, int, kernel->n_values),
                 .passes = arena_array(arena, bool, kernel->n_ops),
                 .busiest = arena_array(arena, bool, kernel->n_ops),
                 .stored = arena_array(arena, bool, kernel->n_values),
                 .last_read = arena_array(arena, int, kernel->n_values)},
        .ends = arena_array(arena, int, kernel->n_ops),
        .after_product = arena_array(arena, bool, kernel->n_values),
        .arithmetic = arena_array(arena, int, kernel->n_ops),
        .demands = arena_array(arena, Demand, kernel->n_values),
        .costs = arena_array(arena, int, kernel->n_values),
        .reads = arena_array(arena, bool, kernel->n_values),
        .next_write = arena_array(arena, const IrOp *, kernel->plan.params.count),
    };
    number(&p, kernel->body);
    plan_block(&p, kernel->body);
    ir_walk(kernel->body, defer_load, &p);
    p.plan.synchronises = p.next_sync != NULL;
    return p.plan;
}
