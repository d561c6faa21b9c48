/* fixture.h: an open store with one kernel, "k1", and short ways to put jobs through it. */
#pragma once
#include <errno.h>

#include "store/store.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/folder.h"

extern Folder folder;
extern const char *store_path;
extern Store *store;
extern Diag diag;

#define OK(call) cr_assert_eq(call, 0, "%s", diag_message(&diag))

/* As a suite's .init and .fini. The first leaves the store unopened, and in a file. */
void make_folder(void);
void make_store(void);
void tear_down(void);
void reopen(void);

/* Keeps a value until tear_down(). */
json_t *kept(json_t *value);
void put_kernel(const char *id, const char *name, const char *source);

/* Submits the shape {N: n} for "k1" on the class "lab". A result answers the request whose `rigour`
 * it has. The job is given with `cached`. */
json_t *submit(int n, int rigour, int priority);
json_t *job_named(const char *id);
Lease lease_next(double seconds);
/* Ends the job with a result that replaces only those of no greater rigour. */
int finish(const Lease *lease, int rigour);
/* Puts one job through, and gives it as it has ended. */
json_t *tune(int n, int rigour);
