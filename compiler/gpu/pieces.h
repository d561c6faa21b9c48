/* pieces.h: large loads, and the element-wise ops on them, a piece of the tile at a time.
 *
 * In `sum + C[...]`, each of the two tiles may take half of a thread's registers. Written op by op,
 * both would be whole at once, and spill. So such a load *waits*, and the element-wise ops that
 * follow from it join it. When anything else needs them, each piece goes through all of them before
 * the next is loaded. If the whole tiles fit, there is one piece, whose loads all overlap. */
#pragma once
#include "compiler/gpu/gen.h"

/* Call before each op. True if the op now waits. Otherwise, what it depends on has been written. */
bool pieces_take(Gpu *g, const IrOp *op);
