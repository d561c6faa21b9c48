/* kept.c: work that is kept per variant, across jobs.
 *
 *     under its recipe    {plan, note} and the code, or how the compiler failed
 *     under its launch    its time and what it was checked against, or how it failed
 *
 * A failure is {status, reason, seconds, expires_at?}. Only hangs and crashes are kept, since the
 * others are found quickly, or depend on the job. The machine may be to blame for one, so it
 * lapses, and is kept for good only if it then comes again. To try again at once would prove
 * little, as the trouble may still be there, and would make each resubmission pay for a hang. */
#include <string.h>
#include <time.h>

#include "base/json.h"
#include "tuner/job/state.h"

enum { FIRST_FAILURE_SECONDS = 3600 };

/* Takes over `parts`. */
static Digest digest_of(json_t *parts) {
    json_auto_t *owned = parts;
    CLEANUP(freep) char *text = json_canonical(owned);
    return hash_bytes(text, strlen(text));
}

/* The values that @autotune offers have no part in it, so adding one keeps the code of the rest. */
Digest kept_recipe(const Job *job, const json_t *compile_request) {
    const Kernel *kernel = job->source->kernel;
    return digest_of(json_pack("[s, s, s, o, O]", "code", request_environment(job->request),
                               kernel_template_id(kernel).hex, params_to_json(&kernel->params),
                               compile_request));
}

/* The seed makes the inputs. Pins only say which variants there are. */
static Digest launch_key(const Job *job, const Variant *variant) {
    const TuneRequest *request = job->request;
    const DeviceInfo *device = &job->device->info;
    return digest_of(json_pack("[s, s, O, s, s, o, b, O, I]", "launch", variant->identity.hex,
                               variant->plan, device->class_slug, request_environment(request),
                               bindings_to_json(&request->arguments.shape), request->cold,
                               request->conditions, (json_int_t)request->seed));
}

static json_t *recall(const Job *job, const Digest *key, Text *bytes) {
    const JobHooks *hooks = job->hooks;
    json_t *document;
    return hooks->recall_work && hooks->recall_work(hooks->host.context, key, &document, bytes)
               ? document
               : NULL;
}

static void keep(const Job *job, Digest key, json_t *document, const Text *bytes) {
    json_auto_t *owned = document;
    if (job->hooks->keep_work)
        job->hooks->keep_work(job->hooks->host.context, &key, owned, bytes);
}

/* Failures. */

static json_t *failure_to_json(const Variant *variant) {
    bool is_confirmed = variant->fails_within <= variant->lapsed_within;
    return json_pack("{s:s, s:o, s:o, s:o*}", "status", trial_status_name(variant->status),
                     "reason", json_text(variant->reason), "seconds",
                     json_finite(variant->fails_within), "expires_at",
                     is_confirmed ? NULL : json_integer(time(NULL) + FIRST_FAILURE_SECONDS));
}

/* What ran out of time may yet end if it is given more. */
static bool repeat_failure(Job *job, Variant *variant, const json_t *document, double seconds) {
    if (job->request->force || seconds > json_get_number(document, "seconds", seconds))
        return false;
    if (time(NULL) >= json_get_int(document, "expires_at", INT64_MAX)) {
        variant->lapsed_within = json_get_number(document, "seconds", INFINITY);
        return false;
    }
    variant->is_reused = true;
    variant_fail(job, variant, trial_status_of(document),
                 "%s when it was last tried; force tries again",
                 json_get_string(document, "reason", "it failed"));
    return true;
}

/* An empty document is as good as none. */
static void forget_failure(const Job *job, Digest key) {
    CLEANUP(text_done) Text unused = {0};
    json_auto_t *document = recall(job, &key, &unused);
    if (json_object_size(document) > 0 && trial_status_of(document) != TRIAL_OK)
        keep(job, key, json_object(), &(Text){0});
}

/* Code. */

bool kept_recall_code(Job *job, Variant *variant, double seconds, Message *reply) {
    reply->json = recall(job, &variant->recipe, &reply->code);
    if (json_object_get(reply->json, "status"))
        repeat_failure(job, variant, reply->json, seconds);
    return json_object_get(reply->json, "plan") && reply->code.length > 0;
}

void kept_keep_code(const Job *job, const Variant *variant, const Message *reply) {
    if (variant->fails_within > 0)
        keep(job, variant->recipe, failure_to_json(variant), &(Text){0});
    else if (json_object_get(reply->json, "plan"))
        keep(job, variant->recipe, json_incref(reply->json), &reply->code);
}

/* Launches. */

/* Whether it passed the checks that this job would make: as code of the same source, and against
 * an output that this job's reference agrees with. */
static bool has_passed(const Job *job, const Variant *variant, const json_t *document) {
    if (job->is_electing || !streq(json_get_string(document, "recipe", ""), variant->recipe.hex))
        return false;
    const char *reference = json_get_string(document, "reference", "");
    vec_each (trial, &job->trials)
        if ((*trial)->status == TRIAL_OK && streq((*trial)->identity.hex, reference))
            return true;
    return job->founders.count == 0;
}

bool kept_recall_launch(Job *job, Variant *variant) {
    CLEANUP(text_done) Text unused = {0};
    Digest key = launch_key(job, variant);
    json_auto_t *document = job->request->force ? NULL : recall(job, &key, &unused);
    variant->lapsed_within = 0; /* a failure of its compiler confirms none of its launch */
    if (json_object_size(document) == 0)
        return false;
    if (trial_status_of(document) != TRIAL_OK)
        return repeat_failure(job, variant, document, job->request->budget.trial_seconds);
    variant->is_reused = true;
    trial_read_time(job, variant, document);
    variant->resources = json_deep_copy(json_object_get(document, "resources"));
    return has_passed(job, variant, document);
}

void kept_keep_launch(const Job *job, const Variant *variant, const json_t *trial) {
    bool is_ok = variant->status == TRIAL_OK;
    bool is_doubted = variant->is_disturbed || job->pace.is_skewed;
    if (!variant->plan || variant->twin ||
        (is_ok ? variant->is_reused : variant->fails_within == 0))
        return;
    if (is_ok && is_doubted) {
        forget_failure(job, launch_key(job, variant));
        return;
    }
    json_t *document = is_ok ? json_deep_copy(trial) : failure_to_json(variant);
    const char *reference = job->founders.count > 0 ? job->founders.items[0]->identity.hex : "";
    json_object_update_new(
        document, json_pack("{s:s, s:s}", "recipe", variant->recipe.hex, "reference", reference));
    keep(job, launch_key(job, variant), document, &(Text){0});
}
