/* logbook.h: the journal of a binary that prints or asserts, where its device can reach it. */
#pragma once
#include "tuner/worker/placement.h"

/* Zeroed, it is empty. */
typedef struct Logbook {
    Arena arena;
    const GpuCalls *gpu; /* NULL on a CPU */
    int64_t length;      /* in words */
    uint64_t *words;
    void *on_gpu;
    void **args;
} Logbook;

/* Without `keeps_text` there is room only for the assert that fails. */
int logbook_init(Logbook *book, const Backend *backend, const LaunchPlan *plan, bool keeps_text,
                 Diag *diag);
void logbook_done(Logbook *book);
/* Empties it, and makes `book->args` the placement's arguments followed by its own. */
int logbook_open(Logbook *book, const Placement *placement, Diag *diag);
/* Brings what launches have written into `words`. */
int logbook_fetch(Logbook *book, Diag *diag);
