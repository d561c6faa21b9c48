#include "client/tunectl/headers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/c_tokens.h"
#include "base/json.h"

/* A job has nothing above its top, so a path that climbs there is followed from this folder. */
#define DEEP_FOLDER "_/_/_/_/_/_/_/_"

enum { MOST_HEADERS = 1024 };

typedef struct Collector {
    Arena arena;
    Diag *diag;
    const json_t *folders;
    json_t *headers;
    json_t *first_names; /* by real path */
    bool climbs;
} Collector;

/* A file, here and in the job. */
typedef struct Place {
    const char *path, *name;
} Place;

static void collector_done(Collector *collector) {
    arena_done(&collector->arena);
    json_decref(collector->first_names);
}

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static Place locate(Collector *collector, Place from, const CInclude *include) {
    Arena *arena = &collector->arena;
    const char *slash = strrchr(from.path, '/'), *folder = path_folder(arena, from.name);
    const char *path = arena_format(arena, "%.*s%s", slash ? (int)(slash - from.path) + 1 : 0,
                                    from.path, include->path);
    for (size_t i = 0; !(is_file(path) && (i > 0 || include->is_quoted)); i++) {
        const char *root = json_string_value(json_array_get(collector->folders, i));
        if (!root)
            return (Place){0};
        path = arena_format(arena, "%s/%s", root, include->path);
        folder = "";
    }
    const char *name = path_resolve(arena, folder, include->path);
    if (!name && (name = path_resolve(arena, DEEP_FOLDER, include->path)))
        collector->climbs = true;
    return (Place){path, name};
}

/* Under a second name a header only leads to its first, so that `#pragma once` holds. */
static json_t *lead_to(const char *first, const char *name) {
    CLEANUP(text_done) Text text = {0};
    text_puts(&text, "#include \"");
    for (; (name = strchr(name, '/')); name++)
        text_puts(&text, "../");
    text_printf(&text, "%s\"\n", first);
    return json_text(text.data);
}

static int follow_includes(Collector *collector, Place from, const json_t *text);

static int add_header(Collector *collector, Place place) {
    CLEANUP(freep) char *real = realpath(place.path, NULL);
    if (!real)
        return diag_fail(collector->diag, -errno, "cannot read %s: %m", place.path);
    const json_t *known = json_object_get(collector->headers, place.name);
    if (known && !streq(json_get_string(known, "real", ""), real))
        return diag_fail(collector->diag, -EINVAL,
                         "%s and %s are both included as %s; name one with its folder",
                         json_get_string(known, "path", ""), place.path, place.name);
    if (known)
        return 0;
    if (json_object_size(collector->headers) == MOST_HEADERS)
        return diag_fail(collector->diag, -E2BIG, "a source may have %d local headers",
                         MOST_HEADERS);

    const char *first = json_get_string(collector->first_names, real, NULL);
    CLEANUP(source_done) Source file = {.text = first ? lead_to(first, place.name) : NULL};
    int r = first ? 0 : source_read(&file, place.path, collector->diag);
    if (r < 0)
        return r;
    json_t *header = json_pack("{s:o, s:o, s:O}", "path", json_string_nocheck(place.path), "real",
                               json_string_nocheck(real), "text", file.text);
    if (json_object_set_new(collector->headers, place.name, header) < 0)
        return diag_fail(collector->diag, -EILSEQ, "the name of %s is not UTF-8", place.path);
    if (first)
        return 0;
    json_object_set_new_nocheck(collector->first_names, real, json_string(place.name));
    return follow_includes(collector, place, file.text);
}

static int follow_includes(Collector *collector, Place from, const json_t *text) {
    CLEANUP(arena_done) Arena scratch = {0};
    CTokens tokens =
        c_tokens_read(&scratch, c_text_clean(&scratch, json_string_value(text)), false);
    CIncludes includes = c_includes_read(&collector->arena, &tokens);
    arena_done(&scratch);
    int r = 0;
    vec_each (include, &includes) {
        Place place = locate(collector, from, include);
        if (place.name && (r = add_header(collector, place)) < 0)
            break;
    }
    return r;
}

int headers_collect(Source *source, const json_t *folders, json_t *options, Diag *diag) {
    source->headers = json_object();
    CLEANUP(collector_done)
    Collector collector = {
        .diag = diag, .folders = folders, .headers = source->headers, .first_names = json_object()};
    int r = follow_includes(&collector, (Place){source->path, ""}, source->text);
    if (collector.climbs)
        json_array_append_new(options, json_string("-I" DEEP_FOLDER));
    return r;
}

json_t *headers_to_files(const Source *source) {
    json_t *files = json_object(), *header;
    const char *name;
    json_object_foreach (source->headers, name, header)
        json_object_set(files, name, json_object_get(header, "text"));
    return files;
}

void headers_render_notes(const Source *source, const Diag *diag, Text *out) {
    vec_each (note, &diag->notes) {
        const json_t *header = note->file ? json_object_get(source->headers, note->file) : NULL;
        DiagNote local = {note->pos, note->message, header ? NULL : note->file};
        diag_render(&(Diag){.notes = {&local, 1}}, json_get_string(header, "path", source->path),
                    json_get_string(header, "text", json_string_value(source->text)), out);
    }
}
