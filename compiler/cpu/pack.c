#include "compiler/cpu/pack.h"

#include <sys/param.h>

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"

typedef struct Packing {
    const Product *product;
    const Multiplier *multiplier;
    int side;
    Stretch depth;
    Memory to; /* for lines */

    Panels panels;
    LLVMValueRef left; /* their first column */
    bool by_columns;
    bool is_short; /* the depth may end within these words */
} Packing;

static LLVMValueRef packed_elements(Gen *g, const Packing *k, const Point *at) {
    const IrValue *factor = product_factor(k->product, k->side);
    return multiplier_pack(g, k->multiplier, k->side, element_at(g, factor, at), factor->type.elem);
}

/* One word of each of the point's columns, from that many rows of B. */
static LLVMValueRef interleave_rows(Gen *g, const Packing *k, Point at) {
    Emitter *e = g->e;
    const Multiplier *m = k->multiplier;
    LLVMTypeRef type = emit_type(e, m->word, at.lanes);
    LLVMValueRef words = LLVMConstNull(type), top = at.index[0];
    LLVMValueRef end = emit_add(e, k->depth.first, k->depth.count);
    for (int i = 0; i < m->group; i++) {
        LLVMValueRef row = emit_add(e, top, emit_i64(e, i));
        LLVMValueRef exists =
            k->is_short && i > 0 ? emit_compare(e, LLVMIntSLT, row, end) : LLVMConstAllOnes(e->i1);
        at.index[0] = emit_choose(e, exists, row, top);
        LLVMValueRef part = LLVMBuildZExt(e->builder, packed_elements(g, k, &at), type, "");
        Scalar shift = {.i = 32 / m->group * i};
        part = LLVMBuildShl(e->builder, part, emit_const(e, m->word, at.lanes, shift), "");
        words =
            LLVMBuildOr(e->builder, words, emit_choose(e, exists, part, LLVMConstNull(type)), "");
    }
    return words;
}

/* The point's rows count words from the start of the chunk. */
static LLVMValueRef words_of_b(Gen *g, const Point *at, void *context) {
    Emitter *e = g->e;
    const Packing *k = context;
    const Multiplier *m = k->multiplier;
    Point inner = *at;
    inner.index[0] = emit_add(e, k->depth.first, emit_mul(e, at->index[0], emit_i64(e, m->group)));
    if (m->group == 1)
        return packed_elements(g, k, &inner);
    if (at->axis != 0)
        return interleave_rows(g, k, inner);
    inner.lanes *= m->group;
    return LLVMBuildBitCast(e->builder, packed_elements(g, k, &inner),
                            emit_type(e, m->word, at->lanes), "");
}

/* Lanes past the last column hold anything, and so do their sums, which nobody reads. */
static void store_in_panel(Gen *g, const Point *at, LLVMValueRef words, void *context) {
    Emitter *e = g->e;
    const Packing *k = context;
    const Multiplier *m = k->multiplier;
    LLVMValueRef column = emit_sub(e, at->index[1], k->left);
    LLVMValueRef offset =
        k->by_columns
            ? emit_mul(e, column, emit_i64(e, elem_bytes(m->word)))
            : emit_mul(e, gen_divide(g, column, emit_i64(e, k->panels.width)), k->panels.step);
    LLVMValueRef address =
        emit_offset(e, k->panels.base, emit_mul(e, at->index[0], k->panels.stride), 1);
    address = emit_offset(e, address, offset, 1);
    LLVMValueRef zero = LLVMConstNull(emit_type(e, m->word, 1));
    memory_store_at(g, address, m->word,
                    emit_slice(e, words, 0, roundup(at->lanes, m->lanes), zero));
}

/* Reads B along its rows, a panel's width at a time, or along its columns, a vector's width at a
 * time. A processor's prefetcher could not follow a whole panel's columns at once. */
static void pack_box(Gen *g, Packing k, Box box) {
    Emitter *e = g->e;
    if (!k.by_columns) {
        nest_transfer(g, &box, -1, words_of_b, store_in_panel, &k);
        return;
    }
    box.lanes = k.multiplier->lanes;
    LLVMValueRef lanes = emit_i64(e, box.lanes), width = emit_i64(e, k.panels.width);
    LLVMValueRef count = box.count[1];
    Loop column = emit_loop(e, emit_i64(e, 0), count, box.lanes);
    LLVMValueRef panel = gen_divide(g, column.index, width);
    k.panels.base = emit_offset(e, k.panels.base, emit_mul(e, panel, k.panels.step), 1);
    box.first[1] = emit_add(e, k.left, column.index);
    k.left = emit_add(e, k.left, emit_mul(e, panel, width));
    box.count[1] = box.is_whole ? lanes : emit_min(e, emit_sub(e, count, column.index), lanes);
    nest_transfer(g, &box, k.is_short ? -1 : 0, words_of_b, store_in_panel, &k);
    emit_loop_end(e, &column);
}

