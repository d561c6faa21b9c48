#include "base/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/json.h"

static const char *const kind_names[] = {"tensor", "scalar", "dim"};

static int evaluate_size(const Formula *formula, const Bindings *values, const char *what,
                         Diag *diag, int64_t *ret_size) {
    int r = formula_evaluate(formula, values, ret_size);
    if (r == 0 && *ret_size >= 0)
        return 0;
    CLEANUP(text_done) Text text = {0};
    formula_print(formula, &text);
    const char *fault = r == 0         ? "is negative"
                        : r == -ENOENT ? "uses a name that the shape lacks"
                                       : "overflows or divides by zero";
    return diag_fail(diag, -EINVAL, "%s, %s, %s", what, text_string(&text), fault);
}

void plan_assume(Arena *arena, LaunchPlan *plan, const Formula *holds, const char *why) {
    Conditions all = {0};
    vec_each (known, &plan->assumptions) {
        if (formula_equal(known->holds, holds))
            return;
        vec_push(arena, &all, *known);
    }
    if (holds->kind != FORMULA_INT || holds->value == 0)
        vec_push(arena, &all, {holds, why});
    plan->assumptions = all;
}

bool plan_passes(const LaunchPlan *plan, int param) {
    vec_each (constant, &plan->constants)
        if (constant->param == param)
            return constant->is_argument;
    return true;
}

int plan_resolve(const LaunchPlan *plan, const Bindings *shape, int units, Diag *diag,
                 Launch *ret_launch) {
    CLEANUP(arena_done) Arena arena = {0};
    Bindings values = {0};
    bindings_set_all(&values, &arena, shape);
    bindings_set(&values, &arena, PLAN_UNITS, units);
    int r = conditions_check(&plan->assumptions, &values, diag);
    if (r < 0)
        return r;

    Launch launch;
    int64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        r = evaluate_size(plan->grid[axis], &values, "the grid", diag, &launch.grid[axis]);
        if (r < 0)
            return r;
        if (__builtin_mul_overflow(blocks, launch.grid[axis], &blocks))
            return diag_fail(diag, -EINVAL, "the grid has more than 2^63 blocks");
    }
    if (plan->cooperative && blocks > units)
        return diag_fail(diag, -EINVAL,
                         "@persistent needs all %" PRId64 " blocks resident at once, but the "
                         "device holds %d",
                         blocks, units);
    r = evaluate_size(plan->scratch_bytes, &values, "the scratch size", diag,
                      &launch.scratch_bytes);
    if (r == 0)
        *ret_launch = launch;
    return r;
}

int params_find(const Params *params, const char *name) {
    for (int i = 0; i < params->count; i++)
        if (streq(params->items[i].name, name))
            return i;
    return -1;
}

/* The elements from the first to the end of the last, over the axes in a set; -1 on overflow. */
static int64_t span_of(int rank, const int64_t *extents, const int64_t *strides, unsigned axes) {
    int64_t span = 1, reach;
    for (int axis = 0; axis < rank; axis++)
        if (extents[axis] == 0)
            return 0;
    for (int axis = 0; axis < rank; axis++)
        if (axes >> axis & 1 && (__builtin_mul_overflow(extents[axis] - 1, strides[axis], &reach) ||
                                 __builtin_add_overflow(span, reach, &span)))
            return -1;
    return span;
}

/* True unless each stride steps over all that the smaller ones reach. */
static bool may_overlap(int rank, const int64_t *extents, const int64_t *strides) {
    for (int axis = 0; axis < rank; axis++) {
        unsigned smaller = 0;
        for (int other = 0; other < rank; other++)
            smaller |= (unsigned)(other != axis && strides[other] <= strides[axis]) << other;
        if (extents[axis] > 1 && strides[axis] < span_of(rank, extents, strides, smaller))
            return true;
    }
    return false;
}

int param_strides(const Param *param, const Bindings *shape, const int64_t *extents, Diag *diag,
                  int64_t ret_strides[MAX_RANK]) {
    uint64_t dense = 1;
    for (int axis = param->rank - 1; axis >= 0; dense *= extents[axis--]) {
        ret_strides[axis] = (int64_t)dense;
        int r = param->strides[0] ? evaluate_size(param->strides[axis], shape, "a stride", diag,
                                                  &ret_strides[axis])
                                  : 0;
        if (r < 0)
            return r;
    }
    if (param->strides[0] && param->written && may_overlap(param->rank, extents, ret_strides))
        return diag_fail(diag, -EINVAL,
                         "the kernel writes tensor %s, so its strides must keep its elements apart",
                         param->name);
    return 0;
}

static int too_large(const Param *param, Diag *diag) {
    return diag_fail(diag, -ENOMEM, "tensor %s needs more than 2^63 bytes of memory", param->name);
}

