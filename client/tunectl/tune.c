/* The commands about jobs and their results: tune, best, job and cancel. */
#include "base/elem.h"
#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/explain.h"
#include "client/tunectl/progress.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/sweep.h"
#include "client/tunectl/terminal.h"

static const char *id_of(Cli *cli, const json_t *job) {
    return format_value(&cli->arena, json_object_get(job, "id"));
}

static void print_summary(Cli *cli, const json_t *job) {
    const char *state = json_get_string(job, "state", ""),
               *counts = report_counts(&cli->arena, job);
    say(stdout, STYLE_BOLD, "%s\n", report_subject(&cli->arena, job));
    if (json_get_bool(job, "cached", false)) {
        say(stdout, STYLE_PLAIN, "The cache answered: nothing was compiled or measured.\n");
        return;
    }
    double seconds = 0;
    const char *part;
    json_t *spent;
    json_object_foreach (json_object_get(job, "seconds"), part, spent)
        seconds += json_number_value(spent);
    say(stdout, STYLE_PLAIN, "Job %s: %s", id_of(cli, job), state);
    if (seconds > 0)
        say(stdout, STYLE_PLAIN, " after %s", format_ms(&cli->arena, 1000 * seconds));
    say(stdout, STYLE_PLAIN, "%s%s\n", *counts ? ". Trials: " : "", counts);
}

static int print_job(Cli *cli, const json_t *job, bool explains) {
    if (cli_has(cli, OPT_JSON)) {
        say_json(job);
        return 0;
    }
    print_summary(cli, job);
    const json_t *result = json_get_given(job, "result");
    json_t *trials = NULL, *explanation = NULL;
    int r = 0;
    if (explains || (result && !json_get_bool(job, "cached", false)))
        r = cli_reply(cli, tunerd_trials(cli->client, id_of(cli, job)), &trials);
    if (r == 0 && explains)
        r = cli_reply(cli, tunerd_explain(cli->client, id_of(cli, job)), &explanation);
    if (r < 0)
        return r;
    if (explanation)
        explain_job(job, json_object_get(trials, "items"), explanation, stdout);
    if (result && explains)
        say(stdout, STYLE_BOLD, "\nThe result");
    if (result && trials)
        report_variants(result, json_object_get(trials, "items"), stdout);
    if (result)
        report_result(result, stdout);
    return 0;
}

static int see_through(Cli *cli, json_t *job, bool explains) {
    int r = job_has_ended(job) ? 0 : progress_follow(cli, &job);
    if (r == 0)
        r = print_job(cli, job, explains);
    return r < 0 ? r : job_judge(cli, job);
}

static bool has_file(const json_t *request, const char *member) {
    const char *name;
    json_t *data;
    json_object_foreach (json_object_get(request, member), name, data)
        if (json_object_get(data, "blob"))
            return true;
    return false;
}

static int tune_without_waiting(Cli *cli, const json_t *request) {
    json_t *job;
    int r = cli_reply(cli, tunerd_submit_nearest(cli->client, cli_dump(cli, request)), &job);
    if (r < 0 || (r = print_job(cli, job, false)) < 0)
        return r;
    if (!cli_has(cli, OPT_JSON) && !json_get_given(job, "result") &&
        json_get_given(job, "provisional"))
        report_result(json_object_get(job, "provisional"), stdout);
    return job_judge(cli, job);
}

/* The daemon would refuse too, but could not say which option is missing. */
static int require_shape(Cli *cli, const json_t *kernel) {
    const json_t *dims = json_object_get(kernel, "dims");
    if (cli_has(cli, OPT_SHAPE) || cli->options.uses[OPT_SHAPE] || cli_has(cli, OPT_SHAPES) ||
        json_array_size(dims) == 0)
        return 0;
    CLEANUP(text_done) Text form = {0};
    size_t i;
    json_t *dim;
    json_array_foreach (dims, i, dim)
        text_printf(&form, "%s%s=...", i ? "," : "", format_value(&cli->arena, dim));
    return diag_fail(&cli->diag, ERROR_USAGE, "%s needs a shape: --shape %s",
                     json_get_string(kernel, "name", "the kernel"), text_string(&form));
}

