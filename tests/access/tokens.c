/* A token's life, and the audit trail. */
#include "tests/access/fixture.h"

TestSuite(tokens, .init = start_guarded_without_devices, .fini = tear_down);

static int status_with(const char *header) {
    CLEANUP(http_reply_done)
    HttpReply reply =
        daemon_http(&tunerd, (HttpCall){"GET", "/v1/jobs", .headers = STRINGS(header)});
    if (reply.status == 401)
        EXPECT_CONTAINS(reply.headers.data, "WWW-Authenticate: Bearer");
    return reply.status;
}

Test(tokens, only_the_whole_secret_passes_and_none_is_kept) {
    json_t *token = make_token("'name': 'ci', 'role': 'read'");
    const char *secret = string_at(token, "token");
    int length = (int)strlen(secret);
    tunerd.token = NULL;
    cr_expect_eq(status_with(format("Authorization: Bearer %s", secret)), 200);
    cr_expect_eq(status_with(format("authorization: bearer  %s ", secret)), 200);
    const char *wrong[] = {format("Bearer %.*s", length - 1, secret),
                           format("Bearer %s0", secret),
                           format("Bearer %.*sx", length - 1, secret),
                           format("Bearer tunerd_%s", string_at(token, "id")),
                           format("Basic %s", secret),
                           "Bearer tunerd_",
                           "Bearer"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_expect_eq(status_with(format("Authorization: %s", wrong[i])), 401, "%s", wrong[i]);

    tunerd.token = ADMIN_TOKEN;
    cr_expect_null(json_at(get("/v1/tokens"), "items.0.token"));
    const char *rows = database_ask(&tunerd.folder.arena, store_file(),
                                    "SELECT * FROM tokens; SELECT * FROM audit");
    EXPECT_CONTAINS(rows, string_at(token, "id"));
    cr_expect(!strstr(rows, secret + length - 32) && !strstr(rows, ADMIN_TOKEN));
    cr_expect_null(strstr(daemon_log(&tunerd), secret + length - 32));
}

Test(tokens, one_ends_when_it_is_revoked_or_expires_and_the_daemon_stays_closed) {
    json_t *revoked = make_token("'name': 'a', 'role': 'read'");
    const char *lasting = token_for("p", "read", "'expires_in': 86400");
    const char *path = format("/v1/tokens/%s", string_at(revoked, "id"));
    EXPECT_JSON(kept(daemon_json(&tunerd, 200, "DELETE", path, NULL)), "state", "'revoked'");
    expect_problem("DELETE", "/v1/tokens/absent", NULL, 404, "not_found", "no token");
    tunerd.token = string_at(revoked, "token");
    expect_problem("GET", "/v1/jobs", NULL, 401, "unauthorized", "revoked");
    tunerd.token = token_for("p", "read", "'expires_in': 0.05");
    WAIT_UNTIL(status_of("GET", "/v1/jobs", NULL) == 401);
    expect_problem("GET", "/v1/jobs", NULL, 401, "unauthorized", "expired");
    tunerd.token = ADMIN_TOKEN;
    WAIT_UNTIL(streq(string_at(get("/v1/tokens"), "items.2.state"), "expired"));

    /* The store's tokens guard it, even beyond loopback, when the first token is gone. */
    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--devices", "none", "--listen", "0.0.0.0:0"), NULL);
    tunerd.url = format("http://127.0.0.1:%d", tunerd.port);
    EXPECT_CONTAINS(daemon_log(&tunerd), "in the clear");
    cr_expect_eq(status_of("GET", "/v1/jobs", NULL), 401);
    tunerd.token = lasting;
    cr_expect_eq(status_with("Host: tuner.example"), 200);
}

Test(tokens, a_wrong_request_makes_none) {
    static const char *const cases[][2] = {
        {"'role': 'read'", "name"},
        {"'name': 'a', 'role': 'root'", "role"},
        {"'name': 'a', 'role': 'none'", "role"},
        {"'name': 'a', 'role': 'read', 'project': '../b'", "cannot name a project"},
        {"'name': 'a', 'role': 'read', 'expires_in': '90d'", "expires_in"},
        {"'name': 'a', 'role': 'read', 'expires_in': 1e300", "expires_in"},
        {"'name': 'a', 'role': 'read', 'top_priority': 0.5", "top_priority"},
        {"'name': 'a', 'role': 'read', 'quotas': {'bytes': -1}", "bytes"},
        {"'name': 'a', 'role': 'read', 'quotas': {'jobs': 1}", "jobs"},
        {"'name': 'a', 'role': 'read', 'quota': {}", "quota"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_problem("POST", "/v1/tokens", kept(json_of("{%s}", cases[i][0])), 422,
                       "invalid_request", cases[i][1]);
    EXPECT_JSON(get("/v1/tokens"), "items", "[]");
    EXPECT_JSON(get("/v1/audit"), "items", "[]");

    daemon_stop(&tunerd, SIGTERM);
    daemon_start(&tunerd, STRINGS("--devices", "none"), NULL);
    expect_problem("POST", "/v1/tokens", kept(json_of("{'name': 'a', 'role': 'admin'}")), 403,
                   "forbidden", "TUNERD_ADMIN_TOKEN");
}

Test(tokens, the_first_may_come_from_a_file_as_editors_save_it) {
    daemon_stop(&tunerd, SIGTERM);
    const char *file = folder_write(&tunerd.folder, "token", "\xef\xbb\xbf" ADMIN_TOKEN "\r\n");
    daemon_start(&tunerd, STRINGS("--devices", "none", "--admin-token-file", file), NULL);
    EXPECT_JSON(get("/v1/caller"), "role", "'admin'");
    tunerd.token = NULL;
    cr_expect_eq(status_of("GET", "/v1/caller", NULL), 401);
}

Test(tokens, the_trail_has_who_changed_what_and_no_reading) {
    json_t *token = make_token("'name': 'nightly', 'role': 'tune', 'project': 'Vision'");
    tunerd.token = string_at(token, "token");
    json_t *request = external_request("'shape': {'N': 1}, 'space': {'T': [1, 2]}");
    const char *job = string_at(measure(request, by_t), "id");
    EXPECT_JSON(post(200, "/v1/jobs", request), "cached", "true");
    get("/v1/best?kernel=k&shape=N=1");
    cr_expect_eq(status_of("DELETE", "/v1/jobs/absent", NULL), 404);
    const char *blob = upload("x", 1);

    tunerd.token = ADMIN_TOKEN;
    const char *expected[][3] = {
        {"POST /v1/blobs", blob, "nightly"},
        {"POST /v1/jobs/{id}/tell", job, "nightly"},
        {"POST /v1/jobs", job, "nightly"},
        {"POST /v1/tokens", string_at(token, "id"), "admin-token"},
    };
    const json_t *items = json_at(get("/v1/audit"), "items");
    cr_assert_eq(json_array_size(items), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const json_t *entry = json_array_get(items, i);
        cr_expect_str_eq(string_at(entry, "action"), expected[i][0]);
        cr_expect_str_eq(string_at(entry, "subject"), expected[i][1]);
        cr_expect_str_eq(string_at(entry, "name"), expected[i][2]);
        EXPECT_JSON(entry, "address", "'127.0.0.1'");
    }
    EXPECT_JSON(items, "3.detail", "'nightly: tune in vision'");
    cr_expect_eq(json_array_size(json_at(get("/v1/audit?project=vision"), "items")), 3);
    cr_expect_eq(json_array_size(json_at(get("/v1/audit?token=admin"), "items")), 1);
    const char *next = string_at(get("/v1/audit?limit=3"), "next");
    EXPECT_JSON(get("/v1/audit?after=%s", next), "items.0.token", "'admin'");
}

static const char *run_tunectl(int status, const char *const *arguments) {
    CLEANUP(outcome_done) Outcome outcome = daemon_tunectl(&tunerd, arguments);
    cr_expect_eq(outcome.status, status, "%s: %s", arguments[0], outcome.err.data);
    return format("%s", status == 0 ? outcome.out.data : outcome.err.data);
}

Test(tokens, tunectl_manages_them) {
    const char *line =
        run_tunectl(0, STRINGS("token", "create", "ci\x1b[2J", "--role", "tune", "--project", "p",
                               "--expires", "90d", "--max-jobs", "3", "--max-bytes", "1M"));
    const char *secret = format("%.*s", (int)strlen(line) - 1, line);
    const char *list = run_tunectl(0, STRINGS("token", "list"));
    EXPECT_CONTAINS(list, "queued_jobs=3,bytes=1048576");
    cr_expect_null(strchr(list, '\x1b'));
    EXPECT_CONTAINS(
        run_tunectl(2, STRINGS("token", "create", "x", "--role", "read", "--expires", "90")),
        "unit");
    EXPECT_CONTAINS(run_tunectl(2, STRINGS("token", "revoke")), "revoke ID");

    tunerd.token = secret;
    EXPECT_CONTAINS(run_tunectl(0, STRINGS("token", "show", "--json")), "\"project\":\"p\"");
    EXPECT_CONTAINS(run_tunectl(1, STRINGS("audit")), "needs the role admin");
    tunerd.token = ADMIN_TOKEN;
    run_tunectl(0, STRINGS("token", "revoke", secret));
    const char *trail = run_tunectl(0, STRINGS("audit", "--last", "1"));
    cr_expect(strstr(trail, "DELETE /v1/tokens/{id}") && !strstr(trail, "POST"), "%s", trail);
    EXPECT_CONTAINS(run_tunectl(0, STRINGS("projects")), "queued_jobs=0");
    tunerd.token = secret;
    EXPECT_CONTAINS(run_tunectl(1, STRINGS("jobs")), "revoked");
}
