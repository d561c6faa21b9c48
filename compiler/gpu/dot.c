#include "compiler/gpu/dot.h"

#include <sys/param.h>

#include "compiler/gpu/global.h"
#include "compiler/gpu/tile.h"
#include "compiler/llvm/elementwise.h"

/* Straight-line FMAs lose nothing to a loop, but must fit the instruction cache. */
enum { MOST_UNROLLED_FMAS = 2048 };

static Tile converted(Gpu *g, const Tile *tile, ElemType elem) {
    Tile result = tile_new(g, &tile->layout, elem);
    for (int reg = 0; reg < layout_registers(&tile->layout); reg++)
        result.regs[reg] = emit_convert(g->e, tile->regs[reg], tile->elem, elem);
    return result;
}

/* In the type that is multiplied, and with zeros in the padding of K. */
static Tile as_factor(Gpu *g, const Tile *tile, ElemType elem, uint32_t depth_mask, int64_t depth) {
    Tile factor = converted(g, tile, elem);
    return tile_neutralise(g, &factor, depth_mask, depth, LLVMConstNull(emit_type(g->e, elem, 1)));
}

static Tile staged_elements(Gpu *g, const Stage *stage) {
    Tile tile = tile_known(g, stage->root);
    return as_factor(g, &tile, stage->elem, stage->depth_mask, stage->depth);
}

void gpu_relay_stage(Gpu *g, const Stage *stage) {
    Tile tile = staged_elements(g, stage);
    shared_write(g, stage->tile, &tile);
}

static void fill_stage(Gpu *g, Stage *stage) {
    Tile tile = stage->direct ? (Tile){0} : staged_elements(g, stage);
    stage->tile = arena_new(g->arena, SharedTile);
    *stage->tile = shared_take(g, &stage->placement, stage->elem, 1, stage->until);
    shared_access(g, stage->tile, true);
    if (stage->direct) {
        global_copy(g, stage->root->op, stage->tile);
        g->vendor->commit_copies(g->e);
        g->vendor->await_copies(g->e, 0);
        /* The copy may have brought a barrier of its own, before it began. */
        hazards_record(&g->hazards, shared_footprint(stage->tile, true));
    } else {
        shared_write(g, stage->tile, &tile);
    }
    if (stage->publish)
        stage->publish(g->e);
}

void gpu_fill_early_stages(Gpu *g, const IrValue *value) {
    for (Stage *stage = g->staging.stages[value->id]; stage; stage = stage->next)
        if (stage->early && stage->buffers == 1 && !stage->relayed && !stage->is_fed)
            fill_stage(g, stage);
}

uint32_t product_step_start(const Product *p, Side side, int64_t step) {
    const IrType *type = &ir_operand(p->op, side)->type;
    return (uint32_t)step << (p->tiling->step_bits + axis_shift(type, side == SIDE_LEFT));
}

static int repeats_of(const Tiling *tiling, Side side) {
    return layout_registers(&tiling->layouts[side]) >> tiling->fragment_bits[side];
}

static void fma_step(Gpu *g, Product *p, const Cursor *cursors, int64_t step) {
    const Tiling *tiling = p->tiling;
    Tile factors[2];
    for (Side side = 0; side < 2; side++) {
        factors[side] = shared_read(g, &p->staged[side], &tiling->layouts[side], cursors[side],
                                    product_step_start(p, side, step));
        factors[side] = converted(g, &factors[side], p->sums.elem);
    }
    int depth = 1 << tiling->step_bits, columns = repeats_of(tiling, SIDE_RIGHT);
    for (int k = 0; k < depth; k++)
        for (int reg = 0; reg < layout_registers(&p->sums.layout); reg++)
            p->sums.regs[reg] = emit_multiply_add(
                g->e, p->sums.elem, factors[SIDE_LEFT].regs[reg / columns * depth + k],
                factors[SIDE_RIGHT].regs[reg % columns * depth + k], p->sums.regs[reg]);
}

/* Runs `steps` steps, a power of two, in each trip of a loop over all of K. */
static void fma_loop(Gpu *g, Product *p, const Cursor *starts, int64_t steps) {
    Emitter *e = g->e;
    int count = layout_registers(&p->sums.layout);
    LLVMValueRef *variables = arena_array(g->arena, LLVMValueRef, count);
    for (int reg = 0; reg < count; reg++)
        variables[reg] = emit_variable_of(e, p->sums.regs[reg]);
    Loop loop = emit_loop(e, emit_i64(e, 0), emit_i64(e, p->steps), steps);
    Cursor cursors[2];
    for (Side side = 0; side < 2; side++) {
        LLVMValueRef step = LLVMBuildTrunc(e->builder, loop.index, e->i32, "");
        LLVMValueRef flat = emit_mul(e, step, emit_i32(e, (int32_t)product_step_start(p, side, 1)));
        uint32_t mask = product_step_start(p, side, (INT64_C(1) << bits_for(p->steps)) - steps);
        cursors[side] = shared_advance(g, &p->staged[side], starts[side], flat, mask);
    }
    for (int reg = 0; reg < count; reg++)
        p->sums.regs[reg] = emit_get(e, variables[reg]);
    for (int64_t step = 0; step < steps; step++)
        fma_step(g, p, cursors, step);
    for (int reg = 0; reg < count; reg++)
        emit_set(e, variables[reg], p->sums.regs[reg]);
    emit_loop_end(e, &loop);
    for (int reg = 0; reg < count; reg++)
        p->sums.regs[reg] = emit_get(e, variables[reg]);
}

