#include "compiler/gpu/staging.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "compiler/ir/axes.h"

enum { MOST_PREFETCHED_REGISTERS = 64 };

typedef struct Planner {
    Arena *arena;
    const IrKernel *kernel;
    const Target *target;
    const Assignment *assignment;
    int stages;
    Staging result;
    const IrValue *misplaced; /* a pinned tile that needs a stage */
    bool *replayed;           /* by value: among some pipeline's scalars */
    bool *replayable;         /* by value */
} Planner;

/* The op of `block` that is `op`, or has it somewhere inside. */
static const IrOp *ancestor_in(const IrBlock *block, const IrOp *op) {
    while (op->block != block)
        op = op->block->owner;
    return op;
}

/* Which lanes read a factor together, if it has no swizzle and its rows are so long. */
static Phase reading_phase(const Planner *p, const Tiling *tiling, Side side,
                           const Placement *plain, uint32_t row) {
    if (tiling->unit && tiling->unit->read)
        return (Phase){{row, 2 * row, 4 * row}};
    return banks_phase(&p->target->banks, plain, &tiling->layouts[side],
                       elem_bytes(tiling->elems[side]), true);
}

/* The placement of a factor that lies in memory as it is written, or transposed. */
static Placement place_factor(const Planner *p, const IrOp *dot, Side side, bool transposed,
                              bool direct) {
    const Tiling *tiling = p->assignment->tilings[dot->id];
    const IrType *type = &ir_operand(dot, side)->type;
    int rows = bits_for(type->extents[transposed]), columns = bits_for(type->extents[!transposed]);
    int bytes = elem_bytes(tiling->elems[side]);
    bool pads = p->kernel->hints.padstage || (tiling->unit && tiling->unit->opaque);
    Placement stored = pads ? banks_padded(rows, columns, bytes) : banks_plain(rows + columns);
    Placement placement = transposed ? banks_transposed(&stored, rows, columns) : stored;
    if (pads)
        return placement;

    bool root_transposed;
    const IrValue *root = tiling_root(ir_operand(dot, side), &root_transposed);
    Placement of_root =
        transposed == root_transposed ? stored : banks_transposed(&stored, rows, columns);
    Phase writer = direct ? (Phase){0}
                          : banks_phase(&p->target->banks, &of_root,
                                        p->assignment->layouts[root->id], bytes, false);
    banks_swizzle(&p->target->banks, &placement, bytes,
                  reading_phase(p, tiling, side, &placement, 1u << columns), writer);
    return placement;
}

static bool same_stage(const Stage *a, const Stage *b) {
    return a->early && b->early && a->elem == b->elem && a->depth_mask == b->depth_mask &&
           memcmp(a->placement.offsets.images, b->placement.offsets.images,
                  sizeof a->placement.offsets.images) == 0;
}

/* Dots that want one tile in the same way share a stage. */
static Stage *add_stage(Planner *p, const Stage *wanted) {
    Stage **link = &p->result.stages[wanted->root->id];
    while (*link && !same_stage(*link, wanted))
        link = &(*link)->next;
    if (!*link)
        *link = arena_copy(p->arena, wanted, sizeof *wanted);
    (*link)->until = wanted->until;
    return *link;
}

static void stage_factor(Planner *p, const IrOp *dot, Side side) {
    const Tiling *tiling = p->assignment->tilings[dot->id];
    const IrType *type = &ir_operand(dot, side)->type;
    int rows = bits_for(type->extents[0]), columns = bits_for(type->extents[1]);
    bool root_transposed;
    const IrValue *root = tiling_root(ir_operand(dot, side), &root_transposed);
    bool lies_transposed =
        tiling->unit && tiling->unit->wants_k_contiguous ? side == SIDE_RIGHT : root_transposed;

    Stage stage = {.root = root, .elem = tiling->elems[side], .buffers = 1, .until = dot};
    stage.direct = p->target->features & FEATURE_ASYNC_COPY && ir_is(root, OP_LOAD) &&
                   root->type.elem == stage.elem && lies_transposed == root_transposed;
    Placement placement = place_factor(p, dot, side, lies_transposed, stage.direct);
    stage.placement = root_transposed ? banks_transposed(&placement, rows, columns) : placement;
    stage.depth = type->extents[side == SIDE_LEFT];
    bool depth_is_low = (side == SIDE_LEFT) != root_transposed;
    stage.depth_mask = ((1u << bits_for(stage.depth)) - 1)
                       << (depth_is_low ? 0 : rows + columns - bits_for(stage.depth));
    bool outside_loop = ir_enclosing_loop(root->block) != ir_enclosing_loop(dot->block);
    stage.early = stage.direct || (root->op && outside_loop);
    if (stage.early)
        stage.until = ancestor_in(root->block, dot);
    if (root->pinned_as)
        p->misplaced = root;
    p->result.factors[dot->id][side] = (StagedFactor){add_stage(p, &stage), placement};
}

static bool left_stays_in_registers(const Planner *p, const IrOp *dot) {
    const Tiling *tiling = p->assignment->tilings[dot->id];
    const IrValue *left = ir_operand(dot, 0);
    if (!tiling->unit || tiling->unit->opaque)
        return false;
    return left->pinned_as ||
           layout_same_threads(p->assignment->layouts[left->id], &tiling->layouts[SIDE_LEFT]);
}

static void stage_dot(IrOp *op, void *context) {
    if (op->code != OP_DOT)
        return;
    if (!left_stays_in_registers(context, op))
        stage_factor(context, op, SIDE_LEFT);
    stage_factor(context, op, SIDE_RIGHT);
}

