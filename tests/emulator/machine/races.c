#include "tests/emulator/machine/races.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

enum { WORD_BYTES = 4, PAGE_WORDS = 64, FIRST_SLOTS = 256 };

/* Lanes of one warp that touched the same bytes of a word at the same time. */
typedef struct Record {
    LaneSet lanes;
    uint32_t next, time;
    int line;
    uint8_t warp, bytes; /* a bit for each byte; none once the record is free for reuse */
    bool strong;
} Record;

typedef struct Word {
    uint32_t reads, writes; /* the ids of the lists' first records */
    int copy_line;
    uint16_t copies;      /* in flight */
    uint8_t ever_written; /* a bit for each byte */
} Word;

typedef struct Page {
    uint64_t number;
    Word words[PAGE_WORDS];
} Page;

typedef struct WarpClock {
    uint32_t now;
    Knowledge knows;
    bool has_groups; /* some of its lanes have met without the rest, so that... */
    uint32_t lane_known[MAX_LANES][MAX_LANES]; /* ...this says the same of each pair of them */
} WarpClock;

struct Races {
    /* Ids only grow. Those below `first_id` are forgotten, which ends a list. */
    Record *records;
    uint32_t first_id, n_records, max_records;
    Page *pages, *last_page;
    uint32_t n_pages, n_slots;
    uint32_t *slots; /* a hash table of 1 + index in `pages`, at most half full */
    WarpClock clocks[MAX_WARPS];
};

static uint32_t *find_slot(Races *races, uint64_t number) {
    for (uint32_t at = number * UINT64_C(0x9e3779b97f4a7c15) >> 32;; at++) {
        uint32_t *slot = &races->slots[at & (races->n_slots - 1)];
        if (!*slot || races->pages[*slot - 1].number == number)
            return slot;
    }
}

static void resize_pages(Races *races, uint32_t n_slots) {
    free(races->slots);
    races->n_slots = n_slots;
    races->slots = xcalloc(n_slots, sizeof(uint32_t));
    races->pages = xrealloc(races->pages, n_slots / 2 * sizeof(Page));
    for (uint32_t i = 0; i < races->n_pages; i++)
        *find_slot(races, races->pages[i].number) = i + 1;
}

static Word *find_word(Races *races, uint64_t address) {
    uint64_t number = address / WORD_BYTES / PAGE_WORDS;
    if (!races->last_page || races->last_page->number != number) {
        if (races->n_pages == races->n_slots / 2)
            resize_pages(races, 2 * races->n_slots);
        uint32_t *slot = find_slot(races, number);
        if (!*slot) {
            races->pages[races->n_pages] = (Page){.number = number};
            *slot = ++races->n_pages;
        }
        races->last_page = &races->pages[*slot - 1];
    }
    return &races->last_page->words[address / WORD_BYTES % PAGE_WORDS];
}

Races *races_new(void) {
    Races *races = xcalloc(1, sizeof *races);
    resize_pages(races, FIRST_SLOTS);
    races_reset(races);
    return races;
}

void races_free(Races *races) {
    if (!races)
        return;
    free(races->records);
    free(races->pages);
    free(races->slots);
    free(races);
}

/* The clocks run on: nothing is known of any time that is yet to come. */
void races_reset(Races *races) {
    memset(races->slots, 0, races->n_slots * sizeof(uint32_t));
    races->last_page = NULL;
    races->n_pages = races->n_records = 0;
    races->first_id = 1;
}

static Record *record_at(const Races *races, uint32_t id) {
    return id < races->first_id ? NULL : &races->records[id - races->first_id];
}

// NOLINTBEGIN(bugprone-macro-parentheses): `it` is a declarator
#define record_each(it, races, list) \
    for (Record *it = record_at(races, list); it; it = record_at(races, it->next))
// NOLINTEND(bugprone-macro-parentheses)

/* The lanes of a record that the access is not ordered after. */
static LaneSet unordered_lanes(const Races *races, const Record *record, const Access *access) {
    const WarpClock *clock = &races->clocks[access->warp];
    if (record->time < clock->knows.known[record->warp] || (record->strong && access->strong))
        return 0;
    LaneSet lanes = record->lanes;
    if (record->time < clock->knows.heard[record->warp])
        set_each (lane, lanes)
            if (record->time < clock->knows.lanes[record->warp][lane])
                lanes &= ~((LaneSet)1 << lane);
    if (record->warp != access->warp)
        return lanes;
    lanes &= ~((LaneSet)1 << access->lane);
    if (clock->has_groups)
        set_each (lane, lanes)
            if (record->time < clock->lane_known[access->lane][lane])
                lanes &= ~((LaneSet)1 << lane);
    return lanes;
}

