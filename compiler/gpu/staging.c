#include "compiler/gpu/staging.h"

#include <errno.h>
#include <string.h>

#include "compiler/ir/axes.h"

typedef struct Planner {
    Arena *arena;
    const IrKernel *kernel;
    const Target *target;
    const Assignment *assignment;
    Staging result;
    const IrValue *misplaced; /* a pinned tile that needs a stage */
} Planner;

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
    if (tiling->unit && tiling->unit->place) {
        Placement own =
            tiling->unit->place(tiling, side, rows, columns, transposed == (side == SIDE_RIGHT));
        return transposed ? banks_transposed(&own, rows, columns) : own;
    }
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
           a->publish == b->publish &&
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
    stage.publish = tiling->unit ? tiling->unit->publish : NULL;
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
        stage.until = ir_ancestor_in(root->block, dot);
    if (root->pinned_as)
        p->misplaced = root;
    p->result.factors[dot->id][side] = (StagedFactor){add_stage(p, &stage), placement};
}

static bool left_stays_in_registers(const Planner *p, const IrOp *dot) {
    const Tiling *tiling = p->assignment->tilings[dot->id];
    const IrValue *left = ir_operand(dot, 0);
    if (!tiling->unit || tiling->unit->opaque || left->in_shared)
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

int staging_plan(Arena *arena, const IrKernel *kernel, const Target *target,
                 const Assignment *assignment, Diag *diag, Staging *ret_staging) {
    Planner p = {
        .arena = arena,
        .kernel = kernel,
        .target = target,
        .assignment = assignment,

        .result = {.factors = arena_alloc(arena, kernel->n_ops * sizeof(StagedFactor[2])),
                   .stages = arena_array(arena, Stage *, kernel->n_values),
                   .in_registers = arena_array(arena, bool, kernel->n_values),
                   .pipelines = arena_array(arena, Pipeline *, kernel->n_ops)},
    };
    ir_walk(kernel->body, stage_dot, &p);
    if (p.misplaced)
        return diag_fail(
            diag, -ENOSPC,
            "@registers(%s): a dot reads this factor from shared memory; only the left "
            "factor of a dot on mma.sync, wgmma, MFMA or AMD's WMMA can stay in registers",
            p.misplaced->pinned_as);
    ir_walk(kernel->body, note_readers, &p);

    *ret_staging = p.result;
    return 0;
}
