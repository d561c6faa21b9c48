/* The export command: fetches a kernel's results and artifacts, and writes them out as a library.
 */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "client/export/c_library.h"
#include "client/export/c_names.h"
#include "client/tunectl/commands.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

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
        if (streq(json_get_string(device, "id", ""), wanted ? wanted : "cpu"))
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
                         cli_has(cli, OPT_SHAPE) || cli_has(cli, OPT_WORKLOAD) ? "such " : "",
                         json_get_string(kernel, "name", cli->operand), class);
    *ret_results = selected;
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

static int check_replaceable(Cli *cli, const char *path) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[sizeof C_LIBRARY_MARK] = {0};
    if (fd < 0 || read(fd, start, sizeof start - 1) <= 0 || streq(start, C_LIBRARY_MARK))
        return 0;
    return diag_fail(&cli->diag, -EEXIST,
                     "%s was not made by an export, so it is left alone; choose another folder",
                     path);
}

static int write_file(Cli *cli, const LibraryFile *file) {
    const char *path = path_in_folder(cli, file->name);
    if (file->text)
        return file_write(path, file->text, strlen(file->text), &cli->diag);
    int r = cli_reply(cli, tunerd_download(cli->client, file->artifact), NULL);
    size_t length;
    const char *code = tunerd_reply(cli->client, &length);
    return r < 0 ? r : file_write(path, code, length, &cli->diag);
}

static int remove_old_objects(Cli *cli, const char *function, const LibraryFiles *files) {
    DIR *folder = opendir(path_in_folder(cli, ""));
    int r = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool old = c_library_owns_object(function, entry->d_name);
        vec_each (file, files)
            old &= !streq(file->name, entry->d_name);
        const char *path = old ? path_in_folder(cli, entry->d_name) : NULL;
        if (path && unlink(path) < 0 && errno != ENOENT)
            r = diag_fail(&cli->diag, -errno, "cannot remove %s: %s", path, strerror(errno));
    }
    if (folder)
        closedir(folder);
    return r;
}

/* New objects come first and old ones go last, so the folder builds at every moment between. */
static int write_library(Cli *cli, const char *function, const LibraryFiles *files) {
    int r = file_make_folders(options_text(&cli->options, OPT_OUTPUT), 0777, &cli->diag);
    vec_each (file, files)
        if (r == 0 && file->text)
            r = check_replaceable(cli, path_in_folder(cli, file->name));
    vec_each (file, files)
        if (r == 0)
            r = write_file(cli, file);
    return r < 0 ? r : remove_old_objects(cli, function, files);
}

static void print_library(Cli *cli, const Variants *variants, const char *function) {
    if (cli_has(cli, OPT_JSON)) {
        vec_each (variant, &variants->all)
            say_json(variant->result);
        return;
    }
    const char *folder = options_text(&cli->options, OPT_OUTPUT);
    say(stdout, STYLE_PLAIN,
        "%s/%s.h declares %s(), from %d result%s on %s. To build it:\n"
        "  cc -O2 -fopenmp -fPIC -shared %s/*.c %s/*.o -lm -o lib%s.so\n",
        folder, function, function, variants->all.count, variants->all.count == 1 ? "" : "s",
        variants->device, folder, folder, function);
}

int command_export(Cli *cli) {
    const char *folder = options_text(&cli->options, OPT_OUTPUT), *function;
    if (!cli_has(cli, OPT_FORMAT) || !folder || !*folder)
        return diag_fail(&cli->diag, ERROR_USAGE, "export needs --format c and -o FOLDER");
    json_t *results;
    Variants variants;
    int r = fetch_results(cli, &results);
    if (r < 0 || (r = variants_read(&cli->arena, results, &cli->diag, &variants)) < 0 ||
        (r = name_function(cli, variants.name, &function)) < 0)
        return r;
    LibraryFiles files = c_library_generate(&cli->arena, &variants, function);
    r = write_library(cli, function, &files);
    if (r == 0)
        print_library(cli, &variants, function);
    return r;
}
