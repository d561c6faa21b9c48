#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/confinement.h"
#include "store/store.h"

enum { CONFIG_MAX_BYTES = 1 << 20, TOKEN_MAX_BYTES = 1024, MOST_DAYS = 1000000 };

/* id, name, what the value is, default, help */
#define SETTINGS(X)                                                                               \
    X(LISTEN, "listen", "ADDRESS", "127.0.0.1:7150", "HOST:PORT, or unix:PATH")                   \
    X(STORE, "store", "FILE|URL", NULL, "the store (default $XDG_STATE_HOME/tunerd/store.db)")    \
    X(STORE_PASSWORD_FILE, "store-password-file", "FILE", NULL, "the password for that URL")      \
    X(CONFIG, "config", "FILE", NULL, "a file of these settings, as lines of NAME = VALUE")       \
    X(ADMIN_TOKEN, "admin-token", "TOKEN", NULL, "the first token; without any, all is open")     \
    X(ADMIN_TOKEN_FILE, "admin-token-file", "FILE", NULL, "a file that holds it instead")         \
    X(TRUST_TOKENS, "trust-tokens", "SECONDS", "3600",                                            \
      "how long tokens hold while the database is away; 0 is for ever")                           \
    X(TLS_CERT, "tls-cert", "FILE", NULL, "serve HTTPS with this PEM chain; SIGHUP reloads it")   \
    X(TLS_KEY, "tls-key", "FILE", NULL, "its private key (default: in the same file)")            \
    X(CLIENT_TIMEOUT, "client-timeout", "SECONDS", "60", "how long a client may idle or dawdle")  \
    X(NODE_NAME, "node-name", "NAME", NULL, "its name in a cluster (default: the host's)")        \
    X(DEVICES, "devices", "LIST", NULL, "ids, classes, gpu or none (default all)")                \
    X(SHARE_GPUS, "share-gpus", "yes|no", "no", "use a GPU while another process is on it")       \
    X(TUNE_MISSES, "tune-misses", "yes|no", "no", "tune the most wanted misses on idle devices")  \
    X(SLICE, "slice", "SECONDS", "600", "how long a job runs while others wait; 0 is to its end") \
    X(LEASE, "lease", "SECONDS", "15", "how long a silent node keeps its jobs")                   \
    X(EXIT_WHEN_IDLE, "exit-when-idle", "SECONDS", "0",                                           \
      "exit after so long with no client and no job; 0 is never")                                 \
    X(MAX_BLOB_SIZE, "max-blob-size", "BYTES", "4G", "the largest upload; takes K, M, G and T")   \
    X(VARIANT_CACHE, "variant-cache", "BYTES", "1G", "room for the code and times of variants")   \
    X(KEEP_TRIALS, "keep-trials", "DAYS", "90", "for trials that no result needs; 0 is for ever") \
    X(KEEP_BLOBS, "keep-blobs", "DAYS", "30", "for blobs that nothing needs; 0 is for ever")      \
    X(SANDBOX, "sandbox", "yes|no", "yes", "confine workers and their compilers")                 \
    X(SANDBOX_READ, "sandbox-read", "PATHS", NULL, "more that workers may read, between colons")  \
    X(SANDBOX_WRITE, "sandbox-write", "PATHS", NULL, "more that they may write")                  \
    X(SANDBOX_VARIABLES, "sandbox-variables", "NAMES", NULL, "more variables that they get")      \
    X(LOOKUP_MEMORY, "lookup-memory", "BYTES", "768M", "the most memory for results to look up")  \
    X(LOG_FORMAT, "log-format", "FORMAT", "text", "text or json")                                 \
    X(LOG_LEVEL, "log-level", "LEVEL", "info", "debug, info, warning or error")

#define AS_ENUM(id, ...) SETTING_##id,
#define AS_INFO(id, ...) [SETTING_##id] = {__VA_ARGS__},
enum { SETTINGS(AS_ENUM) SETTING_COUNT };

static const struct {
    const char *name, *value_name, *fallback, *help;
} table[SETTING_COUNT] = {SETTINGS(AS_INFO)};

typedef struct Given {
    const char *text;
    const char *origin; /* for messages: "--listen", "TUNERD_LISTEN" or "FILE:LINE: listen" */
} Given;

typedef struct Loader {
    Arena *arena;
    Diag *diag;
    const char *const *environment;
    Given given[SETTING_COUNT];
} Loader;

