#include "compiler/cpu/panels.h"

#include <sys/param.h>

#include "compiler/cpu/blocking.h"
#include "compiler/cpu/kept.h"
#include "compiler/cpu/microkernel.h"
#include "compiler/cpu/pack.h"

enum {
    MOST_STRIDED_ROWS = 6, /* of A: each takes an address register, and they may share an L1 set */
    IN_PLACE_ROWS_AHEAD = 16,
    RATE_BITS = 8,
};

/* What the micro-kernel's calls fetch between them: `rate` rows each, as a fixed-point number. */
typedef struct Upcoming {
    Fetch fetch;
    LLVMValueRef rate, last_row;
} Upcoming;

typedef struct Chunk {
    const Blocking *blocking;
    const Memory *sums;
    Stretch depth;
    LLVMValueRef steps, resumes, is_last;
    Panels panels;
    Opened a;
    Upcoming next_chunk;
} Chunk;

typedef struct Strip {
    const Chunk *chunk;
    LLVMValueRef number; /* among this part's */
    Stretch rows;
    Upcoming upcoming;
    LLVMValueRef left; /* the current panel's first column */
} Strip;

static LLVMValueRef past(Gen *g, LLVMValueRef address, LLVMValueRef count, LLVMValueRef stride) {
    return emit_offset(g->e, address, emit_mul(g->e, count, stride), 1);
}

/* Prefetching. */

/* Asks for a line that is at hand. */
static Upcoming nothing_upcoming(Gen *g, const Chunk *chunk) {
    LLVMValueRef zero = emit_i64(g->e, 0);
    return (Upcoming){{chunk->sums->base, zero, zero}, zero, zero};
}

/* Spreads a block of an open factor over `calls` calls. */
static Upcoming upcoming_block(Gen *g, const Chunk *chunk, int side, Stretch lines, Stretch depth,
                               LLVMValueRef calls) {
    Emitter *e = g->e;
    LLVMValueRef zero = emit_i64(e, 0), one = emit_i64(e, 1);
    Memory source = product_source(g, chunk->blocking->product, side);
    if (!source.base)
        return nothing_upcoming(g, chunk);
    Stretch block[2];
    block[side] = lines;
    block[!side] = depth;
    int along = memory_is_contiguous(&source, 1);
    LLVMValueRef trips =
        emit_max(e, gen_divide(g, chunk->steps, emit_i64(e, MICRO_STEPS_PER_TRIP)), one);
    LLVMValueRef bytes = emit_mul(e, block[along].count, emit_i64(e, elem_bytes(source.elem)));
    LLVMValueRef rows = block[!along].count;
    return (Upcoming){
        .fetch = {memory_address(g, &source, (LLVMValueRef[]){block[0].first, block[1].first}),
                  memory_stride_bytes(g, &source, !along), gen_divide_up(g, bytes, trips)},
        .rate = gen_divide_up(g, emit_mul(e, rows, emit_i64(e, 1 << RATE_BITS)),
                              emit_max(e, calls, one)),
        .last_row = emit_max(e, emit_sub(e, rows, emit_i64(e, MICRO_FETCHED_ROWS)), zero)};
}

static Upcoming choose_upcoming(Gen *g, LLVMValueRef condition, Upcoming x, Upcoming y) {
    Emitter *e = g->e;
    return (Upcoming){{emit_choose(e, condition, x.fetch.address, y.fetch.address),
                       emit_choose(e, condition, x.fetch.stride, y.fetch.stride),
                       emit_choose(e, condition, x.fetch.advance, y.fetch.advance)},
                      emit_choose(e, condition, x.rate, y.rate),
                      emit_choose(e, condition, x.last_row, y.last_row)};
}

