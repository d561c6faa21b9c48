/* registers.h: PTX names thousands of registers, of which few are live at once. */
#pragma once
#include "tests/emulator/ptx/module.h"

/* A loop round atomicCAS() usually starts from a plain read, which is harmless: the swap fails if
 * the value is stale. So is one that only spares an atomicMin() or an atomicMax(). This sets
 * `is_guess` of such loads, and must come before the renumbering. */
void registers_find_guesses(Kernel *kernel);

/* Renumbers them so that those whose lives do not overlap share a row, which keeps a warp in the
 * host's cache. Sets `n_rows` and `register_pressure`. */
void registers_allocate(Kernel *kernel);
