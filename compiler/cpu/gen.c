#include "compiler/cpu/gen.h"

#include <limits.h>
#include <sys/param.h>

int gen_register_lanes(const Gen *g, ElemType elem) {
    return g->e->target->vector_bits / 8 / elem_bytes(elem);
}

static Buffer *buffer_new(Gen *g, int64_t bytes, int until) {
    enum { PAGE = 4096, SKEW = 5 * CACHE_LINE };
    Buffer *buffer = arena_new(g->arena, Buffer);
    *buffer = (Buffer){g->scratch_bytes, bytes, until};
    /* Equal places in different pages compete for a cache set, and loads falsely wait on stores. */
    g->scratch_bytes += roundup(bytes, CACHE_LINE) + (bytes % PAGE == 0 ? SKEW : 0);
    vec_push(g->arena, &g->buffers, buffer);
    return buffer;
}

Buffer *buffer_take(Gen *g, int64_t bytes, int until) {
    Buffer *best = NULL;
    vec_each (it, &g->buffers)
        if ((*it)->busy_until < g->moment && (*it)->bytes >= bytes &&
            (!best || (*it)->bytes < best->bytes))
            best = *it;
    until = MAX(until, g->moment);
    if (!best)
        return buffer_new(g, bytes, until);
    best->busy_until = until;
    return best;
}

Buffer *buffer_for_tile(Gen *g, const IrType *type, int until) {
    return buffer_take(g, ir_elements(type) * elem_bytes(type->elem), until);
}

Buffer *buffer_permanent(Gen *g, int64_t bytes) {
    return buffer_new(g, bytes, INT_MAX);
}

LLVMValueRef buffer_address(Gen *g, const Buffer *buffer) {
    return emit_offset(g->e, g->scratch, emit_i64(g->e, buffer->offset), 1);
}

Memory buffer_memory(Gen *g, const Buffer *buffer, const IrType *type) {
    Memory memory = {.elem = type->elem, .rank = type->rank, .base = buffer_address(g, buffer)};
    int64_t stride = 1;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        memory.strides[axis] = emit_i64(g->e, stride);
        stride *= type->extents[axis];
    }
    return memory;
}

void gen_settle(Gen *g, const IrValue *value, Buffer *buffer) {
    buffer->busy_until = MAX(buffer->busy_until, g->fusion.last_read[value->id]);
    g->held[value->id] = (Held){.memory = buffer_memory(g, buffer, &value->type), .buffer = buffer};
}

int64_t gen_team_memory(Gen *g, int64_t bytes, int64_t cleared) {
    int64_t offset = g->team_bytes;
    vec_push(g->arena, &g->team_cleared, {offset, cleared});
    g->team_bytes += roundup(bytes, CACHE_LINE);
    return offset;
}

Buffer *gen_result_buffer(Gen *g, const IrOp *op) {
    const IrValue *donor = g->fusion.donors[op->id];
    return donor ? g->held[donor->id].buffer : buffer_for_tile(g, &ir_result(op)->type, g->moment);
}

LLVMValueRef gen_divide(Gen *g, LLVMValueRef a, LLVMValueRef b) {
    return emit_known(b, 0) == 1 ? a : LLVMBuildUDiv(g->e->builder, a, b, "");
}

LLVMValueRef gen_divide_up(Gen *g, LLVMValueRef a, LLVMValueRef b) {
    return gen_divide(g, emit_add(g->e, a, emit_sub(g->e, b, emit_i64(g->e, 1))), b);
}

Point point_origin(Gen *g) {
    Point point = {.axis = -1, .lanes = 1};
    for (int axis = 0; axis < MAX_RANK; axis++)
        point.index[axis] = emit_i64(g->e, 0);
    return point;
}

LLVMValueRef point_mask(Gen *g, const Point *at) {
    Emitter *e = g->e;
    LLVMValueRef numbers[EMIT_MAX_LANES], valid = LLVMBuildTrunc(e->builder, at->valid, e->i32, "");
    for (int lane = 0; lane < at->lanes; lane++)
        numbers[lane] = emit_i32(e, lane);
    return emit_compare(e, LLVMIntSLT, LLVMConstVector(numbers, at->lanes),
                        emit_splat(e, valid, at->lanes));
}

Region region_of(Gen *g, const IrType *type) {
    Region region = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        region.first[axis] = emit_i64(g->e, 0);
        region.count[axis] = emit_i64(g->e, type->extents[axis]);
        region.most[axis] = type->extents[axis];
    }
    return region;
}