int param_measure(const Param *param, const Bindings *shape, Diag *diag,
                  int64_t ret_extents[MAX_RANK], int64_t *ret_bytes) {
    int64_t bytes = elem_bytes(param->type), strides[MAX_RANK];
    for (int axis = 0; axis < param->rank; axis++) {
        int r = evaluate_size(param->extents[axis], shape, "an extent", diag, &ret_extents[axis]);
        if (r < 0)
            return r;
        if (__builtin_mul_overflow(bytes, ret_extents[axis], &bytes))
            return too_large(param, diag);
    }
    int r = param_strides(param, shape, ret_extents, diag, strides);
    if (r < 0)
        return r;
    int64_t span = span_of(param->rank, ret_extents, strides, ~0u);
    if (span < 0 || __builtin_mul_overflow(span, elem_bytes(param->type), &bytes))
        return too_large(param, diag);
    *ret_bytes = bytes;
    return 0;
}

static json_t *formulas_to_json(const Formula *const *formulas, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, formula_to_json(formulas[i]));
    return array;
}

json_t *params_to_json(const Params *params) {
    json_t *array = json_array();
    vec_each (param, params) {
        json_t *json =
            json_pack("{s:s, s:s, s:s, s:b}", "name", param->name, "kind", kind_names[param->kind],
                      "type", elem_name(param->type), "written", param->written);
        if (param->kind == PARAM_TENSOR) {
            json_object_set_new(json, "read", json_boolean(param->read));
            json_object_set_new(json, "extents", formulas_to_json(param->extents, param->rank));
        }
        if (param->strides[0])
            json_object_set_new(json, "strides", formulas_to_json(param->strides, param->rank));
        json_array_append_new(array, json);
    }
    return array;
}

/* What only some plans have, and a launcher needs. */
static json_t *with_extras(json_t *json, const LaunchPlan *plan) {
    json_auto_t *constants = json_array();
    vec_each (constant, &plan->constants)
        json_array_append_new(constants,
                              json_pack("{s:s, s:s, s:b}", "symbol", constant->symbol, "tensor",
                                        plan->params.items[constant->param].name, "argument",
                                        constant->is_argument));
    if (plan->constants.count > 0)
        json_object_set(json, "constants", constants);
    if (plan->block[0])
        json_object_set_new(json, "block",
                            json_pack("[i, i, i]", plan->block[0], plan->block[1], plan->block[2]));
    if (plan->contract_set_key)
        json_object_set_new(json, "contract_set_key", json_text(plan->contract_set_key));
    if (plan->contract_feature_bits)
        json_object_set_new(json, "contract_feature_bits",
                            json_integer(plan->contract_feature_bits));
    return json;
}

json_t *plan_to_json(const LaunchPlan *plan) {
    json_t *features = json_array(), *assumptions = json_array();
    vec_each (feature, &plan->features)
        json_array_append_new(features, json_string(*feature));
    vec_each (condition, &plan->assumptions)
        json_array_append_new(assumptions,
                              json_pack("{s:o, s:o}", "holds", formula_to_json(condition->holds),
                                        "why", json_text(condition->why)));
    json_t *json = json_pack(
        "{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:b, s:i, s:I, s:b}", "symbol", plan->symbol, "target",
        plan->target, "features", features, "params", params_to_json(&plan->params), "assumptions",
        assumptions, "grid", formulas_to_json(plan->grid, 3), "scratch_bytes",
        formula_to_json(plan->scratch_bytes), "cooperative", plan->cooperative, "threads",
        plan->threads, "shared_bytes", (json_int_t)plan->shared_bytes, "dynamic_shared",
        plan->dynamic_shared);
    if (plan->messages.count > 0)
        json_object_set_new(json, "messages", journal_messages_to_json(&plan->messages));
    if (plan->maps.count > 0)
        json_object_set_new(json, "tensor_maps", tensor_maps_to_json(&plan->maps));
    return with_extras(json, plan);
}

json_t *launch_to_json(const LaunchPlan *plan, const Launch *launch) {
    json_t *json =
        json_pack("{s:s, s:[I, I, I], s:i, s:I, s:o}", "symbol", plan->symbol, "grid",
                  (json_int_t)launch->grid[0], (json_int_t)launch->grid[1],
                  (json_int_t)launch->grid[2], "threads", plan->threads, "shared_bytes",
                  (json_int_t)plan->shared_bytes, "params", params_to_json(&plan->params));
    return with_extras(json, plan);
}

static bool read_string(Arena *arena, const json_t *json, const char **ret_string) {
    if (json_is_string(json))
        *ret_string = arena_strdup(arena, json_string_value(json));
    return json_is_string(json);
}

