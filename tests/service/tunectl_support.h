/* tunectl_support.h: what the tests of tunectl share. */
#pragma once
#include "base/elem.h"
#include "tests/support/daemon.h"

/* y = gain * x + y, in two variants. */
extern const char BLEND_KERNEL[];
/* Its second variant spins until it is stopped, which keeps a job running. */
extern const char STUCK_KERNEL[];

/* A running daemon with the stand-in driver, and that value of EMULATED_GPUS. */
TestDaemon daemon_with_gpus(const char *gpus);

/* What a command printed. It lasts as long as the folder. */
typedef struct Printed {
    const char *out, *err;
} Printed;

/* Runs tunectl with that environment, and requires that exit status. */
Printed tunectl_with(Folder *folder, const char *const *env, int status, const char *const *words);
Printed tunectl_on(TestDaemon *daemon, int status, const char *const *words);
#define tunectl(daemon, status, ...) tunectl_on(daemon, status, STRINGS(__VA_ARGS__))

/* Starts tunectl in the background, writing to the folder's "out", and to `err_fd` or else "err".
 */
pid_t tunectl_start(Folder *folder, const char *const *env, int err_fd, const char *const *words);

void require_text(const char *text, const char *part);
/* The only document in some output, which the caller owns. */
json_t *only_document(const char *out);
/* Saves a vector, and gives "TENSOR=PATH". */
const char *save_vector(Folder *folder, const char *tensor, ElemType type, int64_t length,
                        const void *data);
