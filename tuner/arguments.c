#include "tuner/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/json.h"

typedef bool ParamFilter(const Param *param);

static bool is_tensor(const Param *param) {
    return param->kind == PARAM_TENSOR;
}

static bool is_output(const Param *param) {
    return is_tensor(param) && param->written;
}

static bool is_scalar(const Param *param) {
    return param->kind == PARAM_SCALAR;
}

static bool is_in_shape(const Param *param) {
    return !is_tensor(param) && !elem_is_float(param->type);
}

static const Choice *find_constant(const Kernel *kernel, const char *name) {
    vec_each (choice, &kernel->constants)
        if (streq(choice->name, name))
            return choice;
    return NULL;
}

static const Param *find_param(const Kernel *kernel, const char *name, ParamFilter *filter) {
    int index = params_find(&kernel->params, name);
    return index >= 0 && filter(&kernel->params.items[index]) ? &kernel->params.items[index] : NULL;
}

/* `filter` picks the parameters that would have done; NULL stands for the @autotune names. */
static int unknown_name(const Kernel *kernel, const char *name, const char *what, const char *kind,
                        ParamFilter *filter, Diag *diag) {
    CLEANUP(text_done) Text known = {0};
    for (int i = 0; i < (filter ? kernel->params.count : kernel->constants.count); i++)
        if (!filter || filter(&kernel->params.items[i]))
            text_printf(&known, "%s%s", known.length ? ", " : "",
                        filter ? kernel->params.items[i].name : kernel->constants.items[i].name);
    return diag_fail(diag, -EINVAL, "%.100s in %s is not %s of kernel %s, which has %s", name, what,
                     kind, kernel->name, known.length ? text_string(&known) : "none");
}

static int check_object(const json_t *object, const char *what, Diag *diag) {
    if (object && !json_is_object(object))
        return diag_fail(diag, -EINVAL, "%s must be a JSON object", what);
    return 0;
}

/* Values. */

static bool read_whole(const json_t *json, int64_t *ret_value) {
    double real = json_real_value(json);
    if (json_is_integer(json))
        *ret_value = json_integer_value(json);
    else if (json_is_real(json) && real == trunc(real) && fabs(real) <= 0x1p53)
        *ret_value = (int64_t)real;
    else
        return false;
    return true;
}

static bool type_holds(ElemType type, int64_t value) {
    if (type == ELEM_U64)
        return value >= 0;
    return value >= scalar_lowest(type).i && value <= scalar_highest(type).i;
}

/* JSON has no numbers for these three, so they travel as strings. */
static bool read_float(const json_t *json, double *ret_value) {
    const char *word = json_is_string(json) ? json_string_value(json) : "";
    if (json_is_number(json))
        *ret_value = json_number_value(json);
    else if (strcasecmp(word, "inf") == 0 || strcasecmp(word, "-inf") == 0)
        *ret_value = word[0] == '-' ? -INFINITY : INFINITY;
    else if (strcasecmp(word, "nan") == 0)
        *ret_value = NAN;
    else
        return false;
    return true;
}

