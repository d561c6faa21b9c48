/* names.h: a map from names to pointers, in an arena. Zeroed, it is empty. */
#pragma once
#include "base/arena.h"

typedef struct NameMap {
    struct NameNode *root;
} NameMap;

/* Where the name's pointer is kept; it starts as NULL and never moves. The name is not copied. */
void **names_slot(NameMap *map, Arena *arena, const char *name);
/* NULL if the name is absent. */
void *names_get(const NameMap *map, const char *name);
