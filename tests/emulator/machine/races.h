/* races.h: finds the data races between the threads of one block, in whatever order they ran.
 *
 * Each warp has a clock that ticks when it synchronises, and knows how far the others' clocks had
 * got when it last met them. Each word of memory has a list of who read it and who wrote it, and at
 * what time. Two accesses race if they share a byte, one of them writes, and the later thread does
 * not know that the earlier one's clock has moved on. A barrier of the whole block orders all that
 * came before it, so it simply forgets the lists.
 *
 * Threads also order themselves in one direction: one releases what it knows into a Knowledge, and
 * another acquires that. What a lane acquires, its whole warp is taken to know.
 *
 * Two things are not races: a pair of strong accesses (atomic, volatile, acquire and so on), and
 * threads that write the same value, as the holders of a replicated element do. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MAX_LANES = 64, MAX_WARPS = 32 };

typedef uint64_t LaneSet;
typedef uint32_t WarpSet;

/* Declares `it`, each member of a set of lanes or warps in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `it` is a declarator
#define set_each(it, set)                                                                   \
    for (uint64_t it##_left = (set), it; it##_left && (it = __builtin_ctzll(it##_left), 1); \
         it##_left &= it##_left - 1)
// NOLINTEND(bugprone-macro-parentheses)

typedef enum Action {
    ACTION_READ,
    ACTION_READ_CONSTANT, /* through a cache that does not see the kernel's own writes */
    ACTION_WRITE,
    ACTION_START_COPY, /* the bytes, whole words, are no one's to touch until... */
    ACTION_END_COPY,   /* ...this writes them */
} Action;

/* One thread's access, which is aligned to its size or to a word. */
typedef struct Access {
    Action action;
    bool strong;
    int warp, lane;
    int line; /* of the instruction */
    uint64_t address;
    int bytes;
} Access;

typedef enum HazardKind {
    HAZARD_AFTER_READ,
    HAZARD_AFTER_WRITE,
    HAZARD_IN_FLIGHT, /* names no thread */
    HAZARD_STALE,     /* names no thread and no line */
} HazardKind;

/* The earlier half of a race. */
typedef struct Hazard {
    HazardKind kind;
    int warp, lane, line;
} Hazard;

/* For each warp, the times before which something is known of it. Zeroed, it knows nothing. */
typedef struct Knowledge {
    uint32_t known[MAX_WARPS];            /* the accesses of all its lanes are ordered */
    uint32_t heard[MAX_WARPS];            /* those of some lane are... */
    uint32_t fenced[MAX_WARPS];           /* its writes have passed a races_fence() */
    uint32_t lanes[MAX_WARPS][MAX_LANES]; /* ...and this says which, where `heard` is the later */
} Knowledge;

void knowledge_merge(Knowledge *into, const Knowledge *from);

typedef struct Races Races;

Races *races_new(void);
void races_free(Races *races);
/* Starts on a new block. */
void races_reset(Races *races);

/* Records an access, or gives false if it races. Memory holds `old`. A write is about to store
 * `new`, which is NULL if that is not known. */
bool races_check(Races *races, const Access *access, const uint8_t *old, const uint8_t *new,
                 Hazard *ret_hazard);

/* Like races_check() for a plain read or write of whole words, but records nothing. */
bool races_probe(Races *races, const Access *access, Hazard *ret_hazard);

void races_release(Races *races, int warp, LaneSet lanes, Knowledge *into);
void races_acquire(Races *races, int warp, const Knowledge *from);
/* Makes the writes that the warp follows visible to the units that bypass its view of memory. */
void races_fence(Races *races, int warp);
uint32_t races_now(const Races *races, int warp);
const Knowledge *races_knowledge(const Races *races, int warp);

/* Orders the earlier accesses of these threads before their later ones. */
void races_sync_block(Races *races, int n_warps);
void races_sync_warps(Races *races, WarpSet warps);
void races_sync_lanes(Races *races, int warp, LaneSet lanes);
