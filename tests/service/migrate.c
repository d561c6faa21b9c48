/* A store goes from a file to PostgreSQL and back. TUNERD_TEST_SCALE multiplies its results. */
#include "base/hash.h"
#include "base/rng.h"
#include "tests/service/external_fixture.h"

enum { RESULTS = 200, PER_KERNEL = 100, LOOKUPS = 40 };

TestSuite(migrate, .init = prepare, .fini = tear_down);

static void serve(const char *store) {
    daemon_start(&tunerd, STRINGS("--devices", "none", "--store", store), NULL);
}

static void import_kernel(int kernel, Rng *rng) {
    CLEANUP(text_done) Text lines = {0};
    text_printf(&lines, "{\"kernel\": {\"name\": \"k%d\", \"language\": \"external\"}}\n", kernel);
    for (int i = 0; i < PER_KERNEL; i++) {
        const char *timed = format("\"config\": {\"T\": %d}, \"time_ms\": %d.125",
                                   (int)rng_below(rng, 99), (int)rng_below(rng, 999));
        text_printf(&lines,
                    "{\"result\": {\"device\": \"lab\", \"shape\": {\"M\": %d, \"N\": %d}, %s}, "
                    "\"format\": \"é\"}\n"
                    "{\"trial\": {%s, \"status\": \"ok\"}}\n",
                    1 << i / 10, 1 << i % 10, timed, timed);
    }
    CLEANUP(http_reply_done)
    HttpReply reply =
        daemon_http(&tunerd, (HttpCall){"POST", "/v1/imports", lines.data, lines.length});
    cr_assert_eq(reply.status, 200, "%s", reply.body.data);
}

/* Gives the answer's `next`, or NULL. */
static const char *hash_answer(Hasher *hasher, const char *path, size_t *items) {
    CLEANUP(http_reply_done) HttpReply reply = daemon_http(&tunerd, (HttpCall){"GET", path});
    cr_assert_eq(reply.status, 200, "%s: %s", path, reply.body.data);
    hasher_add(hasher, reply.body.data, reply.body.length);
    *items += json_array_size(json_at(reply.json, "items"));
    return *string_at(reply.json, "next") ? format("%s", string_at(reply.json, "next")) : NULL;
}

/* Of every result and kernel, of some jobs with their trials, and of lookups of each kind. */
static const char *hash_answers(const char *job, const char *blob) {
    int results = RESULTS * test_scale();
    Hasher hasher;
    Rng rng = {4};
    size_t listed = 0, others = 0;
    hasher_init(&hasher);
    for (const char *after = "0"; after;)
        after = hash_answer(&hasher, format("/v1/results?history=true&limit=1000&after=%s", after),
                            &listed);
    cr_expect_eq(listed, (size_t)results + 1);
    for (const char *const *path =
             STRINGS("/v1/kernels?limit=1000", "/v1/jobs", format("/v1/jobs/%s/trials", job),
                     format("/v1/blobs/%s", blob));
         *path; path++)
        hash_answer(&hasher, *path, &others);
    for (int i = 0; i < LOOKUPS; i++) {
        int kernel = (int)rng_below(&rng, results / PER_KERNEL);
        const char *lookup = format("/v1/best?kernel=k%d&device=lab&shape=M=%d,N=%d", kernel,
                                    1 << i % 10, i % 2 ? 8 : 1 + (int)rng_below(&rng, 600));
        hash_answer(&hasher, format("%s%s", lookup, i % 2 ? "" : "&match=nearest"), &others);
        hash_answer(&hasher,
                    format("%s&match=nearest&as_of=%d", lookup, kernel * PER_KERNEL + 1 + i),
                    &others);
    }
    return format("%s", hasher_finish(&hasher).hex);
}

static void move_to(const char *from, const char *to) {
    daemon_stop(&tunerd, SIGTERM);
    int64_t began_ns = clock_now_ns();
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS("tunerd", "migrate", "--from", from, "--to", to), NULL);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err.data);
    cr_log_info("in %.1f s: %s", (double)(clock_now_ns() - began_ns) * 1e-9, outcome.out.data);
    serve(to);
}

Test(migrate, there_and_back_gives_the_same_answers) {
    const char *first = folder_path(&tunerd.folder, "first.db"),
               *last = folder_path(&tunerd.folder, "last.db");
    Rng rng = {3};
    serve(first);
    for (int kernel = 0; kernel < RESULTS * test_scale() / PER_KERNEL; kernel++)
        import_kernel(kernel, &rng);
    const char *job = string_at(
        measure(external_request("'device': 'lab', 'space': {'T': [2, 1]}, 'shape': {'N': 1}"),
                by_t),
        "id");
    const char *blob = upload("\0\xff\\", 3), *answers = hash_answers(job, blob);

    move_to(first, store_file());
    cr_expect_str_eq(hash_answers(job, blob), answers);
    move_to(store_file(), last);
    cr_expect_str_eq(hash_answers(job, blob), answers);
}
