/* The routes of the API, as calls. */
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "client/events.h"
#include "client/transport.h"

/* Compiling, running and storing a blob take as long as they take; all else answers at once. */
enum { SILENCE_SECONDS = 60, ANY_SILENCE = 0 };

static int exchange_json(Tunerd *client, const Exchange *exchange, json_t **ret_document) {
    json_auto_t *document = NULL;
    int r = transport_exchange(client, exchange);
    return r < 0 ? r : transport_parse_reply(client, ret_document ? ret_document : &document);
}

static Exchange with_json(const char *method, const char *path, const char *body,
                          long silence_seconds) {
    return (Exchange){.method = method,
                      .path = path,
                      .body = body,
                      .body_length = body ? strlen(body) : 0,
                      .body_type = body ? "application/json" : NULL,
                      .silence_seconds = silence_seconds};
}

/* For a request that may be repeated at any node. */
static int call(Tunerd *client, const char *method, const char *path, const char *body,
                long silence_seconds) {
    Exchange exchange = with_json(method, path, body, silence_seconds);
    return exchange_json(client, &exchange, NULL);
}

static int post(Tunerd *client, Repetition repetition, const char *path, const char *body,
                json_t **ret_document) {
    Exchange exchange = with_json("POST", path, body, SILENCE_SECONDS);
    exchange.repetition = repetition;
    return exchange_json(client, &exchange, ret_document);
}

static int get(Tunerd *client, const char *path, long silence_seconds, json_t **ret_document) {
    Exchange exchange = {.method = "GET", .path = path, .silence_seconds = silence_seconds};
    return exchange_json(client, &exchange, ret_document);
}

