/* report.h: how benchmarks state their figures. */
#pragma once
#include <stdbool.h>

#include "base/memory.h"

/* Prints a line at once. */
void report(const char *format, ...) PRINTF(1, 2);
/* Prints a line that says whether the target was met. A miss fails the benchmark, which goes on. */
void report_target(bool met, const char *format, ...) PRINTF(2, 3);
