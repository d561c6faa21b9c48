#include "daemon/fit.h"

#include "base/json.h"
#include "compiler/target/schedule.h"
#include "daemon/external/require.h"
#include "daemon/kernel.h"

enum { MOST_DEFAULTS_TRIED = 16, DEFAULT_EFFORT = 1 << 20 };

static json_t *complete_shape(const json_t *result, const json_t *shape) {
    json_t *whole = json_deep_copy(shape);
    json_object_update_missing(whole, json_object_get(result, "shape"));
    return whole;
}

/* The `launch` for a complete shape, or NULL if the variant does not serve it. */
static json_t *launch_for(const json_t *result, const json_t *shape) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    Bindings values = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)shape, name, value) {
        /* An @autotune name that is an extent is in both. */
        const json_t *built_in = json_object_get(json_object_get(result, "config"), name);
        if (built_in && !json_equal(built_in, value))
            return NULL;
        bindings_set(&values, &arena, name, json_is_true(value) ? 1 : json_integer_value(value));
    }
    int64_t units = json_get_int(result, "units", 1) *
                    json_get_int(json_object_get(result, "resources"), "blocks_per_unit", 1);
    LaunchPlan plan;
    Launch launch;
    if (plan_from_json(&arena, json_object_get(result, "plan"), &diag, &plan) < 0 ||
        plan_resolve(&plan, &values, (int)units, &diag, &launch) < 0)
        return NULL;
    return launch_to_json(&plan, &launch);
}

bool result_fits(const json_t *result, const json_t *shape) {
    json_auto_t *whole = complete_shape(result, shape);
    if (json_equal(whole, json_object_get(result, "shape")))
        return true;
    if (is_external(result))
        return require_holds(json_object_get(result, "require"), json_object_get(result, "config"),
                             whole);
    json_auto_t *launch = launch_for(result, whole);
    return launch != NULL;
}

void result_refit(json_t *result, const json_t *shape, const char *match) {
    json_auto_t *whole = complete_shape(result, shape);
    json_t *tuned = json_object_get(result, "shape");
    bool is_own = json_equal(whole, tuned);
    json_object_set_new(result, "match", json_string(is_own ? "exact" : match));
    if (is_own)
        return;
    if (!is_external(result))
        json_object_set_new(result, "launch", launch_for(result, whole));
    json_object_set(result, "tuned_shape", tuned);
    json_object_set(result, "shape", whole);
}

/* Whether the compiler may add warps to a block, or round or shrink the grid. */
static bool may_reshape_launch(const IrKernel *ir, const Target *target) {
    GpuSchedule schedule = schedule_for_gpu(&(Bindings){0}, ir, target);
    return schedule.wgmma || schedule.cluster || ir->hints.threads < target->warp_lanes;
}

/* What only the compiler decides is null, as a guess would launch the code wrongly. */
static json_t *without_guesses(json_t *launch, const TuneRequest *request, const IrKernel *ir,
                               const Target *target) {
    json_object_set_new(launch, "symbol", json_null());
    if (!request->device->is_gpu)
        return launch;
    json_object_set_new(launch, "shared_bytes", json_null());
    if (!request->arguments.kernel->foreign && may_reshape_launch(ir, target))
        json_object_update_new(launch, json_pack("{s:n, s:n}", "grid", "threads"));
    return launch;
}

static json_t *default_launch(const TuneRequest *request, const Target *target,
                              const Bindings *config) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    const Arguments *arguments = &request->arguments;
    Specialisation how = {config, &arguments->shape, target->warp_lanes, target};
    IrKernel *ir;
    Launch launch;
    if (kernel_lower(&arena, arguments->kernel, &how, &diag, &ir) < 0)
        return NULL;
    LaunchPlan plan = ir->plan;
    plan.threads = request->device->is_gpu ? ir->hints.threads : 1;
    plan.scratch_bytes = formula_int(&arena, 0);
    if (plan_resolve(&plan, &arguments->shape, request->device->units, &diag, &launch) < 0)
        return NULL;
    return without_guesses(launch_to_json(&plan, &launch), request, ir, target);
}

json_t *result_by_default(const TuneRequest *request) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    const Target *target;
    if (target_find(request->device->arch, &diag, &target) < 0)
        return NULL;
    Space space = request_space(request, &arena);
    Walk walk = walk_make(&space);
    int64_t effort = DEFAULT_EFFORT;
    for (int i = 0; i < MOST_DEFAULTS_TRIED && walk_next(&space, &walk, &effort) == WALK_FOUND;
         i++) {
        Bindings config = space_config(&space, &arena, walk.point);
        json_t *launch = default_launch(request, target, &config);
        if (launch)
            return json_pack("{s:o, s:{}, s:o}", "config", bindings_to_json(&config), "schedule",
                             "launch", launch);
    }
    return NULL;
}
