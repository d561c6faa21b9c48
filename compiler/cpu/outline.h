/* outline.h: moves a stretch of code into a function of its own, where it has all the registers.
 *
 * The code is written as if it stood in the caller, and may use any of the caller's scalars. Those
 * that it turns out to use are passed through a record on the stack, and each is fetched in the
 * basic block that needs it, so that what follows a loop takes no register during the loop. */
#pragma once
#include "compiler/cpu/gen.h"

typedef struct Outline {
    LLVMBasicBlockRef caller;
    LLVMValueRef function;
} Outline;

Outline outline_begin(Gen *g, const char *name);
/* Returns from the function, and goes on in the caller after a call of it. */
void outline_end(Gen *g, const Outline *outline);
