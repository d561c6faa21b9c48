/* environment.h: the variables that a worker gets. The daemon's own may hold tokens and passwords
 * under any name, so only those that toolchains and drivers are known to read are passed on. */
#pragma once
#include "tuner/sandbox/sandbox.h"

/* NULL-terminated, in the arena. */
char **environment_for(Arena *arena, const Cell *cell);
