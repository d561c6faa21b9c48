#include "tests/service/tunectl_support.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/npy.h"

const char BLEND_KERNEL[] = "@autotune(W in [16, 32])\n"
                            "kernel blend(x: tensor<f32>[N], y: tensor<f32>[N], gain: f32) {\n"
                            "  let at = ctx.block.x * W\n"
                            "  y[at :+ W] += gain * x[at :+ W]\n"
                            "}\n";

const char STUCK_KERNEL[] = "@autotune(W in [16, 32])\n"
                            "kernel stuck(gate: tensor<i32>[1], y: tensor<f32>[N]) {\n"
                            "  y[ctx.block.x * W :+ W] = 2.0\n"
                            "  while W > 16 && load_acquire(gate, 0) >= 0 { }\n"
                            "}\n";

TestDaemon daemon_with_gpus(const char *gpus) {
    TestDaemon daemon = {0};
    daemon_start_with_gpus(&daemon, gpus, NULL);
    return daemon;
}

static const char *const *command_line(Arena *arena, const char *const *words) {
    VEC(const char *) line = {0};
    vec_push(arena, &line, "tunectl");
    do
        vec_push(arena, &line, *words);
    while (*words++);
    return line.items;
}

Printed tunectl_with(Folder *folder, const char *const *env, int status, const char *const *words) {
    CLEANUP(outcome_done) Outcome done = process_run(command_line(&folder->arena, words), env);
    cr_assert_eq(done.status, status, "tunectl %s gave %d:\n%s%s", *words ? *words : "",
                 done.status, done.out.data, done.err.data);
    return (Printed){arena_strdup(&folder->arena, done.out.data),
                     arena_strdup(&folder->arena, done.err.data)};
}

Printed tunectl_on(TestDaemon *daemon, int status, const char *const *words) {
    const char *url = arena_format(&daemon->folder.arena, "TUNERD_URL=%s", daemon->url);
    return tunectl_with(&daemon->folder, STRINGS(url), status, words);
}

pid_t tunectl_start(Folder *folder, const char *const *env, int err_fd, const char *const *words) {
    CLEANUP(closep)
    int out = open(folder_write(folder, "out", ""), O_WRONLY | O_APPEND | O_CLOEXEC);
    CLEANUP(closep)
    int err = open(folder_write(folder, "err", ""), O_WRONLY | O_APPEND | O_CLOEXEC);
    return process_start(command_line(&folder->arena, words), env, out, err_fd < 0 ? err : err_fd);
}

void require_text(const char *text, const char *part) {
    cr_assert(strstr(text, part), "no \"%s\" in:\n%s", part, text);
}

json_t *only_document(const char *out) {
    json_t *document = json_loads(out, 0, NULL);
    cr_assert(document && strchr(out, '\n') == out + strlen(out) - 1, "not one line of JSON:\n%s",
              out);
    return document;
}

const char *save_vector(Folder *folder, const char *tensor, ElemType type, int64_t length,
                        const void *data) {
    size_t bytes = npy_file_bytes(type, 1, &length);
    void *file = arena_alloc(&folder->arena, bytes);
    npy_write(type, 1, &length, data, file);
    CLEANUP(diag_done) Diag diag = {0};
    const char *path = folder_path(folder, arena_format(&folder->arena, "%s.npy", tensor));
    cr_assert_eq(file_write(path, file, bytes, &diag), 0);
    return arena_format(&folder->arena, "%s=%s", tensor, path);
}
