/* `tunectl targets`, and the option --targets. */
#include "client/tunectl/targets.h"

#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/terminal.h"

int targets_read(Cli *cli, json_t **ret_text, json_t **ret_records) {
    const char *path = options_text(&cli->options, OPT_TARGETS);
    CLEANUP(source_done) Source file = {0};
    int r = source_read(&file, path, &cli->diag);
    if (r < 0)
        return r == -E2BIG || r == -EILSEQ ? r : ERROR_USAGE;
    json_t *request = cli_keep(cli, json_pack("{s:O}", "source", file.text)), *reply;
    r = cli_reply(cli, tunerd_check_targets(cli->client, cli_dump(cli, request)), &reply);
    if (r < 0) {
        source_done(&cli->source);
        cli->source = file;
        file.text = NULL;
        return r;
    }
    *ret_text = json_object_get(request, "source");
    *ret_records = json_object_get(reply, "items");
    if (json_array_size(*ret_records) == 0)
        return diag_fail(&cli->diag, -EINVAL, "%s has no target record", path);
    return 0;
}

static const char *format_member(Arena *arena, json_t *value) {
    CLEANUP(text_done) Text text = {0};
    size_t i;
    const char *key;
    json_t *item;
    json_array_foreach (value, i, item)
        text_printf(&text, "%s%s", i ? " " : "", format_value(arena, item));
    json_object_foreach (value, key, item)
        text_printf(&text, "%s%s=%s", text.length ? " " : "", key, format_value(arena, item));
    return json_is_array(value) || json_is_object(value) ? arena_strdup(arena, text_string(&text))
                                                         : format_value(arena, value);
}

static void print_list(const json_t *targets) {
    static const struct {
        const char *heading, *member;
    } columns[] = {
        {"RECORD", "record"},           {"TARGET", "name"},
        {"FAMILY", "family"},           {"LANES", "subgroup_size"},
        {"VECTOR BITS", "vector_bits"}, {"SHARED BYTES", "max_workgroup_storage_bytes"},
        {"PROCESSORS", "members"},
    };
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_cell(&table, columns[i].heading);
    for (size_t row = 0; row < json_array_size(targets); row++) {
        table_add_row(&table, STYLE_PLAIN);
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            json_t *value = json_object_get(json_array_get(targets, row), columns[i].member);
            table_add_cell(&table, format_member(&table.arena, value));
        }
    }
    table_print(&table, "", stdout);
}

static void print_one(json_t *target) {
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    table_add_cell(&table, "FIELD");
    table_add_cell(&table, "VALUE");
    const char *field;
    json_t *value;
    json_object_foreach (target, field, value) {
        table_add_row(&table, STYLE_PLAIN);
        table_add_cell(&table, field);
        table_add_cell(&table, format_member(&table.arena, value));
    }
    table_print(&table, "", stdout);
}

/* As with --target, a record hides a row of its name. */
static int show_one(Cli *cli, const json_t *records) {
    json_t *target = NULL, *record;
    size_t i;
    json_array_foreach (records, i, record)
        if (streq(json_get_string(record, "record", ""), cli->operand + (*cli->operand == '@')))
            target = record;
    int r = target ? 0 : cli_reply(cli, tunerd_target(cli->client, cli->operand), &target);
    if (r == 0 && cli_has(cli, OPT_JSON))
        say_json(target);
    else if (r == 0)
        print_one(target);
    return r;
}

int command_targets(Cli *cli) {
    json_t *text, *targets = NULL, *page;
    int r = cli_connect(cli);
    if (r < 0 || (cli_has(cli, OPT_TARGETS) && (r = targets_read(cli, &text, &targets)) < 0))
        return r;
    if (cli->operand)
        return show_one(cli, targets);
    if (!targets) {
        if ((r = cli_reply(cli, tunerd_targets(cli->client), &page)) < 0)
            return r;
        targets = json_object_get(page, "items");
    }
    if (!cli_has(cli, OPT_JSON))
        print_list(targets);
    for (size_t i = 0; cli_has(cli, OPT_JSON) && i < json_array_size(targets); i++)
        say_json(json_array_get(targets, i));
    return 0;
}
