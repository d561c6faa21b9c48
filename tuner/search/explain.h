/* explain.h: what a job's trials say, whoever measured them and whether or not the job has ended.
 */
#pragma once
#include <jansson.h>
#include <stdint.h>

/* `trials` is an array of {config, schedule?, status, time_ms, reason}, by number. Gives
 *
 *     curve       [{trial, best_ms}] for each trial that was the best so far, counting from 1
 *     parameters  [{name, kind, share, best, slowdown}], the most important first. `kind` is
 *                 "config" or "schedule". `share` is its part in what the parameters explain of
 *                 the differences in time. `best` is its value in the fastest trial, or null for
 *                 a knob's default. `slowdown` is the time at its worst value over that at its
 *                 best, other things being equal.
 *     reasons     as explain_reasons() gives them */
json_t *explain_trials(const json_t *trials);
/* The failures, grouped and counted: [{status, count, reason}]. */
json_t *explain_reasons(const json_t *trials);
/* Counts more failures into such an array. */
void reasons_add(json_t *reasons, const char *status, const char *reason, int64_t count);
