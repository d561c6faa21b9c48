/* Runs a warp. Each lane has its own place in the code. The lanes at the earliest place run
 * together until they branch apart or catch up with others, which joins them again. */
#include "tests/emulator/ptx/warp.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/ptx/warpgroup.h"

void write_row(uint64_t *row, const uint64_t *values, uint32_t mask) {
    if (mask == UINT32_MAX)
        memmove(row, values, sizeof(Row));
    else
        set_each (lane, mask)
            row[lane] = values[lane];
}

void warp_poll(Warp *warp) {
    warp->block->polls++;
    warp->yields = warp->polled = true;
}

void warp_stall(Warp *warp, const Instruction *instruction) {
    block_stall(warp->block, warp->index, instruction->line);
    warp->yields = warp->polled = true;
}

static uint32_t guard_mask(const Warp *warp, const Instruction *instruction) {
    if (!instruction->guarded)
        return UINT32_MAX;
    const uint64_t *guard = row_of(warp, instruction, instruction->n_operands);
    uint32_t mask = 0;
    for (int lane = 0; lane < LANES; lane++)
        mask |= (uint32_t)(guard[lane] & 1) << lane;
    return instruction->guard_value ? mask : ~mask;
}

static void execute(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    if (warp->group.uses && !warpgroup_admit(warp, instruction))
        return;
    if (op->form->execute) {
        op->form->execute(warp, instruction, mask);
    } else if (op->lanewise) {
        const uint64_t *in[4];
        for (int i = 0; i < 4; i++)
            in[i] = row_of(warp, instruction, MIN(i + 1, instruction->n_operands - 1));
        Row all;
        uint64_t *out = row_of(warp, instruction, 0);
        op->lanewise(op, mask == warp->live ? out : all, in);
        if (mask != warp->live)
            write_row(out, all, mask);
    }
}

static void move_lanes(Warp *warp, uint32_t lanes, int place) {
    set_each (lane, lanes)
        warp->next[lane] = place;
}

static uint32_t awaited_lanes(Warp *warp, const Instruction *instruction, uint32_t mask) {
    if (instruction->op->form->control == CONTROL_WHOLE_WARP)
        return warp->live;
    const uint64_t *members = row_of(warp, instruction, instruction->n_operands - 1);
    uint32_t awaited = 0;
    set_each (lane, mask) {
        awaited |= members[lane];
        if (!(members[lane] >> lane & 1))
            block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                       "lane %d is not in its own member mask", (int)lane);
    }
    return awaited & warp->live;
}

/* Runs an instruction that lanes must reach together, or gives false if some have yet to. */
static bool try_to_meet(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Instruction *code = warp->launch->kernel->code.items;
    uint32_t missing = awaited_lanes(warp, instruction, mask) & ~mask;
    if (missing && (!instruction->op->meets_anywhere || missing & ~warp->parked))
        return false;
    set_each (lane, missing)
        if (code[warp->next[lane]].op != instruction->op)
            return false;
    set_each (lane, missing)
        warp->next[lane]++;
    warp->parked &= ~missing;
    execute(warp, instruction, mask);
    return true;
}

/* Runs the lanes that are at `place` until they part, stop or come to `limit`. Gives the number of
 * instructions. */
static int run_together(Warp *warp, uint32_t lanes, int place, int limit, int budget) {
    const Instruction *code = warp->launch->kernel->code.items;
    int count = 0;
    while (place < limit && count < budget && !warp->yields && !warp->launch->grid.fault) {
        const Instruction *instruction = &code[place];
        Control control = instruction->op->form->control;
        uint32_t mask = lanes & guard_mask(warp, instruction);
        warp->launch->executions[place++]++;
        count++;
        if (!mask)
            continue;
        if (control == CONTROL_NONE) {
            execute(warp, instruction, mask);
        } else if (control == CONTROL_BRANCH && mask == warp->live) {
            place = instruction->target;
        } else if (control == CONTROL_BRANCH) {
            move_lanes(warp, mask, instruction->target);
            lanes &= ~mask;
            break;
        } else if (control == CONTROL_EXIT) {
            warp->live &= ~mask;
            warp->parked = 0;
            break;
        } else if (try_to_meet(warp, instruction, mask)) {
            place -= warp->repeats;
            warp->repeats = false;
            limit = lanes == warp->live ? limit : place;
        } else {
            move_lanes(warp, mask, place - 1);
            warp->parked |= mask;
            lanes &= ~mask;
            break;
        }
    }
    move_lanes(warp, lanes, place);
    return count;
}

