#include "daemon/feed.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"

enum { BLOCK_BYTES = 32 << 10 };

static void refill(void *context) {
    Feed *feed = context;
    CLEANUP(diag_done) Diag diag = {0};
    feed->sent = feed->pending.length = 0;
    feed->has_failed = feed->fill(feed, &feed->pending, &diag) < 0;
    if (feed->has_failed)
        log_at(LOG_WARNING, "an answer is cut short: %s", diag_message(&diag));
    feed->should_park = feed->pending.length == 0;
    MHD_resume_connection(feed->connection);
}

static ssize_t read_feed(void *context, uint64_t position, char *buffer, size_t capacity) {
    (void)position;
    Feed *feed = context;
    size_t length = MIN(capacity, feed->pending.length - feed->sent);
    if (feed->has_failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (length > 0) {
        memcpy(buffer, feed->pending.data + feed->sent, length);
        feed->sent += length;
    } else if (feed->has_ended) {
        return MHD_CONTENT_READER_END_OF_STREAM;
    } else if (feed->should_park) {
        feed->should_park = false;
        feed->park(feed);
    } else {
        MHD_suspend_connection(feed->connection);
        if (!pool_submit(feed->lane, &feed->task))
            refill(feed);
    }
    return (ssize_t)length;
}

static void free_feed(void *context) {
    Feed *feed = context;
    text_done(&feed->pending);
    feed->free(feed);
}

int exchange_reply_feed(Exchange *exchange, const char *type, uint64_t bytes, Feed *feed) {
    feed->lane = exchange->service->pools[LANE_READ];
    feed->connection = exchange->connection;
    feed->task = (Task){refill, feed, exchange->caller.project};
    return exchange_reply(
        exchange, MHD_HTTP_OK, type,
        MHD_create_response_from_callback(bytes, BLOCK_BYTES, read_feed, feed, free_feed));
}
