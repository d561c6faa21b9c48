/* feed.h: an answer that is read from the store as the client takes it. A slow client then costs no
 * memory, and as the reading is done in a lane, a slow store holds up no other connection. */
#pragma once
#include "daemon/exchange.h"

/* The first member of whatever an answer is made from. */
typedef struct Feed {
    /* In the lane: appends the next part, if there is one yet, and sets `has_ended` with the last.
     */
    int (*fill)(struct Feed *feed, Text *out, Diag *diag);
    /* On the connection's thread, after a fill that gave nothing: suspends the connection until it
     * is worth another. NULL if every fill gives something. */
    void (*park)(struct Feed *feed);
    void (*free)(struct Feed *feed);
    bool has_ended;

    Pool *lane;
    struct MHD_Connection *connection;
    Task task;
    Text pending;
    size_t sent; /* of `pending` */
    bool has_failed, should_park;
} Feed;

/* Takes over the feed, of which the caller sets the three functions, leaves it as the answer and
 * gives 0. `bytes` may be MHD_SIZE_UNKNOWN. */
int exchange_reply_feed(Exchange *exchange, const char *type, uint64_t bytes, Feed *feed);
