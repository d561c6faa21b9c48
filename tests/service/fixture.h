/* fixture.h: the daemon of a service test, and short ways to talk to it.
 * Paths are formats, and what a call gives is kept until the test ends. */
#pragma once
#include <signal.h>

#include "tests/support/daemon.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"

extern TestDaemon tunerd;

/* y = by * x over [M, N], in two variants. */
extern const char scale_source[];
/* Never ends while flag[0] is 0. */
extern const char spin_source[];

/* As a suite's .init and .fini. The first makes only the daemon's folder. */
void prepare(void);
void start(void);
void tear_down(void);
void restart(int signal);

json_t *kept(json_t *value);
const char *format(const char *form, ...) PRINTF(1, 2);
const char *store_file(void);

/* A body with `source` and the members, which are written as for json_of(). */
json_t *body(const char *source, const char *members, ...) PRINTF(2, 3);
json_t *get(const char *path, ...) PRINTF(1, 2);
json_t *post(int status, const char *path, const json_t *request);
/* Requires a problem document with that status and code, whose detail has `cause`. */
json_t *expect_problem(const char *method, const char *path, const json_t *request, int status,
                       const char *code, const char *cause);
/* The value of a sample in /metrics, which must be there. */
double metric(const char *sample);
/* Gives the blob's hash. */
const char *upload(const void *bytes, size_t length);

/* A request to tune scale_source for {M: m, N: 64}, with `more` members after a comma. */
json_t *scale_request(int m, const char *more);
/* Gives the job, which must be done. */
json_t *tune(const json_t *request);
/* Gives the id of a job that is queued or running. */
const char *submit(const json_t *request);
/* Gives the id of a job that holds the device until it is cancelled. */
const char *occupy_device(void);
json_t *cancel(const char *job);
json_t *await(const char *job);
bool job_is(const char *job, const char *state);

/* Connects to the daemon's port and sends the text. */
int connect_and_send(const char *text);
/* Reads until `end` has come, or with NULL until the daemon closes the connection. */
const char *receive_until(int fd, const char *end);
/* Begins a GET whose answer ends with the connection. */
int begin_get(const char *path);
/* The JSON of such an answer. It closes the connection. */
json_t *end_get(int fd);
