/* attributes.c: the table of attributes, and what each one means. */
#include <inttypes.h>
#include <limits.h>

#include "compiler/front/kernel.h"

enum { DEFAULT_THREADS = 256, MAX_VALUES = 4096, ANY = INT_MAX };

typedef struct SettingLimits {
    const char *rule;
    int64_t least, most, multiple;
} SettingLimits;

static const SettingLimits launch_limits[] = {
    {"@launch's threads must be a multiple of 32 from 32 to 1024", 32, 1024, 32},
    {"@launch's min_blocks must be from 0 to 1024", 0, 1024, 1},
    {"@launch's max_regs must be from 16 to 255", 16, 255, 1},
};
static const SettingLimits alignment_limits = {"@aligned's multiple must be positive", 1, INT64_MAX,
                                               1};

static void add_value(Heading *h, Choice *choice, int64_t value) {
    vec_each (known, &choice->values)
        if (*known == value)
            return;
    vec_push(h->arena, &choice->values, value);
}

/* Two rising positive values stand for a range. After a fault there may be no values. */
static Choice read_search(Heading *h, const Argument *argument) {
    Choice choice = {.name = argument->name};
    int count = argument->values.count;
    if (count < 1 || count > MAX_VALUES) {
        faults_note(h->faults, argument->pos, "'%s' needs 1 to %d values, not %d", choice.name,
                    MAX_VALUES, count);
        return choice;
    }
    vec_each (expr, &argument->values) {
        const Formula *value = heading_formula(h, *expr, NAMES_NONE);
        if (value)
            add_value(h, &choice, value->value);
    }
    const int64_t *bounds = choice.values.items;
    if (count == 2 && choice.values.count == 2 && bounds[0] > 0 && bounds[0] < bounds[1]) {
        int64_t value = bounds[0], high = bounds[1];
        choice.values.count = 1;
        while (value < high) {
            value = value > high / 2 ? high : value * 2;
            add_value(h, &choice, value);
        }
    }
    return choice;
}

static void read_autotune(Heading *h, const Argument *argument) {
    if (kernel_find_constant(h->kernel, argument->name))
        faults_note(h->faults, argument->pos, "@autotune declares '%s' twice", argument->name);
    else if (h->kernel->constants.count == MAX_CONSTANTS)
        faults_note(h->faults, argument->pos, "a kernel has at most %d @autotune constants",
                    MAX_CONSTANTS);
    else
        vec_push(h->arena, &h->kernel->constants, read_search(h, argument));
}

static void read_cluster(Heading *h, const Argument *argument) {
    if (!kernel_find_constant(h->kernel, argument->name))
        faults_note(h->faults, argument->pos, "'%s' of @cluster must also be an @autotune name",
                    argument->name);
    Choice extents = read_search(h, argument);
    vec_each (extent, &extents.values)
        if (*extent < 1)
            faults_note(h->faults, argument->pos, "the extents of @cluster must be positive");
}

static Setting read_setting(Heading *h, const Expr *expr, const SettingLimits *limits) {
    return (Setting){heading_formula(h, expr, NAMES_CONSTANTS), expr_start(expr), limits};
}

static void read_launch(Heading *h, const Attribute *attribute) {
    for (int i = 0; i < attribute->arguments.count; i++)
        h->syntax->launch[i] =
            read_setting(h, attribute->arguments.items[i].value, &launch_limits[i]);
}

/* The condition is described as `prefix`, then `shown`, then a closing bracket. */
static void add_condition(Heading *h, const Formula *holds, const char *prefix,
                          const Formula *shown) {
    CLEANUP(text_done) Text text = {0};
    formula_print(shown, &text);
    vec_push(h->arena, &h->kernel->conditions,
             {holds, arena_format(h->arena, "%s%s)", prefix, text_string(&text))});
}

static void read_aligned(Heading *h, const Argument *argument) {
    Arena *arena = h->arena;
    Setting multiple = read_setting(h, argument->value, &alignment_limits);
    if (!heading_check_name(h, argument->name, argument->pos, NAMES_SHAPE) || !multiple.formula)
        return;
    vec_push(arena, &h->syntax->alignments, multiple);
    const Formula *rest =
        formula_apply(arena, FORMULA_REM, formula_name(arena, argument->name), multiple.formula);
    add_condition(h, formula_apply(arena, FORMULA_EQ, rest, formula_int(arena, 0)),
                  arena_format(arena, "@aligned(%s = ", argument->name), multiple.formula);
}

