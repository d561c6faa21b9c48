/* generator.h: random kernels in the tile language, whose results can be compared exactly. */
#pragma once
#include "tests/conformance/workload.h"

/* Parses the seed's kernel into `w`, with one scenario that has no expectations yet. */
void generate_workload(Workload *w, uint64_t seed);