static bool follows_all(const Races *races, uint32_t list, const Access *access, uint8_t bytes,
                        HazardKind kind, Hazard *ret_hazard) {
    record_each (record, races, list) {
        LaneSet lanes = record->bytes & bytes ? unordered_lanes(races, record, access) : 0;
        if (lanes) {
            *ret_hazard = (Hazard){kind, record->warp, __builtin_ctzll(lanes), record->line};
            return false;
        }
    }
    return true;
}

/* A thread's new access stands for its older ones of the same kind, which keeps the lists short. */
static void remember(Races *races, uint32_t *list, const Access *access, uint8_t bytes) {
    LaneSet lane = (LaneSet)1 << access->lane;
    uint32_t now = races->clocks[access->warp].now;
    Record *spare = NULL;
    record_each (record, races, *list) {
        if (record->warp == access->warp && record->bytes == bytes &&
            record->strong == access->strong) {
            if (record->time == now) {
                record->lanes |= lane;
                return;
            }
            record->lanes &= ~lane;
        }
        if (!record->lanes || !record->bytes)
            spare = record;
    }
    if (!spare) {
        if (races->n_records == races->max_records) {
            races->max_records = MAX(1024, 2 * races->max_records);
            races->records = xrealloc(races->records, races->max_records * sizeof(Record));
        }
        spare = &races->records[races->n_records];
        spare->next = *list;
        *list = races->first_id + races->n_records++;
    }
    *spare = (Record){lane, spare->next, now, access->line, access->warp, bytes, access->strong};
}

/* The plain writers on a byte's list all wrote one value, so it is enough to follow any of them. */
static bool check_read(Races *races, Word *word, const Access *access, uint8_t bytes,
                       Hazard *ret_hazard) {
    if (access->action == ACTION_READ_CONSTANT && word->ever_written & bytes) {
        *ret_hazard = (Hazard){HAZARD_STALE};
        return false;
    }
    uint8_t unsettled = bytes;
    record_each (record, races, word->writes)
        if (!record->strong && unordered_lanes(races, record, access) != record->lanes)
            unsettled &= ~record->bytes;
    record_each (record, races, word->writes)
        if (record->strong)
            unsettled |= record->bytes & bytes;
    if (!follows_all(races, word->writes, access, unsettled, HAZARD_AFTER_WRITE, ret_hazard))
        return false;
    remember(races, &word->reads, access, bytes);
    return true;
}

static bool check_write(Races *races, Word *word, const Access *access, uint8_t bytes,
                        bool changes_nothing, Hazard *ret_hazard) {
    uint8_t fresh = bytes;
    if (changes_nothing)
        record_each (record, races, word->writes)
            if (!record->strong)
                fresh &= ~record->bytes;
    if (!follows_all(races, word->reads, access, fresh, HAZARD_AFTER_READ, ret_hazard) ||
        !follows_all(races, word->writes, access, fresh, HAZARD_AFTER_WRITE, ret_hazard))
        return false;
    if (access->action == ACTION_START_COPY) {
        word->copies++;
        word->copy_line = access->line;
        return true;
    }
    record_each (record, races, word->writes)
        if (!(record->strong && access->strong))
            record->bytes &= ~fresh;
    remember(races, &word->writes, access, bytes);
    word->ever_written |= bytes;
    word->copies -= access->action == ACTION_END_COPY;
    return true;
}

static bool same_bytes(const uint8_t *a, const uint8_t *b, int count) {
    return count == WORD_BYTES ? memcmp(a, b, WORD_BYTES) == 0 : memcmp(a, b, count) == 0;
}

bool races_check(Races *races, const Access *access, const uint8_t *old, const uint8_t *new,
                 Hazard *ret_hazard) {
    bool reads = access->action == ACTION_READ || access->action == ACTION_READ_CONSTANT;
    for (int at = 0; at < access->bytes; at += WORD_BYTES) {
        Word *word = find_word(races, access->address + at);
        if (word->copies && (reads || access->action == ACTION_WRITE)) {
            *ret_hazard = (Hazard){HAZARD_IN_FLIGHT, .line = word->copy_line};
            return false;
        }
        int count = MIN(WORD_BYTES, access->bytes - at);
        uint8_t bytes = ((1 << count) - 1) << access->address % WORD_BYTES;
        if (reads ? !check_read(races, word, access, bytes, ret_hazard)
                  : !check_write(races, word, access, bytes,
                                 new && same_bytes(old + at, new + at, count), ret_hazard))
            return false;
    }
    return true;
}

