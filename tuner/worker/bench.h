/* bench.h: one job in a run worker: its tensors, the variants that are loaded, and the outputs that
 * variants are held against. It decides nothing about the search, and the daemon can rebuild all of
 * it in a new worker.
 *
 * Until there is a reference, variants *vote*: each joins the *camp* whose output it shares, or
 * founds one. After the election one camp is left, and its output is the reference. */
#pragma once
#include "tuner/request.h"
#include "tuner/verify/small.h"
#include "tuner/worker/launcher.h"

typedef struct Slot {
    Launcher launcher;
    Subject subject;
    int merged_depth;
} Slot;

typedef struct Camp {
    Subject subject; /* of its founder */
    Tensors output;
} Camp;

typedef struct Bench {
    Arena arena;
    TuneRequest *request;
    Setting setting;
    Runway runway;
    Tensors problem, live;
    Placement placement; /* of `live` */
    Tensors expected;    /* empty unless the request has `expect` */
    Slot slots[BENCH_SLOTS];
    Camp *camps[MOST_VOTERS];
    int n_camps;

    /* The latest small problem, which the other schedules of a configuration use again. */
    SmallProblem small;
    char *small_key;
    int n_unanswered; /* times that the interpreter ran out of time or memory */
} Bench;

void camp_free(Camp *camp);
void bench_free(Bench *bench);
Slot *bench_slot(Call *call);
/* {gflops, gbps, arithmetic, source} or null: the most that the device can do for a kernel that
 * computes as the subject does, and moves that many bytes. */
json_t *bench_peak(const Bench *bench, const Subject *subject, double bytes);

/* {device, name, request, blobs, config}, a source and a descriptor. It replaces any earlier job.
 * `config` is any that compiles: it shows which tensors are barriers and counters. */
Handler bench_open;
/* {slot, config, schedule, plan} and code -> {resources?} */
Handler bench_load;
/* {slot, samples, batch, warm_up} -> {samples_ms, disturbance?, shared?} or {fault}
 * `disturbance` says what spoiled the samples, and `shared` whether that is another process. */
Handler bench_time;
Handler bench_close;

/* {slot, seconds, vote, challenge, audit, peers, opaque} ->
 * {fault} or {launch_ms, camp, dissent, supersedes, forgiven, audit?}
 * Runs the variant once, for at most `seconds`, and holds it to every check. With `challenge` it
 * supersedes a reference that it completes. Without `peers` no other code has matched the
 * reference, and doing so is no evidence. `opaque` code may come from another source, so the
 * interpreter has no say in it. The audit, for a winner, is
 * {verified, checks, evidence, warnings, rtol, atol, flops, bytes, peak}. */
Handler bench_check;
/* {slot}: founds a camp with no check, to restore one. */
Handler bench_adopt;
/* {camp} -> {camp}: keeps that camp, or one that completes its output. Without `camp` it looks for
 * the one whose output is that of all the others and more, and gives -1 if there is none. */
Handler bench_elect;
