/* generic.c: kernels with type parameters. Each choice of types is checked as a kernel of its own.
 * An open kernel is sound if one choice is, so `x & 1` is no fault until a request asks for f32. */
#include <errno.h>
#include <strings.h>

#include "base/json.h"
#include "compiler/front/kernel.h"

enum { MOST_CHOICES_TRIED = 64, MOST_CHOICE_WORK = 4 * MAX_OPERATIONS };

/* One of each kind and size that a built-in may insist on, the likeliest first. */
static const ElemType stand_ins[] = {ELEM_F32, ELEM_I32, ELEM_F16, ELEM_I8,
                                     ELEM_F64, ELEM_I64, ELEM_I16, ELEM_BOOL};

static const TypeChoice *find_choice(const Kernel *kernel, const char *name) {
    vec_each (choice, &kernel->types)
        if (streq(choice->name, name))
            return choice;
    return NULL;
}

bool kernel_find_type(const Kernel *kernel, const char *name, ElemType *ret_elem) {
    const TypeChoice *choice = find_choice(kernel, name);
    if (!choice)
        return elem_from_name(name, ret_elem);
    *ret_elem = choice->chosen;
    return true;
}

static int count_candidates(const TypeParameter *parameter) {
    return parameter->listed.count ? parameter->listed.count : (int)COUNT_OF(stand_ins);
}

/* The first samples step every parameter at once, and the rest count through the combinations. */
static TypeChoices sample_types(Arena *arena, const Definition *definition, int sample) {
    bool steps_all = sample < (int)COUNT_OF(stand_ins);
    int rest = steps_all ? sample : sample - (int)COUNT_OF(stand_ins);
    TypeChoices types = {0};
    vec_each (parameter, &definition->type_parameters) {
        TypeChoice choice = {.name = parameter->name};
        vec_each (elem, &parameter->listed)
            vec_push(arena, &choice.allowed, *elem);
        for (ElemType elem = 0; parameter->listed.count == 0 && elem < ELEM_COUNT; elem++)
            vec_push(arena, &choice.allowed, elem);
        int n = count_candidates(parameter);
        choice.chosen = (parameter->listed.count ? parameter->listed.items : stand_ins)[rest % n];
        rest = steps_all ? rest : rest / n;
        vec_push(arena, &types, choice);
    }
    return types;
}

static int count_samples(const Definition *definition) {
    int count = 1;
    vec_each (parameter, &definition->type_parameters)
        count = count > MOST_CHOICES_TRIED ? count : count * count_candidates(parameter);
    if (count == 1)
        return 1;
    return (int)COUNT_OF(stand_ins) + (count < MOST_CHOICES_TRIED ? count : MOST_CHOICES_TRIED);
}

/* Where no choice is sound, the one with the fewest faults is the one that was meant. */
Kernel *check_with_any_types(Arena *arena, const Program *program, const Definition *definition,
                             int64_t *work, Faults *faults) {
    Kernel *best = NULL;
    int64_t most_work = *work + MOST_CHOICE_WORK;
    for (int sample = 0; sample < count_samples(definition); sample++) {
        Faults found = {.arena = faults->arena};
        Kernel *kernel = check_with_types(arena, program, definition,
                                          sample_types(arena, definition, sample), work, &found);
        if (!best || found.list.count < faults->list.count) {
            best = kernel;
            best->is_open = best->types.count > 0;
            *faults = found;
        }
        if (faults->list.count == 0 || *work > most_work)
            break;
    }
    return best;
}

static int refuse_name(const Kernel *kernel, const char *name, Diag *diag) {
    CLEANUP(text_done) Text known = {0};
    vec_each (choice, &kernel->types)
        text_printf(&known, "%s%s", known.length ? ", " : "; it has ", choice->name);
    return diag_fail(diag, -EINVAL, "kernel %s has no type parameter %.100s%s", kernel->name, name,
                     text_string(&known));
}

static int choose(const Kernel *kernel, const json_t *given, Diag *diag, TypeChoice *choice) {
    CLEANUP(text_done) Text allowed = {0};
    const char *word = json_is_string(given) ? json_string_value(given) : "";
    vec_each (elem, &choice->allowed) {
        if (given ? strcasecmp(word, elem_name(*elem)) == 0 : choice->allowed.count == 1) {
            choice->chosen = *elem;
            return 0;
        }
        text_printf(&allowed, "%s%s", allowed.length ? ", " : "", elem_name(*elem));
    }
    if (!given)
        return diag_fail(diag, -EINVAL, "kernel %s is generic, so types must give %s: one of %s",
                         kernel->name, choice->name, text_string(&allowed));
    CLEANUP(freep) char *found = json_canonical(given);
    return diag_fail(diag, -EINVAL, "type %s of kernel %s cannot be %.100s; it can be %s",
                     choice->name, kernel->name, found, text_string(&allowed));
}

static int read_types(Arena *arena, const Kernel *kernel, const json_t *types, Diag *diag,
                      TypeChoices *choices) {
    if (types && !json_is_object(types))
        return diag_fail(diag, -EINVAL, "types must be a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)types, name, value)
        if (!find_choice(kernel, name))
            return refuse_name(kernel, name, diag);
    vec_each (declared, &kernel->types) {
        TypeChoice choice = *declared;
        const json_t *given = json_object_get(types, choice.name);
        int r = given || kernel->is_open ? choose(kernel, given, diag, &choice) : 0;
        if (r < 0)
            return r;
        vec_push(arena, choices, choice);
    }
    return 0;
}

static bool has_types(const Kernel *kernel, const TypeChoices *choices) {
    for (int i = 0; i < choices->count; i++)
        if (kernel->types.items[i].chosen != choices->items[i].chosen)
            return false;
    return true;
}

static void blame_types(const Kernel *instance, Faults *faults) {
    CLEANUP(text_done) Text list = {0};
    vec_each (choice, &instance->types)
        text_printf(&list, "%s%s = %s", list.length ? ", " : "", choice->name,
                    elem_name(choice->chosen));
    vec_each (fault, &faults->list)
        fault->message =
            arena_format(faults->arena, "%s (with %s)", fault->message, text_string(&list));
}

int kernel_instantiate(Arena *arena, const Kernel *kernel, const json_t *types, Diag *diag,
                       const Kernel **ret_instance) {
    TypeChoices choices = {0};
    int r = read_types(arena, kernel, types, diag, &choices);
    if (r < 0)
        return r;
    if (!kernel->is_open && has_types(kernel, &choices)) {
        *ret_instance = kernel;
        return 0;
    }
    CLEANUP(arena_done) Arena scratch = {0};
    Faults faults = {.arena = &scratch};
    int64_t work = 0;
    Kernel *instance = check_with_types(arena, kernel->syntax->program, kernel->syntax->definition,
                                        choices, &work, &faults);
    blame_types(instance, &faults);
    if (faults_report(&faults, diag) < 0)
        return -EINVAL;
    instance->id = kernel->id;
    *ret_instance = instance;
    return 0;
}

json_t *kernel_types_to_json(const Kernel *kernel) {
    json_t *types = kernel->types.count > 0 ? json_object() : NULL;
    vec_each (choice, &kernel->types)
        json_object_set_new(types, choice->name, json_string(elem_name(choice->chosen)));
    return types;
}
