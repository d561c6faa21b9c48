#include "client/formats/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/plan.h"
#include "client/formats/layout.h"
#include "client/formats/stream.h"

static const char mark[] = "tunerd-lock";

enum { MOST_ARTIFACT_BYTES = 256 << 20 };

#define TYPE(name) (1u << JSON_##name)
#define FLAG (TYPE(TRUE) | TYPE(FALSE))
#define NUMBER (TYPE(INTEGER) | TYPE(REAL))

typedef struct Member {
    const char *name;
    unsigned types;
    bool is_needed, is_in_key;
} Member;

static const Member result_members[] = {
    {"name", TYPE(STRING), true, true},
    {"kernel", TYPE(STRING), true, true},
    {"device", TYPE(STRING), true, true},
    {"types", TYPE(OBJECT), false, true},
    {"shape", TYPE(OBJECT), true, true},
    {"pin", TYPE(OBJECT), false, true},
    {"cache", TYPE(STRING), false, true},
    {"workload", TYPE(STRING), false, true},
    {"config", TYPE(OBJECT), true},
    {"schedule", TYPE(OBJECT)},
    {"require", TYPE(ARRAY)},
    {"time_ms", NUMBER, true},
    {"ci95_ms", TYPE(ARRAY)},
    {"verified", FLAG},
    {"emulated", FLAG},
    {"environment", TYPE(STRING)},
    {"conditions", TYPE(OBJECT)},
    {"export", TYPE(STRING)},
    {"artifact", TYPE(STRING)},
    {"launch", TYPE(OBJECT)},
    {"plan", TYPE(OBJECT)},
    {"resources", TYPE(OBJECT)},
    {"units", TYPE(INTEGER)},
    {0},
};

/* A source is kept as its lines, so that a change to it reads well in a diff. */
static const Member kernel_members[] = {
    {"id", TYPE(STRING), true},       {"name", TYPE(STRING), true},
    {"language", TYPE(STRING), true}, {"version", TYPE(STRING)},
    {"source", TYPE(ARRAY)},          {"files", TYPE(OBJECT)},
    {"options", TYPE(ARRAY)},         {0},
};

void lock_done(Lock *lock) {
    json_decref(lock->kernels);
    json_decref(lock->results);
}

static json_t *pick(const json_t *document, const Member *members) {
    json_t *picked = json_object();
    for (const Member *member = members; member->name; member++)
        if (json_get_given(document, member->name))
            json_object_set(picked, member->name, json_object_get(document, member->name));
    return picked;
}

json_t *lock_result(const json_t *result) {
    return pick(result, result_members);
}

json_t *lock_kernel(const json_t *kernel) {
    json_t *picked = pick(kernel, kernel_members);
    if (!*json_get_string(picked, "source", ""))
        json_object_del(picked, "source");
    return picked;
}

char *lock_key(const json_t *result) {
    Text key = {0};
    for (const Member *member = result_members; member->is_in_key; member++) {
        layout_json(json_get_given(result, member->name), 0, 0, &key);
        text_puts(&key, " ");
    }
    return text_take(&key);
}

typedef struct Keyed {
    char *key;
    json_t *document;
} Keyed;

static int compare_keyed(const void *left, const void *right) {
    return strverscmp(((const Keyed *)left)->key, ((const Keyed *)right)->key);
}

