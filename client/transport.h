/* transport.h: the inside of a libtunerd handle, and one HTTP exchange through it. */
#pragma once
#include <curl/curl.h>

#include "base/diag.h"
#include "client/tunerd.h"

/* One daemon's address. */
typedef struct Endpoint {
    const char *address;     /* for messages: as it was given, less any password */
    const char *base_url;    /* without a final slash */
    const char *socket_path; /* NULL for TCP */
    bool bypasses_proxy;
} Endpoint;

typedef VEC(Endpoint) Endpoints;

struct Tunerd {
    CURLM *multi; /* keeps the connection */
    CURL *easy;
    Arena addresses; /* owns the endpoints */
    Endpoints endpoints;
    int current;                   /* the one that is tried first */
    const char *address;           /* of the one that was tried last */
    char *authorization, *project; /* header lines, or NULL */
    char *ca_file;

    TunerdWaitHook *wait_hook;
    TunerdRetryHook *retry_hook;
    void *wait_context, *retry_context;

    char *reply;
    size_t reply_length;
    Diag error;
    const char *error_code; /* in error's arena */
};

/* Whether a request may be sent again when nobody knows what became of it. */
typedef enum Repetition {
    REPEAT_ANYWHERE, /* twice comes to the same as once */
    REPEAT_NEVER,
    REPEAT_AT_FIRST, /* it is about one node, so only the first address will do */
} Repetition;

typedef struct Exchange {
    const char *method, *path;
    const void *body;
    size_t body_length;
    const char *body_type;
    Repetition repetition;
    long silence_seconds; /* how long the daemon may say nothing; 0 for no limit */
    /* If set, takes a successful reply as it arrives; false stops the exchange with -ECANCELED.
     * Once it has taken anything, the request is not repeated. */
    bool (*consume)(void *context, const char *bytes, size_t length);
    void *context;
} Exchange;

/* Tries each address until one answers. Leaves the reply, or the failure, in the handle. */
int transport_exchange(Tunerd *client, const Exchange *exchange);
/* The reply as a JSON object, which the caller owns; -EPROTO if it is not one. */
int transport_parse_reply(Tunerd *client, json_t **ret_document);
void transport_set_reply(Tunerd *client, const json_t *document);

/* Appends a value with everything percent-encoded that could change a URL's meaning. */
void url_append(Text *url, const char *value);
/* Appends "?key=value" or "&key=value", unless the value is NULL. */
void url_add_query(Text *url, const char *key, const char *value);