static json_t *float_to_json(double value) {
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

static bool read_scalar(const json_t *json, ElemType type, Scalar *ret_value) {
    if (elem_is_float(type))
        return read_float(json, &ret_value->f);
    if (type == ELEM_BOOL && json_is_boolean(json)) {
        ret_value->i = json_is_true(json);
        return true;
    }
    return read_whole(json, &ret_value->i);
}

static json_t *scalar_to_json(Scalar value, ElemType type) {
    return elem_is_float(type) ? float_to_json(value.f) : json_integer(value.i);
}

/* The shape. */

static int check_listed(const Choice *choice, int64_t value, Diag *diag) {
    enum { MOST_SHOWN = 32 };
    CLEANUP(text_done) Text values = {0};
    for (int i = 0; i < choice->values.count; i++) {
        if (choice->values.items[i] == value)
            return 0;
        if (i < MOST_SHOWN)
            text_printf(&values, "%s%" PRId64, i ? ", " : "", choice->values.items[i]);
    }
    return diag_fail(diag, -EINVAL, "%s cannot be %" PRId64 "; its @autotune values are %s%s",
                     choice->name, value, text_string(&values),
                     choice->values.count > MOST_SHOWN ? ", ..." : "");
}

static int check_shape_value(const Kernel *kernel, const char *name, int64_t value, Diag *diag) {
    const Param *param = find_param(kernel, name, is_in_shape);
    const Choice *constant = find_constant(kernel, name);
    if (!param && constant && kernel_constant_is_extent(kernel, name))
        return check_listed(constant, value, diag);
    if (!param && constant)
        return diag_fail(diag, -EINVAL, "%s is tuned, not part of the shape: pin it to fix it",
                         name);
    if (!param)
        return unknown_name(kernel, name, "the shape", "a dimension or an integer parameter",
                            is_in_shape, diag);
    if (param->kind == PARAM_DIM && value < 0)
        return diag_fail(diag, -EINVAL, "dimension %s cannot be negative, but is %" PRId64, name,
                         value);
    if (!type_holds(param->type, value))
        return diag_fail(diag, -EINVAL, "%s has type %s, which cannot hold %" PRId64, name,
                         elem_name(param->type), value);
    return 0;
}

int arguments_bind(Arguments *arguments, const char *name, int64_t value, Diag *diag) {
    int64_t earlier = bindings_get(&arguments->shape, name, value);
    if (earlier != value)
        return diag_fail(diag, -EINVAL, "%s is given as both %" PRId64 " and %" PRId64, name,
                         earlier, value);
    int r = check_shape_value(arguments->kernel, name, value, diag);
    if (r == 0)
        bindings_set(&arguments->shape, arguments->arena, name, value);
    return r;
}

static int bind_json(Arguments *arguments, const char *name, const json_t *json, const char *what,
                     Diag *diag) {
    const Param *param = find_param(arguments->kernel, name, is_in_shape);
    ElemType type = param ? param->type : ELEM_I64;
    Scalar value;
    if (!read_scalar(json, type, &value))
        return diag_fail(diag, -EINVAL, "%.100s in %s must be %s", name, what,
                         type == ELEM_BOOL ? "true or false" : "a whole number");
    return arguments_bind(arguments, name, value.i, diag);
}

/* A copy in which the strings that spell a whole number or a boolean are those. */
static json_t *unquote_members(const json_t *object) {
    if (!json_is_object(object))
        return json_incref((json_t *)object);
    json_t *copy = json_object(), *member;
    const char *name;
    json_object_foreach ((json_t *)object, name, member) {
        const char *word = json_is_string(member) ? json_string_value(member) : "";
        bool is_true = strcasecmp(word, "true") == 0;
        int64_t whole;
        if (parse_int64(word, &whole))
            json_object_set_new(copy, name, json_integer(whole));
        else if (is_true || strcasecmp(word, "false") == 0)
            json_object_set_new(copy, name, json_boolean(is_true));
        else
            json_object_set(copy, name, member);
    }
    return copy;
}

static int read_shape(Arguments *arguments, const json_t *shape, Diag *diag) {
    int r = check_object(shape, "shape", diag);
    if (r < 0)
        return r;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)shape, name, value)
        if ((r = bind_json(arguments, name, value, "the shape", diag)) < 0)
            return r;
    return 0;
}

int arguments_read_constants(Arguments *arguments, const json_t *object, const char *what,
                             bool listed_only, Diag *diag, Bindings *constants) {
    const Kernel *kernel = arguments->kernel;
    json_auto_t *unquoted = unquote_members(object);
    Bindings given = {0};
    int r = bindings_from_json(&given, arguments->arena, unquoted, what, diag);
    for (int i = 0; r == 0 && i < given.count; i++) {
        const Binding *binding = &given.items[i];
        const Choice *choice = find_constant(kernel, binding->name);
        if (!choice)
            r = unknown_name(kernel, binding->name, what, "an @autotune name", NULL, diag);
        else if (kernel_constant_is_extent(kernel, choice->name))
            r = arguments_bind(arguments, choice->name, binding->value, diag);
        else if (!listed_only || (r = check_listed(choice, binding->value, diag)) == 0)
            bindings_set(constants, arguments->arena, choice->name, binding->value);
    }
    return r;
}

Bindings arguments_complete_config(const Arguments *arguments, const Bindings *given) {
    Bindings config = {0};
    vec_each (choice, &arguments->kernel->constants) {
        int64_t usual = bindings_get(&arguments->shape, choice->name, choice->values.items[0]);
        bindings_set(&config, arguments->arena, choice->name,
                     bindings_get(given, choice->name, usual));
    }
    return config;
}

int arguments_complete(Arguments *arguments, Diag *diag) {
    const Kernel *kernel = arguments->kernel;
    CLEANUP(text_done) Text missing = {0};
    vec_each (param, &kernel->params)
        if (is_in_shape(param) && !bindings_find(&arguments->shape, param->name))
            text_printf(&missing, "%s%s %s", missing.length ? ", " : "",
                        param->kind == PARAM_DIM ? "dimension" : "parameter", param->name);
    vec_each (choice, &kernel->constants) {
        if (!kernel_constant_is_extent(kernel, choice->name) ||
            bindings_find(&arguments->shape, choice->name))
            continue;
        if (choice->values.count == 1)
            bindings_set(&arguments->shape, arguments->arena, choice->name,
                         choice->values.items[0]);
        else
            text_printf(&missing, "%sextent %s", missing.length ? ", " : "", choice->name);
    }
    if (missing.length)
        return diag_fail(diag, -EINVAL, "the shape of kernel %s lacks %s", kernel->name,
                         text_string(&missing));
    return 0;
}

