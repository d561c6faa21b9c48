#include "compiler/cpu/dot.h"

#include <sys/param.h>

#include "compiler/cpu/element.h"
#include "compiler/cpu/microkernel.h"
#include "compiler/cpu/nest.h"
#include "compiler/cpu/window.h"
#include "compiler/llvm/elementwise.h"

enum {
    KEPT_PANEL_BYTES = 4 << 20, /* for each thread: about its share of the last-level cache */
    NEAR_ROW_BYTES = 256,       /* rows of B this close together are as good as a packed panel */
    MOST_STRIDED_ROWS = 6,      /* of A, with a run-time stride: each takes an address register */
};

typedef struct Product {
    const IrValue *a, *b;
    const Contraction *contraction; /* NULL for a lone dot */
    Memory sums;
    ElemType elem;
    int64_t rows, columns, chunk_depth;
    int lanes, panel_columns, strip_rows;
    int64_t panel_bytes, chunk_bytes;
    LLVMValueRef depth;
    bool starts_at_zero;
} Product;

/* One chunk of the depth. */
typedef struct Chunk {
    const Product *product;
    LLVMValueRef start, depth;
    LLVMValueRef first; /* where it begins in the factors' own coordinates */
    LLVMValueRef overwrite;
    /* Panel i is `panel_step` bytes after panel i - 1, and its rows `b_stride` elements apart. */
    LLVMValueRef panels, b_stride;
    int64_t panel_step;
} Chunk;

/* The chunks of packed panels that outlive a block. */
typedef struct KeptPanels {
    LLVMValueRef base;  /* room for `capacity` chunks, after one for those that are not kept */
    LLVMValueRef valid; /* they hold this block's factor already */
    LLVMValueRef capacity;
} KeptPanels;

static Product product_of(Gen *g, const IrOp *dot, const Buffer *buffer, int64_t chunk_depth) {
    const IrType *type = &ir_result(dot)->type;
    Product p = {.a = ir_operand(dot, 0),
                 .b = ir_operand(dot, 1),
                 .sums = buffer_memory(g, buffer, type),
                 .elem = type->elem,
                 .rows = type->extents[0],
                 .columns = type->extents[1],
                 .chunk_depth = chunk_depth,
                 .lanes = gen_register_lanes(g, type->elem)};
    int vectors = (int)MIN(g->schedule.micro_vectors, howmany(p.columns, p.lanes));
    p.panel_columns = vectors * p.lanes;
    p.strip_rows = microkernel_rows(g, p.elem, vectors);
    /* The extra line keeps the panels from starting in one cache set. */
    p.panel_bytes = chunk_depth * p.panel_columns * elem_bytes(p.elem) + CACHE_LINE;
    p.chunk_bytes = howmany(p.columns, p.panel_columns) * p.panel_bytes;
    return p;
}

/* Points a contraction's loads at the chunk. */
static void open_factor(Gen *g, const Chunk *chunk, int side) {
    const Product *p = chunk->product;
    if (p->contraction)
        vec_each (load, &p->contraction->factors[side].loads)
            window_read_stretch(g, load->op, load->axis, chunk->start, chunk->depth,
                                p->chunk_depth);
}

/* The factor's own memory, if the micro-kernel can read its rows from there. */
static const Memory *readable_memory(const Gen *g, const Product *p, const IrValue *factor) {
    const Memory *memory = &g->held[factor->id].memory;
    return memory->base && memory->elem == p->elem && memory_is_contiguous(memory, 1) ? memory
                                                                                      : NULL;
}

