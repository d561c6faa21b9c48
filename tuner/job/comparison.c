/* comparison.c: a job with two given variants and no search. */
#include "tuner/comparison.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "compiler/target/schedule.h"
#include "tuner/job/state.h"
#include "tuner/search/duel.h"
#include "tuner/visit.h"

enum { BASELINE, CANDIDATE, N_SIDES, MOST_ARTIFACT_BYTES = 256 << 20 };

static const double default_slowdown = 0.03, default_seconds = 10, most_seconds = 3600;
static const char *const roles[N_SIDES] = {"baseline", "candidate"};

typedef struct Side {
    const char *role;
    const json_t *given;
    const char *artifact; /* NULL if it is compiled */
    Variant *variant;
} Side;

typedef struct Comparison {
    Job *job;
    Side sides[N_SIDES];
    double max_slowdown, seconds;
    int64_t deadline_ns;
    json_t *audit, *reply;
} Comparison;

static void comparison_done(Comparison *comparison) {
    json_decref(comparison->audit);
    json_decref(comparison->reply);
}

bool comparison_has_artifact(const json_t *body) {
    return json_get_given(json_object_get(body, roles[BASELINE]), "artifact") ||
           json_get_given(json_object_get(body, roles[CANDIDATE]), "artifact");
}

/* The request. */

static int read_side(const json_t *body, const char *role, Diag *diag, Side *ret_side) {
    static const char *const of_variant[] = {"config", "schedule", NULL};
    static const char *const of_artifact[] = {"artifact", "plan", NULL};
    const json_t *given = json_get_given(body, role);
    const char *artifact = json_get_string(given, "artifact", NULL);
    bool is_artifact = json_get_given(given, "artifact");
    if (!given)
        return diag_fail(diag, -EINVAL,
                         "a comparison needs \"%s\": {config, schedule} or {artifact, plan}", role);
    int r = json_check_keys(given, role, is_artifact ? of_artifact : of_variant, diag);
    if (r < 0)
        return r;
    if (is_artifact && !(artifact && is_digest(artifact) && json_get_given(given, "plan")))
        return diag_fail(diag, -EINVAL,
                         "%s.artifact must be the SHA-256 of a blob, and needs its plan beside it",
                         role);
    *ret_side = (Side){role, given, artifact};
    return 0;
}

static int read_request(Comparison *comparison, const json_t *body, Diag *diag) {
    static const char *const keys[] = {"source",  "kernel",   "name",      "language",     "files",
                                       "options", "device",   "shape",     "types",        "args",
                                       "inputs",  "expect",   "verify",    "cache",        "seed",
                                       "budget",  "baseline", "candidate", "max_slowdown", NULL};
    static const char *const of_budget[] = {"seconds", "trial_seconds", NULL};
    const json_t *budget = json_get_given(body, "budget");
    int r = json_check_keys(body, "a comparison", keys, diag);
    if (r == 0 && budget)
        r = json_check_keys(budget, "a comparison's budget", of_budget, diag);
    for (int i = 0; r == 0 && i < N_SIDES; i++)
        r = read_side(body, roles[i], diag, &comparison->sides[i]);
    if (r < 0)
        return r;
    comparison->seconds = fmin(json_get_number(budget, "seconds", default_seconds), most_seconds);
    comparison->max_slowdown = json_get_given(body, "max_slowdown")
                                   ? json_get_number(body, "max_slowdown", -1)
                                   : default_slowdown;
    return comparison->max_slowdown >= 0
               ? 0
               : diag_fail(diag, -EINVAL,
                           "max_slowdown must be a number from 0, such as 0.03 for 3%%");
}

/* The sides. */

static int blame_side(const Job *job, const Side *side, int error) {
    return diag_fail(job->diag, error, "the %s: %s", side->role, diag_message(job->diag));
}

/* Takes what a step on a variant gave, and gives 0 or a negative errno. */
static int require_good(const Job *job, const Side *side, int r) {
    static const int errors[] = {[TRIAL_PRUNED] = -ENOSPC,
                                 [TRIAL_COMPILE_ERROR] = -EINVAL,
                                 [TRIAL_WRONG] = -EILSEQ,
                                 [TRIAL_CRASHED] = -ECHILD,
                                 [TRIAL_TIMEOUT] = -ETIMEDOUT};
    if (r < 0 || side->variant->status == TRIAL_OK)
        return r < 0 ? r : 0;
    diag_set(job->diag, "%s", side->variant->reason);
    return blame_side(job, side, errors[side->variant->status]);
}

