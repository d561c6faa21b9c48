/* The export command: fetches a kernel's results and artifacts, and writes them out as a library.
 */
#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "client/export/c_library.h"
#include "client/export/c_names.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/report.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

enum { SOURCE_BYTES = 64 << 20 };

/* A class that the daemon has no device of can still have results. */
static int find_class(Cli *cli, const char **ret_class) {
    json_t *devices, *device;
    int r = cli_reply(cli, tunerd_devices(cli->client), &devices);
    if (r < 0)
        return r;
    const char *wanted = options_text(&cli->options, OPT_DEVICE);
    *ret_class = wanted;
    size_t i;
    json_array_foreach (json_object_get(devices, "items"), i, device) {
        if (wanted ? streq(json_get_string(device, "id", ""), wanted)
                   : json_get_bool(device, "default", false))
            *ret_class = json_get_string(device, "class", NULL);
    }
    return *ret_class ? 0
                      : diag_fail(&cli->diag, ERROR_USAGE,
                                  "the daemon has no device; name a class with --device");
}

static bool is_selected(const Cli *cli, const json_t *result) {
    const char *workload = options_text(&cli->options, OPT_WORKLOAD), *name;
    json_t *value;
    json_object_foreach (cli->options.values[OPT_SHAPE], name, value)
        if (!json_equal(value, json_object_get(json_object_get(result, "shape"), name)))
            return false;
    json_object_foreach (cli->options.values[OPT_TYPE], name, value)
        if (strcasecmp(json_string_value(value),
                       json_get_string(json_object_get(result, "types"), name, "")) != 0)
            return false;
    return !workload || streq(workload, json_get_string(result, "workload", ""));
}

static int fetch_results(Cli *cli, json_t **ret_results) {
    json_t *kernel, *list, *result;
    const char *class;
    int r = request_kernel_or_name(cli, &kernel);
    if (r < 0 || (r = find_class(cli, &class)) < 0)
        return r;
    r = tunerd_results(cli->client, json_get_string(kernel, "id", ""), class);
    if ((r = cli_reply(cli, r, &list)) < 0 && r != -ENOENT)
        return r;
    json_t *selected = cli_keep(cli, json_array());
    size_t i;
    json_array_foreach (r == 0 ? json_object_get(list, "items") : NULL, i, result)
        if (is_selected(cli, result))
            json_array_append(selected, result);
    if (json_array_size(selected) == 0)
        return diag_fail(&cli->diag, ERROR_MISS,
                         "the cache has no %sresult for %s on %s; `tunectl tune` makes one",
                         cli_has(cli, OPT_SHAPE) || cli_has(cli, OPT_TYPE) ||
                                 cli_has(cli, OPT_WORKLOAD)
                             ? "such "
                             : "",
                         json_get_string(kernel, "name", cli->operand), class);
    *ret_results = selected;
    return 0;
}

static int fetch_code(Cli *cli, Variants *variants, Variant *variant) {
    for (const Variant *earlier = variants->all.items; earlier < variant; earlier++) {
        if (streq(earlier->artifact, variant->artifact)) {
            variant->code = earlier->code;
            variant->code_bytes = earlier->code_bytes;
            return 0;
        }
    }
    int r = cli_reply(cli, tunerd_download(cli->client, variant->artifact), NULL);
    if (r < 0)
        return r;
    const char *code = tunerd_reply(cli->client, &variant->code_bytes);
    variant->code = arena_copy(&cli->arena, code, variant->code_bytes);
    return 0;
}

static int name_function(Cli *cli, const char *kernel, const char **ret_function) {
    const char *function = options_text(&cli->options, OPT_FUNCTION);
    if (!function && c_name_is_taken(kernel)) {
        function = arena_format(&cli->arena, "kernel_%s", kernel);
        say(stderr, STYLE_PLAIN,
            "note: C already uses the name %s, so the function is %s; --function sets another\n",
            kernel, function);
    }
    *ret_function = function ? function : kernel;
    if (!c_is_identifier(*ret_function) || c_name_is_taken(*ret_function))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "a C function cannot be called \"%s\"; pick a name with --function",
                         *ret_function);
    return 0;
}

