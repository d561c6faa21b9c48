/* block.h: the program of one block: its ops in order, and its control flow, which every thread
 * follows alike. */
#pragma once
#include "compiler/gpu/gen.h"

/* Writes the kernel's body, and leaves the builder where the block has ended. */
void gpu_emit_block(Gpu *g);
