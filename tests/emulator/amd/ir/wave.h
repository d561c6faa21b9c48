/* wave.h: a wave that is running, as its ops see it. */
#pragma once
#include "tests/emulator/amd/ir/launch.h"

/* A barrier orders a block's LDS, and its global memory only if every wave has fenced that too. So
 * global accesses are checked against a twin of the block, which has its own record of them. */
typedef struct GlobalOrder {
    Block twin;
    uint64_t barriers; /* that have been settled */
    bool lacks_fence;  /* at the next one */
} GlobalOrder;

struct Wave {
    WaveLaunch *launch;
    Block *block;
    GlobalOrder *global; /* which the first wave owns */
    int index, lanes;
    uint64_t *rows, *constants;
    uint8_t *private_memory; /* each lane's, one after another */

    int next[MAX_LANES]; /* the op that each lane is at */
    LaneSet live;        /* the lanes that have not returned */
    bool yields;         /* an op has ended the turn */
    int unfenced_line;   /* of a store to LDS that no fence has yet waited for, or 0 */
    bool has_unfenced_global;
    uint64_t barriers; /* that it has come to */
};

static inline uint64_t *wave_row(const Wave *wave, Row row) {
    return row >= 0 ? wave->rows + (size_t)row * wave->lanes
                    : wave->constants + (size_t)~row * wave->lanes;
}

static inline int wave_place(const Wave *wave, const Op *op) {
    return op - wave->launch->program->ops.items;
}

static inline int wave_line(const Wave *wave, const Op *op) {
    return wave->launch->program->steps.items[wave_place(wave, op)].line;
}

/* Ends the launch with "thread N", and then what it does. */
void wave_fail(Wave *wave, const Op *op, Fault fault, int lane, const char *format, ...)
    PRINTF(5, 6);
/* Notes an op that may be waiting for another block, so that others get a turn. */
void wave_poll(Wave *wave);
