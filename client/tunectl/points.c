/* The points of a sweep.
 * A name *varies* if it is a column of --shapes, or if --shape gives it several values. A --shape
 * with such a name is a shape of its own, and any other is a part of every shape. */
#include "base/elem.h"
#include "base/file.h"
#include "base/json.h"
#include "client/tunectl/shapes.h"
#include "client/tunectl/sweep.h"
#include "client/tunectl/terminal.h"

typedef VEC(ShapeName) ShapeNames;

static bool mentions(const json_t *formulas, const char *name) {
    bool found = json_is_string(formulas) && streq(json_string_value(formulas), name);
    for (size_t i = 0; i < json_array_size(formulas); i++)
        found |= mentions(json_array_get(formulas, i), name);
    return found;
}

static bool is_extent(const json_t *kernel, const char *constant) {
    size_t i;
    json_t *param;
    json_array_foreach (json_object_get(kernel, "params"), i, param)
        if (mentions(json_object_get(param, "extents"), constant))
            return true;
    return false;
}

static bool is_in_any(const json_t *shapes, const char *name) {
    for (size_t i = 0; i < json_array_size(shapes); i++)
        if (json_object_get(json_array_get(shapes, i), name))
            return true;
    return false;
}

/* All that a result's key is made of. */
static ShapeNames name_columns(Cli *cli, const json_t *kernel, bool has_files) {
    const json_t *dims = json_object_get(kernel, "dims");
    ShapeNames names = {0};
    size_t i;
    json_t *item;
    const char *name;
    json_array_foreach (dims, i, item) {
        name = format_value(&cli->arena, item);
        vec_push(
            &cli->arena, &names,
            {name, SHAPE_DIMENSION, !has_files && !is_in_any(cli->options.uses[OPT_SHAPE], name)});
    }
    json_array_foreach (json_object_get(kernel, "params"), i, item) {
        ElemType type;
        name = json_get_string(item, "name", "");
        if (streq(json_get_string(item, "kind", ""), "scalar") && !mentions(dims, name) &&
            elem_from_name(json_get_string(item, "type", ""), &type) && !elem_is_float(type))
            vec_push(&cli->arena, &names, {name, type == ELEM_BOOL ? SHAPE_BOOL : SHAPE_INTEGER});
    }
    json_object_foreach (json_object_get(kernel, "space"), name, item)
        if (is_extent(kernel, name))
            vec_push(&cli->arena, &names, {name, SHAPE_INTEGER});
    json_object_foreach (json_object_get(kernel, "types"), name, item)
        vec_push(&cli->arena, &names, {name, SHAPE_TYPE});
    return names;
}

static int read_file(Cli *cli, const json_t *kernel, bool has_files, json_t **rows) {
    const char *path = options_text(&cli->options, OPT_SHAPES);
    CLEANUP(text_done) Text bytes = {0};
    if (!path)
        return 0;
    if (file_read(streq(path, "-") ? "/dev/stdin" : path, SHAPES_MOST_BYTES, &cli->diag, &bytes) <
        0)
        return ERROR_USAGE;
    ShapeNames names = name_columns(cli, kernel, has_files);
    if (shapes_parse(bytes.data, bytes.length, names.items, names.count, &cli->diag, rows) < 0)
        return diag_fail(&cli->diag, ERROR_USAGE, "%s: %s", path, diag_message(&cli->diag));
    cli_keep(cli, *rows);
    const char *name;
    json_t *type;
    json_object_foreach (cli->options.values[OPT_TYPE], name, type)
        if (json_object_get(json_object_get(json_array_get(*rows, 0), "types"), name))
            return diag_fail(&cli->diag, ERROR_USAGE, "both --type and %s give %s", path, name);
    return 0;
}

/* Gives the names as the keys of an object. */
static json_t *find_varying(Cli *cli, const json_t *rows) {
    json_t *varying = cli_keep(cli, json_object()), *first = cli_keep(cli, json_object());
    json_t *shape, *value;
    size_t i;
    const char *name;
    json_array_foreach (rows, i, shape)
        json_object_update(varying, json_object_get(shape, "shape"));
    json_array_foreach (cli->options.uses[OPT_SHAPE], i, shape) {
        json_object_update_missing(first, shape);
        json_object_foreach (shape, name, value)
            if (!json_equal(value, json_object_get(first, name)))
                json_object_set(varying, name, value);
    }
    return varying;
}

