/* dispatch.h: queues a launch, and when its turn comes runs it, times it and reports on it. */
#pragma once
#include "tests/emulator/driver/queue.h"

typedef struct Shape {
    uint32_t blocks[3], threads[3], shared_bytes;
    bool cooperative;
} Shape;

/* What an instruction set says of its launches, each of which starts with its Grid. */
typedef struct LaunchKind {
    json_t *(*report)(const Grid *grid);
    uint64_t (*work)(const Grid *grid);        /* as in machine/profile.h */
    char *(*line)(const Grid *grid, int line); /* its text, which the caller frees */
    void (*free)(Grid *grid);
} LaunchKind;

typedef struct Dispatch {
    const LaunchKind *kind;
    Grid *grid;
    const char *kernel;
    const char *module; /* the text that EMULATED_FAULT searches */
    int resident_blocks;
} Dispatch;

/* Whether each side is from 1 to its limit. */
bool sides_within(const uint32_t sides[3], const uint32_t limits[3]);
/* Fills in the rest of the grid. Takes the launch, whatever happens. */
Status dispatch_submit(Context *context, Stream *stream, const Shape *shape, Dispatch dispatch);
