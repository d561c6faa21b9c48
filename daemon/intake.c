#include "daemon/intake.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/survey.h"
#include "daemon/access/gate.h"
#include "daemon/access/patrol.h"
#include "daemon/routes/routes.h"

/* A list of configurations needs more values than any other request. */
enum { JSON_MAX_BYTES = 8 << 20, JSON_MAX_VALUES = 100000, JOB_MAX_VALUES = 1000000 };

typedef struct QueryReader {
    Exchange *exchange;
    int error;
} QueryReader;

static int add_parameter(Exchange *exchange, const char *name, const char *value, size_t length) {
    int r = query_add(&exchange->query, name, value, length, &exchange->diag);
    if (r != -ENOENT)
        return r;
    const Route *route = exchange->route;
    CLEANUP(text_done) Text list = {0};
    for (const char *const *known = route->parameters; *known; known++)
        text_printf(&list, "%s%s", list.length ? ", " : "", *known);
    return diag_fail(&exchange->diag, -EINVAL,
                     "%s %s has no query parameter \"%.100s\"; it takes %s", route->method,
                     route->path, name, list.length ? list.data : "none");
}

static enum MHD_Result read_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_length, const char *value, size_t value_length) {
    (void)kind;
    QueryReader *reader = context;
    if (name_length > 0 || value)
        reader->error = add_parameter(reader->exchange, name, value ? value : "", value_length);
    return reader->error < 0 ? MHD_NO : MHD_YES;
}

/* Whether the path has the route's form. *ret_id is then what stands for its {id}, if anything. */
static bool path_matches(Arena *arena, const char *pattern, const char *path, const char **ret_id) {
    for (; *pattern && *pattern != '{' && *pattern == *path; path++)
        pattern++;
    if (*pattern != '{')
        return *pattern == *path;
    size_t length = strcspn(path, "/");
    if (length == 0 || !streq(strchr(pattern, '}') + 1, path + length))
        return false;
    *ret_id = arena_strndup(arena, path, length);
    return true;
}

/* Finds none if the path takes only other methods, which it lists in `allowed`. */
static void find_route(Exchange *exchange, const char *method, const char *path, Text *allowed) {
    for (const Route *route = routes; route->path; route++) {
        if (!path_matches(&exchange->arena, route->path, path, &exchange->id))
            continue;
        bool is_get = streq(route->method, "GET");
        if (streq(route->method, method) || (is_get && streq(method, "HEAD"))) {
            exchange->route = route;
            return;
        }
        text_printf(allowed, "%s%s", allowed->length ? ", " : "",
                    is_get ? "GET, HEAD" : route->method);
    }
}

static void refuse_route(Exchange *exchange, const char *method, const char *path,
                         const char *allowed) {
    if (!allowed) {
        diag_set(&exchange->diag, "there is no route %.200s", path);
        exchange_refuse(exchange, PROBLEM_UNKNOWN_ROUTE);
        return;
    }
    diag_set(&exchange->diag, "%.200s takes %s, not %.20s", path, allowed, method);
    exchange_refuse(exchange, PROBLEM_WRONG_METHOD);
    exchange_add_header(exchange, "Allow", allowed);
}

int intake_head(Exchange *exchange, const char *method, const char *path) {
    CLEANUP(text_done) Text allowed = {0};
    find_route(exchange, method, path, &allowed);
    int r = gate_admit(exchange);
    if (r < 0)
        return r;
    if (!exchange->route) {
        refuse_route(exchange, method, path, allowed.data);
        return 0;
    }

    QueryReader reader = {exchange};
    exchange->query.names = exchange->route->parameters;
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, read_parameter,
                                &reader);
    if (reader.error < 0 || exchange->route->body != BODY_RAW)
        return reader.error;
    exchange->spool = store_open_spool(exchange->caller.store, &exchange->diag);
    return exchange->spool < 0 ? exchange->spool : 0;
}

