#include "compiler/gpu/shared.h"

#include <sys/param.h>

static int alignment_of(const Placement *placement) {
    return MAX(placement->alignment, BANK_LINE_BYTES);
}

int64_t shared_buffer_bytes(const Placement *placement, ElemType elem) {
    return roundup(placement->elements * elem_bytes(elem), alignment_of(placement));
}

static int64_t first_fit(const Gpu *g, int64_t bytes, int alignment) {
    int64_t start = 0;
    for (bool moved = true; moved;) {
        moved = false;
        vec_each (region, &g->regions) {
            if (start < region->start + region->bytes && region->start < start + bytes) {
                start = roundup(region->start + region->bytes, alignment);
                moved = true;
            }
        }
    }
    return start;
}

SharedTile shared_take(Gpu *g, const Placement *placement, ElemType elem, int buffers,
                       const IrOp *until) {
    int64_t bytes = buffers * shared_buffer_bytes(placement, elem);
    int64_t start = first_fit(g, bytes, alignment_of(placement));
    g->shared_alignment = MAX(g->shared_alignment, alignment_of(placement));
    vec_push(g->arena, &g->regions, {start, bytes, until});
    g->shared_bytes = MAX(g->shared_bytes, start + bytes);
    return (SharedTile){*placement, elem, start, bytes,
                        emit_offset(g->e, g->shared, emit_i32(g->e, (int32_t)start), 1)};
}

static void release_where(Gpu *g, const IrOp *until, int64_t start) {
    int kept = 0;
    vec_each (region, &g->regions)
        if (until ? region->until != until : region->start != start)
            g->regions.items[kept++] = *region;
    g->regions.count = kept;
}

void shared_release(Gpu *g, const IrOp *op) {
    release_where(g, op, -1);
}

void shared_give_back(Gpu *g, const SharedTile *tile) {
    release_where(g, NULL, tile->start);
}

Access shared_footprint(const SharedTile *tile, bool writes) {
    return (Access){PLACE_SHARED, tile->start, tile->start + tile->bytes, writes};
}

void shared_access(Gpu *g, const SharedTile *tile, bool writes) {
    gpu_access(g, shared_footprint(tile, writes));
}

static Cursor cursor_through(Gpu *g, const BitMap *map, LLVMValueRef input) {
    Cursor cursor = {.offset = gpu_map(g, map, input)};
    for (int bit = 0; bit < TILE_MAX_BITS; bit++)
        cursor.bits |= map->images[bit];
    return cursor;
}

Cursor shared_cursor(Gpu *g, const SharedTile *tile, const Layout *layout) {
    BitMap map = layout_thread_map(layout, &tile->placement.offsets);
    return cursor_through(g, &map, g->thread);
}

Cursor shared_advance(Gpu *g, const SharedTile *tile, Cursor cursor, LLVMValueRef flat,
                      uint32_t mask) {
    BitMap map = tile->placement.offsets;
    for (int bit = 0; bit < TILE_MAX_BITS; bit++)
        map.images[bit] *= mask >> bit & 1;
    Cursor more = cursor_through(g, &map, flat);
    return (Cursor){
        LLVMBuildBinOp(g->e->builder, map.adds ? LLVMAdd : LLVMXor, cursor.offset, more.offset, ""),
        cursor.bits | more.bits};
}

/* Only bits that the cursor may have need an XOR. The rest become the instruction's own offset, so
 * a few address registers serve a whole tile. */
LLVMValueRef shared_address(Gpu *g, const SharedTile *tile, Cursor cursor, uint32_t flat) {
    Emitter *e = g->e;
    uint32_t offset = bitmap_apply(&tile->placement.offsets, flat);
    uint32_t mixed = tile->placement.offsets.adds ? 0 : offset & cursor.bits;
    LLVMValueRef varying = LLVMBuildXor(e->builder, cursor.offset, emit_i32(e, (int32_t)mixed), "");
    int size = elem_bytes(tile->elem);
    return emit_offset(e, emit_offset(e, tile->base, varying, size),
                       emit_i32(e, (int32_t)(offset ^ mixed)), size);
}

/* The flat indices, from a register's own, of the elements that one access can move with it. */
typedef struct Vector {
    int count;
    uint32_t bits, flats[WIDEST_ACCESS_BYTES];
} Vector;

static Vector vector_of(const SharedTile *tile, const Layout *layout) {
    const uint32_t *images = tile->placement.offsets.images;
    Vector vector = {.count = 1};
    while (vector.count * elem_bytes(tile->elem) < WIDEST_ACCESS_BYTES) {
        uint32_t touching = 0;
        for (int bit = 0; bit < TILE_MAX_BITS; bit++)
            touching |= images[bit] & vector.count ? 1u << bit : 0;
        if (__builtin_popcount(touching) != 1 ||
            !(touching & layout_bits(layout, LEVEL_REGISTER)) ||
            images[__builtin_ctz(touching)] != (uint32_t)vector.count)
            break;
        for (int i = 0; i < vector.count; i++)
            vector.flats[vector.count + i] = vector.flats[i] | touching;
        vector.bits |= touching;
        vector.count *= 2;
    }
    return vector;
}

void shared_write(Gpu *g, const SharedTile *tile, const Tile *from) {
    const Layout *layout = &from->layout;
    Vector vector = vector_of(tile, layout);
    Cursor cursor = shared_cursor(g, tile, layout);
    LLVMBasicBlockRef written = emit_if(g->e, gpu_is_owner(g, layout));
    for (int reg = 0; reg < layout_registers(layout); reg++) {
        uint32_t flat = layout_flat(layout, reg);
        if (flat & vector.bits)
            continue;
        LLVMValueRef values[WIDEST_ACCESS_BYTES];
        for (int i = 0; i < vector.count; i++)
            values[i] = from->regs[layout_register(layout, flat | vector.flats[i])];
        LLVMValueRef packed = gpu_pack(g, values, vector.count, tile->elem);
        LLVMSetAlignment(
            LLVMBuildStore(g->e->builder, packed, shared_address(g, tile, cursor, flat)),
            vector.count * elem_bytes(tile->elem));
    }
    emit_fall_into(g->e, written);
}

Tile shared_read(Gpu *g, const SharedTile *tile, const Layout *layout, Cursor cursor,
                 uint32_t first) {
    Tile to = tile_new(g, layout, tile->elem);
    Vector vector = vector_of(tile, layout);
    for (int reg = 0; reg < layout_registers(layout); reg++) {
        uint32_t flat = layout_flat(layout, reg);
        if (flat & vector.bits)
            continue;
        LLVMValueRef packed =
            LLVMBuildLoad2(g->e->builder, access_type(g->e, tile->elem, vector.count),
                           shared_address(g, tile, cursor, first | flat), "");
        LLVMSetAlignment(packed, vector.count * elem_bytes(tile->elem));
        LLVMValueRef values[WIDEST_ACCESS_BYTES];
        gpu_unpack(g, packed, vector.count, tile->elem, values);
        for (int i = 0; i < vector.count; i++)
            to.regs[layout_register(layout, flat | vector.flats[i])] = values[i];
    }
    return to;
}
