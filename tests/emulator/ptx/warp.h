/* warp.h: a warp that is running, as its instructions see it. */
#pragma once
#include "tests/emulator/ptx/launch.h"

/* A cp.async that has started. Its bytes land at the wait that covers it. */
typedef struct Copy {
    Access access;
    uint32_t group;
    uint8_t data[16];
} Copy;

/* A wgmma that no wait has covered. */
typedef struct Issued {
    struct Operation *operation;
    uint32_t group;
} Issued;

/* A warp's part in its warp group. warpgroup.h has the rules. */
typedef struct Membership {
    struct RegisterUse *uses; /* by number; NULL if the kernel has no wgmma */
    uint32_t n_fences, n_committed, n_ended;
    int registers; /* 0 until a setmaxnreg */
    uint64_t history;
    int last_line;
} Membership;

/* A warp's part in one bar.red, and in its last two. */
typedef struct Ballot {
    uint32_t round;
    int ayes, noes;
} Ballot;

typedef struct Ballots {
    Ballot cast[2];
    uint32_t round;
    bool is_waiting;
} Ballots;

struct Warp {
    Launch *launch;
    Block *block;
    int index;
    Row *banks[BANK_COUNT];
    Row specials[SPECIAL_COUNT];
    uint8_t *local, *calls; /* each lane's, one after another */

    int next[LANES];  /* the instruction that each lane is at */
    uint32_t live;    /* lanes that have not exited */
    uint32_t parked;  /* lanes that wait for others of the warp */
    uint32_t resting; /* lanes that have had a turn, and let the others have one */
    bool yields;      /* an instruction has ended the turn */
    bool polled;      /* ...because it may be waiting for other lanes */
    bool repeats;     /* ...and must be run again */

    Arena arena;
    VEC(Copy) copies;
    uint32_t committed_groups[LANES];

    struct Async *async; /* warp 0 owns it; NULL if the kernel has no use for it */
    VEC(struct TensorCopy *) stores;
    uint32_t bulk_groups[LANES];
    VEC(Issued) products;
    Membership group;
    Ballots ballots;
};

static inline uint64_t *row_of(const Warp *warp, const Instruction *instruction, int operand) {
    return warp->banks[instruction->operands[operand].bank][instruction->operands[operand].row];
}

static inline int index_of(const Warp *warp, const Instruction *instruction) {
    return instruction - warp->launch->kernel->code.items;
}

/* Stores the lanes of `values` that are in the mask. */
void write_row(uint64_t *row, const uint64_t *values, uint32_t mask);
/* Notes an instruction that may be waiting for another thread, so that others get a turn. */
void warp_poll(Warp *warp);
/* Notes one that waits for another thread of the block, as in block_stall(). */
void warp_stall(Warp *warp, const Instruction *instruction);
/* Completes the tensor stores of a warp that has ended. */
void tensor_stores_land(Warp *warp);