static int check_size(Exchange *exchange, int64_t bytes) {
    bool is_blob = exchange->route && exchange->route->body == BODY_RAW;
    long long limit = is_blob ? exchange->service->settings->max_blob_bytes : JSON_MAX_BYTES;
    long long quota = is_blob && exchange->caller.store
                          ? store_allowance(exchange->caller.store).bytes
                          : NO_LIMIT;
    if (bytes <= limit && bytes > quota)
        return diag_fail(&exchange->diag, -EXFULL,
                         "the body alone passes the token's quota of %lld bytes", quota);
    if (bytes <= limit)
        return 0;
    return diag_fail(&exchange->diag, -E2BIG, "the body is larger than the limit of %lld bytes%s",
                     limit, is_blob ? ", which tunerd's --max-blob-size sets" : " (8 MiB)");
}

int intake_check_length(Exchange *exchange) {
    const char *expectation = exchange_header(exchange, "Expect");
    if (!exchange->next && expectation && strcasecmp(expectation, "100-continue") == 0)
        return -E2BIG;
    const char *text = exchange_header(exchange, "Content-Length");
    /* Other faults in the header are libmicrohttpd's to answer. */
    unsigned long long bytes = text ? strtoull(text, NULL, 10) : 0;
    return check_size(exchange, bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes);
}

int intake_add(Exchange *exchange, const char *bytes, size_t length) {
    exchange->body_bytes += length;
    int r = check_size(exchange, (int64_t)exchange->body_bytes);
    size_t held = r == 0 && exchange->route->body >= BODY_JSON ? exchange->body_bytes : 0;
    if (!visit_hold(visit_of(exchange->connection), held))
        return diag_fail(&exchange->diag, -ENOBUFS,
                         "the large bodies now arriving fill the %d MiB that there is for them",
                         MOST_HELD_BYTES >> 20);
    if (r < 0)
        return r;
    if (exchange->route->body >= BODY_JSON)
        text_append(&exchange->body_text, bytes, length);
    if (exchange->route->body == BODY_RAW)
        r = fd_write_all(exchange->spool, bytes, length);
    if (r < 0)
        return diag_fail(&exchange->diag, file_lacks_room(r) ? -EDQUOT : -EIO,
                         "cannot keep the upload: %s", strerror(-r));
    return 0;
}

static int explain_bad_json(Exchange *exchange, const json_error_t *error, Survey found) {
    enum json_error_code code = json_error_code(error);
    if (exchange->route->body == BODY_TIMES &&
        (found.has_non_finite || code == json_error_numeric_overflow))
        return diag_fail(&exchange->diag, -EINVAL,
                         "time_ms and samples_ms must be finite, and so not NaN or Infinity as at "
                         "line %d, column %d; for a trial that failed, tell an \"error\"",
                         error->line, error->column);
    return diag_fail(
        &exchange->diag, -EBADMSG, "the body is not valid JSON: line %d, column %d: %s",
        error->line, error->column,
        code == json_error_null_character ? "a string holds a NUL character" : error->text);
}

int intake_parse(Exchange *exchange) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    BodyKind kind = exchange->route->body;
    if (kind < BODY_JSON)
        return 0;
    Diag *diag = &exchange->diag;
    const char *text = text_string(&exchange->body_text);
    size_t skipped = starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    size_t length = exchange->body_text.length - skipped;
    if (length == 0 && kind == BODY_OPTIONS) {
        exchange->body = json_object();
        return 0;
    }
    if (length == 0)
        return diag_fail(diag, -EBADMSG, "the body is empty, but must be a JSON object");
    Survey found = survey_json(text + skipped, length);
    size_t most = kind == BODY_JOB ? JOB_MAX_VALUES : JSON_MAX_VALUES;
    if (found.values > most)
        return diag_fail(diag, -E2BIG, "the body has more than the limit of %zu JSON values", most);

    json_error_t error;
    exchange->body =
        json_loadb(text + skipped, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error);
    text_done(&exchange->body_text);
    visit_hold(visit_of(exchange->connection), 0);
    if (!exchange->body)
        return explain_bad_json(exchange, &error, found);
    if (!json_is_object(exchange->body))
        return diag_fail(diag, -EINVAL, "the body must be a JSON object");
    return 0;
}
