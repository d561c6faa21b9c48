#include "daemon/imports.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "base/survey.h"
#include "daemon/external/request.h"
#include "daemon/kernel.h"

enum {
    MOST_LINE_BYTES = 8 << 20,
    MOST_LINE_VALUES = 100000,
    MOST_RESULTS = 100000,
    MOST_TRIALS = 1 << 18,
    MOST_LABEL_BYTES = 1024,
};

typedef struct Reader {
    Imports *imports;
    const Caller *caller;
    Diag *diag;
    int n_results, n_trials;
    /* Those of the last lines of their kinds. */
    Arena source_arena;
    const Kernel *checked; /* NULL for a kernel that clients measure */
    json_t *kernel, *result;
    Hasher hasher; /* of the result and its trials so far */
} Reader;

static void reader_done(Reader *reader) {
    arena_done(&reader->source_arena);
    json_decref(reader->result);
}

static ImportedKernel *last_kernel(const Reader *reader) {
    ImportedKernels *kernels = &reader->imports->kernels;
    return &kernels->items[kernels->count - 1];
}

static ImportedResult *last_result(const Reader *reader) {
    ImportedKernel *kernel = last_kernel(reader);
    return &kernel->results.items[kernel->results.count - 1];
}

static const char *keep_text(Reader *reader, const json_t *document) {
    CLEANUP(freep) char *text = json_canonical(document);
    return arena_strdup(&reader->imports->arena, text);
}

static void push_trial(Reader *reader, const json_t *config, const json_t *schedule,
                       const char *status, const json_t *time_ms) {
    Arena *arena = &reader->imports->arena;
    json_auto_t *trial = json_pack("{s:O, s:O*, s:s, s:O?, s:s?}", "config", config, "schedule",
                                   schedule, "status", status, "time_ms", time_ms, "reason",
                                   time_ms ? NULL : "the imported file says so");
    const char *text = keep_text(reader, trial);
    hasher_add_string(&reader->hasher, text);
    vec_push(arena, &last_result(reader)->trials, {status, text});
}

/* A result that came alone is its own trial, from which a later search starts. */
static void end_result(Reader *reader) {
    json_auto_t *result = TAKE(reader->result);
    if (!result)
        return;
    if (last_result(reader)->trials.count == 0)
        push_trial(reader, json_object_get(result, "config"), json_object_get(result, "schedule"),
                   "ok", json_object_get(result, "time_ms"));
    json_object_set_new(json_object_get(result, "imported"), "sha256",
                        json_string(hasher_finish(&reader->hasher).hex));
    last_result(reader)->document = keep_text(reader, result);
}

/* Kernels. */

static int read_label(const json_t *object, const char *key, const char *fallback, Diag *diag,
                      const char **ret_label) {
    const char *label;
    int r = member_string(object, key, diag, &label);
    if (r < 0)
        return r;
    label = label && *label ? label : fallback;
    if (!label || strlen(label) > MOST_LABEL_BYTES)
        return diag_fail(diag, -EINVAL, "\"%s\" must be a string of 1 to %d bytes", key,
                         MOST_LABEL_BYTES);
    *ret_label = label;
    return 0;
}

static int describe_kernel(Reader *reader, const json_t *given, json_t **ret_document) {
    Diag *diag = reader->diag;
    const char *name, *version;
    int r = read_label(given, "name", NULL, diag, &name);
    if (r < 0)
        return r;
    if (is_external(given)) {
        if ((r = read_label(given, "version", "", diag, &version)) == 0)
            *ret_document = client_kernel_describe(name, version, NULL);
        return r;
    }
    KernelSource source;
    if ((r = kernel_from_body(&reader->source_arena, reader->caller, given, diag, &source)) < 0)
        return r;
    reader->checked = source.kernel;
    *ret_document = kernel_to_json(source.kernel);
    return 0;
}

static int read_kernel(Reader *reader, const json_t *given) {
    static const char *const keys[] = {"id",     "name",  "language", "version",
                                       "source", "files", "options",  NULL};
    end_result(reader);
    arena_done(&reader->source_arena);
    reader->checked = NULL;
    int r = json_check_keys(given, "a kernel", keys, reader->diag);
    if (r < 0 || (r = describe_kernel(reader, given, &reader->kernel)) < 0)
        return r;
    Imports *imports = reader->imports;
    json_t *document = reader->kernel;
    json_array_append_new(imports->documents, document);
    KernelRecord record = {
        .id = json_get_string(document, "id", ""),
        .name = json_get_string(document, "name", ""),
        .language = json_get_string(document, "language", ""),
        .source = reader->checked
                      ? arena_strdup(&imports->arena, json_get_string(given, "source", ""))
                      : "",
        .document = document,
        .merge = reader->checked ? NULL : client_kernel_merge};
    if (!streq(json_get_string(given, "id", record.id), record.id))
        return diag_fail(reader->diag, -EINVAL,
                         "the kernel %.100s does not have the id that is given for it, so one of "
                         "the two was edited",
                         record.name);
    vec_push(&imports->arena, &imports->kernels, {record});
    return 0;
}