/* Names that are left out take their first value. */
static int read_variant(Job *job, const json_t *given, Variant **ret_variant) {
    Arguments arguments = job->request->arguments;
    Bindings named = {0};
    Candidate candidate = {0};
    int r = arguments_read_constants(&arguments, json_get_given(given, "config"), "config", false,
                                     job->diag, &named);
    if (r < 0 ||
        (r = bindings_from_json(&candidate.schedule, &job->arena, json_get_given(given, "schedule"),
                                "schedule", job->diag)) < 0 ||
        (r = schedule_check(&candidate.schedule, job->target, job->diag)) < 0)
        return r;
    candidate.config = arguments_complete_config(&arguments, &named);
    *ret_variant = variant_new(job, &candidate);
    return 0;
}

static int compile_side(Job *job, Side *side) {
    int r = read_variant(job, side->given, &side->variant);
    return r < 0 ? blame_side(job, side, r)
                 : require_good(job, side, variants_compile(job, &side->variant, 1));
}

static Digest artifact_of(const Variant *variant) {
    return hash_bytes(variant->code.data, variant->code.length);
}

static int fetch_code(const Job *job, const char *sha256, Text *code) {
    const Host *host = &job->hooks->host;
    CLEANUP(closep) int fd = memfd_create("artifact", MFD_CLOEXEC);
    if (fd < 0)
        return diag_fail(job->diag, -ENOMEM, "cannot hold the artifact: %s", strerror(errno));
    CLEANUP(freep) char *path = xformat("/proc/self/fd/%d", fd);
    int r = host->fetch_blob(host->context, sha256, fd, job->diag);
    if (r == -ENOENT)
        return diag_fail(job->diag, -ENODATA, "there is no blob %s; upload the artifact first",
                         sha256);
    return r < 0 ? r : file_read(path, MOST_ARTIFACT_BYTES, job->diag, code);
}

static bool is_laid_out_alike(const Param *a, const Param *b, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    const Param *both[] = {a, b};
    int64_t extents[2][MAX_RANK] = {0}, strides[2][MAX_RANK] = {0}, bytes;
    for (int i = 0; i < 2; i++)
        if (param_measure(both[i], shape, &diag, extents[i], &bytes) < 0 ||
            param_strides(both[i], shape, extents[i], &diag, strides[i]) < 0)
            return false;
    return memcmp(extents[0], extents[1], sizeof extents[0]) == 0 &&
           memcmp(strides[0], strides[1], sizeof strides[0]) == 0;
}

/* Both sides are given the same arguments, in the same order. */
static int check_signature(const Job *job, const LaunchPlan *plan) {
    const Params *params = &job->source->kernel->params;
    int count = plan->params.count - (plan->messages.count > 0);
    if (count != params->count)
        return diag_fail(job->diag, -EINVAL,
                         "it has %d parameters and dimensions, and the kernel %d", count,
                         params->count);
    for (int i = 0; i < count; i++) {
        const Param *a = &plan->params.items[i], *b = &params->items[i];
        if (!streq(a->name, b->name) || a->kind != b->kind || a->type != b->type ||
            (a->kind == PARAM_TENSOR && !is_laid_out_alike(a, b, &job->request->arguments.shape)))
            return diag_fail(
                job->diag, -EINVAL,
                "its parameter %.100s is not the kernel's %s, in name, type or extents", a->name,
                b->name);
    }
    return 0;
}

