#include "tests/bundle/race.h"

#include <assert.h>
#include <errno.h>

#include "tests/bundle/blas.h"
#include "tests/bundle/python.h"
#include "tests/bundle/report.h"
#include "tests/bundle/tuning.h"

typedef struct Race {
    const Part *part;
    const Problem *problem;
    Arena arena;
    Winner winner;
    Gpu gpu;
    const Blas *blas;

    int input_count;
    Tensor inputs[MAX_INPUTS], ours, theirs;
    void *addresses[MAX_INPUTS + 1]; /* the inputs, then our output */
    void *their_address;

    GpuCode code;
    GpuLaunch launch;
} Race;

static void race_done(Race *race) {
    card_unload(&race->gpu.card, &race->code);
    gpu_done(&race->gpu);
    for (int i = 0; i < MAX_INPUTS; i++)
        tensor_done(&race->inputs[i]);
    tensor_done(&race->ours);
    tensor_done(&race->theirs);
    arena_done(&race->arena);
}

static int add_input(Race *race, const Param *param, Diag *diag) {
    assert(race->input_count < MAX_INPUTS);
    int index = race->input_count++;
    Tensor *input = &race->inputs[index];
    int r = tensor_init(input, param, &race->winner.shape, diag);
    if (r < 0)
        return r;
    tensor_randomise(input, &(Rng){index + 1});
    return gpu_upload(&race->gpu, input, diag, &race->addresses[index]);
}

static int add_outputs(Race *race, const Param *param, Diag *diag) {
    int r;
    if ((r = tensor_init(&race->ours, param, &race->winner.shape, diag)) < 0 ||
        (r = tensor_init(&race->theirs, param, &race->winner.shape, diag)) < 0 ||
        (r = gpu_allocate(&race->gpu, race->theirs.bytes, diag, &race->their_address)) < 0)
        return r;
    return gpu_allocate(&race->gpu, race->ours.bytes, diag, &race->addresses[race->input_count]);
}

static int prepare(Race *race, Diag *diag) {
    const Winner *winner = &race->winner;
    const Params *params = &winner->plan.params;
    const Card *card = &race->gpu.card;
    void **args = arena_array(&race->arena, void *, params->count);
    LaunchArgs launch = {args};
    int r;
    if ((r = card->driver->attach(card->info, diag)) < 0 ||
        (r = card_load(card, &winner->plan, winner->code, winner->code_bytes, diag, &race->code)) <
            0)
        return r;
    int units = card->info->units * race->code.resources.blocks_per_unit;
    r = plan_resolve(&winner->plan, &winner->shape, units, diag, &launch.launch);
    for (int i = 0; r == 0 && i < params->count; i++) {
        const Param *param = &params->items[i];
        if (param->kind == PARAM_TENSOR) {
            r = param->written ? add_outputs(race, param, diag) : add_input(race, param, diag);
            args[i] = race->addresses[i];
        } else {
            int64_t value = bindings_get(&winner->shape, param->name, 0);
            args[i] = arena_copy(&race->arena, &value, sizeof value);
        }
    }
    return r < 0 ? r : card_aim(card, &race->arena, &race->code, &launch, diag, &race->launch);
}

static int queue_winner(void *context, Diag *diag) {
    const Race *race = context;
    return card_queue(&race->gpu.card, &race->launch, diag);
}

static int queue_blas(void *context, Diag *diag) {
    const Race *race = context;
    return blas_multiply(race->blas, race->inputs, race->addresses[0], race->addresses[1],
                         race->their_address, diag);
}

static int queue_copy(void *context, Diag *diag) {
    const Race *race = context;
    const GpuDriver *driver = race->gpu.card.driver;
    DriverResult result = driver->copy(race->their_address, race->addresses[0], race->theirs.bytes);
    return driver->check(result, "copying on the GPU", diag);
}

static int check_winner(Race *race, Diag *diag) {
    const Problem *problem = race->problem;
    int r;
    if ((r = queue_winner(race, diag)) < 0 ||
        (r = gpu_download(&race->gpu, race->addresses[race->input_count], diag, &race->ours)) < 0)
        return r;
    r = tensor_check(&race->ours, problem->reference, race->inputs, problem->tolerance, diag);
    if (r < 0)
        return diag_fail(diag, r, "the winner is wrong: %s", diag_message(diag));
    report("  its output agrees with a reference in f64");
    return 0;
}

static int check_peer(const Race *race, const char *name, Diag *diag) {
    int r = tensor_compare(&race->theirs, &race->ours, race->problem->tolerance, diag);
    if (r < 0)
        return diag_fail(diag, r, "%s disagrees: its %s", name, diag_message(diag));
    report("  its output agrees with %s", name);
    return 0;
}

/* The real libraries would take the stand-in driver for a GPU's. */
static bool may_search(const Race *race) {
    return !race->winner.emulated;
}

