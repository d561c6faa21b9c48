#include "tuner/once.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "compiler/front/records.h"
#include "compiler/target/schedule.h"
#include "tuner/blobs.h"
#include "tuner/check.h"
#include "tuner/request.h"
#include "tuner/visit.h"

enum {
    COMPILE_SECONDS = 120,
    DEFAULT_RUN_SECONDS = 60,
    MOST_RUN_SECONDS = 3600,
    SPARE_SECONDS = 600, /* for what a worker does beside the launch, which it limits itself */
    WRITTEN_COPIES = 2,  /* the tensor and its file */
};

typedef struct Once {
    Arena arena;
    Tuner *tuner;
    KernelSource source; /* with the request's types, once its arguments are read */
    const Host *host;
    Diag *diag;
    Arguments arguments;
    Bindings config, schedule;
    bool line_info;
    Errand compilation;

    const DeviceInfo *device; /* NULL for the interpreter */
    Blobs blobs;
    Errand run;
} Once;

static Once once_make(Tuner *tuner, const KernelSource *source, const Host *host, Diag *diag) {
    return (Once){.tuner = tuner,
                  .source = *source,
                  .host = host,
                  .diag = diag,
                  .compilation = errand_make(NULL),
                  .blobs = NO_BLOBS,
                  .run = errand_make(NULL)};
}

static void once_done(Once *once) {
    errand_done(&once->compilation);
    errand_done(&once->run);
    blobs_done(&once->blobs);
    arena_done(&once->arena);
}

/* Leaves *value alone if the member is absent. */
static int read_string(const json_t *body, const char *key, Diag *diag, const char **value) {
    const json_t *member = json_object_get(body, key);
    if (member && !json_is_string(member) && !json_is_null(member))
        return diag_fail(diag, -EINVAL, "%s must be a string", key);
    *value = json_get_string(body, key, *value);
    return 0;
}

static int read_arguments(Once *once, const json_t *body) {
    int r = arguments_read(&once->arena, once->source.kernel, body, once->diag, &once->arguments);
    if (r == 0)
        once->source.kernel = once->arguments.kernel;
    return r;
}

/* Reads `config` and `schedule`, of a request or of a result. */
static int read_variant(Once *once, const json_t *json) {
    int r = arguments_read_constants(&once->arguments, json_object_get(json, "config"), "config",
                                     false, once->diag, &once->config);
    if (r < 0)
        return r;
    return bindings_from_json(&once->schedule, &once->arena, json_object_get(json, "schedule"),
                              "schedule", once->diag);
}

/* Conditions on a dimension that is not known are left to the launch. */
static int check_conditions(Once *once) {
    Bindings values = {0};
    Conditions decided = {0};
    bindings_set_all(&values, &once->arena, &once->arguments.shape);
    bindings_set_all(&values, &once->arena, &once->config);
    int64_t unused;
    vec_each (condition, &once->source.kernel->conditions)
        if (formula_evaluate(condition->holds, &values, &unused) != -ENOENT)
            vec_push(&once->arena, &decided, *condition);
    return conditions_check(&decided, &values, once->diag);
}

/* A worker's own answers are whole sentences. News of its end lacks a subject. */
static int finish(Once *once, Errand *errand, const char *subject, double seconds) {
    Diag own = *once->diag;
    *once->diag = errand->diag;
    errand->diag = own;
    if (errand->error == -ETIMEDOUT)
        diag_set(once->diag, "%s did not end within %g seconds", subject, seconds);
    else if (errand->error == -ECHILD)
        diag_set(once->diag, "%s %s", subject, diag_message(once->diag));
    return errand->error;
}

/* The places of a problem's diagnostics are in the kernel's source, so a fault in `targets` has its
 * own in the message. */
