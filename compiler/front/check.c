/* check.c: a kernel is checked by lowering it.
 *
 * One run under the default configuration walks every branch, and finds every firm fault. Usually
 * it finds no other, and that is all. A fault in a shape counts only if every configuration and
 * every shape has one. An open run (lower.h) decides that for shapes, and a bounded search for a
 * counter-example for configurations. */
#include <errno.h>

#include "base/rng.h"
#include "compiler/front/foreign/heading.h"
#include "compiler/front/lower.h"
#include "compiler/ir/verify.h"

enum { FAIR_SAMPLES = 16, MOST_SAMPLES = 256, MOST_SEARCH_WORK = 4 * MAX_OPERATIONS };
enum { MOST_FILE_WORK = 20 * MAX_OPERATIONS };

typedef struct Checker {
    Arena *arena; /* released when the check ends */
    const Kernel *kernel;
    int64_t stand_in; /* for every dimension */
    int64_t work;
} Checker;

/* Lowers with a stand-in for every dimension, or with them all open. Between them, the two
 * runs also try both widths that a warp can have. */
static Attempt *try_config(Checker *c, const Bindings *config, bool open) {
    CLEANUP(arena_done) Arena arena = {0};
    Bindings shape = {0};
    vec_each (param, &c->kernel->params)
        if (param->kind == PARAM_DIM)
            vec_push(&arena, &shape, {param->name, c->stand_in});
    Attempt *attempt = arena_new(c->arena, Attempt);
    attempt->kernel = c->kernel;
    attempt->how = (Specialisation){config, &shape, open ? 64 : 32};
    attempt->checking = true;
    attempt->open = open;
    attempt->faults.arena = c->arena;
    lower_attempt(&arena, attempt);
    attempt->how.shape = NULL;
    c->work += attempt->work;
    return attempt;
}

/* Keeps the faults that `other` has too, with the same numbers and outside constant branches. */
static void keep_shared(Faults *faults, const Faults *other) {
    int kept = 0;
    vec_each (fault, &faults->list) {
        bool shared = fault->kind == FAULT_FIRM;
        vec_each (twin, &other->list)
            shared |= !fault->guarded && !twin->guarded && twin->pos.line == fault->pos.line &&
                      twin->pos.column == fault->pos.column &&
                      twin->evidence.found == fault->evidence.found &&
                      twin->evidence.wanted == fault->evidence.wanted;
        if (shared)
            faults->list.items[kept++] = *fault;
    }
    faults->list.count = kept;
}

static bool has_misfits(const Faults *faults) {
    return faults->list.count > faults->n_firm;
}

/* Lowers one configuration, and keeps the faults that it has whatever the shape and target. */
static Attempt *judge_config(Checker *c, const Bindings *config) {
    Attempt *attempt = try_config(c, config, false);
    if (has_misfits(&attempt->faults) && attempt->follows_launch)
        keep_shared(&attempt->faults, &try_config(c, config, true)->faults);
    return attempt;
}

/* The number of configurations, or more than MOST_SAMPLES. */
static int64_t count_configs(const Kernel *kernel) {
    int64_t count = 1;
    vec_each (constant, &kernel->constants)
        if (count <= MOST_SAMPLES)
            count *= constant->values.count;
    return count;
}

/* Counts through a small space. In a large one, the first samples step every constant at once and
 * the rest are random. Sample 0 is the default. */
static Bindings sample_config(Checker *c, int sample) {

    bool counts = count_configs(c->kernel) <= MOST_SAMPLES;
    Bindings config = {0};
    Rng rng = {sample};
    int rest = sample;
    vec_each (constant, &c->kernel->constants) {
        int n = constant->values.count;
        int at = counts || sample < FAIR_SAMPLES ? rest % n : (int)rng_below(&rng, n);
        rest = counts ? rest / n : rest;
        vec_push(c->arena, &config, {constant->name, constant->values.items[at]});
    }
    return config;
}

