#include "daemon/trace.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/metrics.h"
#include "daemon/routes/routes.h"

static const char id_header[] = "X-Request-Id";

static bool is_plain_word(const char *text, size_t room) {
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:");
    return length > 0 && length < room && !text[length];
}

static void make_up_id(char *id) {
    static atomic_ullong count;
    /* The hash of a constant is this process's own random number. */
    static _Thread_local uint64_t first;
    first = first ?: hash_quickly("");
    spell_in_hex(first + count++, id);
    id[HEX_DIGITS] = '\0';
}

void trace_begin(Exchange *exchange) {
    const char *given = exchange_header(exchange, id_header);
    if (given && is_plain_word(given, sizeof exchange->request_id))
        snprintf(exchange->request_id, sizeof exchange->request_id, "%s", given);
    else
        make_up_id(exchange->request_id);
    exchange->began_ns = clock_now_ns();
}

/* Reads, and the asks and tells of a search, are too many to log by default. So are refusals, which
 * a stranger can cause. */
static LogLevel level_of(const Exchange *exchange) {
    const Route *route = exchange->route;
    if (exchange->status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        return LOG_ERROR;
    bool is_routine = !route || exchange->caller.role < MAX(route->role, ROLE_TUNE) ||
                      route->role < ROLE_TUNE || route->lane == LANE_SEARCH ||
                      streq(route->method, "GET");
    return is_routine ? LOG_DEBUG : LOG_INFO;
}

void trace_end(Exchange *exchange, const char *method, const char *path) {
    int64_t took_ns = clock_now_ns() - exchange->began_ns;
    exchange_add_header(exchange, id_header, exchange->request_id);
    metrics_count_request(exchange->route, exchange->status, took_ns);
    LogLevel level = level_of(exchange);
    if (!log_wants(level))
        return;
    const Caller *caller = &exchange->caller;
    log_with(level,
             json_pack("{s:s, s:i, s:f, s:s*, s:s*, s:o*}", "request", exchange->request_id,
                       "status", (int)exchange->status, "ms", round((double)took_ns / 1e3) / 1e3,
                       "project", caller->project, "token", *caller->token ? caller->token : NULL,
                       "subject", exchange->id ? json_text(exchange->id) : NULL),
             "%.20s %.200s", method, path);
}