static void sort_by(json_t *array, char *(*key_of)(const json_t *document)) {
    size_t count = json_array_size(array);
    CLEANUP(freep) Keyed *all = xcalloc(count + 1, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (Keyed){key_of(json_array_get(array, i)), json_incref(json_array_get(array, i))};
    qsort(all, count, sizeof *all, compare_keyed);
    for (size_t i = 0; i < count; i++) {
        json_array_set_new(array, i, all[i].document);
        free(all[i].key);
    }
}

void lock_sort(json_t *results) {
    sort_by(results, lock_key);
}

static char *key_of_kernel(const json_t *kernel) {
    return xformat("%s %s", json_get_string(kernel, "name", ""), json_get_string(kernel, "id", ""));
}

static json_t *split_lines(const char *text) {
    json_t *lines = json_array();
    for (const char *end;; text = end + 1) {
        end = strchrnul(text, '\n');
        json_array_append_new(lines, json_stringn(text, end - text));
        if (!*end)
            return lines;
    }
}

/* NULL unless they are all strings. */
static json_t *join_lines(const json_t *lines) {
    CLEANUP(text_done) Text text = {0};
    for (size_t i = 0; i < json_array_size(lines); i++) {
        if (!json_is_string(json_array_get(lines, i)))
            return NULL;
        text_printf(&text, "%s%s", i ? "\n" : "", json_string_value(json_array_get(lines, i)));
    }
    return json_string(text_string(&text));
}

void lock_print(const Lock *lock, Text *out) {
    json_auto_t *kernels = json_deep_copy(lock->kernels), *results = json_copy(lock->results);
    sort_by(kernels, key_of_kernel);
    lock_sort(results);
    size_t i;
    json_t *kernel;
    json_array_foreach (kernels, i, kernel)
        if (json_get_string(kernel, "source", NULL))
            json_object_set_new(kernel, "source",
                                split_lines(json_get_string(kernel, "source", "")));
    text_printf(out, "{\n  \"format\": \"%s\",\n  \"kernels\": ", mark);
    layout_json(kernels, 1, 3, out);
    text_puts(out, ",\n  \"results\": ");
    layout_json(results, 1, 2, out);
    text_printf(out, ",\n  \"version\": %d\n}\n", LOCK_VERSION);
}

bool lock_is_marked(const json_t *document) {
    return streq(json_get_string(document, "format", ""), mark);
}

static int check_members(const json_t *document, const Member *members, Diag *diag) {
    for (const Member *member = members; member->name; member++) {
        const json_t *value = json_get_given(document, member->name);
        if (!value && member->is_needed)
            return diag_fail(diag, -EBADMSG, "it lacks \"%s\"", member->name);
        if (value && !(member->types >> json_typeof(value) & 1))
            return diag_fail(diag, -EBADMSG, "its \"%s\" is of the wrong type", member->name);
    }
    return 0;
}

/* `seen` has the name of each kernel under its id, and true under each result's key. */
static int add_kernel(Lock *lock, const json_t *kernel, json_t *seen, Diag *diag) {
    int r = check_members(kernel, kernel_members, diag);
    if (r < 0)
        return r;
    const char *id = json_get_string(kernel, "id", "");
    if (!is_digest(id) || json_object_get(seen, id))
        return diag_fail(diag, -EBADMSG, "its id is not a SHA-256 of its own");
    json_t *kept = pick(kernel, kernel_members), *lines = json_object_get(kept, "source");
    json_array_append_new(lock->kernels, kept);
    if (lines && json_object_set_new(kept, "source", join_lines(lines)) < 0)
        return diag_fail(diag, -EBADMSG, "its \"source\" is not a list of lines");
    return json_object_set(seen, id, json_object_get(kernel, "name"));
}

static int add_result(Lock *lock, const json_t *result, json_t *seen, Diag *diag) {
    int r = check_members(result, result_members, diag);
    if (r < 0)
        return r;
    if (!json_equal(json_object_get(seen, json_get_string(result, "kernel", "")),
                    json_object_get(result, "name")))
        return diag_fail(diag, -EBADMSG, "its kernel is not among the lock's kernels");
    CLEANUP(freep) char *key = lock_key(result);
    if (json_object_get(seen, key))
        return diag_fail(diag, -EBADMSG, "an earlier one has the same key");
    const char *artifact = json_get_string(result, "artifact", NULL);
    if (artifact && !is_digest(artifact))
        return diag_fail(diag, -EBADMSG, "its artifact is not a SHA-256");
    CLEANUP(arena_done) Arena arena = {0};
    const json_t *plan = json_get_given(result, "plan");
    if ((artifact || plan) && (r = plan_from_json(&arena, plan, diag, &(LaunchPlan){0})) < 0)
        return r;
    json_array_append_new(lock->results, lock_result(result));
    return json_object_set_new(seen, key, json_true());
}

int lock_from_json(const json_t *document, Diag *diag, Lock *ret_lock) {
    const json_t *kernels = json_object_get(document, "kernels");
    const json_t *results = json_object_get(document, "results");
    int64_t version = json_get_int(document, "version", 0);
    if (!lock_is_marked(document))
        return diag_fail(diag, -EBADMSG,
                         "it is not a lock, which `tunectl export --format lock` writes");
    if (version > LOCK_VERSION)
        return diag_fail(diag, -EBADMSG,
                         "it is a lock of version %lld, and this tunectl reads up to version %d",
                         (long long)version, LOCK_VERSION);
    if (version < 1 || !json_is_array(kernels) || !json_is_array(results))
        return diag_fail(diag, -EBADMSG, "a lock needs \"version\", \"kernels\" and \"results\"");

    CLEANUP(lock_done) Lock lock = {json_array(), json_array()};
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (add_kernel(&lock, json_array_get(kernels, i), seen, diag) < 0)
            return diag_fail(diag, -EBADMSG, "kernel %zu is damaged: %s", i + 1,
                             diag_message(diag));
    for (size_t i = 0; i < json_array_size(results); i++)
        if (add_result(&lock, json_array_get(results, i), seen, diag) < 0)
            return diag_fail(diag, -EBADMSG, "result %zu is damaged: %s", i + 1,
                             diag_message(diag));
    lock_sort(lock.results);
    *ret_lock = (Lock){TAKE(lock.kernels), TAKE(lock.results)};
    return 0;
}

int lock_read(const char *path, Diag *diag, Lock *ret_lock) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return diag_fail(diag, -errno, "cannot read %s: %s", path, strerror(errno));
    CLEANUP(stream_freep) Stream *stream = stream_new(fd, diag);
    json_auto_t *document =
        stream_peek(stream) == '{' ? stream_value(stream, LOCK_MOST_BYTES) : NULL;
    if (!document || stream_peek(stream) != STREAM_END)
        stream_unexpected(stream, document ? "the end of the lock" : "a lock, which starts with {");
    int r = stream_error(stream);
    if (r == 0)
        r = lock_from_json(document, diag, ret_lock);
    return r < 0 ? diag_fail(diag, r, "%s: %s", path, diag_message(diag)) : 0;
}

int artifact_read(const char *folder, const char *sha256, Diag *diag, Text *out) {
    CLEANUP(freep) char *path = xformat("%s/%s", folder, sha256);
    int r = file_read(path, MOST_ARTIFACT_BYTES, diag, out);
    if (r == -ENOENT)
        return diag_fail(
            diag, r, "the artifact %s is missing; `tunectl export --format artifacts` writes it",
            path);
    if (r == 0 && !streq(hash_bytes(text_string(out), out->length).hex, sha256))
        return diag_fail(
            diag, -EBADMSG,
            "the artifact %s is damaged: it does not have the SHA-256 that the lock gives", path);
    return r;
}
