#include "compiler/gpu/gen.h"

Tile tile_new(Gpu *g, const Layout *layout, ElemType elem) {
    return (Tile){*layout, elem, arena_array(g->arena, LLVMValueRef, layout_registers(layout))};
}

Tile tile_part(Gpu *g, const Tile *whole, const Layout *layout, uint32_t fixed) {
    Tile part = tile_new(g, layout, whole->elem);
    for (int reg = 0; reg < layout_registers(layout); reg++)
        part.regs[reg] =
            whole->regs[layout_register(&whole->layout, layout_flat(layout, reg) | fixed)];
    return part;
}

/* All the bits that move by one distance move together, so a run of bits costs a mask and a shift.
 */
LLVMValueRef gpu_map(Gpu *g, const BitMap *map, LLVMValueRef input) {
    Emitter *e = g->e;
    LLVMValueRef output = emit_i32(e, 0);
    for (int distance = 1 - TILE_MAX_BITS; distance < TILE_MAX_BITS; distance++) {
        uint32_t moving = 0;
        for (int bit = 0; bit < TILE_MAX_BITS; bit++)
            if (bit + distance >= 0 && bit + distance < TILE_MAX_BITS)
                moving |= (map->images[bit] >> (bit + distance) & 1) << bit;
        if (!moving)
            continue;
        LLVMValueRef part = LLVMBuildAnd(e->builder, input, emit_i32(e, (int32_t)moving), "");
        part = LLVMBuildBinOp(e->builder, distance < 0 ? LLVMLShr : LLVMShl, part,
                              emit_i32(e, __builtin_abs(distance)), "");
        output = LLVMIsNull(output)
                     ? part
                     : LLVMBuildBinOp(e->builder, map->adds ? LLVMAdd : LLVMXor, output, part, "");
    }
    return output;
}

LLVMValueRef gpu_coordinate(Gpu *g, const Layout *layout, int reg, uint32_t mask) {
    if (!mask)
        return emit_i32(g->e, 0);
    int shift = __builtin_ctz(mask);
    BitMap map = layout_thread_map(layout, NULL);
    for (int bit = 0; bit < TILE_MAX_BITS; bit++)
        map.images[bit] = (map.images[bit] & mask) >> shift;
    return emit_add(g->e, gpu_map(g, &map, g->thread),
                    emit_i32(g->e, (int32_t)((layout_flat(layout, reg) & mask) >> shift)));
}

LLVMValueRef gpu_within(Gpu *g, const Layout *layout, int reg, uint32_t mask, int64_t extent) {
    int shift = mask ? __builtin_ctz(mask) : 0;
    uint32_t least = layout_flat(layout, reg) & mask;
    uint32_t most = least | (mask & ~layout_bits(layout, LEVEL_REGISTER));
    if (most >> shift < extent || least >> shift >= extent)
        return LLVMConstInt(g->e->i1, most >> shift < extent, false);
    return emit_compare(g->e, LLVMIntULT, gpu_coordinate(g, layout, reg, mask),
                        emit_i32(g->e, (int32_t)extent));
}

LLVMValueRef gpu_is_real(Gpu *g, const Layout *layout, int reg, const IrType *type) {
    LLVMValueRef real = LLVMConstAllOnes(g->e->i1);
    for (int axis = 0; axis < type->rank; axis++)
        real = emit_both(g->e, real,
                         gpu_within(g, layout, reg, axis_mask(type, axis), type->extents[axis]));
    return real;
}

LLVMValueRef gpu_is_owner(Gpu *g, const Layout *layout) {
    Emitter *e = g->e;
    uint32_t copies = layout_copy_bits(layout);
    if (!copies)
        return LLVMConstAllOnes(e->i1);
    return LLVMBuildIsNull(
        e->builder, LLVMBuildAnd(e->builder, g->thread, emit_i32(e, (int32_t)copies), ""), "");
}

LLVMValueRef gpu_is_first_lane(Gpu *g) {
    LLVMValueRef lanes = emit_i32(g->e, (1 << g->crew.lane_bits) - 1);
    return LLVMBuildIsNull(g->e->builder, LLVMBuildAnd(g->e->builder, g->thread, lanes, ""), "");
}

void gpu_barrier(Gpu *g) {
    g->vendor->barrier(g->e, crew_threads(g->crew));
    hazards_barrier(&g->hazards);
}

void gpu_shared_barrier(Gpu *g) {
    if (!g->vendor->shared_barrier) {
        gpu_barrier(g);
        return;
    }
    g->vendor->shared_barrier(g->e);
    hazards_shared_barrier(&g->hazards);
}

void gpu_access(Gpu *g, Access access) {
    if (hazards_conflict(&g->hazards, access))
        (access.place == PLACE_SHARED ? gpu_shared_barrier : gpu_barrier)(g);
    hazards_record(&g->hazards, access);
}

void gpu_access_tensor(Gpu *g, int tensor, bool writes) {
    if (g->kernel->plan.params.items[tensor].written)
        gpu_access(g, (Access){.place = tensor, .writes = writes});
}

/* The vector that gpu_unpack() took exactly these from, or NULL. LLVM finds it too, but too late to
 * keep it whole where paths join. */
static LLVMValueRef unpacked_from(const LLVMValueRef *regs, int count) {
    LLVMValueRef vector = NULL;
    for (int i = 0; i < count; i++) {
        if (!LLVMIsAExtractElementInst(regs[i]) ||
            emit_known(LLVMGetOperand(regs[i], 1), -1) != i ||
            (vector && vector != LLVMGetOperand(regs[i], 0)))
            return NULL;
        vector = LLVMGetOperand(regs[i], 0);
    }
    return emit_lanes(vector) == count ? vector : NULL;
}

LLVMValueRef gpu_pack(Gpu *g, const LLVMValueRef *regs, int count, ElemType elem) {
    Emitter *e = g->e;
    if (count == 1)
        return access_encode(e, regs[0], elem);
    LLVMValueRef vector = unpacked_from(regs, count);
    if (vector)
        return vector;
    vector = LLVMGetPoison(access_type(e, elem, count));
    for (int i = 0; i < count; i++)
        vector = LLVMBuildInsertElement(e->builder, vector, access_encode(e, regs[i], elem),
                                        emit_i32(e, i), "");
    return vector;
}

void gpu_unpack(Gpu *g, LLVMValueRef packed, int count, ElemType elem, LLVMValueRef *ret_regs) {
    Emitter *e = g->e;
    packed = LLVMBuildBitCast(e->builder, packed, access_type(e, elem, count), "");
    for (int i = 0; i < count; i++) {
        LLVMValueRef raw =
            count == 1 ? packed : LLVMBuildExtractElement(e->builder, packed, emit_i32(e, i), "");
        ret_regs[i] = access_decode(e, raw, elem);
    }
}
