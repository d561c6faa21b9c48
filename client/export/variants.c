#include "client/export/variants.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "client/export/c_names.h"

bool param_is_in_shape(const Param *param) {
    return param->kind != PARAM_TENSOR && !elem_is_float(param->type);
}

int plan_argument_slot(const LaunchPlan *plan, int param) {
    bool passes = plan_passes(plan, param);
    int slot = 0;
    for (int i = 0; i < plan->params.count; i++)
        slot += plan_passes(plan, i) == passes ? i < param : !passes;
    return slot;
}

const Formula *plan_constant_bytes(Arena *arena, const LaunchPlan *plan,
                                   const PlanConstant *constant) {
    const Param *tensor = &plan->params.items[constant->param];
    const Formula *bytes = formula_int(arena, elem_bytes(tensor->type));
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes = formula_apply(arena, FORMULA_MUL, bytes, tensor->extents[axis]);
    return bytes;
}

/* A GPU's symbols stand only in strings, and those of what is static may have a dot or a dollar. */
static bool is_gpu_symbol(Arena *arena, const char *symbol) {
    char *plain = arena_strdup(arena, symbol);
    for (char *at = plain; (at = strpbrk(at, ".$"));)
        *at = '_';
    return c_is_identifier(plain);
}

static bool is_computable(const Formula *formula, const Params *params, bool knows_units) {
    if (formula->kind == FORMULA_INT)
        return true;
    if (formula->kind != FORMULA_NAME)
        return is_computable(formula->left, params, knows_units) &&
               is_computable(formula->right, params, knows_units);
    int index = params_find(params, formula->name);
    return index >= 0 ? param_is_in_shape(&params->items[index])
                      : knows_units && streq(formula->name, PLAN_UNITS);
}

/* A plan comes from a server or a file, and its words go into source code. A library checks the
 * assumptions before it loads the code, and so before it knows PLAN_UNITS. */
static bool is_sound(Arena *arena, const LaunchPlan *plan, bool is_gpu) {
    bool sound = (is_gpu ? is_gpu_symbol(arena, plan->symbol) : c_is_identifier(plan->symbol)) &&
                 plan->threads > 0 && plan->shared_bytes >= 0 && plan->shared_bytes <= INT32_MAX &&
                 is_computable(plan->scratch_bytes, &plan->params, true);
    for (int axis = 0; axis < 3; axis++)
        sound &= is_computable(plan->grid[axis], &plan->params, true);
    vec_each (condition, &plan->assumptions)
        sound &= is_computable(condition->holds, &plan->params, false);
    vec_each (map, &plan->maps)
        for (int i = 0; i < map->rank; i++)
            sound &= is_computable(map->extents[i], &plan->params, false) &&
                     is_computable(map->stride_bytes[i], &plan->params, false);
    vec_each (constant, &plan->constants)
        sound &= is_gpu && constant->param < plan->params.count &&
                 is_gpu_symbol(arena, constant->symbol) &&
                 is_computable(plan_constant_bytes(arena, plan, constant), &plan->params, false);
    vec_each (param, &plan->params)
        sound &= c_is_identifier(param->name);
    vec_each (feature, &plan->features)
        sound &= !(*feature)[strspn(*feature, "abcdefghijklmnopqrstuvwxyz0123456789.-")];
    return sound;
}

static int read_target(Variant *variant, Diag *diag) {
    const LaunchPlan *plan = &variant->plan;
    int64_t capability = 0;
    char digits[16] = "";
    sscanf(plan->target, "sm_%15[^a]", digits); /* sm_90a is for sm_90 alone */
    bool is_nvidia = parse_int64(digits, &capability) && capability > 0 && capability <= INT32_MAX;
    variant->vendor = is_nvidia                          ? VENDOR_NVIDIA
                      : starts_with(plan->target, "gfx") ? VENDOR_AMD
                                                         : VENDOR_NONE;
    if (!variant->vendor && !starts_with(plan->target, "x86-64"))
        return diag_fail(
            diag, -EINVAL,
            "a C library holds code for an x86-64 CPU or a GPU of NVIDIA's or AMD's, not for %s",
            plan->target);
    if (variant->vendor &&
        (plan->scratch_bytes->kind != FORMULA_INT || plan->scratch_bytes->value != 0))
        return diag_fail(diag, -EINVAL, "a C library has no scratch memory on a GPU");
    variant->capability = (int)capability;
    return 0;
}

static int read_variant(Arena *arena, const json_t *result, Diag *diag, Variant *ret_variant) {
    Variant variant = {.result = result, .artifact = json_get_string(result, "artifact", "")};
    int r = plan_from_json(arena, json_object_get(result, "plan"), diag, &variant.plan);
    if (r < 0 || (r = read_target(&variant, diag)) < 0)
        return r;
    variant.n_arguments = variant.plan.params.count;
    int journal = params_find(&variant.plan.params, JOURNAL_PARAM);
    if (journal >= 0)
        variant.plan.params.count = journal;
    if (!is_sound(arena, &variant.plan, variant.vendor != VENDOR_NONE) ||
        !is_digest(variant.artifact))
        return diag_fail(diag, -EBADMSG, "a result has a malformed launch plan or artifact");
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(result, "shape"), name, value)
        if (json_is_integer(value) || json_is_boolean(value))
            bindings_set(&variant.shape, arena, name,
                         json_is_true(value) ? 1 : json_integer_value(value));
    *ret_variant = variant;
    return 0;
}