static void aim_prefetches(Gen *g, const Strip *strip, LLVMValueRef panel, MicroTile *tile) {
    Emitter *e = g->e;
    const Blocking *b = strip->chunk->blocking;
    const Product *p = b->product;
    if (p->to_tensor && p->value_axes[1] >= 0) {
        LLVMValueRef below = emit_add(e, strip->rows.first, strip->rows.count);
        LLVMValueRef output = product_destination(g, p, below, strip->left, &tile->output_stride);
        tile->output = emit_choose(e, strip->chunk->is_last, output, tile->sums);
        tile->output_stride =
            emit_choose(e, strip->chunk->is_last, tile->output_stride, tile->sums_stride);
        tile->output_bytes = b->width * elem_bytes(p->to.elem);
    }
    if (!p->contraction || !g->schedule.fetch_ahead)
        return;
    const Upcoming *upcoming = &strip->upcoming;
    LLVMValueRef earlier = emit_mul(e, strip->number, b->panels);
    LLVMValueRef call = emit_add(e, panel, emit_choose(e, b->b_streams, earlier, emit_i64(e, 0)));
    LLVMValueRef row =
        LLVMBuildLShr(e->builder, emit_mul(e, call, upcoming->rate), emit_i64(e, RATE_BITS), "");
    tile->fetch = upcoming->fetch;
    tile->fetch.address =
        past(g, tile->fetch.address, emit_min(e, row, upcoming->last_row), tile->fetch.stride);
}

/* Micro-kernels. The *main* ones are for the strips of a whole tile, and for whole panels. */

static void finish_register(Gen *g, const MicroTile *tile, int row, int column, LLVMValueRef sums) {
    const Strip *strip = tile->context;
    Point at = point_origin(g);
    at.index[0] = emit_add(g->e, strip->rows.first, emit_i64(g->e, row));
    at.index[1] = emit_add(g->e, strip->left, emit_i64(g->e, column));
    at.axis = 1;
    at.lanes = tile->multiplier->lanes;
    product_finish(g, strip->chunk->blocking->product, &at, sums);
}

/* Whether a strip can have from `least` to `most` rows. */
static bool may_have_height(const Blocking *b, int least, int most) {
    if (!LLVMIsConstant(b->height))
        return most >= MAX(least, 1);
    int64_t height = emit_known(b->height, 0);
    return height <= most && height + !LLVMIsNull(b->taller) >= least;
}

static LLVMValueRef has_main_kernel(Gen *g, const Strip *strip) {
    const Blocking *b = strip->chunk->blocking;
    if (!may_have_height(b, 1, b->rows - 2))
        return LLVMConstAllOnes(g->e->i1);
    return emit_compare(g->e, LLVMIntSGE, strip->rows.count, emit_i64(g->e, b->rows - 1));
}

static void call_if(Gen *g, LLVMValueRef condition, const MicroTile *tile, LLVMBasicBlockRef done) {
    LLVMBasicBlockRef otherwise = emit_if(g->e, condition);
    microkernel_call(g, tile);
    LLVMBuildBr(g->e->builder, done);
    LLVMPositionBuilderAtEnd(g->e->builder, otherwise);
}

/* These are few and small: each serves several heights, and leaves the epilogue to a loop. */
static void call_edge_kernels(Gen *g, const Strip *strip, MicroTile tile, LLVMValueRef columns,
                              LLVMBasicBlockRef done) {
    Emitter *e = g->e;
    const Blocking *b = strip->chunk->blocking;
    tile.a_rows = strip->rows.count;
    tile.finishes = LLVMConstNull(e->i1);
    int64_t rest = emit_known(b->product->wanted[1].count, 0) % b->width;
    for (tile.vectors = 1; tile.vectors < b->vectors && !b->whole_panels; tile.vectors++) {
        LLVMValueRef reach = emit_i64(e, (int64_t)tile.vectors * b->multiplier.lanes);
        if (rest == 0 || howmany(rest, b->multiplier.lanes) == tile.vectors)
            call_if(g, emit_compare(e, LLVMIntSLE, columns, reach), &tile, done);
    }
    tile.vectors = b->vectors;
    for (int served = 0; served < b->rows - 2; served = tile.rows) {
        tile.rows = MIN(MAX(2 * served, 1), b->rows - 2);
        if (may_have_height(b, served + 1, tile.rows))
            call_if(g, emit_compare(e, LLVMIntSLE, tile.a_rows, emit_i64(e, tile.rows)), &tile,
                    done);
    }
}

