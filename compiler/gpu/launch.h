/* launch.h: the size of a GPU's blocks, and the target's limits on blocks and grids. */
#pragma once
#include "compiler/compile.h"

/* What @launch asks for, or a whole warp if that is more. */
int launch_threads(const IrHints *hints, const Target *target);
/* -ENOSPC if the plan's block is too large, or its grid is for every shape. The limits that depend
 * on the shape become assumptions. */
int launch_impose_limits(Arena *arena, const Target *target, Diag *diag, LaunchPlan *plan);