void pack_panels(Gen *g, const Product *p, const Multiplier *m, Stretch columns, bool whole,
                 Stretch depth, const Panels *panels) {
    Emitter *e = g->e;
    Memory source = product_source(g, p, 1);
    Packing k = {p, m, 1, depth, .panels = *panels, .left = columns.first};
    k.by_columns =
        source.base && memory_is_contiguous(&source, 0) && !memory_is_contiguous(&source, 1);
    LLVMValueRef group = emit_i64(e, m->group), words = gen_divide(g, depth.count, group);
    Box box = {2, 1, panels->width, {emit_i64(e, 0), columns.first}, {words, columns.count}, whole};
    pack_box(g, k, box);
    if (m->group == 1)
        return;
    k.is_short = true;
    box.first[0] = words;
    box.count[0] = emit_sub(e, gen_divide_up(g, depth.count, group), words);
    pack_box(g, k, box);
}

/* The padding holds the zeros, and keeps the lines from starting in one cache set. */
Memory pack_room_for_lines(Gen *g, const Multiplier *m, int side, int64_t lines, int64_t depth) {
    int per_line = CACHE_LINE / elem_bytes(m->packed[side]);
    IrType type = {m->packed[side], 2, {lines, roundup(depth, per_line) + per_line}};
    return buffer_memory(g, buffer_for_tile(g, &type, g->moment), &type);
}

static LLVMValueRef elements_of_line(Gen *g, const Point *at, void *context) {
    const Packing *k = context;
    Point inner = *at;
    if (k->side == 1) {
        inner.index[0] = at->index[1];
        inner.index[1] = at->index[0];
        inner.axis = at->axis < 0 ? -1 : !at->axis;
    }
    return packed_elements(g, k, &inner);
}

static void store_in_line(Gen *g, const Point *at, LLVMValueRef elements, void *context) {
    memory_store(g, &((const Packing *)context)->to, at, elements);
}

static void pad_lines(Gen *g, const Multiplier *m, LLVMValueRef lines, LLVMValueRef depth,
                      const Memory *to) {
    Emitter *e = g->e;
    Loop line = emit_loop(e, emit_i64(e, 0), lines, 1);
    memory_store_at(g, memory_address(g, to, (LLVMValueRef[]){line.index, depth}), m->word,
                    LLVMConstNull(emit_type(e, m->word, m->lanes)));
    emit_loop_end(e, &line);
}

void pack_lines(Gen *g, const Product *p, const Multiplier *m, int side, Stretch lines,
                Stretch depth, const Memory *to) {
    Box box = {.rank = 2,
               .axis = 1,
               .lanes = MIN(m->lanes * MAX(m->group, 2), EMIT_MAX_LANES),
               .first = {lines.first, depth.first},
               .count = {lines.count, depth.count}};
    Packing k = {p, m, side, depth, memory_starting_at(g, to, box.first)};
    Memory source = product_source(g, p, side);
    bool transposes = source.base && lines.most >= gen_register_lanes(g, ELEM_F32) &&
                      memory_is_contiguous(&source, side) && !memory_is_contiguous(&source, !side);
    nest_transfer(g, &box, transposes ? 0 : -1, elements_of_line, store_in_line, &k);
    if (m->group > 1)
        pad_lines(g, m, lines.count, depth.count, to);
}

LLVMValueRef pack_corrections(Gen *g, const Multiplier *m, const Memory *strip, Stretch rows,
                              LLVMValueRef steps) {
    Emitter *e = g->e;
    LLVMValueRef zero = emit_i64(e, 0),
                 words = emit_const(e, ELEM_U32, m->lanes, (Scalar){.i = 0x80808080});
    LLVMValueRef corrections =
        buffer_address(g, buffer_take(g, rows.most * (int64_t)sizeof(int32_t), g->moment));
    Loop row = emit_loop(e, zero, rows.count, 1);
    LLVMValueRef sums = emit_variable_of(e, LLVMConstNull(LLVMTypeOf(words)));
    LLVMValueRef start = memory_address(g, strip, (LLVMValueRef[]){row.index, zero});
    Loop step = emit_loop(e, zero, steps, m->lanes);
    LLVMValueRef a =
        memory_load_at(g, emit_offset(e, start, step.index, sizeof(int32_t)), m->word, m->lanes);
    emit_set(e, sums, multiplier_add(g, m, a, words, emit_get(e, sums)));
    emit_loop_end(e, &step);
    memory_store_at(g, emit_offset(e, corrections, row.index, sizeof(int32_t)), ELEM_I32,
                    LLVMBuildNeg(e->builder, multiplier_total(g, m, emit_get(e, sums)), ""));
    emit_loop_end(e, &row);
    return corrections;
}
