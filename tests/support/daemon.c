#include "tests/support/daemon.h"

#include <criterion/criterion.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/support/database.h"

enum { PATIENCE_MS = 180000 };

static const char *const *join_arguments(Arena *arena, const char *const *first,
                                         const char *const *rest) {
    VEC(const char *) argv = {0};
    for (; *first; first++)
        vec_push(arena, &argv, *first);
    for (; rest && *rest; rest++)
        vec_push(arena, &argv, *rest);
    vec_push(arena, &argv, NULL);
    return argv.items;
}

const char *daemon_log(TestDaemon *daemon) {
    return folder_read(&daemon->folder, "log", NULL);
}

static bool find_address(TestDaemon *daemon) {
    static const char marker[] = "listening on ";
    bool ended = process_has_ended(daemon->pid);
    const char *log = daemon_log(daemon), *at = strstr(log, marker);
    if (!at || !strchr(at, '\n')) {
        cr_assert(!ended, "tunerd did not start: %s", log);
        return false;
    }
    at += strlen(marker);
    daemon->url = arena_strndup(&daemon->folder.arena, at, strcspn(at, "\"\n"));
    bool is_unix = starts_with(daemon->url, "unix:");
    daemon->socket = is_unix ? daemon->url + strlen("unix:") : NULL;
    daemon->port = is_unix ? 0 : (int)strtol(strrchr(daemon->url, ':') + 1, NULL, 10);
    return true;
}

void daemon_start(TestDaemon *daemon, const char *const *flags, const char *const *env) {
    Folder *folder = &daemon->folder;
    if (!folder->path)
        *folder = folder_make();
    const char *const *argv =
        join_arguments(&folder->arena,
                       STRINGS(daemon->program ? daemon->program : "tunerd", "--listen",
                               "127.0.0.1:0", "--store", database_of(folder)),
                       flags);
    CLEANUP(closep)
    int log = open(folder_path(folder, "log"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    cr_assert_geq(log, 0);
    daemon->pid = process_start(argv, env, log, log);
    WAIT_UNTIL(find_address(daemon));
}

void daemon_start_with_gpus(TestDaemon *daemon, const char *gpus, const char *const *env) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(freep) char *stand_ins = file_beside_program("emulator");
    const char *const *machine = STRINGS(arena_format(&arena, "LD_LIBRARY_PATH=%s", stand_ins),
                                         arena_format(&arena, "EMULATED_GPUS=%s", gpus));
    daemon_start(daemon, NULL, join_arguments(&arena, machine, env));
}

TestDaemon daemon_make(void) {
    TestDaemon daemon = {0};
    daemon_start(&daemon, NULL, NULL);
    return daemon;
}

int daemon_stop(TestDaemon *daemon, int signal) {
    cr_assert_gt(daemon->pid, 0, "the daemon is not running");
    kill(daemon->pid, signal);
    int status = process_wait(daemon->pid);
    daemon->pid = 0;
    return status;
}

void daemon_done(TestDaemon *daemon) {
    if (daemon->pid > 0) {
        int status = daemon_stop(daemon, SIGTERM);
        cr_expect_eq(status, 0, "tunerd exited with %d: %s", status, daemon_log(daemon));
    }
    database_drop(&daemon->folder);
    folder_done(&daemon->folder);
}

static size_t collect(const char *bytes, size_t size, size_t count, void *text) {
    text_append(text, bytes, size * count);
    return size * count;
}

HttpReply daemon_http(const TestDaemon *daemon, HttpCall call) {
    HttpReply reply = {0};
    text_puts(&reply.headers, "");
    text_puts(&reply.body, "");
    CLEANUP(freep)
    char *url = xformat("%s%s", daemon->socket ? "http://localhost" : daemon->url, call.path);
    struct curl_slist *headers = NULL;
    for (const char *const *header = call.headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);

    CLEANUP(freep)
    char *bearer = xformat("Authorization: Bearer %s", daemon->token ? daemon->token : "");
    if (daemon->token)
        headers = curl_slist_append(headers, bearer);

    CURL *curl = curl_easy_init();
    if (daemon->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, daemon->ca_file);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, daemon->socket);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)streq(call.method, "HEAD"));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, call.give_up_ms ? call.give_up_ms : PATIENCE_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply.headers);
    if (call.body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call.body_bytes);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body);
    }
    long status = 0;
    if (curl_easy_perform(curl) == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);

    reply.status = (int)status;
    reply.json = json_loadb(reply.body.data, reply.body.length, 0, NULL);
    return reply;
}

void http_reply_done(HttpReply *reply) {
    text_done(&reply->headers);
    text_done(&reply->body);
    json_decref(reply->json);
}

static HttpReply send_json(const TestDaemon *daemon, const char *method, const char *path,
                           const json_t *body) {
    CLEANUP(freep) char *text = body ? json_dumps(body, JSON_ENCODE_ANY) : NULL;
    return daemon_http(daemon, (HttpCall){method, path, text, text ? strlen(text) : 0});
}

json_t *daemon_json(const TestDaemon *daemon, int status, const char *method, const char *path,
                    const json_t *body) {
    CLEANUP(http_reply_done) HttpReply reply = send_json(daemon, method, path, body);
    cr_assert(reply.status == status && reply.json, "%s %s gave %d, not %d: %s", method, path,
              reply.status, status, reply.body.data);
    return TAKE(reply.json);
}

json_t *daemon_await(const TestDaemon *daemon, const char *id) {
    CLEANUP(freep) char *path = xformat("/v1/jobs/%s?wait=170", id);
    json_t *job = daemon_json(daemon, 200, "GET", path, NULL);
    const char *state = json_get_string(job, "state", "");
    cr_assert(!streq(state, "queued") && !streq(state, "running"), "job %s is still %s", id, state);
    return job;
}

json_t *daemon_tune(const TestDaemon *daemon, const json_t *request) {
    return daemon_json(daemon, 200, "POST", "/v1/jobs?wait=170", request);
}

Outcome daemon_tunectl(const TestDaemon *daemon, const char *const *arguments) {
    CLEANUP(arena_done) Arena arena = {0};
    return process_run(
        join_arguments(&arena, STRINGS("tunectl"), arguments),
        STRINGS(arena_format(&arena, "TUNERD_URL=%s", daemon->url),
                arena_format(&arena, "TUNERD_TOKEN=%s", daemon->token ? daemon->token : "")));
}
