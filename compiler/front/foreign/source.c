#include "compiler/front/foreign/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "compiler/front/foreign/options.h"

enum { MOST_FILES = 1024, MOST_PATH_BYTES = 255, MOST_FILES_BYTES = 4 << 20 };

const LanguageInfo language_info[] = {
    [LANGUAGE_TILE] = {"tile", "the tile language"},
    [LANGUAGE_C] = {"c", "C", "cpu", "host", FAMILY_CPU},
    [LANGUAGE_CUDA] = {"cuda", "CUDA C", "cuda", "sm_80", FAMILY_NVIDIA},
    [LANGUAGE_HIP] = {"hip", "HIP", "hip", "gfx942", FAMILY_AMD},
};

bool language_from_name(const char *name, Language *ret_language) {
    for (Language language = 0; language < COUNT_OF(language_info); language++) {
        if (strcasecmp(name, language_info[language].name) == 0) {
            *ret_language = language;
            return true;
        }
    }
    return false;
}

bool language_of_backend(const char *backend, Language *ret_language) {
    for (*ret_language = LANGUAGE_C; *ret_language < COUNT_OF(language_info); ++*ret_language)
        if (streq(backend, language_info[*ret_language].backend))
            return true;
    return false;
}

/* Headers. */

static int by_path(const void *a, const void *b) {
    return strcmp(((const ForeignFile *)a)->path, ((const ForeignFile *)b)->path);
}

const ForeignFile *foreign_source_find(const ForeignSource *source, const char *path) {
    return bsearch(&(ForeignFile){path}, source->files.items + 1, source->files.count - 1,
                   sizeof(ForeignFile), by_path);
}

static int read_path(Arena *arena, const char *given, Diag *diag, const char **ret_path) {
    if (strlen(given) > MOST_PATH_BYTES)
        return diag_fail(diag, -EINVAL, "a path in files has at most %d bytes", MOST_PATH_BYTES);
    for (const char *c = given; *c; c++)
        if ((unsigned char)*c < ' ' || strchr("\"\\:", *c))
            return diag_fail(diag, -EINVAL,
                             "a path in files has no quote, colon, backslash or control character");
    const char *path = path_resolve(arena, "", given);
    if (!path)
        return diag_fail(diag, -EINVAL, "the path \"%s\" in files reaches outside the job", given);
    if (!*path || starts_with(path, FOREIGN_PREFIX))
        return diag_fail(diag, -EINVAL,
                         "a path in files cannot be empty or start with \"" FOREIGN_PREFIX "\"");
    *ret_path = path;
    return 0;
}

static int check_distinct(Arena *arena, const ForeignSource *source, Diag *diag) {
    for (int i = 1; i < source->files.count; i++) {
        const char *path = source->files.items[i].path;
        if (i > 1 && streq(path, source->files.items[i - 1].path))
            return diag_fail(diag, -EINVAL, "files has \"%s\" twice", path);
        while (*(path = path_folder(arena, path)))
            if (foreign_source_find(source, path))
                return diag_fail(diag, -EINVAL, "\"%s\" in files is both a file and a folder",
                                 path);
    }
    return 0;
}

static int read_files(Arena *arena, const json_t *files, Diag *diag, ForeignSource *source) {
    if (files && !json_is_object(files))
        return diag_fail(diag, -EINVAL, "files must be an object of paths and texts");
    size_t bytes = 0;
    const char *given;
    json_t *text;
    json_object_foreach ((json_t *)files, given, text) {
        ForeignFile file = {0};
        int r = read_path(arena, given, diag, &file.path);
        if (r < 0)
            return r;
        if (!json_is_string(text))
            return diag_fail(diag, -EINVAL, "\"%s\" in files must be a string, its text", given);
        if ((bytes += json_string_length(text)) > MOST_FILES_BYTES ||
            source->files.count > MOST_FILES)
            return diag_fail(diag, -E2BIG, "files may hold %d headers, of 4 MiB in all",
                             MOST_FILES);
        file.text = c_text_clean(arena, json_string_value(text));
        vec_push(arena, &source->files, file);
    }
    qsort(source->files.items + 1, source->files.count - 1, sizeof(ForeignFile), by_path);
    return check_distinct(arena, source, diag);
}

