/* layout.h: JSON laid out for version control and for Python.
 * A real has the fewest digits that give it back, spelled as Python's repr() spells it. */
#pragma once
#include "base/diag.h"

/* Members come sorted by name. The outer `levels` have a line for each member or element, and
 * `indent` is the level at which the value stands. */
void layout_json(const json_t *value, int indent, int levels, Text *out);
/* What Python's str() makes of a number, a string, a boolean or null. */
void layout_python(const json_t *value, Text *out);

typedef VEC(const char *) Names;

/* An object's names in order, borrowed from it. */
Names layout_sorted_names(Arena *arena, const json_t *object);
