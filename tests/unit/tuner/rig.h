/* rig.h: a tuner with real workers, and blobs and trials kept in memory.
 * JSON is written with single quotes. Whatever these functions give lives as long as the rig. */
#pragma once
#include <criterion/criterion.h>

#include "tests/support/expect.h"
#include "tuner/job.h"
#include "tuner/once.h"

typedef struct Rig {
    Arena arena;
    Tuner *tuner;
    bool borrows_tuner;
    KernelSource source;
    Diag diag;
    json_t *owned, *blobs;

    /* Of the latest job. */
    json_t *trials;
    JobOutcome outcome;
    const json_t *result;
    int n_recorded;

    /* For the next job. */
    const json_t *incumbent, *history;
    json_t *kept;       /* NULL, or an object that holds the work kept per variant */
    bool resumes;       /* from `trials` */
    int stop_after;     /* so many recorded trials, unless 0 */
    int64_t stop_at_ns; /* unless 0 */
} Rig;

/* Doubles x into y, in tiles of T. */
#define DOUBLING(tiles)                                                            \
    "@autotune(T in [" tiles "]) kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {" \
    "  y[ctx.block.x * T :+ T] = 2.0 * x[ctx.block.x * T :+ T] }"

Rig rig_make(const char *source);
/* Its default device follows the script: see mock_worker.c. */
Rig rig_make_mock(const char *source, const char *script);
/* For another thread. */
Rig rig_share(const Rig *rig);
void rig_done(Rig *rig);

void rig_use(Rig *rig, const char *source);
json_t *rig_json(Rig *rig, const char *format, ...) PRINTF(2, 3);
Host rig_host(Rig *rig);
/* Stores an array as a .npy blob, and gives its name. */
const char *rig_array(Rig *rig, ElemType type, int rank, const int64_t *extents, const void *data);
/* The elements of a .npy blob. */
const void *rig_read_array(Rig *rig, const char *sha256, ElemType type);

/* Gives what tuner_tune() does. */
int rig_try(Rig *rig, const json_t *request);
/* The job must end. Gives its result, or NULL. */
const json_t *rig_tune(Rig *rig, const json_t *request);
/* The job must end with a verified result, and with no trial that is not ok. */
void rig_tune_cleanly(Rig *rig, const json_t *request);

int rig_count(const Rig *rig, const char *status);
/* The trial of that tile at the default schedule. */
const json_t *rig_trial(const Rig *rig, int tile);
int rig_winner(const Rig *rig);
/* The latest job's outcome and trials, for messages. */
const char *rig_story(Rig *rig);

bool json_mentions(const json_t *json, const char *text);
void assert_trial(Rig *rig, int tile, const char *status, const char *reason_part);
