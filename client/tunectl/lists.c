/* The commands about the daemon as a whole: its lists, its devices, and stop. */
#include "client/tunectl/lists.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/private.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum { EXIT_SECONDS = 60, POLL_MICROSECONDS = 20000 };

static const char *format_names(Arena *arena, const json_t *names) {
    CLEANUP(text_done) Text text = {0};
    size_t i;
    json_t *name;
    json_array_foreach (names, i, name)
        text_printf(&text, "%s%s", i ? "," : "", format_value(arena, name));
    return arena_strdup(arena, text_string(&text));
}

static const char *format_memory(Arena *arena, const json_t *bytes) {
    return bytes ? arena_format(arena, "%.1f GiB", json_number_value(bytes) / 0x1p30) : "";
}

static const char *format_result_time(Arena *arena, const json_t *result) {
    return report_time(arena, result, json_get_number(result, "time_ms", 0));
}

static const char *format_staleness(Arena *arena, const json_t *stale) {
    (void)arena;
    return json_is_true(stale) ? "stale" : "";
}

static void print_table(const json_t *items, const Column *columns) {
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    for (const Column *column = columns; column->heading; column++)
        table_add_cell(&table, column->heading);
    size_t i;
    json_t *item;
    json_array_foreach (items, i, item) {
        table_add_row(&table, STYLE_PLAIN);
        for (const Column *column = columns; column->heading; column++) {
            const json_t *value = column->member ? json_object_get(item, column->member) : item;
            table_add_cell(&table, column->format(&table.arena, value));
        }
    }
    table_print(&table, "", stdout);
}

void list_print(const Cli *cli, const json_t *page, const char *plural, const Column *columns) {
    const json_t *items = json_object_get(page, "items");
    if (cli_has(cli, OPT_JSON)) {
        for (size_t i = 0; i < json_array_size(items); i++)
            say_json(json_array_get(items, i));
    } else if (json_array_size(items) == 0) {
        say(stderr, STYLE_PLAIN, "The daemon has no %s.\n", plural);
    } else {
        print_table(items, columns);
    }
    fflush(stdout);
    size_t i;
    json_t *absent;
    json_array_foreach (json_object_get(page, "unavailable"), i, absent)
        say(stderr, STYLE_DIM, "No %s %s: %s\n", json_get_string(absent, "backend", "other"),
            plural, json_get_string(absent, "reason", "no reason is given"));
}

/* Takes what a libtunerd call for a list returned. */
static int print_list(Cli *cli, int r, const char *plural, const Column *columns) {
    json_t *page;
    if ((r = cli_reply(cli, r, &page)) == 0)
        list_print(cli, page, plural, columns);
    return r;
}

/* The same for what a project has of its own. An empty list says whose it is, if there are tokens.
 */
static int print_own_list(Cli *cli, int r, const char *plural, const Column *columns) {
    json_t *page, *caller;
    if ((r = cli_reply(cli, r, &page)) < 0)
        return r;
    if (json_array_size(json_object_get(page, "items")) == 0 && !cli_has(cli, OPT_JSON) &&
        cli_reply(cli, tunerd_caller(cli->client), &caller) == 0 && json_get_given(caller, "id"))
        plural = arena_format(&cli->arena, "%s in the project %s", plural,
                              json_get_string(caller, "project", ""));
    list_print(cli, page, plural, columns);
    return 0;
}

int list_show(Cli *cli, int (*fetch)(Tunerd *client), const char *plural, const Column *columns) {
    int r = cli_connect(cli);
    return r < 0 ? r : print_list(cli, fetch(cli->client), plural, columns);
}

static int list_for_device(Cli *cli,
                           int (*fetch)(Tunerd *client, const char *kernel, const char *device),
                           const char *plural, const Column *columns) {
    const char *device = options_text(&cli->options, OPT_DEVICE);
    int r = cli_connect(cli);
    return r < 0 ? r : print_own_list(cli, fetch(cli->client, NULL, device), plural, columns);
}

/* A table has a line for each front node too, and names no node if there is only one. */
static void arrange_by_node(json_t *devices, const json_t *nodes) {
    size_t i;
    json_t *item;
    if (json_array_size(nodes) <= 1) {
        json_array_foreach (devices, i, item)
            json_object_del(item, "node");
        return;
    }
    json_array_foreach (nodes, i, item) {
        bool is_lost = streq(json_get_string(item, "state", ""), "lost");
        if (json_get_int(item, "devices", 0) == 0)
            json_array_append_new(devices, json_pack("{s:s, s:O?, s:s}", "id", "none", "node",
                                                     json_object_get(item, "name"), "state",
                                                     is_lost ? "lost" : "serving"));
    }
}

int command_devices(Cli *cli) {
    static const Column columns[] = {
        {"DEVICE", "id", format_value},
        {"NODE", "node", format_value},
        {"STATE", "state", format_value},
        {"CLASS", "class", format_value},
        {"ARCH", "arch", format_value},
        {"UNITS", "units", format_value},
        {"MEMORY", "memory_bytes", format_memory},
        {"NAME", "name", format_value},
        {"REASON", "reason", format_value},
        {0},
    };
    json_t *page = NULL, *nodes = NULL;
    int r = cli_connect(cli) ?: cli_reply(cli, tunerd_devices(cli->client), &page);
    if (r == 0 && !cli_has(cli, OPT_JSON))
        r = cli_reply(cli, tunerd_nodes(cli->client), &nodes);
    if (r < 0)
        return r;
    if (nodes)
        arrange_by_node(json_object_get(page, "items"), json_object_get(nodes, "items"));
    list_print(cli, page, "devices", columns);
    size_t i;
    json_t *class;
    json_array_foreach (json_object_get(page, "classes"), i, class)
        if (streq(json_get_string(class, "state", ""), "absent"))
            say(stderr, STYLE_DIM, "No live node has the class %s; its jobs wait\n",
                json_get_string(class, "class", "?"));
    return 0;
}

