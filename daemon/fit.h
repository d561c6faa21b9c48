/* fit.h: a result, for a shape other than the one that it was measured on. */
#pragma once
#include "tuner/request.h"

/* Whether its variant is legal for the shape: its launch plan holds, or for a result that a client
 * measured, its `require`. A name that the shape leaves out has the result's value. */
bool result_fits(const json_t *result, const json_t *shape);

/* Makes a result that fits into one for that shape, with its grid, `tuned_shape` and `match`. Times
 * stay as they were measured. If the shape is its own, the match is exact. */
void result_refit(json_t *result, const json_t *shape, const char *match);

/* What to launch while there is no result: the first legal configuration, with the grid that the
 * front end gives it. Nothing is compiled. NULL if it finds none soon. */
json_t *result_by_default(const TuneRequest *request);
