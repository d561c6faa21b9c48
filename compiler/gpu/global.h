/* global.h: loads and stores of tensors.
 *
 * A thread moves its neighbouring elements as one vector of up to 16 bytes, under one predicate.
 * That is right when every vector is aligned, and so wholly inside or wholly outside the bounds.
 * Where that cannot be proved, the block checks it once, and else moves single elements. Tensors
 * start at multiples of 16 bytes. */
#pragma once
#include "compiler/gpu/shared.h"

Tile global_load(Gpu *g, const IrOp *load, const Layout *layout);
/* Sets one piece of the tile, which must cut no vector. */
void global_load_piece(Gpu *g, const IrOp *load, Piece piece, const Tile *tile);
void global_store(Gpu *g, const IrOp *store);
/* Starts an OP_LOAD into shared memory, with zeros in the padding. The caller reports the write,
 * commits the copies and waits for them. */
void global_copy(Gpu *g, const IrOp *load, const SharedTile *to);