bool kernel_rules_out(const Kernel *kernel, const Bindings *config) {
    vec_each (condition, &kernel->conditions) {
        int64_t holds = 0;
        if (formula_evaluate(condition->holds, config, &holds) != -ENOENT && !holds)
            return true;
    }
    return false;
}

/* Drops the default configuration's faults in shapes, unless the others are no better: either
 * every one was tried and has faults, or a fair number were and each has these very faults. */
static void excuse_misfits(Checker *c, Faults *faults) {
    int64_t n_configs = count_configs(c->kernel);
    Faults common = *faults;
    common.list.items =
        arena_copy(c->arena, faults->list.items, faults->list.count * sizeof(Fault));
    int sample = 1, n_tried = 0;
    for (; sample < n_configs && sample < MOST_SAMPLES && c->work < MOST_SEARCH_WORK; sample++) {
        Bindings config = sample_config(c, sample);
        if (kernel_rules_out(c->kernel, &config))
            continue;
        const Faults *found = &judge_config(c, &config)->faults;
        keep_shared(&common, found);
        n_tried++;
        if (!has_misfits(found))
            break;
    }
    if (n_tried < FAIR_SAMPLES)
        keep_shared(&common, &(Faults){0});
    if (sample < n_configs)
        *faults = common;
}

static void check_placements(const Kernel *kernel, const Footprint *footprint, Faults *faults) {
    NameMap tiles = {0};
    vec_each (tile, &footprint->tiles)
        *names_slot(&tiles, faults->arena, *tile) = tile;
    vec_each (placement, &kernel->syntax->placements) {
        const Expr *name = placement->tile;
        if (names_get(&tiles, name->name) || !faults_have_room(faults, FAULT_FIRM, name->pos))
            continue;
        Suggestion close = {.typed = name->name};
        for (int i = 0; i < footprint->tiles.count && i < MOST_SUGGESTED; i++)
            suggestion_offer(&close, footprint->tiles.items[i]);
        faults_note(faults, name->pos, "@%s names '%s', but no tile is declared so%s",
                    placement->in_shared ? "shared" : "registers", name->name,
                    faults_hint(faults, &close));
    }
}

/* Gives the work that it took. */
static int64_t check_body(const Heading *h) {
    Kernel *kernel = h->kernel;
    Faults *faults = h->faults;
    Checker c = {.arena = faults->arena, .kernel = kernel, .stand_in = 64};
    Bindings config = sample_config(&c, 0);
    Attempt *attempt = judge_config(&c, &config);
    if (attempt->faults.n_firm > 0 && attempt->footprint.guessed_axis) {
        c.stand_in = 1;
        Attempt *with_rows = judge_config(&c, &config);
        attempt = with_rows->faults.n_firm == 0 ? with_rows : attempt;
    }
    if (has_misfits(&attempt->faults))
        excuse_misfits(&c, &attempt->faults);
    vec_each (fault, &attempt->faults.list)
        faults_add(faults, *fault);

    const Footprint *footprint = &attempt->footprint;
    for (int i = 0; i < kernel->params.count; i++) {
        kernel->params.items[i].read = footprint->read[i];
        kernel->params.items[i].written = footprint->written[i];
    }
    vec_each (definition, &footprint->used.list)
        uses_add(&h->syntax->used, h->arena, *definition);
    kernel->unsafe |= footprint->unsafe;
    check_placements(kernel, footprint, faults);
    if (kernel->syntax->hints.pipeline && !footprint->loads_in_loop && attempt->faults.n_firm == 0)
        faults_note(faults, kernel->syntax->pipeline_pos,
                    "@pipeline needs a 'for' loop that loads tiles from a tensor, and kernel '%s' "
                    "has none",
                    kernel->name);
    return c.work;
}