static void call_main_kernels(Gen *g, const Strip *strip, MicroTile tile, LLVMBasicBlockRef done) {
    Emitter *e = g->e;
    const Blocking *b = strip->chunk->blocking;
    tile.in_trips = true;
    if (!b->usually_in_place) {
        int64_t stride = (int64_t)b->width * elem_bytes(b->multiplier.word);
        tile.b_stride = emit_i64(e, stride);
        tile.b_ahead = g->schedule.prefetch > 0 ? emit_i64(e, g->schedule.prefetch * stride) : NULL;
    }
    for (tile.rows = b->rows; tile.rows >= MAX(b->rows - 1, 1); tile.rows--)
        if (may_have_height(b, tile.rows, tile.rows))
            call_if(g, emit_compare(e, LLVMIntEQ, strip->rows.count, emit_i64(e, tile.rows)), &tile,
                    done);
}

/* Gives how many columns the micro-kernels finish themselves in the last chunk. */
static LLVMValueRef multiply_panels(Gen *g, Strip *strip, MicroTile tile) {
    Emitter *e = g->e;
    const Chunk *chunk = strip->chunk;
    const Blocking *b = chunk->blocking;
    LLVMValueRef width = emit_i64(e, b->width), finished = emit_i64(e, 0);
    bool fuses = product_finishes_in_registers(g, b->product) && b->columns.most >= b->width;
    if (fuses)
        finished = emit_choose(e, has_main_kernel(g, strip),
                               b->whole_panels
                                   ? b->columns.count
                                   : emit_mul(e, gen_divide(g, b->columns.count, width), width),
                               finished);

    Loop panel = emit_loop(e, emit_i64(e, 0), b->panels, 1);
    LLVMValueRef before = emit_mul(e, panel.index, width);
    LLVMValueRef columns = emit_sub(e, b->columns.count, before);
    strip->left = emit_add(e, b->columns.first, before);
    tile.b = past(g, chunk->panels.base, panel.index, chunk->panels.step);
    tile.sums = emit_offset(e, tile.sums, before, elem_bytes(b->multiplier.sums));
    LLVMBasicBlockRef done = emit_new_block(e);
    call_edge_kernels(g, strip, tile, columns, done);

    LLVMValueRef is_whole =
        b->whole_panels ? LLVMConstAllOnes(e->i1) : emit_compare(e, LLVMIntSGE, columns, width);
    tile.finishes = fuses ? emit_both(e, chunk->is_last, is_whole) : LLVMConstNull(e->i1);
    aim_prefetches(g, strip, panel.index, &tile);
    call_main_kernels(g, strip, tile, done);
    LLVMBuildUnreachable(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, done);
    emit_loop_end(e, &panel);
    return finished;
}

/* Strips. */

static bool packs_a(Gen *g, const Blocking *b) {
    if (g->schedule.pack_a == SWITCH_ON || !blocking_can_read(g, b, 0))
        return true;
    Memory own = product_source(g, b->product, 0);
    return g->schedule.pack_a != SWITCH_OFF && b->rows > MOST_STRIDED_ROWS &&
           !LLVMIsConstant(own.strides[0]);
}

