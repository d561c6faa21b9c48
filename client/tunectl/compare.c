/* compare: a lock's artifacts against the kernel as it is now. */
#include "base/json.h"
#include "client/formats/lock.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/progress.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

typedef struct Gate {
    Cli *cli;
    json_t *kernel;
    json_t *request; /* the source and the options */
    Lock lock;
    Table table;
    Text notes, failures;
    int n_compared, n_slower, n_failed;
} Gate;

static void gate_done(Gate *gate) {
    lock_done(&gate->lock);
    table_done(&gate->table);
    text_done(&gate->notes);
    text_done(&gate->failures);
}

/* Which results. */

/* A name that the result lacks may be one that @key ignores, and then needs a value. */
static bool agrees_in(const Gate *gate, const json_t *result, const char *member) {
    json_t *wanted = json_object_get(gate->request, member), *value;
    const json_t *own = json_object_get(result, member);
    const char *name;
    json_object_foreach (wanted, name, value)
        if (json_object_get(own, name) && !json_equal(value, json_object_get(own, name)))
            return false;
    return !json_is_string(wanted) || json_equal(wanted, own);
}

static bool is_wanted(const Gate *gate, const json_t *result) {
    return json_equal(json_object_get(result, "name"), json_object_get(gate->kernel, "name")) &&
           json_get_given(result, "artifact") && agrees_in(gate, result, "shape") &&
           agrees_in(gate, result, "types") && agrees_in(gate, result, "workload");
}

/* The name under which to ask for a device of that class, or NULL if none may be used. */
static const char *device_for(const Gate *gate, const json_t *devices, const char *class) {
    const char *asked = json_get_string(gate->request, "device", class);
    size_t i;
    json_t *device;
    json_array_foreach (json_object_get(devices, "items"), i, device)
        if (json_get_bool(device, "local", true) &&
            streq(json_get_string(device, "class", ""), class) &&
            (streq(asked, class) || streq(asked, json_get_string(device, "id", ""))))
            return asked;
    return NULL;
}

/* One result. */

/* The data is what the result was tuned on, except where the options say otherwise. */
static json_t *make_problem(const Gate *gate, const json_t *result, const char *device) {
    json_t *request = cli_keep(gate->cli, json_deep_copy(gate->request)), *value;
    json_auto_t *locked = json_pack("{s:O*, s:O*}", "shape", json_object_get(result, "shape"),
                                    "types", json_object_get(result, "types"));
    json_object_update(locked, json_object_get(result, "conditions"));
    const char *member;
    json_object_foreach (locked, member, value) {
        json_t *merged = json_deep_copy(value);
        json_object_update(merged, json_object_get(request, member));
        json_object_set_new(request, member, merged);
    }
    json_object_set(request, "cache", json_object_get(result, "cache"));
    json_object_set_new(request, "device", json_string(device));
    json_object_del(request, "max_slowdown");
    json_object_del(request, "workload");
    return request;
}

static bool is_in_space(const json_t *kernel, const json_t *config) {
    json_t *space = json_object_get(kernel, "space"), *values;
    const char *name;
    json_object_foreach (space, name, values) {
        bool is_listed = false;
        for (size_t i = 0; i < json_array_size(values); i++)
            is_listed |= json_equal(json_array_get(values, i), json_object_get(config, name));
        if (!is_listed)
            return false;
    }
    return json_object_size(space) == json_object_size(config);
}

/* Gives the winner for the kernel as it is now. */
static int retune(const Gate *gate, const json_t *problem, const json_t *locked,
                  const json_t **ret_result) {
    Cli *cli = gate->cli;
    json_t *request = cli_keep(cli, json_copy((json_t *)problem)), *job;
    json_object_set(request, "pin", json_object_get(locked, "pin"));
    json_object_set(request, "workload", json_object_get(locked, "workload"));
    int r = cli_reply(cli, tunerd_submit(cli->client, cli_dump(cli, request), 0), &job);
    if (r < 0 || (!job_has_ended(job) && (r = progress_follow(cli, &job)) < 0) ||
        (r = job_judge(cli, job)) < 0)
        return r;
    *ret_result = json_object_get(job, "result");
    return 0;
}

