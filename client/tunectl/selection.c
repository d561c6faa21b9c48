#include "client/tunectl/selection.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/json.h"
#include "client/formats/lock.h"
#include "client/tunectl/request.h"
#include "client/tunectl/terminal.h"

static bool has_all(const json_t *object, json_t *wanted) {
    const char *name;
    json_t *value;
    json_object_foreach (wanted, name, value)
        if (!json_equal(value, json_object_get(object, name)))
            return false;
    return true;
}

static bool has_text(const Cli *cli, Option option, const json_t *result, const char *member) {
    const char *wanted = options_text(&cli->options, option);
    return !wanted || streq(wanted, json_get_string(result, member, ""));
}

static bool is_selected(const Cli *cli, const json_t *result) {
    const char *name;
    json_t *value;
    json_object_foreach (cli->options.values[OPT_TYPE], name, value)
        if (strcasecmp(json_string_value(value),
                       json_get_string(json_object_get(result, "types"), name, "")) != 0)
            return false;
    return has_all(json_object_get(result, "shape"), cli->options.values[OPT_SHAPE]) &&
           has_all(json_object_get(result, "pin"), cli->options.values[OPT_PIN]) &&
           has_text(cli, OPT_WORKLOAD, result, "workload") &&
           has_text(cli, OPT_CACHE, result, "cache");
}

/* Where the results come from, and how a message names what was asked of it. */
typedef struct Origin {
    json_t *results;
    const char *kernel, *device;
} Origin;

/* With no daemon to ask, `cpu`, `cuda` and `hip` stand for every class of their kind. */
static bool is_on_device(const json_t *result, const char *device) {
    static const char *const kinds[][2] = {{"cpu", "x86-64"}, {"cuda", "sm_"}, {"hip", "gfx"}};
    const char *target = json_get_string(json_object_get(result, "plan"), "target", "");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (streq(device, kinds[i][0]) && starts_with(target, kinds[i][1]))
            return true;
    return streq(device, json_get_string(result, "device", ""));
}

static int read_lock(Cli *cli, Origin *origin, Selection *selection) {
    CLEANUP(lock_done) Lock lock = {0};
    int r = lock_read(options_text(&cli->options, OPT_LOCK), &cli->diag, &lock);
    if (r < 0)
        return r == -ENOENT ? ERROR_USAGE : r;
    size_t i;
    json_t *kernel, *result;
    json_array_foreach (lock.kernels, i, kernel)
        json_object_set(selection->kernels, json_get_string(kernel, "id", ""), kernel);
    origin->results = cli_keep(cli, json_array());
    json_array_foreach (lock.results, i, result)
        if ((!origin->kernel || streq(origin->kernel, json_get_string(result, "name", "")) ||
             streq(origin->kernel, json_get_string(result, "kernel", ""))) &&
            (!origin->device || is_on_device(result, origin->device)))
            json_array_append(origin->results, result);
    return 0;
}

/* A class that the daemon has no device of can still have results. */
static int find_class(Cli *cli, const json_t *kernel, Origin *origin) {
    json_t *devices, *device;
    json_t *named = NULL;
    const char *id = json_get_string(kernel, "id", origin->kernel);
    if (id && !origin->device && !json_get_given(kernel, "language") &&
        tunerd_kernel(cli->client, id) == 0 && cli_reply(cli, 0, &named) == 0)
        kernel = named;
    int r = cli_reply(cli, tunerd_devices(cli->client), &devices);
    if (r < 0)
        return r;
    const char *wanted = origin->device;
    size_t i;
    json_array_foreach (json_object_get(devices, wanted ? "items" : "classes"), i, device) {
        if (wanted ? streq(json_get_string(device, "id", ""), wanted)
                   : device_runs(device, kernel) &&
                         (!origin->device || json_get_bool(device, "default", false)))
            origin->device = json_get_string(device, "class", NULL);
    }
    return origin->device ? 0
                          : diag_fail(&cli->diag, ERROR_USAGE,
                                      "the daemon has no device; name a class with --device");
}

static int read_daemon(Cli *cli, bool wants_one_class, Origin *origin) {
    json_t *kernel = NULL, *list = NULL;
    int r = cli->operand ? request_kernel_or_name(cli, &kernel) : cli_connect(cli);
    if (r < 0 || (wants_one_class && (r = find_class(cli, kernel, origin)) < 0))
        return r;
    r = tunerd_results(cli->client, json_get_string(kernel, "id", origin->kernel), origin->device);
    if ((r = cli_reply(cli, r, &list)) < 0 && r != -ENOENT)
        return r;
    origin->kernel = json_get_string(kernel, "name", origin->kernel);
    origin->results = json_object_get(list, "items");
    return 0;
}

