/* A round has three steps. It finds the merges (a loop's carried values, the results of a loop or
 * an `if`) that only ever receive one value, marks what effects depend on, and copies the marked
 * ops through the builder, which folds and numbers them anew. */
#include "compiler/ir/simplify.h"

#include "compiler/ir/build.h"

enum { MOST_ROUNDS = 4 };

typedef VEC(IrOp *) Ops;

typedef struct Round {
    Arena arena;
    IrBuilder builder;
    Ops merging;     /* loops and ifs, outer ones first */
    Ops *exits;      /* by op: the terminators that pass values to it */
    IrValue **same;  /* by value: the one that it always equals, or NULL */
    IrValue **copy;  /* by value */
    bool *live;      /* by value */
    bool *op_live;   /* by op */
    int *use_counts; /* by value */
    IrValues pending;
    bool again; /* the copy has left work for another round */
} Round;

static void collect(IrOp *op, void *context) {
    Round *round = context;
    if (ir_is_loop(op) || op->code == OP_IF)
        vec_push(&round->arena, &round->merging, op);
    if (ir_has(op, TRAIT_TERMINATOR) && op->code != OP_RETURN)
        vec_push(&round->arena, &round->exits[ir_exit_target(op)->id], op);
}

static IrValue *resolve(const Round *round, IrValue *value) {
    IrValue *root = value;
    while (round->same[root->id])
        root = round->same[root->id];
    while (value != root) {
        IrValue *next = round->same[value->id];
        round->same[value->id] = root;
        value = next;
    }
    return root;
}

/* Replaces `merge`, slot i of `op`, if all that reaches it is itself and one other value. */
static bool collapse(Round *round, const IrOp *op, int i, IrValue *merge) {
    if (round->same[merge->id])
        return false;
    bool is_arg = !merge->op, only_breaks = !is_arg && op->code == OP_LOOP;
    IrValue *only = ir_is_loop(op) && !only_breaks ? resolve(round, ir_carried_init(op, i)) : NULL;
    vec_each (exit, &round->exits[op->id]) {
        Opcode code = (*exit)->code;
        if ((is_arg && code == OP_BREAK) || (only_breaks && code != OP_BREAK))
            continue;
        IrValue *value = resolve(round, ir_operand(*exit, i));
        if (value != merge && only && value != only)
            return false;
        if (value != merge)
            only = value;
    }
    if (!only || !ir_block_within(op->block, only->block))
        return false;
    round->same[merge->id] = only;
    return true;
}

static void collapse_merges(Round *round) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int at = round->merging.count - 1; at >= 0; at--) {
            const IrOp *op = round->merging.items[at];
            for (int i = 0; i < op->results.count; i++) {
                changed |= ir_is_loop(op) && collapse(round, op, i, ir_carried_arg(op, i));
                changed |= collapse(round, op, i, op->results.items[i]);
            }
        }
    }
}

static void mark_value(Round *round, IrValue *value) {
    value = resolve(round, value);
    if (!round->live[value->id])
        vec_push(&round->arena, &round->pending, value);
    round->live[value->id] = true;
}

/* Marks an op, with what decides whether it runs. Carried values are marked slot by slot. */
static void mark_op(Round *round, const IrOp *op) {
    if (!op || round->op_live[op->id])
        return;
    round->op_live[op->id] = true;
    bool carries = ir_is_loop(op) || ir_has(op, TRAIT_TERMINATOR);
    for (int i = 0; i < (carries ? op_info[op->code].n_leading : op->operands.count); i++)
        mark_value(round, ir_operand(op, i));
    mark_op(round, op->block->owner);
    vec_each (exit, &round->exits[op->id])
        mark_op(round, *exit);
}

static void mark_slot(Round *round, const IrOp *op, int i) {
    if (ir_is_loop(op))
        mark_value(round, ir_carried_init(op, i));
    vec_each (exit, &round->exits[op->id])
        mark_value(round, ir_operand(*exit, i));
}

/* A `loop` stays even if it does nothing, since it may never end. */
static void mark_effects(IrOp *op, void *context) {
    if (ir_has(op, TRAIT_WRITES | TRAIT_REPORTS) || ir_synchronises(op) || op->code == OP_LOOP ||
        op->code == OP_RETURN)
        mark_op(context, op);
}

