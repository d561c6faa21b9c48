/* The commands for tokens, projects and the audit trail. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/lists.h"
#include "client/tunectl/terminal.h"

enum { USUAL_ENTRIES = 50 };

/* Leaves out what is null, which is no limit. */
static const char *format_limits(Arena *arena, const json_t *token) {
    json_auto_t *limits = json_object();
    const char *name;
    json_t *value;
    if (json_get_given(token, "top_priority"))
        json_object_set(limits, "top_priority", json_object_get(token, "top_priority"));
    json_object_foreach (json_object_get(token, "quotas"), name, value)
        if (!json_is_null(value))
            json_object_set(limits, name, value);
    return format_pairs(arena, limits);
}

#define TOKEN_COLUMNS                                                                           \
    {"ID", "id", format_value}, {"NAME", "name", format_value}, {"ROLE", "role", format_value}, \
        {"PROJECT", "project", format_value}, {                                                 \
        "LIMITS", NULL, format_limits                                                           \
    }

static int read_lifetime(Cli *cli, const char *text, json_t *request) {
    static const char units[] = "smhdw";
    static const double seconds[] = {1, 60, 3600, 86400, 7 * 86400};
    char *end;
    double count = strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    if (!unit || !(count > 0) ||
        json_object_set_new(request, "expires_in", json_real(count * seconds[unit - units])) < 0)
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "--expires takes a time with its unit (s, m, h, d or w), such as 90d, and "
                         "not \"%s\"",
                         text);
    return 0;
}

/* Standard output gets only the token, so that a script can take it. */
static int create_token(Cli *cli, const char *name) {
    json_t *request = cli_keep(cli, json_pack("{s:o}", "name", json_text(name))), *token;
    const char *lifetime = options_text(&cli->options, OPT_EXPIRES);
    if (!cli_has(cli, OPT_ROLE))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "a token needs --role read, tune, native or admin");
    options_fill_request(&cli->options, request);
    int r = lifetime ? read_lifetime(cli, lifetime, request) : 0;
    if (r < 0 || (r = cli_connect(cli)) < 0 ||
        (r = cli_reply(cli, tunerd_create_token(cli->client, cli_dump(cli, request)), &token)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON)) {
        say_json(token);
        return 0;
    }
    say(stderr, STYLE_PLAIN, "Token %s has the role %s in the project %s. It is shown only now.\n",
        json_get_string(token, "id", "?"), json_get_string(token, "role", "?"),
        json_get_string(token, "project", "?"));
    say(stdout, STYLE_PLAIN, "%s\n", json_get_string(token, "token", ""));
    return 0;
}

/* A token that has leaked is at hand more often than its id, and must not travel in a path. */
static const char *id_in(Arena *arena, const char *text) {
    static const char prefix[] = "tunerd_";
    if (!starts_with(text, prefix))
        return text;
    text += strlen(prefix);
    return arena_strndup(arena, text, strcspn(text, "_"));
}

static int revoke_token(Cli *cli, const char *id) {
    json_t *token;
    int r = cli_connect(cli);
    if (r < 0 ||
        (r = cli_reply(cli, tunerd_revoke_token(cli->client, id_in(&cli->arena, id)), &token)) < 0)
        return r;
    if (cli_has(cli, OPT_JSON))
        say_json(token);
    else
        say(stdout, STYLE_PLAIN, "Token %s (%s) is revoked\n", json_get_string(token, "id", "?"),
            json_get_string(token, "name", "?"));
    return 0;
}

static int list_tokens(Cli *cli) {
    static const Column columns[] = {
        TOKEN_COLUMNS,
        {"STATE", "state", format_value},
        {"EXPIRES", "expires_at", format_value},
        {0},
    };
    return list_show(cli, tunerd_tokens, "tokens", columns);
}

static int show_token(Cli *cli) {
    static const Column columns[] = {TOKEN_COLUMNS, {"USAGE", "usage", format_pairs}, {0}};
    json_t *caller;
    int r = cli_connect(cli);
    if (r < 0 || (r = cli_reply(cli, tunerd_caller(cli->client), &caller)) < 0)
        return r;
    list_print(cli, cli_keep(cli, json_pack("{s:[O]}", "items", caller)), "tokens", columns);
    return 0;
}

int command_token(Cli *cli) {
    const char *action = cli->operand;
    const char *word = cli->options.operands.count > 2 ? cli->options.operands.items[2] : NULL;
    if (word && *word && streq(action, "create"))
        return create_token(cli, word);
    for (Option option = 0; option < OPT_COUNT; option++)
        if (cli_has(cli, option) && !(COMMON_OPTIONS >> option & 1) && !streq(action, "create"))
            return diag_fail(&cli->diag, ERROR_USAGE, "--%s is only for `token create`",
                             option_name(option));
    if (word && *word && streq(action, "revoke"))
        return revoke_token(cli, word);
    if (!word && streq(action, "list"))
        return list_tokens(cli);
    if (!word && streq(action, "show"))
        return show_token(cli);
    return diag_fail(&cli->diag, ERROR_USAGE,
                     "token takes `create NAME`, `revoke ID`, `list` or `show`\n"
                     "See `tunectl token --help`.");
}

int command_projects(Cli *cli) {
    static const Column columns[] = {
        {"PROJECT", "name", format_value},
        {"USAGE", "usage", format_pairs},
        {0},
    };
    return list_show(cli, tunerd_projects, "projects", columns);
}

int command_audit(Cli *cli) {
    static const Column columns[] = {
        {"AT", "at", format_value},
        {"TOKEN", "token", format_value},
        {"NAME", "name", format_value},
        {"PROJECT", "project", format_value},
        {"FROM", "address", format_value},
        {"ACTION", "action", format_value},
        {"SUBJECT", "subject", format_value},
        {"DETAIL", "detail", format_value},
        {0},
    };
    const Options *options = &cli->options;
    json_int_t wanted = json_integer_value(options->values[OPT_LAST]) ?: USUAL_ENTRIES;
    json_t *items = cli_keep(cli, json_array()), *page = NULL;
    int r = cli_connect(cli);
    while (r == 0 && wanted > 0 && (!page || json_get_given(page, "next"))) {
        r = tunerd_audit(
            cli->client, options_text(options, OPT_PROJECT), options_text(options, OPT_BY),
            wanted < INT32_MAX ? (unsigned)wanted : INT32_MAX, json_get_string(page, "next", NULL));
        if ((r = cli_reply(cli, r, &page)) == 0) {
            json_array_extend(items, json_object_get(page, "items"));
            wanted -= (json_int_t)json_array_size(json_object_get(page, "items")) ?: wanted;
        }
    }
    if (r == 0)
        list_print(cli, cli_keep(cli, json_pack("{s:O}", "items", items)), "audit entries",
                   columns);
    return r;
}
