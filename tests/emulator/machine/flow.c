#include "tests/emulator/machine/flow.h"

#include <assert.h>

enum { GUESSED_TRIPS = 8 };

static bool ends_block(const Step *step) {
    return step->branches || step->exits;
}

static void link_blocks(Flow *flow, int from, int to, Arena *arena) {
    BasicBlock *block = &flow->items[from];
    block->successors[block->n_successors++] = to;
    vec_push(arena, &flow->items[to].predecessors, from);
}

Flow flow_build(const Listing *listing, Arena *arena) {
    const Step *code = listing->steps;
    int count = listing->count, *block_of = arena_array(arena, int, count);
    bool *is_target = arena_array(arena, bool, count);
    for (int i = 0; i < count; i++)
        is_target[code[i].target] = true;

    Flow flow = {0};
    for (int i = 0; i < count; i++) {
        if (i == 0 || is_target[i] || ends_block(&code[i - 1]))
            vec_push(arena, &flow, {.first = i});
        block_of[i] = flow.count - 1;
        flow.items[flow.count - 1].end = i + 1;
    }
    for (int i = 0; i < flow.count; i++) {
        const Step *last = &code[flow.items[i].end - 1];
        if (last->branches)
            link_blocks(&flow, i, block_of[last->target], arena);
        if (last->guarded || !ends_block(last))
            link_blocks(&flow, i, i + 1, arena);
    }
    return flow;
}

typedef struct Loop {
    int header;
    bool *holds; /* for each block */
    double work;
    bool reads_global, multiplies_matrices;
} Loop;

typedef struct Search {
    Arena *arena;
    Flow flow;
    enum { UNSEEN, OPEN, CLOSED } * states;
    VEC(Loop) loops;
} Search;

/* Adds the blocks from which `block` is reached without passing the header. */
static void gather(const Search *search, Loop *loop, int block) {
    if (loop->holds[block])
        return;
    loop->holds[block] = true;
    vec_each (predecessor, &search->flow.items[block].predecessors)
        gather(search, loop, *predecessor);
}

static Loop *loop_at(Search *search, int header) {
    vec_each (loop, &search->loops)
        if (loop->header == header)
            return loop;
    bool *holds = arena_array(search->arena, bool, search->flow.count);
    holds[header] = true;
    vec_push(search->arena, &search->loops, {header, holds});
    return &search->loops.items[search->loops.count - 1];
}

/* Depth first: an edge to a block that is still open closes a loop. */
static void find_loops(Search *search, int at) {
    const BasicBlock *block = &search->flow.items[at];
    search->states[at] = OPEN;
    for (int i = 0; i < block->n_successors; i++) {
        int next = block->successors[i];
        if (search->states[next] == OPEN)
            gather(search, loop_at(search, next), at);
        else if (search->states[next] == UNSEEN)
            find_loops(search, next);
    }
    search->states[at] = CLOSED;
}

static void weigh_block(Search *search, const Listing *listing, const uint64_t *executions,
                        int at) {
    const BasicBlock *block = &search->flow.items[at];
    double guess = 1;
    vec_each (loop, &search->loops)
        guess *= loop->holds[at] ? GUESSED_TRIPS : 1;
    vec_each (loop, &search->loops) {
        for (int i = block->first; loop->holds[at] && i < block->end; i++) {
            loop->work += executions ? (double)executions[i] : guess;
            const Step *step = &listing->steps[i];
            loop->reads_global |= step->is_global && step->is_load;
            loop->multiplies_matrices |= step->is_product;
        }
    }
}

/* Among the loops within `outer`, or among all if it is NULL. */
static const Loop *heaviest_loop(const Search *search, const Loop *outer) {
    const Loop *best = NULL;
    vec_each (loop, &search->loops)
        if ((!outer || (loop->work < outer->work && outer->holds[loop->header])) &&
            (!best || loop->work > best->work))
            best = loop;
    return best;
}

static bool is_heart_of(const Loop *inner, const Loop *outer) {
    return inner->work > outer->work / 2 && inner->reads_global &&
           inner->multiplies_matrices == outer->multiplies_matrices;
}

bool *flow_main_loop(const Listing *listing, const uint64_t *executions, Arena *arena) {
    Search search = {arena, flow_build(listing, arena)};
    assert(search.flow.items);
    search.states = arena_alloc(arena, search.flow.count * sizeof *search.states);
    find_loops(&search, 0);
    for (int i = 0; i < search.flow.count; i++)
        weigh_block(&search, listing, executions, i);

    const Loop *loop = heaviest_loop(&search, NULL);
    for (const Loop *inner;
         loop && (inner = heaviest_loop(&search, loop)) && is_heart_of(inner, loop);)
        loop = inner;

    bool *in_loop = arena_array(arena, bool, listing->count);
    for (int at = 0; loop && at < search.flow.count; at++)
        for (int i = search.flow.items[at].first; i < search.flow.items[at].end; i++)
            in_loop[i] = loop->holds[at];
    return in_loop;
}
