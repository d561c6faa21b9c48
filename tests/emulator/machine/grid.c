#include "tests/emulator/machine/grid.h"

#include <stdlib.h>
#include <sys/param.h>

/* Turns are long enough to be cheap, and short enough that warps overtake one another. */
enum { MIN_TURN = 16, MAX_TURN = 1024, POLLS_IN_A_TURN = 8, MAX_IDLE_ROUNDS = 1000 };

static uint64_t volume(const uint32_t sides[3]) {
    return (uint64_t)sides[0] * sides[1] * sides[2];
}

bool block_fail(Block *block, Fault fault, int line, const char *format, ...) {
    Grid *grid = block->grid;
    if (grid->fault)
        return false;
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    grid->fault = fault;
    grid->fault_line = line;
    diag_set(&grid->diag, "block (%u, %u, %u): %s", block->id[0], block->id[1], block->id[2],
             text_string(&message));
    return false;
}

int block_warp_count(const Block *block) {
    return howmany(volume(block->grid->threads), block->grid->warp_lanes);
}

static void clear_barrier(Barrier *barrier) {
    if (barrier->n_passed)
        *barrier->released = (Knowledge){0};
    barrier->arrived = barrier->n_passed = 0;
}

static void release_if_complete(Block *block, Barrier *barrier) {
    bool everyone = barrier->arrived == block->live;
    int count = __builtin_popcount(barrier->arrived) + barrier->n_passed;
    if (!count || (barrier->expected_warps ? count != barrier->expected_warps : !everyone))
        return;
    if (barrier->arrived && barrier->n_passed)
        races_acquire(block->races, __builtin_ctz(barrier->arrived), barrier->released);
    if (everyone)
        races_sync_block(block->races, block_warp_count(block));
    else if (barrier->arrived)
        races_sync_warps(block->races, barrier->arrived);
    block->waiting &= ~barrier->arrived;
    clear_barrier(barrier);
}

/* NULL after failing the launch. */
static Barrier *join_barrier(Block *block, int warp, unsigned index, int expected_warps, int line,
                             bool same_line) {
    if (index >= N_BARRIERS) {
        block_fail(block, FAULT_ILLEGAL, line, "there is no barrier %u", index);
        return NULL;
    }
    Barrier *barrier = &block->barriers[index];
    if ((barrier->arrived || barrier->n_passed) &&
        (barrier->expected_warps != expected_warps || (same_line && barrier->line != line))) {
        block_fail(block, FAULT_DIVERGENCE, line,
                   "divergent barrier: warp %d comes to it here, and another at line %d", warp,
                   barrier->line);
        return NULL;
    }
    barrier->expected_warps = expected_warps;
    barrier->line = line;
    return barrier;
}

void block_arrive(Block *block, int warp, unsigned index, int expected_warps, int line,
                  bool same_line) {
    Barrier *barrier = join_barrier(block, warp, index, expected_warps, line, same_line);
    if (!barrier)
        return;
    barrier->arrived |= 1u << warp;
    block->waiting |= 1u << warp;
    release_if_complete(block, barrier);
}

void block_pass(Block *block, int warp, unsigned index, int expected_warps, int line) {
    Barrier *barrier = join_barrier(block, warp, index, expected_warps, line, false);
    if (!barrier)
        return;
    if (!barrier->released)
        barrier->released = xcalloc(1, sizeof(Knowledge));
    races_release(block->races, warp, UINT64_MAX, barrier->released);
    barrier->n_passed++;
    release_if_complete(block, barrier);
}

void block_stall(Block *block, int warp, int line) {
    block->stalled |= 1u << warp;
    block->stall_line = line;
}

void block_wake(Block *block) {
    block->stalled = block->idle_rounds = 0;
}

void block_exit_warp(Block *block, int warp) {
    block->live &= ~(1u << warp);
    for (int i = 0; i < N_BARRIERS; i++)
        release_if_complete(block, &block->barriers[i]);
}

