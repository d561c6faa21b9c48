/* state.h: a job in progress, shared by the files of this folder.
 * Functions that work on a variant give 1 if it is still good, 0 if it has failed, with its status
 * and reason set, or a negative errno if the job cannot go on. */
#pragma once
#include <math.h>

#include "tuner/blobs.h"
#include "tuner/dispatch.h"
#include "tuner/job.h"
#include "tuner/search/statistics.h"

typedef enum TrialStatus {
    TRIAL_OK,
    TRIAL_PRUNED,
    TRIAL_COMPILE_ERROR,
    TRIAL_WRONG,
    TRIAL_CRASHED,
    TRIAL_TIMEOUT,
} TrialStatus;

typedef struct Variant {
    Candidate candidate;
    TrialStatus status; /* ok until something fails */
    const char *reason;
    /* For a hang, the seconds that it was given; INFINITY for a crash; 0 for any other failure. */
    double fails_within;
    /* The same of a kept failure that has lapsed, which this job may confirm. */
    double lapsed_within;
    int number;     /* of its trial, or -1 while that is not recorded */
    json_t *record; /* that trial */

    Digest recipe;   /* of all that it is compiled from */
    Digest identity; /* of its code and its launch; empty until it has compiled */
    Text code;       /* dropped once it has lost, and then compiled again if need be */
    json_t *plan;
    const char *note;           /* the compiler's, or NULL */
    json_t *resources;          /* NULL until a GPU has loaded it */
    const struct Variant *twin; /* an earlier one of the same identity, whose outcome it shares */

    int camp;
    const char *forgiven; /* a difference that its checks let pass, or NULL */
    double launch_ms;     /* of its checked launch */
    Estimate time_ms;
    double clocked_ms; /* its fastest sample whatever the pace, or 0 if this run took none */
    int n_samples;
    bool stopped_early, is_disturbed;
    bool is_reused;     /* its outcome is an earlier job's */
    bool is_away;       /* in the hands of an assistant */
    const char *device; /* the assistant that tried it, or NULL */
} Variant;

typedef VEC(Variant *) Variants;

typedef enum Activity { COMPILING, VERIFYING, TIMING, ACTIVITY_COUNT } Activity;

/* How long the device takes now, as a multiple of what it took at first: see timing.c. */
typedef struct Pace {
    Variant *yardstick;
    double now, least, most;
    bool is_steady;
    bool is_skewed; /* the first time was disturbed, and all others are in its scale */
} Pace;

#define NO_PACE ((Pace){.now = 1, .least = 1, .most = 1})

typedef struct Team Team;

typedef struct Job {
    Arena arena;
    Tuner *tuner;
    Device *device;
    const Target *target;
    const KernelSource *source;
    const TuneRequest *request;
    const JobHooks *hooks;
    Diag *diag;
    Blobs blobs;
    Space space;
    Search *search;

    Variants variants;   /* all that there are */
    Variants trials;     /* those that are recorded, by number */
    json_t *diagnostics; /* of the first variant that did not compile, or NULL */
    double best_ms;
    Pace pace;
    double least_spill_bytes; /* among the variants that have passed their checks */
    const char *phase;
    int64_t began_ns;
    double prior_seconds; /* that earlier runs of the job took from its budget */
    double seconds[ACTIVITY_COUNT];
    bool store_failed;
    bool cut_short; /* a launch was ended for lack of time, and may have been a good one */
    /* Samples that something disturbed are discarded, until the job can wait no longer. */
    int n_discarded, n_disturbed;
    double slowed_seconds;
    const char *disturbance; /* of the first samples that were kept in spite of one */

    /* What the run worker holds, and a new one must be given. */
    pid_t opened_in;
    const Bindings *opening_config;
    Variants founders; /* of the camps; after the election only the reference */
    const Variant *slots[BENCH_SLOTS];
    int next_slot;

    bool is_electing;
    Variants voters; /* checked, but neither timed nor recorded yet */
    const char *dissent;
    bool disagreed;

    Team *team;
    int n_away;
    bool is_assistant;
} Job;

/* job.c */

/* Waits until the request's device has no other job, and gives what `work` makes of a new one. */
int job_hold_device(Tuner *tuner, const KernelSource *source, const TuneRequest *request,
                    const JobHooks *hooks, Diag *diag, int (*work)(Job *job, void *context),
                    void *context);

/* briefing.c */

/* NULL if the kernel has a fault under that configuration and shape. */
IrKernel *job_lower(const Job *job, Arena *arena, const Bindings *config, const Bindings *shape);
/* Makes the space and the search. */
void job_plan_search(Job *job);

/* loop.c */

/* Runs trials until the search or the time ends. Gives 0 or a negative errno. */
int job_search(Job *job);

/* variant.c */

Variant *variant_new(Job *job, const Candidate *candidate);
/* From a trial or a result. */
bool candidate_from_json(Arena *arena, const json_t *json, Candidate *ret_candidate);
/* Likewise; NULL if its configuration is not in the space. */
Variant *variant_from_json(Job *job, const json_t *json);
/* Gives 0. */
int variant_fail(Job *job, Variant *variant, TrialStatus status, const char *format, ...)
    PRINTF(4, 5);
