#include "tests/unit/tuner/rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/npy.h"

static char *with_double_quotes(Arena *arena, const char *text) {
    char *copy = arena_strdup(arena, text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    return copy;
}

static Rig rig_empty(void) {
    return (Rig){.owned = json_array(), .blobs = json_object(), .trials = json_array()};
}

static Rig rig_with_worker(const char *source, const char *worker, const char *script) {
    Rig rig = rig_empty();
    log_set_level("error");
    setenv("MOCK_SCRIPT", with_double_quotes(&rig.arena, script), true);
    /* Two threads on any machine: enough to race, and few enough to share it with other tests. */
    setenv("OMP_NUM_THREADS", "2", true);
    /* A GPU would be the default device. */
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    CLEANUP(freep) char *path = file_beside_program(worker);
    json_auto_t *roles = json_loads(getenv("MOCK_SCRIPT"), 0, NULL);
    SandboxOptions sandbox = {.write = arena_format(&rig.arena, "%s:%s",
                                                    json_get_string(roles, "overlaps", ""),
                                                    json_get_string(roles, "compilations", "")),
                              .variables = "MOCK_SCRIPT"};
    cr_assert_eq(tuner_new(&(TunerOptions){path, .sandbox = sandbox}, &rig.diag, &rig.tuner), 0,
                 "%s", diag_message(&rig.diag));
    rig_use(&rig, source);
    return rig;
}

Rig rig_make(const char *source) {
    return rig_with_worker(source, "../tunerd-worker", "{}");
}

Rig rig_make_mock(const char *source, const char *script) {
    return rig_with_worker(source, "unit/tuner/mock-worker", script);
}

Rig rig_share(const Rig *rig) {
    Rig shared = rig_empty();
    shared.tuner = rig->tuner;
    shared.source = rig->source;
    shared.borrows_tuner = true;
    return shared;
}

void rig_done(Rig *rig) {
    if (!rig->borrows_tuner)
        tuner_free(rig->tuner);
    job_outcome_done(&rig->outcome);
    json_decref(rig->owned);
    json_decref(rig->blobs);
    json_decref(rig->trials);
    diag_done(&rig->diag);
    arena_done(&rig->arena);
}

void rig_use(Rig *rig, const char *source) {
    Program *program;
    rig->source = (KernelSource){.text = source, .length = strlen(source)};
    int r = program_parse(&rig->arena, source, strlen(source), &rig->diag, &program);
    if (r == 0)
        r = program_check(&rig->arena, program, NULL, &rig->diag, &rig->source.kernel);
    cr_assert_eq(r, 0, "%s", diag_message(&rig->diag));
}

json_t *rig_json(Rig *rig, const char *format, ...) {
    CLEANUP(text_done) Text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    json_t *json = json_loads(with_double_quotes(&rig->arena, text_string(&text)), 0, NULL);
    cr_assert(json, "not JSON: %s", text_string(&text));
    json_array_append_new(rig->owned, json);
    return json;
}

/* Blobs. */

static int store_blob(void *context, const void *bytes, size_t length, Diag *diag,
                      Digest *ret_sha256) {
    (void)diag;
    *ret_sha256 = hash_bytes(bytes, length);
    json_object_set_new(((Rig *)context)->blobs, ret_sha256->hex,
                        json_stringn_nocheck(bytes, length));
    return 0;
}

static int fetch_blob(void *context, const char *sha256, int fd, Diag *diag) {
    const json_t *blob = json_object_get(((Rig *)context)->blobs, sha256);
    if (!blob)
        return diag_fail(diag, -ENOENT, "there is no such blob");
    return fd_write_all(fd, json_string_value(blob), json_string_length(blob));
}

static bool should_stop(void *context) {
    const Rig *rig = context;
    return (rig->stop_after && rig->n_recorded >= rig->stop_after) ||
           (rig->stop_at_ns && clock_now_ns() > rig->stop_at_ns);
}

Host rig_host(Rig *rig) {
    return (Host){rig, should_stop, fetch_blob, store_blob};
}

const char *rig_array(Rig *rig, ElemType type, int rank, const int64_t *extents, const void *data) {
    size_t length = npy_file_bytes(type, rank, extents);
    void *file = arena_alloc(&rig->arena, length);
    Digest name;
    npy_write(type, rank, extents, data, file);
    store_blob(rig, file, length, &rig->diag, &name);
    return arena_strdup(&rig->arena, name.hex);
}

const void *rig_read_array(Rig *rig, const char *sha256, ElemType type) {
    const json_t *blob = json_object_get(rig->blobs, sha256);
    NpyHeader header;
    cr_assert(blob);
    cr_assert_eq(
        npy_parse_header(json_string_value(blob), json_string_length(blob), &rig->diag, &header),
        0);
    void *data = arena_alloc(&rig->arena, header.count * elem_bytes(type));
    cr_assert_eq(npy_read(&header, json_string_value(blob), type, &rig->diag, data), 0);
    return data;
}

/* Jobs. */

static int record_trial(void *context, int number, const json_t *trial, Diag *diag) {
    Rig *rig = context;
    if ((size_t)number > json_array_size(rig->trials))
        return diag_fail(diag, -EIO, "trial %d skips a number", number);
    rig->n_recorded++;
    if ((size_t)number == json_array_size(rig->trials))
        return json_array_append_new(rig->trials, json_deep_copy(trial));
    return json_array_set_new(rig->trials, number, json_deep_copy(trial));
}

static bool recall_work(void *context, const Digest *key, json_t **ret_document, Text *bytes) {
    const json_t *work = json_object_get(((Rig *)context)->kept, key->hex);
    if (!work)
        return false;
    const json_t *code = json_array_get(work, 1);
    *ret_document = json_deep_copy(json_array_get(work, 0));
    text_append(bytes, json_string_value(code), json_string_length(code));
    return true;
}

static void keep_work(void *context, const Digest *key, const json_t *document, const Text *bytes) {
    json_object_set_new(((Rig *)context)->kept, key->hex,
                        json_pack("[o, o]", json_deep_copy(document),
                                  json_stringn_nocheck(text_string(bytes), bytes->length)));
}

int rig_try(Rig *rig, const json_t *request) {
    const DeviceInfo *device;
    CLEANUP(request_freep) TuneRequest *parsed = NULL;
    int r = tuner_find_device(rig->tuner, NULL, &rig->diag, &device);
    if (r < 0 || (r = request_parse(request, rig->source.kernel, device, &rig->diag, &parsed)) < 0)
        return r;
    if (!rig->resumes)
        json_array_clear(rig->trials);
    json_auto_t *prior = json_deep_copy(rig->trials);
    JobHooks hooks = {rig_host(rig),         prior,        rig->incumbent,
                      rig->history,          record_trial, .recall_work = recall_work,
                      .keep_work = keep_work};
    rig->n_recorded = 0;
    job_outcome_done(&rig->outcome);
    r = tuner_tune(rig->tuner, &rig->source, parsed, &hooks, &rig->diag, &rig->outcome);
    if ((rig->result = rig->outcome.result))
        json_array_append(rig->owned, rig->outcome.result);
    return r;
}

const json_t *rig_tune(Rig *rig, const json_t *request) {
    cr_assert_eq(rig_try(rig, request), 0, "%s", diag_message(&rig->diag));
    cr_assert_neq(!rig->result, !rig->outcome.error);
    if (rig->result)
        cr_assert_leq(json_get_number(rig->result, "time_ms", 1),
                      json_get_number(rig->result, "default_time_ms", 0));
    return rig->result;
}

void rig_tune_cleanly(Rig *rig, const json_t *request) {
    rig_tune(rig, request);
    cr_assert(json_get_bool(rig->result, "verified", false), "%s", rig_story(rig));
    cr_assert_eq((size_t)rig_count(rig, "ok"), json_array_size(rig->trials), "%s", rig_story(rig));
}

int rig_count(const Rig *rig, const char *status) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(rig->trials); i++)
        count += streq(json_get_string(json_array_get(rig->trials, i), "status", ""), status);
    return count;
}