static double shape_size(const Variant *variant) {
    double size = 1;
    vec_each (param, &variant->plan.params)
        size *= 1 + __builtin_fabs((double)bindings_get(&variant->shape, param->name, 0));
    return size;
}

static int compare_variants(const void *left, const void *right) {
    const Variant *pair[] = {left, right};
    enum { KEYS = 5 };
    double keys[2][KEYS];
    for (int i = 0; i < 2; i++) {
        const json_t *result = pair[i]->result;
        memcpy(keys[i],
               (double[KEYS]){-shape_size(pair[i]), *json_get_string(result, "workload", "") != 0,
                              (double)json_object_size(json_object_get(result, "pin")),
                              json_get_bool(result, "stale", false),
                              json_get_number(result, "time_ms", 0)},
               sizeof keys[i]);
    }
    for (int key = 0; key < KEYS; key++)
        if (keys[0][key] != keys[1][key])
            return keys[0][key] < keys[1][key] ? -1 : 1;
    CLEANUP(freep) char *a = json_canonical(pair[0]->result);
    CLEANUP(freep) char *b = json_canonical(pair[1]->result);
    return strcmp(a, b);
}

static int merge_params(Params *merged, const Params *params, Diag *diag) {
    for (int i = 0; i < merged->count || i < params->count; i++) {
        Param *param = i < merged->count ? &merged->items[i] : NULL;
        const Param *other = i < params->count ? &params->items[i] : NULL;
        if (!param || !other || !streq(param->name, other->name) || param->kind != other->kind ||
            param->type != other->type)
            return diag_fail(diag, -EINVAL,
                             "the results have different parameters, so one function cannot serve "
                             "them all");
        param->read |= other->read;
        param->written |= other->written;
        for (int axis = 0; axis < param->rank; axis++)
            if (param->rank != other->rank ||
                !formula_equal(param->extents[axis], other->extents[axis]))
                param->rank = 0;
    }
    return 0;
}

/* An @autotune name that is a tensor's extent is in the shape, but callers do not pass it. */
static int check_constants(const Variant *first, const Variant *variant, Diag *diag) {
    vec_each (binding, &first->shape)
        if (params_find(&first->plan.params, binding->name) < 0 &&
            bindings_get(&variant->shape, binding->name, binding->value) != binding->value)
            return diag_fail(diag, -EINVAL,
                             "the results differ in %s, which is not an argument of the function; "
                             "pick one value with --shape %s=...",
                             binding->name, binding->name);
    return 0;
}

static int merge_variant(Variants *variants, const Variant *variant, Diag *diag) {
    if (!streq(variants->kernel, json_get_string(variant->result, "kernel", "")) ||
        !streq(variants->device, json_get_string(variant->result, "device", "")) ||
        variant->vendor != variants->all.items->vendor)
        return diag_fail(diag, -EINVAL, "the results are not all for one kernel and one device");
    const json_t *types = json_object_get(variant->result, "types");
    if (types && !json_equal(types, json_object_get(variants->all.items->result, "types")))
        return diag_fail(diag, -EINVAL,
                         "the results differ in their types, and a function has one set of them; "
                         "pick it with --type %.100s=...",
                         json_object_iter_key(json_object_iter((json_t *)types)));
    for (int i = 0; i < variants->params.count; i++)
        if (plan_passes(&variant->plan, i) != plan_passes(&variants->all.items->plan, i))
            return diag_fail(diag, -EBADMSG, "the results differ in what their code takes");
    int r = merge_params(&variants->params, &variant->plan.params, diag);
    return r < 0 ? r : check_constants(variants->all.items, variant, diag);
}

int variants_read(Arena *arena, const json_t *results, Diag *diag, Variants *ret_variants) {
    Variants variants = {0};
    for (size_t i = 0; i < json_array_size(results); i++) {
        Variant variant;
        int r = read_variant(arena, json_array_get(results, i), diag, &variant);
        if (r < 0)
            return r;
        vec_push(arena, &variants.all, variant);
    }
    if (variants.all.count == 0)
        return diag_fail(diag, -EINVAL, "a library needs at least one result");
    qsort(variants.all.items, variants.all.count, sizeof(Variant), compare_variants);

    const Variant *first = variants.all.items;
    variants.name = json_get_string(first->result, "name", "");
    variants.kernel = json_get_string(first->result, "kernel", "");
    variants.device = json_get_string(first->result, "device", "");
    vec_each (param, &first->plan.params)
        vec_push(arena, &variants.params, *param);
    vec_each (variant, &variants.all) {
        int r = merge_variant(&variants, variant, diag);
        if (r < 0)
            return r;
    }
    *ret_variants = variants;
    return 0;
}