static void read_require(Heading *h, const Argument *argument) {
    const Formula *holds = heading_formula(h, argument->value, NAMES_SHAPE);
    if (holds && holds->kind == FORMULA_INT && holds->value == 0)
        faults_note(h->faults, argument->pos, "this condition of @require never holds");
    else if (holds)
        add_condition(h, holds, "@require(", holds);
}

static void read_grid(Heading *h, const Attribute *attribute) {
    for (int axis = 0; axis < 3; axis++) {
        const Formula *extent = NULL;
        if (axis < attribute->arguments.count) {
            const Argument *argument = &attribute->arguments.items[axis];
            extent = heading_formula(h, argument->value, NAMES_SHAPE);
            if (extent && extent->kind == FORMULA_INT && extent->value < 1)
                faults_note(h->faults, argument->pos, "an extent of @grid must be positive");
        }
        h->syntax->grid[axis] = extent ? extent : formula_int(h->arena, 1);
    }
}

static void read_registers(Heading *h, const Argument *argument) {
    if (argument->value->kind == EXPR_NAME)
        vec_push(h->arena, &h->syntax->registers, argument->value);
    else
        faults_note(h->faults, argument->pos, "@registers takes the names of tiles");
}

static void read_tensorcore(Heading *h, const Attribute *attribute) {
    h->syntax->hints.tensorcore = MATRIX_BEST;
    vec_each (argument, &attribute->arguments) {
        const char *mode = argument->value->kind == EXPR_NAME ? argument->value->name : "";
        if (streq(mode, "sync") || streq(mode, "wmma"))
            h->syntax->hints.tensorcore = streq(mode, "sync") ? MATRIX_SYNC : MATRIX_WMMA;
        else
            faults_note(h->faults, argument->pos, "@tensorcore takes 'sync' or 'wmma'");
    }
}

static void read_flag(Heading *h, const Attribute *attribute) {
    KernelSyntax *syntax = h->syntax;
    syntax->hints.padstage |= streq(attribute->name, "padstage");
    syntax->hints.dynshared |= streq(attribute->name, "dynshared");
    syntax->persistent |= streq(attribute->name, "persistent");
}

static void read_pipeline(Heading *h, const Attribute *attribute) {
    h->syntax->hints.pipeline = true;
    h->syntax->pipeline_pos = attribute->pos;
}

static void read_export(Heading *h, const Attribute *attribute) {
    const Argument *argument = attribute->arguments.items;
    if (argument->value->kind == EXPR_NAME)
        h->kernel->symbol = argument->value->name;
    else
        faults_note(h->faults, argument->pos, "@export takes a name, as in @export(my_gemm)");
}

const char *const key_treatments[] = {[KEY_IGNORE] = "ignore", [KEY_POW2] = "pow2"};

static void read_key(Heading *h, const Argument *argument) {
    const char *name = argument->name;
    const char *word = argument->value->kind == EXPR_NAME ? argument->value->name : "";
    KeyRule rule = {name, streq(word, key_treatments[KEY_POW2]) ? KEY_POW2 : KEY_IGNORE};
    if (!streq(word, key_treatments[rule.treatment]))
        faults_note(h->faults, expr_start(argument->value), "@key takes 'ignore' or 'pow2'");
    else if (kernel_find_constant(h->kernel, name))
        faults_note(h->faults, argument->pos,
                    "@key takes dimensions and integer parameters, but '%s' is an @autotune "
                    "constant",
                    name);
    else if (kernel_find_key_rule(h->kernel, name))
        faults_note(h->faults, argument->pos, "@key names '%s' twice", name);
    else if (heading_check_name(h, name, argument->pos, NAMES_SHAPE))
        vec_push(h->arena, &h->kernel->keys, rule);
}

/* An attribute is read whole and may stand once, or argument by argument and may be repeated. */
typedef struct AttributeRule {
    const char *name, *usage;
    ArgumentForm form;
    int least, most;
    void (*read)(Heading *h, const Attribute *attribute);
    void (*read_each)(Heading *h, const Argument *argument);
} AttributeRule;

