#include "client/tunectl/cli.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "client/tunectl/private.h"

enum { MOST_REVIVALS = 9, FIRST_PAUSE_MICROSECONDS = 10000 };

void cli_done(Cli *cli) {
    tunerd_free(cli->client);
    source_done(&cli->source);
    json_decref(cli->kept);
    diag_done(&cli->diag);
    arena_done(&cli->arena);
    options_done(&cli->options);
}

json_t *cli_keep(Cli *cli, json_t *value) {
    if (!cli->kept)
        cli->kept = json_array();
    json_array_append_new(cli->kept, value);
    return value;
}

const char *cli_dump(Cli *cli, const json_t *request) {
    CLEANUP(freep) char *text = json_dumps(request, JSON_COMPACT);
    return arena_strdup(&cli->arena, text ? text : "");
}

const char *cli_server(const Cli *cli) {
    const char *address = options_text(&cli->options, OPT_SERVER);
    if (!address)
        address = getenv("TUNERD_URL");
    return address && *address ? address : NULL;
}

int cli_open(Cli *cli, const char *address) {
    cli->client = tunerd_new();
    if (!cli->client)
        return diag_fail(&cli->diag, -ENOMEM, "libcurl cannot start");
    const char *ca_file = options_text(&cli->options, OPT_CA_FILE);
    const char *project = options_text(&cli->options, OPT_PROJECT);
    if (tunerd_set_address(cli->client, address) < 0 ||
        (cli_server(cli) && tunerd_read_environment(cli->client) < 0) ||
        (ca_file && tunerd_set_ca_file(cli->client, ca_file) < 0) ||
        (project && tunerd_set_project(cli->client, project) < 0))
        return diag_fail(&cli->diag, ERROR_USAGE, "%s", tunerd_error(cli->client));
    return 0;
}

int cli_revive(void *context, int failures) {
    Cli *cli = context;
    if (failures > MOST_REVIVALS)
        return false;
    usleep(FIRST_PAUSE_MICROSECONDS << (failures - 1));
    PrivateDaemon daemon;
    cli->lost_private_daemon = private_start(&cli->diag, &daemon) < 0;
    return !cli->lost_private_daemon && tunerd_set_address(cli->client, daemon.address) == 0;
}

int cli_connect(Cli *cli) {
    if (cli_server(cli))
        return cli_open(cli, cli_server(cli));
    PrivateDaemon daemon;
    if (private_start(&cli->diag, &daemon) < 0)
        return ERROR_NO_DAEMON;
    int r = cli_open(cli, daemon.address);
    if (r == 0)
        tunerd_on_retry(cli->client, cli_revive, cli);
    return r;
}

static json_t *parse_reply(Cli *cli) {
    return cli_keep(cli, json_loads(tunerd_reply(cli->client, NULL), 0, NULL));
}

int cli_reply(Cli *cli, int r, json_t **ret_document) {
    if (r == 0) {
        if (ret_document)
            *ret_document = parse_reply(cli);
        return 0;
    }
    if (cli->lost_private_daemon)
        return ERROR_NO_DAEMON;
    diag_notes_from_json(&cli->diag, json_object_get(parse_reply(cli), "diagnostics"));
    diag_set(&cli->diag, "%s", tunerd_error(cli->client));
    return r == -ETIMEDOUT || r == -EPROTO ? ERROR_NO_DAEMON : r;
}
