/* hazards.h: says where a block needs a barrier.
 *
 * Any thread may have made any of a block's accesses, so two accesses to the same place, one of
 * them a write, need a barrier between them. The back end reports accesses as it writes the code.
 * Those since the last barrier are *pending*, and a new one that conflicts with them asks for a
 * barrier.
 *
 * A loop's next trip follows its last, so each open loop also collects the accesses that some path
 * reaches from its top with no barrier. If what is pending at the bottom conflicts with those, the
 * barrier goes there.
 *
 * Some barriers order only shared memory. Accesses to tensors stay pending across those. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum { PLACE_SHARED = -1, PLACE_EVERY_TENSOR = -2 };

typedef struct Access {
    int place;          /* a tensor's parameter number, or one of the above */
    int64_t start, end; /* bytes of shared memory */
    bool writes;
    const struct Access *next;
} Access;

/* What is known at one point of the code. Zeroed, nothing is pending. It may be copied. */
typedef struct HazardState {
    const Access *pending;
    /* How many of the innermost loops have had no barrier since their top: for tensors, and for
     * shared memory. */
    int open_loops[2];
} HazardState;

typedef struct HazardLoop {
    struct HazardLoop *outer;
    const Access *exposed;
} HazardLoop;

typedef struct Hazards {
    Arena *arena;
    HazardState state;
    HazardLoop *loop;
} Hazards;

bool hazards_conflict(const Hazards *hazards, Access access);
void hazards_record(Hazards *hazards, Access access);
void hazards_barrier(Hazards *hazards);
void hazards_shared_barrier(Hazards *hazards);

/* Adds what holds on one more path into a place where paths meet. */
void hazards_merge(const Hazards *hazards, HazardState *into, HazardState path);

void hazards_enter_loop(Hazards *hazards, HazardLoop *loop);
/* Whether the innermost loop needs a barrier before it repeats, for shared memory or for tensors.
 */
bool hazards_cross_trips(const Hazards *hazards, bool in_shared);
/* With the state that holds where the loop has ended. */
void hazards_leave_loop(Hazards *hazards);
