#include "daemon/exchange.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"

enum { PAGE_DEFAULT = 100, PAGE_MOST = 1000 };

static const double longest_wait_seconds = 3600;

#define AS_INFO(id, ...) [PROBLEM_##id] = {__VA_ARGS__},
static const struct {
    const char *code;
    unsigned status;
} problems[PROBLEM_COUNT] = {PROBLEMS(AS_INFO)};

static int append_json(const char *bytes, size_t length, void *out) {
    text_append(out, bytes, length);
    return 0;
}

void document_print(const json_t *document, Text *out) {
    json_dump_callback(document, append_json, out, JSON_AS_SENT);
    text_puts(out, "\n");
}

int exchange_reply(Exchange *exchange, unsigned status, const char *type,
                   struct MHD_Response *response) {
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    exchange->status = status;
    exchange->response = response;
    exchange->next = NULL;
    exchange_add_header(exchange, "Content-Type", type);
    exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
    return 0;
}

static Text print_and_drop(json_t *document) {
    Text text = {0};
    document_print(document, &text);
    json_decref(document);
    return text;
}

int exchange_reply_text(Exchange *exchange, unsigned status, const char *type, Text text) {
    return exchange_reply(
        exchange, status, type,
        MHD_create_response_from_buffer(text.length, text.data, MHD_RESPMEM_MUST_FREE));
}

int exchange_reply_json(Exchange *exchange, unsigned status, json_t *document) {
    return exchange_reply_text(exchange, status, "application/json", print_and_drop(document));
}

int exchange_tag(Exchange *exchange, const char *tag) {
    const char *known = exchange_header(exchange, "If-None-Match");
    /* libmicrohttpd sends no body with a 304. */
    if (known && (streq(known, "*") || strstr(known, tag)))
        exchange->status = MHD_HTTP_NOT_MODIFIED;
    exchange_add_header(exchange, "ETag", tag);
    exchange_add_header(exchange, "Cache-Control", "no-cache");
    return 0;
}

int exchange_reply_tagged(Exchange *exchange, Printout printout) {
    char tag[HEX_DIGITS + 3] = {'"', [HEX_DIGITS + 1] = '"'};
    spell_in_hex(printout.hash, tag + 1);
    exchange_reply_text(exchange, MHD_HTTP_OK, "application/json", printout.text);
    return exchange_tag(exchange, tag);
}

int exchange_refuse(Exchange *exchange, Problem problem) {
    unsigned status = problems[problem].status;
    const char *detail = diag_message(&exchange->diag);
    json_t *document = json_pack("{s:s, s:s, s:i, s:s, s:o}", "type", "about:blank", "title",
                                 MHD_get_reason_phrase_for(status), "status", (int)status, "code",
                                 problems[problem].code, "detail", json_text(detail));
    if (exchange->diag.notes.count > 0)
        json_object_set_new(document, "diagnostics", diag_notes_to_json(&exchange->diag));
    if (exchange->printed)
        json_object_set_new(document, "printed", json_text(exchange->printed));
    if (problem == PROBLEM_INTERNAL || problem == PROBLEM_STORE_FULL)
        log_at(LOG_ERROR, "a request failed: %s", detail);
    exchange_reply_text(exchange, status, "application/problem+json", print_and_drop(document));
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        exchange_add_header(exchange, "Retry-After", "1");
    if (status == MHD_HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, "WWW-Authenticate", "Bearer realm=\"tunerd\"");
    return 0;
}

static Problem problem_for(const Exchange *exchange, int error) {
    switch (error) {
    case -EBADMSG:
        return PROBLEM_UNREADABLE;
    case -ENOKEY:
        return PROBLEM_UNAUTHORIZED;
    case -EACCES:
        return PROBLEM_FORBIDDEN;
    case -ENOENT:
        /* The resource is there; it is the body that names something absent. */
        return exchange->route->body >= BODY_JSON ? PROBLEM_INVALID : PROBLEM_NOT_FOUND;
    case -E2BIG:
        return PROBLEM_TOO_LARGE;
    case -EINVAL:
    case -ERANGE:
        return exchange->diag.notes.count > 0 ? PROBLEM_COMPILE_ERROR : PROBLEM_INVALID;
    case -ENOMEM:
    case -ENOSPC:
        return PROBLEM_DOES_NOT_FIT;
    case -ETIMEDOUT:
        return PROBLEM_TIMEOUT;
    case -ECHILD:
        return PROBLEM_CRASHED;
    case -EDOM:
        return PROBLEM_ASSERT_FAILED;
    case -ENOBUFS:
        return PROBLEM_OVERLOADED;
    case -EAGAIN:
        return PROBLEM_STORE_BUSY;
    case -EBUSY:
    case -ENODEV:
        return PROBLEM_DEVICE_UNAVAILABLE;
    case -ENOSYS:
        return PROBLEM_NO_SANDBOX;
    case -EDQUOT:
        return PROBLEM_STORE_FULL;
    default:
        return PROBLEM_INTERNAL;
    }
}