/* Results and trials. */

static int check_config(const Reader *reader, const json_t *config) {
    if (!json_is_object(config))
        return diag_fail(reader->diag, -EINVAL, "\"config\" must be an object");
    const Kernel *kernel = reader->checked;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)config, name, value)
        if (!value_is_scalar(value))
            return diag_fail(reader->diag, -EINVAL,
                             "%.100s in \"config\" must be a number, a string or a boolean", name);
    if (!kernel)
        return 0;
    bool is_offered = json_object_size(config) == (size_t)kernel->constants.count;
    vec_each (choice, &kernel->constants) {
        const json_t *chosen = json_object_get(config, choice->name);
        bool is_listed = false;
        vec_each (offered, &choice->values)
            is_listed |= json_is_integer(chosen) && *offered == json_integer_value(chosen);
        is_offered &= is_listed;
    }
    return is_offered ? 0
                      : diag_fail(reader->diag, -EINVAL,
                                  "the configuration is not in the space of %s", kernel->name);
}

/* What a result and a trial have in common. */
static int check_measurement(const Reader *reader, const json_t *given, bool has_time) {
    CLEANUP(arena_done) Arena arena = {0};
    if (has_time && json_get_number(given, "time_ms", -1) < 0)
        return diag_fail(reader->diag, -EINVAL,
                         "\"time_ms\" must be a number that is not negative");
    int r = bindings_from_json(&(Bindings){0}, &arena, json_get_given(given, "schedule"),
                               "schedule", reader->diag);
    return r < 0 ? r : check_config(reader, json_object_get(given, "config"));
}

static int read_problem(Reader *reader, const json_t *given, json_t **ret_problem) {
    if (!reader->checked)
        return client_key(given, reader->diag, ret_problem);
    CLEANUP(arena_done) Arena arena = {0};
    const Kernel *kernel;
    const json_t *plan = json_get_given(given, "plan");
    int r = kernel_instantiate(&arena, reader->checked, json_get_given(given, "types"),
                               reader->diag, &kernel);
    if (r < 0 || (plan && (r = plan_from_json(&arena, plan, reader->diag, &(LaunchPlan){0})) < 0))
        return r;
    return lookup_key(given, kernel, NULL, reader->diag, ret_problem, NULL);
}

static json_t *describe_result(const Reader *reader, const json_t *given, const char *device,
                               const char *format) {
    static const struct {
        const char *name;
        json_type type;
    } optional[] = {{"schedule", JSON_OBJECT},    {"require", JSON_ARRAY},
                    {"ci95_ms", JSON_ARRAY},      {"emulated", JSON_TRUE},
                    {"environment", JSON_STRING}, {"export", JSON_STRING},
                    {"launch", JSON_OBJECT},      {"plan", JSON_OBJECT},
                    {"resources", JSON_OBJECT},   {"units", JSON_INTEGER}};
    const KernelRecord *kernel = &last_kernel(reader)->record;
    json_t *result = json_pack(
        "{s:s, s:s, s:s, s:O*, s:s, s:O, s:o*, s:f, s:b, s:b, s:n, s:n, s:{s:s}}", "kernel",
        kernel->id, "name", kernel->name, "language", kernel->language, "version",
        json_object_get(reader->kernel, "version"), "device", device, "config",
        json_object_get(given, "config"), "schedule", reader->checked ? json_object() : NULL,
        "time_ms", json_get_number(given, "time_ms", 0), "verified", false, "stale", false,
        "artifact", "launch", "imported", "format", format);
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        json_t *value = json_object_get(given, optional[i].name);
        if (value && json_typeof(value) == optional[i].type)
            json_object_set(result, optional[i].name, value);
    }
    return result;
}