/* Letter case does not matter, and _ is the same as -. */
static const char *plain_name(Arena *arena, const char *name, size_t length) {
    char *plain = arena_strndup(arena, name, length);
    for (char *at = plain; *at; at++)
        *at = *at == '_' ? '-' : (char)tolower((unsigned char)*at);
    return plain;
}

static int find_setting(const Loader *loader, const char *name, const char *origin) {
    Suggestion suggestion = {.typed = name};
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (streq(name, table[i].name))
            return i;
        suggestion_offer(&suggestion, table[i].name);
    }
    if (suggestion.best)
        return diag_fail(loader->diag, -EINVAL, "%s: no such setting; did you mean %s?", origin,
                         suggestion.best);
    return diag_fail(loader->diag, -EINVAL, "%s: no such setting; see tunerd --help", origin);
}

static int read_flags(Loader *loader, const char *const *arguments, Settings *settings) {
    for (const char *word; (word = *arguments++);) {
        settings->wants_help = streq(word, "--help") || streq(word, "-h");
        settings->wants_version = streq(word, "--version");
        if (settings->wants_help || settings->wants_version)
            return 0;
        if (!starts_with(word, "--"))
            return diag_fail(loader->diag, -EINVAL, "%.*s: not a flag; see tunerd --help",
                             (int)strcspn(word, ":="), word);

        size_t length = strcspn(word, "=");
        const char *flag = arena_strndup(loader->arena, word, length);
        int index = find_setting(loader, plain_name(loader->arena, word + 2, length - 2), flag);
        if (index < 0)
            return index;
        const char *value = word[length] ? word + length + 1 : *arguments++;
        if (!value || !*value || (!word[length] && starts_with(value, "--")))
            return diag_fail(loader->diag, -EINVAL, "%s needs a value: %s %s", flag, flag,
                             table[index].value_name);
        loader->given[index] = (Given){value, flag};
    }
    return 0;
}

/* An unknown variable is only a warning: unlike flags, the environment is shared. Kubernetes, for
 * one, sets TUNERD_PORT wherever there is a service of that name. */
static int read_variables(Loader *loader) {
    static const char prefix[] = "TUNERD_";
    for (const char *const *entry = loader->environment; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!starts_with(*entry, prefix) || !equals || !equals[1])
            continue;
        const char *variable = arena_strndup(loader->arena, *entry, equals - *entry);
        const char *name = variable + strlen(prefix);
        if (streq(name, "URL") || streq(name, "TOKEN") || streq(name, "CA_FILE") ||
            streq(name, "PROJECT") || starts_with(name, "TRITON_") || starts_with(name, "TEST_"))
            continue;
        int index = find_setting(loader, plain_name(loader->arena, name, strlen(name)), variable);
        /* A slip here would leave the daemon open, or its traffic plain. */
        if (index < 0 && (starts_with(name, "ADMIN") || starts_with(name, "TLS")))
            return index;
        if (index < 0)
            log_at(LOG_WARNING, "ignoring %s", diag_message(loader->diag));
        else if (!loader->given[index].text)
            loader->given[index] = (Given){equals + 1, variable};
    }
    return 0;
}

typedef struct ConfigFile {
    Loader *loader;
    const char *path, *unread;
    int line, error;
    Given given[SETTING_COUNT];
} ConfigFile;

/* Hands inih one line, less its indentation, which inih would take to continue the value above. */
static char *next_config_line(char *buffer, int capacity, void *context) {
    ConfigFile *file = context;
    if (!*file->unread || file->error < 0)
        return NULL;
    file->line++;
    const char *start = file->unread + strspn(file->unread, " \t");
    size_t length = strcspn(start, "\r\n");
    file->unread = start + length + (starts_with(start + length, "\r\n") ? 2 : start[length] != 0);
    if (*start == '#' || *start == ';')
        length = 0;
    if (length >= (size_t)capacity) {
        file->error =
            diag_fail(file->loader->diag, -EINVAL, "%s:%d: the line is longer than %d bytes",
                      file->path, file->line, capacity - 1);
        return NULL;
    }
    *(char *)mempcpy(buffer, start, length) = '\0';
    return buffer;
}

/* inih knows comments after a value only by a semicolon, and knows no quotes. */
static const char *bare_value(Arena *arena, const char *value) {
    const char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (close)
        return arena_strndup(arena, value + 1, close - value - 1);
    size_t length = 0;
    for (size_t i = 0; value[i] && !(value[i] == '#' && i > length); i++)
        if (!isblank((unsigned char)value[i]))
            length = i + 1;
    return arena_strndup(arena, value, length);
}