/* The checks need a configuration, to know what rounding may explain: the other side's will do. */
static int admit_artifact(Job *job, Side *side, const Variant *other) {
    int r = other ? 0 : read_variant(job, NULL, &side->variant);
    if (r < 0)
        return r;
    if (other)
        side->variant = variant_new(job, &(Candidate){.config = other->candidate.config});
    Variant *variant = side->variant;
    variant->plan = json_incref(json_object_get(side->given, "plan"));
    LaunchPlan plan;
    Launch launch;
    if (variant_resolve(job, variant, &job->arena, job->diag, &plan, &launch) < 0 ||
        check_signature(job, &plan) < 0)
        return blame_side(job, side, -EINVAL);
    if (other && streq(artifact_of(other).hex, side->artifact))
        text_append(&variant->code, other->code.data, other->code.length);
    else if ((r = fetch_code(job, side->artifact, &variant->code)) < 0)
        return blame_side(job, side, r);
    return 0;
}

/* Checks. */

static int check_side(Comparison *comparison, const Side *side, bool audits) {
    Job *job = comparison->job;
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    json_t *request = json_pack("{s:s, s:b, s:b}", "op", "check", "opaque", side->artifact != NULL,
                                "audit", audits);
    int r = require_good(job, side, session_call(job, side->variant, request, VERIFYING, &reply));
    side->variant->launch_ms = json_get_number(reply.json, "launch_ms", 0);
    if (audits)
        comparison->audit = json_incref(json_object_get(reply.json, "audit"));
    return r;
}

static int make_reference(Job *job, const Side *side) {
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    if (!job->request->verify.across_variants)
        return 0;
    int r = session_call(job, side->variant, json_pack("{s:s}", "op", "adopt"), VERIFYING, &reply);
    vec_push(&job->arena, &job->founders, side->variant);
    return require_good(job, side, r);
}

/* The reference is what the other side is held against. It is a compiled side if there is one,
 * since the interpreter has vouched for that. */
static int prepare(Comparison *comparison) {
    Job *job = comparison->job;
    Side *sides = comparison->sides;
    bool swaps = sides[BASELINE].artifact && !sides[CANDIDATE].artifact;
    Side *reference = &sides[swaps], *other = &sides[!swaps];
    int r =
        reference->artifact ? admit_artifact(job, reference, NULL) : compile_side(job, reference);
    if (r == 0)
        r = other->artifact ? admit_artifact(job, other, reference->variant)
                            : compile_side(job, other);
    if (r < 0 || (r = check_side(comparison, reference, true)) < 0 ||
        (r = make_reference(job, reference)) < 0)
        return r;
    r = check_side(comparison, other, false);
    if (r == -EILSEQ && strstr(other->variant->reason, "the reference"))
        return diag_fail(job->diag, r, "%s; the reference is the %s", diag_message(job->diag),
                         reference->role);
    for (int i = 0; r == 0 && i < N_SIDES; i++)
        r = require_good(job, &sides[i], time_variant(job, sides[i].variant));
    return r;
}

/* Timing. */

/* Where code lies in memory can be worth a few percent, so each heat loads it anew. */
static int play_round(void *context, int round, int depth, double ret_ms[2]) {
    Comparison *comparison = context;
    Job *job = comparison->job;
    for (int slot = 0; round == 0 && slot < BENCH_SLOTS; slot++)
        job->slots[slot] = NULL;
    Samples samples[N_SIDES] = {0};
    for (int turn = 0; turn < depth * N_SIDES; turn++) {
        int i = (round + (turn + 1) / 2) % N_SIDES; /* A B B A, and in the next round B A A B */
        const Side *side = &comparison->sides[i];
        int r = require_good(job, side, time_once(job, side->variant, &samples[i]));
        if (r < 0)
            return r;
    }
    for (int i = 0; i < N_SIDES; i++)
        ret_ms[i] = samples_least(&samples[i]);
    return 0;
}

static bool is_out_of_time(void *context) {
    return clock_now_ns() > ((const Comparison *)context)->deadline_ns;
}

static bool is_identical(const Comparison *comparison) {
    const Variant *a = comparison->sides[BASELINE].variant,
                  *b = comparison->sides[CANDIDATE].variant;
    return streq(artifact_of(a).hex, artifact_of(b).hex) && json_equal(a->plan, b->plan);
}

/* The reply. */

static json_t *side_to_json(const Side *side, Estimate time_ms) {
    const Candidate *candidate = &side->variant->candidate;
    json_t *json =
        json_pack("{s:o*, s:o*, s:s, s:f, s:o}", "config",
                  side->artifact ? NULL : bindings_to_json(&candidate->config), "schedule",
                  side->artifact ? NULL : bindings_to_json(&candidate->schedule), "artifact",
                  artifact_of(side->variant).hex, "time_ms", time_ms.median, "ci95_ms",
                  estimate_interval_to_json(time_ms));
    variant_describe(side->variant, json);
    return json;
}

