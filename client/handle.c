/* A handle's life and settings. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "client/transport.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

const char *tunerd_version(void) {
    return TUNERD_VERSION;
}

Tunerd *tunerd_new(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return NULL;
    Tunerd *client = xcalloc(1, sizeof *client);
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    if (client->multi && client->easy)
        return client;
    tunerd_free(client);
    return NULL;
}

void tunerd_free(Tunerd *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    free(client->address);
    free(client->base_url);
    free(client->socket_path);
    free(client->authorization);
    free(client->reply);
    diag_done(&client->error);
    free(client);
    curl_global_cleanup();
}

static void replace(char **slot, const char *value) {
    free(*slot);
    *slot = value ? xstrdup(value) : NULL;
}

static int set_socket(Tunerd *client, const char *address) {
    const char *path = address + strlen(starts_with(address, "unix:///") ? "unix://" : "unix:");
    size_t longest = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (!*path || strlen(path) > longest)
        return diag_fail(&client->error, -EINVAL,
                         "the path of a Unix socket has 1 to %zu bytes, and that of %s has %zu",
                         longest, address, strlen(path));
    replace(&client->address, address);
    replace(&client->base_url, "http://localhost");
    replace(&client->socket_path, path);
    client->bypasses_proxy = true;
    return 0;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || streq(host, "[::1]");
}

/* NULL if the URL lacks that part. */
static char *url_part(CURLU *url, CURLUPart part) {
    char *value = NULL;
    curl_url_get(url, part, &value, 0);
    return value;
}

static int set_url(Tunerd *client, const char *address) {
    CLEANUP(freep) char *full = xformat("%s%s", strstr(address, "://") ? "" : "http://", address);
    CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();
    bool parsed = (address[0] != '/') && curl_url_set(url, CURLUPART_URL, full, 0) == CURLUE_OK;
    CLEANUP(curl_freep) char *host = url_part(url, CURLUPART_HOST);
    CLEANUP(curl_freep) char *base = url_part(url, CURLUPART_URL);
    if (!parsed || !host || !base || strpbrk(base, "?#") ||
        !(starts_with(base, "http://") || starts_with(base, "https://")))
        return diag_fail(&client->error, -EINVAL,
                         "\"%s\" is not a daemon's address; write http://HOST:PORT or unix:PATH",
                         address);
    for (size_t end = strlen(base); base[end - 1] == '/'; end--)
        base[end - 1] = '\0';
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    CLEANUP(curl_freep) char *without_password = url_part(url, CURLUPART_URL);
    replace(&client->address, strchr(address, '@') ? without_password : address);
    replace(&client->base_url, base);
    replace(&client->socket_path, NULL);
    client->bypasses_proxy = is_loopback(host);
    return 0;
}

int tunerd_set_address(Tunerd *client, const char *address) {
    return starts_with(address, "unix:") ? set_socket(client, address) : set_url(client, address);
}

int tunerd_set_token(Tunerd *client, const char *token) {
    /* A token that was read from a file often ends with a line break. */
    size_t length = token ? strlen(token) : 0;
    while (length > 0 && strchr(" \t\r\n", token[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        if (token[i] <= ' ' || token[i] > '~')
            return diag_fail(&client->error, -EINVAL,
                             "the token has a space or a character that is not printable ASCII");
    free(client->authorization);
    client->authorization =
        length ? xformat("Authorization: Bearer %.*s", (int)length, token) : NULL;
    return 0;
}

void tunerd_on_wait(Tunerd *client, TunerdWaitHook *hook, void *context) {
    client->wait_hook = hook;
    client->wait_context = context;
}

void tunerd_on_retry(Tunerd *client, TunerdRetryHook *hook, void *context) {
    client->retry_hook = hook;
    client->retry_context = context;
}

const char *tunerd_reply(const Tunerd *client, size_t *ret_length) {
    if (ret_length)
        *ret_length = client->reply_length;
    return client->reply ? client->reply : "";
}

const char *tunerd_error(const Tunerd *client) {
    return diag_message(&client->error);
}

const char *tunerd_error_code(const Tunerd *client) {
    return client->error_code ? client->error_code : "";
}
