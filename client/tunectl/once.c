/* The commands that take a kernel through one step: check, compile and run. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

int command_check(Cli *cli) {
    json_t *kernels, *kernel;
    int r = request_check(cli, &kernels);
    if (r < 0)
        return r;
    size_t i;
    json_array_foreach (kernels, i, kernel) {
        const json_t *size = json_object_get(kernel, "space_size");
        if (cli_has(cli, OPT_JSON))
            say_json(kernel);
        else
            say(stdout, STYLE_PLAIN, "%s: ok, %s configuration%s\n",
                json_get_string(kernel, "name", "?"), format_value(&cli->arena, size),
                json_integer_value(size) == 1 ? "" : "s");
    }
    return 0;
}

/* Leaves the blob that a document names in the client's reply. */
static int download(Cli *cli, const json_t *document) {
    return cli_reply(cli, tunerd_download(cli->client, json_get_string(document, "blob", "")),
                     NULL);
}

static int save_blob(Cli *cli, const json_t *document, const char *path) {
    int r = download(cli, document);
    size_t length;
    const char *bytes = tunerd_reply(cli->client, &length);
    return r < 0 ? r : file_write(path, bytes, length, &cli->diag);
}

static int print_code(Cli *cli, const json_t *compiled) {
    int r = download(cli, compiled);
    if (r < 0)
        return r;
    size_t length;
    const char *code = tunerd_reply(cli->client, &length);
    if (!isatty(STDOUT_FILENO))
        fwrite(code, 1, length, stdout);
    else if (strlen(code) == length)
        say(stdout, STYLE_PLAIN, "%s", code);
    else
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "object code is not for a terminal; give -o FILE, or --emit asm");
    return 0;
}

static void print_note(const json_t *document) {
    const char *note = json_get_string(document, "note", "");
    if (*note)
        say(stderr, STYLE_PLAIN, "note: %s\n", note);
}

int command_compile(Cli *cli) {
    const char *path = options_text(&cli->options, OPT_OUTPUT);
    if (path && streq(path, "-") && cli_has(cli, OPT_JSON))
        return diag_fail(&cli->diag, ERROR_USAGE, "--json and -o - both want standard output");
    json_t *kernel, *request, *compiled;
    int r = request_build(cli, &kernel, &request);
    if (r < 0 ||
        (r = cli_reply(cli, tunerd_compile(cli->client, cli_dump(cli, request)), &compiled)) < 0)
        return r;
    if (path && !streq(path, "-"))
        r = save_blob(cli, compiled, path);
    else if (!cli_has(cli, OPT_JSON))
        r = print_code(cli, compiled);
    if (r == 0 && cli_has(cli, OPT_JSON))
        say_json(compiled);
    else if (r == 0)
        print_note(compiled);
    return r;
}

static int name_outputs(Cli *cli, json_t *request) {
    json_t *names = json_array(), *path;
    json_auto_t *owners = json_object();
    json_object_set_new(request, "outputs", names);
    const char *name;
    json_object_foreach (cli->options.values[OPT_OUT], name, path) {
        const char *owner = json_get_string(owners, json_string_value(path), NULL);
        if (owner)
            return diag_fail(&cli->diag, ERROR_USAGE, "--out would write both %s and %s to %s",
                             owner, name, json_string_value(path));
        json_object_set_new_nocheck(owners, json_string_value(path), json_string(name));
        json_array_append_new(names, json_string(name));
    }
    return 0;
}

int command_run(Cli *cli) {
    json_t *kernel, *request, *run, *path;
    int r = request_build(cli, &kernel, &request);
    if (r < 0 || (r = name_outputs(cli, request)) < 0 ||
        (r = cli_reply(cli, tunerd_run(cli->client, cli_dump(cli, request)), &run)) < 0)
        return r;
    const char *name;
    json_object_foreach (cli->options.values[OPT_OUT], name, path) {
        const json_t *output = json_object_get(json_object_get(run, "outputs"), name);
        if ((r = save_blob(cli, output, json_string_value(path))) < 0)
            return r;
    }
    if (cli_has(cli, OPT_JSON)) {
        say_json(run);
        return 0;
    }
    /* Standard output stays free for `--out y=/dev/stdout`. */
    const char *config = format_pairs(&cli->arena, json_object_get(run, "config"));
    say(stderr, STYLE_PLAIN, "%s%s%s: %s\n", report_subject(&cli->arena, run),
        *config ? " with " : "", config,
        report_is_emulated(run) ? "done"
                                : format_ms(&cli->arena, json_get_number(run, "time_ms", 0)));
    print_note(run);
    return 0;
}
