/* external_fixture.h: jobs that the test measures, which make results without compiling anything.
 */
#pragma once
#include "tests/service/fixture.h"

/* As a suite's .init. */
void start_without_devices(void);

/* A request for the kernel "k", with these members. */
json_t *external_request(const char *members);

/* Milliseconds, or NAN for a failure. */
typedef double Measurer(const json_t *config);
/* Takes as long as its T says. */
Measurer by_t;

/* Submits the request, measures all that it is asked to, and gives the job. */
json_t *measure(const json_t *request, Measurer *measurer);
