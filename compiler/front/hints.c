/* hints.c: the attributes that set numbers and modes for a back end. */
#include <inttypes.h>

#include "compiler/front/kernel.h"
#include "compiler/target/narrow.h"

enum { DEFAULT_THREADS = 256, FIRST_WITH_CLUSTERS = 90 };

typedef struct SettingLimits {
    const char *name, *rule;
    int64_t least, most, multiple;
    bool is_power_of_two;
} SettingLimits;

static const SettingLimits launch_limits[LAUNCH_COUNT] = {
    {"threads", "a multiple of 32 from 32 to 1024", 32, 1024, 32},
    {"min_blocks", "from 0 to 1024", 0, 1024, 1},
    {"max_regs", "from 16 to 255", 16, 255, 1},
    {"ctas", "1, 2, 4 or 8", 1, 8, 1, true},
};
static const SettingLimits alignment_limits = {"multiple", "positive", 1, INT64_MAX, 1};
static const SettingLimits vector_limits = {"bits", "128, 256 or 512", 128, 512, 1, true};

static Setting read_setting(Heading *h, const char *attribute, const Expr *expr,
                            const SettingLimits *limits) {
    return (Setting){heading_formula(h, expr, NAMES_CONSTANTS), expr_start(expr), attribute,
                     limits};
}

void hints_read_launch(Heading *h, const Attribute *attribute) {
    for (int i = 0; i < attribute->arguments.count; i++)
        h->syntax->launch[i] = read_setting(h, attribute->name, attribute->arguments.items[i].value,
                                            &launch_limits[i]);
}

void hints_read_vector(Heading *h, const Attribute *attribute) {
    h->syntax->vector_bits =
        read_setting(h, attribute->name, attribute->arguments.items->value, &vector_limits);
}

const Formula *hints_read_alignment(Heading *h, const Expr *expr) {
    Setting multiple = read_setting(h, "aligned", expr, &alignment_limits);
    if (multiple.formula)
        vec_push(h->arena, &h->syntax->alignments, multiple);
    return multiple.formula;
}

static bool same_architecture(const Target *a, const Target *b) {
    return a->family == b->family && streq(a->processor, b->processor);
}

/* NULL after a fault. */
static const Target *read_architecture(Heading *h, const Argument *argument) {
    CLEANUP(diag_done) Diag diag = {0};
    const Expr *word = argument->value;
    Target *target = NULL;
    if (argument->form != FORM_POSITIONAL || (word->kind != EXPR_NAME && word->kind != EXPR_STRING))
        diag_set(&diag, "@on starts with an architecture, such as sm_90, gfx942 or \"x86-64-v4\"");
    else if (target_select(h->arena, word->name, &diag, &target) == 0)
        vec_each (earlier, &h->syntax->overrides)
            if (same_architecture(earlier->target, target))
                diag_set(&diag, "@on is given twice for %s", word->name);
    if (diag.message)
        faults_note(h->faults, argument->pos, "%s", diag.message);
    return diag.message ? NULL : target;
}

static void read_override(Heading *h, const Argument *argument, Override *override) {
    LaunchValue value = 0;
    while (value < LAUNCH_COUNT &&
           !(argument->name && streq(argument->name, launch_limits[value].name)))
        value++;
    if (value == LAUNCH_COUNT) {
        faults_note(
            h->faults, argument->pos,
            "after the architecture, @on takes ctas =, threads =, min_blocks = and max_regs =");
        return;
    }
    Setting *setting = &override->launch[value];
    if (setting->formula)
        faults_note(h->faults, argument->pos, "'%s' is given twice", argument->name);
    *setting = read_setting(h, "on", argument->value, &launch_limits[value]);
    const Formula *number = setting->formula;
    if (value == LAUNCH_CTAS && override->target &&
        override->target->capability < FIRST_WITH_CLUSTERS && number &&
        (number->kind != FORMULA_INT || number->value > 1))
        faults_note(h->faults, argument->pos,
                    "%s has no thread-block clusters; they need sm_90 or later",
                    override->target->name);
}

void hints_read_on(Heading *h, const Attribute *attribute) {
    Override override = {read_architecture(h, attribute->arguments.items)};
    for (int i = 1; i < attribute->arguments.count; i++)
        read_override(h, &attribute->arguments.items[i], &override);
    if (override.target)
        vec_push(h->arena, &h->syntax->overrides, override);
}

void hints_read_tensorcore(Heading *h, const Attribute *attribute) {
    IrHints *hints = &h->syntax->hints;
    hints->tensorcore = MATRIX_BEST;
    vec_each (argument, &attribute->arguments) {
        const char *word = argument->value->kind == EXPR_NAME ? argument->value->name : "";
        ElemType elem = ELEM_BOOL;
        elem_from_name(word, &elem);
        if (hints->tensorcore == MATRIX_BEST && (streq(word, "sync") || streq(word, "wmma")))
            hints->tensorcore = streq(word, "sync") ? MATRIX_SYNC : MATRIX_WMMA;
        else if (!hints->f32_factors &&
                 (elem == ELEM_F16 || elem == ELEM_BF16 || elem == ELEM_TF32))
            hints->f32_factors = elem;
        else
            faults_note(h->faults, argument->pos,
                        "@tensorcore takes 'sync' or 'wmma', and one of 'f16', 'bf16' and 'tf32'");
    }
}

static int evaluate(const Setting *setting, const Bindings *config, int fallback, Faults *faults) {
    if (!setting->formula)
        return fallback;
    const SettingLimits *limits = setting->limits;
    int64_t value = 0;
    bool computed = formula_evaluate(setting->formula, config, &value) == 0;
    if (computed && value >= limits->least && value <= limits->most &&
        value % limits->multiple == 0 && !(limits->is_power_of_two && value & (value - 1)))
        return (int)value;
    const char *message = computed
                              ? arena_format(faults->arena, "@%s's %s must be %s, not %" PRId64,
                                             setting->attribute, limits->name, limits->rule, value)
                              : "this argument overflows or divides by zero";
    faults_add(faults, (Fault){FAULT_SHAPE, setting->pos, {value}, .message = message});
    return fallback;
}

IrHints hints_evaluate(const KernelSyntax *syntax, const Bindings *config, const Target *target,
                       Faults *faults) {
    int launch[LAUNCH_COUNT] = {[LAUNCH_THREADS] = DEFAULT_THREADS};
    for (LaunchValue value = 0; value < LAUNCH_COUNT; value++) {
        const Setting *setting = &syntax->launch[value];
        vec_each (override, &syntax->overrides) {
            if (!target)
                evaluate(&override->launch[value], config, 0, faults);
            else if (override->launch[value].formula && same_architecture(override->target, target))
                setting = &override->launch[value];
        }
        launch[value] = evaluate(setting, config, launch[value], faults);
    }
    vec_each (alignment, &syntax->alignments)
        evaluate(alignment, config, 1, faults);
    IrHints hints = syntax->hints;
    hints.threads = launch[LAUNCH_THREADS];
    hints.min_blocks = launch[LAUNCH_MIN_BLOCKS];
    hints.max_registers = launch[LAUNCH_MAX_REGS];
    hints.cluster_blocks = launch[LAUNCH_CTAS];
    hints.vector_bits = evaluate(&syntax->vector_bits, config, 0, faults);
    return hints;
}