static void provide_strip(Gen *g, const Strip *strip, MicroTile *tile) {
    const Chunk *chunk = strip->chunk;
    const Blocking *b = chunk->blocking;
    Memory a = product_source(g, b->product, 0);
    if (packs_a(g, b)) {
        a = pack_room_for_lines(g, &b->multiplier, 0, b->rows, b->deepest);
        pack_lines(g, b->product, &b->multiplier, 0, strip->rows, chunk->depth, &a);
    } else {
        a.base = memory_address(g, &a, (LLVMValueRef[]){strip->rows.first, chunk->depth.first});
    }
    tile->a = a.base;
    tile->a_stride = memory_stride_bytes(g, &a, 0);
    if (b->multiplier.offsets_b)
        tile->corrections = pack_corrections(g, &b->multiplier, &a, strip->rows, chunk->steps);
}

static void multiply_strip(Gen *g, const Chunk *chunk, LLVMValueRef number) {
    Emitter *e = g->e;
    const Blocking *b = chunk->blocking;
    Strip strip = {chunk, number,
                   blocking_rows(g, b, emit_add(e, b->strips.first, number), emit_i64(e, 1))};
    /* An edge kernel writes all of its rows, so each strip has room for the most. */
    Memory sums = *chunk->sums;
    if (emit_known(b->chunks, 0) != 1)
        sums.base = past(g, sums.base, emit_mul(e, number, emit_i64(e, b->rows)),
                         memory_stride_bytes(g, &sums, 0));
    MicroTile tile = {.multiplier = &b->multiplier,
                      .rows = b->rows,
                      .vectors = b->vectors,
                      .b_stride = chunk->panels.stride,
                      .steps = chunk->steps,
                      .sums = sums.base,
                      .sums_stride = memory_stride_bytes(g, &sums, 0),
                      .resumes = chunk->resumes,
                      .finish = finish_register,
                      .context = &strip};
    if (!LLVMIsNull(b->b_in_place))
        tile.b_ahead = emit_mul(e, tile.b_stride, emit_i64(e, IN_PLACE_ROWS_AHEAD));
    window_use(g, &chunk->a);
    provide_strip(g, &strip, &tile);
    Stretch below = {emit_add(e, strip.rows.first, strip.rows.count), emit_i64(e, b->rows)};
    Upcoming next_strip = packs_a(g, b)
                              ? upcoming_block(g, chunk, 0, below, chunk->depth, b->panels)
                              : nothing_upcoming(g, chunk);
    strip.upcoming = choose_upcoming(g, b->b_streams, chunk->next_chunk, next_strip);

    LLVMValueRef finished = multiply_panels(g, &strip, tile);
    if (finished == b->columns.count)
        return;
    LLVMBasicBlockRef done = emit_if(e, chunk->is_last);
    sums.base = emit_offset(e, sums.base, finished, elem_bytes(sums.elem));
    Stretch rest = {emit_add(e, b->columns.first, finished),
                    emit_sub(e, b->columns.count, finished)};
    product_finish_block(g, b->product, strip.rows, rest, &sums);
    emit_fall_into(e, done);
}

/* Chunks. */

/* The extra line keeps the panels from starting in one cache set. */
static LLVMValueRef panel_bytes(Gen *g, const Blocking *b, LLVMValueRef depth) {
    Emitter *e = g->e;
    LLVMValueRef steps = gen_divide_up(g, depth, emit_i64(e, b->multiplier.group));
    return emit_add(
        e, emit_mul(e, steps, emit_i64(e, (int64_t)b->width * elem_bytes(b->multiplier.word))),
        emit_i64(e, CACHE_LINE));
}

static Panels panels_in_place(Gen *g, const Chunk *chunk, const Panels *packed) {
    Emitter *e = g->e;
    const Blocking *b = chunk->blocking;
    Memory own = product_source(g, b->product, 1);
    LLVMValueRef corner =
        memory_address(g, &own, (LLVMValueRef[]){chunk->depth.first, b->columns.first});
    return (Panels){emit_choose(e, b->b_in_place, corner, packed->base),
                    emit_choose(e, b->b_in_place, packed->stride, packed->step),
                    emit_choose(e, b->b_in_place, memory_stride_bytes(g, &own, 0), packed->stride),
                    b->width};
}

