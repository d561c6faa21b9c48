/* A sweep's jobs. All are queued at once, so that every device has work, and are then followed in
 * order. */
#include "client/tunectl/sweep.h"

#include "base/json.h"
#include "client/tunectl/progress.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

typedef struct Run {
    const json_t *point;
    json_t *job;         /* NULL if the request was refused */
    const char *failure; /* NULL unless it has gone wrong */
} Run;

typedef struct Sweep {
    Cli *cli;
    const json_t *request;
    Run *runs;
    int n_queued;
    Series series;
} Sweep;

static int submit(const Sweep *sweep, Run *run) {
    Cli *cli = sweep->cli;
    json_auto_t *request = json_deep_copy(sweep->request);
    json_object_update_recursive(request, (json_t *)run->point);
    CLEANUP(freep) char *text = json_dumps(request, JSON_COMPACT);
    return cli_reply(cli,
                     cli_has(cli, OPT_NEAREST) ? tunerd_submit_nearest(cli->client, text)
                                               : tunerd_submit(cli->client, text, 0),
                     &run->job);
}

/* Stops early at a quota that the end of a job may free. */
static int queue_more(Sweep *sweep) {
    Cli *cli = sweep->cli;
    for (; sweep->n_queued < sweep->series.count; sweep->n_queued++) {
        Run *run = &sweep->runs[sweep->n_queued];
        int r = submit(sweep, run);
        if (r == -EINVAL || r == -ENOENT)
            run->failure = arena_strdup(&cli->arena, diag_message(&cli->diag));
        else if (r < 0)
            return r == -EAGAIN && sweep->n_queued > sweep->series.n_ended ? 0 : r;
        diag_done(&cli->diag);
    }
    return 0;
}

static int see_through(Sweep *sweep, Run *run) {
    Cli *cli = sweep->cli;
    if (!run->job)
        return 0;
    if (!job_has_ended(run->job) && !cli_has(cli, OPT_NEAREST)) {
        int r = progress_follow_series(cli, &run->job, &sweep->series);
        if (r < 0)
            return r;
    }
    if (job_judge(cli, run->job) < 0)
        run->failure = arena_strdup(&cli->arena, diag_message(&cli->diag));
    if (cli_has(cli, OPT_JSON)) {
        say_json(run->job);
        fflush(stdout);
    }
    return 0;
}

/* The summary. */

static const char *describe_shape(Arena *arena, const json_t *point) {
    const char *types = format_pairs(arena, json_object_get(point, "types"));
    return arena_format(arena, "%s%s%s", types, *types ? " " : "",
                        format_pairs(arena, json_object_get(point, "shape")));
}

static const char *describe_state(Arena *arena, const Run *run, const json_t *result) {
    if (!run->job)
        return "refused";
    const char *state = json_get_string(run->job, "state", "");
    if (!result)
        return state;
    if (!job_has_ended(run->job))
        return arena_format(arena, "%s; meanwhile the %s", state,
                            json_get_string(result, "match", ""));
    return arena_format(arena, "%s%s%s",
                        json_get_bool(run->job, "cached", false) ? "cached" : "tuned",
                        json_get_bool(result, "verified", false) ? "" : ", not verified",
                        report_is_emulated(result) ? ", emulated" : "");
}

static void add_run(Table *table, const Run *run) {
    Arena *arena = &table->arena;
    const json_t *own = json_get_given(run->job, "result");
    const json_t *result = own ? own : json_get_given(run->job, "provisional");
    const char *time = report_time(arena, own, json_get_number(own, "time_ms", 0));
    double gflops = json_get_number(own, "gflops", 0);
    double gain = json_get_number(own, "default_time_ms", 0) / json_get_number(own, "time_ms", 1);
    table_add_row(table, run->failure ? STYLE_BAD : STYLE_PLAIN);
    table_add_cell(table, describe_shape(arena, run->point));
    table_add_cell(table, json_get_string(run->point, "device", ""));
    table_add_cell(table, format_pairs(arena, json_object_get(result, "config")));
    table_add_cell(table, time);
    table_add_cell(table, *time && gflops > 0 ? arena_format(arena, "%.1f", gflops) : "");
    table_add_cell(table, *time && gain > 0 ? arena_format(arena, "%.2fx", gain) : "");
    table_add_cell(table, describe_state(arena, run, result));
}

static void print_summary(const Sweep *sweep) {
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    table_add_cell(&table, "shape");
    table_add_cell(&table, "device");
    table_add_cell(&table, "best");
    table_add_number_heading(&table, "time");
    table_add_number_heading(&table, "GFLOP/s");
    table_add_number_heading(&table, "over default");
    table_add_cell(&table, "state");
    for (int i = 0; i < sweep->series.count; i++)
        add_run(&table, &sweep->runs[i]);
    say(stdout, STYLE_BOLD, "%s\n\n", json_get_string(sweep->request, "name", "?"));
    table_print(&table, "  ", stdout);
}

static int judge(const Sweep *sweep) {
    Cli *cli = sweep->cli;
    CLEANUP(text_done) Text causes = {0};
    int count = 0;
    for (const Run *run = sweep->runs; run < sweep->runs + sweep->series.count; run++) {
        const char *device = json_get_string(run->point, "device", "");
        count += run->failure != NULL;
        if (run->failure)
            text_printf(&causes, "\n%s%s%s: %s", describe_shape(&cli->arena, run->point),
                        *device ? " on " : "", device, run->failure);
    }
    return count == 0 ? 0
                      : diag_fail(&cli->diag, -EINVAL, "%d of %d could not be tuned%s", count,
                                  sweep->series.count, causes.data);
}

int sweep_run(Cli *cli, const json_t *request, const json_t *points) {
    int count = (int)json_array_size(points);
    Sweep sweep = {cli, request, arena_array(&cli->arena, Run, count), .series = {count}};
    for (int i = 0; i < count; i++)
        sweep.runs[i].point = json_array_get(points, i);
    for (; sweep.series.n_ended < count; sweep.series.n_ended++) {
        int r = queue_more(&sweep);
        if (r < 0 || (r = see_through(&sweep, &sweep.runs[sweep.series.n_ended])) < 0)
            return r;
    }
    if (!cli_has(cli, OPT_JSON))
        print_summary(&sweep);
    return judge(&sweep);
}