static bool shares_a_name(json_t *shape, const json_t *names) {
    const char *name;
    json_t *value;
    json_object_foreach (shape, name, value)
        if (json_object_get(names, name))
            return true;
    return false;
}

/* With no rows, the shapes of --shape alone: each of them has every name that any has. */
static int gather_shapes(Cli *cli, json_t *rows, json_t *shapes) {
    json_t *varying = find_varying(cli, rows), *common = cli_keep(cli, json_object());
    json_t *needed = cli_keep(cli, json_copy(varying)), *item, *value;
    size_t i;
    json_array_foreach (cli->options.uses[OPT_SHAPE], i, item) {
        bool stands_alone = shares_a_name(item, varying);
        json_object_update(stands_alone ? needed : common, item);
        if (stands_alone)
            json_array_append_new(shapes, json_pack("{s:O}", "shape", item));
    }
    json_array_extend(shapes, rows);
    if (json_array_size(shapes) == 0)
        json_array_append_new(shapes, json_pack("{s:{}}", "shape"));
    json_array_foreach (shapes, i, item) {
        json_t *shape = json_object_get(item, "shape");
        const char *name;
        json_object_update_missing(shape, common);
        json_object_foreach (needed, name, value)
            if (!json_object_get(shape, name))
                return diag_fail(&cli->diag, ERROR_USAGE,
                                 "the shape %s lacks %s; in a sweep, each shape has every name "
                                 "that varies",
                                 format_pairs(&cli->arena, shape), name);
    }
    return 0;
}

static int gather_devices(Cli *cli, const json_t *kernel, json_t *devices) {
    json_t *name, *list, *device;
    size_t i, k;
    json_array_foreach (cli->options.uses[OPT_DEVICE], i, name) {
        if (!streq(json_string_value(name), "all")) {
            json_array_append(devices, name);
            continue;
        }
        int r = cli_reply(cli, tunerd_devices(cli->client), &list);
        if (r < 0)
            return r;
        size_t n_before = json_array_size(devices);
        json_array_foreach (json_object_get(list, "classes"), k, device)
            if (device_runs(device, kernel) &&
                !streq(json_get_string(device, "state", ""), "absent"))
                json_array_append(devices, json_object_get(device, "class"));
        if (json_array_size(devices) == n_before)
            return diag_fail(&cli->diag, -ENODEV, "the daemon has no devices for this kernel");
    }
    if (json_array_size(devices) == 0)
        json_array_append_new(devices, json_null());
    return 0;
}

static json_t *make_point(const json_t *row, json_t *device) {
    json_t *types = json_object_get(row, "types");
    return json_pack("{s:O, s:O*, s:O*}", "shape", json_object_get(row, "shape"), "types",
                     json_object_size(types) ? types : NULL, "device",
                     json_is_null(device) ? NULL : device);
}

int sweep_points(Cli *cli, const json_t *kernel, bool has_files, json_t **ret_points) {
    json_t *rows = NULL, *shapes = cli_keep(cli, json_array()),
           *devices = cli_keep(cli, json_array());
    int r = read_file(cli, kernel, has_files, &rows);
    if (r < 0 || (r = gather_shapes(cli, rows, shapes)) < 0 ||
        (r = gather_devices(cli, kernel, devices)) < 0)
        return r;
    json_auto_t *seen = json_object();
    json_t *points = cli_keep(cli, json_array()), *shape, *device;
    size_t i, k;
    json_array_foreach (shapes, i, shape)
        json_array_foreach (devices, k, device) {
            json_auto_t *point = make_point(shape, device);
            CLEANUP(freep) char *key = json_canonical(point);
            if (!json_object_get(seen, key))
                json_array_append(points, point);
            json_object_set_new(seen, key, json_true());
        }
    *ret_points = points;
    return 0;
}
