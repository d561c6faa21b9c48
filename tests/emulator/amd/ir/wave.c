/* Runs a wave. The lanes at the earliest op run together until they part or catch up with others.
 * As on the hardware, lanes that have left a loop wait for those that spin in it. */
#include "tests/emulator/amd/ir/wave.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

void wave_fail(Wave *wave, const Op *op, Fault fault, int lane, const char *format, ...) {
    CLEANUP(text_done) Text deed = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&deed, format, args);
    va_end(args);
    block_fail(wave->block, fault, wave_line(wave, op), "thread %d %s",
               wave->index * wave->lanes + lane, text_string(&deed));
}

void wave_poll(Wave *wave) {
    wave->block->polls++;
    wave->yields = true;
}

static void run_lanewise(Wave *wave, const Op *op, LaneSet lanes) {
    const uint64_t *in[] = {wave_row(wave, op->in[0]), wave_row(wave, op->in[1]),
                            wave_row(wave, op->in[2])};
    uint64_t all[MAX_LANES], *out = wave_row(wave, op->out[0]);
    op->lanewise(op, wave->lanes, lanes == wave->live ? out : all, in);
    if (lanes != wave->live)
        set_each (lane, lanes)
            out[lane] = all[lane];
}

static LaneSet lanes_that_branch(const Wave *wave, const Op *op, LaneSet lanes) {
    if (op->n_in == 0)
        return lanes;
    const uint64_t *guard = wave_row(wave, op->in[0]);
    LaneSet taken = 0;
    for (int lane = 0; lane < wave->lanes; lane++)
        taken |= (LaneSet)(guard[lane] == (uint64_t)op->number) << lane;
    return taken & lanes;
}

static void park(Wave *wave, LaneSet lanes, int place) {
    set_each (lane, lanes)
        wave->next[lane] = place;
}

/* Runs lanes from `place` until they stop or reach `limit`, where others wait. Counts the ops. */
static int run_together(Wave *wave, LaneSet lanes, int place, int limit, int budget) {
    WaveLaunch *launch = wave->launch;
    const Op *ops = launch->program->ops.items;
    int count = 0;
    for (; lanes && place < limit && count < budget && !wave->yields; count++) {
        const Op *op = &ops[place];
        const Step *step = &launch->program->steps.items[place];
        launch->executions[place++]++;
        if (op->execute) {
            op->execute(wave, op, lanes);
            wave->yields |= launch->grid.fault != FAULT_NONE;
        } else if (op->lanewise) {
            run_lanewise(wave, op, lanes);
        } else if (step->exits) {
            wave->live &= ~lanes;
            lanes = 0;
        } else if (step->branches) {
            LaneSet taken = lanes_that_branch(wave, op, lanes);
            if (taken == lanes) {
                place = step->target;
            } else if (taken) {
                park(wave, taken, step->target);
                lanes &= ~taken;
                limit = MIN(limit, step->target);
            }
        }
    }
    park(wave, lanes, place);
    return count;
}

/* The first wave to run after a barrier does this. */
static void settle_barrier(GlobalOrder *global) {
    if (!global->lacks_fence)
        races_sync_block(global->twin.races, block_warp_count(&global->twin));
    global->lacks_fence = false;
    global->barriers++;
}

static int run_wave(void *state, int budget) {
    Wave *wave = state;
    if (wave->barriers > wave->global->barriers)
        settle_barrier(wave->global);
    int count = 0;
    for (wave->yields = false; wave->live && count < budget && !wave->yields;) {
        int place = INT_MAX, limit = INT_MAX;
        LaneSet lanes = 0;
        set_each (lane, wave->live)
            place = MIN(place, wave->next[lane]);
        set_each (lane, wave->live) {
            if (wave->next[lane] == place)
                lanes |= (LaneSet)1 << lane;
            else
                limit = MIN(limit, wave->next[lane]);
        }
        count += run_together(wave, lanes, place, limit, budget - count);
    }
    if (!wave->live)
        block_exit_warp(wave->block, wave->index);
    return count;
}

static void start_global_order(GlobalOrder *global, const Block *block) {
    Races *races = global->twin.races ?: races_new();
    races_reset(races);
    *global = (GlobalOrder){*block};
    global->twin.races = races;
}

static void *start_wave(Block *block, int index, void *used) {
    WaveLaunch *launch = (WaveLaunch *)block->grid;
    const Program *program = launch->program;
    size_t row_bytes = (size_t)program->n_rows * program->lanes * sizeof(uint64_t);
    size_t private_bytes = (size_t)program->lanes * program->private_bytes;
    Wave *wave = used;
    if (!wave) {
        wave = xmalloc(sizeof *wave);
        *wave = (Wave){launch,
                       block,
                       index ? ((Wave *)block->warps[0])->global : xcalloc(1, sizeof(GlobalOrder)),
                       index,
                       program->lanes,
                       xmalloc(row_bytes + 1),
                       program->constants.items,
                       xmalloc(private_bytes + 1)};
        memory_poison(wave->rows, row_bytes);
    }
    memory_poison(wave->private_memory, private_bytes);
    const uint32_t *sides = launch->grid.threads;
    int threads = MIN((int)(sides[0] * sides[1] * sides[2]) - index * wave->lanes, wave->lanes);
    wave->live = UINT64_MAX >> (64 - threads);
    wave->barriers = wave->unfenced_line = wave->has_unfenced_global = 0;
    if (index == 0)
        start_global_order(wave->global, block);
    park(wave, wave->live, 0);
    return wave;
}

static void free_wave(void *state) {
    Wave *wave = state;
    if (wave->index == 0) {
        races_free(wave->global->twin.races);
        free(wave->global);
    }
    free(wave->rows);
    free(wave->private_memory);
    free(wave);
}

WaveLaunch *wave_launch_new(const Program *program, Memory *memory, uint32_t argument_bytes,
                            uint32_t dynamic_lds_bytes) {
    static const Engine engine = {start_wave, run_wave, free_wave};
    WaveLaunch *launch = xmalloc(sizeof *launch);
    uint64_t *counts = xcalloc(3 * (size_t)program->ops.count, sizeof(uint64_t));
    *launch = (WaveLaunch){
        .grid = {.engine = &engine,
                 .memory = memory,
                 .warp_lanes = program->lanes,
                 .shared_bytes = program->static_lds_bytes + dynamic_lds_bytes},
        .program = program,
        .arguments = xcalloc(argument_bytes + 1, 1),
        .argument_bytes = argument_bytes,
        .executions = counts,
        .bank_conflicts = counts + program->ops.count,
        .wasted_sectors = counts + 2 * (size_t)program->ops.count,
    };
    return launch;
}

void wave_launch_free(WaveLaunch *launch) {
    grid_done(&launch->grid);
    free(launch->arguments);
    free(launch->executions);
    free(launch);
}

Profile wave_launch_profile(const WaveLaunch *launch) {
    const Program *program = launch->program;
    return (Profile){&launch->grid,
                     {program->name, program->steps.items, program->steps.count},
                     launch->executions,
                     launch->bank_conflicts,
                     launch->wasted_sectors};
}
