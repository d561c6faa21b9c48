#include "client/tunectl/library.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "client/export/c_library.h"
#include "client/export/c_names.h"
#include "client/formats/lock.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum { SOURCE_BYTES = 64 << 20 };

/* One kernel's results on one class, as a function in a folder. */
typedef struct Library {
    json_t *results;
    Variants variants;
    const char *folder, *function;
    LibraryFiles files;
} Library;

typedef VEC(Library) Libraries;

static int fetch_code(Cli *cli, Variants *variants, Variant *variant) {
    for (const Variant *earlier = variants->all.items; earlier < variant; earlier++) {
        if (streq(earlier->artifact, variant->artifact)) {
            variant->code = earlier->code;
            variant->code_bytes = earlier->code_bytes;
            return 0;
        }
    }
    const char *folder = options_text(&cli->options, OPT_ARTIFACTS);
    CLEANUP(text_done) Text read = {0};
    int r = folder ? artifact_read(folder, variant->artifact, &cli->diag, &read)
                   : cli_reply(cli, tunerd_download(cli->client, variant->artifact), NULL);
    if (r < 0)
        return r;
    variant->code_bytes = read.length;
    const char *code =
        folder ? text_string(&read) : tunerd_reply(cli->client, &variant->code_bytes);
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

static const char *path_in_folder(Cli *cli, const Library *library, const char *name) {
    return arena_format(&cli->arena, "%s/%s", library->folder, name);
}

/* As much of the file as can be read, which is "" if it is missing. */
static const char *read_source(Cli *cli, const Library *library, const char *name) {
    CLEANUP(text_done) Text text = {0};
    file_read(path_in_folder(cli, library, name), SOURCE_BYTES, &cli->diag, &text);
    return arena_strdup(&cli->arena, text_string(&text));
}

static int check_replaceable(Cli *cli, const Library *library, const char *name) {
    const char *old = read_source(cli, library, name);
    if (!*old || starts_with(old, C_LIBRARY_MARK))
        return 0;
    return diag_fail(&cli->diag, -EEXIST,
                     "%s was not made by an export, so it is left alone; choose another folder",
                     path_in_folder(cli, library, name));
}

typedef VEC(const char *) Strings;

static Strings list_folder(Cli *cli, const Library *library, const char *pattern) {
    Strings names = {0};
    DIR *folder = opendir(path_in_folder(cli, library, ""));
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            vec_push(&cli->arena, &names, arena_strdup(&cli->arena, entry->d_name));
    closedir(folder);
    return names;
}

/* Removes the objects that a replaced source needed, and that no source in the folder needs now. */
static int remove_old_objects(Cli *cli, const Library *library, const char *replaced) {
    Strings sources = list_folder(cli, library, "*.c"), objects = list_folder(cli, library, "*.o");
    vec_each (source, &sources)
        *source = read_source(cli, library, *source);
    vec_each (object, &objects) {
        bool unused = c_library_needs(replaced, *object);
        vec_each (source, &sources)
            unused = unused && !c_library_needs(*source, *object);
        const char *path = path_in_folder(cli, library, *object);
        if (unused && unlink(path) < 0 && errno != ENOENT)
            return diag_fail(&cli->diag, -errno, "cannot remove %s: %s", path, strerror(errno));
    }
    return 0;
}

/* New objects come first and old ones go last, so the folder builds at every moment between. */
static int write_library(Cli *cli, const Library *library) {
    const char *replaced =
        read_source(cli, library, arena_format(&cli->arena, "%s.c", library->function));
    int r = file_make_folders(library->folder, 0777, &cli->diag);
    vec_each (file, &library->files)
        if (r == 0)
            r = file_write(path_in_folder(cli, library, file->name), file->bytes, file->length,
                           &cli->diag);
    return r < 0 ? r : remove_old_objects(cli, library, replaced);
}

static void print_library(Cli *cli, const Library *library) {
    const Variants *variants = &library->variants;
    if (report_is_emulated(variants->all.items->result))
        say(stderr, STYLE_PLAIN,
            "note: the device is emulated, so these variants were not chosen by measured speed\n");
    if (cli_has(cli, OPT_JSON)) {
        vec_each (variant, &variants->all)
            say_json(variant->result);
        return;
    }
    const char *folder = library->folder, *function = library->function;
    say(stdout, STYLE_PLAIN, "%s/%s.h declares %s(), from %d result%s on %s. To build it:\n  %s\n",
        folder, function, function, variants->all.count, variants->all.count == 1 ? "" : "s",
        variants->device, c_library_command(&cli->arena, variants, folder, function));
}

static bool agree(const json_t *a, const json_t *b, const char *member) {
    return json_equal(json_object_get(a, member), json_object_get(b, member));
}

/* In a lock's order, the results of one kernel on one class are neighbours. */
static Libraries group_results(Cli *cli, const json_t *results) {
    Libraries libraries = {0};
    bool has_several_classes = false;
    const json_t *previous = NULL;
    size_t i;
    json_t *result, *group = NULL;
    json_array_foreach (results, i, result) {
        has_several_classes |= previous && !agree(result, previous, "device");
        if (!agree(result, previous, "device") || !agree(result, previous, "kernel")) {
            group = cli_keep(cli, json_array());
            vec_push(&cli->arena, &libraries, {.results = group});
        }
        json_array_append(group, result);
        previous = result;
    }
    const char *output = options_text(&cli->options, OPT_OUTPUT);
    vec_each (library, &libraries) {
        const char *class = json_get_string(json_array_get(library->results, 0), "device", "");
        library->folder = has_several_classes
                              ? arena_format(&cli->arena, "%s/%s", output,
                                             file_name_for(&cli->arena, class, class))
                              : output;
    }
    return libraries;
}

static int generate(Cli *cli, const Libraries *libraries, Library *library) {
    Variants *variants = &library->variants;
    int r = variants_read(&cli->arena, library->results, &cli->diag, variants);
    if (r < 0 || (r = name_function(
                      cli, json_get_string(variants->all.items->result, "export", variants->name),
                      &library->function)) < 0)
        return r;
    for (const Library *earlier = libraries->items; earlier < library; earlier++)
        if (streq(earlier->folder, library->folder) && streq(earlier->function, library->function))
            return diag_fail(
                &cli->diag, ERROR_USAGE,
                "the kernels %s and %s would both be the function %s; name one of them",
                earlier->variants.kernel, variants->kernel, library->function);
    vec_each (variant, &variants->all)
        if ((r = fetch_code(cli, variants, variant)) < 0)
            return r;
    library->files = c_library_generate(&cli->arena, variants, library->function);
    vec_each (file, &library->files)
        if (r == 0 && file->is_source)
            r = check_replaceable(cli, library, file->name);
    return r;
}

int libraries_export(Cli *cli, const Selection *selection) {
    Libraries libraries = group_results(cli, selection->results);
    int r = 0;
    vec_each (library, &libraries)
        if ((r = generate(cli, &libraries, library)) < 0)
            return r;
    vec_each (library, &libraries) {
        if ((r = write_library(cli, library)) < 0)
            return r;
        print_library(cli, library);
    }
    return 0;
}
