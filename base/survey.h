/* survey.h: a quick look at JSON text that others wrote, before it is parsed. Parsed, a value takes
 * up to 80 times its size in the text, so their number needs a limit beside that of the bytes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct Survey {
    size_t values;       /* near enough: every value but the first follows a comma or a bracket */
    bool has_non_finite; /* NaN or Infinity, as Python and JavaScript write them */
} Survey;

Survey survey_json(const char *text, size_t length);