static const char *path_in_folder(Cli *cli, const char *name) {
    return arena_format(&cli->arena, "%s/%s", options_text(&cli->options, OPT_OUTPUT), name);
}

/* As much of the file as can be read, which is "" if it is missing. */
static const char *read_source(Cli *cli, const char *name) {
    CLEANUP(text_done) Text text = {0};
    file_read(path_in_folder(cli, name), SOURCE_BYTES, &cli->diag, &text);
    return arena_strdup(&cli->arena, text_string(&text));
}

static int check_replaceable(Cli *cli, const char *name) {
    const char *old = read_source(cli, name);
    if (!*old || starts_with(old, C_LIBRARY_MARK))
        return 0;
    return diag_fail(&cli->diag, -EEXIST,
                     "%s was not made by an export, so it is left alone; choose another folder",
                     path_in_folder(cli, name));
}

typedef VEC(const char *) Strings;

static Strings list_folder(Cli *cli, const char *pattern) {
    Strings names = {0};
    DIR *folder = opendir(path_in_folder(cli, ""));
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            vec_push(&cli->arena, &names, arena_strdup(&cli->arena, entry->d_name));
    closedir(folder);
    return names;
}

/* Removes the objects that a replaced source needed, and that no source in the folder needs now. */
static int remove_old_objects(Cli *cli, const char *replaced) {
    Strings sources = list_folder(cli, "*.c"), objects = list_folder(cli, "*.o");
    vec_each (source, &sources)
        *source = read_source(cli, *source);
    vec_each (object, &objects) {
        bool unused = c_library_needs(replaced, *object);
        vec_each (source, &sources)
            unused = unused && !c_library_needs(*source, *object);
        const char *path = path_in_folder(cli, *object);
        if (unused && unlink(path) < 0 && errno != ENOENT)
            return diag_fail(&cli->diag, -errno, "cannot remove %s: %s", path, strerror(errno));
    }
    return 0;
}

/* New objects come first and old ones go last, so the folder builds at every moment between. */
static int write_library(Cli *cli, const char *function, const LibraryFiles *files) {
    const char *replaced = read_source(cli, arena_format(&cli->arena, "%s.c", function));
    int r = file_make_folders(options_text(&cli->options, OPT_OUTPUT), 0777, &cli->diag);
    vec_each (file, files)
        if (r == 0 && file->is_source)
            r = check_replaceable(cli, file->name);
    vec_each (file, files)
        if (r == 0)
            r = file_write(path_in_folder(cli, file->name), file->bytes, file->length, &cli->diag);
    return r < 0 ? r : remove_old_objects(cli, replaced);
}

static void print_library(Cli *cli, const Variants *variants, const char *function) {
    if (report_is_emulated(variants->all.items->result))
        say(stderr, STYLE_PLAIN,
            "note: the device is emulated, so these variants were not chosen by measured speed\n");
    if (cli_has(cli, OPT_JSON)) {
        vec_each (variant, &variants->all)
            say_json(variant->result);
        return;
    }
    const char *folder = options_text(&cli->options, OPT_OUTPUT);
    say(stdout, STYLE_PLAIN, "%s/%s.h declares %s(), from %d result%s on %s. To build it:\n  %s\n",
        folder, function, function, variants->all.count, variants->all.count == 1 ? "" : "s",
        variants->device, c_library_command(&cli->arena, variants, folder, function));
}

int command_export(Cli *cli) {
    const char *folder = options_text(&cli->options, OPT_OUTPUT), *function;
    if (!cli_has(cli, OPT_FORMAT) || !folder || !*folder)
        return diag_fail(&cli->diag, ERROR_USAGE, "export needs --format c and -o FOLDER");
    json_t *results;
    Variants variants;
    int r = fetch_results(cli, &results);
    if (r < 0 || (r = variants_read(&cli->arena, results, &cli->diag, &variants)) < 0 ||
        (r = name_function(cli,
                           json_get_string(variants.all.items->result, "export", variants.name),
                           &function)) < 0)
        return r;
    vec_each (variant, &variants.all)
        if ((r = fetch_code(cli, &variants, variant)) < 0)
            return r;
    LibraryFiles files = c_library_generate(&cli->arena, &variants, function);
    r = write_library(cli, function, &files);
    if (r == 0)
        print_library(cli, &variants, function);
    return r;
}
