#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "compiler/target/schedule.h"
#include "tuner/job/state.h"

/* A short limit on launches is no reason to give up on a compiler. */
static const double least_compile_seconds = 5;
/* No GPU holds more blocks on one multiprocessor. */
enum { MOST_BLOCKS_PER_UNIT = 32 };

Variant *variant_new(Job *job, const Candidate *candidate) {
    Variant *variant = arena_new(&job->arena, Variant);
    *variant = (Variant){.candidate = *candidate, .number = -1, .camp = -1};
    vec_push(&job->arena, &job->variants, variant);
    return variant;
}

bool candidate_from_json(Arena *arena, const json_t *json, Candidate *ret_candidate) {
    CLEANUP(diag_done) Diag diag = {0};
    Bindings config = {0}, schedule = {0};
    if (bindings_from_json(&config, arena, json_object_get(json, "config"), "", &diag) < 0 ||
        bindings_from_json(&schedule, arena, json_object_get(json, "schedule"), "", &diag) < 0)
        return false;
    *ret_candidate = (Candidate){config, schedule};
    return true;
}

Variant *variant_from_json(Job *job, const json_t *json) {
    Candidate candidate;
    int *point = arena_array(&job->arena, int, job->space.choices.count);
    if (!candidate_from_json(&job->arena, json, &candidate) ||
        !space_locate(&job->space, &candidate.config, point))
        return NULL;
    candidate.config = space_config(&job->space, &job->arena, point);
    return variant_new(job, &candidate);
}

int variant_fail(Job *job, Variant *variant, TrialStatus status, const char *format, ...) {
    CLEANUP(text_done) Text reason = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&reason, format, args);
    va_end(args);
    variant->status = status;
    variant->reason = arena_strdup(&job->arena, text_string(&reason));
    return 0;
}

void variant_drop_code(Variant *variant) {
    text_done(&variant->code);
    json_decref(TAKE(variant->plan));
}

void variants_done(Job *job) {
    json_decref(job->diagnostics);
    vec_each (variant, &job->variants) {
        variant_drop_code(*variant);
        json_decref((*variant)->resources);
        json_decref((*variant)->record);
    }
}

/* A worker that was killed from outside says nothing about what it was running. */
double failure_lasts_within(int error, double seconds, const Diag *diag) {
    if (error == -ETIMEDOUT)
        return seconds;
    return error == -ECHILD && !strstr(diag_message(diag), WORKER_WAS_KILLED) ? INFINITY : 0;
}

void variant_describe(const Variant *variant, json_t *document) {
    const json_t *resources = (variant->twin ? variant->twin : variant)->resources;
    if (resources)
        json_object_set_new(document, "resources", json_deep_copy(resources));
    if (variant->note)
        json_object_set_new(document, "note", json_text(variant->note));
}

/* Until a GPU has loaded the code, it has the benefit of the doubt. */
static int resident_blocks(const Job *job, const Variant *variant) {
    const DeviceInfo *device = &job->device->info;
    return device->units * (int)json_get_int(variant->resources, "blocks_per_unit",
                                             device->is_gpu ? MOST_BLOCKS_PER_UNIT : 1);
}

int variant_resolve(const Job *job, const Variant *variant, Arena *arena, Diag *diag,
                    LaunchPlan *ret_plan, Launch *ret_launch) {
    int r = plan_from_json(arena, variant->plan, diag, ret_plan);
    if (r < 0)
        return r;
    return plan_resolve(ret_plan, &job->request->arguments.shape, resident_blocks(job, variant),
                        diag, ret_launch);
}

static void accept_code(Job *job, Variant *variant, Message *reply) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    variant->plan = json_incref(json_object_get(reply->json, "plan"));
    variant->code = reply->code;
    reply->code = (Text){0};
    const char *note = json_get_string(reply->json, "note", NULL);
    variant->note = note ? arena_strdup(&job->arena, note) : NULL;

    LaunchPlan plan;
    Launch launch;
    if (variant_resolve(job, variant, &arena, &diag, &plan, &launch) < 0) {
        variant_fail(job, variant, TRIAL_PRUNED, "%s", diag_message(&diag));
        return;
    }
    if (launch.scratch_bytes > job->device->info.memory_bytes / 2) {
        variant_fail(job, variant, TRIAL_PRUNED, "needs %.4g GiB of scratch memory",
                     (double)launch.scratch_bytes * 0x1p-30);
        return;
    }
    /* Compiled again, it keeps the identity that it had before its resources were known. */
    if (variant->resources)
        return;
    Hasher hasher;
    hasher_init(&hasher);
    hasher_add(&hasher, &launch, sizeof launch);
    hasher_add(&hasher, plan.block, sizeof plan.block);
    hasher_add(&hasher, &plan.shared_bytes, sizeof plan.shared_bytes);
    hasher_add(&hasher, variant->code.data, variant->code.length);
    variant->identity = hasher_finish(&hasher);
}

