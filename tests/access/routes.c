/* What must hold for every row of the route table, whenever it was added. */
#include "daemon/routes/routes.h"

#include "tests/access/fixture.h"

TestSuite(routes, .init = start_guarded_without_devices, .fini = tear_down);

static const char *path_with(const Route *route, const char *id) {
    const char *open = strchr(route->path, '{');
    return open ? format("%.*s%s%s", (int)(open - route->path), route->path, id,
                         strchr(open, '}') + 1)
                : route->path;
}

static bool is_among(const char *word, const char *const *words) {
    while (*words && !streq(*words, word))
        words++;
    return *words != NULL;
}

Test(routes, each_takes_its_role_and_no_less) {
    const char *tokens[ROLE_COUNT] = {NULL};
    for (Role role = ROLE_READ; role < ROLE_COUNT; role++)
        tokens[role] = token_for("default", role_names[role], "");
    for (const Route *route = routes; route->path; route++) {
        bool is_get = streq(route->method, "GET");
        if (route->role == ROLE_NONE)
            cr_expect(is_get && is_among(route->path, STRINGS("/", "/web/{file}", "/healthz",
                                                              "/readyz", "/v1/openapi.json")),
                      "%s needs no token", route->path);
        if (route->role == ROLE_READ && !is_get)
            cr_expect(is_among(route->path, STRINGS("/v1/best", "/v1/check", "/v1/targets/check")),
                      "readers may use %s %s; does it change nothing?", route->method, route->path);
        for (Role role = ROLE_NONE; role <= route->role; role++) {
            tunerd.token = tokens[role];
            int status = status_of(route->method, path_with(route, "absent"), NULL);
            if (role < route->role)
                cr_expect_eq(status, role == ROLE_NONE ? 401 : 403, "%s %s gives %s %d",
                             route->method, route->path, role_names[role], status);
            else if (route->handler != post_shutdown)
                cr_expect(status > 0 && status != 401 && status != 403, "%s %s gives %s %d",
                          route->method, route->path, role_names[role], status);
        }
    }
    tunerd.token = NULL;
    cr_expect_eq(status_of("GET", "/v1/absent", NULL), 401);
    cr_expect_eq(status_of("PUT", "/v1/jobs", NULL), 401);
}

Test(routes, native_code_needs_its_role_by_source_and_by_id) {
    static const char c_source[] =
        "//@kernel k(y: tensor<f32>[4])\nvoid k(float *y) { y[0] = 1; }\n";
    static const char assuming[] = "kernel trusting(y: tensor<f32>[8]) {\n"
                                   "  y[assume(0, at_least = 0) :+ 8] = 1.0\n}\n";
    tunerd.token = token_for("default", "native", "");
    const char *id = string_at(post(200, "/v1/kernels", body(unchecked_source, "%s", "")), "id");
    const json_t *requests[] = {
        body(unchecked_source, "%s", ""),      body(assuming, "%s", ""),
        kept(json_of("{'kernel': '%s'}", id)), kept(json_of("{'kernel': 'raw'}")),
        body(c_source, "'language': 'c'"),     body(c_source, "'language': 'CUDA'"),
        body(c_source, "'language': 'hip'"),
    };
    tunerd.token = token_for("default", "tune", "");
    for (const Route *route = routes; route->path; route++) {
        bool takes_code = route->lane == LANE_RUN || route->lane == LANE_COMPILE ||
                          route->handler == post_job || route->handler == post_kernel;
        if (route->body < BODY_JSON || route->role != ROLE_TUNE)
            continue;
        for (size_t i = 0; i < COUNT_OF(requests); i++) {
            CLEANUP(http_reply_done)
            HttpReply reply = send_request(route->method, path_with(route, "absent"), requests[i]);
            bool is_known_form = route->handler != post_kernel || json_at(requests[i], "source");
            cr_expect(takes_code && is_known_form
                          ? reply.status == 403 && strstr(reply.body.data, "role native")
                          : reply.status >= 400,
                      "%s, request %zu: %s", route->path, i, reply.body.data);
        }
    }
    expect_problem("POST", "/v1/imports",
                   kept(json_pack("{s:O}", "kernel", body(unchecked_source, "'name': 'raw'"))), 403,
                   "forbidden", "role native");
    expect_problem("POST", "/v1/comparisons",
                   body(scale_source, "'baseline': {'artifact': '%064d', 'plan': {}}", 0), 403,
                   "forbidden", "role native");
    EXPECT_JSON(post(200, "/v1/check", requests[0]), "items.0.unsafe", "['@unchecked']");
    post(200, "/v1/kernels", body(scale_source, "%s", ""));
}

/* All that a project shows of itself. */
static json_t *snapshot(void) {
    return kept(json_pack("[O, O, O, O]", get("/v1/jobs"), get("/v1/kernels"),
                          get("/v1/results?history=true"), get("/v1/misses")));
}

static void expect_nothing_from(const Route *route, const char *path, const json_t *request,
                                const char *named) {
    CLEANUP(http_reply_done) HttpReply reply = send_request(route->method, path, request);
    const char *answer = reply.body.data;
    cr_expect(reply.status > 0 && reply.status < 500 && !strstr(answer, "hidden_"), "%s %s: %.500s",
              route->method, path, answer);
    if (strchr(route->path, '{') || request)
        cr_expect(reply.status >= 400, "%s %s takes %s: %.500s", route->method, path, named,
                  answer);
}

/* The owner is the default project, which a handler would reach if it passed its caller by. */
Test(routes, none_shows_or_changes_what_is_another_projects) {
    static const char members[] =
        "'version': 'hidden_1', 'device': 'hidden_2', 'space': {'T': [1]}";
    const char *source = format("// hidden_3\n%s", scale_source);
    json_t *done = measure(external_request(format("%s, 'shape': {'hidden_4': 1}", members)), by_t);
    const char *names[] = {
        string_at(done, "id"),
        submit(external_request(format("%s, 'shape': {'hidden_4': 2}", members))),
        string_at(done, "kernel"),
        string_at(post(200, "/v1/kernels", body(source, "%s", "")), "id"),
        "scale",
        "k",
        upload("hidden_5", 8),
    };
    cr_expect_eq(status_of("GET", "/v1/best?kernel=k&device=hidden_2&shape=hidden_4=3", NULL), 404);
    json_t *before = snapshot();
    cr_assert_eq(json_array_size(json_at(before, "3.items")), 1);

    tunerd.token = token_for("other", "native", "");
    for (const Route *route = routes; route->path; route++) {
        if (route->role == ROLE_NONE || route->role == ROLE_ADMIN)
            continue;
        bool has_id = strchr(route->path, '{');
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *path = path_with(route, names[i]);
            json_t *request = kept(has_id ? json_object() : json_of("{'kernel': '%s'}", names[i]));
            if (route->handler == post_tell)
                json_object_set_new(request, "results", json_of("[{'id': 0, 'time_ms': 1}]"));
            expect_nothing_from(route, path, route->body >= BODY_JSON ? request : NULL, names[i]);
            if (is_among("kernel", route->parameters))
                expect_nothing_from(route, format("%s?kernel=%s", path, names[i]), NULL, names[i]);
        }
    }
    for (size_t i = 0; i < 4; i++)
        EXPECT_JSON(json_array_get(snapshot(), i), "items", "[]");
    tunerd.token = ADMIN_TOKEN;
    cr_expect(json_equal(snapshot(), before));
}
