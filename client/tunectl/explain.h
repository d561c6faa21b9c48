/* explain.h: how a job came to its result, for people. */
#pragma once
#include <stdio.h>

#include "base/diag.h"

/* The plot of the search, the parameters that mattered, and what was left out and why. It takes the
 * job, the array of its trials and its explanation. On an emulated device times say nothing, so
 * only the last part is shown. */
void explain_job(const json_t *job, const json_t *trials, const json_t *explanation, FILE *stream);
