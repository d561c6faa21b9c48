#include "client/formats/import.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "client/formats/layout.h"
#include "client/formats/lock.h"
#include "client/formats/peers.h"
#include "client/formats/stream.h"

enum { MOST_ENTRY_BYTES = 16 << 20 };

#define FORMATS "a Kernel Tuner cache, a T4 file or a lock"

typedef struct Reader {
    Stream *stream;
    Diag *diag;
    json_t *head;  /* the top level, less the entries that have become trials */
    json_t *early; /* entries of a cache that come before the names of its parameters */
    int64_t streamed_bytes;
    Trials trials, unscaled;
    bool has_cache, is_t4, is_interrupted, is_torn;
} Reader;

static void reader_done(Reader *reader) {
    stream_free(reader->stream);
    json_decref(reader->head);
    json_decref(reader->early);
    trials_done(&reader->trials);
    trials_done(&reader->unscaled);
}

/* From the text to a head and trials. */

/* All but the entries that become trials stays in memory, and so has a limit. */
static int check_held(Reader *reader) {
    if (stream_offset(reader->stream) - reader->streamed_bytes <= LOCK_MOST_BYTES)
        return 0;
    return diag_fail(reader->diag, -E2BIG, "it has more than %d MiB beside its measurements",
                     LOCK_MOST_BYTES >> 20);
}

/* Takes what reading an entry gave, and the offset at which the entry began. */
static int account(Reader *reader, int r, int64_t start) {
    reader->streamed_bytes += stream_offset(reader->stream) - start;
    return r < 0 ? stream_fail(reader->stream, "%s", diag_message(reader->diag)) : 0;
}

/* Kernel Tuner appends each entry with a comma, and closes the brackets only when it finishes. */
static int read_cache(Reader *reader) {
    Stream *stream = reader->stream;
    reader->has_cache = true;
    while (stream_peek(stream) != STREAM_END) {
        if (stream_take(stream, '}'))
            return 0;
        int64_t start = stream_offset(stream);
        json_auto_t *key = stream_key(stream);
        json_auto_t *entry = key ? stream_value(stream, MOST_ENTRY_BYTES) : NULL;
        reader->is_torn = !entry;
        if (!entry)
            break;
        int r;
        if (json_object_get(reader->head, "tune_params_keys"))
            r = account(reader,
                        kernel_tuner_read_entry(reader->head, entry, reader->diag, &reader->trials),
                        start);
        else if ((r = check_held(reader)) == 0)
            json_array_append(reader->early, entry);
        if (r < 0)
            return r;
        if (!stream_take(stream, ',') && stream_peek(stream) != '}' &&
            stream_peek(stream) != STREAM_END)
            return stream_unexpected(stream, "a comma");
    }
    return stream_error(stream);
}

/* Both a T4 file and a lock have a list of this name. */
static int read_results(Reader *reader) {
    Stream *stream = reader->stream;
    json_t *held = json_array();
    json_object_set_new(reader->head, "results", held);
    if (stream_take(stream, ']'))
        return 0;
    do {
        int64_t start = stream_offset(stream);
        json_auto_t *entry = stream_value(stream, MOST_ENTRY_BYTES);
        if (!entry)
            break;
        reader->is_t4 |= json_array_size(held) == 0 && json_object_get(entry, "configuration");
        if (reader->is_t4 && !json_object_get(reader->head, "objectives"))
            json_object_set(reader->head, "objectives", json_object_get(entry, "objectives"));
        int r;
        if (reader->is_t4)
            r = account(reader,
                        t4_read_entry(entry, reader->diag, &reader->trials, &reader->unscaled),
                        start);
        else if ((r = check_held(reader)) == 0)
            json_array_append(held, entry);
        if (r < 0)
            return r;
    } while (stream_take(stream, ','));
    return stream_take(stream, ']') ? 0 : stream_unexpected(stream, "a comma");
}