static void provide_panels(Gen *g, Chunk *chunk, Kept *kept, LLVMValueRef number) {
    Emitter *e = g->e;
    const Blocking *b = chunk->blocking;
    product_open(g, b->product, 1, b->columns, chunk->depth);
    Stretch next = {emit_add(e, chunk->depth.first, chunk->depth.count), b->chunk_depth};
    chunk->next_chunk =
        upcoming_block(g, chunk, 1, b->columns, next, emit_mul(e, b->strips.count, b->panels));

    Panels packed = {.step = panel_bytes(g, b, b->chunk_depth),
                     .stride = emit_i64(e, (int64_t)b->width * elem_bytes(b->multiplier.word)),
                     .width = b->width};
    LLVMValueRef missing;
    packed.base =
        kept_chunk(g, kept, number, b->chunks, emit_mul(e, packed.step, b->panels), &missing);
    chunk->panels = LLVMIsNull(b->b_in_place) ? packed : panels_in_place(g, chunk, &packed);
    missing = emit_both(e, LLVMBuildNot(e->builder, b->b_in_place, ""), missing);
    if (LLVMIsNull(missing))
        return;
    LLVMBasicBlockRef ready = emit_if(e, missing);
    pack_panels(g, b->product, &b->multiplier, b->columns, b->whole_panels, chunk->depth, &packed);
    kept_packed(g, kept);
    emit_fall_into(e, ready);
}

static void multiply_chunk(Gen *g, Chunk *chunk, Kept *kept, LLVMValueRef number) {
    Emitter *e = g->e;
    const Blocking *b = chunk->blocking;
    LLVMValueRef first = emit_mul(e, number, b->chunk_depth);
    chunk->depth = (Stretch){
        first, emit_min(e, emit_sub(e, b->product->depth, first), b->chunk_depth), b->deepest};
    chunk->steps = gen_divide_up(g, chunk->depth.count, emit_i64(e, b->multiplier.group));
    chunk->resumes = emit_compare(e, LLVMIntSGT, number, emit_i64(e, 0));
    chunk->is_last = emit_compare(e, LLVMIntEQ, emit_add(e, number, emit_i64(e, 1)), b->chunks);
    provide_panels(g, chunk, kept, number);
    Stretch rows = blocking_rows(g, b, b->strips.first, b->strips.count);
    chunk->a = product_open(g, b->product, 0, rows, chunk->depth);
    Loop strip = emit_loop(e, emit_i64(e, 0), b->strips.count, 1);
    multiply_strip(g, chunk, strip.index);
    emit_loop_end(e, &strip);
}

void panels_multiply(Gen *g, const Product *p) {
    Emitter *e = g->e;
    Blocking b = blocking_of(g, p);
    int64_t panels = howmany(p->wanted[1].most, b.width);
    int64_t strips = emit_known(b.chunks, 0) == 1 ? 1 : howmany(p->wanted[0].most, b.rows);
    IrType room = {b.multiplier.sums, 2, {strips * b.rows, panels * b.width}};
    Memory sums = buffer_memory(g, buffer_for_tile(g, &room, g->moment), &room);

    LLVMBasicBlockRef done = emit_if(e, emit_compare(e, LLVMIntSGT, b.panels, emit_i64(e, 0)));
    LLVMValueRef layout[] = {b.columns.first, b.columns.count, b.chunk_depth};
    int64_t chunk_room = panels * emit_known(panel_bytes(g, &b, emit_i64(e, b.deepest)), 0);
    LLVMValueRef keeps = emit_choose(e, b.b_in_place, LLVMConstNull(e->i1), b.b_reused);
    Kept kept = kept_open(g, p, keeps, chunk_room, layout, COUNT_OF(layout));
    Loop loop = emit_loop(e, emit_i64(e, 0), b.chunks, 1);
    multiply_chunk(g, &(Chunk){&b, &sums}, &kept, loop.index);
    emit_loop_end(e, &loop);
    emit_fall_into(e, done);
}
