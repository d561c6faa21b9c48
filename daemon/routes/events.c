/* A job's progress as server-sent events. They are read from the store, so a late client misses
 * nothing. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/feed.h"
#include "daemon/routes/routes.h"

enum { TRIALS_AT_ONCE = 64 };

/* Proxies close a connection that stays silent. */
static const double heartbeat_seconds = 15;
/* Trials are not announced to other nodes. */
static const double remote_look_seconds = 0.5;

typedef struct Stream {
    Feed feed;
    const Service *service;
    Store *store;
    Watch watch;
    int64_t trial_cursor;
    json_t *last_job; /* as it was last sent */
    int64_t heartbeat_ns;
} Stream;

static void add_event(const char *name, const json_t *document, Text *out) {
    text_printf(out, "event: %s\ndata: ", name);
    document_print(document, out);
    text_puts(out, "\n");
}

static int gather_news(Stream *stream, Text *out, Diag *diag) {
    Store *store = stream->store;
    const char *id = stream->watch.job.text;
    json_auto_t *job = NULL, *trials = NULL;
    /* The job first: if it has ended by then, the trials that follow are all there are. */
    int r = store_get_job(store, id, diag, &job);
    if (r == 0)
        r = store_follow_trials(store, id, &stream->trial_cursor, TRIALS_AT_ONCE, diag, &trials);
    if (r < 0)
        return r;

    for (size_t i = 0; i < json_array_size(trials); i++)
        add_event("trial", json_array_get(trials, i), out);
    present_job(stream->service, job, false);
    if (json_array_size(trials) < TRIALS_AT_ONCE && !json_equal(job, stream->last_job)) {
        add_event("job", job, out);
        stream->feed.has_ended = job_has_ended(job);
        json_decref(stream->last_job);
        stream->last_job = TAKE(job);
    }
    return 0;
}

static int fill_stream(Feed *feed, Text *out, Diag *diag) {
    Stream *stream = (Stream *)feed;
    bool is_over = stream->watch.is_over;
    int r = gather_news(stream, out, diag);
    if (out->length == 0 && is_over)
        feed->has_ended = true;
    else if (out->length == 0 && clock_now_ns() >= stream->heartbeat_ns)
        text_puts(out, ": waiting\n\n");
    if (out->length > 0)
        stream->heartbeat_ns = clock_deadline_ns(heartbeat_seconds);
    return r;
}

static bool runs_elsewhere(const Service *service, const json_t *job) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *holder = json_get_string(job, "holder", NULL);
    return streq(json_get_string(job, "state", ""), "running") && holder &&
           roster_own_id(service->roster, &arena, holder) == holder;
}

static void park_stream(Feed *feed) {
    Stream *stream = (Stream *)feed;
    int64_t look_ns = runs_elsewhere(stream->service, stream->last_job)
                          ? clock_deadline_ns(remote_look_seconds)
                          : INT64_MAX;
    watch_park(&stream->watch, MIN(look_ns, stream->heartbeat_ns));
}

static void free_stream(Feed *feed) {
    Stream *stream = (Stream *)feed;
    watch_done(&stream->watch);
    json_decref(stream->last_job);
    free(stream);
}

int stream_events(Exchange *exchange) {
    const Service *service = exchange->service;
    json_auto_t *job = NULL;
    int r = store_get_job(exchange->caller.store, exchange->id, &exchange->diag, &job);
    if (r < 0)
        return r;

    Stream *stream = xmalloc(sizeof *stream);
    *stream = (Stream){{fill_stream, park_stream, free_stream}, service, exchange->caller.store};
    watch_start(&stream->watch, service->watcher, exchange->connection, exchange->id, false);
    exchange_reply_feed(exchange, "text/event-stream", MHD_SIZE_UNKNOWN, &stream->feed);
    exchange_add_header(exchange, "Cache-Control", "no-store");
    return 0;
}
