/* process.h: the daemon's side of a worker: starting it, calling it, and ending it. */
#pragma once
#include "tuner/sandbox/scratch.h"
#include "tuner/sandbox/warden.h"
#include "tuner/worker/message.h"
#include "tuner/worker/spawner.h"

/* How a call explains the end of a worker that something else killed. */
#define WORKER_WAS_KILLED "was killed, perhaps for lack of memory"

/* Whose native code a worker gets, or 0 for the kernels that can do no harm. Such code could read
 * what earlier work left in a worker, and stay to meddle with later work, so a worker has one
 * tenant for all its life. */
typedef uint64_t Tenant;

/* What a worker is wanted for. */
typedef struct Post {
    Duty duty;
    Tenant tenant;
} Post;

/* Zeroed, it is not running. One thread at a time may use it, and for one duty. */
typedef struct Worker {
    pid_t pid; /* of its process group too */
    int socket;
    int errors; /* a memory file with its standard error */
    int lifeline[2];
    Tenant tenant;
    bool has_tenants_code; /* which can then answer in its place */
    Scratch scratch;
    Warden warden;
} Worker;

/* Starts the worker unless it is running for that tenant, and waits until it is ready; -EAGAIN if
 * it cannot, and -ENOSYS if it has a tenant and its sandbox has a gap. */
int worker_start(Worker *worker, Spawner *spawner, Post post, const Host *host, Diag *diag);
/* Starts a worker only for its report from sandbox_enter(). */
int worker_try_sandbox(Spawner *spawner, Diag *diag, json_t **ret_report);
/* False also for one that has died since its last call, which is then cleared away. */
bool worker_is_alive(Worker *worker);
/* Kills it and its children, and returns only when they and its scratch folder are gone. */
void worker_stop(Worker *worker);

/* With -ETIMEDOUT, -ECANCELED and -ECHILD (it died or is broken), these leave the worker stopped.
 * Any other error is the worker's answer. The message is a predicate, such as "crashed: ...", for
 * -ETIMEDOUT and -ECHILD. */
int worker_send(Worker *worker, const Outgoing *request, Patience patience, Diag *diag);
int worker_receive(Worker *worker, Patience patience, Diag *diag, Message *reply);
int worker_call(Worker *worker, const Outgoing *request, Patience patience, Diag *diag,
                Message *reply);

enum { MOST_AWAITED_WORKERS = 16 };

/* Waits for STOP_POLL_MS at most, and says which workers have a reply or have died. It answers
 * their filters meanwhile. Any of them may be NULL. */
void workers_await(Worker *const *workers, int count, bool *ret_has_spoken);