/* NULL, with a message, if the name picks none. */
static const Definition *pick_kernel(const Program *program, const char *name, Diag *diag) {
    enum { MOST_LISTED = 32 };
    const Definitions *kernels = &program->kernels;
    if (!name && kernels->count == 1)
        return kernels->items[0];
    const Definition *found = name ? names_get(&program->kernel_names, name) : NULL;
    if (found)
        return found;
    CLEANUP(text_done) Text list = {0};
    for (int i = 0; i < kernels->count && i <= MOST_LISTED; i++)
        text_printf(&list, "%s%s", i ? ", " : "",
                    i < MOST_LISTED ? kernels->items[i]->name : "...");
    if (name)
        diag_set(diag, "the source has no kernel named '%.255s'; it has %s", name,
                 text_string(&list));
    else
        diag_set(diag, "the source has %d kernels, so one must be named: %s", kernels->count,
                 text_string(&list));
    return NULL;
}

Kernel *check_with_types(Arena *arena, const Program *program, const Definition *definition,
                         TypeChoices types, int64_t *work, Faults *faults) {
    KernelSyntax *syntax = arena_new(arena, KernelSyntax);
    *syntax = (KernelSyntax){.program = program, .definition = definition};
    Kernel *kernel = arena_new(arena, Kernel);
    *kernel = (Kernel){definition->name,
                       definition->name,
                       .types = types,
                       .syntax = syntax,
                       .pos = definition->pos,
                       .n_declared = definition->parameters.count,
                       .unsafe = program->foreign ? UNSAFE_FOREIGN : 0,
                       .foreign = program->foreign,
                       .function = program->foreign ? definition->name : NULL};
    Heading heading = {arena, faults, kernel, syntax};
    attributes_read_constants(&heading);
    heading_read_signature(&heading);
    bool names_are_sound = faults->n_firm == 0;
    attributes_read_others(&heading);
    if (kernel->foreign)
        *work += faults->n_firm == 0 ? foreign_check(&heading) : 0;
    else if (calls_survey(syntax, arena, faults) && names_are_sound)
        *work += check_body(&heading);
    *work += syntax->n_surveyed;
    return kernel;
}

int program_check_next(Arena *arena, const Program *program, const char *name, int64_t *work,
                       Diag *diag, const Kernel **ret_kernel) {
    if (*work > MOST_FILE_WORK)
        return diag_fail(diag, -E2BIG,
                         "the source's kernels are too large to check all at once; name one");
    const Definition *definition = pick_kernel(program, name, diag);
    if (!definition)
        return -ENOENT;

    CLEANUP(arena_done) Arena scratch = {0};
    Faults faults = {.arena = &scratch};
    Kernel *kernel = check_with_any_types(arena, program, definition, work, &faults);
    if (faults_report(&faults, diag) < 0)
        return -EINVAL;
    kernel->id = kernel_identity(kernel->syntax);
    *ret_kernel = kernel;
    return 0;
}

int program_check(Arena *arena, const Program *program, const char *name, Diag *diag,
                  const Kernel **ret_kernel) {
    int64_t work = 0;
    return program_check_next(arena, program, name, &work, diag, ret_kernel);
}

int kernel_lower(Arena *arena, const Kernel *kernel, const Specialisation *how, Diag *diag,
                 IrKernel **ret_ir) {
    if (kernel->is_open)
        return diag_fail(diag, -EINVAL, "kernel %s is generic, and its types are not chosen",
                         kernel->name);
    if (kernel->foreign)
        return foreign_lower(arena, kernel, how, diag, ret_ir);
    CLEANUP(arena_done) Arena scratch = {0};
    Attempt attempt = {.kernel = kernel, .how = *how, .faults.arena = &scratch};
    lower_attempt(arena, &attempt);
    int r = faults_report(&attempt.faults, diag);
    if (r == 0 && !how->is_super_tile)
        r = ir_verify(attempt.ir, diag);
    if (r == 0)
        *ret_ir = attempt.ir;
    return r;
}