static void fail_divergent(Warp *warp) {
    const Instruction *code = warp->launch->kernel->code.items;
    int first = __builtin_ctz(warp->live), other = first;
    set_each (lane, warp->live)
        if (warp->next[lane] != warp->next[first])
            other = lane;
    block_fail(warp->block, FAULT_DIVERGENCE, code[warp->next[first]].line,
               "divergent barrier: thread %d waits here for thread %d, which waits at line %d",
               warp->index * LANES + first, warp->index * LANES + other,
               code[warp->next[other]].line);
}

/* The least place after `after` that one of the lanes is at, or INT_MAX. */
static int earliest_place(const Warp *warp, uint32_t lanes, int after) {
    int place = INT_MAX;
    set_each (lane, lanes)
        if (warp->next[lane] > after)
            place = MIN(place, warp->next[lane]);
    return place;
}

static void end_warp(Warp *warp) {
    tensor_stores_land(warp);
    block_exit_warp(warp->block, warp->index);
    if (warp->block->live || !warp->async)
        return;
    warpgroup_finish(warp->block);
    async_finish(warp);
}

static int run_warp(void *state, int budget) {
    Warp *warp = state;
    int count = 0;
    warp->polled = false;
    uint32_t lanes = 0;
    for (warp->yields = false; count < budget && !warp->yields && !warp->launch->grid.fault;) {
        uint32_t ready = warp->live & ~warp->parked;
        if (!ready) {
            fail_divergent(warp);
            break;
        }
        if (!(ready & ~warp->resting))
            warp->resting = 0;
        int place = earliest_place(warp, ready & ~warp->resting, -1);
        lanes = 0;
        set_each (lane, warp->live)
            lanes |= (uint32_t)(warp->next[lane] == place) << lane;
        warp->parked &= ~lanes;
        warp->resting &= ~lanes;
        int limit = earliest_place(warp, warp->live & ~lanes, place);
        count += run_together(warp, lanes, place, limit, budget - count);
        if (!warp->live) {
            end_warp(warp);
            break;
        }
    }
    /* Lanes that poll may be waiting for others of this warp. */
    if (warp->polled)
        warp->resting |= lanes;
    return count;
}

static void set_special(Warp *warp, int special, uint32_t value) {
    for (int lane = 0; lane < LANES; lane++)
        warp->specials[special][lane] = value;
}

static void set_block_specials(Warp *warp) {
    const Grid *grid = &warp->launch->grid;
    uint32_t rank = 0, n_ranks = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t id = warp->block->id[axis], side = warp->launch->cluster[axis];
        set_special(warp, SPECIAL_NTID + axis, grid->threads[axis]);
        set_special(warp, SPECIAL_CTAID + axis, id);
        set_special(warp, SPECIAL_NCTAID + axis, grid->blocks[axis]);
        set_special(warp, SPECIAL_CLUSTERID + axis, id / side);
        set_special(warp, SPECIAL_NCLUSTERID + axis, grid->blocks[axis] / side);
        set_special(warp, SPECIAL_CLUSTER_CTAID + axis, id % side);
        set_special(warp, SPECIAL_CLUSTER_NCTAID + axis, side);
        rank += id % side * n_ranks;
        n_ranks *= side;
    }
    set_special(warp, SPECIAL_CLUSTER_CTARANK, rank);
    set_special(warp, SPECIAL_CLUSTER_NCTARANK, n_ranks);
}