json_t *arguments_shape_to_json(const Arguments *arguments) {
    json_t *shape = json_object();
    vec_each (param, &arguments->kernel->params) {
        const Binding *binding = bindings_find(&arguments->shape, param->name);
        if (binding)
            json_object_set_new(shape, param->name,
                                param->type == ELEM_BOOL ? json_boolean(binding->value)
                                                         : json_integer(binding->value));
    }
    json_auto_t *all = bindings_to_json(&arguments->shape);
    json_object_update_missing(shape, all);
    return shape;
}

/* Scalars and data. */

static int read_args(Arguments *arguments, const json_t *args, Diag *diag) {
    const Kernel *kernel = arguments->kernel;
    int r = check_object(args, "args", diag);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)args, name, value) {
        const Param *param = find_param(kernel, name, is_scalar);
        if (!param)
            return unknown_name(kernel, name, "args", "a scalar parameter", is_scalar, diag);
        if (is_in_shape(param) && (r = bind_json(arguments, name, value, "args", diag)) < 0)
            return r;
        if (!is_in_shape(param) &&
            !read_float(value, &arguments->floats[param - kernel->params.items]))
            return diag_fail(diag, -EINVAL, "%s in args must be a number", name);
    }
    return r;
}

static bool read_uniform(const json_t *range, ElemType type, DataSpec *spec) {
    spec->kind = DATA_UNIFORM;
    if (json_array_size(range) != 2 || !read_scalar(json_array_get(range, 0), type, &spec->low) ||
        !read_scalar(json_array_get(range, 1), type, &spec->high))
        return false;
    if (elem_is_float(type))
        return spec->low.f <= spec->high.f && isfinite(spec->high.f - spec->low.f);
    return spec->low.i < spec->high.i && type_holds(type, spec->low.i) &&
           type_holds(type, spec->high.i - 1);
}

static int read_spec(Arena *arena, const json_t *json, const Param *param, const char *what,
                     Diag *diag, DataSpec *spec) {
    static const char *const kinds[] = {"uniform", "fill", "blob", NULL};
    const char *subject = arena_format(arena, "%s in %s", param->name, what);
    const char *type = elem_name(param->type), *blob = json_get_string(json, "blob", "");
    const json_t *range = json_object_get(json, "uniform"), *fill = json_object_get(json, "fill");
    int r = json_check_keys(json, subject, kinds, diag);
    if (r < 0)
        return r;
    if (json_object_size(json) != 1)
        return diag_fail(diag, -EINVAL, "%s must have one of uniform, fill and blob", subject);

    if (range && !read_uniform(range, param->type, spec))
        return diag_fail(diag, -EINVAL,
                         "the uniform range of %s must be [low, high], rising, with values that %s "
                         "can hold",
                         subject, type);
    if (fill && (!read_scalar(fill, param->type, &spec->low) ||
                 (!elem_is_float(param->type) && !type_holds(param->type, spec->low.i))))
        return diag_fail(diag, -EINVAL, "the fill of %s must be a value that %s can hold", subject,
                         type);
    if (fill)
        spec->kind = DATA_FILL;
    if (range || fill)
        return 0;
    if (!is_digest(blob))
        return diag_fail(diag, -EINVAL, "the blob of %s must be a SHA-256 in lower-case hex",
                         subject);
    *spec = (DataSpec){.kind = DATA_BLOB, .blob = arena_strdup(arena, blob)};
    return 0;
}

static int read_specs(Arguments *arguments, const json_t *body, bool expected, Diag *diag) {
    const Kernel *kernel = arguments->kernel;
    const char *what = expected ? "expect" : "inputs", *name;
    ParamFilter *filter = expected ? is_output : is_tensor;
    json_t *object = json_object_get(body, what), *value;
    int r = check_object(object, what, diag);
    json_object_foreach (object, name, value) {
        const Param *param = find_param(kernel, name, filter);
        if (!param)
            return unknown_name(kernel, name, what, expected ? "a written tensor" : "a tensor",
                                filter, diag);
        DataSpec *spec =
            (expected ? arguments->expected : arguments->inputs) + (param - kernel->params.items);
        if ((r = read_spec(arguments->arena, value, param, what, diag, spec)) < 0)
            return r;
        if (expected && spec->kind == DATA_UNIFORM)
            return diag_fail(diag, -EINVAL, "%s in expect must be a blob or a fill", name);
    }
    return r;
}