static int read_target(Once *once, const json_t *body, const Target **ret_target) {
    if (once->source.kernel->foreign && !json_get_given(body, "target"))
        return tuner_usual_target(once->tuner, &once->arena, once->source.kernel, once->diag,
                                  ret_target);
    const char *name = "host", *text = "";
    CLEANUP(diag_done) Diag fault = {0};
    TargetRecords given;
    int r = read_string(body, "target", once->diag, &name);
    if (r < 0 || (r = read_string(body, "targets", once->diag, &text)) < 0)
        return r;
    if ((r = records_parse(&once->arena, text, strlen(text), &fault, &given)) == 0)
        return records_select(&once->arena, kernel_records(once->source.kernel), given, name,
                              once->diag, ret_target);
    if (fault.notes.count == 0)
        return diag_fail(once->diag, r, "%s", diag_message(&fault));
    return diag_fail(once->diag, r, "targets:%d:%d: %s", fault.notes.items->pos.line,
                     fault.notes.items->pos.column, fault.notes.items->message);
}

static int compile(Once *once, const Target *target, const char *emit) {
    int r = schedule_check(&once->schedule, target, once->diag);
    if (r < 0)
        return r;
    once->compilation = compile_errand(&once->source, &once->config, &once->schedule,
                                       &once->arguments.shape, target, emit);
    json_object_set_new(once->compilation.request, "line_info", json_boolean(once->line_info));
    r = node_run_errands(once->tuner, &once->compilation, 1, &once->source, COMPILE_SECONDS,
                         once->host, once->diag);
    return r < 0 ? r : finish(once, &once->compilation, "the compiler", COMPILE_SECONDS);
}

static json_t *reply_make(const Once *once) {
    const Kernel *kernel = once->source.kernel;
    return json_pack("{s:s, s:s, s:o*, s:o, s:o, s:O*}", "kernel", kernel->id.hex, "name",
                     kernel->name, "types", kernel_types_to_json(kernel), "config",
                     bindings_to_json(&once->config), "schedule", bindings_to_json(&once->schedule),
                     "note", json_object_get(once->compilation.reply.json, "note"));
}

int tuner_compile(Tuner *tuner, const KernelSource *source, const DeviceInfo *device,
                  const json_t *body, const Host *host, Diag *diag, json_t **ret_reply) {
    static const char *const keys[] = {"source",    "kernel",  "name",  "language", "target",
                                       "emit",      "config",  "shape", "schedule", "types",
                                       "line_info", "targets", "files", "options",  NULL};
    CLEANUP(once_done) Once once = once_make(tuner, source, host, diag);
    const char *emit = "bin";
    const Target *target = NULL;
    int r = json_check_keys(body, "a request to compile", keys, diag);
    if (r >= 0)
        r = device ? device_target(&once.arena, device, diag, &target)
                   : read_target(&once, body, &target);
    if (r < 0 || (r = read_string(body, "emit", diag, &emit)) < 0 ||
        (r = read_arguments(&once, body)) < 0 || (r = read_variant(&once, body)) < 0)
        return r;
    const json_t *line_info = json_object_get(body, "line_info");
    if (line_info && !json_is_boolean(line_info) && !json_is_null(line_info))
        return diag_fail(diag, -EINVAL, "line_info must be true or false");
    once.line_info = json_is_true(line_info);
    once.config = arguments_complete_config(&once.arguments, &once.config);

    const Message *compiled = &once.compilation.reply;
    Digest blob;
    if ((r = check_conditions(&once)) < 0 || (r = compile(&once, target, emit)) < 0 ||
        (r = host->store_blob(host->context, text_string(&compiled->code), compiled->code.length,
                              diag, &blob)) < 0)
        return r;
    *ret_reply = reply_make(&once);
    json_object_update_new(*ret_reply, json_pack("{s:s, s:s, s:s, s:I, s:O}", "target",
                                                 target->name, "emit", emit, "blob", blob.hex,
                                                 "bytes", (json_int_t)compiled->code.length, "plan",
                                                 json_object_get(compiled->json, "plan")));
    return 0;
}

/* Runs. */