static void accept_failure(Job *job, Variant *variant, const Errand *errand, double seconds) {
    const char *message = diag_message(&errand->diag);
    const DiagNote *note = errand->diag.notes.count > 0 ? errand->diag.notes.items : NULL;
    TrialStatus status = errand->error == -ENOSPC ? TRIAL_PRUNED : TRIAL_COMPILE_ERROR;
    variant->fails_within = failure_lasts_within(errand->error, seconds, &errand->diag);
    if (errand->error == -ETIMEDOUT)
        variant_fail(job, variant, TRIAL_TIMEOUT, "the compiler did not end within %g seconds",
                     seconds);
    else if (errand->error == -ECHILD)
        variant_fail(job, variant, status, "the compiler %s", message);
    else if (note && note->pos.line > 0)
        variant_fail(job, variant, status, "%s%sline %d, column %d: %s", note->file ?: "",
                     note->file ? ", " : "", note->pos.line, note->pos.column, note->message);
    else
        variant_fail(job, variant, status, "%s", message);
    if (status == TRIAL_COMPILE_ERROR && note && !job->diagnostics)
        job->diagnostics = diag_notes_to_json(&errand->diag);
}

/* Code that needs no shape is compiled without one, and so is found again for every shape. */
static Errand make_errand(const Job *job, const Candidate *candidate) {
    CLEANUP(arena_done) Arena arena = {0};
    const Bindings *shape = &(Bindings){0};
    const IrKernel *ir = job_lower(job, &arena, &candidate->config, shape);
    if (!ir || schedule_heeds_shape(ir, job->target, &job->request->arguments.shape))
        shape = &job->request->arguments.shape;
    return compile_errand(job->source, &candidate->config, &candidate->schedule, shape, job->target,
                          "bin");
}

static bool must_compile(Job *job, Variant *variant, const Errand *errand, double seconds) {
    CLEANUP(message_done) Message kept = NO_MESSAGE;
    variant->recipe = kept_recipe(job, errand->request);
    if (kept_recall_code(job, variant, seconds, &kept))
        accept_code(job, variant, &kept);
    return !variant->plan && variant->status == TRIAL_OK;
}

int compilation_begin(Compilation *compilation, Job *job, Variant *const *variants, int count) {
    Errand *errands = arena_array(&compilation->arena, Errand, count);
    Variants *unbuilt = &compilation->variants;
    double seconds =
        job_seconds_allowed(job, least_compile_seconds,
                            fmax(job->request->budget.trial_seconds, least_compile_seconds));
    for (int i = 0; i < count; i++) {
        if (variants[i]->plan || variants[i]->status != TRIAL_OK)
            continue;
        Errand *errand = &errands[unbuilt->count];
        *errand = make_errand(job, &variants[i]->candidate);
        if (must_compile(job, variants[i], errand, seconds))
            vec_push(&compilation->arena, unbuilt, variants[i]);
        else
            errand_done(errand);
    }
    compilation->job = job;
    compilation->dispatch = (Dispatch){job->tuner, errands, unbuilt->count, job->source, seconds};
    return unbuilt->count > 0 ? dispatch_begin(&compilation->dispatch, job->diag) : 0;
}

int compilation_await(Compilation *compilation, const Variant *variant) {
    Job *job = compilation->job;
    Dispatch *dispatch = &compilation->dispatch;
    int64_t began_ns = clock_now_ns();
    int r = 0;
    for (int i = 0; i < dispatch->count; i++) {
        Variant **waiting = &compilation->variants.items[i];
        Errand *errand = &dispatch->errands[i];
        if (!*waiting || (variant && *waiting != variant))
            continue;
        if ((r = dispatch_await(dispatch, errand, &job->hooks->host, job->diag)) < 0)
            break;
        Variant *built = TAKE(*waiting);
        if (errand->error < 0)
            accept_failure(job, built, errand, dispatch->seconds);
        kept_keep_code(job, built, &errand->reply);
        if (errand->error == 0)
            accept_code(job, built, &errand->reply);
    }
    job->seconds[COMPILING] += (double)(clock_now_ns() - began_ns) * 1e-9;
    return r;
}

void compilation_done(Compilation *compilation) {
    dispatch_done(&compilation->dispatch);
    for (int i = 0; i < compilation->dispatch.count; i++)
        errand_done(&compilation->dispatch.errands[i]);
    arena_done(&compilation->arena);
}

int variants_compile(Job *job, Variant *const *variants, int count) {
    CLEANUP(compilation_done) Compilation compilation = {0};
    int r = compilation_begin(&compilation, job, variants, count);
    return r < 0 ? r : compilation_await(&compilation, NULL);
}
