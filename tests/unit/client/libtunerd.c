/* The library against a scripted server, for what a healthy daemon never does. */
#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/hash.h"
#include "client/tunerd.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

#define REPLY(status, body) "HTTP/1.1 " #status " X\r\nConnection: close\r\n\r\n" body

/* Gives each connection the next reply, and hangs up. After the last it takes no more. */
typedef struct Script {
    Folder folder;
    const char *const *replies;
    int listener;
    pthread_t thread;
    Text heard;
    Tunerd *client;
} Script;

static void *serve(void *context) {
    Script *script = context;
    for (const char *const *reply = script->replies; *reply; reply++) {
        CLEANUP(closep) int fd = accept(script->listener, NULL, NULL);
        if (fd < 0)
            break;
        size_t start = script->heard.length;
        char c;
        while (!strstr(text_string(&script->heard) + start, "\r\n\r\n") && read(fd, &c, 1) == 1)
            text_append(&script->heard, &c, 1);
        /* A body that is left unread would turn the hang-up into a reset. */
        const char *length = strstr(text_string(&script->heard) + start, "Content-Length:");
        for (long left = length ? strtol(strchr(length, ':') + 1, NULL, 10) : 0;
             left > 0 && read(fd, &c, 1) == 1; left--)
            text_append(&script->heard, &c, 1);
        send(fd, *reply, strlen(*reply), MSG_NOSIGNAL);
    }
    if (*script->replies)
        shutdown(script->listener, SHUT_RDWR);
    return NULL;
}

