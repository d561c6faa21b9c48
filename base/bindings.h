/* bindings.h: names with integer values: a configuration, a shape or a schedule. */
#pragma once
#include "base/diag.h"

typedef struct Binding {
    const char *name;
    int64_t value;
} Binding;

/* In the order in which the names were first set. Zeroed, it is empty. */
typedef VEC(Binding) Bindings;

/* NULL if the name, or `bindings` itself, is absent. */
const Binding *bindings_find(const Bindings *bindings, const char *name);
int64_t bindings_get(const Bindings *bindings, const char *name, int64_t fallback);
/* Adds or replaces; the name is copied. */
void bindings_set(Bindings *bindings, Arena *arena, const char *name, int64_t value);
void bindings_set_all(Bindings *bindings, Arena *arena, const Bindings *from);

/* Writes "M=512,N=64". */
void bindings_print(const Bindings *bindings, Text *out);
json_t *bindings_to_json(const Bindings *bindings);
/* Adds the members of an object of whole numbers; NULL adds none. `what` names it in messages. */
int bindings_from_json(Bindings *bindings, Arena *arena, const json_t *object, const char *what,
                       Diag *diag);

/* A name and the values that a search may give it. The first is its default. */
typedef struct Choice {
    const char *name;
    VEC(int64_t) values;
} Choice;

typedef VEC(Choice) Choices;