static int read_member(Reader *reader) {
    Stream *stream = reader->stream;
    json_auto_t *key = stream_key(stream);
    const char *name = key ? json_string_value(key) : "";
    if (streq(name, "cache") && stream_take(stream, '{'))
        return read_cache(reader);
    if (streq(name, "results") && stream_take(stream, '['))
        return read_results(reader);
    json_t *value = key ? stream_value(stream, LOCK_MOST_BYTES) : NULL;
    if (!value)
        return stream_unexpected(stream, "a value");
    json_object_set_new(reader->head, name, value);
    return check_held(reader);
}

static int read_top_level(Reader *reader) {
    Stream *stream = reader->stream;
    if (!stream_take(stream, '{'))
        return stream_error(stream) < 0
                   ? stream_error(stream)
                   : diag_fail(reader->diag, -EBADMSG, "it is %s",
                               stream_peek(stream) == STREAM_END ? "empty" : "not " FORMATS);
    for (bool goes_on = stream_peek(stream) != '}'; goes_on; goes_on = stream_take(stream, ',')) {
        int r = read_member(reader);
        if (r < 0)
            return r;
    }
    reader->is_interrupted = reader->has_cache && stream_peek(stream) == STREAM_END &&
                             json_object_get(reader->head, "tune_params_keys");
    if (!reader->is_interrupted && !stream_take(stream, '}'))
        return stream_unexpected(stream, "a comma");
    return stream_peek(stream) == STREAM_END ? stream_error(stream)
                                             : stream_unexpected(stream, "the end of the file");
}

/* From those to the body. */

static void add_line(Import *import, json_t *line) {
    layout_json(line, 0, 0, &import->body);
    text_puts(&import->body, "\n");
    json_decref(line);
}

static void warn(Import *import, const char *warning) {
    vec_push(&import->arena, &import->warnings, warning);
}

static int convert_lock(Import *import, const json_t *head, const ImportOptions *options,
                        Diag *diag) {
    CLEANUP(lock_done) Lock lock = {0};
    int r = lock_from_json(head, diag, &lock);
    if (r < 0)
        return r;
    import->format = "lock";
    if (options->name || options->device || options->shape)
        warn(import, "a lock has its own names, devices and shapes, so those given are not used");
    json_auto_t *unsent = json_object();
    size_t i;
    json_t *kernel, *result;
    json_array_foreach (lock.kernels, i, kernel)
        json_object_set(unsent, json_get_string(kernel, "id", ""), kernel);
    json_array_foreach (lock.results, i, result) {
        const char *id = json_get_string(result, "kernel", "");
        if (json_object_get(unsent, id))
            add_line(import, json_pack("{s:O}", "kernel", json_object_get(unsent, id)));
        json_object_del(unsent, id);
        add_line(import, json_pack("{s:O, s:s}", "result", result, "format", import->format));
    }
    return 0;
}

/* "runs/gemm.json.gz" gives "gemm". */
static json_t *name_for_path(const char *path) {
    static const char *const endings[] = {".gz", ".json"};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t cut = strlen(endings[i]);
        if (length > cut && strncasecmp(name + length - cut, endings[i], cut) == 0)
            length -= cut;
    }
    CLEANUP(freep) char *stem = xformat("%.*s", (int)length, name);
    return json_text(stem);
}

static void complete_subject(json_t *subject, const ImportOptions *options) {
    if (options->name || !*json_get_string(subject, "name", ""))
        json_object_set_new(subject, "name",
                            options->name ? json_text(options->name)
                                          : name_for_path(options->path));
    if (options->device)
        json_object_set_new(subject, "device", json_text(options->device));
    if (options->shape)
        json_object_set(subject, "shape", (json_t *)options->shape);
}

static void add_trial(Import *import, const Trial *trial) {
    text_printf(&import->body, "{\"trial\": {\"config\": %s, \"status\": \"%s\"", trial->config,
                outcome_name(trial->outcome, DIALECT_OURS));
    if (trial->outcome == OUTCOME_OK)
        text_printf(&import->body, ", \"time_ms\": %.17g", trial->time_ms);
    text_puts(&import->body, "}}\n");
}

