/* The export command: results as a library, a lock and its artifacts, or a file for other tools. */
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "client/formats/csv.h"
#include "client/formats/lock.h"
#include "client/formats/peers.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/library.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

static const char *output_of(const Cli *cli) {
    const char *output = options_text(&cli->options, OPT_OUTPUT);
    return output && !streq(output, "-") ? output : NULL;
}

static bool wants(const Cli *cli, const char *format) {
    return streq(options_text(&cli->options, OPT_FORMAT), format);
}

/* Without a path, it goes to standard output. */
static int deliver(Cli *cli, const char *path, const Text *text) {
    if (path)
        return file_write(path, text->data, text->length, &cli->diag);
    fwrite(text->data, 1, text->length, stdout);
    return 0;
}

static void report_export(Cli *cli, const Selection *selection) {
    size_t count = json_array_size(selection->results), i;
    const char *output = output_of(cli);
    bool is_quiet = !output || starts_with(output, "/dev/"), has_emulated = false;
    json_t *result;
    json_array_foreach (selection->results, i, result) {
        has_emulated |= report_is_emulated(result);
        if (!is_quiet && cli_has(cli, OPT_JSON))
            say_json(result);
    }
    if (has_emulated)
        say(stderr, STYLE_PLAIN, "note: times from an emulated device say nothing of speed\n");
    if (!is_quiet && !cli_has(cli, OPT_JSON))
        say(stdout, STYLE_PLAIN, "Wrote %s%zu result%s to %s\n",
            wants(cli, "artifacts") ? "the artifacts of " : "", count, count == 1 ? "" : "s",
            output);
}

/* Other locks may share the folder, so nothing is removed from it. */
static int save_artifacts(Cli *cli, const Selection *selection, const char *folder) {
    int r = file_make_folders(folder, 0777, &cli->diag);
    for (size_t i = 0; r == 0 && i < json_array_size(selection->results); i++) {
        const char *sha256 =
            json_get_string(json_array_get(selection->results, i), "artifact", NULL);
        CLEANUP(text_done) Text present = {0};
        if (!sha256 || artifact_read(folder, sha256, &cli->diag, &present) == 0)
            continue;
        if ((!cli->client && (r = cli_connect(cli)) < 0) ||
            (r = cli_reply(cli, tunerd_download(cli->client, sha256), NULL)) < 0)
            break;
        size_t length;
        const char *code = tunerd_reply(cli->client, &length);
        r = file_write(arena_format(&cli->arena, "%s/%s", folder, sha256), code, length,
                       &cli->diag);
    }
    return r;
}

/* The artifacts come first, so that a lock never names one that is not there. */
static int export_lock(Cli *cli, Selection *selection) {
    CLEANUP(lock_done) Lock lock = {json_array(), json_array()};
    const json_t *previous = NULL;
    size_t i;
    json_t *result, *kernel;
    json_array_foreach (selection->results, i, result) {
        int r = selection_kernel(cli, selection, result, &kernel);
        if (r < 0)
            return r;
        if (kernel != previous)
            json_array_append_new(lock.kernels, lock_kernel(kernel));
        json_array_append_new(lock.results, lock_result(result));
        previous = kernel;
    }
    CLEANUP(text_done) Text text = {0};
    lock_print(&lock, &text);
    const char *folder = options_text(&cli->options, OPT_ARTIFACTS);
    int r = folder ? save_artifacts(cli, selection, folder) : 0;
    return r < 0 ? r : deliver(cli, output_of(cli), &text);
}

static int export_csv(Cli *cli, const Selection *selection) {
    CLEANUP(text_done) Text text = {0};
    csv_write(selection->results, &text);
    return deliver(cli, output_of(cli), &text);
}

