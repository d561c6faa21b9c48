/* block.h: the program of one block: its ops in order, and its control flow. */
#pragma once
#include "compiler/cpu/gen.h"

/* Writes the kernel's body, and leaves the builder where the block has ended. */
void block_emit(Gen *g);
