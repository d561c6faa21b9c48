/* tree.h: points, from which the nearest come first. Distance is the sum of the differences.
 *
 * A k-d tree that halves space, not the set of points. Its shape therefore does not depend on the
 * order of insertion, and it is never rebuilt, which would stall lookups. It is not thread-safe. */
#pragma once
#include <stdbool.h>

#include "base/arena.h"

enum { TREE_MOST_RANK = 32 };

/* Its owner embeds it, and keeps it for as long as the tree. Coordinates lie within ±1024. */
typedef struct Spot {
    const double *point;
    struct Spot *next; /* in its leaf */
} Spot;

/* Zeroed but for its rank, it is empty. */
typedef struct Tree {
    int rank;
    struct Branch *root;
    struct Branch *fork; /* the lowest branch that has all spots below it, where searches begin */
} Tree;

/* Gives the bytes that it took from the arena. */
size_t tree_add(Tree *tree, Arena *arena, Spot *spot);

typedef struct TreeWalk {
    const Tree *tree;
    const double *from;
    Arena arena;
    VEC(struct Lead) heap;
} TreeWalk;

TreeWalk tree_walk(const Tree *tree, const double *from);
/* The nearest spot that it has not given, or NULL if that is further off than `reach`. */
Spot *tree_walk_next(TreeWalk *walk, double reach, double *ret_distance);
void tree_walk_done(TreeWalk *walk);
