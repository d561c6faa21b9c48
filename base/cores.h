/* cores.h: the processors that this process may use. */
#pragma once

/* Those of its affinity mask, or all that are online if that cannot be read; at least 1. */
int cores_allowed(void);