static Arguments arguments_make(Arena *arena, const Kernel *kernel) {
    int count = kernel->params.count;
    Arguments arguments = {.kernel = kernel,
                           .arena = arena,
                           .floats = arena_array(arena, double, count),
                           .inputs = arena_array(arena, DataSpec, count),
                           .expected = arena_array(arena, DataSpec, count)};
    for (int i = 0; i < count; i++)
        arguments.floats[i] = 1;
    return arguments;
}

int arguments_read(Arena *arena, const Kernel *kernel, const json_t *body, Diag *diag,
                   Arguments *ret_arguments) {
    int r = kernel_instantiate(arena, kernel, json_object_get(body, "types"), diag, &kernel);
    if (r < 0)
        return r;
    Arguments arguments = arguments_make(arena, kernel);
    if ((r = read_shape(&arguments, json_object_get(body, "shape"), diag)) < 0 ||
        (r = read_args(&arguments, json_object_get(body, "args"), diag)) < 0 ||
        (r = read_specs(&arguments, body, false, diag)) < 0 ||
        (r = read_specs(&arguments, body, true, diag)) < 0)
        return r;
    *ret_arguments = arguments;
    return 0;
}

int arguments_read_query(Arena *arena, const Kernel *kernel, const json_t *query, Diag *diag,
                         Arguments *ret_arguments) {
    int r = kernel_instantiate(arena, kernel, json_object_get(query, "types"), diag, &kernel);
    if (r < 0)
        return r;
    Arguments arguments = arguments_make(arena, kernel);
    json_auto_t *shape = unquote_members(json_object_get(query, "shape"));
    r = read_shape(&arguments, shape, diag);
    if (r == 0)
        *ret_arguments = arguments;
    return r;
}

static void add_spec(json_t *object, const Param *param, const DataSpec *spec) {
    json_t *json;
    if (spec->kind == DATA_ABSENT)
        return;
    if (spec->kind == DATA_BLOB)
        json = json_pack("{s:s}", "blob", spec->blob);
    else if (spec->kind == DATA_FILL)
        json = json_pack("{s:o}", "fill", scalar_to_json(spec->low, param->type));
    else
        json = json_pack("{s:[o, o]}", "uniform", scalar_to_json(spec->low, param->type),
                         scalar_to_json(spec->high, param->type));
    json_object_set_new(object, param->name, json);
}

json_t *arguments_data_to_json(const Arguments *arguments) {
    json_t *args = json_object(), *inputs = json_object(), *expect = json_object();
    for (int i = 0; i < arguments->kernel->params.count; i++) {
        const Param *param = &arguments->kernel->params.items[i];
        if (is_scalar(param) && !is_in_shape(param))
            json_object_set_new(args, param->name, float_to_json(arguments->floats[i]));
        add_spec(inputs, param, &arguments->inputs[i]);
        add_spec(expect, param, &arguments->expected[i]);
    }
    return json_pack("{s:o, s:o, s:o}", "args", args, "inputs", inputs, "expect", expect);
}

json_t *arguments_to_json(const Arguments *arguments) {
    json_t *json = arguments_data_to_json(arguments);
    json_object_set_new(json, "shape", arguments_shape_to_json(arguments));
    return json;
}

static int check_room(double own, double needed, const char *holder, int64_t room, Diag *diag) {
    if (needed <= (double)room)
        return 0;
    return diag_fail(diag, -ENOMEM,
                     "the shape is too large for memory: its tensors take %.4g GiB, %.4g GiB with "
                     "working copies, and %s has %.4g GiB",
                     own * 0x1p-30, needed * 0x1p-30, holder, (double)room * 0x1p-30);
}

int arguments_check_memory(const Arguments *arguments, int written_copies, const DeviceInfo *device,
                           Diag *diag) {
    double own = 0, needed = 0, on_gpu = 0;
    for (int i = 0; i < arguments->kernel->params.count; i++) {
        const Param *param = &arguments->kernel->params.items[i];
        int64_t extents[MAX_RANK], bytes = 0;
        int r =
            is_tensor(param) ? param_measure(param, &arguments->shape, diag, extents, &bytes) : 0;
        if (r < 0)
            return r;
        /* A blob is held as a file too, and what is expected also as a tensor. */
        int copies = (param->written ? written_copies : 1) +
                     (arguments->inputs[i].kind == DATA_BLOB) +
                     (arguments->expected[i].kind == DATA_BLOB);
        own += (double)bytes;
        needed += (double)bytes * copies;
        on_gpu += (double)bytes * (param->written ? 0.5 * written_copies : 1);
    }
    int r =
        check_room(own, device->is_gpu ? on_gpu : needed, device->id, device->memory_bytes, diag);
    if (r < 0 || device->host_memory_bytes == 0)
        return r;
    return check_room(own, needed, "the host", device->host_memory_bytes, diag);
}