static void mark_pending(Round *round) {
    while (round->pending.count > 0) {
        const IrValue *value = round->pending.items[--round->pending.count];
        const IrOp *op = value->op ? value->op : value->block->owner;
        mark_op(round, op);
        if (value->op && op->regions[0])
            mark_slot(round, op, value->index);
        else if (!value->op && ir_is_loop(op) && value->index >= (op->code == OP_FOR))
            mark_slot(round, op, value->index - (op->code == OP_FOR));
    }
}

static bool keeps_slot(const Round *round, const IrOp *op, int i) {
    return round->live[op->results.items[i]->id] ||
           (ir_is_loop(op) && round->live[ir_carried_arg(op, i)->id]);
}

static IrValue *copy_of(const Round *round, IrValue *value) {
    return round->copy[resolve(round, value)->id];
}

/* The copies of those of `values` whose slots of `op` stay. */
static IrValues kept_values(Round *round, const IrOp *op, IrValue *const *values) {
    IrValues kept = {0};
    for (int i = 0; op && i < op->results.count; i++)
        if (keeps_slot(round, op, i))
            vec_push(&round->arena, &kept, copy_of(round, values[i]));
    return kept;
}

static void bind_results(Round *round, const IrOp *op, const IrValues *copies) {
    for (int i = 0, next = 0; i < op->results.count && next < copies->count; i++)
        if (keeps_slot(round, op, i))
            round->copy[op->results.items[i]->id] = copies->items[next++];
}

static void copy_op(Round *round, const IrOp *op);

/* Copies all but the terminator. False if the new block has ended before that. */
static bool copy_ops(Round *round, const IrBlock *block) {
    for (int i = 0; i < block->ops.count - 1; i++) {
        if (round->op_live[block->ops.items[i]->id])
            copy_op(round, block->ops.items[i]);
        if (ir_terminator(round->builder.block))
            return false;
    }
    return true;
}

static void copy_terminator(Round *round, const IrOp *last) {
    IrValues values = kept_values(round, ir_exit_target(last), last->operands.items);
    ir_terminate(&round->builder, last->code, values.items, values.count);
}

static IrBlock *copy_region(Round *round, const IrBlock *region) {
    IrBuilder *b = &round->builder;
    const IrOp *op = region->owner;
    IrBlock *block = ir_block_new(b), *outer = ir_enter(b, block);
    vec_each (arg, &region->args) {
        int slot = (*arg)->index - (op->code == OP_FOR);
        if (!ir_is_loop(op) || slot < 0 || keeps_slot(round, op, slot))
            round->copy[(*arg)->id] = ir_block_arg(b, block, (*arg)->type);
    }
    if (copy_ops(round, region))
        copy_terminator(round, ir_terminator(region));
    ir_enter(b, outer);
    b->pos = op->pos;
    return block;
}

static void inline_branch(Round *round, const IrOp *op, const IrBlock *branch) {
    const IrOp *last = ir_terminator(branch);
    round->again = true;
    if (!copy_ops(round, branch))
        return;
    if (last->code != OP_YIELD) {
        copy_terminator(round, last);
        return;
    }
    IrValues yielded = kept_values(round, op, last->operands.items);
    bind_results(round, op, &yielded);
}

static void copy_if(Round *round, const IrOp *op) {
    IrValue *condition = copy_of(round, ir_operand(op, 0));
    int64_t known;
    if (ir_constant_int(condition, &known)) {
        inline_branch(round, op, op->regions[known ? 0 : 1]);
        return;
    }
    IrBlock *then_block = copy_region(round, op->regions[0]);
    IrBlock *else_block = copy_region(round, op->regions[1]);
    bind_results(round, op, &ir_if(&round->builder, condition, then_block, else_block)->results);
    /* Nothing reaches what follows, but the block still needs an end. */
    if (ir_terminator(then_block)->code != OP_YIELD && ir_terminator(else_block)->code != OP_YIELD)
        ir_terminate(&round->builder, OP_RETURN, NULL, 0);
}

static void copy_loop(Round *round, const IrOp *op) {
    IrBuilder *b = &round->builder;
    int first = op_info[op->code].n_leading;
    IrValues carried = {0};
    if (op->results.count > 0)
        carried = kept_values(round, op, op->operands.items + first);
    IrBlock *body = copy_region(round, op->regions[0]);
    IrOp *loop =
        op->code == OP_LOOP
            ? ir_loop(b, carried.items, carried.count, body)
            : ir_for(b, copy_of(round, ir_operand(op, 0)), copy_of(round, ir_operand(op, 1)),
                     copy_of(round, ir_operand(op, 2)), carried.items, carried.count, body);
    loop->attr = op->attr;
    bind_results(round, op, &loop->results);
}

