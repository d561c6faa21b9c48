/* process.h: the daemon's side of a worker: starting it, calling it, and ending it. */
#pragma once
#include <sys/types.h>

#include "tuner/worker/message.h"

/* Starts workers from a thread of its own, because a child dies with the thread that started it.
 * It keeps the program open, so all workers are of one build even if the file is replaced. */
/* How a call explains the end of a worker that something else killed. */
#define WORKER_WAS_KILLED "was killed, perhaps for lack of memory"

typedef struct Spawner Spawner;

int spawner_new(const char *path, Diag *diag, Spawner **ret_spawner);
void spawner_free(Spawner *spawner);

/* Zeroed, it is not running. One thread at a time may use it. */
typedef struct Worker {
    pid_t pid;
    int socket;
    int errors; /* a memory file with its standard error */
} Worker;

/* Starts the worker unless it is running, and waits until it is ready; -EAGAIN if it cannot. */
int worker_start(Worker *worker, Spawner *spawner, const Host *host, Diag *diag);
/* False also for one that has died since its last call, which is then cleared away. */
bool worker_is_alive(Worker *worker);
/* Kills it, and returns only when it is gone. */
void worker_stop(Worker *worker);

/* With -ETIMEDOUT, -ECANCELED and -ECHILD (it died or is broken), these leave the worker stopped.
 * Any other error is the worker's answer. The message is a predicate, such as "crashed: ...", for
 * -ETIMEDOUT and -ECHILD. */
int worker_send(Worker *worker, const Outgoing *request, Patience patience, Diag *diag);
int worker_receive(Worker *worker, Patience patience, Diag *diag, Message *reply);
int worker_call(Worker *worker, const Outgoing *request, Patience patience, Diag *diag,
                Message *reply);
