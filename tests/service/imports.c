/* Results in and out of a real daemon, through tunectl. */
#include <math.h>
#include <unistd.h>

#include "tests/service/external_fixture.h"
#include "tests/service/tunectl_support.h"

TestSuite(imports, .init = start_without_devices, .fini = tear_down);

enum { SIDE = 24 };

/* Smooth, but for one configuration that no search finds without a hint. */
static double with_a_needle(const json_t *config) {
    double a = json_get_number(config, "A", 0), b = json_get_number(config, "B", 0);
    return a == 19 && b == 7 ? 0.5 : 2 + fabs(a - 3) + fabs(b - 15);
}

static const char *write_cache(const char *name, const char *ending) {
    CLEANUP(text_done) Text text = {0};
    text_puts(&text, "{\"device_name\": \"GPU 9\", \"kernel_name\": \"k\", \"problem_size\": 100, "
                     "\"tune_params_keys\": [\"A\", \"B\", \"real\"], \"cache\": {");
    for (int i = 0; i < SIDE * SIDE; i++) {
        int a = 1 + i / SIDE, b = 1 + i % SIDE;
        text_printf(
            &text, "%s\n\"%d,%d,float\": {\"A\": %d, \"B\": %d, \"real\": \"float\", \"time\": %g}",
            i ? "," : "", a, b, a, b, with_a_needle(kept(json_of("{'A': %d, 'B': %d}", a, b))));
    }
    text_puts(&text, ending);
    return folder_write(&tunerd.folder, name, text.data);
}

static json_t *needle_request(const char *members) {
    json_t *request = external_request(members), *values = kept(json_array());
    for (int i = 1; i <= SIDE; i++)
        json_array_append_new(values, json_integer(i));
    json_object_set_new(request, "space", json_pack("{s:O, s:O}", "A", values, "B", values));
    json_object_set_new(request, "budget", json_of("{'trials': 3}"));
    return request;
}

static json_t *import(const char *path) {
    return kept(only_document(tunectl(&tunerd, 0, "import", path, "--json").out));
}

static size_t count_results(void) {
    return json_array_size(json_at(get("/v1/results?history=true"), "items"));
}

Test(imports, are_served_unverified_once_and_seed_a_search) {
    const char *path = write_cache("cache.json", ",\n\"25,1,float\": {\"A\": 2");
    require_text(tunectl(&tunerd, 0, "import", path).err, "576 whole entries, and a torn one");
    json_t *best = get("/v1/best?kernel=k&device=GPU%%209&shape=x=100");
    EXPECT_JSON(best, "config", "{'A': 19, 'B': 7, 'real': 'float'}");
    EXPECT_JSON(best, "verified", "false");
    EXPECT_JSON(best, "imported.format", "'kernel-tuner'");
    EXPECT_JSON(get("/v1/jobs/%s", string_at(best, "job")), "counts", "{'ok': 576}");
    EXPECT_JSON(import(write_cache("closed.json", "}\n}")), "unchanged", "1");
    cr_expect_eq(count_results(), 1);
    tunectl(&tunerd, 3, "export", "k", "--device", "GPU 9", "--format", "c", "-o",
            folder_path(&tunerd.folder, "lib"));

    json_t *job = measure(needle_request("'device': 'mine', 'shape': {'N': 5000}"), with_a_needle);
    EXPECT_JSON(job, "result.config", "{'A': 19, 'B': 7}");
    job = measure(needle_request("'name': 'unrelated', 'shape': {'N': 5000}"), with_a_needle);
    cr_expect_geq(json_number_value(json_at(job, "result.time_ms")), 2, "the import found it");
}

