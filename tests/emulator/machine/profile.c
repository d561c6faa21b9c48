#include "tests/emulator/machine/profile.h"

#include <stdlib.h>
#include <string.h>

typedef struct Tally {
    const char *text;
    int count;
} Tally;

static int by_falling_count(const void *left, const void *right) {
    const Tally *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->text, b->text);
}

json_t *listing_mix(const Listing *listing, const uint64_t *executions) {
    CLEANUP(arena_done) Arena arena = {0};
    const bool *in_loop = flow_main_loop(listing, executions, &arena);
    Tally *tallies = arena_array(&arena, Tally, listing->count);
    int n_tallies = 0;
    for (int i = 0; i < listing->count; i++) {
        if (!in_loop[i])
            continue;
        Tally *tally = tallies;
        while (tally->text && !streq(tally->text, listing->steps[i].text))
            tally++;
        n_tallies += tally->count++ == 0;
        tally->text = listing->steps[i].text;
    }
    qsort(tallies, n_tallies, sizeof *tallies, by_falling_count);
    json_t *mix = json_object();
    for (int i = 0; i < n_tallies; i++)
        json_object_set_new(mix, tallies[i].text, json_integer(tallies[i].count));
    return mix;
}

/* Over the chosen instructions, or over all if `chosen` is NULL. */
static json_t *counts(const Profile *profile, const bool *chosen) {
    json_int_t instructions = 0, conflicts = 0, loads = 0, stores = 0;
    for (int i = 0; i < profile->listing.count; i++) {
        if (chosen && !chosen[i])
            continue;
        instructions += profile->executions[i];
        conflicts += profile->bank_conflicts[i];
        bool is_load = profile->listing.steps[i].is_load;
        *(is_load ? &loads : &stores) += profile->wasted_sectors[i];
    }
    return json_pack("{sI sI sI sI}", "instructions", instructions, "bank_conflicts", conflicts,
                     "uncoalesced_loads", loads, "uncoalesced_stores", stores);
}

static json_t *wasteful_instructions(const Profile *profile, const bool *in_loop) {
    const Listing *listing = &profile->listing;
    json_t *list = json_array();
    for (int i = 0; i < listing->count; i++) {
        if (!profile->bank_conflicts[i] && !profile->wasted_sectors[i])
            continue;
        const Step *step = &listing->steps[i];
        json_array_append_new(list,
                              json_pack("{si ss sb sI sI sI}", "line", step->line, "text",
                                        step->text, "in_main_loop", in_loop[i], "executions",
                                        (json_int_t)profile->executions[i], "bank_conflicts",
                                        (json_int_t)profile->bank_conflicts[i], "wasted_sectors",
                                        (json_int_t)profile->wasted_sectors[i]));
    }
    return list;
}

static json_t *sides(const uint32_t lengths[3]) {
    return json_pack("[iii]", lengths[0], lengths[1], lengths[2]);
}

json_t *profile_to_json(const Profile *profile) {
    CLEANUP(arena_done) Arena arena = {0};
    const bool *in_loop = flow_main_loop(&profile->listing, profile->executions, &arena);
    json_t *main_loop = counts(profile, in_loop);
    json_object_set_new(main_loop, "mix", listing_mix(&profile->listing, profile->executions));
    return json_pack("{ss so so si so so so}", "kernel", profile->listing.kernel, "grid",
                     sides(profile->grid->blocks), "block", sides(profile->grid->threads),
                     "shared_bytes", profile->grid->shared_bytes, "total", counts(profile, NULL),
                     "main_loop", main_loop, "wasteful", wasteful_instructions(profile, in_loop));
}

uint64_t profile_cost(const Profile *profile) {
    uint64_t work = 0;
    for (int i = 0; i < profile->listing.count; i++) {
        work += profile->listing.steps[i].weight * profile->executions[i] +
                profile->bank_conflicts[i] + profile->wasted_sectors[i];
    }
    return work;
}
