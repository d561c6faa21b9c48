/* cli.h: what one run of tunectl holds, and its way to the daemon. */
#pragma once
#include <errno.h>

#include "client/tunectl/options.h"
#include "client/tunectl/source.h"
#include "client/tunerd.h"

/* The failures that have an exit status of their own. Any other gives status 1. */
enum {
    ERROR_USAGE = -EDOM,
    ERROR_MISS = -ENODATA,
    ERROR_NO_DAEMON = -ECONNREFUSED,
    ERROR_SLOWER = -ETIME,
};

/* Zeroed, it is empty. */
typedef struct Cli {
    Options options;
    const char *operand;
    Arena arena;
    Diag diag;
    json_t *kept; /* an array that owns the documents of this run */
    Source source;
    json_t *program; /* what stands for the source in a request */
    Tunerd *client;
    bool lost_private_daemon; /* it could not be started again, and `diag` says why */
} Cli;

void cli_done(Cli *cli);

static inline bool cli_has(const Cli *cli, Option option) {
    return cli->options.values[option] != NULL;
}

/* Takes a value over, and releases it when the run ends. */
json_t *cli_keep(Cli *cli, json_t *value);
/* A request as text, which lasts as long as the run. */
const char *cli_dump(Cli *cli, const json_t *request);

/* The address that the user gave, or NULL for the private daemon. */
const char *cli_server(const Cli *cli);
/* Makes cli->client, for that address. */
int cli_open(Cli *cli, const char *address);
/* Makes cli->client for the user's server, or else for the private daemon, which it starts. */
int cli_connect(Cli *cli);
/* A TunerdRetryHook, for a Cli on the private daemon: starts that again. */
int cli_revive(void *context, int failures);

/* Takes what a libtunerd call returned. Gives its reply, which the run keeps, or moves its failure
 * into cli->diag. `ret_document` is NULL for a reply that is not wanted as JSON. */
int cli_reply(Cli *cli, int r, json_t **ret_document);
