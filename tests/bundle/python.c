#include "tests/bundle/python.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "tests/bundle/child.h"

/* A slow peer is given up this long before the part would be. */
#define SPARE_NS INT64_C(3000000000)

static const char *in_scratch(const Part *part, Arena *arena, const char *name) {
    return arena_format(arena, "%s/%s", part->scratch, name);
}

static int ask(const Part *part, const json_t *request, Arena *arena, Diag *diag,
               json_t **ret_reply) {
    const char *python = part->python ? part->python : "python3";
    const char *script = arena_format(arena, "%s/share/peers.py", part->bundle);
    const char *path = in_scratch(part, arena, "reply.json");
    CLEANUP(freep) char *text = json_canonical(request);
    int r = child_run((const char *[]){python, script, text, path, NULL},
                      part->deadline_ns - SPARE_NS, diag);
    if (r < 0)
        return r;
    json_auto_t *reply = r == 0 ? json_load_file(path, 0, NULL) : NULL;
    if (!reply)
        return diag_fail(diag, -ECHILD, "peers.py failed: see log.txt");
    if (json_object_get(reply, "lacking"))
        return diag_fail(diag, -ENOENT, "%s", json_get_string(reply, "lacking", ""));
    *ret_reply = TAKE(reply);
    return 0;
}

int python_find_cublas(const Part *part, Arena *arena, Diag *diag, const char **ret_path) {
    json_auto_t *request = json_pack("{s:s}", "job", "find-cublas"), *reply = NULL;
    int r = ask(part, request, arena, diag, &reply);
    if (r == 0)
        *ret_path = arena_strdup(arena, json_get_string(reply, "path", ""));
    return r;
}

static int add_input(const Tensor *tensor, const char *path, json_t *inputs, Diag *diag) {
    json_t *extents = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(extents, json_integer(tensor->extents[axis]));
    json_array_append_new(inputs, json_pack("{s:o, s:s, s:o}", "path", json_text(path), "type",
                                            elem_name(tensor->type), "extents", extents));
    return file_write(path, tensor->data, tensor->bytes, diag);
}

static int read_output(const char *path, Diag *diag, Tensor *output) {
    CLEANUP(text_done) Text bytes = {0};
    int r = file_read(path, output->bytes, diag, &bytes);
    if (r < 0)
        return r;
    if (bytes.length != (size_t)output->bytes)
        return diag_fail(diag, -EBADMSG, "peers.py wrote too short an output");
    memcpy(output->data, bytes.data, bytes.length);
    return 0;
}

int python_run(const Part *part, const PythonRun *run, Arena *arena, Diag *diag, Tensor *output,
               Contender *ret_peer) {
    const char *path = in_scratch(part, arena, "output");
    json_auto_t *inputs = json_array(), *reply = NULL;
    int r = 0;
    for (int i = 0; r == 0 && i < run->input_count; i++)
        r = add_input(&run->inputs[i], arena_format(arena, "%s/input-%d", part->scratch, i), inputs,
                      diag);
    json_auto_t *request =
        json_pack("{s:s, s:O, s:o, s:I, s:i, s:i}", "job", run->problem, "inputs", inputs, "output",
                  json_text(path), "flush_bytes", (json_int_t)run->flush_bytes, "warm_up_rounds",
                  WARM_UP_ROUNDS, "rounds", TIMED_ROUNDS);
    if (r < 0 || (r = ask(part, request, arena, diag, &reply)) < 0 ||
        (r = read_output(path, diag, output)) < 0)
        return r;
    *ret_peer = (Contender){.name = arena_strdup(arena, json_get_string(reply, "name", "")),
                            .time_ms = json_get_number(reply, "time_ms", 0)};
    return 0;
}
