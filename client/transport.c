#include "client/transport.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum { WAIT_HOOK_MS = 100, HTTP_UNAVAILABLE = 503 };
/* A host that is off says nothing at all, and is not worth a long wait if there are others. */
enum { CONNECT_SECONDS = 10, CONNECT_AMONG_SEVERAL_SECONDS = 4 };
/* These find a host that has gone in the middle of a call that may be silent for any time. */
enum { KEEPALIVE_IDLE_SECONDS = 15, KEEPALIVE_INTERVAL_SECONDS = 3 };

DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

typedef struct Attempt {
    Tunerd *client;
    const Exchange *exchange;
    const Endpoint *endpoint;
    FILE *reply; /* in memory; unlike a Text it can fail, and a blob may have any size */
    long status;
    bool consumed, was_sent;
    char curl_message[CURL_ERROR_SIZE];
} Attempt;

static bool is_success(long status) {
    return status >= 200 && status < 300;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    Attempt *attempt = context;
    const Exchange *exchange = attempt->exchange;
    curl_easy_getinfo(attempt->client->easy, CURLINFO_RESPONSE_CODE, &attempt->status);
    if (!exchange->consume || !is_success(attempt->status))
        return fwrite(bytes, size, count, attempt->reply);
    attempt->consumed = true;
    return exchange->consume(exchange->context, bytes, count) ? count : 0;
}

static struct curl_slist *make_headers(const Tunerd *client, const Exchange *exchange) {
    struct curl_slist *headers = NULL;
    if (client->authorization)
        headers = curl_slist_append(headers, client->authorization);
    if (client->project)
        headers = curl_slist_append(headers, client->project);
    if (exchange->body_type) {
        CLEANUP(freep) char *line = xformat("Content-Type: %s", exchange->body_type);
        headers = curl_slist_append(headers, line);
    }
    return headers;
}

static void configure(Attempt *attempt, const struct curl_slist *headers) {
    const Tunerd *client = attempt->client;
    const Exchange *exchange = attempt->exchange;
    CURL *easy = client->easy;
    CLEANUP(freep) char *url = xformat("%s%s", attempt->endpoint->base_url, exchange->path);
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, attempt->endpoint->socket_path);
    if (attempt->endpoint->bypasses_proxy)
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (client->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "libtunerd/" TUNERD_VERSION);
    if (exchange->body_type) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body_length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, exchange->body ? exchange->body : "");
    }
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_INTERVAL_SECONDS);
    curl_easy_setopt(
        easy, CURLOPT_CONNECTTIMEOUT,
        (long)(client->endpoints.count > 1 ? CONNECT_AMONG_SEVERAL_SECONDS : CONNECT_SECONDS));
    /* When a connection that it has kept breaks, libcurl repeats the request by itself. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)(exchange->repetition == REPEAT_NEVER));
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, exchange->silence_seconds ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, exchange->silence_seconds);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, attempt);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->curl_message);
}

/* As curl_easy_perform(), whose own callback comes only once a second while nothing moves. */
static CURLcode perform(Tunerd *client) {
    CURLcode code = CURLE_OUT_OF_MEMORY;
    CURLMcode fault = curl_multi_add_handle(client->multi, client->easy);
    for (int running, queued; !fault;) {
        fault = curl_multi_perform(client->multi, &running);
        const CURLMsg *message = curl_multi_info_read(client->multi, &queued);
        if (message || (client->wait_hook && client->wait_hook(client->wait_context))) {
            code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
            break;
        }
        if (!fault)
            fault = curl_multi_poll(client->multi, NULL, 0, WAIT_HOOK_MS, NULL);
    }
    curl_multi_remove_handle(client->multi, client->easy);
    return code;
}

static int explain_breakdown(const Attempt *attempt, CURLcode code) {
    Tunerd *client = attempt->client;
    Diag *diag = &client->error;
    const char *cause = *attempt->curl_message ? attempt->curl_message : curl_easy_strerror(code);
    long os_error = 0;
    curl_easy_getinfo(client->easy, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_ABORTED_BY_CALLBACK || (code == CURLE_WRITE_ERROR && attempt->consumed))
        return diag_fail(diag, -ECANCELED, "the request was stopped");
    switch (code) {
    case CURLE_WRITE_ERROR:
    case CURLE_OUT_OF_MEMORY:
        return diag_fail(diag, -ENOMEM, "the reply from %s does not fit in memory",
                         client->address);
    case CURLE_OPERATION_TIMEDOUT:
        return diag_fail(diag, -ETIMEDOUT, "%s does not answer: %s", client->address, cause);
    case CURLE_PEER_FAILED_VERIFICATION:
        return diag_fail(diag, -ECONNREFUSED, "cannot trust the daemon at %s: %s%s",
                         client->address, cause,
                         client->ca_file ? "" : "; TUNERD_CA_FILE names an authority of your own");
    case CURLE_GOT_NOTHING:
        return diag_fail(diag, -ECONNREFUSED, "cannot reach a daemon at %s: %s%s", client->address,
                         cause,
                         attempt->endpoint->socket_path || starts_with(client->address, "https:")
                             ? ""
                             : "; one with TLS needs https://");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return diag_fail(diag, -EPROTO, "%s does not speak HTTP", client->address);
    default:
        return diag_fail(diag, -ECONNREFUSED, "cannot reach a daemon at %s: %s", client->address,
                         code == CURLE_COULDNT_CONNECT && os_error ? strerror(os_error) : cause);
    }
}