Test(imports, never_displace_or_answer_for_a_measurement) {
    json_t *request =
        external_request("'device': 'GPU 9', 'shape': {'x': 100}, 'space': {'T': [3, 2]}");
    json_t *measured = json_at(measure(request, by_t), "result");
    EXPECT_JSON(import(write_cache("cache.json", "}}")), "items.0.has_name", "false");
    const char *lock = folder_path(&tunerd.folder, "lock");
    tunectl(&tunerd, 0, "export", "k", "--format", "lock", "-o", lock);
    EXPECT_JSON(import(lock), "skipped", "1");
    cr_expect(json_equal(json_at(get("/v1/best?kernel=k&device=GPU%%209&shape=x=100"), "revision"),
                         json_at(measured, "revision")));

    /* An import gives way to a later one, and that to a job, which it does not make needless. */
    json_t *edited = kept(json_load_file(lock, 0, NULL));
    json_object_set_new(json_at(edited, "results.0.shape"), "x", json_integer(7));
    for (int t = 3; t >= 2; t--) {
        json_object_set_new(json_at(edited, "results.0.config"), "T", json_integer(t));
        cr_assert_eq(json_dump_file(edited, lock, 0), 0);
        EXPECT_JSON(import(lock), "added", "1");
        EXPECT_JSON(get("/v1/best?kernel=k&device=GPU%%209&shape=x=7"), "config.T",
                    format("%d", t));
    }
    json_object_set_new(request, "shape", json_of("{'x': 7}"));
    EXPECT_JSON(measure(request, by_t), "counts", "{'ok': 2}");
    cr_expect_null(json_at(get("/v1/best?kernel=k&device=GPU%%209&shape=x=7"), "imported"));
}

Test(imports, are_all_or_nothing) {
#define KERNEL "{\"kernel\": {\"name\": \"k\", \"language\": \"external\"}}\n"
#define RESULT "{\"result\": {\"config\": {\"T\": 1}, \"time_ms\": 1}}\n"
#define TILE                                                                           \
    "{\"kernel\": {\"name\": \"t\", \"source\": \"@autotune(T in [1, 2]) kernel t(x: " \
    "tensor<f32>[N]) { x[ctx.block.x * T :+ T] = 1.0 }\""
    static const struct {
        const char *body, *cause;
        int status;
    } cases[] = {
        {"", "needs a kernel", 422},
        {RESULT, "before any kernel", 422},
        {KERNEL RESULT "{\"result\": {\"conf", "record 3", 400},
        {KERNEL RESULT "{\"result\": {\"config\": {}, \"time_ms\": -1}}", "time_ms", 422},
        {KERNEL RESULT "{\"trial\": {\"config\": {}, \"status\": \"fine\"}}", "status", 422},
        {KERNEL RESULT TILE ", \"id\": \"1\"}}\n", "edited", 422},
        {KERNEL RESULT TILE "}}\n" RESULT, "N", 422},
        {KERNEL RESULT TILE "}}\n{\"result\": {\"config\": {\"T\": 3}, \"time_ms\": 1}}",
         "not in the space", 422},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(http_reply_done)
        HttpReply reply = daemon_http(
            &tunerd, (HttpCall){"POST", "/v1/imports", cases[i].body, strlen(cases[i].body)});
        cr_expect_eq(reply.status, cases[i].status, "case %zu", i);
        EXPECT_CONTAINS(string_at(reply.json, "detail"), cases[i].cause);
    }
    static char brackets[100001];
    memset(brackets, '[', sizeof brackets);
    CLEANUP(http_reply_done)
    HttpReply crowded =
        daemon_http(&tunerd, (HttpCall){"POST", "/v1/imports", brackets, sizeof brackets});
    cr_expect_eq(crowded.status, 413);
    require_text(tunectl(&tunerd, 1, "import", write_cache("bad.json", "]}")).err, "line 577");
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
    cr_expect_eq(count_results(), 0);
}

Test(imports, take_back_what_was_exported) {
    Folder *folder = &tunerd.folder;
    for (int n = 1; n <= 2; n++)
        measure(
            external_request(format(
                "'name': '=k', 'device': '../a/b', 'space': {'T': [3, 2, 5]}, 'shape': {'N': %d}",
                n)),
            by_t);
    require_text(
        tunectl(&tunerd, 2, "export", "--format", "t4", "-o", folder_path(folder, "t4")).err,
        "there are 2");
    tunectl(&tunerd, 0, "export", "--format", "t4", "-o", folder_path(folder, "all/"));
    CLEANUP(outcome_done)
    Outcome listed = process_run(STRINGS("ls", folder_path(folder, "all")), NULL);
    require_text(listed.out.data, "_k_N_2_on_.._a_b-");
    require_text(tunectl(&tunerd, 0, "export", "--format", "csv").out,
                 "\r\n\"'=k\",../a/b,1,,,2,2.0,");

    /* A reader of the old file keeps it whole, also where a link leads to it. */
    const char *path = folder_write(folder, "out.json", "old"),
               *link_path = folder_path(folder, "link");
    cr_assert(symlink("out.json", link_path) == 0 && link(path, folder_path(folder, "old")) == 0);
    static const char *const formats[] = {"t4", "kernel-tuner"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        tunectl(&tunerd, 0, "export", "=k", "--shape", "N=2", "--format", formats[i], "-o",
                link_path);
        json_t *item = json_at(import(path), "items.0");
        EXPECT_JSON(item, "config", "{'T': 2}");
        EXPECT_JSON(item, "shape", "{'N': 2}");
        EXPECT_JSON(item, "trials", "3");
    }
    cr_expect_str_eq(folder_read(folder, "old", NULL), "old");
}

