/* The import command: another tuner's results, or a lock's, into the daemon's cache. */
#include "client/formats/import.h"

#include <fcntl.h>
#include <string.h>

#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum { MOST_ROWS = 20 };

static int read_file(Cli *cli, Import *import) {
    bool is_piped = streq(cli->operand, "-");
    CLEANUP(closep) int fd = open(is_piped ? "/dev/stdin" : cli->operand, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return diag_fail(&cli->diag, ERROR_USAGE, "cannot read %s: %s", cli->operand,
                         strerror(errno));
    ImportOptions options = {
        is_piped ? "stdin" : cli->operand, options_text(&cli->options, OPT_NAME),
        options_text(&cli->options, OPT_DEVICE), cli->options.values[OPT_SHAPE]};
    int r = import_read(import, fd, &options, &cli->diag);
    if (r < 0)
        return diag_fail(&cli->diag, r, "%s: %s; nothing was imported", cli->operand,
                         diag_message(&cli->diag));
    vec_each (warning, &import->warnings)
        say(stderr, STYLE_PLAIN, "warning: %s: %s\n", cli->operand, *warning);
    return 0;
}

static void print_outcomes(Cli *cli, const json_t *reply) {
    static const char *const headings[] = {"RESULT", "CONFIG", "TIME", "OUTCOME", "KERNEL"};
    const json_t *items = json_object_get(reply, "items");
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_BOLD);
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_add_cell(&table, headings[i]);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        table_add_row(&table, STYLE_PLAIN);
        table_add_cell(&table, report_subject(&cli->arena, item));
        table_add_cell(&table, format_pairs(&cli->arena, json_object_get(item, "config")));
        table_add_cell(&table, report_time(&cli->arena, item, json_get_number(item, "time_ms", 0)));
        table_add_cell(&table, json_get_string(item, "outcome", ""));
        table_add_cell(&table, json_get_bool(item, "has_name", true)
                                   ? ""
                                   : json_get_string(item, "kernel", ""));
    }
    if (json_array_size(items) <= MOST_ROWS)
        table_print(&table, "", stdout);
    say(stdout, STYLE_PLAIN,
        "%lld added as unverified, %lld unchanged, %lld skipped for results measured here\n",
        (long long)json_get_int(reply, "added", 0), (long long)json_get_int(reply, "unchanged", 0),
        (long long)json_get_int(reply, "skipped", 0));
}

int command_import(Cli *cli) {
    CLEANUP(import_done) Import import = {0};
    int r = read_file(cli, &import);
    if (r < 0)
        return r;
    if (import.body.length == 0) {
        say(stderr, STYLE_PLAIN, "warning: %s has no result, so nothing was imported\n",
            cli->operand);
        return 0;
    }
    json_t *reply;
    if ((r = cli_connect(cli)) < 0 ||
        (r = cli_reply(cli, tunerd_import(cli->client, import.body.data), &reply)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(reply);
    else
        print_outcomes(cli, reply);
    return 0;
}