static void store_in_panel(Gen *g, const Point *at, LLVMValueRef vector, void *context) {
    Emitter *e = g->e;
    const Chunk *chunk = context;
    const Product *p = chunk->product;
    LLVMValueRef width = emit_i64(e, p->panel_columns);
    LLVMValueRef panel = LLVMBuildUDiv(e->builder, at->index[1], width, "");
    LLVMValueRef column = LLVMBuildURem(e->builder, at->index[1], width, "");
    LLVMValueRef row = emit_mul(e, emit_sub(e, at->index[0], chunk->first), width);
    LLVMValueRef address = emit_offset(e, emit_offset(e, chunk->panels, panel, p->panel_bytes),
                                       emit_add(e, row, column), elem_bytes(p->elem));
    vector = emit_convert(e, vector, p->b->type.elem, p->elem);
    LLVMValueRef zero = LLVMConstNull(emit_type(e, p->elem, 1));
    memory_store_at(g, address, p->elem, emit_slice(e, vector, 0, p->lanes, zero));
}

static void pack_panels(Gen *g, Chunk *chunk) {
    Emitter *e = g->e;
    const Product *p = chunk->product;
    open_factor(g, chunk, 1);
    Box box = {.rank = 2,
               .axis = 1,
               .lanes = p->lanes,
               .low = {chunk->first, emit_i64(e, 0)},
               .high = {emit_add(e, chunk->first, chunk->depth), emit_i64(e, p->columns)}};
    nest_produce(g, p->b, &box, store_in_panel, chunk);
}

static void provide_panels(Gen *g, Chunk *chunk, const KeptPanels *kept) {
    Emitter *e = g->e;
    const Product *p = chunk->product;
    const Memory *own = p->contraction ? NULL : readable_memory(g, p, p->b);
    int size = elem_bytes(p->elem);
    if (own && p->columns % p->lanes == 0 &&
        emit_known(own->strides[0], INT64_MAX) <= NEAR_ROW_BYTES / size) {
        chunk->panels = memory_address(g, own, (LLVMValueRef[]){chunk->first, emit_i64(e, 0)});
        chunk->b_stride = own->strides[0];
        chunk->panel_step = p->panel_columns * size;
        return;
    }
    chunk->b_stride = emit_i64(e, p->panel_columns);
    chunk->panel_step = p->panel_bytes;
    if (!kept->base) {
        chunk->panels = buffer_address(g, buffer_take(g, p->chunk_bytes, g->moment));
        pack_panels(g, chunk);
        return;
    }
    LLVMValueRef number = LLVMBuildUDiv(e->builder, chunk->start, emit_i64(e, p->chunk_depth), "");
    LLVMValueRef is_kept = emit_compare(e, LLVMIntSLT, number, kept->capacity);
    LLVMValueRef slot =
        emit_choose(e, is_kept, emit_add(e, number, emit_i64(e, 1)), emit_i64(e, 0));
    chunk->panels = emit_offset(e, kept->base, slot, p->chunk_bytes);
    LLVMBasicBlockRef packed =
        emit_if(e, LLVMBuildNot(e->builder, emit_both(e, is_kept, kept->valid), ""));
    pack_panels(g, chunk);
    emit_fall_into(e, packed);
}

/* Whether `value` is what it was when this thread last came by. */
static LLVMValueRef is_unchanged(Gen *g, LLVMValueRef value, ElemType elem) {
    Emitter *e = g->e;
    if (elem == ELEM_F32 || elem == ELEM_F64)
        value = LLVMBuildBitCast(e->builder, value, elem == ELEM_F32 ? e->i32 : e->i64, "");
    LLVMValueRef last = emit_variable(e, LLVMTypeOf(value));
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, g->thread_start);
    emit_set(e, last, LLVMConstAllOnes(LLVMTypeOf(value)));
    LLVMPositionBuilderAtEnd(e->builder, here);
    LLVMValueRef same = emit_compare(e, LLVMIntEQ, emit_get(e, last), value);
    emit_set(e, last, value);
    return same;
}

