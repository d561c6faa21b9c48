/* The commands that take a kernel through one step: check, compile and run. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/targets.h"
#include "client/tunectl/terminal.h"

int command_check(Cli *cli) {
    json_t *kernels, *kernel;
    int r = request_check(cli, true, &kernels);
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

/* FOLDER/KERNEL.TARGET.EXTENSION; a `:` or a `/` in the target becomes `_`. */
static const char *path_for_target(Cli *cli, const char *folder, const json_t *compiled,
                                   const char *asked) {
    const char *emit = json_get_string(compiled, "emit", "");
    const char *target = json_get_string(compiled, "target", "");
    bool is_nvidia = starts_with(target, "sm_"), is_amd = starts_with(target, "gfx");
    const char *extension = streq(emit, "ir")     ? "ir"
                            : streq(emit, "llvm") ? "ll"
                            : is_nvidia           ? "ptx"
                            : streq(emit, "asm")  ? "s"
                            : is_amd              ? "hsaco"
                                                  : "o";
    char *name = arena_format(&cli->arena, "%s.%s.%s", json_get_string(compiled, "name", "kernel"),
                              asked, extension);
    for (char *at = name; (at = strpbrk(at, ":/"));)
        *at = '_';
    return arena_format(&cli->arena, "%s/%s", folder, name);
}

static int deliver_code(Cli *cli, const json_t *compiled, const char *path) {
    int r = 0;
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

/* Nothing is written unless every target compiles. */
static int compile_for_each(Cli *cli, json_t *request, const json_t *targets, const char *folder) {
    json_t *replies = cli_keep(cli, json_array()), *target, *compiled;
    size_t i;
    json_array_foreach (targets, i, target) {
        json_object_set(request, "target", target);
        int r = cli_reply(cli, tunerd_compile(cli->client, cli_dump(cli, request)), &compiled);
        if (r < 0)
            return diag_fail(&cli->diag, r, "for %s: %s", json_string_value(target),
                             diag_message(&cli->diag));
        json_array_append(replies, compiled);
    }
    int r = folder ? file_make_folders(folder, 0777, &cli->diag) : 0;
    for (i = 0; r == 0 && i < json_array_size(replies); i++) {
        compiled = json_array_get(replies, i);
        const char *asked = json_string_value(json_array_get(targets, i));
        const char *path = folder ? path_for_target(cli, folder, compiled, asked) : NULL;
        r = deliver_code(cli, compiled, path);
        if (r == 0 && !cli_has(cli, OPT_JSON))
            say(stdout, STYLE_PLAIN, "%s\n", path);
    }
    return r;
}

/* With --targets and no --target, it is all of the file's records. */
static int choose_targets(Cli *cli, json_t *request, const json_t **targets) {
    json_t *text, *records, *record, *symbols = cli_keep(cli, json_array());
    int r = targets_read(cli, &text, &records);
    if (r < 0)
        return r;
    json_object_set(request, "targets", text);
    size_t i;
    json_array_foreach (records, i, record)
        json_array_append(symbols, json_object_get(record, "record"));
    *targets = *targets ? *targets : symbols;
    return 0;
}

static int check_destination(Cli *cli, const char *path, const json_t *targets) {
    bool to_stdout = path && streq(path, "-");
    if (to_stdout && cli_has(cli, OPT_JSON))
        return diag_fail(&cli->diag, ERROR_USAGE, "--json and -o - both want standard output");
    if (json_array_size(targets) > 1 && (to_stdout || (!path && !cli_has(cli, OPT_JSON))))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "several targets need -o FOLDER, which gets a file for each");
    return 0;
}

int command_compile(Cli *cli) {
    const char *path = options_text(&cli->options, OPT_OUTPUT);
    const json_t *targets = cli->options.values[OPT_TARGET];
    json_t *kernel, *request, *compiled;
    int r = check_destination(cli, path, targets);
    if (r < 0 || (r = request_build(cli, &kernel, &request)) < 0)
        return r;
    if (cli_has(cli, OPT_TARGETS) && ((r = choose_targets(cli, request, &targets)) < 0 ||
                                      (r = check_destination(cli, path, targets)) < 0))
        return r;
    if (json_array_size(targets) > 1)
        return compile_for_each(cli, request, targets, path);
    if (targets)
        json_object_set(request, "target", json_array_get(targets, 0));
    r = cli_reply(cli, tunerd_compile(cli->client, cli_dump(cli, request)), &compiled);
    return r < 0 ? r : deliver_code(cli, compiled, path);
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

/* The last reply is a run, or the problem of one that failed. */
static void show_printed(Cli *cli) {
    size_t length;
    const char *reply = tunerd_reply(cli->client, &length), *name;
    json_auto_t *document = json_loadb(reply, length, 0, NULL);
    FILE *stream = cli_has(cli, OPT_JSON) ? stderr : stdout;
    json_t *path;
    json_object_foreach (cli->options.values[OPT_OUT], name, path)
        stream = starts_with(json_string_value(path), "/dev/") ? stderr : stream;
    if (!cli_has(cli, OPT_JSON) || json_object_get(document, "detail"))
        say(stream, STYLE_PLAIN, "%s", json_get_string(document, "printed", ""));
}

int command_run(Cli *cli) {
    json_t *kernel, *request, *run, *path;
    int r = request_build(cli, &kernel, &request);
    if (r < 0 || (r = name_outputs(cli, request)) < 0)
        return r;
    r = cli_reply(cli, tunerd_run(cli->client, cli_dump(cli, request)), &run);
    show_printed(cli);
    if (r < 0)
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
