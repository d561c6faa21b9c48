/* attributes.c: the table of attributes, and what each one means. */
#include <limits.h>

#include "compiler/front/foreign/heading.h"

enum { MAX_VALUES = 4096, ANY = INT_MAX };
enum {
    TILE = 1 << LANGUAGE_TILE,
    GPU = 1 << LANGUAGE_CUDA | 1 << LANGUAGE_HIP,
    ALL = TILE | GPU | 1 << LANGUAGE_C
};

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
    vec_each (earlier, &h->kernel->super_tiles)
        if (streq(earlier->name, argument->name)) {
            vec_each (extent, &extents.values)
                add_value(h, earlier, *extent);
            return;
        }
    vec_push(h->arena, &h->kernel->super_tiles, extents);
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
    const Formula *multiple = hints_read_alignment(h, argument->value);
    if (!heading_check_name(h, argument->name, argument->pos, NAMES_SHAPE) || !multiple)
        return;
    const Formula *rest =
        formula_apply(arena, FORMULA_REM, formula_name(arena, argument->name), multiple);
    add_condition(h, formula_apply(arena, FORMULA_EQ, rest, formula_int(arena, 0)),
                  arena_format(arena, "@aligned(%s = ", argument->name), multiple);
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

static void read_placement(Heading *h, const Argument *argument, bool in_shared) {
    const Expr *tile = argument->value;
    if (tile->kind != EXPR_NAME) {
        faults_note(h->faults, argument->pos, "@%s takes the names of tiles",
                    in_shared ? "shared" : "registers");
        return;
    }
    void **earlier = names_slot(&h->placed[in_shared], h->faults->arena, tile->name);
    if (names_get(&h->placed[!in_shared], tile->name))
        faults_note(h->faults, argument->pos, "'%s' cannot be in both @registers and @shared",
                    tile->name);
    else if (!*earlier)
        vec_push(h->arena, &h->syntax->placements, {tile, in_shared});
    *earlier = h;
}

static void read_registers(Heading *h, const Argument *argument) {
    read_placement(h, argument, false);
}

static void read_shared(Heading *h, const Argument *argument) {
    read_placement(h, argument, true);
}

static void read_flag(Heading *h, const Attribute *attribute) {
    KernelSyntax *syntax = h->syntax;
    syntax->hints.padstage |= streq(attribute->name, "padstage");
    syntax->hints.dynshared |= streq(attribute->name, "dynshared");
    syntax->persistent |= streq(attribute->name, "persistent");
    syntax->hints.unchecked |= streq(attribute->name, "unchecked");
    h->kernel->unsafe |= syntax->hints.unchecked ? UNSAFE_UNCHECKED : 0;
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
    unsigned languages;
    const char *name, *usage;
    unsigned forms;
    int least, most;
    void (*read)(Heading *h, const Attribute *attribute);
    void (*read_each)(Heading *h, const Argument *argument);
    bool repeats; /* although it is read whole */
} AttributeRule;

static const AttributeRule rules[] = {
    {ALL, "autotune", "(NAME in [values], ...)", FORM_SEARCH, 1, ANY, NULL, read_autotune},
    {TILE, "launch", "(threads[, min_blocks[, max_regs]])", FORM_POSITIONAL, 1, 3,
     hints_read_launch},
    {ALL, "aligned", "(DIMENSION = multiple, ...)", FORM_KEYWORD, 1, ANY, NULL, read_aligned},
    {TILE, "pipeline", ", with no arguments", FORM_POSITIONAL, 0, 0, read_pipeline},
    {TILE, "padstage", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {TILE, "dynshared", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {TILE, "registers", "(tile, ...)", FORM_POSITIONAL, 1, ANY, NULL, read_registers},
    {TILE, "tensorcore", ", alone or with (sync | wmma), (f16 | bf16 | tf32) or both",
     FORM_POSITIONAL, 0, 2, hints_read_tensorcore},
    {TILE, "persistent", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {TILE, "cluster", "(NAME in [values], ...)", FORM_SEARCH, 1, ANY, NULL, read_cluster},
    {TILE | GPU, "grid", "(x[, y[, z]])", FORM_POSITIONAL, 1, 3, read_grid},
    {ALL, "require", "(condition, ...)", FORM_POSITIONAL, 1, ANY, NULL, read_require},
    {ALL, "key", "(NAME = ignore | pow2, ...)", FORM_KEYWORD, 1, ANY, NULL, read_key},
    {ALL, "export", "(symbol)", FORM_POSITIONAL, 1, 1, read_export},
    {TILE, "shared", "(tile, ...)", FORM_POSITIONAL, 1, ANY, NULL, read_shared},
    {TILE, "vector", "(bits)", FORM_POSITIONAL, 1, 1, hints_read_vector},
    {TILE, "unchecked", ", with no arguments", FORM_POSITIONAL, 0, 0, read_flag},
    {TILE, "on", "(architecture, NAME = value, ...)", FORM_POSITIONAL | FORM_KEYWORD, 2,
     1 + LAUNCH_COUNT, hints_read_on, NULL, true},
    {GPU, "launch", "(threads | x = ..., y = ..., z = ...[, shared = bytes])",
     FORM_POSITIONAL | FORM_KEYWORD, 1, BLOCK_COUNT, foreign_read_launch},
    {ALL & ~TILE, "symbol", "(\"function<arguments>\")", FORM_POSITIONAL, 1, 1,
     foreign_read_symbol},
    {GPU, "constant", "(variable = tensor, ...)", FORM_KEYWORD, 1, ANY, NULL,
     foreign_read_constant},
};

static bool applies(const Heading *h, const AttributeRule *rule) {
    return rule->languages >> kernel_language(h->kernel) & 1;
}

static const AttributeRule *find_rule(const Heading *h, const char *name) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (applies(h, &rules[i]) && streq(rules[i].name, name))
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
        if (!applies(h, &rules[i]))
            continue;
        suggestion_offer(&close, rules[i].name);
        text_printf(&known, "%s@%s", i ? ", " : "", rules[i].name);
    }
    if (streq(attribute->name, "inline") || streq(attribute->name, "intrinsic"))
        text_puts(&hint, " (that one is for a fn)");
    else if (close.best)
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
        if (!wrong && !(argument->form & rule->forms))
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
            read_attribute(h, attribute, find_rule(h, attribute->name));
}

void attributes_read_others(Heading *h) {
    bool seen[COUNT_OF(rules)] = {0};
    vec_each (attribute, &h->syntax->definition->attributes) {
        const AttributeRule *rule = find_rule(h, attribute->name);
        if (!rule) {
            refuse_unknown(h, attribute);
            continue;
        }
        if (rule->read && !rule->repeats && seen[rule - rules])
            faults_note(h->faults, attribute->pos, "@%s is given twice", rule->name);
        else if (rule->read_each != read_autotune)
            read_attribute(h, attribute, rule);
        seen[rule - rules] = true;
    }
}