static int errno_of_status(long status) {
    static const struct {
        long status;
        int error;
    } known[] = {{401, -EACCES}, {403, -EACCES}, {404, -ENOENT},
                 {413, -E2BIG},  {429, -EAGAIN}, {HTTP_UNAVAILABLE, -EAGAIN}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].status == status)
            return known[i].error;
    return status < 500 ? -EINVAL : -EIO;
}

static int explain_refusal(Tunerd *client, long status) {
    json_auto_t *problem = json_loadb(client->reply, client->reply_length, 0, NULL);
    const char *code = json_get_string(problem, "code", NULL);
    if (code) {
        client->error_code = arena_strdup(&client->error.arena, code);
        return diag_fail(&client->error, errno_of_status(status), "%s",
                         json_get_string(problem, "detail", code));
    }
    /* A gateway answers so for a daemon that is down. Any other bare status is not tunerd's, and
     * its 404 must not pass for a cache miss. */
    if (status >= 502 && status <= 504)
        return diag_fail(&client->error, -ECONNREFUSED, "cannot reach a daemon at %s: HTTP %ld",
                         client->address, status);
    return diag_fail(&client->error, -EPROTO, "%s answers HTTP %ld, and not as tunerd does",
                     client->address, status);
}

static void forget_reply(Tunerd *client) {
    free(TAKE(client->reply));
    client->reply_length = 0;
    diag_done(&client->error);
    client->error_code = NULL;
}

static int try_once(Attempt *attempt) {
    Tunerd *client = attempt->client;
    forget_reply(client);
    client->address = attempt->endpoint->address;
    attempt->reply = open_memstream(&client->reply, &client->reply_length);
    if (!attempt->reply)
        return diag_fail(&client->error, -ENOMEM, "there is no memory for a reply");
    CLEANUP(curl_slist_free_allp)
    struct curl_slist *headers = make_headers(client, attempt->exchange);
    configure(attempt, headers);
    CURLcode code = perform(client);
    curl_easy_setopt(client->easy, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &attempt->status);
    long sent_bytes = 0;
    curl_easy_getinfo(client->easy, CURLINFO_REQUEST_SIZE, &sent_bytes);
    attempt->was_sent = sent_bytes > 0;
    if (fclose(attempt->reply) != 0 || !client->reply)
        code = CURLE_OUT_OF_MEMORY;
    if (code != CURLE_OK)
        return explain_breakdown(attempt, code);
    return is_success(attempt->status) ? 0 : explain_refusal(client, attempt->status);
}

/* Whether the daemon is away, and nothing speaks against sending the request again. */
static bool may_repeat(const Attempt *attempt, int error) {
    Diag *diag = &attempt->client->error;
    if (attempt->status == HTTP_UNAVAILABLE)
        return error != -ECANCELED;
    if ((error != -ECONNREFUSED && error != -ETIMEDOUT) || attempt->consumed)
        return false;
    if (!attempt->was_sent || attempt->exchange->repetition != REPEAT_NEVER)
        return true;
    diag_set(diag, "%s; the request may have been carried out, so it was not sent again",
             diag_message(diag));
    return false;
}

/* Gives each address a turn. The one that answers is the first to be asked next time. */
static int try_each(Tunerd *client, const Exchange *exchange, bool *ret_may_repeat) {
    bool stays = exchange->repetition == REPEAT_AT_FIRST;
    int count = stays ? 1 : client->endpoints.count, r = 0;
    CLEANUP(text_done) Text causes = {0};
    for (int i = 0; i < count; i++) {
        Attempt attempt = {client, exchange, &client->endpoints.items[stays ? 0 : client->current]};
        r = try_once(&attempt);
        *ret_may_repeat = may_repeat(&attempt, r);
        if (*ret_may_repeat || r == -ECONNREFUSED || r == -ETIMEDOUT)
            client->current = (client->current + !stays) % client->endpoints.count;
        if (!*ret_may_repeat)
            return r;
        text_printf(&causes, "%s%s%s%s", i ? "; " : "", client->error_code ? client->address : "",
                    client->error_code ? ": " : "", diag_message(&client->error));
    }
    if (count > 1)
        diag_set(&client->error, "none of the %d daemons can serve: %s", count, causes.data);
    return r;
}

int transport_exchange(Tunerd *client, const Exchange *exchange) {
    if (client->endpoints.count == 0)
        return diag_fail(&client->error, -EINVAL, "no address is set");
    /* The path or the body may lie in the last reply, so that lives until the exchange is over. */
    CLEANUP(freep) char *previous __attribute__((unused)) = TAKE(client->reply);
    for (int failures = 1;; failures++) {
        bool repeats = false;
        int r = try_each(client, exchange, &repeats);
        if (!repeats || r == -ETIMEDOUT || !client->retry_hook ||
            !client->retry_hook(client->retry_context, failures))
            return r;
    }
}

int transport_parse_reply(Tunerd *client, json_t **ret_document) {
    json_auto_t *document = json_loadb(client->reply, client->reply_length, 0, NULL);
    if (!json_is_object(document))
        return diag_fail(&client->error, -EPROTO, "%s does not answer with JSON, as tunerd does",
                         client->address);
    *ret_document = TAKE(document);
    return 0;
}

void transport_set_reply(Tunerd *client, const json_t *document) {
    forget_reply(client);
    client->reply = json_dumps(document, JSON_COMPACT);
    client->reply_length = client->reply ? strlen(client->reply) : 0;
}

void url_append(Text *url, const char *value) {
    char *escaped = curl_easy_escape(NULL, value, 0);
    text_puts(url, escaped ? escaped : "");
    curl_free(escaped);
}

void url_add_query(Text *url, const char *key, const char *value) {
    if (!value)
        return;
    text_printf(url, "%c%s=", strchr(text_string(url), '?') ? '&' : '?', key);
    url_append(url, value);
}