bool races_probe(Races *races, const Access *access, Hazard *ret_hazard) {
    enum { ALL = (1 << WORD_BYTES) - 1 };
    for (int at = 0; at < access->bytes; at += WORD_BYTES) {
        const Word *word = find_word(races, access->address + at);
        if (word->copies) {
            *ret_hazard = (Hazard){HAZARD_IN_FLIGHT, .line = word->copy_line};
            return false;
        }
        if (!follows_all(races, word->writes, access, ALL, HAZARD_AFTER_WRITE, ret_hazard) ||
            (access->action == ACTION_WRITE &&
             !follows_all(races, word->reads, access, ALL, HAZARD_AFTER_READ, ret_hazard)))
            return false;
    }
    return true;
}

static void raise_times(uint32_t *into, const uint32_t *from, int count) {
    for (int i = 0; i < count; i++)
        into[i] = MAX(into[i], from[i]);
}

void knowledge_merge(Knowledge *into, const Knowledge *from) {
    raise_times(into->known, from->known, MAX_WARPS);
    raise_times(into->heard, from->heard, MAX_WARPS);
    raise_times(into->fenced, from->fenced, MAX_WARPS);
    for (int warp = 0; warp < MAX_WARPS; warp++)
        if (from->heard[warp] > into->known[warp])
            raise_times(into->lanes[warp], from->lanes[warp], MAX_LANES);
}

void races_release(Races *races, int warp, LaneSet lanes, Knowledge *into) {
    WarpClock *clock = &races->clocks[warp];
    knowledge_merge(into, &clock->knows);
    into->heard[warp] = ++clock->now;
    set_each (lane, lanes) {
        if (clock->has_groups)
            raise_times(into->lanes[warp], clock->lane_known[lane], MAX_LANES);
        into->lanes[warp][lane] = clock->now;
    }
}

void races_acquire(Races *races, int warp, const Knowledge *from) {
    knowledge_merge(&races->clocks[warp].knows, from);
}

void races_fence(Races *races, int warp) {
    WarpClock *clock = &races->clocks[warp];
    raise_times(clock->knows.fenced, clock->knows.heard, MAX_WARPS);
    clock->knows.fenced[warp] = ++clock->now;
}

uint32_t races_now(const Races *races, int warp) {
    return races->clocks[warp].now;
}

const Knowledge *races_knowledge(const Races *races, int warp) {
    return &races->clocks[warp].knows;
}

void races_sync_block(Races *races, int n_warps) {
    races_sync_warps(races, UINT32_MAX >> (MAX_WARPS - n_warps));
    races->first_id += races->n_records;
    races->n_records = 0;
    if (races->first_id <= INT32_MAX)
        return;
    for (Page *page = races->pages; page < races->pages + races->n_pages; page++)
        for (int i = 0; i < PAGE_WORDS; i++)
            page->words[i].reads = page->words[i].writes = 0;
    races->first_id = 1;
}

void races_sync_warps(Races *races, WarpSet warps) {
    Knowledge *first = &races->clocks[__builtin_ctz(warps)].knows;
    set_each (warp, warps) {
        WarpClock *clock = &races->clocks[warp];
        clock->knows.known[warp] = clock->knows.heard[warp] = ++clock->now;
        knowledge_merge(first, &clock->knows);
    }
    set_each (warp, warps & (warps - 1))
        races_acquire(races, warp, first);
}

void races_sync_lanes(Races *races, int warp, LaneSet lanes) {
    WarpClock *clock = &races->clocks[warp];
    uint32_t known[MAX_LANES] = {0};
    clock->has_groups = true;
    clock->now++;
    set_each (lane, lanes) {
        clock->lane_known[lane][lane] = clock->now;
        for (int other = 0; other < MAX_LANES; other++)
            known[other] = MAX(known[other], clock->lane_known[lane][other]);
    }
    set_each (lane, lanes)
        memcpy(clock->lane_known[lane], known, sizeof known);
}