Test(imports, belong_to_a_project_and_count_against_its_quota) {
    const char *admin = "an-admin-token-that-is-long-enough";
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--devices", "none", "--admin-token", admin), NULL);
    static const char *const requests[] = {
        "'role': 'tune', 'project': 'a'", "'role': 'read', 'project': 'a'",
        "'role': 'tune', 'project': 'b', 'quotas': {'bytes': 4000}"};
    const char *url = format("TUNERD_URL=%s", tunerd.url), *tokens[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        CLEANUP(freep)
        char *text = json_canonical(kept(json_of("{'name': 't%zu', %s}", i, requests[i])));
        CLEANUP(http_reply_done)
        HttpReply reply =
            daemon_http(&tunerd, (HttpCall){"POST", "/v1/tokens", text, strlen(text),
                                            STRINGS(format("Authorization: Bearer %s", admin))});
        tokens[i] = format("TUNERD_TOKEN=%s", string_at(reply.json, "token"));
    }
    Folder *folder = &tunerd.folder;
    const char *const *large = STRINGS("import", write_cache("cache.json", "}}"));
    tunectl_with(folder, STRINGS(url, tokens[1]), 1, large);
    tunectl_with(folder, STRINGS(url, tokens[0]), 0, large);
    tunectl_with(folder, STRINGS(url, tokens[1]), 0, STRINGS("export", "--format", "csv"));
    tunectl_with(folder, STRINGS(url, tokens[2]), 3, STRINGS("export", "--format", "csv"));

    const char *small =
        folder_write(folder, "small.json",
                     "{\"results\": [{\"configuration\": {}, \"times\": {\"runtimes\": [1]}}]}");
    for (int n = 0;; n++) {
        CLEANUP(outcome_done)
        Outcome outcome =
            process_run(STRINGS("tunectl", "import", small, "--shape", format("N=%d", n)),
                        STRINGS(url, tokens[2]));
        cr_assert(n < 12 && (n > 0 || outcome.status == 0));
        if (outcome.status != 0) {
            require_text(outcome.err.data, "quota of 4000");
            break;
        }
    }
}

Test(imports, seed_a_kernel_that_the_daemon_compiles) {
    restart(SIGTERM);
    import(write_cache("cache.json", "}}"));
    json_t *job = tune(body("@autotune(A in [1, 2, 3, 5, 8, 19], B in [1, 2, 4, 6, 7, 15]) "
                            "kernel k(x: tensor<f32>[N]) { x[ctx.block.x * A * B :+ A * B] = 1.0 }",
                            "'shape': {'N': 500}, 'budget': {'trials': 2}"));
    EXPECT_JSON(get("/v1/jobs/%s/trials", string_at(job, "id")), "items.1.config",
                "{'A': 19, 'B': 7}");
}

static void import_for_cuda(const char *version) {
    const char *lines = format(
        "{\"kernel\": {\"name\": \"k\", \"language\": \"external\"}}\n"
        "{\"result\": {\"shape\": {\"cuda\": \"%s\"}, \"config\": {\"T\": 1}, \"time_ms\": 1}}\n",
        version);
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(&tunerd, (HttpCall){"POST", "/v1/imports", lines, strlen(lines)});
    cr_assert_eq(reply.status, 200, "%s", reply.body.data);
}

Test(imports, lookups_learn_at_once_that_a_dimension_has_strings) {
    import_for_cuda("none");
    get("/v1/best?kernel=k&shape=cuda=none");
    import_for_cuda("12.1");
    EXPECT_JSON(get("/v1/best?kernel=k&shape=cuda=12.1"), "shape.cuda", "'12.1'");
}