void variant_drop_code(Variant *variant);
void variants_done(Job *job);
/* For a worker that failed with -ETIMEDOUT after `seconds`, or with -ECHILD. */
double failure_lasts_within(int error, double seconds, const Diag *diag);
/* Compiles those that have no code, side by side. Gives 0 or a negative errno. */
int variants_compile(Job *job, Variant *const *variants, int count);
/* Adds `resources` and `note` to a document, where the variant has them. */
void variant_describe(const Variant *variant, json_t *document);
/* Its plan, and that resolved for the job's shape. */
int variant_resolve(const Job *job, const Variant *variant, Arena *arena, Diag *diag,
                    LaunchPlan *ret_plan, Launch *ret_launch);

/* Variants that compile in the background. Zeroed, it is empty. It must not move. */
typedef struct Compilation {
    Arena arena;
    Job *job;
    Variants variants; /* one for each errand; NULL once it has been accepted */
    Dispatch dispatch;
} Compilation;

/* These two give 0 or a negative errno. */
int compilation_begin(Compilation *compilation, Job *job, Variant *const *variants, int count);
/* Until that variant, or with NULL each of them, has its code or has failed. */
int compilation_await(Compilation *compilation, const Variant *variant);
void compilation_done(Compilation *compilation);

/* kept.c */

Digest kept_recipe(const Job *job, const json_t *compile_request);
/* True with what the compiler replied. It may instead fail the variant, if the compiler would. */
bool kept_recall_code(Job *job, Variant *variant, double seconds, Message *reply);
void kept_keep_code(const Job *job, const Variant *variant, const Message *reply);
/* Gives the variant an earlier outcome, if there is one, and says whether it needs no check. */
bool kept_recall_launch(Job *job, Variant *variant);
void kept_keep_launch(const Job *job, const Variant *variant, const json_t *trial);

/* team.c */

/* Lets idle devices join, from now until the team is closed. */
void team_open(Job *job);
void team_close(Job *job);
/* The job's own device counts. */
int team_size(const Job *job);
/* False if no assistant is idle. */
bool team_hand_out(Job *job, Variant *variant);
/* One that has come back, or NULL. Unless it now has a `device`, it is untried. */
Variant *team_collect(Job *job);

/* trials.c */

const char *trial_status_name(TrialStatus status);
/* What makes no sense counts as pruned. */
TrialStatus trial_status_of(const json_t *trial);
void trial_read_time(Job *job, Variant *variant, const json_t *trial);
/* Records the variant's trial, for the first time or anew, and tells the search. */
int trial_record(Job *job, Variant *variant);
/* A variant that has failed after all takes every trial of the same code with it. */
int trials_overturn(Job *job, const Variant *failed);
/* Records every time anew, multiplied by `factor`. */
int trials_rescale(Job *job, double factor);
/* Makes the prior trials the job's own. */
void trials_resume(Job *job);
/* The failures, grouped and counted: [{status, count, reason}]. */
json_t *trials_reasons(Job *job);
void job_report(const Job *job);
/* Of the job's budget. */
double job_seconds_spent(const Job *job);
/* How long a step of the search may take: `most`, but once there is a result to give, no more than
 * the budget has left or than `least`. */
double job_seconds_allowed(const Job *job, double least, double most);

/* session.c: the daemon's side of worker/bench.h */

/* Sends `request`, which it takes over, about a variant or NULL, to a worker that is ready for it.
 */
int session_call(Job *job, Variant *variant, json_t *request, Activity activity, Message *reply);
/* Runs every check. The caller owns *ret_audit; without it there is no audit. */
int session_check(Job *job, Variant *variant, json_t **ret_audit);

/* election.c */

/* Finds the reference among the prior trials, or opens an election if one is needed. */
int election_open(Job *job);
/* Counts a variant that has passed its checks, and gives whether that decides the election. A twin
 * awaits the outcome with the voters, but has no vote: at most it breaks a tie. */
bool election_count(Job *job, Variant *voter);
/* Fails the voters that lost: all of them, if none won. Gives 0 or a negative errno. */
int election_close(Job *job);
/* Makes a variant that completes the reference the new one, and overturns the trials that matched
 * the old. Gives 0 or a negative errno. */
int election_overturn(Job *job, Variant *reference);

/* timing.c */

/* Times a variant until its time is known, or it has clearly lost. */
int time_variant(Job *job, Variant *variant);
/* Makes a recorded variant the yardstick, if it would be a better one. Gives 0 or a negative errno.
 */
int pace_consider(Job *job, Variant *variant);
/* Adds one sample that is long enough to trust. */
int time_once(Job *job, Variant *variant, Samples *samples);

/* playoff.c */

typedef struct Playoff {
    Variant *winner; /* NULL if no variant is left */
    const Variant *baseline;
    Estimate time_ms;
    double default_time_ms;
    double pace; /* of the finalists, against their trials */
    int rounds;
    bool tie;
    json_t *finalists; /* [{config, schedule, time_ms, ci95_ms, tied}], fastest first */
    json_t *audit;
} Playoff;

/* Gives 0 or a negative errno. */
int playoff_run(Job *job, Playoff *playoff);
void playoff_done(Playoff *playoff);

/* result.c */

int result_make(Job *job, const Playoff *playoff, JobOutcome *outcome);
json_t *estimate_interval_to_json(Estimate estimate);