/* Gives the names as the keys of an object. */
static int read_outputs(const Kernel *kernel, const json_t *list, Diag *diag, json_t *names) {
    if (list && !json_is_array(list))
        return diag_fail(diag, -EINVAL, "outputs must be an array of tensor names");
    vec_each (param, &kernel->params)
        if (!list && param->kind == PARAM_TENSOR && param->written)
            json_object_set_new(names, param->name, json_true());
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item) {
        const char *name = json_is_string(item) ? json_string_value(item) : "(not a string)";
        int index = params_find(&kernel->params, name);
        if (index < 0 || kernel->params.items[index].kind != PARAM_TENSOR)
            return diag_fail(diag, -EINVAL, "%.100s in outputs is not a tensor of kernel %s", name,
                             kernel->name);
        json_object_set_new(names, name, json_true());
    }
    return 0;
}

/* The interpreter works in the memory of the CPU, which a node need not offer as a device. */
static int read_device(Once *once, const json_t *body, const DeviceInfo **ret_memory) {
    const char *name = NULL;
    int r = read_string(body, "device", once->diag, &name);
    if (r < 0)
        return r;
    *ret_memory = once->tuner->cpu;
    const Kernel *kernel = once->source.kernel;
    if (name && streq(name, "interp"))
        return kernel->foreign
                   ? diag_fail(once->diag, -EINVAL, "the interpreter runs only tile kernels")
                   : 0;
    r = tuner_find_device(once->tuner, name ?: kernel_backend(kernel), once->diag, &once->device);
    *ret_memory = once->device;
    return r < 0 ? r : request_check_device(kernel, once->device, once->diag);
}

/* What the request says of the variant has the last word. */
static int prefer_tuned_variant(Once *once, const json_t *body, FindResult *find_result) {
    if (!once->device || !find_result || json_object_size(json_object_get(body, "config")) > 0)
        return 0;
    json_auto_t *query = json_pack("{s:o}", "shape", arguments_shape_to_json(&once->arguments));
    json_auto_t *key = NULL;
    int r = lookup_key(query, once->source.kernel, once->device, once->diag, &key, NULL);
    if (r < 0)
        return r;
    json_auto_t *result = find_result(once->host->context, once->device, key);
    return (r = read_variant(once, result)) < 0 ? r : read_variant(once, body);
}

static int read_run(Once *once, const json_t *body, FindResult *find_result) {
    static const char *const keys[] = {
        "source",   "kernel", "name",   "language", "device",  "shape", "types",   "config",
        "schedule", "args",   "inputs", "outputs",  "seconds", "files", "options", NULL};
    const Kernel *kernel = once->source.kernel;
    Diag *diag = once->diag;
    json_auto_t *outputs = json_object();
    const DeviceInfo *memory;
    int r = json_check_keys(body, "a request to run", keys, diag);
    if (r < 0 || (r = read_device(once, body, &memory)) < 0 ||
        (r = read_outputs(kernel, json_object_get(body, "outputs"), diag, outputs)) < 0 ||
        (r = read_arguments(once, body)) < 0 || (r = read_variant(once, body)) < 0 ||
        (r = blobs_gather(&once->blobs, &once->arguments, once->host, diag)) < 0 ||
        (r = arguments_complete(&once->arguments, diag)) < 0 ||
        (r = arguments_check_memory(&once->arguments, WRITTEN_COPIES, memory, diag)) < 0 ||
        (r = prefer_tuned_variant(once, body, find_result)) < 0)
        return r;
    double seconds = json_object_get(body, "seconds") ? json_get_number(body, "seconds", 0)
                                                      : DEFAULT_RUN_SECONDS;
    if (seconds <= 0 || seconds > MOST_RUN_SECONDS)
        return diag_fail(diag, -EINVAL, "seconds must be a number above 0 and at most %d",
                         MOST_RUN_SECONDS);
    once->config = arguments_complete_config(&once->arguments, &once->config);

    once->run.fd = &once->blobs.fd;
    once->run.request = variant_request(once->device ? "run" : "interpret", &once->source,
                                        &once->config, &once->schedule);
    json_object_update_new(once->run.request,
                           json_pack("{s:o, s:O*, s:O, s:f}", "arguments",
                                     arguments_to_json(&once->arguments), "blobs",
                                     once->blobs.places, "outputs", outputs, "seconds", seconds));
    return check_conditions(once);
}

