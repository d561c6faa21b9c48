/* Elements in memory; declared in gen.h. */
#include "compiler/cpu/gen.h"

/* One step for each axis, so that the outer ones can leave the inner loops. */
LLVMValueRef memory_address(Gen *g, const Memory *memory, const LLVMValueRef *index) {
    LLVMValueRef address = memory->base;
    for (int axis = 0; axis < memory->rank; axis++)
        address = emit_offset(g->e, address, emit_mul(g->e, index[axis], memory->strides[axis]),
                              elem_bytes(memory->elem));
    return address;
}

Memory memory_starting_at(Gen *g, const Memory *memory, const LLVMValueRef *index) {
    LLVMValueRef back[MAX_RANK];
    for (int axis = 0; axis < memory->rank; axis++)
        back[axis] = emit_sub(g->e, emit_i64(g->e, 0), index[axis]);
    Memory moved = *memory;
    moved.base = memory_address(g, memory, back);
    return moved;
}

LLVMValueRef memory_stride_bytes(Gen *g, const Memory *memory, int axis) {
    return emit_mul(g->e, memory->strides[axis], emit_i64(g->e, elem_bytes(memory->elem)));
}

bool memory_is_contiguous(const Memory *memory, int axis) {
    return emit_known(memory->strides[axis], 0) == 1;
}

static bool has_masks(const Gen *g, ElemType elem) {
    const Target *target = g->e->target;
    return target->vector_registers == 32 || (target->vector_bits == 256 && elem_bytes(elem) >= 4);
}

static LLVMValueRef access_masked(Gen *g, const char *intrinsic, LLVMTypeRef type,
                                  LLVMValueRef *args) {
    return emit_intrinsic(g->e, intrinsic, (LLVMTypeRef[]){type, g->e->pointer}, 2, args, 3);
}

/* Copies the lanes that exist between memory and a variable, one at a time. That is slow, but it
 * is little code for what happens once in a row. */
static void copy_lanes(Gen *g, const Memory *memory, const Point *at, LLVMValueRef variable,
                       bool to_variable) {
    Emitter *e = g->e;
    LLVMValueRef first = memory_address(g, memory, at->index);
    LLVMValueRef stride = memory_stride_bytes(g, memory, at->axis);
    Loop lane = emit_loop(e, emit_i64(e, 0), at->valid, 1);
    LLVMValueRef ends[] = {emit_offset(e, first, emit_mul(e, lane.index, stride), 1),
                           emit_offset(e, variable, lane.index, elem_bytes(memory->elem))};
    memory_store_at(g, ends[to_variable], memory->elem,
                    memory_load_at(g, ends[!to_variable], memory->elem, 1));
    emit_loop_end(e, &lane);
}

static LLVMValueRef load_some(Gen *g, const Memory *memory, const Point *at) {
    LLVMTypeRef type = access_type(g->e, memory->elem, at->lanes);
    if (memory_is_contiguous(memory, at->axis) && has_masks(g, memory->elem)) {
        LLVMValueRef args[] = {memory_address(g, memory, at->index), point_mask(g, at),
                               LLVMConstNull(type)};
        return access_decode(g->e, access_masked(g, "llvm.masked.load", type, args), memory->elem);
    }
    LLVMValueRef lanes = emit_variable_of(g->e, LLVMConstNull(type));
    copy_lanes(g, memory, at, lanes, true);
    return access_decode(g->e, emit_get(g->e, lanes), memory->elem);
}

static void store_some(Gen *g, const Memory *memory, const Point *at, LLVMValueRef value) {
    value = access_encode(g->e, value, memory->elem);
    if (memory_is_contiguous(memory, at->axis) && has_masks(g, memory->elem))
        access_masked(
            g, "llvm.masked.store", LLVMTypeOf(value),
            (LLVMValueRef[]){value, memory_address(g, memory, at->index), point_mask(g, at)});
    else
        copy_lanes(g, memory, at, emit_variable_of(g->e, value), false);
}

static LLVMValueRef next_lane(Gen *g, const Memory *memory, int axis, LLVMValueRef address) {
    return emit_offset(g->e, address, memory->strides[axis], elem_bytes(memory->elem));
}

LLVMValueRef memory_load(Gen *g, const Memory *memory, const Point *at) {
    if (at->valid)
        return load_some(g, memory, at);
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
    if (at->valid) {
        store_some(g, memory, at, value);
        return;
    }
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