static int upload_artifact(Cli *cli, const json_t *locked) {
    const char *folder = options_text(&cli->options, OPT_ARTIFACTS);
    CLEANUP(text_done) Text code = {0};
    if (!folder)
        return 0;
    int r = artifact_read(folder, json_get_string(locked, "artifact", ""), &cli->diag, &code);
    return r < 0 ? r : cli_reply(cli, tunerd_upload(cli->client, code.data, code.length), NULL);
}

static int ask(const Gate *gate, const json_t *problem, const json_t *locked, const json_t *variant,
               json_t **ret_reply) {
    Cli *cli = gate->cli;
    json_t *request = cli_keep(cli, json_deep_copy(problem));
    json_object_del(json_object_get(request, "budget"), "trials");
    json_object_update_new(request,
                           json_pack("{s:{s:O, s:O}, s:{s:O, s:O*}, s:O*}", "baseline", "artifact",
                                     json_object_get(locked, "artifact"), "plan",
                                     json_object_get(locked, "plan"), "candidate", "config",
                                     json_object_get(variant, "config"), "schedule",
                                     json_object_get(variant, "schedule"), "max_slowdown",
                                     json_object_get(gate->request, "max_slowdown")));
    int r = cli_reply(cli, tunerd_compare(cli->client, cli_dump(cli, request)), ret_reply);
    if (streq(tunerd_error_code(cli->client), "unknown_artifact"))
        return diag_fail(&cli->diag, r,
                         "the daemon lacks the locked artifact; give --artifacts DIR, the folder "
                         "that `tunectl export --format artifacts` wrote");
    return r;
}

/* The locked configuration is kept for as long as the kernel allows it. */
static int compare_one(const Gate *gate, const json_t *locked, const char *device,
                       json_t **ret_reply) {
    Cli *cli = gate->cli;
    const json_t *problem = make_problem(gate, locked, device), *tuned;
    int r = upload_artifact(cli, locked);
    if (r < 0)
        return r;
    if (!cli_has(cli, OPT_RETUNE) && is_in_space(gate->kernel, json_object_get(locked, "config"))) {
        r = ask(gate, problem, locked, locked, ret_reply);
        if (!streq(tunerd_error_code(cli->client), "does_not_fit"))
            return r;
    }
    r = retune(gate, problem, locked, &tuned);
    return r < 0 ? r : ask(gate, problem, locked, tuned, ret_reply);
}

/* The report. */

static void begin_table(Table *table) {
    table_add_row(table, STYLE_DIM);
    table_add_cell(table, "problem");
    table_add_number_heading(table, "locked");
    table_add_number_heading(table, "now");
    table_add_number_heading(table, "change");
    table_add_cell(table, "95% interval");
    table_add_cell(table, "verdict");
    table_add_cell(table, "retuned to");
}

static const char *format_change(Arena *arena, const json_t *ratio) {
    return arena_format(arena, "%+.1f%%", 100 * (json_number_value(ratio) - 1));
}

static void add_row(Gate *gate, const json_t *locked, const json_t *reply) {
    Table *table = &gate->table;
    Arena *arena = &table->arena;
    const json_t *now = json_object_get(reply, "candidate"),
                 *interval = json_object_get(reply, "ratio_ci95");
    const json_t *config = json_object_get(now, "config");
    const char *verdict = json_get_string(reply, "verdict", "");
    table_add_row(table, streq(verdict, "slower") ? STYLE_BAD : STYLE_PLAIN);
    table_add_cell(table, report_subject(arena, locked));
    table_add_cell(table,
                   report_time(arena, reply,
                               json_get_number(json_object_get(reply, "baseline"), "time_ms", 0)));
    table_add_cell(table, report_time(arena, reply, json_get_number(now, "time_ms", 0)));
    table_add_cell(table, format_change(arena, json_object_get(reply, "ratio")));
    table_add_cell(table, arena_format(arena, "%s to %s",
                                       format_change(arena, json_array_get(interval, 0)),
                                       format_change(arena, json_array_get(interval, 1))));
    table_add_cell(table, json_get_bool(reply, "identical", false) ? "same code" : verdict);
    table_add_cell(table, json_equal(config, json_object_get(locked, "config"))
                              ? ""
                              : format_pairs(arena, config));
}