static void script_start(Script *script, const char *const *replies) {
    *script =
        (Script){folder_make(), replies, socket(AF_UNIX, SOCK_STREAM, 0), .client = tunerd_new()};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/s", script->folder.path);
    cr_assert(script->listener >= 0 &&
              bind(script->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(script->listener, 4) == 0);
    cr_assert_eq(tunerd_set_address(script->client, arena_format(&script->folder.arena, "unix:%s",
                                                                 address.sun_path)),
                 0);
    cr_assert_eq(pthread_create(&script->thread, NULL, serve, script), 0);
}

/* Waits for every reply to be taken, and requires these parts of the requests, in order. */
static void script_finish(Script *script, const char *const *parts) {
    pthread_join(script->thread, NULL);
    for (const char *at = text_string(&script->heard); *parts; at += strlen(*parts++)) {
        at = strstr(at, *parts);
        cr_assert_not_null(at, "no %s in %s", *parts, script->heard.data);
    }
    close(script->listener);
    tunerd_free(script->client);
    text_done(&script->heard);
    folder_done(&script->folder);
}

Test(libtunerd, keeps_users_text_as_text) {
    Script script;
    script_start(&script, STRINGS(REPLY(200, "{}"), REPLY(200, "{}")));
    cr_assert_eq(tunerd_set_token(script.client, "a\r\nX-Other: b"), -EINVAL);
    cr_assert_eq(tunerd_set_token(script.client, "secret\n"), 0);
    cr_assert_eq(tunerd_request(script.client, "GET / HTTP/1.1\r\n", "/", NULL), -EINVAL);
    cr_assert_eq(tunerd_best(script.client, &(TunerdLookup){.kernel = "k", .workload = "a&b= #+"}),
                 0);
    cr_assert_eq(tunerd_cancel(script.client, "../x?y"), 0);
    script_finish(&script,
                  STRINGS("GET /v1/best?kernel=k&workload=a%26b%3D%20%23%2B HTTP",
                          "Authorization: Bearer secret\r\n", "DELETE /v1/jobs/..%2Fx%3Fy HTTP"));
}

Test(libtunerd, gathers_pages) {
    Script script;
    script_start(&script, STRINGS(REPLY(200, "{\"items\": [1, 2], \"next\": \"a b\"}"),
                                  REPLY(200, "{\"items\": [3], \"next\": null}"),
                                  REPLY(200, "{\"items\": [], \"next\": 7}"),
                                  REPLY(200, "{\"items\": [], \"next\": 7}")));
    cr_assert_eq(tunerd_results(script.client, "k", NULL), 0);
    cr_assert_str_eq(tunerd_reply(script.client, NULL), "{\"items\":[1,2,3],\"next\":null}");
    cr_assert_eq(tunerd_jobs(script.client), -EPROTO,
                 "a cursor that does not move must end the list");
    script_finish(&script, STRINGS("/v1/results?kernel=k&after=a%20b ", "/v1/jobs?after=7 "));
}

Test(libtunerd, tells_failures_apart) {
    Script script;
    script_start(&script,
                 STRINGS(REPLY(404, "{\"code\": \"cache_miss\", \"detail\": \"not tuned\"}"),
                         REPLY(404, "<html>"), REPLY(200, "<html>"), "SSH-2.0-other\r\n",
                         REPLY(502, "<html>"), "", REPLY(200, "damaged")));
    Tunerd *client = script.client;
    cr_assert_eq(tunerd_job(client, "1", 0), -ENOENT);
    cr_assert_str_eq(tunerd_error(client), "not tuned");
    cr_assert_str_eq(tunerd_error_code(client), "cache_miss");
    for (int i = 0; i < 3; i++)
        cr_assert_eq(tunerd_job(client, "1", 0), -EPROTO, "%s", tunerd_error(client));
    cr_assert_str_eq(tunerd_error_code(client), "");
    for (int i = 0; i < 2; i++)
        cr_assert_eq(tunerd_job(client, "1", 0), -ECONNREFUSED, "%s", tunerd_error(client));
    cr_assert_eq(tunerd_download(client, hash_bytes("whole", 5).hex), -EIO);
    script_finish(&script, STRINGS("/v1/blobs/"));
}

static int count_failures(void *most, int failures) {
    *(int *)most = failures;
    return true;
}

static int record_event(void *seen, const char *name, const char *document) {
    text_printf(seen, "%s%s ", name, document);
    return 0;
}

Test(libtunerd, follows_a_job_through_a_dropped_stream_and_a_restart) {
    Script script;
    script_start(
        &script,
        STRINGS("HTTP/1.1 200 X\r\nContent-Length: 999\r\n\r\nevent: job\ndata: 1\n\nevent: tri",
                REPLY(503, "{\"code\": \"shutting_down\"}"), "",
                REPLY(200, "{\"state\": \"running\"}"), REPLY(200, "event: trial\ndata: 2\n\n"),
                REPLY(200, "{\"state\": \"done\"}")));
    int failures = 0;
    CLEANUP(text_done) Text seen = {0};
    tunerd_on_retry(script.client, count_failures, &failures);
    cr_assert_eq(tunerd_follow(script.client, "9", record_event, &seen), 0);
    cr_assert_str_eq(seen.data, "job1 trial2 ");
    cr_assert_eq(failures, 2);
    cr_assert_str_eq(tunerd_reply(script.client, NULL), "{\"state\": \"done\"}");
    script_finish(&script, STRINGS("/v1/jobs/9/events", "/v1/jobs/9/events"));
}

/* Has the first script's client try that script, and then the second. */
static Tunerd *join_scripts(Script *first, const Script *second) {
    const char *list = arena_format(&first->folder.arena, "unix:%s/a,b , unix:%s/s,unix:%s/s,",
                                    first->folder.path, first->folder.path, second->folder.path);
    cr_assert_eq(tunerd_set_address(first->client, list), 0);
    return first->client;
}

Test(libtunerd, moves_on_from_a_503_a_broken_wait_and_a_dropped_stream) {
    Script a, b;
    script_start(&a,
                 STRINGS(REPLY(503, "{\"code\": \"store_busy\"}"), REPLY(200, "{}"),
                         "HTTP/1.1 200 X\r\nContent-Length: 999\r\n\r\nevent: job\ndata: 1\n\n"));
    script_start(&b, STRINGS(REPLY(200, "{}"), "", REPLY(200, "{\"state\": \"running\"}"),
                             REPLY(200, "event: job\ndata: 2\n\n"),
                             REPLY(200, "{\"state\": \"done\"}")));
    Tunerd *client = join_scripts(&a, &b);
    CLEANUP(text_done) Text seen = {0};
    cr_assert_eq(tunerd_submit(client, "{}", 0), 0, "%s", tunerd_error(client));
    cr_assert_eq(tunerd_job(client, "7", 30), 0, "%s", tunerd_error(client));
    cr_assert_eq(tunerd_follow(client, "7", record_event, &seen), 0, "%s", tunerd_error(client));
    cr_assert_str_eq(seen.data, "job1 job2 ");
    script_finish(&a, STRINGS("POST /v1/jobs", "/v1/jobs/7?wait=30", "/events"));
    script_finish(&b, STRINGS("POST /v1/jobs", "/v1/jobs/7?wait=30", "/events"));
}

Test(libtunerd, never_repeats_what_may_have_been_carried_out) {
    Script a, b;
    script_start(&a, STRINGS("", REPLY(503, "{\"code\": \"store_busy\"}")));
    script_start(&b,
                 STRINGS(REPLY(502, "<html>"), REPLY(202, "{\"id\": \"7\"}"), REPLY(200, "{}")));
    Tunerd *client = join_scripts(&a, &b);
    cr_assert_eq(tunerd_request(client, "POST", "/v1/tokens", "{}"), -ECONNREFUSED);
    cr_assert(strstr(tunerd_error(client), "not sent again"), "%s", tunerd_error(client));
    cr_assert_eq(tunerd_submit(client, "{\"force\": true}", 0), -ECONNREFUSED);
    cr_assert_eq(tunerd_submit(client, "{\"force\": true}", 9), 0, "a 503 was not carried out");
    cr_assert_eq(tunerd_shutdown(client), -ECONNREFUSED, "only the first address may be stopped");
    script_finish(&a, STRINGS("POST /v1/tokens", "POST /v1/jobs "));
    script_finish(&b, STRINGS("POST /v1/jobs ", "POST /v1/jobs ", "GET /v1/jobs/7?wait=9"));
}

static int give_up_soon(void *calls) {
    return ++*(int *)calls == 2;
}

Test(libtunerd, lets_a_hook_end_a_wait) {
    Script script;
    script_start(&script, (const char *const[]){NULL});
    int calls = 0;
    tunerd_on_wait(script.client, give_up_soon, &calls);
    cr_assert_eq(tunerd_devices(script.client), -ECANCELED);
    script_finish(&script, (const char *const[]){NULL});
}

Test(libtunerd, checks_an_address_before_using_it) {
    Tunerd *client = tunerd_new();
    cr_assert_eq(tunerd_devices(client), -EINVAL);
    CLEANUP(freep) char *too_long = xformat("unix:/%0107d", 0);
    for (const char *const *bad =
             STRINGS("", "unix:", too_long, "/run/tunerd.sock", "ftp://localhost",
                     "http://localhost:port", "http://localhost/?a=1");
         *bad; bad++)
        cr_assert_eq(tunerd_set_address(client, *bad), -EINVAL, "%s", *bad);
    for (const char *const *good =
             STRINGS("localhost:7150", "HTTP://[::1]:7150/", "https://localhost/api");
         *good; good++)
        cr_assert_eq(tunerd_set_address(client, *good), 0, "%s", *good);
    tunerd_free(client);
}
