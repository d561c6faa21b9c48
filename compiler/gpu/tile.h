/* tile.h: IR values as registers. */
#pragma once
#include "compiler/gpu/gen.h"

/* A scalar or a tile in the given layout, converting or computing it if need be. */
Tile tile_in(Gpu *g, const IrValue *value, const Layout *layout);
/* In its own layout, but never an opaque one. */
Tile tile_known(Gpu *g, const IrValue *value);
/* Makes a tile, in any layout, the contents of a value. */
void tile_define(Gpu *g, const IrValue *value, const Tile *tile);
/* An element-wise op on tiles. */
Tile tile_apply(Gpu *g, const IrOp *op, const Layout *layout);
/* The same on operands in the layout of `result`, of which it sets one piece. */
void tile_apply_piece(Gpu *g, const IrOp *op, const Tile *operands, Piece piece, Tile *result);
/* Replaces what lies at or past `extent`, along the bits `mask` of the flat index. */
Tile tile_neutralise(Gpu *g, const Tile *tile, uint32_t mask, int64_t extent, LLVMValueRef neutral);