static json_t *verification_to_json(const Comparison *comparison) {
    json_t *checks = json_copy(json_object_get(comparison->audit, "checks"));
    if (comparison->job->founders.count > 0)
        json_array_append_new(checks, json_string("agreement"));
    return json_pack("{s:o?, s:O?}", "checks", checks, "warnings",
                     json_object_get(comparison->audit, "warnings"));
}

static json_t *reply_make(const Comparison *comparison, const Duel *duel) {
    static const char *const verdicts[] = {"undecided", "faster", "same", "slower"};
    const Job *job = comparison->job;
    const Kernel *kernel = job->source->kernel;
    json_t *reply = json_pack("{s:s, s:s, s:s, s:o, s:o*, s:O}", "kernel", kernel->id.hex, "name",
                              kernel->name, "device", job->device->info.class_slug, "shape",
                              arguments_shape_to_json(&job->request->arguments), "types",
                              kernel_types_to_json(kernel), "cache",
                              json_object_get(job->request->key, "cache"));
    for (int i = 0; i < N_SIDES; i++)
        json_object_set_new(reply, roles[i], side_to_json(&comparison->sides[i], duel->time_ms[i]));
    json_object_update_new(
        reply, json_pack("{s:f, s:o, s:f, s:s, s:b, s:i, s:o, s:b, s:o}", "ratio",
                         duel->ratio.median, "ratio_ci95", estimate_interval_to_json(duel->ratio),
                         "max_slowdown", comparison->max_slowdown, "verdict",
                         verdicts[duel->verdict], "identical", is_identical(comparison), "rounds",
                         duel->rounds, "verification", verification_to_json(comparison), "emulated",
                         job->device->info.is_emulated, "warning", json_text(job->disturbance)));
    return reply;
}

static int compare(Job *job, void *context) {
    Comparison *comparison = context;
    comparison->job = job;
    job->phase = "comparing";
    Arguments arguments = job->request->arguments;
    int r = device_target(&job->arena, &job->device->info, job->diag, &job->target);
    if (r < 0 || (r = blobs_gather(&job->blobs, &arguments, &job->hooks->host, job->diag)) < 0 ||
        (r = prepare(comparison)) < 0)
        return r;
    /* Code is as fast as itself, whatever the noise says. */
    double limit = is_identical(comparison) ? INFINITY : 1 + comparison->max_slowdown;
    comparison->deadline_ns = clock_deadline_ns(comparison->seconds);
    Duel duel;
    if ((r = duel_run(&(Referee){limit, comparison, play_round, is_out_of_time}, &duel)) < 0)
        return r;
    device_forgive(job->device);
    comparison->reply = reply_make(comparison, &duel);
    return 0;
}

int tuner_compare(Tuner *tuner, const KernelSource *source, const DeviceInfo *device,
                  const json_t *body, const Host *host, Diag *diag, json_t **ret_reply) {
    CLEANUP(comparison_done) Comparison comparison = {0};
    CLEANUP(request_freep) TuneRequest *request = NULL;
    json_auto_t *problem = json_copy((json_t *)body);
    json_object_del(problem, "max_slowdown");
    for (int i = 0; i < N_SIDES; i++)
        json_object_del(problem, roles[i]);
    int r = read_request(&comparison, body, diag);
    if (r < 0 || (r = request_admit(problem, source->kernel, device, host, diag, &request)) < 0)
        return r;
    /* Nothing keeps an artifact within its tensors, so it gets the worker that such a kernel would.
     */
    Kernel kernel = *request->arguments.kernel;
    kernel.unsafe |= comparison_has_artifact(body) ? UNSAFE_UNCHECKED : 0;
    request->arguments.kernel = &kernel;
    r = job_hold_device(tuner, source, request, &(JobHooks){*host}, diag, compare, &comparison);
    if (r < 0)
        return r;
    *ret_reply = TAKE(comparison.reply);
    return 0;
}
