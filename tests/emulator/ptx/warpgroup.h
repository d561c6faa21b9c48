/* warpgroup.h: the rules on registers for the four warps that run wgmma together.
 *
 * A product's results are computed as it is issued, but its accumulators and its registers of A are
 * no other instruction's to touch before the wait for its group, and a wgmma.fence must lie between
 * any other use of them and the product. A `mov` between registers is no use: the assembler gives
 * both one register, so the copy inherits the state of the original. */
#pragma once
#include "tests/emulator/ptx/async.h"

typedef struct RegisterUse {
    uint32_t busy_until; /* it is free once this many groups have ended */
    uint32_t fences;     /* how many the warp must have passed before a product takes it */
    const Instruction *product;
    bool accumulates;
} RegisterUse;

/* Checks any instruction but a wgmma.mma_async, and notes what it touches. */
bool warpgroup_admit(Warp *warp, const Instruction *instruction);
/* Gives a product its first `count` operands, of which `n_sums` are accumulators. Gives the
 * operation that stands for the open group, or NULL after failing the launch. */
Operation *warpgroup_issue(Warp *warp, const Instruction *instruction, uint32_t mask, int n_sums,
                           int count);
/* Adds to what the four warps must have had in common by the block's end. */
void warpgroup_agree(Warp *warp, const Instruction *instruction, uint64_t value);
/* Fails the launch unless they had. */
void warpgroup_finish(Block *block);
