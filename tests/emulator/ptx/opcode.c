#include "tests/emulator/ptx/opcode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define AS_INFO(name, class, ...) [TYPE_##name] = {#name, CLASS_##class, __VA_ARGS__},
const TypeInfo type_info[TYPE_COUNT] = {PTX_TYPES(AS_INFO)};

#define AS_NAME(name) #name,
static const char *const modifier_names[MODIFIER_COUNT] = {PTX_MODIFIERS(AS_NAME)};

bool type_from_name(const char *name, Type *ret_type) {
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (streq(name, type_info[type].name)) {
            *ret_type = type;
            return true;
        }
    }
    return false;
}

/* Reads the sizes in a word such as m64n128k16. */
static bool read_shape(const char *word, Opcode *op) {
    char *end;
    op->n = (uint16_t)strtoul(word + strlen("m64n"), &end, 10);
    op->k = *end == 'k' ? (uint16_t)strtoul(end + 1, &end, 10) : 0;
    return !*end;
}

/* No block reaches another's shared memory, so the cluster's is its own. */
static Modifiers find_modifier(const char *word, Opcode *op) {
    if (streq(word, "shared::cta") || streq(word, "shared::cluster"))
        return M(shared);
    if (streq(word, "param::entry") || streq(word, "param::func"))
        return M(param);
    if (streq(word, "mbarrier::complete_tx::bytes"))
        return M(complete_tx);
    if (starts_with(word, "m64n"))
        return read_shape(word, op) ? M(m64) : 0;
    if (*word >= '1' && *word <= '5' && streq(word + 1, "d")) {
        op->rank = *word - '0';
        return M(rank);
    }
    if (starts_with(word, "L1::") || starts_with(word, "L2::") || streq(word, "cs") ||
        streq(word, "lu") || streq(word, "cv") || streq(word, "wb") || streq(word, "wt"))
        return M(hint);
    for (Modifier modifier = 0; modifier < MODIFIER_COUNT; modifier++)
        if (streq(word, modifier_names[modifier]))
            return (Modifiers)1 << modifier;
    return 0;
}

static bool read_words(char *words, Opcode *op) {
    int n_layouts = 0;
    for (const char *word; (word = strsep(&words, "."));) {
        if (op->n_types < MAX_TYPES && type_from_name(word, &op->types[op->n_types])) {
            op->n_types++;
            continue;
        }
        Modifiers modifier = find_modifier(word, op);
        if (!modifier)
            return false;
        if (modifier & (M(row) | M(col)) && n_layouts < 2)
            op->by_column[n_layouts++] = modifier == M(col);
        op->modifiers |= modifier;
    }
    op->width = type_width(op->types[0]);
    return true;
}

static bool try_form(const Form *form, Opcode *op) {
    if ((op->modifiers & ~form->optional) != form->required || !form->types != !op->n_types)
        return false;
    for (int i = 0; i < op->n_types; i++)
        if (!(form->types >> op->types[i] & 1))
            return false;
    op->form = form;
    op->lanewise = form->realwise ? run_realwise : form->lanewise;
    op->sm = form->sm;
    op->version = form->version;
    bool fits = form->prepare ? form->prepare(op) : op->n_types <= 1;
    /* Qualified modifiers came late: L2::128B and the like in 7.4, and shared::cta in 7.8. */
    if (strstr(op->text, "::"))
        op->version = MAX(op->version, strstr(op->text, "::cta") ? 78 : 74);
    if (strstr(op->text, "cluster"))
        op->sm = MAX(op->sm, 90);
    return fits;
}

static bool decode_as(const Form *form, Opcode *op) {
    size_t length = strlen(form->root);
    if (strncmp(op->text, form->root, length) != 0 || (op->text[length] && op->text[length] != '.'))
        return false;
    CLEANUP(freep) char *words = op->text[length] ? xstrdup(op->text + length + 1) : NULL;
    return read_words(words, op) && try_form(form, op);
}

bool opcode_decode(const char *text, Opcode *ret_op) {
    static const Form *const families[] = {integer_forms,  float_forms,     convert_forms,
                                           transfer_forms, control_forms,   matrix_forms,
                                           mbarrier_forms, tensor_forms,    warpgroup_forms,
                                           wgmma_forms,    collective_forms};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const Form *form = families[i]; form->root; form++) {
            if (*form->root != *text)
                continue;
            Opcode op = {.text = text};
            if (decode_as(form, &op)) {
                *ret_op = op;
                return true;
            }
        }
    }
    return false;
}

bool prepare_comparison(Opcode *op) {
    enum { L = OUTCOME_LESS, E = OUTCOME_EQUAL, G = OUTCOME_GREATER, U = OUTCOME_UNORDERED };
    static const struct {
        Modifiers modifier;
        unsigned outcomes;
    } comparisons[] = {
        {M(eq), E},          {M(ne), L | G},      {M(lt), L},      {M(le), L | E},
        {M(gt), G},          {M(ge), G | E},      {M(lo), L},      {M(ls), L | E},
        {M(hi), G},          {M(hs), G | E},      {M(equ), E | U}, {M(neu), L | G | U},
        {M(ltu), L | U},     {M(leu), L | E | U}, {M(gtu), G | U}, {M(geu), G | E | U},
        {M(num), L | E | G}, {M(nan), U},
    };
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if ((op->modifiers & COMPARISONS) == comparisons[i].modifier)
            op->outcomes = comparisons[i].outcomes;
    op->lengths[0] = type_info[op->types[0]].count;
    return op->outcomes && op->n_types == 1;
}
