/* kill -9 among clients that write. TUNERD_TEST_SCALE multiplies the rounds. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/rng.h"
#include "tests/service/fixture.h"

enum { ROUNDS = 4, WRITERS = 4 };

TestSuite(kills, .init = start, .fini = tear_down);

typedef struct Writer {
    pthread_t thread;
    int number, count;
    json_t *promises; /* [path, member, value]: what the daemon has said that it holds */
} Writer;

static atomic_int acknowledgements;

/* Takes over the request. Gives NULL unless the daemon acknowledges it. */
static json_t *write_json(const char *path, json_t *request) {
    CLEANUP(freep) char *text = json_dumps(request, 0);
    json_decref(request);
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(&tunerd, (HttpCall){"POST", path, text, strlen(text)});
    cr_expect(reply.status < 300, "%s: %s", path, reply.body.data);
    acknowledgements++;
    return reply.status / 100 == 2 ? TAKE(reply.json) : NULL;
}

static void promise(Writer *writer, json_t *path, const char *member, json_t *value) {
    json_array_append_new(writer->promises, json_pack("[o, s, o]", path, member, value));
}

/* A job for the device, which records trials as the kills come, and a blob. */
static bool write_job_and_blob(Writer *writer, int n) {
    json_auto_t *request = json_pack("{s:s, s:{s:i, s:i}}", "source", scale_source, "shape", "M",
                                     writer->number, "N", n);
    json_auto_t *job = write_json("/v1/jobs", json_incref(request));
    if (job)
        promise(writer, json_sprintf("/v1/jobs/%s", string_at(job, "id")), "shape.N",
                json_integer(n));
    json_auto_t *blob = write_json("/v1/blobs", json_incref(request));
    if (blob)
        promise(writer, json_sprintf("/v1/blobs/%s", string_at(blob, "sha256")), "shape.N",
                json_integer(n));
    return job && blob;
}

static bool write_result(Writer *writer, int n) {
    json_auto_t *job =
        write_json("/v1/jobs", json_of("{'language': 'external', 'name': 'k', 'device': 'lab', "
                                       "'space': {'T': [1]}, 'shape': {'M': %d, 'N': %d}}",
                                       writer->number, n));
    CLEANUP(freep) char *ask = xformat("/v1/jobs/%s/ask", string_at(job, "id"));
    CLEANUP(freep) char *tell = xformat("/v1/jobs/%s/tell", string_at(job, "id"));
    json_auto_t *asked = job ? write_json(ask, json_object()) : NULL;
    json_auto_t *told =
        asked ? write_json(tell, json_of("{'results': [{'id': 0, 'time_ms': %d.5}]}", n)) : NULL;
    if (!told)
        return false;
    EXPECT_JSON(told, "done", "true");
    promise(writer, json_sprintf("/v1/best?kernel=k&device=lab&shape=M=%d,N=%d", writer->number, n),
            "time_ms", json_real(n + 0.5));
    return true;
}

static void *write_until_refused(void *argument) {
    Writer *writer = argument;
    while ((writer->number == 1 ? write_job_and_blob : write_result)(writer, ++writer->count))
        continue;
    return NULL;
}

static void expect_kept(const json_t *promises, size_t first) {
    for (size_t i = first; i < json_array_size(promises); i++) {
        const json_t *each = json_array_get(promises, i);
        json_auto_t *answer = daemon_json(&tunerd, 200, "GET", string_at(each, "0"), NULL);
        cr_assert(json_equal(json_at(answer, string_at(each, "1")), json_at(each, "2")),
                  "%s has changed", string_at(each, "0"));
    }
}

static void kill_among(Writer writers[WRITERS], Rng *rng) {
    int enough = acknowledgements + 10 + (int)rng_below(rng, 80);
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i].thread, NULL, write_until_refused, &writers[i]);
    WAIT_UNTIL(acknowledgements >= enough);
    usleep(rng_below(rng, 3000));
    cr_assert_eq(daemon_stop(&tunerd, SIGKILL), 128 + SIGKILL, "%s", daemon_log(&tunerd));
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i].thread, NULL);
}

Test(kills, nothing_acknowledged_is_lost) {
    Rng rng = {9};
    Writer writers[WRITERS];
    size_t checked[WRITERS] = {0}, total = 0;
    for (int i = 0; i < WRITERS; i++)
        writers[i] = (Writer){.number = i + 1, .promises = kept(json_array())};
    for (int round = 0; round < ROUNDS * test_scale(); round++) {
        kill_among(writers, &rng);
        daemon_start(&tunerd, NULL, NULL);
        for (int i = 0; i < WRITERS; i++) {
            expect_kept(writers[i].promises, checked[i]);
            checked[i] = json_array_size(writers[i].promises);
        }
        if (!testing_on_postgres())
            cr_assert_str_eq(database_ask(&tunerd.folder.arena, store_file(),
                                          "PRAGMA integrity_check; PRAGMA foreign_key_check"),
                             "ok\n");
        database_check_ledger(&tunerd.folder.arena, store_file());
    }
    for (int i = 0; i < WRITERS; i++) {
        expect_kept(writers[i].promises, 0);
        total += checked[i];
    }
    cr_expect_geq(total, (size_t)ROUNDS * test_scale());
    cr_log_info("%d rounds kept %zu acknowledged jobs, blobs and results", ROUNDS * test_scale(),
                total);
}
