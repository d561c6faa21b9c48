#include "tuner/request.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/json.h"
#include "tuner/blobs.h"
#include "tuner/bucket.h"

enum {
    DEFAULT_TRIALS = 100,
    DEFAULT_SECONDS = 300,
    DEFAULT_TRIAL_SECONDS = 30,
    MOST_WORKLOAD_BYTES = 256,
    /* Its first contents, the variant's answer, the reference, and the interpreter's answer. */
    WRITTEN_COPIES = 4,
};

static const char *const strategy_names[] = {"auto", "exhaustive", "random", NULL};
static const char *const rule_names[] = {"compare", "sum", "ignore", NULL};
static const char *const cache_names[] = {"warm", "cold", NULL};

/* Members. Each of these leaves its value alone when the member is absent or null. */

static int read_word(const json_t *object, const char *key, const char *const *words, Diag *diag,
                     int *index) {
    if (!json_get_given(object, key))
        return 0;
    CLEANUP(text_done) Text list = {0};
    for (int i = 0; words[i]; i++) {
        if (streq(json_get_string(object, key, ""), words[i])) {
            *index = i;
            return 0;
        }
        text_printf(&list, "%s\"%s\"", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    }
    CLEANUP(freep) char *found = json_canonical(json_get_given(object, key));
    return diag_fail(diag, -EINVAL, "%s must be %s, not %.100s", key, text_string(&list), found);
}

static int read_flag(const json_t *object, const char *key, Diag *diag, bool *flag) {
    if (json_get_given(object, key) && !json_is_boolean(json_get_given(object, key)))
        return diag_fail(diag, -EINVAL, "%s must be true or false", key);
    *flag = json_get_bool(object, key, *flag);
    return 0;
}

static int read_int(const json_t *object, const char *key, int least, Diag *diag, int *value) {
    if (!json_get_given(object, key))
        return 0;
    double number = json_get_number(object, key, NAN);
    if (number != trunc(number) || number < least || number > INT_MAX)
        return diag_fail(diag, -EINVAL, "%s must be a whole number from %d to %d", key, least,
                         INT_MAX);
    *value = (int)number;
    return 0;
}

static int read_amount(const json_t *object, const char *key, bool may_be_zero, Diag *diag,
                       double *value) {
    if (!json_get_given(object, key))
        return 0;
    double number = json_get_number(object, key, -1);
    if (number < 0 || (number == 0 && !may_be_zero))
        return diag_fail(diag, -EINVAL, "%s must be a number %s", key,
                         may_be_zero ? "that is not negative" : "above 0");
    *value = number;
    return 0;
}

/* Parts of a request. */

static int read_budget(TuneRequest *request, const json_t *json, Diag *diag) {
    static const char *const keys[] = {"trials", "seconds", "trial_seconds", NULL};
    Budget *budget = &request->budget;
    *budget = request->strategy == STRATEGY_EXHAUSTIVE
                  ? (Budget){INT_MAX, INFINITY, DEFAULT_TRIAL_SECONDS}
                  : (Budget){DEFAULT_TRIALS, DEFAULT_SECONDS, DEFAULT_TRIAL_SECONDS};
    budget->stops_early = !json_get_given(json, "trials");
    int r = json ? json_check_keys(json, "budget", keys, diag) : 0;
    if (r < 0)
        return r;
    if ((r = read_int(json, "trials", 1, diag, &budget->trials)) < 0 ||
        (r = read_amount(json, "seconds", false, diag, &budget->seconds)) < 0 ||
        (r = read_amount(json, "trial_seconds", false, diag, &budget->trial_seconds)) < 0)
        return diag_fail(diag, r, "budget.%s", diag_message(diag));
    return 0;
}

static int read_outputs(const Arguments *arguments, const json_t *json, Diag *diag,
                        OutputRule *rules) {
    const Params *params = &arguments->kernel->params;
    if (json && !json_is_object(json))
        return diag_fail(diag, -EINVAL, "outputs must be a JSON object");
    const char *name;
    json_t *word;
    json_object_foreach ((json_t *)json, name, word) {
        int index = params_find(params, name), rule = OUTPUT_COMPARE;
        if (index < 0 || !params->items[index].written)
            return diag_fail(diag, -EINVAL,
                             "outputs names %.100s, which is not a written tensor of kernel %s",
                             name, arguments->kernel->name);
        if (read_word(json, name, rule_names, diag, &rule) < 0)
            return diag_fail(diag, -EINVAL, "outputs.%s", diag_message(diag));
        if (rule == OUTPUT_IGNORE && arguments->expected[index].kind != DATA_ABSENT)
            return diag_fail(diag, -EINVAL, "outputs ignores %s, but expect has it", name);
        rules[index] = rule;
    }
    return 0;
}

static int read_verify(TuneRequest *request, const json_t *json, Diag *diag) {
    static const char *const keys[] = {"rtol", "atol", "across_variants", "outputs", NULL};
    VerifyOptions *verify = &request->verify;
    *verify = (VerifyOptions){
        NAN, NAN, true,
        arena_array(&request->arena, OutputRule, request->arguments.kernel->params.count)};
    int r = json ? json_check_keys(json, "verify", keys, diag) : 0;
    if (r < 0)
        return r;
    if ((r = read_amount(json, "rtol", true, diag, &verify->rtol)) < 0 ||
        (r = read_amount(json, "atol", true, diag, &verify->atol)) < 0 ||
        (r = read_flag(json, "across_variants", diag, &verify->across_variants)) < 0 ||
        (r = read_outputs(&request->arguments, json_get_given(json, "outputs"), diag,
                          verify->outputs)) < 0)
        return diag_fail(diag, r, "verify.%s", diag_message(diag));
    return 0;
}

int request_read_effort(TuneRequest *request, const json_t *body, Diag *diag) {
    int strategy = STRATEGY_AUTO;
    int r = read_word(body, "strategy", strategy_names, diag, &strategy);
    if (r < 0)
        return r;
    request->strategy = strategy;
    if (json_get_given(body, "seed") && !json_is_integer(json_get_given(body, "seed")))
        return diag_fail(diag, -EINVAL, "seed must be a whole number");
    request->seed = json_get_int(body, "seed", 0);
    if ((r = read_budget(request, json_get_given(body, "budget"), diag)) < 0 ||
        (r = read_int(body, "priority", -INT_MAX, diag, &request->priority)) < 0)
        return r;
    return read_flag(body, "force", diag, &request->force);
}

int request_read_workload(const json_t *body, Diag *diag, const char **ret_workload) {
    const char *workload =
        json_get_given(body, "workload") ? json_get_string(body, "workload", NULL) : "";
    if (!workload || strlen(workload) > MOST_WORKLOAD_BYTES)
        return diag_fail(diag, -EINVAL, "workload must be a string of at most %d bytes",
                         MOST_WORKLOAD_BYTES);
    *ret_workload = workload;
    return 0;
}

/* Reads `pin`, `cache` and `workload`, and completes the shape. */
static int read_key(Arguments *arguments, const json_t *body, const DeviceInfo *device, Diag *diag,
                    Bindings *pins, json_t **ret_key) {
    int cache = device && device->is_gpu;
    const char *workload;
    int r =
        arguments_read_constants(arguments, json_get_given(body, "pin"), "pin", true, diag, pins);
    if (r < 0 || (r = arguments_complete(arguments, diag)) < 0 ||
        (r = read_word(body, "cache", cache_names, diag, &cache)) < 0 ||
        (r = request_read_workload(body, diag, &workload)) < 0)
        return r;
    *ret_key =
        json_pack("{s:o, s:o*, s:o, s:s, s:o}", "shape", bucket_shape_to_json(arguments), "types",
                  kernel_types_to_json(arguments->kernel), "pin", bindings_to_json(pins), "cache",
                  cache_names[cache], "workload", json_text(workload));
    return 0;
}

int lookup_key(const json_t *query, const Kernel *kernel, const DeviceInfo *device, Diag *diag,
               json_t **ret_key, json_t **ret_shape) {
    CLEANUP(arena_done) Arena arena = {0};
    Arguments arguments;
    Bindings pins = {0};
    int r = arguments_read_query(&arena, kernel, query, diag, &arguments);
    if (r < 0)
        return r;
    Bindings omitted = {0};
    vec_each (rule, &kernel->keys)
        if (rule->treatment == KEY_IGNORE && !bindings_find(&arguments.shape, rule->name))
            bindings_set(&omitted, &arena, rule->name, 1);
    bindings_set_all(&arguments.shape, &arena, &omitted);
    r = read_key(&arguments, query, device, diag, &pins, ret_key);
    if (r < 0 || !ret_shape)
        return r;
    *ret_shape = arguments_shape_to_json(&arguments);
    vec_each (binding, &omitted)
        json_object_del(*ret_shape, binding->name);
    return 0;
}

Space request_space(const TuneRequest *request, Arena *arena) {
    const Kernel *kernel = request->arguments.kernel;
    Bindings fixed = {0};
    bindings_set_all(&fixed, arena, &request->arguments.shape);
    bindings_set_all(&fixed, arena, &request->pins);
    Conditions *conditions = arena_new(arena, Conditions);
    *conditions = bucket_conditions(&request->arguments, &request->pins, arena);
    return space_make(arena, &kernel->constants, conditions, &fixed);
}

/* Refuses what can be seen at once to leave nothing to tune. */
static int check_feasible(const TuneRequest *request, Diag *diag) {
    const Arguments *arguments = &request->arguments;
    vec_each (param, &arguments->kernel->params)
        if (param->kind == PARAM_DIM && bindings_get(&arguments->shape, param->name, 0) == 0)
            return diag_fail(diag, -EINVAL, "dimension %s is 0, which leaves nothing to time",
                             param->name);
    int r = arguments_check_memory(arguments, WRITTEN_COPIES, request->device, diag);
    if (r < 0)
        return r;

    CLEANUP(arena_done) Arena arena = {0};
    Space space = request_space(request, &arena);
    Walk walk = walk_make(&space);
    int64_t effort = 1 << 18;
    if (walk_next(&space, &walk, &effort) != WALK_ENDED)
        return 0;
    r = space_check(&space, walk.start, diag);
    return diag_fail(diag, r,
                     "no configuration of kernel %s is legal here; with the first values, %s",
                     arguments->kernel->name, diag_message(diag));
}

json_t *request_effort_to_json(const TuneRequest *request) {
    const Budget *budget = &request->budget;
    json_t *trials = budget->stops_early && request->strategy != STRATEGY_RANDOM
                         ? json_null()
                         : json_integer(budget->trials);
    return json_pack("{s:{s:o, s:o, s:f}, s:s, s:I, s:b}", "budget", "trials", trials, "seconds",
                     json_finite(budget->seconds), "trial_seconds", budget->trial_seconds,
                     "strategy", strategy_names[request->strategy], "seed",
                     (json_int_t)request->seed, "force", request->force);
}

/* NULL if every tensor is compared as usual. */
static json_t *outputs_to_json(const TuneRequest *request) {
    const Params *params = &request->arguments.kernel->params;
    json_auto_t *json = json_object();
    for (int i = 0; i < params->count; i++)
        if (request->verify.outputs[i] != OUTPUT_COMPARE)
            json_object_set_new(json, params->items[i].name,
                                json_string(rule_names[request->verify.outputs[i]]));
    return json_object_size(json) > 0 ? TAKE(json) : NULL;
}

static void write_documents(TuneRequest *request) {
    const VerifyOptions *verify = &request->verify;
    request->conditions = arguments_data_to_json(&request->arguments);
    json_object_set_new(request->conditions, "verify",
                        json_pack("{s:o, s:o, s:b, s:o*}", "rtol", json_finite(verify->rtol),
                                  "atol", json_finite(verify->atol), "across_variants",
                                  verify->across_variants, "outputs", outputs_to_json(request)));
    request->canonical = request_effort_to_json(request);
    json_object_update(request->canonical, request->key);
    json_object_set_new(request->canonical, "shape", arguments_shape_to_json(&request->arguments));
    json_object_update(request->canonical, request->conditions);
}

static int read_blobs(Arguments *arguments, const Host *host, Diag *diag) {
    CLEANUP(blobs_done) Blobs blobs = NO_BLOBS;
    return host ? blobs_gather(&blobs, arguments, host, diag) : 0;
}

int request_check_device(const Kernel *kernel, const DeviceInfo *device, Diag *diag) {
    if (!kernel->foreign)
        return 0;
    const LanguageInfo *language = &language_info[kernel_language(kernel)];
    if (!streq(device->backend, language->backend))
        return diag_fail(diag, -EINVAL,
                         "kernel %s is in %s, which runs on a %s device and not on %s",
                         kernel->name, language->title, language->backend, device->id);
    return device->toolkit_absence ? diag_fail(diag, -ENOENT, "%s", device->toolkit_absence) : 0;
}

const char *request_environment(const TuneRequest *request) {
    const Kernel *kernel = request->arguments.kernel;
    return device_environment(request->device, kernel && kernel->foreign);
}

int request_parse(const json_t *body, const Kernel *kernel, const DeviceInfo *device, Diag *diag,
                  TuneRequest **ret_request) {
    return request_admit(body, kernel, device, NULL, diag, ret_request);
}

int request_admit(const json_t *body, const Kernel *kernel, const DeviceInfo *device,
                  const Host *host, Diag *diag, TuneRequest **ret_request) {
    static const char *const keys[] = {
        "source", "kernel",   "name",   "language", "device",   "shape",  "types",    "args",
        "inputs", "expect",   "verify", "pin",      "workload", "budget", "strategy", "cache",
        "seed",   "priority", "force",  "files",    "options",  NULL};
    CLEANUP(request_freep) TuneRequest *request = xcalloc(1, sizeof *request);
    request->device = device;
    int r = json_check_keys(body, "a tuning request", keys, diag);
    if (r < 0 || (r = request_check_device(kernel, device, diag)) < 0 ||
        (r = arguments_read(&request->arena, kernel, body, diag, &request->arguments)) < 0 ||
        (r = read_blobs(&request->arguments, host, diag)) < 0 ||
        (r = read_key(&request->arguments, body, device, diag, &request->pins, &request->key)) <
            0 ||
        (r = read_verify(request, json_get_given(body, "verify"), diag)) < 0 ||
        (r = request_read_effort(request, body, diag)) < 0 ||
        (r = check_feasible(request, diag)) < 0)
        return r;
    request->cold = streq(json_get_string(request->key, "cache", ""), "cold");
    write_documents(request);
    *ret_request = TAKE(request);
    return 0;
}

void request_free(TuneRequest *request) {
    if (!request)
        return;
    json_decref(request->key);
    json_decref(request->conditions);
    json_decref(request->canonical);
    arena_done(&request->arena);
    free(request);
}

const json_t *request_canonical(const TuneRequest *request) {
    return request->canonical;
}

const json_t *request_key(const TuneRequest *request) {
    return request->key;
}

int request_priority(const TuneRequest *request) {
    return request->priority;
}

/* Requests and results. */

/* Whether a search has left nothing that the request's strategy would try. */
static bool leaves_nothing(const TuneRequest *request, const json_t *search, bool was_random) {
    if (request->strategy == STRATEGY_EXHAUSTIVE &&
        !json_get_bool(search, "schedules_exhausted", false))
        return false;
    return json_get_bool(search, "exhausted", false) &&
           (!was_random || request->strategy == STRATEGY_RANDOM);
}

static bool is_as_thorough(const TuneRequest *request, const json_t *search) {
    const json_t *budget = json_object_get(search, "budget");
    const char *strategy = json_get_string(search, "strategy", "");
    bool was_random = streq(strategy, strategy_names[STRATEGY_RANDOM]);
    int usual_trials = streq(strategy, strategy_names[STRATEGY_AUTO]) ? DEFAULT_TRIALS : INT_MAX;
    if (json_get_int(search, "timeouts", 0) > 0 &&
        request->budget.trial_seconds > json_get_number(budget, "trial_seconds", 0))
        return false;
    if (was_random && request->strategy == STRATEGY_EXHAUSTIVE)
        return false;
    return leaves_nothing(request, search, was_random) ||
           (request->budget.trials <= json_get_int(budget, "trials", usual_trials) &&
            request->budget.seconds <= json_get_number(budget, "seconds", INFINITY));
}

bool request_answered_by(const TuneRequest *request, const json_t *result) {
    int64_t expiry = json_get_int(json_object_get(result, "measurement"), "expires_at", INT64_MAX);
    return !request->force && time(NULL) < expiry &&
           is_as_thorough(request, json_object_get(result, "search")) &&
           streq(json_get_string(result, "environment", ""), request_environment(request)) &&
           json_equal(json_object_get(result, "conditions"), request->conditions);
}

static json_t *evidence_of(const json_t *result) {
    return json_object_get(json_object_get(result, "verification"), "evidence");
}

/* What the whole of a tensor was held against: nothing, other variants, or `expect`. */
static int evidence_rank(const json_t *result, const char *tensor) {
    const char *evidence = json_get_string(evidence_of(result), tensor, "");
    return streq(evidence, "expect") ? 2 : streq(evidence, "agreement");
}

/* Two results that both left a tolerance to the tuner are alike in it. */
static bool is_looser(const json_t *result, const json_t *incumbent, const char *tolerance) {
    const json_t *both[] = {result, incumbent};
    double used[2];
    bool asked = false;
    for (int i = 0; i < 2; i++) {
        asked |= !!json_get_given(json_object_get(json_object_get(both[i], "conditions"), "verify"),
                                  tolerance);
        used[i] = json_get_number(json_object_get(both[i], "verification"), tolerance, INFINITY);
    }
    return asked && used[0] > used[1];
}

bool result_may_replace(const json_t *result, const json_t *incumbent) {
    if (!incumbent || json_object_get(incumbent, "imported") ||
        !json_equal(json_object_get(result, "environment"),
                    json_object_get(incumbent, "environment")))
        return true;
    bool verified = json_get_bool(result, "verified", false);
    if (verified != json_get_bool(incumbent, "verified", false))
        return verified;
    bool used_tolerance = false;
    const char *tensor;
    const json_t *evidence;
    json_object_foreach (evidence_of(incumbent), tensor, evidence) {
        if (evidence_rank(result, tensor) < evidence_rank(incumbent, tensor))
            return false;
        used_tolerance |= evidence_rank(incumbent, tensor) > 0;
    }
    return !used_tolerance ||
           !(is_looser(result, incumbent, "rtol") || is_looser(result, incumbent, "atol"));
}
