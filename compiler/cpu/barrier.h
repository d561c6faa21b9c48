/* barrier.h: the grid barrier, in a few words of memory that all threads share. */
#pragma once
#include "compiler/cpu/gen.h"

/* Sets up the CACHE_LINE bytes at `state`, before any block starts. */
void barrier_init(Emitter *e, LLVMValueRef state, LLVMValueRef blocks);
void barrier_wait(Gen *g);
/* A block that ends must say so, or the others would wait for it. */
void barrier_leave(Gen *g);
