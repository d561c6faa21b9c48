#include "client/formats/peers.h"

#include <math.h>

#include "base/json.h"

static Standing standing_of(const json_t *trial) {
    Outcome outcome = outcome_named(json_get_string(trial, "status", "ok"), DIALECT_OURS);
    return (Standing){json_object_get(trial, "config"), json_object_get(trial, "schedule"), outcome,
                      outcome == OUTCOME_OK ? json_get_number(trial, "time_ms", 0) : INFINITY};
}

/* `places` has the index of each configuration so far. Those below `settled` keep their times. */
static void enter(Arena *arena, Contest *contest, json_t *places, int settled,
                  const json_t *trial) {
    Standing standing = standing_of(trial);
    CLEANUP(freep) char *key = json_canonical(standing.config);
    int64_t place = json_get_int(places, key, -1);
    if (place < 0) {
        json_object_set_new(places, key, json_integer(contest->standings.count));
        vec_push(arena, &contest->standings, standing);
    } else if (place >= settled && place < contest->standings.count &&
               standing.measured_ms < contest->standings.items[place].measured_ms) {
        contest->standings.items[place] = standing;
    }
}

Contest contest_of(Arena *arena, const json_t *kernel, const json_t *result, const json_t *trials) {
    Contest contest = {kernel, result};
    json_auto_t *places = json_object();
    const json_t *finalists = json_object_get(result, "finalists");
    enter(arena, &contest, places, 0, result);
    for (size_t i = 0; i < json_array_size(finalists); i++)
        enter(arena, &contest, places, 1, json_array_get(finalists, i));
    int settled = contest.standings.count; /* the play-off's times are the better ones */
    for (size_t i = 0; i < json_array_size(trials); i++)
        enter(arena, &contest, places, settled, json_array_get(trials, i));

    double winner_ms = json_get_number(result, "time_ms", 0);
    vec_each (standing, &contest.standings)
        standing->ranked_ms =
            standing == contest.standings.items || standing->measured_ms > winner_ms
                ? standing->measured_ms
                : nextafter(winner_ms * (1 + 1e-9), INFINITY);
    return contest;
}

json_t *contest_subject(const Contest *contest) {
    static const char *const members[] = {"name", "kernel", "device",   "shape",       "types",
                                          "pin",  "cache",  "workload", "environment", "emulated"};
    json_t *subject = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (json_get_given(contest->result, members[i]))
            json_object_set(subject, members[i], json_object_get(contest->result, members[i]));
    return subject;
}
