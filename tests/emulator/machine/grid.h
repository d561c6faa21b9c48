/* grid.h: runs the blocks and warps of one launch, for any instruction set.
 *
 * Blocks start in a seeded order. Within one, warps are picked at random and run for a random
 * number of instructions. A block runs to its end unless it keeps polling memory; then another gets
 * a turn, from among as many as the device holds at once. An Engine supplies the instructions. */
#pragma once
#include "base/diag.h"
#include "base/rng.h"
#include "tests/emulator/machine/memory.h"
#include "tests/emulator/machine/races.h"

enum { N_BARRIERS = 16 };

typedef enum Fault {
    FAULT_NONE,
    FAULT_STRAY,
    FAULT_MISALIGNED,
    FAULT_RACE,
    FAULT_DIVERGENCE, /* threads that must meet never do */
    FAULT_ILLEGAL,    /* a trap, or an operand that the instruction forbids */
} Fault;

typedef struct Barrier {
    WarpSet arrived;
    int expected_warps; /* 0 means all that have not exited */
    int line;
    int n_passed;        /* warps that have been counted and have gone on... */
    Knowledge *released; /* ...and what they knew; NULL until one has */
} Barrier;

typedef struct Block {
    struct Grid *grid;
    uint32_t id[3];
    uint8_t *shared;
    Races *races;
    void *warps[MAX_WARPS]; /* the engine's own */
    WarpSet live, waiting;
    Barrier barriers[N_BARRIERS];
    int polls; /* the engine counts the reads that may be waiting for another block */
    WarpSet stalled;
    int stall_line, idle_rounds;
} Block;

typedef struct Engine {
    /* Readies a warp for a new block. `used` is NULL, or a warp that has ended. */
    void *(*start_warp)(Block *block, int index, void *used);
    /* Runs about that many instructions, or up to a barrier, its end or a fault. Says how many. */
    int (*run_warp)(void *warp, int instructions);
    void (*free_warp)(void *warp);
} Engine;

typedef struct Grid {
    /* The launch. */
    const Engine *engine;
    Memory *memory;
    uint32_t blocks[3], threads[3];
    int warp_lanes, max_resident_blocks;
    uint32_t shared_base, shared_bytes; /* the addresses of a block's shared memory */
    Rng rng;

    /* Its outcome. */
    Fault fault;
    int fault_line;
    Diag diag;

    /* Its progress, zero at first. */
    Block **slots; /* the resident blocks, then ended ones for reuse */
    int n_slots, n_resident, turn;
    uint64_t n_started, order_step, order_at;
} Grid;

/* Runs about that many more instructions. True once the launch has ended, perhaps in a fault. */
bool grid_run(Grid *grid, int64_t instructions);
void grid_done(Grid *grid);

/* Ends the launch, unless a fault has already. Gives false. */
bool block_fail(Block *block, Fault fault, int line, const char *format, ...) PRINTF(4, 5);
/* Stops a warp at a barrier until `expected_warps` have come. With `same_line`, they must all come
 * by one instruction. */
void block_arrive(Block *block, int warp, unsigned index, int expected_warps, int line,
                  bool same_line);
/* Counts a warp towards a barrier, and lets it go on. */
void block_pass(Block *block, int warp, unsigned index, int expected_warps, int line);
/* Notes that a warp has found that it cannot go on before a block_wake(). It runs again only when
 * no other can, and a block that keeps stalling has deadlocked. */
void block_stall(Block *block, int warp, int line);
void block_wake(Block *block);
int block_warp_count(const Block *block);
void block_exit_warp(Block *block, int warp);