const json_t *rig_trial(const Rig *rig, int tile) {
    size_t i;
    json_t *trial;
    json_array_foreach (rig->trials, i, trial)
        if (json_integer_value(json_at(trial, "config.T")) == tile &&
            json_object_size(json_object_get(trial, "schedule")) == 0)
            return trial;
    return NULL;
}

int rig_winner(const Rig *rig) {
    return (int)json_integer_value(json_at(rig->result, "config.T"));
}

const char *rig_story(Rig *rig) {
    json_auto_t *story = json_pack("[s, O?, O?, O]", rig->source.text, rig->outcome.error,
                                   json_object_get(rig->result, "verification"), rig->trials);
    CLEANUP(freep) char *text = json_canonical(story);
    return arena_strdup(&rig->arena, text);
}

bool json_mentions(const json_t *json, const char *text) {
    CLEANUP(freep) char *all = json_canonical(json);
    return strstr(all, text) != NULL;
}

void assert_trial(Rig *rig, int tile, const char *status, const char *reason_part) {
    const json_t *trial = rig_trial(rig, tile);
    cr_assert(streq(json_get_string(trial, "status", ""), status) &&
                  strstr(json_get_string(trial, "reason", ""), reason_part),
              "tile %d is not %s with \"%s\": %s", tile, status, reason_part, rig_story(rig));
}
