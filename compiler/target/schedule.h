/* schedule.h: the compiler's own choices, which are searched beside the author's.
 * A schedule is Bindings from knob names to values; a knob that it omits has its default. */
#pragma once
#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

/* The knobs that matter to this kernel on this target, each with its default first. */
Choices schedule_knobs(Arena *arena, const IrKernel *kernel, const Target *target);
/* -EINVAL for a knob that the target lacks, or a value that the knob cannot have. */
int schedule_check(const Bindings *schedule, const Target *target, Diag *diag);