static void fail_deadlock(Block *block) {
    const Barrier *barrier = block->barriers;
    while (!barrier->arrived)
        barrier++;
    block_fail(block, FAULT_DIVERGENCE, barrier->line,
               "divergent barrier: %d warps wait here for others that never come",
               __builtin_popcount(barrier->arrived));
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Steps of a size that is coprime to the count visit every block once. */
static uint64_t next_block_number(Grid *grid) {
    uint64_t count = volume(grid->blocks);
    if (grid->n_started++ == 0) {
        grid->order_at = rng_below(&grid->rng, count);
        do
            grid->order_step = 1 + rng_below(&grid->rng, count);
        while (greatest_common_divisor(grid->order_step, count) != 1);
    }
    return grid->order_at = (grid->order_at + grid->order_step) % count;
}

static void start_block(Grid *grid) {
    if (grid->n_resident == grid->n_slots) {
        Block *block = xmalloc(sizeof *block);
        *block = (Block){grid, .shared = xmalloc(grid->shared_bytes + 1), .races = races_new()};
        grid->slots = xrealloc(grid->slots, ++grid->n_slots * sizeof(Block *));
        grid->slots[grid->n_resident] = block;
    }
    Block *block = grid->slots[grid->n_resident++];
    uint64_t number = next_block_number(grid);
    for (int axis = 0; axis < 3; axis++) {
        block->id[axis] = number % grid->blocks[axis];
        number /= grid->blocks[axis];
    }
    memory_poison(block->shared, grid->shared_bytes);
    races_reset(block->races);
    block->polls = 0;
    block_wake(block);
    for (int i = 0; i < N_BARRIERS; i++)
        clear_barrier(&block->barriers[i]);
    for (int warp = 0; warp < block_warp_count(block); warp++) {
        block->warps[warp] = grid->engine->start_warp(block, warp, block->warps[warp]);
        block->live |= 1u << warp;
    }
}

/* Gives one warp a turn. */
static int step_block(Block *block) {
    Grid *grid = block->grid;
    WarpSet ready = block->live & ~block->waiting;
    if (!ready) {
        fail_deadlock(block);
        return 0;
    }
    if (ready & ~block->stalled) {
        ready &= ~block->stalled;
    } else if (++block->idle_rounds < MAX_IDLE_ROUNDS) {
        block->stalled = 0;
    } else {
        block_fail(block, FAULT_DIVERGENCE, block->stall_line,
                   "deadlock: every warp waits, here or elsewhere, for what none will do");
        return 0;
    }
    for (int skip = rng_below(&grid->rng, __builtin_popcount(ready)); skip > 0; skip--)
        ready &= ready - 1;
    int length = MIN_TURN + rng_below(&grid->rng, MAX_TURN - MIN_TURN);
    return grid->engine->run_warp(block->warps[__builtin_ctz(ready)], length);
}

bool grid_run(Grid *grid, int64_t instructions) {
    while (!grid->fault && instructions > 0) {
        if (grid->turn == grid->n_resident) {
            if (grid->n_started < volume(grid->blocks) &&
                grid->n_resident < grid->max_resident_blocks)
                start_block(grid);
            else if (grid->n_resident > 0)
                grid->turn = 0;
            else
                return true;
        }
        Block *block = grid->slots[grid->turn];
        instructions -= step_block(block);
        if (!block->live) {
            grid->slots[grid->turn] = grid->slots[--grid->n_resident];
            grid->slots[grid->n_resident] = block;
        } else if (block->polls >= POLLS_IN_A_TURN) {
            block->polls = 0;
            grid->turn++;
        }
    }
    return grid->fault != FAULT_NONE;
}

void grid_done(Grid *grid) {
    for (int i = 0; i < grid->n_slots; i++) {
        Block *block = grid->slots[i];
        for (int warp = 0; warp < MAX_WARPS && block->warps[warp]; warp++)
            grid->engine->free_warp(block->warps[warp]);
        for (int index = 0; index < N_BARRIERS; index++)
            free(block->barriers[index].released);
        races_free(block->races);
        free(block->shared);
        free(block);
    }
    free(grid->slots);
    diag_done(&grid->diag);
}
