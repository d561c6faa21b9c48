#include "compiler/cpu/stream.h"

#include <sys/param.h>

#include "compiler/cpu/ahead.h"
#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"

/* The bytes of x86's two smallest streaming stores. */
enum { SMALL_PIECE = 4, LARGE_PIECE = 16 };

/* By default, if the tensor could not stay in the last-level cache beside its inputs, and the rows
 * are so long that few lines are written in part. */
LLVMValueRef stream_is_wanted(Gen *g, const IrOp *store) {
    enum { LEAST_TENSOR_BYTES = 16 << 20, LEAST_ROW_BYTES = 1024 };
    Emitter *e = g->e;
    const Memory *tensor = &g->tensors[store->attr.param];
    const IrType *part = ir_part_type(store);
    int size = elem_bytes(tensor->elem), last = tensor->rank - 1;
    if (g->schedule.stream_stores == SWITCH_OFF || !schedule_may_stream(g->kernel, store) ||
        g->fusion.synchronises || !memory_is_contiguous(tensor, last) ||
        box_of(g, part).lanes * size < LARGE_PIECE || part->extents[last] * size % SMALL_PIECE != 0)
        return LLVMConstNull(e->i1);
    if (g->schedule.stream_stores == SWITCH_ON)
        return LLVMConstAllOnes(e->i1);
    if (part->extents[last] * size < LEAST_ROW_BYTES)
        return LLVMConstNull(e->i1);
    LLVMValueRef bytes = emit_i64(e, size);
    for (int axis = 0; axis <= last; axis++)
        bytes = emit_mul(e, bytes, scalars_extent(&g->scalars, store->attr.param, axis));
    return emit_compare(e, LLVMIntSGE, bytes, emit_i64(e, LEAST_TENSOR_BYTES));
}

static LLVMValueRef number_of(Emitter *e, LLVMValueRef address) {
    return LLVMBuildPtrToInt(e->builder, address, e->i64, "");
}

static LLVMValueRef are_multiples(Emitter *e, LLVMValueRef a, LLVMValueRef b, int unit) {
    LLVMValueRef bits = LLVMBuildOr(e->builder, a, b, "");
    return LLVMBuildIsNull(e->builder, LLVMBuildAnd(e->builder, bits, emit_i64(e, unit - 1), ""),
                           "");
}

LLVMValueRef stream_suits(Gen *g, const IrValue *value, const Memory *to) {
    Emitter *e = g->e;
    Box box = box_of(g, &value->type);
    int size = elem_bytes(to->elem), last = to->rank - 1;
    if (nest_axis_to_read(g, value, &box) >= 0)
        return LLVMConstNull(e->i1);
    LLVMValueRef strides = emit_i64(e, 0);
    for (int axis = 0; axis < last; axis++)
        if (value->type.extents[axis] > 1)
            strides = LLVMBuildOr(e->builder, strides, memory_stride_bytes(g, to, axis), "");
    return are_multiples(e, number_of(e, to->base), strides, MAX(size, SMALL_PIECE));
}

static void store_past_caches(Emitter *e, LLVMValueRef address, LLVMValueRef value, int alignment) {
    LLVMValueRef store = LLVMBuildStore(e->builder, value, address);
    LLVMSetAlignment(store, alignment);
    emit_metadata(e, store, "nontemporal", (LLVMMetadataRef[]){LLVMValueAsMetadata(emit_i32(e, 1))},
                  1);
}

static void copy_pieces(Gen *g, LLVMValueRef to, LLVMValueRef from, LLVMValueRef bytes, int piece) {
    Emitter *e = g->e;
    Loop loop = emit_loop(e, emit_i64(e, 0), bytes, piece);
    LLVMValueRef words =
        memory_load_at(g, emit_offset(e, from, loop.index, 1), ELEM_I32, piece / SMALL_PIECE);
    store_past_caches(e, emit_offset(e, to, loop.index, 1), words, piece);
    emit_loop_end(e, &loop);
}

/* Stores lanes `low` to `high` of a vector that belongs at `address`. */
static void store_lanes(Gen *g, LLVMValueRef address, LLVMValueRef vector, LLVMValueRef low,
                        LLVMValueRef high, int size) {
    Emitter *e = g->e;
    LLVMValueRef from = emit_offset(e, emit_variable_of(e, vector), low, size);
    LLVMValueRef to = emit_offset(e, address, low, size);
    LLVMValueRef bytes = emit_mul(e, emit_sub(e, high, low), emit_i64(e, size));
    LLVMBasicBlockRef small = emit_if(e, are_multiples(e, number_of(e, to), bytes, LARGE_PIECE));
    LLVMBasicBlockRef done = emit_new_block(e);
    copy_pieces(g, to, from, bytes, LARGE_PIECE);
    LLVMBuildBr(e->builder, done);
    LLVMPositionBuilderAtEnd(e->builder, small);
    copy_pieces(g, to, from, bytes, SMALL_PIECE);
    emit_fall_into(e, done);
}

typedef struct Streaming {
    const IrValue *value;
    const Memory *to;
    int lanes;
} Streaming;

/* The first and the last step may overhang the row. They compute the nearest vector within it, and
 * store the lanes that they share with that, so the loop is the only copy of the tile's code. */
static void stream_row(Gen *g, const Point *row, void *context) {
    const Streaming *s = context;
    Emitter *e = g->e;
    int last = s->to->rank - 1, size = elem_bytes(s->to->elem);
    int alignment = MIN(s->lanes * size, CACHE_LINE);
    LLVMValueRef zero = emit_i64(e, 0), lanes = emit_i64(e, s->lanes);
    LLVMValueRef length = emit_i64(e, s->value->type.extents[last]);
    LLVMValueRef skew = LLVMBuildAnd(e->builder, number_of(e, memory_address(g, s->to, row->index)),
                                     emit_i64(e, alignment - 1), "");
    LLVMValueRef start = emit_sub(e, zero, gen_divide(g, skew, emit_i64(e, size)));

    Loop step = emit_loop(e, start, length, s->lanes);
    Point at = *row;
    at.axis = last;
    at.lanes = s->lanes;
    at.index[last] = emit_sub(e, step.index, start);
    ahead_fetch(g, &at);
    at.index[last] = emit_max(e, emit_min(e, step.index, emit_sub(e, length, lanes)), zero);
    LLVMValueRef vector = access_encode(e, element_at(g, s->value, &at), s->to->elem);
    LLVMValueRef address = memory_address(g, s->to, at.index);
    LLVMValueRef overhang = emit_sub(e, step.index, at.index[last]);
    LLVMBasicBlockRef cut = emit_new_block(e), whole = emit_new_block(e), done = emit_new_block(e);
    emit_branch_if_any(e, emit_compare(e, LLVMIntNE, overhang, zero), cut, whole);
    LLVMPositionBuilderAtEnd(e->builder, cut);
    store_lanes(g, address, vector, emit_max(e, overhang, zero),
                emit_add(e, lanes, emit_min(e, overhang, zero)), size);
    LLVMBuildBr(e->builder, done);
    LLVMPositionBuilderAtEnd(e->builder, whole);
    store_past_caches(e, address, vector, alignment);
    emit_fall_into(e, done);
    emit_loop_end(e, &step);
}

void stream_write(Gen *g, const IrValue *value, const Memory *to) {
    Box rows = box_of(g, &value->type);
    Streaming streaming = {value, to, rows.lanes};
    rows.count[rows.axis] = emit_i64(g->e, 1);
    rows.lanes = 1;
    nest_visit(g, &rows, stream_row, &streaming);
    g->has_streamed = true;
}
