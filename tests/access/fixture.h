/* fixture.h: a daemon with tokens. A test speaks as whoever `tunerd.token` says. */
#pragma once
#include "tests/service/external_fixture.h"

#define ADMIN_TOKEN "the-first-token-of-these-tests"

/* A kernel that needs the role native. */
extern const char unchecked_source[];

/* Starts the daemon, or starts it again, and speaks as its admin. `flags` may be NULL. */
void start_guarded_with(const char *const *flags);
/* As a suite's .init. */
void start_guarded(void);
void start_guarded_without_devices(void);

/* Has the admin make a token, from members that are written as for json_of(). */
json_t *make_token(const char *members);
/* Only the secret, of a token with `more` members after a comma. */
const char *token_for(const char *project, const char *role, const char *more);

/* Sends JSON, or NULL. */
HttpReply send_request(const char *method, const char *path, const json_t *request);
int status_of(const char *method, const char *path, const json_t *request);
