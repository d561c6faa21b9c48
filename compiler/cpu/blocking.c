#include "compiler/cpu/blocking.h"

#include <sys/param.h>

#include "compiler/cpu/microkernel.h"
#include "compiler/ir/axes.h"

enum {
    DEPTH_GRAIN = 16,             /* chunks start on a cache line of A, and on a whole trip */
    IN_PLACE_DEPTH = 8,           /* rows of B that are far apart may all be in one set of L1 */
    STREAMED_DEPTH = 64,          /* two such chunks fit in L2, however far apart B's rows are */
    STREAMED_COLUMN_BYTES = 2048, /* shorter pieces end before the prefetcher is up to speed */
    MOST_STREAMED_ROWS = 96       /* with more, waiting for B matters less than deep chunks do */
};

bool blocking_can_read(const Gen *g, const Blocking *b, int side) {
    const IrValue *value = product_factor(b->product, side);
    int axis = 1;
    while (!g->held[value->id].buffer && ir_is(value, OP_RESHAPE) && axes_is_view(value->op) &&
           (axis = axes_source(value->op, axis)) >= 0)
        value = ir_operand(value->op, 0);
    if (b->multiplier.group > 1 || value->type.elem != b->multiplier.sums || axis < 0)
        return false;
    const Memory *memory = g->fusion.deferred[value->id] ? &g->tensors[value->op->attr.param]
                                                         : &g->held[value->id].memory;
    return memory->base && memory_is_contiguous(memory, axis);
}

/* The tile's columns and rows are shared evenly, since a small last piece would run slowly. */
static void shape_register_tile(Gen *g, Blocking *b) {
    int64_t rows = b->product->wanted[0].most, columns = b->product->wanted[1].most;
    int64_t vectors = howmany(columns, b->multiplier.lanes);
    b->vectors = (int)howmany(vectors, howmany(vectors, g->schedule.micro_vectors));
    b->width = b->vectors * b->multiplier.lanes;
    b->rows = (int)howmany(rows, howmany(rows, microkernel_rows(g, &b->multiplier, b->vectors)));
    b->whole_panels = emit_known(b->product->wanted[1].count, 1) % b->width == 0;
    b->deepest = schedule_chunk_depth(&g->schedule, b->product->dot, g->e->target);
    b->deepest = MAX(MIN(b->deepest, emit_known(b->product->depth, INT64_MAX)), 1);
}

/* A part of a block takes whole strips, or whole panels if there are too few strips. */
static LLVMValueRef share_work(Gen *g, Blocking *b) {
    Emitter *e = g->e;
    Stretch rows = b->product->wanted[0], columns = b->product->wanted[1];
    LLVMValueRef strips = gen_divide_up(g, rows.count, emit_i64(e, b->rows));
    b->height = gen_divide(g, rows.count, strips);
    b->taller = emit_sub(e, rows.count, emit_mul(e, b->height, strips));
    LLVMValueRef by_rows =
        emit_known(g->parts, 0) == 1
            ? LLVMConstAllOnes(e->i1)
            : emit_compare(e, LLVMIntSGE, strips, emit_mul(e, g->parts, emit_i64(e, 2)));
    b->strips = product_share(g, strips, by_rows);

    LLVMValueRef width = emit_i64(e, b->width);
    Stretch panels = product_share(g, gen_divide_up(g, columns.count, width),
                                   LLVMBuildNot(e->builder, by_rows, ""));
    LLVMValueRef skipped = emit_mul(e, panels.first, width);
    b->panels = panels.count;
    b->columns = (Stretch){
        emit_add(e, columns.first, skipped),
        emit_min(e, emit_sub(e, columns.count, skipped), emit_mul(e, panels.count, width)),
        columns.most};
    return emit_both(e, by_rows, emit_compare(e, LLVMIntSGT, g->parts, emit_i64(e, 1)));
}

static LLVMValueRef is_reused(Gen *g, const Blocking *b, LLVMValueRef by_other_parts) {
    Emitter *e = g->e;
    const Contraction *contraction = b->product->contraction;
    if (!contraction || contraction->factors[1].reads_tiles || g->schedule.keep_panels == KEEP_NONE)
        return LLVMConstNull(e->i1);
    if (contraction->shared_axis != g->inner_axis)
        return by_other_parts;
    LLVMValueRef by_other_blocks =
        emit_compare(e, LLVMIntSGT, g->scalars.grid[contraction->shared_axis], emit_i64(e, 1));
    return LLVMBuildOr(e->builder, by_other_parts, by_other_blocks, "");
}