static int convert_search(Import *import, Trials *trials, json_t *subject,
                          const ImportOptions *options, Diag *diag) {
    trials_settle(trials);
    if (trials->count == 0)
        return 0;
    if (trials->items->outcome != OUTCOME_OK)
        return diag_fail(diag, -EINVAL, "none of its %d configurations ran and has a \"time\"",
                         trials->count);
    if (trials->is_sample)
        warn(import,
             arena_format(&import->arena,
                          "of its %lld entries, the fastest and a sample are kept: %d in all",
                          (long long)trials->n_added, trials->count));
    const char *objective = json_get_string(subject, "objective", "time");
    if (strcasecmp(objective, "time") != 0)
        warn(import,
             arena_format(&import->arena,
                          "its objective is %.100s, but the best here is the fastest", objective));

    complete_subject(subject, options);
    add_line(import,
             json_pack("{s:{s:O, s:s, s:s}}", "kernel", "name", json_object_get(subject, "name"),
                       "language", "external", "version", "imported"));
    add_line(import, json_pack("{s:{s:O*, s:O*, s:o?, s:f}, s:s}", "result", "device",
                               json_object_get(subject, "device"), "shape",
                               json_object_get(subject, "shape"), "config",
                               json_loads(trials->items->config, 0, NULL), "time_ms",
                               trials->items->time_ms, "format", import->format));
    for (int i = 0; i < trials->count; i++)
        add_trial(import, &trials->items[i]);
    return 0;
}

static int convert_cache(Import *import, Reader *reader, const ImportOptions *options) {
    import->format = "kernel-tuner";
    for (size_t i = 0; i < json_array_size(reader->early); i++) {
        int r = kernel_tuner_read_entry(reader->head, json_array_get(reader->early, i),
                                        reader->diag, &reader->trials);
        if (r < 0)
            return r;
    }
    if (reader->is_interrupted)
        warn(import,
             arena_format(&import->arena,
                          "the run that wrote it was interrupted; it has %lld whole entries%s",
                          (long long)reader->trials.n_added,
                          reader->is_torn ? ", and a torn one that is left out" : ""));
    json_auto_t *subject = kernel_tuner_read_subject(reader->head);
    return convert_search(import, &reader->trials, subject, options, reader->diag);
}

static int convert_t4(Import *import, Reader *reader, const ImportOptions *options) {
    import->format = "t4";
    const char *version = json_get_string(reader->head, "schema_version", "1.");
    if (!starts_with(version, "1."))
        return diag_fail(reader->diag, -EBADMSG,
                         "it is T4 of version %.20s, and this tunectl reads version 1", version);
    double scale;
    int r = t4_read_unit(reader->head, reader->diag, &scale);
    if (r < 0)
        return r;
    trials_absorb(&reader->trials, &reader->unscaled, scale);
    json_auto_t *subject = t4_read_subject(reader->head);
    return convert_search(import, &reader->trials, subject, options, reader->diag);
}

int import_read(Import *import, int fd, const ImportOptions *options, Diag *diag) {
    CLEANUP(reader_done) Reader reader = {stream_new(fd, diag), diag, json_object(), json_array()};
    int r = read_top_level(&reader);
    if (r < 0)
        return r;
    const json_t *held = json_object_get(reader.head, "results");
    if (lock_is_marked(reader.head) && !reader.is_t4 && !reader.has_cache)
        return convert_lock(import, reader.head, options, diag);
    if (reader.has_cache && !held && json_object_get(reader.head, "tune_params_keys"))
        return convert_cache(import, &reader, options);
    if (held && !reader.has_cache &&
        (reader.is_t4 ||
         (json_array_size(held) == 0 && json_object_get(reader.head, "schema_version"))))
        return convert_t4(import, &reader, options);
    return diag_fail(diag, -EBADMSG, "it is JSON, but not " FORMATS);
}

void import_done(Import *import) {
    text_done(&import->body);
    arena_done(&import->arena);
}
