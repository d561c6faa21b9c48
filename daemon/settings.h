/* settings.h: what the daemon is told at its start. One table gives each setting its flag
 * (--exit-when-idle), its variable (TUNERD_EXIT_WHEN_IDLE) and its key in the config file
 * (exit-when-idle). A flag overrides a variable, and a variable the file. */
#pragma once
#include "base/diag.h"
#include "store/retention.h"
#include "tuner/sandbox/sandbox.h"

#define NODE_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
enum { MOST_NODE_NAME_BYTES = 253 };

typedef struct Settings {
    Arena arena;
    const char *listen, *store;
    const char *store_password_file;            /* or NULL; `store` has what it holds */
    const char *config;                         /* or NULL */
    const char *devices;                        /* NULL for all */
    const char *node_name;                      /* or NULL */
    const char *admin_token, *admin_token_file; /* the first is also what the file holds */
    const char *tls_cert, *tls_key;             /* both or neither */
    double client_timeout_seconds;
    double trust_tokens_seconds; /* 0 for ever */
    bool store_is_default, shares_gpus, tunes_misses;
    double exit_when_idle_seconds; /* 0 for never */
    double slice_seconds, lease_seconds;
    int64_t max_blob_bytes, variant_cache_bytes, lookup_memory_bytes;
    Retention retention;
    SandboxOptions sandbox;
    bool wants_help, wants_version; /* if so, the rest is not filled in */
} Settings;

/* Fills in a zeroed Settings from the arguments after the program's name, and from a
 * NULL-terminated environment, and sets the log level. The message of a failure says where the
 * faulty setting came from. */
int settings_load(Settings *settings, const char *const *arguments, const char *const *environment,
                  Diag *diag);
void settings_done(Settings *settings);
void settings_print_help(Text *out);