/* A path that climbs is sound if it does so from a folder of the job. The sandbox stops what a
 * macro spells. */
static bool stays_inside(const ForeignSource *source, const ForeignFile *from, const char *path) {
    CLEANUP(arena_done) Arena arena = {0};
    bool inside = path_resolve(&arena, path_folder(&arena, from->path ?: ""), path);
    vec_each (option, &source->options)
        inside = inside || (starts_with(*option, "-I") && path_resolve(&arena, *option + 2, path));
    return inside;
}

/* Only in a directive do blanks and line ends matter. */
static void hash_tokens(Hasher *hasher, const CTokens *tokens) {
    CLEANUP(text_done) Text text = {0};
    vec_each (token, tokens) {
        bool opens_macro = token - tokens->items >= 3 && token[-3].starts_line &&
                           c_token_is(token, "(") && !token->follows_blank;
        text_append(&text,
                    !token->in_directive ? "\0c"
                    : token->starts_line ? "\0#"
                    : opens_macro        ? "\0("
                                         : "\0d",
                    2);
        text_append(&text, token->text, token->length);
    }
    hasher_add_string(hasher, hash_bytes(text_string(&text), text.length).hex);
}

static int read_texts(ForeignSource *source, Diag *diag) {
    Hasher hasher;
    hasher_init(&hasher);
    vec_each (option, &source->options)
        hasher_add_string(&hasher, *option);
    hasher_add_string(&hasher, "");
    int r = 0;
    vec_each (file, &source->files) {
        CLEANUP(arena_done) Arena arena = {0};
        CTokens tokens = c_tokens_read(&arena, file->text, false);
        CIncludes includes = c_includes_read(&arena, &tokens);
        vec_each (include, &includes) {
            if (stays_inside(source, file, include->path))
                continue;
            diag_note_in(diag, file->path, include->pos,
                         "\"%.255s\" reaches outside the job; send the header in files, and name "
                         "it by a relative path",
                         include->path);
            r = -EINVAL;
        }
        hasher_add_string(&hasher, file->path ?: "");
        hash_tokens(&hasher, &tokens);
    }
    source->digest = hasher_finish(&hasher);
    return r;
}

int foreign_source_read(Arena *arena, Language language, const char *text, const json_t *document,
                        Diag *diag, const ForeignSource **ret_source) {
    ForeignSource *source = arena_new(arena, ForeignSource);
    source->language = language;
    vec_push(arena, &source->files, {NULL, c_text_clean(arena, text)});
    int r = foreign_options_read(arena, language, json_get_given(document, "options"), diag,
                                 &source->options);
    if (r < 0 || (r = read_files(arena, json_get_given(document, "files"), diag, source)) < 0 ||
        (r = read_texts(source, diag)) < 0)
        return r;
    *ret_source = source;
    return 0;
}

json_t *foreign_source_to_json(const ForeignSource *source) {
    json_t *files = json_object(), *options = json_array();
    vec_each (file, &source->files)
        if (file->path)
            json_object_set_new(files, file->path, json_string(file->text));
    vec_each (option, &source->options)
        json_array_append_new(options, json_string(*option));
    return json_pack("{s:s, s:o, s:o}", "language", language_info[source->language].name, "files",
                     files, "options", options);
}

bool foreign_source_defines(const ForeignSource *source, const char *name) {
    vec_each (option, &source->options)
        if ((starts_with(*option, "-D") || starts_with(*option, "-U")) &&
            starts_with(*option + 2, name) && strchr("=(", (*option)[2 + strlen(name)]))
            return true;
    return false;
}