int command_tune(Cli *cli) {
    json_t *kernel, *request, *points, *job;
    int r = request_build(cli, &kernel, &request);
    if (r < 0)
        return r;
    bool has_files = has_file(request, "inputs") || has_file(request, "expect");
    if ((!has_files && (r = require_shape(cli, kernel)) < 0) ||
        (r = sweep_points(cli, kernel, has_files, &points)) < 0)
        return r;
    if (json_array_size(points) > 1)
        return sweep_run(cli, request, points);
    json_object_update_recursive(request, json_array_get(points, 0));
    if (cli_has(cli, OPT_NEAREST))
        return tune_without_waiting(cli, request);
    r = cli_reply(cli, tunerd_submit(cli->client, cli_dump(cli, request), 0), &job);
    return r < 0 ? r : see_through(cli, job, false);
}

int command_job(Cli *cli) {
    json_t *job;
    int r = cli_connect(cli);
    if (r < 0 || (r = cli_reply(cli, tunerd_job(cli->client, cli->operand, 0), &job)) < 0)
        return r;
    if (cli_has(cli, OPT_FOLLOW))
        return see_through(cli, job, true);
    r = print_job(cli, job, true);
    if (r == 0 && !cli_has(cli, OPT_JSON) && json_is_object(json_object_get(job, "error")) &&
        job_judge(cli, job) < 0)
        say(stdout, STYLE_PLAIN, "%s\n", diag_message(&cli->diag));
    return r;
}

int command_cancel(Cli *cli) {
    json_t *job;
    int r = cli_connect(cli);
    if (r < 0 || (r = cli_reply(cli, tunerd_cancel(cli->client, cli->operand), &job)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(job);
    else
        print_summary(cli, job);
    return 0;
}

static bool is_float_parameter(const json_t *kernel, const char *name, const json_t *value) {
    size_t i;
    json_t *param;
    ElemType type;
    json_array_foreach (json_object_get(kernel, "params"), i, param)
        if (streq(json_get_string(param, "name", ""), name) &&
            elem_from_name(json_get_string(param, "type", ""), &type))
            return elem_is_float(type);
    return json_is_real(value);
}

/* Integer and bool parameters are part of a shape, so `best` takes the --arg that `tune` took. */
static json_t *lookup_shape(Cli *cli, const json_t *kernel) {
    json_t *shape = cli_keep(cli, json_object()), *value;
    const char *name;
    json_object_foreach (cli->options.values[OPT_ARG], name, value)
        if (!is_float_parameter(kernel, name, value))
            json_object_set(shape, name, value);
    json_object_update(shape, cli->options.values[OPT_SHAPE]);
    return shape;
}

static const char *query_list(Cli *cli, const json_t *list) {
    return json_object_size(list) ? format_pairs(&cli->arena, list) : NULL;
}

int command_best(Cli *cli) {
    json_t *kernel, *result;
    int r = request_kernel_or_name(cli, &kernel);
    if (r < 0 || (r = require_shape(cli, kernel)) < 0)
        return r;
    const Options *options = &cli->options;
    const char *name;
    json_t *value;
    json_object_foreach (options->values[OPT_SHAPE], name, value)
        if (cli->source.text && json_is_string(value))
            return diag_fail(&cli->diag, ERROR_USAGE, "--shape %s takes a whole number, not \"%s\"",
                             name, json_string_value(value));
    TunerdLookup lookup = {
        .kernel = json_get_string(kernel, "id", ""),
        .device = options_text(options, OPT_DEVICE),
        .shape = format_pairs(&cli->arena, lookup_shape(cli, kernel)),
        .types = query_list(cli, options->values[OPT_TYPE]),
        .pin = query_list(cli, options->values[OPT_PIN]),
        .cache = options_text(options, OPT_CACHE),
        .workload = options_text(options, OPT_WORKLOAD),
        .match = cli_has(cli, OPT_NEAREST) ? "nearest" : NULL,
        .as_of =
            cli_has(cli, OPT_AS_OF) ? format_value(&cli->arena, options->values[OPT_AS_OF]) : NULL,
        .environment = options_text(options, OPT_ENVIRONMENT),
    };
    r = cli_reply(cli, tunerd_best(cli->client, &lookup), &result);
    if (cli->source.text && streq(tunerd_error_code(cli->client), "unknown_kernel"))
        return diag_fail(&cli->diag, ERROR_MISS,
                         "%s has not been tuned as it now stands; `tunectl tune` does that",
                         json_get_string(kernel, "name", cli->operand));
    if (r < 0)
        return r == -ENOENT ? ERROR_MISS : r;
    if (cli_has(cli, OPT_JSON)) {
        say_json(result);
        return 0;
    }
    say(stdout, STYLE_BOLD, "%s\n", report_subject(&cli->arena, result));
    report_result(result, stdout);
    return 0;
}
