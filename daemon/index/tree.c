#include "daemon/index/tree.h"

#include <math.h>
#include <sys/param.h>

enum { LEAF_SPOTS = 8, EDGE = 1024 };

/* Spots that are closer stay in one leaf, which bounds the depth. */
static const double grain = 1e-12;

typedef struct Range {
    double low, high;
} Range;

typedef struct Branch {
    struct Branch *sides[2]; /* below the cut, and from it on; either may be absent */
    Spot *spots;             /* only a leaf has any */
    int count, axis;
    double cut;
    Range box[]; /* the least that holds all spots below it */
} Branch;

typedef struct Growth {
    int rank;
    Arena *arena;
    size_t bytes;
} Growth;

static void widen(Branch *branch, int rank, const double *point) {
    for (int i = 0; i < rank; i++)
        branch->box[i] =
            (Range){MIN(branch->box[i].low, point[i]), MAX(branch->box[i].high, point[i])};
}

static void add_to_leaf(Growth *growth, Branch **leaf, Spot *spot) {
    if (!*leaf) {
        size_t bytes = sizeof(Branch) + growth->rank * sizeof(Range);
        *leaf = arena_alloc(growth->arena, bytes);
        growth->bytes += bytes;
        for (int i = 0; i < growth->rank; i++)
            (*leaf)->box[i] = (Range){INFINITY, -INFINITY};
    }
    widen(*leaf, growth->rank, spot->point);
    spot->next = (*leaf)->spots;
    (*leaf)->spots = spot;
    (*leaf)->count++;
}

static bool side_of(const Branch *branch, const double *point) {
    return point[branch->axis] >= branch->cut;
}

/* Halves the cell where it is widest, among the axes on which the spots differ. */
static bool split(Growth *growth, Branch *leaf, const Range *cell) {
    double widest = 0;
    for (int i = 0; i < growth->rank; i++) {
        if (leaf->box[i].high - leaf->box[i].low > grain && cell[i].high - cell[i].low > widest) {
            widest = cell[i].high - cell[i].low;
            leaf->axis = i;
            leaf->cut = cell[i].low + widest / 2;
        }
    }
    for (Spot *spot = widest > 0 ? TAKE(leaf->spots) : NULL, *next; spot; spot = next) {
        next = spot->next;
        add_to_leaf(growth, &leaf->sides[side_of(leaf, spot->point)], spot);
    }
    return widest > 0;
}

size_t tree_add(Tree *tree, Arena *arena, Spot *spot) {
    Growth growth = {tree->rank, arena};
    Range cell[TREE_MOST_RANK] = {0};
    for (int i = 0; i < tree->rank; i++)
        cell[i] = (Range){-EDGE, EDGE};
    Branch **at = &tree->root;
    while (*at && (!(*at)->spots || ((*at)->count >= LEAF_SPOTS && split(&growth, *at, cell)))) {
        Branch *branch = *at;
        bool side = side_of(branch, spot->point);
        widen(branch, tree->rank, spot->point);
        *(side ? &cell[branch->axis].low : &cell[branch->axis].high) = branch->cut;
        at = &branch->sides[side];
    }
    add_to_leaf(&growth, at, spot);
    Branch *fork = tree->root;
    while (!fork->sides[0] != !fork->sides[1])
        fork = fork->sides[!fork->sides[0]];
    tree->fork = fork;
    return growth.bytes;
}

/* A spot, or a branch with no spot that is nearer than `distance`. */
typedef struct Lead {
    double distance;
    const Branch *branch;
    Spot *spot;
} Lead;

static void push(TreeWalk *walk, Lead lead) {
    vec_push(&walk->arena, &walk->heap, lead);
    Lead *heap = walk->heap.items;
    int at = walk->heap.count - 1;
    for (; at > 0 && lead.distance < heap[(at - 1) / 2].distance; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = lead;
}

static Lead pop(TreeWalk *walk) {
    Lead *heap = walk->heap.items;
    int count = --walk->heap.count, at = 0;
    Lead first = heap[0], last = heap[count];
    for (int child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].distance < heap[child].distance;
        if (last.distance <= heap[child].distance)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void push_branch(TreeWalk *walk, const Branch *branch) {
    if (!branch)
        return;
    double distance = 0;
    for (int i = 0; i < walk->tree->rank; i++) {
        double from = walk->from[i];
        distance += fabs(from - MIN(MAX(from, branch->box[i].low), branch->box[i].high));
    }
    push(walk, (Lead){distance, branch});
}

static void push_spot(TreeWalk *walk, Spot *spot) {
    double distance = 0;
    for (int i = 0; i < walk->tree->rank; i++)
        distance += fabs(walk->from[i] - spot->point[i]);
    push(walk, (Lead){distance, .spot = spot});
}

TreeWalk tree_walk(const Tree *tree, const double *from) {
    TreeWalk walk = {tree, from};
    push_branch(&walk, tree->fork);
    return walk;
}

Spot *tree_walk_next(TreeWalk *walk, double reach, double *ret_distance) {
    while (walk->heap.count > 0 && walk->heap.items[0].distance <= reach) {
        Lead lead = pop(walk);
        if (!lead.branch) {
            *ret_distance = lead.distance;
            return lead.spot;
        }
        push_branch(walk, lead.branch->sides[0]);
        push_branch(walk, lead.branch->sides[1]);
        for (Spot *spot = lead.branch->spots; spot; spot = spot->next)
            push_spot(walk, spot);
    }
    return NULL;
}

void tree_walk_done(TreeWalk *walk) {
    arena_done(&walk->arena);
}
