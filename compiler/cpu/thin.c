#include "compiler/cpu/thin.h"

#include <sys/param.h>

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"
#include "compiler/cpu/pack.h"
#include "compiler/llvm/elementwise.h"

enum {
    MOST_LINES = 8,
    SUM_REGISTERS = 8,
    VECTOR_BYTES = 64 << 10, /* of all the packed vectors together */
    FETCHED_AHEAD_BYTES = 512,
};

typedef struct Thin {
    const Product *product;
    Multiplier multiplier;
    int side; /* the matrix's */
    int lines, vectors;
    Memory packed, sums; /* the sums are in the order (vector, line) */

    Stretch depth;
    LLVMValueRef line[MOST_LINES];
    LLVMValueRef registers[MOST_LINES][THIN_MOST_VECTORS]; /* variables */
} Thin;

static void prefetch_line(Gen *g, const Thin *t, const Point *at) {
    Memory source = product_source(g, t->product, t->side);
    if (source.base && t->product->contraction)
        memory_prefetch(g,
                        emit_offset(g->e, memory_address(g, &source, at->index),
                                    emit_i64(g->e, FETCHED_AHEAD_BYTES), 1),
                        CACHE_L1);
}

static LLVMValueRef as_words(Gen *g, const Multiplier *m, const Point *at, LLVMValueRef elements) {
    Emitter *e = g->e;
    if (at->valid)
        elements = emit_choose(e, point_mask(g, at), elements, LLVMConstNull(LLVMTypeOf(elements)));
    LLVMValueRef zero = LLVMConstNull(emit_type(e, m->packed[0], 1));
    return LLVMBuildBitCast(e->builder, emit_slice(e, elements, 0, m->lanes * m->group, zero),
                            emit_type(e, m->word, m->lanes), "");
}

static void take_step(Gen *g, const Point *step, void *context) {
    Emitter *e = g->e;
    const Thin *t = context;
    const Multiplier *m = &t->multiplier;
    const IrValue *matrix = product_factor(t->product, t->side);
    LLVMValueRef vectors[THIN_MOST_VECTORS], k = emit_add(e, t->depth.first, step->index[0]);
    for (int v = 0; v < t->vectors; v++) {
        Point at = product_point(g, 0, emit_i64(e, v), step->index[0], step->lanes);
        at.valid = step->valid;
        vectors[v] = as_words(g, m, &at, memory_load(g, &t->packed, &at));
    }
    for (int i = 0; i < t->lines; i++) {
        Point at = product_point(g, t->side, t->line[i], k, step->lanes);
        at.valid = step->valid;
        prefetch_line(g, t, &at);
        LLVMValueRef elements = element_at(g, matrix, &at), words[2];
        words[t->side] =
            as_words(g, m, &at, multiplier_pack(g, m, t->side, elements, matrix->type.elem));
        for (int v = 0; v < t->vectors; v++) {
            words[!t->side] = vectors[v];
            emit_set(e, t->registers[i][v],
                     multiplier_add(g, m, words[0], words[1], emit_get(e, t->registers[i][v])));
        }
    }
}

/* A short last group repeats its last line, into sums that nobody reads. */
static void multiply_group(Gen *g, Thin *t, Stretch lines, LLVMValueRef done) {
    Emitter *e = g->e;
    const Multiplier *m = &t->multiplier;
    LLVMValueRef count = emit_min(e, emit_sub(e, lines.count, done), emit_i64(e, t->lines));
    LLVMValueRef first = emit_add(e, lines.first, done), last = emit_sub(e, count, emit_i64(e, 1));
    product_open(g, t->product, t->side, (Stretch){first, count, t->lines}, t->depth);
    for (int i = 0; i < t->lines; i++) {
        t->line[i] = emit_add(e, first, emit_min(e, emit_i64(e, i), last));
        for (int v = 0; v < t->vectors; v++)
            t->registers[i][v] =
                emit_variable_of(e, LLVMConstNull(emit_type(e, m->sums, m->lanes)));
    }
    Box steps = {.rank = 1,
                 .lanes = m->lanes * m->group,
                 .first = {emit_i64(e, 0)},
                 .count = {t->depth.count}};
    nest_visit(g, &steps, take_step, t);

    LLVMValueRef resumes = emit_compare(e, LLVMIntSGT, t->depth.first, emit_i64(e, 0));
    for (int i = 0; i < t->lines * t->vectors; i++) {
        LLVMValueRef index[] = {emit_i64(e, i / t->lines),
                                emit_add(e, done, emit_i64(e, i % t->lines))};
        LLVMValueRef address = memory_address(g, &t->sums, index);
        LLVMValueRef terms[] = {
            multiplier_total(g, m, emit_get(e, t->registers[i % t->lines][i / t->lines])),
            memory_load_at(g, address, m->sums, 1)};
        memory_store_at(g, address, m->sums,
                        emit_choose(e, resumes,
                                    emit_elementwise(e, OP_ADD, m->sums, m->sums, terms),
                                    terms[0]));
    }
}