/* A vector that reached past the last column might leave the tensor. */
static LLVMValueRef reads_in_place(Gen *g, Blocking *b) {
    Emitter *e = g->e;
    Stretch rows = b->product->wanted[0];
    if (g->schedule.pack_b == SWITCH_ON || !blocking_can_read(g, b, 1))
        return LLVMConstNull(e->i1);
    b->usually_in_place = g->schedule.pack_b == SWITCH_OFF || rows.most <= b->rows;
    LLVMValueRef pays = b->usually_in_place
                            ? LLVMConstAllOnes(e->i1)
                            : emit_compare(e, LLVMIntSLT, rows.count, emit_i64(e, b->rows - 1));
    if (b->whole_panels)
        return pays;
    LLVMValueRef rest =
        LLVMBuildURem(e->builder, b->columns.count, emit_i64(e, b->multiplier.lanes), "");
    return emit_both(e, pays, LLVMBuildIsNull(e->builder, rest, ""));
}

static void cut_depth(Gen *g, Blocking *b) {
    Emitter *e = g->e;
    const Product *p = b->product;
    LLVMValueRef one = emit_i64(e, 1), limit = emit_i64(e, b->deepest);
    if (g->schedule.k_depth == 0) {
        int64_t streamed = product_lies_along_depth(g, p, 1)
                               ? STREAMED_COLUMN_BYTES / elem_bytes(product_factor(p, 1)->type.elem)
                               : (int64_t)STREAMED_DEPTH * b->multiplier.group;
        LLVMValueRef shallow =
            emit_choose(e, b->b_in_place, emit_i64(e, IN_PLACE_DEPTH), emit_i64(e, streamed));
        limit = emit_choose(e, b->b_streams, emit_min(e, shallow, limit), limit);
    }
    /* Even with no depth there is one chunk, which finishes the sums. */
    LLVMValueRef depth = emit_max(e, p->depth, one), grain = emit_i64(e, DEPTH_GRAIN);
    LLVMValueRef even = gen_divide_up(g, depth, gen_divide_up(g, depth, limit));
    b->chunk_depth = emit_min(e, emit_mul(e, gen_divide_up(g, even, grain), grain), limit);
    b->chunks = gen_divide_up(g, depth, b->chunk_depth);
}

Blocking blocking_of(Gen *g, const Product *p) {
    Emitter *e = g->e;
    Blocking b = {p, multiplier_choose(g, p->dot, true)};
    shape_register_tile(g, &b);
    LLVMValueRef by_other_parts = share_work(g, &b);
    b.b_in_place = reads_in_place(g, &b);
    b.b_reused = is_reused(g, &b, by_other_parts);
    LLVMValueRef is_deep = emit_compare(e, LLVMIntSGT, p->depth, emit_i64(e, 4L * STREAMED_DEPTH));
    LLVMValueRef is_short =
        emit_compare(e, LLVMIntSLE, p->wanted[0].count, emit_i64(e, MOST_STREAMED_ROWS));
    b.b_streams =
        emit_both(e, emit_both(e, is_deep, is_short), LLVMBuildNot(e->builder, b.b_reused, ""));
    cut_depth(g, &b);
    return b;
}

Stretch blocking_rows(Gen *g, const Blocking *b, LLVMValueRef first, LLVMValueRef count) {
    Emitter *e = g->e;
    LLVMValueRef extra_before = LLVMIsNull(b->taller) ? b->taller : emit_min(e, first, b->taller);
    LLVMValueRef extra_after =
        LLVMIsNull(b->taller) ? b->taller : emit_min(e, emit_add(e, first, count), b->taller);
    LLVMValueRef before = emit_add(e, emit_mul(e, first, b->height), extra_before);
    return (Stretch){
        emit_add(e, b->product->wanted[0].first, before),
        emit_add(e, emit_mul(e, count, b->height), emit_sub(e, extra_after, extra_before)),
        emit_known(count, 0) == 1 ? b->rows : b->product->wanted[0].most};
}