static void want_in_registers(Planner *p, const IrValue *value) {
    p->result.in_registers[value->id] = true;
    if (value->op && axes_is_view(value->op))
        want_in_registers(p, ir_operand(value->op, 0));
}

static void note_readers(IrOp *op, void *context) {
    Planner *p = context;
    for (int i = 0; !axes_is_view(op) && i < op->operands.count; i++) {
        const Stage *stage =
            op->code == OP_DOT && i < 2 ? p->result.factors[op->id][i].stage : NULL;
        if (!stage || !stage->direct)
            want_in_registers(p, stage ? stage->root : ir_operand(op, i));
    }
}

static bool is_fixed_load(const Planner *p, const IrOp *op) {
    return op->code == OP_LOAD && !p->kernel->plan.params.items[op->attr.param].written;
}

static bool operands_replayable(const Planner *p, const IrOp *op) {
    vec_each (operand, &op->operands)
        if ((*operand)->type.rank > 0 ||
            ((*operand)->block == op->block && !p->replayable[(*operand)->id]))
            return false;
    return true;
}

static void relay(Planner *p, Pipeline *pipeline, const IrOp *load) {
    for (Stage *stage = p->result.stages[ir_result(load)->id]; stage; stage = stage->next) {
        stage->early = stage->relayed = true;
        stage->buffers = p->stages - 1;
        stage->until = load->block->owner;
        vec_push(p->arena, &pipeline->rings, stage);
    }
}

/* Adds the load to the pipeline if it can run ahead. */
static bool run_ahead(Planner *p, Pipeline *pipeline, const IrOp *load, int *spare_registers) {
    const IrValue *tile = ir_result(load);
    int before = pipeline->rings.count + pipeline->prefetched.count;
    for (Stage *stage = p->result.stages[tile->id]; stage; stage = stage->next) {
        if (stage->direct) {
            stage->buffers = p->stages;
            stage->until = load->block->owner;
            vec_push(p->arena, &pipeline->rings, stage);
        }
    }
    int registers = howmany(
        layout_registers(p->assignment->layouts[tile->id]) * elem_bytes(tile->type.elem), 4);
    if (p->result.in_registers[tile->id] && registers <= *spare_registers) {
        *spare_registers -= registers;
        vec_push(p->arena, &pipeline->prefetched, load);
        if (!(p->target->features & FEATURE_ASYNC_COPY))
            relay(p, pipeline, load);
    }
    return pipeline->rings.count + pipeline->prefetched.count > before;
}

static void note_loop(IrOp *op, void *context) {
    *(bool *)context |= ir_is_loop(op);
}

static void mark_replayed(const Planner *p, const IrOp *op) {
    vec_each (operand, &op->operands)
        p->replayed[(*operand)->id] = true;
}

static void pipeline_loop(IrOp *loop, void *context) {
    Planner *p = context;
    bool has_inner_loop = false;
    if (loop->code != OP_FOR || p->stages < 2)
        return;
    const IrBlock *body = loop->regions[0];
    ir_walk(body, note_loop, &has_inner_loop);
    if (has_inner_loop)
        return;

    Pipeline pipeline = {0};
    int spare_registers = MOST_PREFETCHED_REGISTERS;
    p->replayable[body->args.items[0]->id] = true;
    vec_each (it, &body->ops) {
        const IrOp *op = *it;
        if ((!is_fixed_load(p, op) && !ir_has(op, TRAIT_ELEMENTWISE)) ||
            !operands_replayable(p, op))
            continue;
        if (ir_result(op)->type.rank == 0)
            p->replayable[ir_result(op)->id] = true;
        else if (run_ahead(p, &pipeline, op, &spare_registers))
            mark_replayed(p, op);
    }
    for (int i = body->ops.count - 1; i >= 0; i--)
        if (body->ops.items[i]->results.count == 1 &&
            p->replayed[ir_result(body->ops.items[i])->id])
            mark_replayed(p, body->ops.items[i]);
    vec_each (op, &body->ops)
        if ((*op)->results.count == 1 && p->replayed[ir_result(*op)->id])
            vec_push(p->arena, &pipeline.scalars, *op);
    if (pipeline.rings.count + pipeline.prefetched.count > 0)
        p->result.pipelines[loop->id] = arena_copy(p->arena, &pipeline, sizeof pipeline);
}

int staging_plan(Arena *arena, const IrKernel *kernel, const Target *target,
                 const Assignment *assignment, int stages, Diag *diag, Staging *ret_staging) {
    Planner p = {
        .arena = arena,
        .kernel = kernel,
        .target = target,
        .assignment = assignment,
        .stages = stages,
        .result = {.factors = arena_alloc(arena, kernel->n_ops * sizeof(StagedFactor[2])),
                   .stages = arena_array(arena, Stage *, kernel->n_values),
                   .in_registers = arena_array(arena, bool, kernel->n_values),
                   .pipelines = arena_array(arena, Pipeline *, kernel->n_ops)},
        .replayed = arena_array(arena, bool, kernel->n_values),
        .replayable = arena_array(arena, bool, kernel->n_values),
    };
    ir_walk(kernel->body, stage_dot, &p);
    if (p.misplaced)
        return diag_fail(
            diag, -ENOSPC,
            "@registers(%s): a dot reads this factor from shared memory; only the left "
            "factor of a dot on mma.sync, MFMA or AMD's WMMA can stay in registers",
            p.misplaced->pinned_as);
    ir_walk(kernel->body, note_readers, &p);
    ir_walk(kernel->body, pipeline_loop, &p);
    *ret_staging = p.result;
    return 0;
}
