#include "tests/service/fixture.h"

#include <arpa/inet.h>
#include <unistd.h>

#include "base/file.h"

TestDaemon tunerd;
static json_t *kept_values;

const char scale_source[] = "@autotune(T in [32, 64])\n"
                            "kernel scale(x: tensor<f32>[M, N], y: tensor<f32>[M, N], by: f32) {\n"
                            "  let row = ctx.block.y\n"
                            "  let col = ctx.block.x * T\n"
                            "  y[row :+ 1, col :+ T] = by * x[row :+ 1, col :+ T]\n"
                            "}\n";

const char spin_source[] = "kernel spin(flag: tensor<i32>[1], y: tensor<f32>[8]) {\n"
                           "  while load_acquire(flag, 0) == 0 { }\n"
                           "  y[0 :+ 8] = 1.0\n"
                           "}\n";

void prepare(void) {
    tunerd.folder = folder_make();
    kept_values = json_array();
}

void start(void) {
    prepare();
    daemon_start(&tunerd, NULL, NULL);
}

void tear_down(void) {
    json_decref(kept_values);
    daemon_done(&tunerd);
}

void restart(int signal) {
    cr_assert_eq(daemon_stop(&tunerd, signal), signal == SIGKILL ? 128 + SIGKILL : 0, "%s",
                 daemon_log(&tunerd));
    daemon_start(&tunerd, NULL, NULL);
}

json_t *kept(json_t *value) {
    json_array_append_new(kept_values, value);
    return value;
}

/* The text of a variadic function's arguments. */
#define FORMATTED(form)                                          \
    ({                                                           \
        CLEANUP(text_done) Text text_ = {0};                     \
        va_list args_;                                           \
        va_start(args_, form);                                   \
        text_vprintf(&text_, form, args_);                       \
        va_end(args_);                                           \
        arena_strdup(&tunerd.folder.arena, text_string(&text_)); \
    })

const char *format(const char *form, ...) {
    return FORMATTED(form);
}

const char *store_file(void) {
    return database_of(&tunerd.folder);
}

json_t *body(const char *source, const char *members, ...) {
    json_t *request = json_of("{%s}", FORMATTED(members));
    json_object_set_new(request, "source", json_string(source));
    return kept(request);
}

json_t *get(const char *path, ...) {
    return kept(daemon_json(&tunerd, 200, "GET", FORMATTED(path), NULL));
}

json_t *post(int status, const char *path, const json_t *request) {
    return kept(daemon_json(&tunerd, status, "POST", path, request));
}

json_t *expect_problem(const char *method, const char *path, const json_t *request, int status,
                       const char *code, const char *cause) {
    json_t *problem = kept(daemon_json(&tunerd, status, method, path, request));
    EXPECT_JSON(problem, "code", format("'%s'", code));
    EXPECT_CONTAINS(string_at(problem, "detail"), cause);
    return problem;
}

const char *upload(const void *bytes, size_t length) {
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(&tunerd, (HttpCall){"POST", "/v1/blobs", bytes, length});
    cr_assert_eq(reply.status, 200, "%s", reply.body.data);
    EXPECT_JSON(reply.json, "bytes", format("%zu", length));
    return format("%s", string_at(reply.json, "sha256"));
}

json_t *scale_request(int m, const char *more) {
    return body(scale_source, "'shape': {'M': %d, 'N': 64}%s%s", m, *more ? ", " : "", more);
}

json_t *tune(const json_t *request) {
    json_t *job = kept(daemon_tune(&tunerd, request));
    EXPECT_JSON(job, "state", "'done'");
    return job;
}

const char *submit(const json_t *request) {
    return string_at(post(202, "/v1/jobs", request), "id");
}

const char *occupy_device(void) {
    const char *job = submit(body(spin_source, "'shape': {}, 'inputs': {'flag': {'fill': 0}}, "
                                               "'budget': {'seconds': 900, 'trial_seconds': 900}"));
    WAIT_UNTIL(job_is(job, "running"));
    return job;
}

json_t *cancel(const char *job) {
    return kept(daemon_json(&tunerd, 200, "DELETE", format("/v1/jobs/%s", job), NULL));
}

json_t *await(const char *job) {
    return kept(daemon_await(&tunerd, job));
}

bool job_is(const char *job, const char *state) {
    return streq(string_at(get("/v1/jobs/%s", job), "state"), state);
}

int connect_and_send(const char *text) {
    struct sockaddr_in address = {AF_INET, htons(tunerd.port), {htonl(INADDR_LOOPBACK)}};
    struct timeval patience = {.tv_sec = 120};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_geq(fd, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert_eq(fd_write_all(fd, text, strlen(text)), 0);
    return fd;
}

const char *receive_until(int fd, const char *end) {
    CLEANUP(text_done) Text text = {0};
    while (!end || !strstr(text_string(&text), end)) {
        char chunk[4096];
        ssize_t got = read(fd, chunk, sizeof chunk);
        cr_assert(got > 0 || (got == 0 && !end), "the answer stops at: %s", text_string(&text));
        if (got == 0)
            break;
        text_append(&text, chunk, (size_t)got);
    }
    return format("%s", text_string(&text));
}

int begin_get(const char *path) {
    return connect_and_send(format("GET %s HTTP/1.0\r\n\r\n", path));
}

json_t *end_get(int fd) {
    const char *answer = receive_until(fd, NULL), *blank_line = strstr(answer, "\r\n\r\n");
    close(fd);
    json_t *document = blank_line ? json_loads(blank_line, 0, NULL) : NULL;
    cr_assert_not_null(document, "no JSON in: %s", answer);
    return kept(document);
}

double metric(const char *sample) {
    CLEANUP(http_reply_done) HttpReply reply = daemon_http(&tunerd, (HttpCall){"GET", "/metrics"});
    const char *line = strstr(text_string(&reply.body), format("\n%s ", sample));
    cr_assert(line, "no %s in %s", sample, text_string(&reply.body));
    return strtod(line + strlen(sample) + 2, NULL);
}