static const AttributeRule rules[] = {
    {"autotune", "(NAME in [values], ...)", FORM_SEARCH, 1, ANY, NULL, read_autotune},
    {"launch", "(threads[, min_blocks[, max_regs]])", FORM_POSITIONAL, 1, 3, read_launch},
    {"aligned", "(DIMENSION = multiple, ...)", FORM_KEYWORD, 1, ANY, NULL, read_aligned},
    {"pipeline", ", with no arguments", FORM_POSITIONAL, 0, 0, read_pipeline},
    {"padstage", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {"dynshared", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {"registers", "(tile, ...)", FORM_POSITIONAL, 1, ANY, NULL, read_registers},
    {"tensorcore", ", alone or with (sync) or (wmma)", FORM_POSITIONAL, 0, 1, read_tensorcore},
    {"persistent", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {"cluster", "(NAME in [values], ...)", FORM_SEARCH, 1, ANY, NULL, read_cluster},
    {"grid", "(x[, y[, z]])", FORM_POSITIONAL, 1, 3, read_grid},
    {"require", "(condition, ...)", FORM_POSITIONAL, 1, ANY, NULL, read_require},
    {"key", "(NAME = ignore | pow2, ...)", FORM_KEYWORD, 1, ANY, NULL, read_key},
    {"export", "(symbol)", FORM_POSITIONAL, 1, 1, read_export},
};

static const AttributeRule *find_rule(const char *name) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (streq(rules[i].name, name))
            return &rules[i];
    return NULL;
}

static void refuse_unknown(Heading *h, const Attribute *attribute) {
    if (!faults_have_room(h->faults, FAULT_FIRM, attribute->pos))
        return;
    Suggestion close = {.typed = attribute->name};
    CLEANUP(text_done) Text known = {0};
    CLEANUP(text_done) Text hint = {0};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        suggestion_offer(&close, rules[i].name);
        text_printf(&known, "%s@%s", i ? ", " : "", rules[i].name);
    }
    if (close.best)
        text_printf(&hint, " (did you mean @%s?)", close.best);
    else if (streq(attribute->name, "unroll"))
        text_puts(&hint, " (a loop is unrolled with for<unroll n>)");
    faults_note(h->faults, attribute->pos,
                "kernel '%s' has an unknown attribute @%s%s; the attributes are %s",
                h->kernel->name, attribute->name, text_string(&hint), text_string(&known));
}

static void read_attribute(Heading *h, const Attribute *attribute, const AttributeRule *rule) {
    int count = attribute->arguments.count;
    const SourcePos *wrong = count < rule->least || count > rule->most ? &attribute->pos : NULL;
    vec_each (argument, &attribute->arguments)
        if (!wrong && argument->form != rule->form)
            wrong = &argument->pos;
    if (wrong) {
        faults_note(h->faults, *wrong, "@%s is written @%s%s", rule->name, rule->name, rule->usage);
    } else if (rule->read) {
        rule->read(h, attribute);
    } else {
        vec_each (argument, &attribute->arguments)
            if (faults_have_room(h->faults, FAULT_FIRM, argument->pos))
                rule->read_each(h, argument);
    }
}

void attributes_read_constants(Heading *h) {
    vec_each (attribute, &h->syntax->definition->attributes)
        if (streq(attribute->name, "autotune"))
            read_attribute(h, attribute, find_rule(attribute->name));
}

void attributes_read_others(Heading *h) {
    bool seen[COUNT_OF(rules)] = {0};
    vec_each (attribute, &h->syntax->definition->attributes) {
        const AttributeRule *rule = find_rule(attribute->name);
        if (!rule) {
            refuse_unknown(h, attribute);
            continue;
        }
        if (rule->read && seen[rule - rules])
            faults_note(h->faults, attribute->pos, "@%s is given twice", rule->name);
        else if (rule->read_each != read_autotune)
            read_attribute(h, attribute, rule);
        seen[rule - rules] = true;
    }
}

static int64_t evaluate_setting(const Setting *setting, const Bindings *config, int64_t fallback,
                                Faults *faults) {
    if (!setting->formula)
        return fallback;
    const SettingLimits *limits = setting->limits;
    int64_t value = 0;
    bool computed = formula_evaluate(setting->formula, config, &value) == 0;
    if (computed && value >= limits->least && value <= limits->most &&
        value % limits->multiple == 0)
        return value;
    const char *message = computed
                              ? arena_format(faults->arena, "%s, not %" PRId64, limits->rule, value)
                              : "this argument overflows or divides by zero";
    faults_add(faults, (Fault){FAULT_SHAPE, setting->pos, {value}, .message = message});
    return fallback;
}

IrHints attributes_hints(const KernelSyntax *syntax, const Bindings *config, Faults *faults) {
    IrHints hints = syntax->hints;
    hints.threads = (int)evaluate_setting(&syntax->launch[0], config, DEFAULT_THREADS, faults);
    hints.min_blocks = (int)evaluate_setting(&syntax->launch[1], config, 0, faults);
    hints.max_registers = (int)evaluate_setting(&syntax->launch[2], config, 0, faults);
    vec_each (alignment, &syntax->alignments)
        evaluate_setting(alignment, config, 1, faults);
    return hints;
}