int selection_read(Cli *cli, bool wants_one_class, Selection *ret_selection) {
    Selection selection = {cli_keep(cli, json_array()), cli_keep(cli, json_object())};
    Origin origin = {.kernel =
                         cli->operand ? cli->operand : options_text(&cli->options, OPT_KERNEL),
                     .device = options_text(&cli->options, OPT_DEVICE)};
    bool is_locked = cli_has(cli, OPT_LOCK);
    int r = is_locked ? read_lock(cli, &origin, &selection)
                      : read_daemon(cli, wants_one_class, &origin);
    if (r < 0)
        return r;
    size_t i;
    json_t *result;
    json_array_foreach (origin.results, i, result)
        if (is_selected(cli, result))
            json_array_append(selection.results, result);
    if (json_array_size(selection.results) == 0)
        return diag_fail(
            &cli->diag, ERROR_MISS, "the %s has no %sresult%s%s%s%s; %s",
            is_locked ? "lock" : "cache", json_array_size(origin.results) ? "such " : "",
            origin.kernel ? " for " : "", origin.kernel ? origin.kernel : "",
            origin.device ? " on " : "", origin.device ? origin.device : "",
            is_locked ? "it knows a kernel by its name or id, and a device by its class"
                      : "`tunectl tune` makes one");
    lock_sort(selection.results);
    *ret_selection = selection;
    return 0;
}

/* Takes the results that stay, and says why the others go. */
static void narrow(Selection *selection, json_t *kept, const char *why) {
    size_t dropped = json_array_size(selection->results) - json_array_size(kept);
    if (dropped > 0)
        say(stderr, STYLE_PLAIN, "note: %zu result%s left out: %s\n", dropped,
            dropped == 1 ? " is" : "s are", why);
    selection->results = kept;
}

static const char *name_and_class(Cli *cli, const json_t *result) {
    return arena_format(&cli->arena, "%s %s", json_get_string(result, "name", ""),
                        json_get_string(result, "device", ""));
}

void selection_drop_outdated(Cli *cli, Selection *selection) {
    json_auto_t *newest = json_object();
    json_t *kept = cli_keep(cli, json_array()), *result;
    size_t i;
    json_array_foreach (selection->results, i, result) {
        const char *key = name_and_class(cli, result);
        if (json_get_given(result, "artifact") &&
            json_get_int(result, "revision", 0) >
                json_get_int(json_object_get(newest, key), "revision", -1))
            json_object_set(newest, key, result);
    }
    json_array_foreach (selection->results, i, result) {
        const json_t *last = json_object_get(newest, name_and_class(cli, result));
        if (!json_get_given(result, "artifact") ||
            json_equal(json_object_get(last, "kernel"), json_object_get(result, "kernel")))
            json_array_append(kept, result);
    }
    narrow(selection, kept, "another kernel of the same name was tuned later on the same class");
}

int selection_drop_codeless(Cli *cli, Selection *selection) {
    json_t *kept = cli_keep(cli, json_array()), *result;
    size_t i;
    json_array_foreach (selection->results, i, result)
        if (json_get_string(result, "artifact", NULL))
            json_array_append(kept, result);
    static const char why[] = "what was imported, or measured by a client, has no code";
    if (json_array_size(kept) == 0)
        return diag_fail(&cli->diag, ERROR_MISS,
                         "no result has an artifact: %s; `tunectl tune` makes one that has", why);
    narrow(selection, kept, why);
    return 0;
}

int selection_kernel(Cli *cli, Selection *selection, const json_t *result, json_t **ret_kernel) {
    const char *id = json_get_string(result, "kernel", "");
    json_t *kernel = json_object_get(selection->kernels, id);
    if (!kernel) {
        if (!is_digest(id))
            return diag_fail(&cli->diag, -EBADMSG, "a result does not name its kernel");
        int r = cli_reply(cli, tunerd_kernel(cli->client, id), &kernel);
        if (r < 0)
            return r;
        json_object_set(selection->kernels, id, kernel);
    }
    *ret_kernel = kernel;
    return 0;
}

const char *file_name_for(Arena *arena, const char *text, const char *identity) {
    enum { MOST_BYTES = 160 };
    char *name = arena_format(arena, "%.*s", MOST_BYTES, text);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("._-", *at)))
            *at = '_';
    if (*name && streq(name, identity))
        return name;
    return arena_format(arena, "%s-%.8s", name, hash_bytes(identity, strlen(identity)).hex);
}
