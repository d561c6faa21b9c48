#include "client/formats/trials.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/rng.h"
#include "client/formats/layout.h"

enum { FASTEST = 1024, MOST_CONFIG_BYTES = 64 << 10, MOST_KEPT_BYTES = 64 << 20 };

#define AS_NAMES(id, ...) [OUTCOME_##id] = {__VA_ARGS__},
static const char *const names[OUTCOME_COUNT][DIALECT_COUNT] = {OUTCOMES(AS_NAMES)};

const char *outcome_name(Outcome outcome, Dialect dialect) {
    return names[outcome][dialect];
}

Outcome outcome_named(const char *word, Dialect dialect) {
    for (Outcome outcome = 0; word && outcome < OUTCOME_COUNT; outcome++)
        if (names[outcome][dialect] && strcasecmp(word, names[outcome][dialect]) == 0)
            return outcome;
    return OUTCOME_CRASHED;
}

double trial_number(const json_t *value) {
    json_auto_t *parsed =
        json_is_string(value) ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL) : NULL;
    const json_t *number = parsed ? parsed : value;
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static char *config_to_text(const json_t *config) {
    json_auto_t *plain = json_copy((json_t *)config);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)config, name, value) {
        if (json_is_number(value) || json_is_string(value) || json_is_boolean(value))
            continue;
        CLEANUP(text_done) Text text = {0};
        layout_python(value, &text);
        json_object_set_new(plain, name, json_string(text.data));
    }
    return json_canonical(plain);
}

static uint64_t hash_text(const char *text) {
    uint64_t hash = 0;
    for (; *text; text++)
        hash = rng_next(&(Rng){hash ^ (unsigned char)*text});
    return hash;
}

static void push(Trials *trials, Trial trial) {
    if (trials->count == 2 * MOST_KEPT_TRIALS || trials->bytes > 2 * (size_t)MOST_KEPT_BYTES)
        trials_settle(trials);
    if (trials->count == trials->capacity) {
        trials->capacity = trials->capacity ? 2 * trials->capacity : 64;
        trials->items = xrealloc(trials->items, trials->capacity * sizeof(Trial));
    }
    if (trial.outcome == OUTCOME_OK && !(trial.time_ms > 0 && isfinite(trial.time_ms)))
        trial.outcome = OUTCOME_CRASHED;
    if (trial.outcome != OUTCOME_OK)
        trial.time_ms = INFINITY;
    trials->bytes += strlen(trial.config);
    trials->items[trials->count++] = trial;
}

int trials_add(Trials *trials, const json_t *config, Outcome outcome, double time_ms, Diag *diag) {
    CLEANUP(freep) char *text = config_to_text(config);
    if (strlen(text) > MOST_CONFIG_BYTES)
        return diag_fail(diag, -E2BIG, "a configuration takes more than 64 KiB");
    uint64_t hash = hash_text(text);
    push(trials, (Trial){TAKE(text), outcome, time_ms, hash, trials->n_added++});
    return 0;
}

void trials_absorb(Trials *trials, Trials *from, double scale) {
    for (int i = 0; i < from->count; i++) {
        Trial trial = from->items[i];
        trial.time_ms *= scale;
        trial.arrival += trials->n_added;
        push(trials, trial);
    }
    trials->n_added += from->n_added;
    trials->is_sample |= from->is_sample;
    free(from->items);
    *from = (Trials){0};
}

/* Of equal times the first wins, as it does in Kernel Tuner. */
static int compare_times(const void *left, const void *right) {
    const Trial *a = left, *b = right;
    if (a->time_ms != b->time_ms)
        return a->time_ms < b->time_ms ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int compare_hashes(const void *left, const void *right) {
    const Trial *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    int order = strcmp(a->config, b->config);
    return order ? order : compare_times(a, b);
}

static void drop(Trials *trials, const Trial *trial) {
    trials->bytes -= strlen(trial->config);
    free(trial->config);
}

void trials_settle(Trials *trials) {
    Trial *items = trials->items;
    if (trials->count == 0)
        return;
    qsort(items, trials->count, sizeof *items, compare_hashes);
    int count = 1;
    for (int i = 1; i < trials->count; i++) {
        if (streq(items[i].config, items[count - 1].config))
            drop(trials, &items[i]);
        else
            items[count++] = items[i];
    }
    qsort(items, count, sizeof *items, compare_times);
    if (count > FASTEST)
        qsort(items + FASTEST, count - FASTEST, sizeof *items, compare_hashes);
    while (count > MOST_KEPT_TRIALS || trials->bytes > MOST_KEPT_BYTES) {
        drop(trials, &items[--count]);
        trials->is_sample = true;
    }
    trials->count = count;
}

void trials_done(Trials *trials) {
    for (int i = 0; i < trials->count; i++)
        free(trials->items[i].config);
    free(trials->items);
}
