/* identity.c: the kernel id. Stores and lock files hold ids, so this form must never change.
 *
 * The id is the SHA-256 of these lines, each ended by "\n":
 *     "tile", the name of the language; for a foreign source its own, a space and its digest
 *     each attribute, sorted as bytes
 *     the kernel, from `kernel` to its last `}`
 *     each fn and const that the kernel reaches, sorted as bytes; a fn's attributes start its line
 * A line is a list of tokens, each followed by one space. An integer is in decimal; a float is `#`
 * and the 16 hexadecimal digits of its f64; any other token is as written. Trailing commas and
 * written semicolons are left out, and a `;` follows each statement that does not end with a block
 * and each `fn f() = value` and const. The parser writes the lines as it takes the tokens:
 *     @ autotune ( T in [ 16 , 64 ] )
 *     kernel k ( y : tensor < f32 > [ N ] ) { y [ 0 :+ T ] = #3fe0000000000000 ; } */
#include <stdlib.h>
#include <string.h>

#include "compiler/front/kernel.h"

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Digest kernel_identity(const KernelSyntax *syntax) {
    CLEANUP(arena_done) Arena arena = {0};
    const Definition *kernel = syntax->definition;
    VEC(const char *) lines = {0};
    const ForeignSource *foreign = syntax->program->foreign;
    vec_push(&arena, &lines,
             foreign ? arena_format(&arena, "%s %s", language_info[foreign->language].name,
                                    foreign->digest.hex)
                     : "tile");
    vec_each (attribute, &kernel->attributes)
        vec_push(&arena, &lines, attribute->canonical);
    vec_push(&arena, &lines, kernel->canonical);
    vec_each (function, &syntax->used.list)
        vec_push(&arena, &lines, (*function)->canonical);

    int n_attributes = kernel->attributes.count;
    qsort(lines.items + 1, n_attributes, sizeof *lines.items, compare_lines);
    qsort(lines.items + 2 + n_attributes, syntax->used.list.count, sizeof *lines.items,
          compare_lines);

    Hasher hasher;
    hasher_init(&hasher);
    vec_each (line, &lines) {
        hasher_add(&hasher, *line, strlen(*line));
        hasher_add(&hasher, "\n", 1);
    }
    return hasher_finish(&hasher);
}