static int read_result(Reader *reader, const json_t *line) {
    const json_t *given = json_object_get(line, "result");
    Diag *diag = reader->diag;
    end_result(reader);
    if (!reader->kernel)
        return diag_fail(diag, -EINVAL, "a result comes before any kernel");
    if (++reader->n_results > MOST_RESULTS)
        return diag_fail(diag, -E2BIG, "an import has at most %d results", MOST_RESULTS);
    json_auto_t *problem = NULL;
    const char *device, *format;
    int r;
    if ((r = read_label(given, "device", UNKNOWN_DEVICE, diag, &device)) < 0 ||
        (r = read_label(line, "format", "other", diag, &format)) < 0 ||
        (r = check_measurement(reader, given, true)) < 0 ||
        (r = read_problem(reader, given, &problem)) < 0)
        return r;
    if (!reader->checked) { /* its dimensions are those of its shapes */
        const KernelRecord *kernel = &last_kernel(reader)->record;
        json_auto_t *shaped =
            client_kernel_describe(kernel->name, json_get_string(reader->kernel, "version", ""),
                                   json_object_get(problem, "shape"));
        client_kernel_merge(reader->kernel, shaped);
    }
    reader->result = describe_result(reader, given, device, format);
    json_object_update(reader->result, problem);
    CLEANUP(freep) char *text = json_canonical(reader->result);
    hasher_init(&reader->hasher);
    hasher_add_string(&reader->hasher, text);
    Arena *arena = &reader->imports->arena;
    vec_push(arena, &last_kernel(reader)->results,
             {arena_strdup(arena, device), keep_text(reader, problem)});
    return 0;
}

static int read_trial(Reader *reader, const json_t *given) {
    static const char *const statuses[] = {"ok",    "pruned",  "compile_error",
                                           "wrong", "crashed", "timeout"};
    if (!reader->result)
        return diag_fail(reader->diag, -EINVAL, "a trial comes before any result of its kernel");
    if (++reader->n_trials > MOST_TRIALS)
        return diag_fail(reader->diag, -E2BIG, "an import has at most %d trials", MOST_TRIALS);
    size_t index = 0;
    while (!streq(statuses[index], json_get_string(given, "status", "")))
        if (++index == COUNT_OF(statuses))
            return diag_fail(reader->diag, -EINVAL,
                             "a trial needs a \"status\" such as \"ok\" or \"crashed\"");
    int r = check_measurement(reader, given, index == 0);
    if (r == 0)
        push_trial(reader, json_object_get(given, "config"), json_get_given(given, "schedule"),
                   statuses[index], index == 0 ? json_object_get(given, "time_ms") : NULL);
    return r;
}

static int read_line(Reader *reader, const char *text, size_t length) {
    static const char *const keys[] = {"kernel", "result", "format", "trial", NULL};
    if (length > MOST_LINE_BYTES)
        return diag_fail(reader->diag, -E2BIG, "it is longer than %d MiB", MOST_LINE_BYTES >> 20);
    if (survey_json(text, length).values > MOST_LINE_VALUES)
        return diag_fail(reader->diag, -E2BIG, "it has more than %d values", MOST_LINE_VALUES);
    json_error_t error;
    json_auto_t *line = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (!line)
        return diag_fail(reader->diag, -EBADMSG, "it is not JSON: %s", error.text);
    int r = json_check_keys(line, "a line", keys, reader->diag);
    if (r < 0)
        return r;
    const json_t *kernel = json_object_get(line, "kernel"), *trial = json_object_get(line, "trial");
    if (!!kernel + !!trial + !!json_object_get(line, "result") != 1)
        return diag_fail(reader->diag, -EINVAL,
                         "it must have one of \"kernel\", \"result\" and \"trial\"");
    return kernel  ? read_kernel(reader, kernel)
           : trial ? read_trial(reader, trial)
                   : read_result(reader, line);
}

int imports_read(Imports *imports, const Caller *caller, const char *body, size_t length,
                 Diag *diag) {
    CLEANUP(reader_done) Reader reader = {imports, caller, diag};
    imports->documents = json_array();
    for (size_t start = 0, number = 1; start < length; number++) {
        const char *text = body + start, *end = memchr(text, '\n', length - start);
        size_t bytes = end ? (size_t)(end - text) : length - start;
        int r = bytes > (*text == '\r') ? read_line(&reader, text, bytes) : 0;
        if (r < 0)
            return diag_fail(diag, r, "nothing was imported, for a fault in record %zu: %s", number,
                             diag_message(diag));
        start += bytes + 1;
    }
    end_result(&reader);
    vec_each (kernel, &imports->kernels)
        if (kernel->results.count == 0)
            return diag_fail(diag, -EINVAL, "the kernel %.100s comes with no result",
                             kernel->record.name);
    return reader.n_results > 0 ? 0
                                : diag_fail(diag, -EINVAL, "an import needs a kernel and a result");
}

void imports_done(Imports *imports) {
    json_decref(imports->documents);
    arena_done(&imports->arena);
}
