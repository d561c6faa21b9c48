#include "compiler/gpu/fold.h"

#include "compiler/gpu/convert.h"
#include "compiler/gpu/tile.h"

/* A tile's two halves along one bit, each held by every thread that held either. */
typedef struct Halves {
    Tile lower, upper;
} Halves;

static LLVMValueRef shuffle(Gpu *g, LLVMValueRef value, ElemType elem, int lanes) {
    Emitter *e = g->e;
    LLVMBuilderRef b = e->builder;
    if (elem_bytes(elem) == 8) {
        LLVMValueRef words[2];
        gpu_unpack(g, value, 2, ELEM_I32, words);
        for (int i = 0; i < 2; i++)
            words[i] = g->vendor->shuffle_xor(e, words[i], lanes);
        return LLVMBuildBitCast(b, gpu_pack(g, words, 2, ELEM_I32), LLVMTypeOf(value), "");
    }
    LLVMValueRef word =
        g->vendor->shuffle_xor(e, LLVMBuildZExtOrBitCast(b, value, e->i32, ""), lanes);
    return LLVMBuildTruncOrBitCast(b, word, LLVMTypeOf(value), "");
}

/* Moves warp bits into the registers, so that each warp has what all of them had. */
static Tile gather_warps(Gpu *g, const Tile *tile, uint32_t bits) {
    bits &= layout_bits(&tile->layout, LEVEL_WARP);
    Layout layout = layout_without(&tile->layout, bits);
    for (; bits; bits &= bits - 1)
        layout_add(&layout, LEVEL_REGISTER, bits & -bits);
    return convert_layout(g, tile, &layout);
}

static LLVMValueRef is_upper(Gpu *g, const Layout *layout, int reg, uint32_t bit) {
    return LLVMBuildIsNotNull(g->e->builder, gpu_coordinate(g, layout, reg, bit), "");
}

/* Unless `ordered`, the halves of a lane bit are a thread's own and its partner's. */
static Halves split(Gpu *g, const Tile *whole, uint32_t bit, bool ordered) {
    Tile tile = gather_warps(g, whole, bit);
    Layout layout = layout_without(&tile.layout, bit);
    Halves halves = {tile_new(g, &layout, tile.elem), tile_new(g, &layout, tile.elem)};
    int lanes = 0;
    for (int i = 0; i < tile.layout.n_bits[LEVEL_LANE]; i++)
        lanes |= tile.layout.columns[LEVEL_LANE][i] == bit ? 1 << i : 0;
    for (int reg = 0; reg < layout_registers(&layout); reg++) {
        uint32_t flat = layout_flat(&layout, reg);
        LLVMValueRef own = tile.regs[layout_register(&tile.layout, flat)];
        LLVMValueRef other = lanes ? shuffle(g, own, tile.elem, lanes)
                                   : tile.regs[layout_register(&tile.layout, flat | bit)];
        LLVMValueRef swapped =
            lanes && ordered ? is_upper(g, &tile.layout, 0, bit) : LLVMConstNull(g->e->i1);
        halves.lower.regs[reg] = emit_choose(g->e, swapped, other, own);
        halves.upper.regs[reg] = emit_choose(g->e, swapped, own, other);
    }
    return halves;
}

/* A sum is kept from fusing with a product before it. Two lanes would fuse different products,
 * round differently, and could then disagree about a branch. */
static LLVMValueRef combine(Gpu *g, const IrOp *op, LLVMValueRef x, LLVMValueRef y,
                            bool across_lanes) {
    LLVMValueRef result = scalars_combine(&g->scalars, op, x, y);
    if (across_lanes && LLVMIsAInstruction(result) && LLVMCanValueUseFastMathFlags(result))
        LLVMSetFastMathFlags(result, LLVMFastMathNone);
    return result;
}

static Tile combine_tiles(Gpu *g, const IrOp *op, const Tile *x, const Tile *y, bool across_lanes) {
    Tile result = tile_new(g, &x->layout, x->elem);
    for (int reg = 0; reg < layout_registers(&x->layout); reg++)
        result.regs[reg] = combine(g, op, x->regs[reg], y->regs[reg], across_lanes);
    return result;
}

static Tile operand_of(Gpu *g, const IrOp *op) {
    const IrValue *operand = ir_operand(op, 0);
    Tile tile = tile_known(g, operand);
    return tile_neutralise(g, &tile, axis_mask(&operand->type, op->attr.axis),
                           operand->type.extents[op->attr.axis],
                           scalars_operand(&g->scalars, op, 1));
}

static Tile reduce_level(Gpu *g, const IrOp *op, Tile tile, uint32_t axis, Level level) {
    for (uint32_t bits = axis & layout_bits(&tile.layout, level); bits; bits &= bits - 1) {
        Halves halves = split(g, &tile, bits & -bits, false);
        tile = combine_tiles(g, op, &halves.lower, &halves.upper, level == LEVEL_LANE);
    }
    return tile;
}

void gpu_reduce(Gpu *g, const IrOp *op) {
    uint32_t axis = axis_mask(&ir_operand(op, 0)->type, op->attr.axis);
    Tile tile = reduce_level(g, op, operand_of(g, op), axis, LEVEL_REGISTER);
    tile = reduce_level(g, op, tile, axis, LEVEL_LANE);
    tile = reduce_level(g, op, gather_warps(g, &tile, axis), axis, LEVEL_REGISTER);
    tile.layout = assign_reduced(&tile.layout, op);
    tile_define(g, ir_result(op), &tile);
}

/* After each bit, `totals` has the total of each run that the bits so far span, and `scanned` is
 * right within those runs. The later of two runs then takes in the earlier one's total. */
void gpu_scan(Gpu *g, const IrOp *op) {
    Tile scanned = operand_of(g, op), totals = scanned;
    const Layout *layout = &scanned.layout;
    for (uint32_t bits = axis_mask(&ir_operand(op, 0)->type, op->attr.axis); bits;
         bits &= bits - 1) {
        uint32_t bit = bits & -bits;
        Halves halves = split(g, &totals, bit, true);
        const Tile *earlier = op->attr.reverse ? &halves.upper : &halves.lower;
        const Tile *later = op->attr.reverse ? &halves.lower : &halves.upper;
        totals = combine_tiles(g, op, earlier, later, false);
        for (int reg = 0; reg < layout_registers(layout); reg++) {
            LLVMValueRef is_later = is_upper(g, layout, reg, bit);
            if (op->attr.reverse)
                is_later = LLVMBuildNot(g->e->builder, is_later, "");
            if (LLVMIsNull(is_later))
                continue;
            LLVMValueRef before =
                earlier->regs[layout_register(&earlier->layout, layout_flat(layout, reg))];
            scanned.regs[reg] =
                emit_choose(g->e, is_later, combine(g, op, before, scanned.regs[reg], false),
                            scanned.regs[reg]);
        }
    }
    tile_define(g, ir_result(op), &scanned);
}
