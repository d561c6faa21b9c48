/* What the daemon and a worker tell each other about its sandbox. */
#include "base/json.h"
#include "tuner/sandbox/sandbox.h"

/* A path is any bytes, and need not be UTF-8 as a JSON string must. */
static json_t *path_to_json(const char *path) {
    json_t *bytes = json_array();
    for (; path && *path; path++)
        json_array_append_new(bytes, json_integer((unsigned char)*path));
    return bytes;
}

static const char *path_from_json(Arena *arena, const json_t *bytes) {
    char *path = arena_alloc(arena, json_array_size(bytes) + 1);
    for (size_t i = 0; i < json_array_size(bytes); i++)
        path[i] = (char)json_integer_value(json_array_get(bytes, i));
    return path;
}

json_t *cell_to_json(const Cell *cell) {
    json_t *secrets = json_array();
    for (const char *const *secret = cell->options.secrets; secret && *secret; secret++)
        json_array_append_new(secrets, path_to_json(*secret));
    return json_pack("{s:b, s:o, s:o, s:o, s:i, s:b, s:o}", "off", cell->options.is_off, "read",
                     path_to_json(cell->options.read), "write", path_to_json(cell->options.write),
                     "secrets", secrets, "duty", (int)cell->duty, "native", cell->is_native,
                     "scratch", path_to_json(cell->scratch));
}

Cell cell_from_json(Arena *arena, const json_t *json) {
    const json_t *listed = json_object_get(json, "secrets");
    const char **secrets = arena_array(arena, const char *, json_array_size(listed) + 1);
    for (size_t i = 0; i < json_array_size(listed); i++)
        secrets[i] = path_from_json(arena, json_array_get(listed, i));
    return (Cell){.options = {.is_off = json_get_bool(json, "off", false),
                              .read = path_from_json(arena, json_object_get(json, "read")),
                              .write = path_from_json(arena, json_object_get(json, "write")),
                              .secrets = secrets},
                  .duty = (Duty)json_get_int(json, "duty", DUTY_CPU),
                  .is_native = json_get_bool(json, "native", true),
                  .scratch = path_from_json(arena, json_object_get(json, "scratch"))};
}

void sandbox_describe(const json_t *report, Text *out) {
    const char *files = json_get_string(report, "files", "");
    bool has_filter = json_get_bool(report, "seccomp", false);
    if (streq(files, "landlock"))
        text_printf(out, "Landlock (ABI %d)", (int)json_get_int(report, "landlock_abi", 0));
    else
        text_puts(out, files);
    if (has_filter)
        text_puts(out, *files ? " and seccomp" : "seccomp");
    if (!has_filter && !*files)
        text_puts(out, "no sandbox");
}