static void multiply_chunks(Gen *g, Thin *t, Stretch lines) {
    Emitter *e = g->e;
    const Product *p = t->product;
    int64_t most = VECTOR_BYTES / t->vectors / elem_bytes(t->multiplier.packed[0]);
    most = MAX(MIN(g->schedule.k_depth ?: most, emit_known(p->depth, INT64_MAX)), 1);
    t->packed = pack_room_for_lines(g, &t->multiplier, !t->side, t->vectors, most);
    /* Even with no depth there is one chunk, which sets the sums. */
    Loop chunk = emit_loop(e, emit_i64(e, 0), emit_max(e, p->depth, emit_i64(e, 1)), most);
    t->depth = (Stretch){chunk.index,
                         emit_min(e, emit_sub(e, p->depth, chunk.index), emit_i64(e, most)), most};
    /* Vectors that are not wanted are left as they are, like the padding of a panel. */
    product_open(g, p, !t->side, p->wanted[!t->side], t->depth);
    pack_lines(g, p, &t->multiplier, !t->side, p->wanted[!t->side], t->depth, &t->packed);
    Loop group = emit_loop(e, emit_i64(e, 0), lines.count, t->lines);
    multiply_group(g, t, lines, group.index);
    emit_loop_end(e, &group);
    emit_loop_end(e, &chunk);
}

/* The matrix's side, or -1. */
static int matrix_side(const Gen *g, const Product *p) {
    for (int turn = 0; turn < 2; turn++) {
        int side = (p->wanted[1].most > p->wanted[0].most) ^ turn;
        if (p->wanted[!side].most <= THIN_MOST_VECTORS &&
            p->wanted[side].most >= p->wanted[!side].most && product_lies_along_depth(g, p, side))
            return side;
    }
    return -1;
}

bool thin_suits(Gen *g, const Product *p) {
    Multiplier m = multiplier_choose(g, p->dot, false);
    return matrix_side(g, p) >= 0 && emit_known(p->depth, INT64_MAX) >= m.lanes * m.group;
}

void thin_multiply(Gen *g, const Product *p) {
    Emitter *e = g->e;
    Thin t = {p, multiplier_choose(g, p->dot, false), matrix_side(g, p)};
    Stretch lines = p->wanted[t.side];
    t.vectors = (int)p->wanted[!t.side].most;
    t.lines = (int)MIN(SUM_REGISTERS / t.vectors, lines.most);
    IrType room = {t.multiplier.sums, 2, {t.vectors, lines.most + t.lines}};
    t.sums = buffer_memory(g, buffer_for_tile(g, &room, g->moment), &room);

    Stretch share = product_share(g, lines.count, LLVMConstAllOnes(e->i1));
    lines.first = emit_add(e, lines.first, share.first);
    lines.count = share.count;
    multiply_chunks(g, &t, lines);

    Memory sums = t.sums;
    sums.strides[t.side] = t.sums.strides[1];
    sums.strides[!t.side] = t.sums.strides[0];
    product_finish_block(g, p, t.side == 0 ? lines : p->wanted[0],
                         t.side == 1 ? lines : p->wanted[1], &sums);
}
