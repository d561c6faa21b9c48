#include "client/tunectl/source.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "client/tunectl/encoding.h"

enum { SOURCE_BYTES = 1 << 20, WIDEST_CHARACTER = 4 };

static const struct {
    const char *suffix, *name, *backend;
} languages[] = {
    {".tile", "tile"}, {".c", "c", "cpu"}, {".cu", "cuda", "cuda"}, {".hip", "hip", "hip"}};

const char *source_language(const char *path) {
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(languages); i++)
        if (strcasecmp(dot, languages[i].suffix) == 0)
            return languages[i].name;
    return NULL;
}

bool device_runs(const json_t *device, const json_t *kernel) {
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (languages[i].backend &&
            streq(languages[i].name, json_get_string(kernel, "language", "")))
            return streq(languages[i].backend, json_get_string(device, "backend", ""));
    return true;
}

int source_read(Source *source, const char *path, Diag *diag) {
    CLEANUP(text_done) Text text = {0};
    int r = file_read(streq(path, "-") ? "/dev/stdin" : path, WIDEST_CHARACTER * (SOURCE_BYTES + 1),
                      diag, &text);
    if (r == 0)
        r = encoding_to_utf8(&text, path, diag);
    if (r == -E2BIG || text.length > SOURCE_BYTES)
        return diag_fail(diag, -E2BIG, "%s is larger than the 1 MiB that a source may have", path);
    if (r < 0)
        return r;
    source->path = path;
    source->text = json_text(text_string(&text));
    source->lossy = json_string_length(source->text) != text.length;
    return 0;
}

void source_done(Source *source) {
    json_decref(source->text);
    json_decref(source->headers);
}