static KeptPanels keep_panels(Gen *g, const Product *p) {
    Emitter *e = g->e;
    int64_t capacity = KEPT_PANEL_BYTES / p->chunk_bytes;
    if (!p->contraction || p->contraction->shared_axis < 0 || capacity == 0)
        return (KeptPanels){0};
    /* No depth is -1, so a thread's first block finds nothing. */
    LLVMValueRef valid = is_unchanged(g, p->depth, ELEM_I64);
    vec_each (scalar, &p->contraction->factors[1].scalars)
        if (!ir_is(*scalar, OP_CONST) && !ir_is(*scalar, OP_PARAM))
            valid =
                emit_both(e, valid, is_unchanged(g, gen_scalar(g, *scalar), (*scalar)->type.elem));
    /* Panels that no other block wants are better left in one place, which stays in L2. */
    LLVMValueRef is_shared =
        emit_compare(e, LLVMIntSGT, g->scalars.grid[p->contraction->shared_axis], emit_i64(e, 1));
    return (KeptPanels){
        .base = buffer_address(g, buffer_permanent(g, (capacity + 1) * p->chunk_bytes)),
        .valid = valid,
        .capacity = emit_choose(e, is_shared, emit_i64(e, capacity), emit_i64(e, 0)),
    };
}

typedef struct Strip {
    const Chunk *chunk;
    LLVMValueRef top;
    int rows;
    Memory a; /* its first element is the strip's */
} Strip;

static void store_in_strip(Gen *g, const Point *at, LLVMValueRef vector, void *context) {
    const Strip *strip = context;
    const Product *p = strip->chunk->product;
    Point inside = *at;
    inside.index[0] = emit_sub(g->e, at->index[0], strip->top);
    inside.index[1] = emit_sub(g->e, at->index[1], strip->chunk->first);
    memory_store(g, &strip->a, &inside, emit_convert(g->e, vector, p->a->type.elem, p->elem));
}

/* A tensor's rows may be a power of two apart, and then evict one another from L1 between panels.
 * That is worth a copy unless there are very few panels. */
static void provide_strip(Gen *g, Strip *strip) {
    Emitter *e = g->e;
    const Chunk *chunk = strip->chunk;
    const Product *p = chunk->product;
    const Memory *own = readable_memory(g, p, p->a);
    bool addressable = own && (LLVMIsConstant(own->strides[0]) || strip->rows <= MOST_STRIDED_ROWS);
    if (addressable && (g->held[p->a->id].buffer || p->columns <= 2 * p->panel_columns)) {
        strip->a = *own;
        strip->a.base = memory_address(g, own, (LLVMValueRef[]){strip->top, chunk->first});
        return;
    }
    IrType type = {p->elem, 2, {strip->rows, p->chunk_depth + CACHE_LINE / elem_bytes(p->elem)}};
    strip->a = buffer_memory(g, buffer_for_tile(g, &type, g->moment), &type);
    Box box = box_of(g, &type);
    box.low[0] = strip->top;
    box.low[1] = chunk->first;
    box.high[0] = emit_add(e, strip->top, emit_i64(e, strip->rows));
    box.high[1] = emit_add(e, chunk->first, chunk->depth);
    nest_produce(g, p->a, &box, store_in_strip, strip);
}

/* While it works on panel i, the micro-kernel fetches row i of the next strip. */
static LLVMValueRef upcoming_row(Gen *g, const Strip *strip, LLVMValueRef panel) {
    Emitter *e = g->e;
    const Chunk *chunk = strip->chunk;
    if (!chunk->product->contraction)
        return NULL;
    LLVMValueRef row = emit_min(e, panel, emit_i64(e, strip->rows - 1));
    Point at = point_origin(g);
    at.index[0] = emit_add(e, strip->top, emit_add(e, row, emit_i64(e, strip->rows)));
    at.axis = 1;
    const Memory *source = element_source(g, chunk->product->a, &at);
    if (!source || at.axis < 0 || !memory_is_contiguous(source, at.axis))
        return NULL;
    return memory_address(g, source, at.index);
}

