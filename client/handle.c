/* A handle's life and settings. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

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
    arena_done(&client->addresses);
    free(client->authorization);
    free(client->project);
    free(client->ca_file);
    free(client->reply);
    diag_done(&client->error);
    free(client);
    curl_global_cleanup();
}

static int read_socket(const char *address, Diag *diag, Endpoint *ret_endpoint) {
    const char *path = address + strlen(starts_with(address, "unix:///") ? "unix://" : "unix:");
    size_t longest = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (!*path || strlen(path) > longest)
        return diag_fail(diag, -EINVAL,
                         "the path of a Unix socket has 1 to %zu bytes, and that of %s has %zu",
                         longest, address, strlen(path));
    *ret_endpoint = (Endpoint){address, "http://localhost", path, .bypasses_proxy = true};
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

static int read_url(Arena *arena, const char *address, Diag *diag, Endpoint *ret_endpoint) {
    CLEANUP(freep) char *full = xformat("%s%s", strstr(address, "://") ? "" : "http://", address);
    CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();
    bool parsed = (address[0] != '/') && curl_url_set(url, CURLUPART_URL, full, 0) == CURLUE_OK;
    CLEANUP(curl_freep) char *host = url_part(url, CURLUPART_HOST);
    CLEANUP(curl_freep) char *base = url_part(url, CURLUPART_URL);
    if (!parsed || !host || !base || strpbrk(base, "?#") ||
        !(starts_with(base, "http://") || starts_with(base, "https://")))
        return diag_fail(diag, -EINVAL,
                         "\"%s\" is not a daemon's address; write http://HOST:PORT or unix:PATH",
                         address);
    for (size_t end = strlen(base); base[end - 1] == '/'; end--)
        base[end - 1] = '\0';
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    CLEANUP(curl_freep) char *without_password = url_part(url, CURLUPART_URL);
    *ret_endpoint =
        (Endpoint){strchr(address, '@') ? arena_strdup(arena, without_password) : address,
                   arena_strdup(arena, base), .bypasses_proxy = is_loopback(host)};
    return 0;
}

/* A socket's path may hold commas, so it ends only at one that a scheme or a port follows. */
static const char *address_end(const char *address) {
    const char *end = strchrnul(address, ',');
    while (starts_with(address, "unix:") && *end && end[1] &&
           end[1 + strcspn(end + 1, ":/,")] != ':')
        end = strchrnul(end + 1, ',');
    return end;
}

static int read_endpoints(Arena *arena, const char *list, Diag *diag, Endpoints *endpoints) {
    static const char between[] = ", \t\r\n";
    for (const char *at = list; *(at += strspn(at, between));) {
        const char *end = address_end(at);
        while (strchr(between, end[-1]))
            end--;
        const char *address = arena_strndup(arena, at, end - at);
        Endpoint endpoint;
        int r = starts_with(address, "unix:") ? read_socket(address, diag, &endpoint)
                                              : read_url(arena, address, diag, &endpoint);
        if (r < 0)
            return r;
        vec_push(arena, endpoints, endpoint);
        at = end;
    }
    return endpoints->count > 0 ? 0 : diag_fail(diag, -EINVAL, "the daemon's address is empty");
}

int tunerd_set_address(Tunerd *client, const char *address) {
    Arena arena = {0};
    Endpoints endpoints = {0};
    int r = read_endpoints(&arena, address, &client->error, &endpoints);
    if (r < 0) {
        arena_done(&arena);
        return r;
    }
    arena_done(&client->addresses);
    client->addresses = arena;
    client->endpoints = endpoints;
    client->current = 0;
    client->address = endpoints.items[0].address;
    return 0;
}

static int set_header(Tunerd *client, char **line, const char *start, const char *what,
                      const char *value) {
    /* A word that was read from a file often ends with a line break. */
    size_t length = value ? strlen(value) : 0;
    while (length > 0 && strchr(" \t\r\n", value[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        if (value[i] <= ' ' || value[i] > '~')
            return diag_fail(&client->error, -EINVAL,
                             "the %s has a space or a character that is not printable ASCII", what);
    free(*line);
    *line = length ? xformat("%s %.*s", start, (int)length, value) : NULL;
    return 0;
}

int tunerd_set_token(Tunerd *client, const char *token) {
    return set_header(client, &client->authorization, "Authorization: Bearer", "token", token);
}

int tunerd_set_project(Tunerd *client, const char *project) {
    return set_header(client, &client->project, "Tunerd-Project:", "project", project);
}

int tunerd_set_ca_file(Tunerd *client, const char *path) {
    bool is_given = path && *path;
    if (is_given && access(path, R_OK) < 0)
        return diag_fail(&client->error, -EINVAL, "cannot read the CA file %s: %s", path,
                         strerror(errno));
    free(client->ca_file);
    client->ca_file = is_given ? xstrdup(path) : NULL;
    return 0;
}

int tunerd_read_environment(Tunerd *client) {
    return tunerd_set_token(client, getenv("TUNERD_TOKEN"))
               ?: tunerd_set_ca_file(client, getenv("TUNERD_CA_FILE"))
               ?: tunerd_set_project(client, getenv("TUNERD_PROJECT"));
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
