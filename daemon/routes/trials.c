/* A job's trials: listed, explained, and for a job that the client measures, asked for and told. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/external/answers.h"
#include "daemon/routes/routes.h"
#include "tuner/search/explain.h"

enum { MOST_ASKED = 256 };

int list_trials(Exchange *exchange) {
    Page page;
    json_t *list = NULL;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = store_list_trials(exchange->caller.store, exchange->id, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int get_explanation(Exchange *exchange) {
    json_auto_t *list = NULL;
    int r = store_list_trials(exchange->caller.store, exchange->id, (Page){0, INT_MAX},
                              &exchange->diag, &list);
    if (r < 0)
        return r;
    const json_t *trials = json_object_get(list, "items");
    json_t *explanation = explain_trials(trials);
    json_object_set_new(explanation, "trials", json_integer((json_int_t)json_array_size(trials)));
    return exchange_reply_json(exchange, MHD_HTTP_OK, explanation);
}

/* These routes have a body, but it is their path that names what is absent. */
static int refuse_unknown_job(Exchange *exchange, int error) {
    return error == -ENOENT ? exchange_refuse(exchange, PROBLEM_NOT_FOUND) : error;
}

static int offer_trials(Exchange *exchange);

static int await_trials(Exchange *exchange) {
    exchange->next = offer_trials;
    exchange->next_lane = exchange->route->lane;
    watch_park(&exchange->watch, json_get_int(exchange->notes, "retry_ns", 0));
    return 0;
}

static int offer_trials(Exchange *exchange) {
    /* A trial that nobody receives would be lost until it expires. */
    if (exchange->watch.is_over || socket_is_hung_up(exchange->socket))
        return -ECANCELED;
    Asked asked;
    int r = sessions_ask(exchange->service->sessions, exchange->caller.store, exchange->id,
                         (int)json_get_int(exchange->notes, "count", 1), &exchange->diag, &asked);
    if (r < 0)
        return refuse_unknown_job(exchange, r);
    json_auto_t *trials = asked.trials;
    if (json_array_size(trials) > 0 || asked.is_done || clock_now_ns() >= exchange->deadline_ns)
        return exchange_reply_json(
            exchange, MHD_HTTP_OK,
            json_pack("{s:O, s:b}", "trials", trials, "done", asked.is_done));
    int64_t retry_ns = clock_deadline_ns(fmax(asked.retry_seconds, 0.001));
    json_object_set_new(exchange->notes, "retry_ns",
                        json_integer(MIN(retry_ns, exchange->deadline_ns)));
    exchange->next = await_trials;
    return 0;
}

int post_ask(Exchange *exchange) {
    const json_t *body = exchange->body, *count = json_get_given(body, "count");
    int r = json_check_keys(body, "an ask", (const char *const[]){"count", NULL}, &exchange->diag);
    if (r < 0 || (r = exchange_deadline(exchange)) < 0)
        return r;
    if (count && json_integer_value(count) < 1)
        return diag_fail(&exchange->diag, -EINVAL, "count must be a whole number from 1 up");
    json_int_t most = MIN(json_get_int(body, "count", 1), MOST_ASKED);
    exchange->is_routine = true;
    exchange->notes = json_pack("{s:I}", "count", most);
    watch_start(&exchange->watch, exchange->service->watcher, exchange->connection, exchange->id,
                false);
    return offer_trials(exchange);
}

int post_tell(Exchange *exchange) {
    json_auto_t *trials = NULL;
    int kept = 0;
    bool is_done = false;
    int r = answers_read(exchange->body, &exchange->diag, &trials);
    if (r == 0)
        r = sessions_tell(exchange->service->sessions, exchange->caller.store, exchange->id, trials,
                          &exchange->diag, &kept, &is_done);
    if (r < 0)
        return refuse_unknown_job(exchange, r);
    exchange->is_routine = !is_done || kept == 0;
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:i, s:i, s:b}", "accepted", kept, "ignored",
                                         (int)json_array_size(trials) - kept, "done", is_done));
}
