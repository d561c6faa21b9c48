#include "compiler/gpu/convert.h"

#include <assert.h>

#include "compiler/gpu/shared.h"

/* A larger tile passes through in rounds, as far as the two layouts allow. */
enum { MOST_BYTES_PER_ROUND = 16 << 10 };

static void put_part(Tile *whole, const Tile *part, uint32_t fixed) {
    for (int reg = 0; reg < layout_registers(&part->layout); reg++)
        whole->regs[layout_register(&whole->layout, layout_flat(&part->layout, reg) | fixed)] =
            part->regs[reg];
}

/* Bits that are in registers on both sides can pick the round. */
static uint32_t round_bits(const Tile *tile, const Layout *to) {
    uint32_t common = layout_bits(&tile->layout, LEVEL_REGISTER) & layout_bits(to, LEVEL_REGISTER);
    int64_t bytes = elem_bytes(tile->elem);
    for (Level level = 0; level < LEVEL_COUNT; level++)
        bytes <<= __builtin_popcount(layout_bits(&tile->layout, level));
    uint32_t rounds = 0;
    for (; common & ~rounds && bytes > MOST_BYTES_PER_ROUND; bytes /= 2)
        rounds |= 1u << (31 - __builtin_clz(common & ~rounds));
    return rounds;
}

Tile convert_from_owners(Gpu *g, const Tile *tile, const Layout *to) {
    uint32_t rounds = round_bits(tile, to), round = 0;
    Layout writer = layout_without(&tile->layout, rounds), reader = layout_without(to, rounds);
    Placement placement =
        banks_for_exchange(&g->e->target->banks, &writer, &reader, elem_bytes(tile->elem));
    SharedTile shared = shared_take(g, &placement, tile->elem, 1, g->op);
    Tile result = tile_new(g, to, tile->elem);
    do {
        Tile part = tile_part(g, tile, &writer, round);
        shared_access(g, &shared, true);
        shared_write(g, &shared, &part);
        shared_access(g, &shared, false);
        part = shared_read(g, &shared, &reader, shared_cursor(g, &shared, &reader), 0);
        put_part(&result, &part, round);
    } while ((round = layout_next_subset(round, rounds)));
    shared_give_back(g, &shared);
    return result;
}

/* Each warp's block of an opaque unit, as dense rows of its own. */
static Placement place_blocks(const Layout *fragment) {
    uint32_t inside = layout_bits(fragment, LEVEL_REGISTER) | layout_bits(fragment, LEVEL_LANE);
    uint32_t groups[] = {inside, layout_bits(fragment, LEVEL_WARP)};
    Placement placement = {.elements = 1};
    for (int group = 0; group < 2; group++) {
        for (int bit = 0; bit < TILE_MAX_BITS; bit++) {
            if (groups[group] >> bit & 1) {
                placement.offsets.images[bit] = (uint32_t)placement.elements;
                placement.elements *= 2;
            }
        }
    }
    return placement;
}

static const Tiling *opaque_tiling(const Gpu *g) {
    for (int id = 0;; id++) {
        assert(id < g->kernel->n_ops);
        const Tiling *tiling = g->assignment.tilings[id];
        if (tiling && tiling->unit && tiling->unit->opaque)
            return tiling;
    }
}

/* Between an opaque layout and the known one with the same columns, a fragment at a time. */
static Tile flip_opaque(Gpu *g, const Tile *tile) {
    const Tiling *tiling = opaque_tiling(g);
    Tile result = tile_new(g, &tile->layout, tile->elem), fragment = *tile;
    result.layout.opaque = !tile->layout.opaque;
    fragment.layout.n_bits[LEVEL_REGISTER] = tiling->fragment_bits[SIDE_SUMS];
    Layout warps = layout_without(&fragment.layout, ~layout_bits(&fragment.layout, LEVEL_WARP));
    Placement placement = place_blocks(&fragment.layout);
    SharedTile shared = shared_take(g, &placement, tile->elem, 1, g->op);
    LLVMValueRef block = shared_address(g, &shared, shared_cursor(g, &shared, &warps), 0);

    int count = layout_registers(&fragment.layout);
    for (int first = 0; first < layout_registers(&tile->layout); first += count) {
        fragment.regs = tile->regs + first;
        shared_access(g, &shared, true);
        if (result.layout.opaque) {
            shared_write(g, &shared, &fragment);
            shared_access(g, &shared, false);
            tiling->unit->load_sums(g, block, result.regs + first);
            continue;
        }
        LLVMBasicBlockRef stored = emit_if(g->e, gpu_is_owner(g, &fragment.layout));
        tiling->unit->store_sums(g, block, fragment.regs);
        emit_fall_into(g->e, stored);
        shared_access(g, &shared, false);
        Tile read = shared_read(g, &shared, &fragment.layout,
                                shared_cursor(g, &shared, &fragment.layout), 0);
        for (int reg = 0; reg < count; reg++)
            result.regs[first + reg] = read.regs[reg];
    }
    shared_give_back(g, &shared);
    return result;
}

Tile convert_layout(Gpu *g, const Tile *tile, const Layout *to) {
    bool stays = layout_same_threads(&tile->layout, to);
    if (stays && tile->layout.opaque == to->opaque)
        return tile_part(g, tile, to, 0);
    if (tile->layout.opaque) {
        Tile known = flip_opaque(g, tile);
        return convert_layout(g, &known, to);
    }
    if (!to->opaque)
        return convert_from_owners(g, tile, to);
    Layout known = *to;
    known.opaque = false;
    Tile converted = convert_layout(g, tile, &known);
    return flip_opaque(g, &converted);
}