static void multiply_with_fma(Gpu *g, Product *p) {
    Cursor cursors[2];
    for (Side side = 0; side < 2; side++)
        cursors[side] = shared_cursor(g, &p->staged[side], &p->tiling->layouts[side]);
    int64_t most_steps =
        MAX(MOST_UNROLLED_FMAS / layout_registers(&p->sums.layout) >> p->tiling->step_bits, 1);
    if (p->steps > most_steps) {
        fma_loop(g, p, cursors, MAX(most_steps / 2, 1));
        return;
    }
    for (int64_t step = 0; step < p->steps; step++)
        fma_step(g, p, cursors, step);
}

static int pack_words(Gpu *g, const LLVMValueRef *regs, int count, ElemType elem,
                      LLVMValueRef *ret_words) {
    int bytes = elem_bytes(elem), elements = howmany(4, bytes), words = howmany(bytes, 4);
    for (int i = 0; i < count / elements; i++)
        gpu_unpack(g, gpu_pack(g, regs + i * elements, elements, elem), words, ELEM_I32,
                   ret_words + i * words);
    return count * bytes / 4;
}

int product_fetch_words(Gpu *g, const Product *p, Side side, int64_t step, LLVMValueRef *words) {
    const Layout *layout = &p->tiling->layouts[side];
    const SharedTile *staged = &p->staged[side];
    int count = layout_registers(layout);
    if (side == SIDE_LEFT && p->left.regs)
        return pack_words(g, p->left.regs + step * count, count, p->left.elem, words);
    if (p->tiling->unit->read)
        return p->tiling->unit->read(g, side, staged, layout, product_step_start(p, side, step),
                                     words);
    Tile own = shared_read(g, staged, layout, shared_cursor(g, staged, layout),
                           product_step_start(p, side, step));
    return pack_words(g, own.regs, count, own.elem, words);
}

static void multiply_on_unit(Gpu *g, Product *p) {
    const Tiling *tiling = p->tiling;
    Words all[2];
    for (Side side = 0; side < 2; side++)
        all[side] = (Words){
            tiling->elems[side], shared_is_row_major(&p->staged[side]),
            arena_array(g->arena, LLVMValueRef, 2 * layout_registers(&tiling->layouts[side]))};
    int rows = repeats_of(tiling, SIDE_LEFT), columns = repeats_of(tiling, SIDE_RIGHT);
    for (int64_t step = 0; step < p->steps; step++) {
        int left_words = product_fetch_words(g, p, SIDE_LEFT, step, all[SIDE_LEFT].items) / rows;
        int right_words =
            product_fetch_words(g, p, SIDE_RIGHT, step, all[SIDE_RIGHT].items) / columns;
        for (int i = 0; i < rows * columns; i++) {
            Words left = all[SIDE_LEFT], right = all[SIDE_RIGHT];
            left.items += i / columns * left_words;
            right.items += i % columns * right_words;
            tiling->unit->multiply(g, left, right,
                                   p->sums.regs + (i << tiling->fragment_bits[SIDE_SUMS]));
        }
    }
}

static void prepare_factor(Gpu *g, Product *p, Side side) {
    const StagedFactor *factor = &g->staging.factors[p->op->id][side];
    const IrValue *value = ir_operand(p->op, side);
    if (!factor->stage) {
        Layout layout = tiling_whole_left(p->tiling, &value->type);
        Tile tile = tile_in(g, value, &layout);
        p->left = as_factor(g, &tile, p->tiling->elems[side], axis_mask(&value->type, 1),
                            value->type.extents[1]);
        return;
    }
    if (!factor->stage->early)
        fill_stage(g, factor->stage);
    p->staged[side] = *factor->stage->tile;
    p->staged[side].placement = factor->placement;
}

void gpu_dot(Gpu *g, const IrOp *op) {
    const Tiling *tiling = g->assignment.tilings[op->id];
    Product p = {.op = op, .tiling = tiling};
    p.steps = howmany(ir_operand(op, 0)->type.extents[1], 1 << tiling->step_bits);
    Layout layout = tiling->layouts[SIDE_SUMS];
    layout.opaque = tiling->unit && tiling->unit->opaque;
    p.sums = tile_in(g, ir_operand(op, 2), &layout);
    for (Side side = 0; side < 2; side++)
        prepare_factor(g, &p, side);
    for (Side side = 0; side < 2; side++)
        if (p.staged[side].base)
            shared_access(g, &p.staged[side], false);
    /* If the second needed a barrier, that has made the first be forgotten. */
    if (p.staged[SIDE_LEFT].base)
        shared_access(g, &p.staged[SIDE_LEFT], false);

    if (tiling->unit && tiling->unit->multiply_all)
        tiling->unit->multiply_all(g, &p);
    else if (tiling->unit)
        multiply_on_unit(g, &p);
    else
        multiply_with_fma(g, &p);
    tile_define(g, ir_result(op), &p.sums);
}