static void set_specials(Warp *warp) {
    const Grid *grid = &warp->launch->grid;
    set_block_specials(warp);
    set_special(warp, SPECIAL_WARPID, warp->index);
    warp->live = 0;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t rest = warp->index * LANES + lane;
        for (int axis = 0; axis < 3; axis++) {
            warp->specials[SPECIAL_TID + axis][lane] = rest % grid->threads[axis];
            rest /= grid->threads[axis];
        }
        warp->specials[SPECIAL_LANEID][lane] = lane;
        uint32_t own = 1u << lane, below = own - 1;
        const uint32_t masks[] = {own, below, below | own, ~(below | own), ~below};
        for (size_t i = 0; i < COUNT_OF(masks); i++)
            warp->specials[SPECIAL_LANEMASK + i][lane] = masks[i];
        warp->live |= (uint32_t)(rest == 0) << lane;
    }
}

static void start_asynchronous(Warp *warp) {
    const Kernel *kernel = warp->launch->kernel;
    if (!warp->async) {
        warp->async = warp->index ? ((Warp *)warp->block->warps[0])->async : async_new(warp->block);
        if (kernel->has_wgmma)
            warp->group.uses = arena_array(&warp->arena, RegisterUse, kernel->register_bits.count);
    }
    if (warp->index == 0)
        async_reset(warp->async);
    warp->group = (Membership){warp->group.uses};
    if (warp->group.uses)
        memset(warp->group.uses, 0, kernel->register_bits.count * sizeof(RegisterUse));
    warp->products.count = 0;
}

static void *start_warp(Block *block, int index, void *used) {
    Launch *launch = (Launch *)block->grid;
    const Kernel *kernel = launch->kernel;
    Warp *warp = used;
    if (!warp) {
        warp = xcalloc(1, sizeof *warp);
        *warp = (Warp){launch, block, index};
        warp->banks[BANK_REGISTER] = arena_array(&warp->arena, Row, kernel->n_rows);
        warp->banks[BANK_CONSTANT] = kernel->module->constants;
        warp->banks[BANK_SPECIAL] = warp->specials;
        warp->local = arena_alloc(&warp->arena, (size_t)LANES * kernel->local_bytes);
        warp->calls = arena_alloc(&warp->arena, (size_t)LANES * kernel->call_bytes);
    }
    memory_poison(warp->banks[BANK_REGISTER], kernel->n_rows * sizeof(Row));
    memory_poison(warp->local, (size_t)LANES * kernel->local_bytes);
    set_specials(warp);
    move_lanes(warp, UINT32_MAX, 0);
    warp->resting = warp->copies.count = 0;
    warp->ballots = (Ballots){0};
    if (kernel->asynchronous)
        start_asynchronous(warp);
    return warp;
}

static void free_warp(void *state) {
    Warp *warp = state;
    if (warp->index == 0)
        async_free(warp->async);
    arena_done(&warp->arena);
    free(warp);
}

Launch *launch_new(const Kernel *kernel, void *const *arguments, uint32_t dynamic_shared_bytes) {
    static const Engine engine = {start_warp, run_warp, free_warp};
    Launch *launch = xmalloc(sizeof *launch);
    *launch = (Launch){
        .grid = {.engine = &engine,
                 .memory = kernel->module->memory,
                 .warp_lanes = LANES,
                 .shared_base = SHARED_BASE,
                 .shared_bytes = kernel->dynamic_shared_offset + dynamic_shared_bytes},
        .kernel = kernel,
        .cluster = {1, 1, 1},
        .parameters = xcalloc(kernel->parameter_bytes + 1, 1),
        .executions = xcalloc(kernel->code.count, sizeof(uint64_t)),
        .bank_conflicts = xcalloc(kernel->code.count, sizeof(uint64_t)),
        .wasted_sectors = xcalloc(kernel->code.count, sizeof(uint64_t)),
    };
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        memcpy(launch->parameters + parameter->offset, arguments[i], parameter->bytes);
    }
    return launch;
}

void launch_free(Launch *launch) {
    if (!launch)
        return;
    grid_done(&launch->grid);
    free(launch->parameters);
    free(launch->executions);
    free(launch->bank_conflicts);
    free(launch->wasted_sectors);
    free(launch);
}
