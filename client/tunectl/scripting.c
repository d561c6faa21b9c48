/* The commands that scripts use to measure a job themselves, or to look many keys up: submit, ask,
 * tell and lookup. */
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum { MOST_BODY_BYTES = 8 << 20, ASK_SECONDS = 30 };

/* The daemon says what is wrong with the document. */
static int read_document(Cli *cli, const char **ret_text) {
    CLEANUP(text_done) Text text = {0};
    const char *path = streq(cli->operand, "-") ? "/dev/stdin" : cli->operand;
    int r = file_read(path, MOST_BODY_BYTES, &cli->diag, &text);
    if (r < 0)
        return r == -E2BIG ? r : ERROR_USAGE;
    if (strlen(text_string(&text)) != text.length)
        return diag_fail(&cli->diag, -EILSEQ, "%s is not JSON in UTF-8", cli->operand);
    *ret_text = arena_strdup(&cli->arena, text_string(&text));
    return cli_connect(cli);
}

int command_submit(Cli *cli) {
    const char *request = NULL;
    json_t *job;
    int r = read_document(cli, &request);
    if (r < 0)
        return r;
    r = cli_has(cli, OPT_NEAREST) ? tunerd_submit_nearest(cli->client, request)
                                  : tunerd_submit(cli->client, request, 0);
    if ((r = cli_reply(cli, r, &job)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(job);
    else
        say(stdout, STYLE_PLAIN, "%s\n", json_get_string(job, "id", ""));
    return 0;
}

/* It waits while others hold the last trials, so that no output means that the job has ended. */
int command_ask(Cli *cli) {
    const json_t *count = cli->options.values[OPT_AT_ONCE], *trials = NULL;
    unsigned most = json_integer_value(count) > 1000 ? 1000 : (unsigned)json_integer_value(count);
    json_t *reply = NULL;
    int r = cli_connect(cli);
    while (r == 0 && json_array_size(trials) == 0 && !json_get_bool(reply, "done", false)) {
        r = cli_reply(cli, tunerd_ask(cli->client, cli->operand, count ? most : 1, ASK_SECONDS),
                      &reply);
        trials = json_object_get(reply, "trials");
    }
    if (r == 0 && cli_has(cli, OPT_JSON))
        say_json(reply);
    for (size_t i = 0; r == 0 && !cli_has(cli, OPT_JSON) && i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        say(stdout, STYLE_PLAIN, "%s %s\n", format_value(&cli->arena, json_object_get(trial, "id")),
            format_pairs(&cli->arena, json_object_get(trial, "config")));
    }
    return r;
}

int command_tell(Cli *cli) {
    if (!cli_has(cli, OPT_TRIAL) || cli_has(cli, OPT_TIME_MS) == cli_has(cli, OPT_ERROR))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "tell needs --trial, and either --time-ms or --error");
    json_t *answer = json_object(), *reply;
    json_t *request = cli_keep(cli, json_pack("{s:[o]}", "results", answer));
    options_fill_request(&cli->options, answer);
    int r = cli_connect(cli);
    if (r < 0 || (r = cli_reply(cli, tunerd_tell(cli->client, cli->operand, cli_dump(cli, request)),
                                &reply)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(reply);
    else if (json_get_int(reply, "accepted", 0) == 0)
        say(stderr, STYLE_PLAIN, "note: the trial has an answer already, or the job has ended\n");
    return 0;
}

int command_lookup(Cli *cli) {
    const char *request = NULL;
    json_t *reply;
    int r = read_document(cli, &request);
    if (r < 0 || (r = cli_reply(cli, tunerd_best_batch(cli->client, request), &reply)) < 0)
        return r;
    const json_t *items = json_object_get(reply, "items");
    size_t n_missed = 0;
    if (cli_has(cli, OPT_JSON))
        say_json(reply);
    else
        say(stdout, STYLE_DIM, "As of revision %s\n",
            format_value(&cli->arena, json_object_get(reply, "revision")));
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *result = json_array_get(items, i);
        n_missed += json_is_null(result);
        if (cli_has(cli, OPT_JSON))
            continue;
        if (json_is_null(result))
            say(stdout, STYLE_BAD, "miss\n");
        else
            say(stdout, STYLE_PLAIN, "%s: %s (%s)\n", report_subject(&cli->arena, result),
                format_pairs(&cli->arena, json_object_get(result, "config")),
                json_get_string(result, "match", ""));
    }
    if (n_missed > 0)
        return diag_fail(&cli->diag, ERROR_MISS, "%zu of %zu keys have no result", n_missed,
                         json_array_size(items));
    return 0;
}
