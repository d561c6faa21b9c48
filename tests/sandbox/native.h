/* native.h: has the test's daemon compile and run C. */
#pragma once
#include "tests/service/fixture.h"

/* A request whose kernel is `statements`, which may write `int y[count]`. `before` stands at the
 * top level, after the usual headers. */
json_t *native_request(const char *before, const char *statements, int count);
/* Runs such a kernel once, and gives y. */
const int32_t *native_run(const char *before, const char *statements, int count);
