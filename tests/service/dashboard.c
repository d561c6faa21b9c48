/* The dashboard's files, and what its pages ask of the list of results. tests/web has a browser
 * drive the pages. */
#include <regex.h>

#include "tests/service/external_fixture.h"

TestSuite(dashboard, .init = start_without_devices, .fini = tear_down);

static HttpReply fetch(const char *path, const char *header) {
    return daemon_http(&tunerd, (HttpCall){"GET", path, .headers = STRINGS(header)});
}

/* Adds to `files` each that the text loads, and requires that to be the daemon's own. */
static void add_named_files(const char *text, json_t *files) {
    regex_t naming;
    cr_assert_eq(regcomp(&naming, "(src=|<link[^>]* href=|from )\"([^\"]+)\"", REG_EXTENDED), 0);
    for (regmatch_t found[3]; regexec(&naming, text, 3, found, 0) == 0; text += found[0].rm_eo) {
        const char *name = format("%.*s", found[2].rm_eo - found[2].rm_so, text + found[2].rm_so);
        cr_assert(starts_with(name, "web/") || starts_with(name, "./"), "%s is elsewhere", name);
        json_object_set_new(files, format("/web%s", strchr(name, '/')), json_true());
    }
    regfree(&naming);
}

Test(dashboard, every_file_that_the_page_loads_is_served_under_the_policy) {
    json_t *files = kept(json_of("{'/': true}")), *unused;
    const char *path;
    /* Members that are added meanwhile come last, and so get their turn. */
    json_object_foreach (files, path, unused) {
        CLEANUP(http_reply_done) HttpReply reply = fetch(path, NULL);
        const char *headers = text_string(&reply.headers), *ending = strrchr(path, '.');
        cr_assert_eq(reply.status, 200, "%s is missing", path);
        EXPECT_CONTAINS(headers, "Content-Security-Policy: default-src 'none'");
        cr_expect_null(strstr(headers, "unsafe"));
        EXPECT_CONTAINS(headers, !ending                 ? "text/html"
                                 : streq(ending, ".js")  ? "text/javascript"
                                 : streq(ending, ".css") ? "text/css"
                                                         : "image/svg+xml");
        const char *known = format("If-None-Match: %.34s", strstr(headers, "ETag: ") + 6);
        CLEANUP(http_reply_done) HttpReply again = fetch(path, known);
        cr_expect_eq(again.status, 304);
        if (!streq(path, "/web/d3.min.js"))
            add_named_files(text_string(&reply.body), files);
    }
    cr_expect(json_object_get(files, "/web/d3.min.js") && json_object_get(files, "/web/plot.js"));
    expect_problem("GET", "/web/meson.build", NULL, 404, "not_found", "meson.build");
}

static const char *revisions(const char *query) {
    const char *text = "";
    json_t *items = json_at(get("/v1/results?%s", query), "items"), *result;
    size_t i;
    json_array_foreach (items, i, result)
        text = format("%s%d", text, (int)json_integer_value(json_at(result, "revision")));
    return text;
}

Test(dashboard, results_are_listed_by_shape_by_key_and_newest_first) {
    static const char *const shapes[] = {"'N': 6, 'kind': 'a'", "'N': 64, 'kind': 'a'",
                                         "'kind': 'a', 'N': 6", "'N': 6, 'kind': 'b'"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        measure(external_request(
                    format("'shape': {%s}, 'space': {'T': [1]}, 'force': true", shapes[i])),
                by_t);
    cr_expect_str_eq(revisions("order=oldest"), "234");
    cr_expect_str_eq(revisions("order=newest&limit=2"), "43");
    const char *next = string_at(get("/v1/results?order=newest&limit=2"), "next");
    cr_expect_str_eq(revisions(format("order=newest&after=%s", next)), "2");
    cr_expect_str_eq(revisions("shape=kind=a,N=6"), "3");
    cr_expect_str_eq(revisions("shape=N=6,kind=a&kernel=k&history=true"), "13");
    cr_expect_str_eq(revisions("shape=N=6"), "");
    cr_expect_str_eq(revisions("history_of=1&order=newest"), "31");
    cr_expect_str_eq(revisions("history_of=9"), "");
    expect_problem("GET", "/v1/results?history_of=0", NULL, 422, "invalid_request", "history_of");
    expect_problem("GET", "/v1/results?order=best", NULL, 422, "invalid_request", "newest");
    expect_problem("GET", "/v1/results?shape=N", NULL, 422, "invalid_request", "shape");
}
