#include "compiler/gpu/hazards.h"

#include <sys/param.h>

static bool overlap(const Access *a, const Access *b) {
    if (a->place == PLACE_SHARED || b->place == PLACE_SHARED)
        return a->place == b->place && a->start < b->end && b->start < a->end;
    return a->place == b->place || a->place == PLACE_EVERY_TENSOR || b->place == PLACE_EVERY_TENSOR;
}

static bool conflicts_with(const Access *list, const Access *access) {
    for (; list; list = list->next)
        if ((list->writes || access->writes) && overlap(list, access))
            return true;
    return false;
}

static const Access *with(Arena *arena, const Access *list, Access access) {
    for (const Access *at = list; at; at = at->next)
        if (at->place == access.place && at->start == access.start && at->end == access.end &&
            at->writes == access.writes)
            return list;
    access.next = list;
    return arena_copy(arena, &access, sizeof access);
}

bool hazards_conflict(const Hazards *hazards, Access access) {
    return conflicts_with(hazards->state.pending, &access);
}

void hazards_record(Hazards *hazards, Access access) {
    hazards->state.pending = with(hazards->arena, hazards->state.pending, access);
    HazardLoop *loop = hazards->loop;
    for (int i = 0; loop && i < hazards->state.open_loops[access.place == PLACE_SHARED];
         i++, loop = loop->outer)
        loop->exposed = with(hazards->arena, loop->exposed, access);
}

void hazards_barrier(Hazards *hazards) {
    hazards->state = (HazardState){0};
}

void hazards_shared_barrier(Hazards *hazards) {
    HazardState state = {.open_loops[0] = hazards->state.open_loops[0]};
    for (const Access *access = hazards->state.pending; access; access = access->next)
        if (access->place != PLACE_SHARED)
            state.pending = with(hazards->arena, state.pending, *access);
    hazards->state = state;
}

void hazards_merge(const Hazards *hazards, HazardState *into, HazardState path) {
    for (const Access *access = path.pending; access; access = access->next)
        into->pending = with(hazards->arena, into->pending, *access);
    for (int i = 0; i < 2; i++)
        into->open_loops[i] = MAX(into->open_loops[i], path.open_loops[i]);
}

void hazards_enter_loop(Hazards *hazards, HazardLoop *loop) {
    *loop = (HazardLoop){.outer = hazards->loop};
    hazards->loop = loop;
    for (int i = 0; i < 2; i++)
        hazards->state.open_loops[i]++;
}

bool hazards_cross_trips(const Hazards *hazards, bool in_shared) {
    for (const Access *access = hazards->loop->exposed; access; access = access->next)
        if ((access->place == PLACE_SHARED) == in_shared &&
            conflicts_with(hazards->state.pending, access))
            return true;
    return false;
}

void hazards_leave_loop(Hazards *hazards) {
    hazards->loop = hazards->loop->outer;
    for (int i = 0; i < 2; i++)
        hazards->state.open_loops[i] = MAX(hazards->state.open_loops[i] - 1, 0);
}