static void warn(Gate *gate, const json_t *locked, const char *text) {
    if (*text)
        text_printf(&gate->notes, "warning: %s: %s\n", report_subject(&gate->cli->arena, locked),
                    text);
}

static void note_reply(Gate *gate, const json_t *locked, const json_t *reply) {
    const char *verdict = json_get_string(reply, "verdict", "");
    gate->n_slower += streq(verdict, "slower");
    add_row(gate, locked, reply);
    if (cli_has(gate->cli, OPT_JSON))
        say_json(reply);
    if (streq(verdict, "undecided"))
        warn(gate, locked,
             "the times are too noisy to tell; give it more --seconds, or a quieter device");
    if (report_is_emulated(reply))
        warn(gate, locked, "the device is emulated, so the change says nothing of hardware");
    warn(gate, locked, json_get_string(reply, "warning", ""));
    size_t i;
    json_t *warning;
    json_array_foreach (json_object_get(json_object_get(reply, "verification"), "warnings"), i,
                        warning)
        warn(gate, locked, format_value(&gate->cli->arena, warning));
}

/* A failure that is about one result does not stop the others. */
static int compare_all(Gate *gate, const json_t *devices) {
    Cli *cli = gate->cli;
    size_t i;
    json_t *locked, *reply;
    json_array_foreach (gate->lock.results, i, locked) {
        const char *device = device_for(gate, devices, json_get_string(locked, "device", ""));
        if (!is_wanted(gate, locked))
            continue;
        if (!device) {
            if (!cli_has(cli, OPT_DEVICE))
                warn(gate, locked, "not compared, since the daemon has no such device of its own");
            continue;
        }
        gate->n_compared++;
        int r = compare_one(gate, locked, device, &reply);
        if (r == 0) {
            note_reply(gate, locked, reply);
            continue;
        }
        if (r != -EINVAL)
            return r;
        gate->n_failed++;
        text_printf(&gate->failures, "\n%s: %s", report_subject(&cli->arena, locked),
                    diag_message(&cli->diag));
        diag_done(&cli->diag);
    }
    return 0;
}

static int conclude(const Gate *gate) {
    Cli *cli = gate->cli;
    if (!cli_has(cli, OPT_JSON) && gate->table.rows.count > 1)
        table_print(&gate->table, "", stdout);
    say(stderr, STYLE_PLAIN, "%s", text_string(&gate->notes));
    if (gate->n_compared == 0)
        return diag_fail(
            &cli->diag, ERROR_MISS,
            "%s has no artifact of %s that suits the options and the daemon's devices, "
            "so nothing was compared",
            options_text(&cli->options, OPT_LOCK), json_get_string(gate->kernel, "name", "?"));
    if (gate->n_failed > 0)
        return diag_fail(&cli->diag, -EINVAL, "%d of %d could not be compared%s", gate->n_failed,
                         gate->n_compared, gate->failures.data);
    if (gate->n_slower > 0)
        return diag_fail(&cli->diag, ERROR_SLOWER, "slower than the lock allows in %d of %d",
                         gate->n_slower, gate->n_compared);
    return 0;
}

int command_compare(Cli *cli) {
    CLEANUP(gate_done) Gate gate = {cli};
    const char *path = options_text(&cli->options, OPT_LOCK);
    if (!path)
        return diag_fail(&cli->diag, ERROR_USAGE, "compare needs --lock FILE");
    json_t *devices;
    int r = lock_read(path, &cli->diag, &gate.lock);
    if (r < 0)
        return r == -EBADMSG || r == -E2BIG ? r : ERROR_USAGE;
    if ((r = request_build(cli, &gate.kernel, &gate.request)) < 0 ||
        (r = cli_reply(cli, tunerd_devices(cli->client), &devices)) < 0)
        return r;
    begin_table(&gate.table);
    return (r = compare_all(&gate, devices)) < 0 ? r : conclude(&gate);
}
