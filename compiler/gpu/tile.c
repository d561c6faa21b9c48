#include "compiler/gpu/tile.h"

#include <math.h>

#include "compiler/gpu/convert.h"
#include "compiler/gpu/resident.h"
#include "compiler/ir/axes.h"

static Tile repeated(Gpu *g, const IrValue *scalar, const Layout *layout) {
    Tile tile = tile_new(g, layout, scalar->type.elem);
    for (int reg = 0; reg < layout_registers(layout); reg++)
        tile.regs[reg] = g->scalars.values[scalar->id];
    return tile;
}

static Tile iota(Gpu *g, const IrOp *op, const Layout *layout) {
    Tile tile = tile_new(g, layout, ELEM_I32);
    for (int reg = 0; reg < layout_registers(layout); reg++)
        tile.regs[reg] =
            gpu_coordinate(g, layout, reg, axis_mask(&ir_result(op)->type, op->attr.axis));
    return tile;
}

static Tile through_view(Gpu *g, const IrOp *view, const Layout *layout) {
    Layout inner = layout_through_view(layout, view);
    Tile source = tile_in(g, ir_operand(view, 0), &inner);
    uint32_t repeats = 0;
    for (int axis = 0; axis < ir_result(view)->type.rank; axis++)
        repeats |= axes_source(view, axis) < 0 ? axis_mask(&ir_result(view)->type, axis) : 0;
    /* The registers that remain keep their order. */
    Layout remaining = layout_without(layout, repeats);
    Tile tile = tile_new(g, layout, source.elem);
    for (int reg = 0; reg < layout_registers(layout); reg++)
        tile.regs[reg] = source.regs[layout_register(&remaining, layout_flat(layout, reg))];
    return tile;
}

static LLVMValueRef approximate(Gpu *g, Opcode code, LLVMValueRef x) {
    if (code != OP_EXP)
        return g->vendor->approximate(g->e, code, x);
    x = LLVMBuildFMul(g->e->builder, x, LLVMConstReal(LLVMTypeOf(x), (float)M_LOG2E), "");
    return g->vendor->approximate(g->e, OP_EXP2, x);
}

static LLVMValueRef apply_once(Gpu *g, const IrOp *op, LLVMValueRef *operands) {
    bool may_approximate = g->kernel->hints.tensorcore != MATRIX_OFF && op->operands.count == 1 &&
                           op->attr.rounding == ROUNDING_RINT &&
                           ir_operand(op, 0)->type.elem == ELEM_F32;
    LLVMValueRef rough = may_approximate ? approximate(g, op->code, operands[0]) : NULL;
    return rough ? rough : scalars_apply(&g->scalars, op, operands);
}

void tile_apply_piece(Gpu *g, const IrOp *op, const Tile *operands, Piece piece, Tile *result) {
    for (int reg = 0; reg < layout_registers(&result->layout); reg++) {
        if (!piece_has(piece, &result->layout, reg))
            continue;
        LLVMValueRef elements[IR_MOST_INPUTS] = {0};
        for (int i = 0; i < op->operands.count; i++)
            elements[i] = operands[i].regs[reg];
        result->regs[reg] = apply_once(g, op, elements);
    }
}

Tile tile_apply(Gpu *g, const IrOp *op, const Layout *layout) {
    Tile operands[IR_MOST_INPUTS], tile = tile_new(g, layout, ir_result(op)->type.elem);
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = tile_in(g, ir_operand(op, i), layout);
    tile_apply_piece(g, op, operands, (Piece){0}, &tile);
    return tile;
}

static Layout made_known(const Layout *layout) {
    Layout known = *layout;
    known.opaque = false;
    return known;
}

static Tile compute_virtual(Gpu *g, const IrOp *op, const Layout *layout) {
    if (op->code == OP_IOTA)
        return iota(g, op, layout);
    return ir_has(op, TRAIT_ELEMENTWISE) ? tile_apply(g, op, layout) : through_view(g, op, layout);
}

Tile tile_in(Gpu *g, const IrValue *value, const Layout *layout) {
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    if (scalar)
        return repeated(g, scalar, layout);
    Layout known = made_known(layout);
    const SharedTile *home = resident_home(g, value);
    Tile tile = home ? resident_read(g, home, &known)
                : g->assignment.is_virtual[value->id]
                    ? compute_virtual(g, value->op, &known)
                    : (Tile){*gpu_layout(g, value), value->type.elem, g->regs[value->id]};
    return convert_layout(g, &tile, layout);
}

Tile tile_known(Gpu *g, const IrValue *value) {
    Layout known = made_known(gpu_layout(g, value));
    return tile_in(g, value, &known);
}

void tile_define(Gpu *g, const IrValue *value, const Tile *tile) {
    const SharedTile *home = resident_settle(g, value, NULL);
    if (home) {
        Layout known = made_known(&tile->layout);
        Tile plain = convert_layout(g, tile, &known);
        resident_write(g, home, &plain);
    } else if (value->type.rank == 0) {
        g->scalars.values[value->id] = tile->regs[0];
    } else {
        g->regs[value->id] = convert_layout(g, tile, gpu_layout(g, value)).regs;
    }
}

Tile tile_neutralise(Gpu *g, const Tile *tile, uint32_t mask, int64_t extent,
                     LLVMValueRef neutral) {
    Tile result = tile_new(g, &tile->layout, tile->elem);
    for (int reg = 0; reg < layout_registers(&tile->layout); reg++)
        result.regs[reg] = emit_choose(g->e, gpu_within(g, &tile->layout, reg, mask, extent),
                                       tile->regs[reg], neutral);
    return result;
}