static void multiply_panels(Gen *g, const Strip *strip, int64_t first, int64_t end, int columns) {
    Emitter *e = g->e;
    const Chunk *chunk = strip->chunk;
    const Product *p = chunk->product;
    if (first == end || columns == 0)
        return;
    Loop panel = emit_loop(e, emit_i64(e, first), emit_i64(e, end), 1);
    LLVMValueRef corner[] = {strip->top, emit_mul(e, panel.index, emit_i64(e, p->panel_columns))};
    MicroTile tile = {.elem = p->elem,
                      .rows = strip->rows,
                      .columns = columns,
                      .a = strip->a.base,
                      .a_stride = strip->a.strides[0],
                      .b_stride = chunk->b_stride,
                      .c_stride = p->sums.strides[0],
                      .depth = chunk->depth,
                      .overwrite = chunk->overwrite};
    tile.b = emit_offset(e, chunk->panels, panel.index, chunk->panel_step);
    tile.c = memory_address(g, &p->sums, corner);
    tile.upcoming = upcoming_row(g, strip, panel.index);
    microkernel_call(g, &tile);
    emit_loop_end(e, &panel);
}

static void multiply_strips(Gen *g, const Chunk *chunk, int64_t top, int64_t bottom, int rows) {
    Emitter *e = g->e;
    const Product *p = chunk->product;
    if (top == bottom)
        return;
    Loop loop = emit_loop(e, emit_i64(e, top), emit_i64(e, bottom), rows);
    Strip strip = {.chunk = chunk, .top = loop.index, .rows = rows};
    provide_strip(g, &strip);
    int64_t whole = p->columns / p->panel_columns;
    multiply_panels(g, &strip, 0, whole, p->panel_columns);
    multiply_panels(g, &strip, whole, whole + 1, (int)(p->columns % p->panel_columns));
    emit_loop_end(e, &loop);
}

static void multiply(Gen *g, const Product *p) {
    Emitter *e = g->e;
    LLVMValueRef zero = emit_i64(e, 0);
    KeptPanels kept = keep_panels(g, p);
    /* Even with no depth there is one chunk, which sets sums that start at zero. */
    Loop loop = emit_loop(e, zero, emit_max(e, p->depth, emit_i64(e, 1)), p->chunk_depth);
    Chunk chunk = {.product = p, .start = loop.index, .first = p->contraction ? zero : loop.index};
    chunk.depth = emit_min(e, emit_sub(e, p->depth, chunk.start), emit_i64(e, p->chunk_depth));
    chunk.overwrite =
        p->starts_at_zero ? emit_compare(e, LLVMIntEQ, chunk.start, zero) : LLVMConstNull(e->i1);
    provide_panels(g, &chunk, &kept);
    open_factor(g, &chunk, 0);

    /* Strips differ by at most a row, as a short last one would have too few sums to run fast. */
    int64_t strips = howmany(p->rows, p->strip_rows);
    int taller = (int)howmany(p->rows, strips);
    int64_t middle = (p->rows - strips * (taller - 1)) * taller;
    multiply_strips(g, &chunk, 0, middle, taller);
    multiply_strips(g, &chunk, middle, p->rows, taller - 1);
    emit_loop_end(e, &loop);
}

void dot_emit(Gen *g, const IrOp *op) {
    const IrValue *start = ir_operand(op, 2);
    int64_t depth = ir_operand(op, 0)->type.extents[1];
    Buffer *buffer = gen_result_buffer(g, op);
    Product p = product_of(g, op, buffer, MIN(depth, g->schedule.k_depth));
    p.depth = emit_i64(g->e, depth);
    p.starts_at_zero = ir_is_zero(start);
    if (!p.starts_at_zero)
        nest_fill(g, start, buffer);
    multiply(g, &p);
    gen_settle(g, ir_result(op), buffer);
}

void dot_emit_contraction(Gen *g, const Contraction *contraction, LLVMValueRef depth,
                          Buffer *buffer, bool starts_at_zero) {
    int64_t chunk_depth = MAX(MIN(emit_known(depth, INT64_MAX), g->schedule.k_depth), 1);
    Product p = product_of(g, contraction->dot, buffer, chunk_depth);
    p.contraction = contraction;
    p.depth = depth;
    p.starts_at_zero = starts_at_zero;
    multiply(g, &p);
}