/* Seconds until a quota is worth another try; 0 for an error that is no quota's. */
static long quota_pause(int error) {
    enum { FOR_A_JOB = 10, FOR_ROOM = 3600, DAY = 86400 };
    switch (error) {
    case -EUSERS:
        return FOR_A_JOB;
    case -EXFULL:
        return FOR_ROOM;
    case -ETIME:
        return DAY - time(NULL) % DAY;
    default:
        return 0;
    }
}

int exchange_fail(Exchange *exchange, int error) {
    long pause = quota_pause(error);
    if (pause > 0) {
        exchange_refuse(exchange, PROBLEM_QUOTA_EXCEEDED);
        exchange_add_header(exchange, "Retry-After", arena_format(&exchange->arena, "%ld", pause));
        return 0;
    }
    if (error != -ECANCELED)
        return exchange_refuse(exchange, problem_for(exchange, error));
    if (exchange->service->stopping) {
        diag_set(&exchange->diag, "the daemon is shutting down");
        return exchange_refuse(exchange, PROBLEM_SHUTTING_DOWN);
    }
    diag_set(&exchange->diag, "the client closed its side of the connection before the answer");
    return exchange_refuse(exchange, PROBLEM_UNREADABLE);
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
    if (exchange->response)
        MHD_add_response_header(exchange->response, name, value);
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_query(const Exchange *exchange, const char *name) {
    return query_get(&exchange->query, name);
}

int exchange_choice(Exchange *exchange, const char *name, const char *const *choices,
                    const char **ret_choice) {
    const char *value = exchange_query(exchange, name);
    CLEANUP(text_done) Text list = {0};
    for (; value && *choices && strcasecmp(value, *choices) != 0; choices++)
        text_printf(&list, "%s%s", list.length ? ", " : "", *choices);
    if (value && !*choices)
        return diag_fail(&exchange->diag, -EINVAL, "%s=%.100s is not supported; \"%s\" can be: %s",
                         name, value, name, text_string(&list));
    if (ret_choice)
        *ret_choice = value ? *choices : NULL;
    return 0;
}

int exchange_deadline(Exchange *exchange) {
    const char *text = exchange_query(exchange, "wait");
    char *end = NULL;
    double seconds = text ? strtod(text, &end) : 0;
    if (text && (*end || !(seconds >= 0)))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"wait\" must be a number of seconds, not \"%.100s\"", text);
    exchange->deadline_ns = clock_deadline_ns(fmin(seconds, longest_wait_seconds));
    return 0;
}

int exchange_page(Exchange *exchange, Page *ret_page) {
    const char *limit_text = exchange_query(exchange, "limit");
    const char *after_text = exchange_query(exchange, "after");
    int64_t limit = PAGE_DEFAULT, after = 0;
    if (limit_text && (!parse_int64(limit_text, &limit) || limit < 1))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"limit\" must be a whole number from 1 up, not \"%.100s\"", limit_text);
    if (after_text && (!parse_int64(after_text, &after) || after < 0))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"after\" must be the \"next\" of an earlier page, not \"%.100s\"",
                         after_text);
    *ret_page = (Page){after, (int)MIN(limit, PAGE_MOST)};
    return 0;
}

static bool should_stop(void *context) {
    Exchange *exchange = context;
    meter_tick(&exchange->meter);
    return exchange->service->stopping || exchange->meter.is_spent ||
           socket_is_hung_up(exchange->socket);
}

static int fetch_blob(void *context, const char *sha256, int fd, Diag *diag) {
    return blob_copy_out(((Exchange *)context)->caller.store, sha256, fd, diag);
}

static int store_blob(void *context, const void *bytes, size_t length, Diag *diag,
                      Digest *ret_sha256) {
    return store_put_blob(((Exchange *)context)->caller.store, bytes, length, diag, ret_sha256);
}

Host exchange_host(Exchange *exchange) {
    return (Host){exchange, should_stop, fetch_blob, store_blob, &exchange->meter.watch};
}