static int take_config_key(void *context, const char *section, const char *key, const char *value) {
    ConfigFile *file = context;
    Loader *loader = file->loader;
    const char *origin = arena_format(loader->arena, "%s:%d: %s", file->path, file->line, key);
    int index = find_setting(loader, plain_name(loader->arena, key, strlen(key)), origin);
    if (*section && strcasecmp(section, "tunerd") != 0)
        index = diag_fail(loader->diag, -EINVAL,
                          "%s: is under [%s], but the only section is [tunerd]", origin, section);
    else if (index == SETTING_CONFIG)
        index = diag_fail(loader->diag, -EINVAL, "%s: one config file cannot name another", origin);
    if (index < 0)
        file->error = index;
    else
        file->given[index] = (Given){bare_value(loader->arena, value), origin};
    return index >= 0;
}

static int read_config(Loader *loader, const char *path) {
    CLEANUP(text_done) Text text = {0};
    int r = file_read(path, CONFIG_MAX_BYTES, loader->diag, &text);
    if (r < 0)
        return r;
    if (strlen(text_string(&text)) != text.length)
        return diag_fail(loader->diag, -EINVAL, "%s is not UTF-8 text", path);

    ConfigFile file = {loader, path, text_string(&text)};
    int bad_line = ini_parse_stream(next_config_line, &file, take_config_key, &file);
    if (file.error < 0)
        return file.error;
    if (bad_line != 0)
        return diag_fail(loader->diag, -EINVAL, "%s:%d: expected NAME = VALUE", path, bad_line);
    for (int i = 0; i < SETTING_COUNT; i++)
        if (!loader->given[i].text && file.given[i].text && *file.given[i].text)
            loader->given[i] = file.given[i];
    return 0;
}

static int refuse_value(const Loader *loader, int index, const char *expected) {
    const Given *given = &loader->given[index];
    return diag_fail(loader->diag, -EINVAL, "%s: \"%s\" is not %s", given->origin, given->text,
                     expected);
}

static bool parse_seconds(const char *text, double *ret_seconds) {
    char *end;
    *ret_seconds = strtod(text, &end);
    return end != text && (!*end || streq(end, "s")) && isfinite(*ret_seconds) && *ret_seconds >= 0;
}

static bool parse_days(const char *text, int *ret_days) {
    char *end;
    long days = strtol(text, &end, 10);
    *ret_days = (int)days;
    return end != text && (!*end || streq(end, "d")) && days >= 0 && days <= MOST_DAYS;
}

static bool parse_switch(const char *text, bool *ret_on) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *ret_on = i % 2;
            return true;
        }
    }
    return false;
}

/* NULL unless the variable holds an absolute path, as the XDG specification asks. */
static const char *path_variable(const Loader *loader, const char *name_and_equals) {
    for (const char *const *entry = loader->environment; *entry; entry++)
        if (starts_with(*entry, name_and_equals) && (*entry)[strlen(name_and_equals)] == '/')
            return *entry + strlen(name_and_equals);
    return NULL;
}

static int choose_store(const Loader *loader, Settings *settings) {
    const char *store = loader->given[SETTING_STORE].text;
    const char *state = path_variable(loader, "XDG_STATE_HOME=");
    const char *home = path_variable(loader, "HOME=");
    /* The rest of a URL may hold a password. */
    if (store && strstr(store, "://") && !starts_with(store, "postgres"))
        return diag_fail(loader->diag, -ENOTSUP,
                         "%s: %.*s:// is not supported; a store is a file or postgresql://",
                         loader->given[SETTING_STORE].origin, (int)strcspn(store, ":"), store);
    if (!store && !state && !home)
        return diag_fail(loader->diag, -EINVAL,
                         "neither XDG_STATE_HOME nor HOME is set; name a store with --store");
    settings->store_is_default = !store;
    settings->store = store ? store
                            : arena_format(loader->arena, "%s%s/tunerd/store.db",
                                           state ? state : home, state ? "" : "/.local/state");
    return 0;
}

static const char *past_byte_order_mark(const char *text) {
    static const char mark[] = "\xef\xbb\xbf";
    return text + (starts_with(text, mark) ? strlen(mark) : 0);
}

