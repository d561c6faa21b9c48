#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 2048, LARGEST_CHUNK_BYTES = 64 * 1024, ALIGNMENT = 16 };

typedef struct ArenaChunk {
    struct ArenaChunk *older;
    size_t bytes;
    _Alignas(ALIGNMENT) char data[];
} ArenaChunk;

static void add_chunk(Arena *arena, size_t at_least) {
    size_t bytes = arena->chunk ? arena->chunk->bytes * 2 : FIRST_CHUNK_BYTES;
    if (bytes > LARGEST_CHUNK_BYTES)
        bytes = LARGEST_CHUNK_BYTES;
    if (bytes < at_least)
        bytes = at_least;
    ArenaChunk *chunk = xcalloc(1, sizeof(ArenaChunk) + bytes);
    chunk->older = arena->chunk;
    chunk->bytes = bytes;
    *arena = (Arena){.chunk = chunk};
}

void *arena_alloc(Arena *arena, size_t bytes) {
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (!arena->chunk || bytes > arena->chunk->bytes - arena->used)
        add_chunk(arena, bytes);
    void *memory = arena->chunk->data + arena->used;
    arena->used += bytes;
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_alloc(arena, bytes);
    if (bytes > 0)
        memcpy(copy, data, bytes);
    return copy;
}

char *arena_strdup(Arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string) + 1);
}

char *arena_strndup(Arena *arena, const char *string, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), string, length);
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *string = arena_alloc(arena, bytes);
    vsnprintf(string, bytes, format, again);
    va_end(again);
    va_end(args);
    return string;
}

void arena_done(Arena *arena) {
    while (arena->chunk) {
        ArenaChunk *older = arena->chunk->older;
        free(arena->chunk);
        arena->chunk = older;
    }
    arena->used = 0;
}

void *vec_grow(Arena *arena, const void *items, size_t item_bytes, int *capacity) {
    size_t old_bytes = item_bytes * (size_t)*capacity;
    *capacity = *capacity ? *capacity * 2 : 4;
    void *grown = arena_alloc(arena, item_bytes * (size_t)*capacity);
    if (items)
        memcpy(grown, items, old_bytes);
    return grown;
}
