/* registers.h: PTX names thousands of registers, of which few are live at once. */
#pragma once
#include "tests/emulator/ptx/module.h"

/* Renumbers them so that those whose lives do not overlap share a row, which keeps a warp in the
 * host's cache. Sets `n_rows` and `register_pressure`. */
void registers_allocate(Kernel *kernel);
