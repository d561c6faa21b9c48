/* A job's progress as server-sent events. The stream is read from the store as the client takes it,
 * so a slow client costs no memory, and a late one misses nothing. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "daemon/routes/routes.h"

enum { TRIALS_AT_ONCE = 64, BLOCK_BYTES = 16 << 10 };

/* Proxies close a connection that stays silent. */
static const double heartbeat_seconds = 15;

typedef struct Stream {
    const Service *service;
    Store *store;
    Watch watch;
    int64_t trial_cursor;
    json_t *last_job; /* as it was last sent */
    bool has_ended;
    int64_t heartbeat_ns;
    Text pending;
    size_t sent; /* of `pending` */
} Stream;

static void add_event(Stream *stream, const char *name, const json_t *document) {
    text_printf(&stream->pending, "event: %s\ndata: ", name);
    document_print(document, &stream->pending);
    text_puts(&stream->pending, "\n");
}

static int gather_news(Stream *stream) {
    Store *store = stream->store;
    const char *id = stream->watch.job.text;
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *job = NULL, *trials = NULL;
    /* The job first: if it has ended by then, the trials that follow are all there are. */
    int r = store_get_job(store, id, &diag, &job);
    if (r == 0)
        r = store_follow_trials(store, id, &stream->trial_cursor, TRIALS_AT_ONCE, &diag, &trials);
    if (r < 0)
        return r;

    for (size_t i = 0; i < json_array_size(trials); i++)
        add_event(stream, "trial", json_array_get(trials, i));
    present_job(stream->service, job, false);
    if (json_array_size(trials) < TRIALS_AT_ONCE && !json_equal(job, stream->last_job)) {
        add_event(stream, "job", job);
        stream->has_ended = job_has_ended(job);
        json_decref(stream->last_job);
        stream->last_job = TAKE(job);
    }
    return 0;
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t capacity) {
    (void)position;
    Stream *stream = context;
    if (stream->sent == stream->pending.length) {
        stream->sent = stream->pending.length = 0;
        bool is_over = stream->watch.is_over;
        if (!stream->has_ended && gather_news(stream) < 0)
            return MHD_CONTENT_READER_END_WITH_ERROR;
        if (stream->pending.length == 0 && (stream->has_ended || is_over))
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (stream->pending.length == 0 && clock_now_ns() >= stream->heartbeat_ns)
            text_puts(&stream->pending, ": waiting\n\n");
        if (stream->pending.length == 0) {
            watch_park(&stream->watch, stream->heartbeat_ns);
            return 0;
        }
        stream->heartbeat_ns = clock_deadline_ns(heartbeat_seconds);
    }
    size_t length = MIN(capacity, stream->pending.length - stream->sent);
    memcpy(buffer, stream->pending.data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void free_stream(void *context) {
    Stream *stream = context;
    watch_done(&stream->watch);
    json_decref(stream->last_job);
    text_done(&stream->pending);
    free(stream);
}

int stream_events(Exchange *exchange) {
    const Service *service = exchange->service;
    json_auto_t *job = NULL;
    int r = store_get_job(exchange->caller.store, exchange->id, &exchange->diag, &job);
    if (r < 0)
        return r;

    Stream *stream = xcalloc(1, sizeof *stream);
    stream->service = service;
    stream->store = exchange->caller.store;
    watch_start(&stream->watch, service->watcher, exchange->connection, exchange->id, false);
    exchange_reply(exchange, MHD_HTTP_OK, "text/event-stream",
                   MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
                                                     stream, free_stream));
    exchange_add_header(exchange, "Cache-Control", "no-store");
    return 0;
}
