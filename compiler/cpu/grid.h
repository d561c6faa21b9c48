/* grid.h: the entry point, which shares the grid among OpenMP's threads.
 *
 * Blocks are numbered so that neighbours share what they can, and each thread starts on one run of
 * numbers, so it sees the same data on every call. A thread that is done helps with the runs of the
 * others. That evens out uneven blocks and busy cores, and it covers for a team that is smaller
 * than was asked for.
 *
 * A block that is only a product and its store can run in *parts*, each with some of the rows or
 * columns. Where blocks are too few to keep the threads evenly busy, their parts are what is
 * numbered.
 *
 * Scratch memory has a line for the grid barrier, then one area for each thread. An area starts
 * with a line that holds the next number of the thread's run; its buffers follow. The team's own
 * memory comes last. */
#pragma once
#include "compiler/cpu/gen.h"

/* Writes the whole kernel as a CpuEntry, and gives the size of its scratch memory. */
LLVMValueRef grid_emit(Gen *g, const char *symbol, const Formula **ret_scratch_bytes);