int tunerd_request(Tunerd *client, const char *method, const char *path, const char *body) {
    if (path[0] != '/' || !*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
        return diag_fail(&client->error, -EINVAL,
                         "a method is a word in capitals, and a path starts with a slash");
    Exchange exchange = with_json(method, path, body, ANY_SILENCE);
    bool is_idempotent = streq(method, "GET") || streq(method, "PUT") || streq(method, "DELETE");
    exchange.repetition = is_idempotent ? REPEAT_ANYWHERE : REPEAT_NEVER;
    return exchange_json(client, &exchange, NULL);
}

int tunerd_check(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/check", request, SILENCE_SECONDS);
}

int tunerd_add_kernel(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/kernels", request, SILENCE_SECONDS);
}

int tunerd_check_targets(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/targets/check", request, SILENCE_SECONDS);
}

int tunerd_compile(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/compile", request, ANY_SILENCE);
}

int tunerd_run(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/runs", request, ANY_SILENCE);
}

int tunerd_compare(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/comparisons", request, ANY_SILENCE);
}

int tunerd_plan(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/plans", request, ANY_SILENCE);
}

int tunerd_import(Tunerd *client, const char *lines) {
    return call(client, "POST", "/v1/imports", lines, ANY_SILENCE);
}

int tunerd_ready(Tunerd *client) {
    return get(client, "/readyz", SILENCE_SECONDS, NULL);
}

int tunerd_metrics(Tunerd *client) {
    Exchange exchange = with_json("GET", "/metrics", NULL, SILENCE_SECONDS);
    exchange.repetition = REPEAT_AT_FIRST;
    return transport_exchange(client, &exchange);
}

int tunerd_shutdown(Tunerd *client) {
    Exchange exchange = {.method = "POST",
                         .path = "/v1/shutdown",
                         .repetition = REPEAT_AT_FIRST,
                         .body_type = "application/json",
                         .silence_seconds = SILENCE_SECONDS};
    return transport_exchange(client, &exchange);
}

static Text item_path(const char *list, const char *id, const char *rest) {
    Text path = {0};
    text_puts(&path, list);
    url_append(&path, id);
    text_puts(&path, rest);
    return path;
}

static Text job_path(const char *id, const char *rest) {
    return item_path("/v1/jobs/", id, rest);
}

static int get_job(Tunerd *client, const char *id, unsigned wait_seconds, json_t **ret_job) {
    CLEANUP(text_done) Text path = job_path(id, "");
    text_printf(&path, "?wait=%u", wait_seconds);
    return get(client, path.data, SILENCE_SECONDS + (long)wait_seconds, ret_job);
}

/* An equal request joins the first one's job, or gets its result. A forced one would measure again.
 */
static Repetition repetition_of_job(const char *request) {
    json_auto_t *document = strstr(request, "force") ? json_loads(request, 0, NULL) : NULL;
    return json_get_bool(document, "force", false) ? REPEAT_NEVER : REPEAT_ANYWHERE;
}

int tunerd_submit(Tunerd *client, const char *request, unsigned wait_seconds) {
    CLEANUP(freep) char *path = xformat("/v1/jobs?wait=%u", wait_seconds);
    if (repetition_of_job(request) == REPEAT_ANYWHERE)
        return call(client, "POST", path, request, SILENCE_SECONDS + (long)wait_seconds);
    /* The wait is a request of its own, which can move to another node. */
    json_auto_t *job = NULL;
    int r = post(client, REPEAT_NEVER, "/v1/jobs", request, &job);
    if (r < 0 || wait_seconds == 0)
        return r;
    return get_job(client, json_get_string(job, "id", ""), wait_seconds, NULL);
}

int tunerd_submit_nearest(Tunerd *client, const char *request) {
    return post(client, repetition_of_job(request), "/v1/jobs?match=nearest", request, NULL);
}

int tunerd_job(Tunerd *client, const char *id, unsigned wait_seconds) {
    return get_job(client, id, wait_seconds, NULL);
}

int tunerd_cancel(Tunerd *client, const char *id) {
    CLEANUP(text_done) Text path = job_path(id, "");
    return call(client, "DELETE", path.data, NULL, SILENCE_SECONDS);
}

int tunerd_explain(Tunerd *client, const char *id) {
    CLEANUP(text_done) Text path = job_path(id, "/explanation");
    return get(client, path.data, SILENCE_SECONDS, NULL);
}

int tunerd_ask(Tunerd *client, const char *id, unsigned count, unsigned wait_seconds) {
    CLEANUP(text_done) Text path = job_path(id, "/ask");
    CLEANUP(freep) char *request = xformat("{\"count\": %u}", count);
    text_printf(&path, "?wait=%u", wait_seconds);
    return call(client, "POST", path.data, request, SILENCE_SECONDS + (long)wait_seconds);
}

int tunerd_tell(Tunerd *client, const char *id, const char *request) {
    CLEANUP(text_done) Text path = job_path(id, "/tell");
    return call(client, "POST", path.data, request, SILENCE_SECONDS);
}

int tunerd_drain(Tunerd *client, const char *device) {
    CLEANUP(text_done) Text path = item_path("/v1/devices/", device, "/drain");
    return post(client, REPEAT_AT_FIRST, path.data, "", NULL);
}

int tunerd_resume(Tunerd *client, const char *device) {
    CLEANUP(text_done) Text path = item_path("/v1/devices/", device, "/resume");
    return post(client, REPEAT_AT_FIRST, path.data, "", NULL);
}

typedef struct Stream {
    EventReader reader;
    bool opened;
} Stream;

static bool feed_events(void *context, const char *bytes, size_t length) {
    Stream *stream = context;
    stream->opened = true;
    return event_reader_feed(&stream->reader, bytes, length);
}

static int ignore_event(void *context, const char *name, const char *document) {
    (void)context, (void)name, (void)document;
    return 0;
}

/* A stream that opens and then drops, or that falls silent, is no failure. */
static int read_events(Tunerd *client, const char *id, TunerdEventHook *hook, void *context) {
    CLEANUP(text_done) Text path = job_path(id, "/events");
    Stream stream = {.reader = {.hook = hook, .context = context}};
    Exchange exchange = {.method = "GET",
                         .path = path.data,
                         .silence_seconds = SILENCE_SECONDS,
                         .consume = feed_events,
                         .context = &stream};
    int r = transport_exchange(client, &exchange);
    event_reader_done(&stream.reader);
    return (r == -ECONNREFUSED && stream.opened) || r == -ETIMEDOUT ? 0 : r;
}

int tunerd_follow(Tunerd *client, const char *id, TunerdEventHook *hook, void *context) {
    CLEANUP(freep) char *kept_id = xstrdup(id);
    for (;;) {
        /* However the stream ends, the job itself says whether to go on. Waiting for it keeps a
         * stream that always drops from being opened in a tight loop. */
        json_auto_t *job = NULL;
        int r = read_events(client, kept_id, hook ? hook : ignore_event, context);
        if (r == 0)
            r = get_job(client, kept_id, 1, &job);
        const char *state = json_get_string(job, "state", "");
        if (r < 0 || !(streq(state, "queued") || streq(state, "running")))
            return r;
    }
}

int tunerd_best(Tunerd *client, const TunerdLookup *lookup) {
    CLEANUP(text_done) Text path = {0};
    text_puts(&path, "/v1/best");
    url_add_query(&path, "kernel", lookup->kernel);
    url_add_query(&path, "device", lookup->device);
    url_add_query(&path, "shape", lookup->shape);
    url_add_query(&path, "types", lookup->types);
    url_add_query(&path, "pin", lookup->pin);
    url_add_query(&path, "cache", lookup->cache);
    url_add_query(&path, "workload", lookup->workload);
    url_add_query(&path, "match", lookup->match);
    url_add_query(&path, "as_of", lookup->as_of);
    url_add_query(&path, "environment", lookup->environment);
    return get(client, path.data, SILENCE_SECONDS, NULL);
}

int tunerd_best_batch(Tunerd *client, const char *request) {
    return call(client, "POST", "/v1/best", request, SILENCE_SECONDS);
}

static int get_page(Tunerd *client, const char *route, const json_t *cursor, json_t **ret_page) {
    CLEANUP(text_done) Text path = {0};
    CLEANUP(freep) char *number = json_is_integer(cursor) ? json_canonical(cursor) : NULL;
    text_puts(&path, route);
    url_add_query(&path, "after", number ? number : json_string_value(cursor));
    return get(client, path.data, SILENCE_SECONDS, ret_page);
}

/* Gives the last page, with the items of all. */
static int gather(Tunerd *client, const char *route) {
    json_auto_t *items = json_array(), *list = json_object(), *cursor = NULL;
    do {
        json_auto_t *page = NULL;
        int r = get_page(client, route, cursor, &page);
        if (r < 0)
            return r;
        json_t *next = json_object_get(page, "next");
        if (json_array_extend(items, json_object_get(page, "items")) < 0 ||
            json_equal(next, cursor))
            return diag_fail(&client->error, -EPROTO, "%s does not answer %s with a list",
                             client->address, route);
        json_object_update(list, page);
        json_decref(cursor);
        cursor = json_incref(next);
    } while (cursor && !json_is_null(cursor));
    json_object_update_new(list, json_pack("{s:O, s:n}", "items", items, "next"));
    transport_set_reply(client, list);
    return 0;
}

int tunerd_devices(Tunerd *client) {
    return gather(client, "/v1/devices");
}

int tunerd_nodes(Tunerd *client) {
    return gather(client, "/v1/nodes");
}

int tunerd_targets(Tunerd *client) {
    return gather(client, "/v1/targets");
}

int tunerd_target(Tunerd *client, const char *name) {
    CLEANUP(text_done) Text path = {0};
    text_puts(&path, "/v1/targets/");
    url_append(&path, name);
    return get(client, path.data, SILENCE_SECONDS, NULL);
}

int tunerd_kernels(Tunerd *client) {
    return gather(client, "/v1/kernels");
}

int tunerd_kernel(Tunerd *client, const char *id) {
    CLEANUP(text_done) Text path = item_path("/v1/kernels/", id, "");
    return get(client, path.data, SILENCE_SECONDS, NULL);
}

int tunerd_jobs(Tunerd *client) {
    return gather(client, "/v1/jobs");
}

int tunerd_trials(Tunerd *client, const char *job_id) {
    CLEANUP(text_done) Text path = job_path(job_id, "/trials");
    return gather(client, path.data);
}

static int gather_for(Tunerd *client, const char *route, const char *kernel, const char *device) {
    CLEANUP(text_done) Text path = {0};
    text_puts(&path, route);
    url_add_query(&path, "kernel", kernel);
    url_add_query(&path, "device", device);
    return gather(client, path.data);
}

int tunerd_results(Tunerd *client, const char *kernel, const char *device) {
    return gather_for(client, "/v1/results", kernel, device);
}

int tunerd_misses(Tunerd *client, const char *kernel, const char *device) {
    return gather_for(client, "/v1/misses", kernel, device);
}

int tunerd_queues(Tunerd *client, const char *device) {
    return gather_for(client, "/v1/queues", NULL, device);
}

int tunerd_caller(Tunerd *client) {
    return get(client, "/v1/caller", SILENCE_SECONDS, NULL);
}

int tunerd_create_token(Tunerd *client, const char *request) {
    return post(client, REPEAT_NEVER, "/v1/tokens", request, NULL);
}

int tunerd_revoke_token(Tunerd *client, const char *id) {
    CLEANUP(text_done) Text path = item_path("/v1/tokens/", id, "");
    return call(client, "DELETE", path.data, NULL, SILENCE_SECONDS);
}

int tunerd_tokens(Tunerd *client) {
    return gather(client, "/v1/tokens");
}

int tunerd_projects(Tunerd *client) {
    return gather(client, "/v1/projects");
}

int tunerd_audit(Tunerd *client, const char *project, const char *token_id, unsigned count,
                 const char *after) {
    CLEANUP(text_done) Text path = {0};
    text_printf(&path, "/v1/audit?limit=%u", count);
    url_add_query(&path, "project", project);
    url_add_query(&path, "token", token_id);
    url_add_query(&path, "after", after);
    return get(client, path.data, SILENCE_SECONDS, NULL);
}

int tunerd_upload(Tunerd *client, const void *bytes, size_t length) {
    Exchange exchange = {.method = "POST",
                         .path = "/v1/blobs",
                         .body = bytes,
                         .body_length = length,
                         .body_type = "application/octet-stream",
                         .silence_seconds = ANY_SILENCE};
    return exchange_json(client, &exchange, NULL);
}

typedef struct Sink {
    int fd, error;
} Sink;

static bool write_to_sink(void *context, const char *bytes, size_t length) {
    Sink *sink = context;
    sink->error = fd_write_all(sink->fd, bytes, length);
    return sink->error == 0;
}

int tunerd_backup(Tunerd *client, int fd) {
    Sink sink = {fd};
    Exchange exchange = {.method = "GET",
                         .path = "/v1/backup",
                         .silence_seconds = ANY_SILENCE,
                         .consume = write_to_sink,
                         .context = &sink};
    int r = transport_exchange(client, &exchange);
    if (sink.error < 0)
        return diag_fail(&client->error, -EIO, "cannot write the backup: %s",
                         strerror(-sink.error));
    return r;
}

int tunerd_download(Tunerd *client, const char *sha256) {
    if (!is_digest(sha256))
        return diag_fail(&client->error, -EINVAL, "\"%.80s\" is not the SHA-256 of a blob", sha256);
    CLEANUP(freep) char *path = xformat("/v1/blobs/%s", sha256);
    const char *name = strrchr(path, '/') + 1;
    Exchange exchange = {.method = "GET", .path = path, .silence_seconds = SILENCE_SECONDS};
    int r = transport_exchange(client, &exchange);
    if (r == 0 && !streq(hash_bytes(client->reply, client->reply_length).hex, name))
        return diag_fail(&client->error, -EIO, "blob %s arrived damaged", name);
    return r;
}
