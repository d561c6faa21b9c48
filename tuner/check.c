#include "tuner/check.h"

#include <errno.h>
#include <string.h>

#include "base/rng.h"
#include "compiler/front/front.h"
#include "tuner/node.h"

enum { MOST_COMPILED = 4, MOST_DRAWN = 256, COMPILE_SECONDS = 60, STAND_IN_EXTENT = 32 };

typedef VEC(Bindings) Configs;

static bool are_equal(const Bindings *a, const Bindings *b) {
    vec_each (binding, a)
        if (bindings_get(b, binding->name, 0) != binding->value)
            return false;
    return true;
}

/* The first values, and then some at random: up to one more than are compiled, all legal. */
static Configs draw_configs(Arena *arena, const Kernel *kernel) {
    Configs configs = {0};
    Rng rng = {0};
    for (int draw = 0; draw < MOST_DRAWN && configs.count <= MOST_COMPILED; draw++) {
        Bindings config = {0};
        vec_each (constant, &kernel->constants)
            bindings_set(
                &config, arena, constant->name,
                constant->values.items[draw ? rng_below(&rng, constant->values.count) : 0]);
        bool is_new = !kernel_rules_out(kernel, &config);
        vec_each (earlier, &configs)
            is_new &= !are_equal(earlier, &config);
        if (is_new)
            vec_push(arena, &configs, config);
    }
    return configs;
}

int tuner_usual_target(const Tuner *tuner, Arena *arena, const Kernel *kernel, Diag *diag,
                       const Target **ret_target) {
    const LanguageInfo *language = &language_info[kernel_language(kernel)];
    vec_each (device, &tuner->devices)
        if (streq((*device)->info.backend, language->backend))
            return device_target(arena, &(*device)->info, diag, ret_target);
    return target_find(language->example_target, diag, ret_target);
}

/* The author's own way to rule a configuration out, which says nothing of the others. */
static bool is_deliberate(const Diag *diag) {
    const char *message = diag_message(diag);
    return strstr(message, "#error") || strstr(message, "static assertion") ||
           strstr(message, "static_assert");
}

static Bindings stand_in_shape(Arena *arena, const Kernel *kernel) {
    Bindings shape = {0};
    vec_each (param, &kernel->params)
        bindings_set(&shape, arena, param->name, STAND_IN_EXTENT);
    return shape;
}

/* Fails only if the errand came to no verdict. */
static int run_errand(Tuner *tuner, Errand *errand, const KernelSource *source, const Host *host,
                      Diag *diag) {
    int r = node_run_errands(tuner, errand, 1, source, COMPILE_SECONDS, host, diag);
    if (r == 0 && (errand->error == -ETIMEDOUT || errand->error == -ECHILD))
        return diag_fail(diag, errand->error, "the compiler %s", diag_message(&errand->diag));
    return r;
}

static int check_intrinsics(Tuner *tuner, const KernelSource *source, const Host *host,
                            Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    Bindings shape = stand_in_shape(&arena, source->kernel);
    Configs drawn = draw_configs(&arena, source->kernel);
    json_t *configs = json_array();
    vec_each (config, &drawn)
        json_array_append_new(configs, bindings_to_json(config));
    CLEANUP(errand_done)
    Errand errand = errand_make(json_pack("{s:s, s:s, s:o, s:o}", "op", "intrinsics", "name",
                                          source->kernel->name, "configs", configs, "shape",
                                          bindings_to_json(&shape)));
    int r = run_errand(tuner, &errand, source, host, diag);
    if (r < 0 || errand.error == 0)
        return r;
    json_auto_t *fault = error_to_json(errand.error, &errand.diag);
    return error_from_json(fault, diag);
}

static int check_foreign(Tuner *tuner, const KernelSource *source, const Host *host, Diag *diag) {
    const Kernel *kernel = source->kernel;
    CLEANUP(arena_done) Arena arena = {0};
    const Target *target;
    int r = tuner_usual_target(tuner, &arena, kernel, diag, &target);
    if (r < 0)
        return r;
    Bindings shape = stand_in_shape(&arena, kernel);
    Configs configs = draw_configs(&arena, kernel);
    json_auto_t *fault = NULL;
    for (int i = 0; i < configs.count && i < MOST_COMPILED; i++) {
        CLEANUP(errand_done)
        Errand errand =
            compile_errand(source, &configs.items[i], &(Bindings){0}, &shape, target, "bin");
        if ((r = run_errand(tuner, &errand, source, host, diag)) < 0)
            return r;
        if (errand.error == 0 || errand.error == -ENOSPC)
            return 0;
        if (!fault && !(configs.count > MOST_COMPILED && is_deliberate(&errand.diag)))
            fault = error_to_json(errand.error, &errand.diag);
    }
    return error_from_json(fault, diag);
}

int tuner_check(Tuner *tuner, const KernelSource *source, const Host *host, Diag *diag) {
    if (source->kernel->foreign)
        return check_foreign(tuner, source, host, diag);
    return source->kernel->unsafe & UNSAFE_INTRINSIC ? check_intrinsics(tuner, source, host, diag)
                                                     : 0;
}