static int start_blas(Race *race, Diag *diag, Text *version) {
    bool is_amd = gpu_is_amd(&race->gpu);
    const char *path = is_amd ? race->part->rocblas : race->part->cublas;
    race->blas = is_amd ? &rocblas : &cublas;
    if (!path && !may_search(race))
        return diag_fail(diag, -ENOENT, "the GPU is emulated");
    int r = blas_start(race->blas, path, diag, version);
    /* The rocBLAS among Python's packages brings a HIP of its own, to which ours is a stranger. */
    CLEANUP(diag_done) Diag ignored = {0};
    if (r == -ENOENT && !path && !is_amd &&
        python_find_cublas(race->part, &race->arena, &ignored, &path) == 0)
        r = blas_start(race->blas, path, diag, version);
    return r < 0 ? r : queue_blas(race, diag);
}

/* Leaves `rival` without a name if there is none. */
static int enter_rival(Race *race, Diag *diag, Contender *rival) {
    if (race->problem->rival == RIVAL_COPY)
        *rival = (Contender){"the driver's copy", queue_copy, race};
    if (race->problem->rival != RIVAL_BLAS)
        return 0;
    CLEANUP(text_done) Text version = {0};
    if (start_blas(race, diag, &version) < 0) {
        report("  no %s: %s", race->blas->name, diag_message(diag));
        return 0;
    }
    *rival =
        (Contender){arena_format(&race->arena, "%s %s", race->blas->name, text_string(&version)),
                    queue_blas, race};
    int r = gpu_download(&race->gpu, race->their_address, diag, &race->theirs);
    return r < 0 ? r : check_peer(race, rival->name, diag);
}

static void report_speed(Race *race, const Contender *contender, const Contender *ours) {
    if (race->winner.emulated)
        return;
    const Problem *problem = race->problem;
    double ms = contender->time_ms;
    double rate = problem->operations
                      ? 1e-9 * problem->operations(race->inputs) / ms
                      : 1e-6 * (double)(race->inputs->bytes + race->ours.bytes) / ms;
    report("  %-24s %9.4f ms %8.1f %s%s", contender->name, ms, rate,
           problem->operations ? "TFLOP/s" : "GB/s",
           contender == ours
               ? ""
               : arena_format(&race->arena, "   tunerd has %.3f of that", ms / ours->time_ms));
}

static int race_python(Race *race, const Contender *ours, Diag *diag) {
    if (!race->problem->python_peer || (!race->part->python && !may_search(race)))
        return 0;
    PythonRun run = {race->problem->name, race->inputs, race->input_count,
                     race->gpu.card.info->flush_bytes};
    Contender peer;
    if (python_run(race->part, &run, &race->arena, diag, &race->theirs, &peer) < 0) {
        report("  no peer in Python: %s", diag_message(diag));
        return 0;
    }
    report_speed(race, &peer, ours);
    return check_peer(race, peer.name, diag);
}

static int judge(const Race *race, const Contender *ours, const Contender *rival) {
    double target = race->problem->target;
    if (race->winner.emulated) {
        report("  no speed is reported, since the GPU is emulated");
    } else if (target && !rival->name) {
        report("  the target cannot be judged");
    } else if (target) {
        bool met = rival->time_ms / ours->time_ms >= target;
        report("  target, %.2f of %s: %s", target, rival->name, met ? "met" : "MISSED");
        return met ? 0 : PART_MISSED_TARGET;
    }
    return 0;
}

int race_run(const Part *part, const Problem *problem, Diag *diag) {
    CLEANUP(race_done) Race race = {part, problem};
    Contender contenders[MAX_CONTENDERS] = {{"tunerd", queue_winner, &race}};
    Contender *ours = &contenders[0], *rival = &contenders[1];
    int r;
    if ((r = gpu_find(&race.gpu, part->backend, diag)) < 0 ||
        (r = tuning_run(part, problem, race.gpu.card.info->id, &race.arena, diag, &race.winner)) <
            0 ||
        (r = prepare(&race, diag)) < 0 || (r = check_winner(&race, diag)) < 0 ||
        (r = enter_rival(&race, diag, rival)) < 0)
        return r;

    int count = rival->name ? 2 : 1, rounds = race.winner.emulated ? 1 : TIMED_ROUNDS;
    if ((r = gpu_time(&race.gpu, contenders, count, rounds, diag)) < 0)
        return r;
    for (int i = 0; i < count; i++)
        report_speed(&race, &contenders[i], ours);
    int verdict = judge(&race, ours, rival);
    if ((r = race_python(&race, ours, diag)) < 0)
        return r;
    if (race.winner.faulty_trials)
        return diag_fail(diag, -EINVAL, "%d of the trials had faults: see jobs.jsonl",
                         race.winner.faulty_trials);
    return verdict;
}
