/* arena.h: memory that is released all at once, and arrays that grow inside it.
 * A zeroed Arena is ready for use. It is not thread-safe. */
#pragma once
#include <stddef.h>

#include "base/memory.h"

typedef struct Arena {
    struct ArenaChunk *chunk;
    size_t used; /* bytes taken from the newest chunk */
} Arena;

/* Gives zeroed memory, aligned for any ordinary type. */
void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
char *arena_strdup(Arena *arena, const char *string);
char *arena_strndup(Arena *arena, const char *string, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF(2, 3);
void arena_done(Arena *arena);

#define arena_new(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define arena_array(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (count)))

/* An array in an arena; zeroed, it is empty. A push may move the items. */
#define VEC(Type)     \
    struct {          \
        Type *items;  \
        int count;    \
        int capacity; \
    }

#define vec_push(arena, vec, ...)                                                           \
    do {                                                                                    \
        __typeof__(vec) pushed_to_ = (vec);                                                 \
        __typeof__(*pushed_to_->items) pushed_ = __VA_ARGS__;                               \
        if (pushed_to_->count == pushed_to_->capacity)                                      \
            pushed_to_->items =                                                             \
                vec_grow(arena, pushed_to_->items, sizeof(pushed_), &pushed_to_->capacity); \
        pushed_to_->items[pushed_to_->count++] = pushed_;                                   \
    } while (0)

/* Declares `it`, a pointer to each item in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `it` is a declarator
#define vec_each(it, vec) \
    for (__typeof__(*(vec)->items) *it = (vec)->items; it && it < (vec)->items + (vec)->count; it++)
// NOLINTEND(bugprone-macro-parentheses)

void *vec_grow(Arena *arena, const void *items, size_t item_bytes, int *capacity)
    __attribute__((returns_nonnull));