static bool read_formulas(Arena *arena, const json_t *array, int count, const Formula **formulas) {
    for (int i = 0; i < count; i++)
        if (!(formulas[i] = formula_from_json(arena, json_array_get(array, i))))
            return false;
    return true;
}

static bool read_param(Arena *arena, const json_t *json, Param *param) {
    const json_t *extents = json_object_get(json, "extents");
    const json_t *strides = json_object_get(json, "strides");
    if (json_array_size(extents) > MAX_RANK)
        return false;
    *param = (Param){.rank = (int)json_array_size(extents),
                     .read = json_get_bool(json, "read", false),
                     .written = json_get_bool(json, "written", false)};
    while (!streq(kind_names[param->kind], json_get_string(json, "kind", "")))
        if (param->kind++ == PARAM_DIM)
            return false;
    return read_string(arena, json_object_get(json, "name"), &param->name) &&
           elem_from_name(json_get_string(json, "type", ""), &param->type) &&
           read_formulas(arena, extents, param->rank, param->extents) &&
           (!strides || read_formulas(arena, strides, param->rank, param->strides));
}

static bool read_lists(Arena *arena, const json_t *json, LaunchPlan *plan) {
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(json, "features"), i, item) {
        const char *feature;
        if (!read_string(arena, item, &feature))
            return false;
        vec_push(arena, &plan->features, feature);
    }
    json_array_foreach (json_object_get(json, "params"), i, item) {
        Param param;
        if (!read_param(arena, item, &param))
            return false;
        vec_push(arena, &plan->params, param);
    }
    json_array_foreach (json_object_get(json, "assumptions"), i, item) {
        Condition condition = {.holds = formula_from_json(arena, json_object_get(item, "holds"))};
        if (!condition.holds || !read_string(arena, json_object_get(item, "why"), &condition.why))
            return false;
        vec_push(arena, &plan->assumptions, condition);
    }
    return journal_messages_from_json(arena, json_object_get(json, "messages"), &plan->messages);
}

static bool read_maps(Arena *arena, const json_t *json, LaunchPlan *plan) {
    if (!tensor_maps_from_json(arena, json_object_get(json, "tensor_maps"), &plan->maps))
        return false;
    vec_each (map, &plan->maps)
        if (map->param >= plan->params.count || plan->params.items[map->param].rank != map->rank)
            return false;
    return true;
}

static bool read_block(const json_t *block, LaunchPlan *plan) {
    double threads = 1;
    for (int axis = 0; block && axis < 3; axis++) {
        plan->block[axis] = (int)json_integer_value(json_array_get(block, axis));
        threads *= plan->block[axis] > 0 ? plan->block[axis] : 0;
    }
    return !block || (threads > 0 && threads == plan->threads);
}

static bool read_constants(Arena *arena, const json_t *constants, LaunchPlan *plan) {
    size_t i;
    json_t *item;
    json_array_foreach (constants, i, item) {
        PlanConstant constant = {
            .param = params_find(&plan->params, json_get_string(item, "tensor", "")),
            .is_argument = json_get_bool(item, "argument", true)};
        if (constant.param < 0 || plan->params.items[constant.param].kind != PARAM_TENSOR ||
            !read_string(arena, json_object_get(item, "symbol"), &constant.symbol))
            return false;
        vec_push(arena, &plan->constants, constant);
    }
    return true;
}

int plan_from_json(Arena *arena, const json_t *json, Diag *diag, LaunchPlan *ret_plan) {
    LaunchPlan plan = {
        .scratch_bytes = formula_from_json(arena, json_object_get(json, "scratch_bytes")),
        .cooperative = json_get_bool(json, "cooperative", false),
        .threads = (int)json_get_int(json, "threads", 1),
        .shared_bytes = json_get_int(json, "shared_bytes", 0),
        .dynamic_shared = json_get_bool(json, "dynamic_shared", false),
        .contract_feature_bits = json_get_int(json, "contract_feature_bits", 0),
    };
    read_string(arena, json_object_get(json, "contract_set_key"), &plan.contract_set_key);
    if (!plan.scratch_bytes || !read_string(arena, json_object_get(json, "symbol"), &plan.symbol) ||
        !read_string(arena, json_object_get(json, "target"), &plan.target) ||
        !read_formulas(arena, json_object_get(json, "grid"), 3, plan.grid) ||
        !read_lists(arena, json, &plan) || !read_maps(arena, json, &plan) ||
        !read_block(json_object_get(json, "block"), &plan) ||
        !read_constants(arena, json_object_get(json, "constants"), &plan))
        return diag_fail(diag, -EBADMSG, "the launch plan is malformed");
    *ret_plan = plan;
    return 0;
}