static int send_run(void *context) {
    Once *once = context;
    Errand *run = &once->run;
    Outgoing request = {run->request, &once->source, &once->compilation.reply.code, run->fd};
    double seconds = json_get_number(run->request, "seconds", 0) + SPARE_SECONDS;
    return worker_call(&node_device(once->tuner, once->device)->worker, &request,
                       (Patience){clock_deadline_ns(seconds), once->host}, &run->diag, &run->reply);
}

static int run_on_device(Once *once, double seconds) {
    const Target *target;
    int r = device_target(&once->arena, once->device, once->diag, &target);
    if (r < 0 || (r = compile(once, target, "bin")) < 0)
        return r;
    const Message *compiled = &once->compilation.reply;
    Errand *run = &once->run;
    json_object_set_new(run->request, "device", device_to_json(once->device));
    json_object_set(run->request, "plan", json_object_get(compiled->json, "plan"));

    Visit visit = {once->tuner, node_device(once->tuner, once->device), once->host, send_run, once,
                   seconds,     .kernel = once->source.kernel};
    run->error = visit_device(&visit, &run->diag);
    if (run->error == 0)
        device_forgive(visit.device);
    return 0;
}

static int store_outputs(Once *once, json_t *outputs) {
    const Message *reply = &once->run.reply;
    const char *name;
    json_t *place;
    json_object_foreach (json_object_get(reply->json, "outputs"), name, place) {
        CLEANUP(mapping_done) Mapping file = {0};
        Digest blob;
        int r = mapping_open(reply->fd, place, once->diag, &file);
        if (r < 0 || (r = once->host->store_blob(once->host->context, file.bytes, file.length,
                                                 once->diag, &blob)) < 0)
            return r;
        json_object_set_new(outputs, name, json_pack("{s:s}", "blob", blob.hex));
    }
    return 0;
}

int tuner_run(Tuner *tuner, const KernelSource *source, const json_t *body, const Host *host,
              FindResult *find_result, Diag *diag, json_t **ret_reply) {
    CLEANUP(once_done) Once once = once_make(tuner, source, host, diag);
    int r = read_run(&once, body, find_result);
    if (r < 0)
        return r;
    double seconds = json_get_number(once.run.request, "seconds", 0);
    r = once.device
            ? run_on_device(&once, seconds)
            : node_run_errands(tuner, &once.run, 1, source, seconds + SPARE_SECONDS, host, diag);
    json_auto_t *outputs = json_object();
    if (r < 0 || (r = finish(&once, &once.run, "the kernel", seconds)) < 0 ||
        (r = store_outputs(&once, outputs)) < 0)
        return r;
    json_t *printed = json_object_get(once.run.reply.json, "printed");
    const char *failure = json_get_string(once.run.reply.json, "failure", NULL);
    if (failure) {
        *ret_reply = json_pack("{s:O}", "printed", printed);
        return diag_fail(diag, -EDOM, "%s", failure);
    }
    *ret_reply = reply_make(&once);
    json_object_set(*ret_reply, "printed", printed);
    json_object_update_new(*ret_reply,
                           json_pack("{s:s, s:o, s:O, s:b, s:O*, s:O}", "device",
                                     once.device ? once.device->class_slug : "interp", "shape",
                                     arguments_shape_to_json(&once.arguments), "time_ms",
                                     json_object_get(once.run.reply.json, "time_ms"), "emulated",
                                     once.device && once.device->is_emulated, "resources",
                                     json_object_get(once.run.reply.json, "resources"), "outputs",
                                     outputs));
    return 0;
}