/* x + dot(a, b, 0), where nothing else wants the product. */
static IrValue *fuse_accumulation(Round *round, const IrOp *add) {
    for (int side = 1; side >= 0; side--) {
        const IrValue *old = ir_operand(add, side),
                      *product = copy_of(round, ir_operand(add, side));
        if (!ir_is(old, OP_DOT) || round->use_counts[old->id] != 1 || old->block != add->block ||
            !ir_is_zero(ir_operand(product->op, 2)))
            continue;
        round->again = true;
        return ir_dot(&round->builder, ir_operand(product->op, 0), ir_operand(product->op, 1),
                      copy_of(round, ir_operand(add, 1 - side)));
    }
    return NULL;
}

static IrValue *copy_plain(Round *round, const IrOp *op) {
    IrBuilder *b = &round->builder;
    IrValue **operands = arena_array(&round->arena, IrValue *, op->operands.count);
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = copy_of(round, ir_operand(op, i));
    if (op->code == OP_REDUCE)
        return ir_reduce(b, operands[0], op->attr.axis, operands[1],
                         copy_region(round, op->regions[0]));
    if (op->code == OP_SCAN)
        return ir_scan(b, operands[0], op->attr.axis, op->attr.reverse, operands[1],
                       copy_region(round, op->regions[0]));
    IrValue *fused = op->code == OP_ADD ? fuse_accumulation(round, op) : NULL;
    const IrType *type = op->results.count > 0 ? &ir_result(op)->type : NULL;
    return fused ? fused : ir_build(b, op->code, type, operands, op->operands.count, op->attr);
}

static void copy_op(Round *round, const IrOp *op) {
    round->builder.pos = op->pos;
    if (op->code == OP_IF) {
        copy_if(round, op);
    } else if (ir_is_loop(op)) {
        copy_loop(round, op);
    } else {
        IrValue *result = copy_plain(round, op);
        if (result)
            round->copy[ir_result(op)->id] = result;
        if (result && ir_result(op)->pinned_as)
            result->pinned_as = ir_result(op)->pinned_as;
        if (result && ir_result(op)->in_shared)
            result->in_shared = true;
    }
}

/* True if another round may find more. */
static bool simplify_once(IrKernel *kernel) {
    Round round = {0};
    Arena *arena = &round.arena;
    round.exits = arena_array(arena, Ops, kernel->n_ops);
    round.op_live = arena_array(arena, bool, kernel->n_ops);
    round.same = arena_array(arena, IrValue *, kernel->n_values);
    round.copy = arena_array(arena, IrValue *, kernel->n_values);
    round.live = arena_array(arena, bool, kernel->n_values);
    round.use_counts = ir_use_counts(arena, kernel);

    const IrBlock *old = kernel->body;
    int old_size = kernel->n_ops + kernel->n_values;
    ir_walk(old, collect, &round);
    collapse_merges(&round);
    ir_walk(old, mark_effects, &round);
    mark_pending(&round);

    kernel->body = arena_new(kernel->arena, IrBlock);
    kernel->n_ops = kernel->n_values = 0;
    round.builder = ir_builder(kernel);
    if (copy_ops(&round, old))
        copy_terminator(&round, ir_terminator(old));
    arena_done(arena);
    return round.again || kernel->n_ops + kernel->n_values != old_size;
}

static void note_access(IrOp *op, void *context) {
    Params *params = context;
    if (ir_has(op, TRAIT_READS))
        params->items[op->attr.param].read = true;
    if (ir_has(op, TRAIT_WRITES))
        params->items[op->attr.param].written = true;
}

void ir_simplify(IrKernel *kernel) {
    if (!ir_terminator(kernel->body)) {
        IrBuilder b = ir_builder(kernel);
        ir_terminate(&b, OP_RETURN, NULL, 0);
    }
    for (int round = 0; round < MOST_ROUNDS; round++)
        if (!simplify_once(kernel))
            break;
    vec_each (param, &kernel->plan.params)
        param->read = param->written = false;
    ir_walk(kernel->body, note_access, &kernel->plan.params);
}
