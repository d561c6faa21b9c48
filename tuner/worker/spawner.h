/* spawner.h: starts workers from a thread of its own, because a child dies with the thread that
 * started it. It keeps the program open, so all workers are of one build even if the file is
 * replaced. */
#pragma once
#include <sys/types.h>

#include "tuner/sandbox/sandbox.h"

typedef struct Spawner Spawner;

/* The options' strings must outlive it. */
int spawner_new(const char *path, const SandboxOptions *options, Diag *diag, Spawner **ret_spawner);
void spawner_free(Spawner *spawner);

const char *spawner_path(const Spawner *spawner);
const SandboxOptions *spawner_options(const Spawner *spawner);

/* Starts the leader of a new process group, whose only descriptors are these: `socket` as
 * WORKER_SOCKET_FD, and `errors` as its output. Gives its pid or a negative errno. */
pid_t spawner_start(Spawner *spawner, int socket, int errors, char **environment);