/* A result from a lock has no job, and an old one may have outlived its trials. */
static int export_search(Cli *cli, Selection *selection, const json_t *result, const char *path) {
    json_t *kernel;
    int r = selection_kernel(cli, selection, result, &kernel);
    const char *job = json_get_string(result, "job", NULL);
    if (r < 0 ||
        (job && (r = cli_reply(cli, tunerd_trials(cli->client, job), NULL)) < 0 && r != -ENOENT))
        return r;
    json_auto_t *list = job && r == 0 ? json_loads(tunerd_reply(cli->client, NULL), 0, NULL) : NULL;
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(text_done) Text text = {0};
    Contest contest = contest_of(&arena, kernel, result, json_object_get(list, "items"));
    if (wants(cli, "t4"))
        t4_write(&contest, &text);
    else if ((r = kernel_tuner_write(&contest, &cli->diag, &text)) < 0)
        return r;
    return deliver(cli, path, &text);
}

static const char *file_for_result(Cli *cli, const json_t *result) {
    CLEANUP(freep) char *key = lock_key(result);
    const char *subject = report_subject(&cli->arena, result);
    return arena_format(&cli->arena, "%s.json", file_name_for(&cli->arena, subject, key));
}

static int export_searches(Cli *cli, Selection *selection) {
    const char *output = output_of(cli);
    size_t count = json_array_size(selection->results);
    struct stat status;
    if (!output || (output[strlen(output) - 1] != '/' &&
                    (stat(output, &status) < 0 || !S_ISDIR(status.st_mode)))) {
        if (count > 1)
            return diag_fail(
                &cli->diag, ERROR_USAGE,
                "a file of this format holds one search, and there are %zu; pick one "
                "with a kernel, --device and --shape, or write them all with -o FOLDER/",
                count);
        return export_search(cli, selection, json_array_get(selection->results, 0), output);
    }
    int r = file_make_folders(output, 0777, &cli->diag);
    for (size_t i = 0; r == 0 && i < count; i++) {
        const json_t *result = json_array_get(selection->results, i);
        r = export_search(cli, selection, result,
                          arena_format(&cli->arena, "%s/%s", output, file_for_result(cli, result)));
    }
    return r;
}

static const char *find_misuse(const Cli *cli) {
    const char *output = output_of(cli), *artifacts = options_text(&cli->options, OPT_ARTIFACTS);
    if (!cli_has(cli, OPT_FORMAT))
        return "export needs --format, and as a rule -o";
    if ((output && !*output) || (artifacts && !*artifacts))
        return "-o and --artifacts cannot be empty";
    bool is_library = wants(cli, "c");
    if (!output && (is_library || wants(cli, "artifacts")))
        return "this format needs -o FOLDER";
    if (is_library && cli_has(cli, OPT_LOCK) && !artifacts)
        return "a library from a lock needs --artifacts FOLDER";
    if (is_library && !cli_has(cli, OPT_LOCK) && !cli->operand)
        return "export --format c needs its FILE_OR_NAME, or --lock";
    if (artifacts && !is_library && !wants(cli, "lock"))
        return "--artifacts goes with --format c or --format lock";
    return cli_has(cli, OPT_FUNCTION) && !is_library ? "--function goes with --format c" : NULL;
}

int command_export(Cli *cli) {
    const char *misuse = find_misuse(cli);
    if (misuse)
        return diag_fail(&cli->diag, ERROR_USAGE, "%s", misuse);
    Selection selection;
    int r = selection_read(cli, wants(cli, "c"), &selection);
    if (r < 0 || ((wants(cli, "c") || wants(cli, "artifacts")) &&
                  (r = selection_drop_codeless(cli, &selection)) < 0))
        return r;
    if (wants(cli, "c"))
        return libraries_export(cli, &selection);
    if (!cli_has(cli, OPT_LOCK) && (wants(cli, "lock") || wants(cli, "artifacts")))
        selection_drop_outdated(cli, &selection);
    r = wants(cli, "lock")        ? export_lock(cli, &selection)
        : wants(cli, "artifacts") ? save_artifacts(cli, &selection, output_of(cli))
        : wants(cli, "csv")       ? export_csv(cli, &selection)
                                  : export_searches(cli, &selection);
    if (r == 0)
        report_export(cli, &selection);
    return r;
}