int command_nodes(Cli *cli) {
    static const Column columns[] = {
        {"NODE", "name", format_value},
        {"STATE", "state", format_value},
        {"DEVICES", "devices", format_value},
        {"VERSION", "version", format_value},
        {"ADDRESS", "address", format_value},
        {"SEEN", "seen_at", format_value},
        {0},
    };
    return list_show(cli, tunerd_nodes, "nodes", columns);
}

int command_kernels(Cli *cli) {
    static const Column columns[] = {
        {"NAME", "name", format_value},
        {"DIMENSIONS", "dims", format_names},
        {"CONFIGURATIONS", "space_size", format_value},
        {"ID", "id", format_value},
        {0},
    };
    return cli_connect(cli) ?: print_own_list(cli, tunerd_kernels(cli->client), "kernels", columns);
}

int command_jobs(Cli *cli) {
    static const Column columns[] = {
        {"JOB", "id", format_value},
        {"STATE", "state", format_value},
        {"KERNEL", "name", format_value},
        {"SHAPE", "shape", format_pairs},
        {"BEST", "result", format_result_time},
        {"TRIALS", NULL, report_counts},
        {"DEVICE", "device", format_value},
        {0},
    };
    return cli_connect(cli) ?: print_own_list(cli, tunerd_jobs(cli->client), "jobs", columns);
}

static const char *format_wait(Arena *arena, const json_t *seconds) {
    double value = json_number_value(seconds);
    return value > 0 ? arena_format(arena, "%.0f s", value) : "";
}

int command_queues(Cli *cli) {
    static const Column columns[] = {
        {"DEVICE", "device", format_value},
        {"QUEUED", "queued", format_value},
        {"RUNNING", "running", format_value},
        {"OLDEST", "oldest_seconds", format_wait},
        {0},
    };
    const char *device = options_text(&cli->options, OPT_DEVICE);
    int r = cli_connect(cli);
    return r < 0 ? r : print_list(cli, tunerd_queues(cli->client, device), "queues", columns);
}

/* A column that is empty throughout is left out. */
#define KEY_COLUMNS                                                                   \
    {"KERNEL", "name", format_value}, {"TYPES", "types", format_pairs},               \
        {"SHAPE", "shape", format_pairs}, {"PIN", "pin", format_pairs},               \
        {"WORKLOAD", "workload", format_value}, {"DEVICE", "device", format_value}, { \
        "STATE", "stale", format_staleness                                            \
    }

int command_results(Cli *cli) {
    static const Column columns[] = {
        {"REVISION", "revision", format_value}, KEY_COLUMNS, {"TIME", NULL, format_result_time},
        {"BEST", "config", format_pairs},       {0},
    };
    return list_for_device(cli, tunerd_results, "results", columns);
}

int command_misses(Cli *cli) {
    static const Column columns[] = {
        {"COUNT", "count", format_value},     KEY_COLUMNS, {"JOB", "job", format_value},
        {"REFUSAL", "refusal", format_value}, {0},
    };
    return list_for_device(cli, tunerd_misses, "misses", columns);
}

static int switch_device(Cli *cli, int (*change)(Tunerd *client, const char *device)) {
    json_t *device;
    int r = cli_connect(cli);
    if (r < 0 || (r = cli_reply(cli, change(cli->client, cli->operand), &device)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(device);
    else
        say(stdout, STYLE_PLAIN, "%s is %s\n", json_get_string(device, "id", "?"),
            json_get_string(device, "state", "?"));
    return 0;
}

int command_drain(Cli *cli) {
    return switch_device(cli, tunerd_drain);
}

int command_resume(Cli *cli) {
    return switch_device(cli, tunerd_resume);
}

static int stop_server(Cli *cli) {
    int r = cli_open(cli, cli_server(cli));
    if (r < 0 || (r = cli_reply(cli, tunerd_shutdown(cli->client), NULL)) < 0)
        return r;
    for (int64_t deadline = clock_deadline_ns(EXIT_SECONDS); clock_now_ns() < deadline;) {
        if (tunerd_request(cli->client, "GET", "/healthz", NULL) == -ECONNREFUSED)
            return 0;
        usleep(POLL_MICROSECONDS);
    }
    return diag_fail(&cli->diag, -ETIMEDOUT, "the daemon still answers after %d seconds",
                     EXIT_SECONDS);
}

int command_stop(Cli *cli) {
    if (cli_server(cli))
        return stop_server(cli);
    PrivateDaemon daemon;
    int r = private_find(&cli->diag, &daemon);
    if (r == -ESRCH) {
        say(stderr, STYLE_PLAIN, "The private daemon is not running.\n");
        return 0;
    }
    if (r < 0 || (r = cli_open(cli, daemon.address)) < 0)
        return r;
    r = cli_reply(cli, tunerd_shutdown(cli->client), NULL);
    bool already_leaving = r == ERROR_NO_DAEMON || r == -EAGAIN;
    return r < 0 && !already_leaving ? r : private_await_exit(&daemon, &cli->diag);
}
