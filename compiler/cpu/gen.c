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

Buffer *gen_result_buffer(Gen *g, const IrOp *op) {
    const IrValue *donor = g->fusion.donors[op->id];
    return donor ? g->held[donor->id].buffer : buffer_for_tile(g, &ir_result(op)->type, g->moment);
}

Point point_origin(Gen *g) {
    Point point = {.axis = -1, .lanes = 1};
    for (int axis = 0; axis < MAX_RANK; axis++)
        point.index[axis] = emit_i64(g->e, 0);
    return point;
}

/* One step for each axis, so that the outer ones can leave the inner loops. */
LLVMValueRef memory_address(Gen *g, const Memory *memory, const LLVMValueRef *index) {
    LLVMValueRef address = memory->base;
    for (int axis = 0; axis < memory->rank; axis++)
        address = emit_offset(g->e, address, emit_mul(g->e, index[axis], memory->strides[axis]),
                              elem_bytes(memory->elem));
    return address;
}

bool memory_is_contiguous(const Memory *memory, int axis) {
    return emit_known(memory->strides[axis], 0) == 1;
}

static LLVMValueRef next_lane(Gen *g, const Memory *memory, int axis, LLVMValueRef address) {
    return emit_offset(g->e, address, memory->strides[axis], elem_bytes(memory->elem));
}

LLVMValueRef memory_load(Gen *g, const Memory *memory, const Point *at) {
    LLVMValueRef address = memory_address(g, memory, at->index);
    if (at->lanes == 1 || memory_is_contiguous(memory, at->axis))
        return memory_load_at(g, address, memory->elem, at->lanes);
    LLVMValueRef vector = LLVMGetPoison(emit_type(g->e, memory->elem, at->lanes));
    for (int lane = 0; lane < at->lanes; lane++) {
        LLVMValueRef element = memory_load_at(g, address, memory->elem, 1);
        vector = LLVMBuildInsertElement(g->e->builder, vector, element, emit_i32(g->e, lane), "");
        address = next_lane(g, memory, at->axis, address);
    }
    return vector;
}

void memory_store(Gen *g, const Memory *memory, const Point *at, LLVMValueRef value) {
    LLVMValueRef address = memory_address(g, memory, at->index);
    if (at->lanes == 1 || memory_is_contiguous(memory, at->axis)) {
        memory_store_at(g, address, memory->elem, value);
        return;
    }
    for (int lane = 0; lane < at->lanes; lane++) {
        memory_store_at(g, address, memory->elem, emit_slice(g->e, value, lane, 1, NULL));
        address = next_lane(g, memory, at->axis, address);
    }
}

void memory_prefetch(Gen *g, LLVMValueRef address, CacheLevel level) {
    Emitter *e = g->e;
    LLVMValueRef for_reading = emit_i32(e, 0), data_cache = emit_i32(e, 1);
    LLVMValueRef args[] = {address, for_reading, emit_i32(e, level), data_cache};
    emit_intrinsic(e, "llvm.prefetch", &e->pointer, 1, args, 4);
}
