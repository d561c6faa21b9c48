/* plot.h: a search, drawn in characters: each trial as a dot, and the best so far as a line. */
#pragma once
#include <stdio.h>

#include "base/diag.h"

/* `trials` is an array of them, by number. It takes at most `width` columns, and draws nothing
 * unless two trials have different times. Time is on a logarithmic scale. */
void plot_search(const json_t *trials, int width, bool has_unicode, FILE *stream);