/* The URL gets it as its last parameter, which libpq prefers. No message shows it. */
static int read_store_password(const Loader *loader, Settings *settings) {
    const Given *file = &loader->given[SETTING_STORE_PASSWORD_FILE];
    if (!file->text)
        return 0;
    if (!store_location_is_url(settings->store))
        return diag_fail(loader->diag, -EINVAL, "%s: only a postgresql:// store has a password",
                         file->origin);
    CLEANUP(text_done) Text contents = {0}, url = {0};
    int r = file_read(file->text, CONFIG_MAX_BYTES, loader->diag, &contents);
    if (r < 0)
        return r;
    const char *password = past_byte_order_mark(text_string(&contents));
    const char *end = password + strcspn(password, "\r\n");
    if (end == password || end + strspn(end, "\r\n") != contents.data + contents.length)
        return diag_fail(loader->diag, -EINVAL, "%s: a password is one line of UTF-8", file->text);

    text_puts(&url, settings->store);
    if (!strchr("?&", url.data[url.length - 1]))
        text_puts(&url, strchr(settings->store, '?') ? "&" : "?");
    text_puts(&url, "password=");
    for (; password < end; password++)
        text_printf(&url, "%%%02X", (unsigned char)*password);
    settings->store = arena_strdup(loader->arena, url.data);
    settings->store_password_file = file->text;
    return 0;
}

/* No message shows the token. */
static int read_admin_token(const Loader *loader, Settings *settings) {
    static const char spaces[] = " \t\r\n";
    const Given *token = &loader->given[SETTING_ADMIN_TOKEN];
    const Given *file = &loader->given[SETTING_ADMIN_TOKEN_FILE];
    if (token->text && file->text)
        return diag_fail(loader->diag, -EINVAL, "%s and %s both give the first token; keep one",
                         token->origin, file->origin);
    CLEANUP(text_done) Text contents = {0};
    int r = file->text ? file_read(file->text, CONFIG_MAX_BYTES, loader->diag, &contents) : 0;
    const char *text = file->text ? text_string(&contents) : token->text;
    if (r < 0 || !text)
        return r;
    text = past_byte_order_mark(text);
    text += strspn(text, spaces);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (length == 0 || length > TOKEN_MAX_BYTES || text[length + strspn(text + length, spaces)])
        return diag_fail(loader->diag, -EINVAL,
                         "%s: a token is one word of 1 to %d printable ASCII characters",
                         file->text ? file->text : token->origin, TOKEN_MAX_BYTES);
    settings->admin_token = arena_strndup(loader->arena, text, length);
    settings->admin_token_file = file->text;
    return 0;
}

static int convert_access(const Loader *loader, Settings *settings) {
    const Given *given = loader->given, *key = &given[SETTING_TLS_KEY];
    double *timeout = &settings->client_timeout_seconds;
    settings->tls_cert = given[SETTING_TLS_CERT].text;
    settings->tls_key = key->text ? key->text : settings->tls_cert;
    if (key->text && !settings->tls_cert)
        return diag_fail(loader->diag, -EINVAL, "%s: a key needs its certificate, in tls-cert",
                         key->origin);
    if (!parse_seconds(given[SETTING_CLIENT_TIMEOUT].text, timeout) || *timeout < 0.1 ||
        *timeout > 86400)
        return refuse_value(loader, SETTING_CLIENT_TIMEOUT, "from 0.1 to 86400 seconds");
    double *trust = &settings->trust_tokens_seconds;
    if (!parse_seconds(given[SETTING_TRUST_TOKENS].text, trust) || (*trust > 0 && *trust < 1))
        return refuse_value(loader, SETTING_TRUST_TOKENS, "0, or at least 1 second");
    return read_admin_token(loader, settings);
}

/* It comes last, as the other settings say which files are secret. */
static int convert_sandbox(const Loader *loader, Settings *settings) {
    const Given *given = loader->given;
    bool is_on;
    if (!parse_switch(given[SETTING_SANDBOX].text, &is_on))
        return refuse_value(loader, SETTING_SANDBOX, "yes or no");
    settings->config = given[SETTING_CONFIG].text;
    settings->sandbox = (SandboxOptions){
        !is_on, given[SETTING_SANDBOX_READ].text, given[SETTING_SANDBOX_WRITE].text,
        given[SETTING_SANDBOX_VARIABLES].text, confinement_secrets(settings)};
    return 0;
}

