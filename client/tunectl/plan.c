/* plan: the super-tile for several devices. The daemon has the model; this tunes the pieces whose
 * times the model asks for. */
#include <inttypes.h>

#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/progress.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

typedef struct Planner {
    Cli *cli;
    const json_t *tuning; /* the request, for any shape */
    json_t *times;
    const json_t *result; /* any piece's, which names the device */
} Planner;

static json_t *make_question(const Planner *planner) {
    static const char *const shared[] = {"source",  "name",  "language", "files",
                                         "options", "shape", "types",    "args"};
    json_t *const *values = planner->cli->options.values;
    json_t *question = json_pack("{s:O, s:O, s:O, s:O}", "devices", values[OPT_DEVICES],
                                 "memory_bytes", values[OPT_MEMORY], "link_bytes_per_second",
                                 values[OPT_LINK], "times", planner->times);
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        json_object_set(question, shared[i], json_object_get(planner->tuning, shared[i]));
    return cli_keep(planner->cli, question);
}

/* A piece that the device cannot take rules out its candidates, and no others. */
static int time_piece(Planner *planner, json_t *shape) {
    Cli *cli = planner->cli;
    json_t *request = cli_keep(cli, json_copy((json_t *)planner->tuning)), *job = NULL;
    json_object_set(request, "shape", shape);
    int r = cli_reply(cli, tunerd_submit(cli->client, cli_dump(cli, request), 0), &job);
    if (r == 0 && !job_has_ended(job)) {
        say(stderr, STYLE_DIM, "tuning the piece %s\n", format_pairs(&cli->arena, shape));
        r = progress_follow(cli, &job);
    }
    if (r == 0)
        r = job_judge(cli, job);
    if (r < 0 && r != -EINVAL)
        return r;
    if (r < 0)
        say(stderr, STYLE_PLAIN, "warning: the piece %s cannot be tuned: %s\n",
            format_pairs(&cli->arena, shape), diag_message(&cli->diag));
    const json_t *result = json_get_given(job, "result");
    planner->result = result ? result : planner->result;
    json_array_append_new(planner->times, json_pack("{s:O, s:O?}", "shape", shape, "time_ms",
                                                    json_object_get(result, "time_ms")));
    return 0;
}

static const char *time_at(const Planner *planner, const json_t *document, const char *member) {
    return report_time(&planner->cli->arena, planner->result, json_get_number(document, member, 0));
}

static const char *format_size(Arena *arena, const json_t *bytes) {
    return bytes ? format_bytes(arena, json_number_value(bytes)) : "";
}

static void add_candidate(const Planner *planner, const json_t *candidate, Table *table) {
    Arena *arena = &table->arena;
    const char *verdict = json_get_string(candidate, "verdict", "");
    table_add_row(table, streq(verdict, "chosen") ? STYLE_GOOD : STYLE_PLAIN);
    const char *name;
    json_t *extent;
    json_object_foreach (json_object_get(candidate, "super_tile"), name, extent)
        table_add_cell(table, format_value(arena, extent));
    table_add_cell(table, format_value(arena, json_object_get(candidate, "tasks")));
    table_add_cell(table, format_value(arena, json_object_get(candidate, "steps")));
    table_add_cell(table, format_size(arena, json_object_get(candidate, "memory_bytes")));
    table_add_cell(table, format_size(arena, json_object_get(candidate, "traffic_bytes")));
    table_add_cell(table, time_at(planner, json_object_get(candidate, "piece"), "time_ms"));
    table_add_cell(table, time_at(planner, candidate, "link_ms"));
    table_add_cell(table, time_at(planner, candidate, "time_ms"));
    table_add_cell(table,
                   arena_format(arena, "%s: %s", streq(verdict, "chosen") ? "chosen" : "lost",
                                json_get_string(candidate, "reason", "")));
}

static void print_candidates(const Planner *planner, const json_t *candidates) {
    static const char *const headings[] = {
        "tasks", "steps", "memory", "traffic", "tuned piece", "modelled link", "modelled time"};
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    const char *name;
    json_t *item;
    size_t i;
    json_object_foreach (json_object_get(json_array_get(candidates, 0), "super_tile"), name, item)
        table_add_number_heading(&table, name);
    for (i = 0; i < COUNT_OF(headings); i++)
        table_add_number_heading(&table, headings[i]);
    table_add_cell(&table, "");
    json_array_foreach (candidates, i, item)
        add_candidate(planner, item, &table);
    table_print(&table, "  ", stdout);
}

static void print_plan(const Planner *planner, const json_t *plan) {
    Arena *arena = &planner->cli->arena;
    say(stdout, STYLE_BOLD,
        "%s %s over %" PRId64 " devices, each with %s and a link of %.4g GB/s\n\n",
        json_get_string(plan, "name", "?"), format_pairs(arena, json_object_get(plan, "shape")),
        json_get_int(plan, "devices", 0), format_size(arena, json_object_get(plan, "memory_bytes")),
        json_get_number(plan, "link_bytes_per_second", 0) * 1e-9);
    print_candidates(planner, json_object_get(plan, "candidates"));
    if (!json_get_given(plan, "chosen"))
        return;
    say(stdout, STYLE_GOOD, "\nThe super-tile is %s.\n",
        format_pairs(arena, json_object_get(plan, "chosen")));
    say(stdout, STYLE_PLAIN,
        report_is_emulated(planner->result)
            ? "The pieces were tuned on %s, which is emulated, so the choice says nothing of "
              "hardware.\n"
            : "The times are modelled, not measured: only the pieces ran, on one %s.\n",
        json_get_string(planner->result, "device", "?"));
}

int command_plan(Cli *cli) {
    if (!cli_has(cli, OPT_DEVICES) || !cli_has(cli, OPT_MEMORY) || !cli_has(cli, OPT_LINK))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "plan needs --devices N, --memory BYTES and --link BYTES_PER_S");
    json_t *kernel, *tuning, *plan;
    int r = request_build(cli, &kernel, &tuning);
    if (r < 0)
        return r;
    Planner planner = {cli, tuning, cli_keep(cli, json_array())};
    const json_t *question = make_question(&planner);
    while ((r = cli_reply(cli, tunerd_plan(cli->client, cli_dump(cli, question)), &plan)) == 0 &&
           json_get_given(plan, "needs"))
        if ((r = time_piece(&planner, json_object_get(plan, "needs"))) < 0)
            return r;
    if (r < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(plan);
    else
        print_plan(&planner, plan);
    return json_get_given(plan, "chosen")
               ? 0
               : diag_fail(&cli->diag, -EINVAL,
                           "no super-tile of @cluster will do; each candidate says why");
}