static int convert(Loader *loader, Settings *settings) {
    Given *given = loader->given;
    for (int i = 0; i < SETTING_COUNT; i++)
        if (!given[i].text)
            given[i] = (Given){table[i].fallback, "the default"};

    settings->listen = given[SETTING_LISTEN].text;
    settings->devices = given[SETTING_DEVICES].text;
    const char *name = settings->node_name = given[SETTING_NODE_NAME].text;
    if (name && (name[strspn(name, NODE_NAME_CHARACTERS)] || strlen(name) > MOST_NODE_NAME_BYTES))
        return refuse_value(loader, SETTING_NODE_NAME,
                            "at most 253 letters, digits, dots, dashes and underscores");
    if (!parse_switch(given[SETTING_SHARE_GPUS].text, &settings->shares_gpus))
        return refuse_value(loader, SETTING_SHARE_GPUS, "yes or no");
    if (!parse_switch(given[SETTING_TUNE_MISSES].text, &settings->tunes_misses))
        return refuse_value(loader, SETTING_TUNE_MISSES, "yes or no");
    if (!parse_seconds(given[SETTING_SLICE].text, &settings->slice_seconds))
        return refuse_value(loader, SETTING_SLICE, "a number of seconds");
    if (!parse_seconds(given[SETTING_LEASE].text, &settings->lease_seconds) ||
        settings->lease_seconds < 0.1 || settings->lease_seconds > 86400)
        return refuse_value(loader, SETTING_LEASE, "from 0.1 to 86400 seconds");
    if (!parse_bytes(given[SETTING_VARIANT_CACHE].text, 1024, &settings->variant_cache_bytes))
        return refuse_value(loader, SETTING_VARIANT_CACHE, "a size, such as 512M");
    if (!parse_seconds(given[SETTING_EXIT_WHEN_IDLE].text, &settings->exit_when_idle_seconds))
        return refuse_value(loader, SETTING_EXIT_WHEN_IDLE, "a number of seconds");
    if (!parse_bytes(given[SETTING_MAX_BLOB_SIZE].text, 1024, &settings->max_blob_bytes))
        return refuse_value(loader, SETTING_MAX_BLOB_SIZE, "a size, such as 512M");
    if (!streq(given[SETTING_LOOKUP_MEMORY].text, "0") &&
        !parse_bytes(given[SETTING_LOOKUP_MEMORY].text, 1024, &settings->lookup_memory_bytes))
        return refuse_value(loader, SETTING_LOOKUP_MEMORY, "a size, such as 512M");
    if (!parse_days(given[SETTING_KEEP_TRIALS].text, &settings->retention.trial_days))
        return refuse_value(loader, SETTING_KEEP_TRIALS, "a whole number of days");
    if (!parse_days(given[SETTING_KEEP_BLOBS].text, &settings->retention.blob_days))
        return refuse_value(loader, SETTING_KEEP_BLOBS, "a whole number of days");
    if (!log_set_format(given[SETTING_LOG_FORMAT].text))
        return refuse_value(loader, SETTING_LOG_FORMAT, table[SETTING_LOG_FORMAT].help);
    if (!log_set_level(given[SETTING_LOG_LEVEL].text))
        return refuse_value(loader, SETTING_LOG_LEVEL, table[SETTING_LOG_LEVEL].help);
    return convert_access(loader, settings) ?: choose_store(loader, settings) ?: read_store_password(loader, settings) ?: convert_sandbox(loader, settings);
}

int settings_load(Settings *settings, const char *const *arguments, const char *const *environment,
                  Diag *diag) {
    Loader loader = {&settings->arena, diag, environment};
    int r = read_flags(&loader, arguments, settings);
    if (r < 0 || settings->wants_help || settings->wants_version)
        return r;
    r = read_variables(&loader);
    if (r == 0 && loader.given[SETTING_CONFIG].text)
        r = read_config(&loader, loader.given[SETTING_CONFIG].text);
    return r < 0 ? r : convert(&loader, settings);
}

void settings_done(Settings *settings) {
    arena_done(&settings->arena);
}

void settings_print_help(Text *out) {
    text_puts(out, "Usage: tunerd [FLAG]...\n"
                   "Tunes kernels sent over HTTP, and keeps the best variant of each.\n\n");
    for (int i = 0; i < SETTING_COUNT; i++) {
        CLEANUP(freep) char *usage = xformat("--%s %s", table[i].name, table[i].value_name);
        text_printf(out, "  %-26s %s", usage, table[i].help);
        if (table[i].fallback)
            text_printf(out, " (default %s)", table[i].fallback);
        text_puts(out, "\n");
    }
    text_printf(out, "  %-26s %s\n  %-26s %s\n", "--help", "print this", "--version",
                "print the version");
    text_puts(out,
              "\nA flag such as --log-level is also the variable TUNERD_LOG_LEVEL and the key\n"
              "log-level in the config file. Flags override variables, and variables the file.\n"
              "\n`tunerd migrate --from STORE --to STORE` copies a store, as from a file to "
              "PostgreSQL.\n");
}
