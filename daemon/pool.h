/* pool.h: threads, and a fixed number of them working through a queue. Projects take turns in it,
 * so that one with many tasks does not hold up another. Each project's tasks begin in order. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "base/diag.h"

/* Every thread may run the front end or the JSON parser, whose depth the input decides. */
enum { THREAD_STACK_BYTES = 16 << 20 };

/* `name` is what top and gdb show, at most 15 characters. */
int thread_start(const char *name, void *(*run)(void *), void *argument, Diag *diag,
                 pthread_t *ret_thread);
/* Waits for the condition, but not past a moment on clock_now_ns()'s clock. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);
/* Sets the flag, and wakes all threads that wait for the condition. */
void threads_tell(atomic_bool *flag, pthread_cond_t *condition, pthread_mutex_t *lock);

/* Owned by the submitter. The pool does not touch it once `run` has begun. */
typedef struct Task {
    void (*run)(void *context);
    void *context;
    const char *project; /* may be NULL */
    /* The pool's: the project's next task; and in its first, its last and the next project's first.
     */
    struct Task *next, *last, *next_turn;
} Task;

typedef struct Pool Pool;

int pool_new(const char *name, int threads, Diag *diag, Pool **ret_pool);
/* False once the pool has been stopped. */
bool pool_submit(Pool *pool, Task *task);
/* Runs what is queued, and ends the threads. Accepts NULL. */
void pool_stop(Pool *pool);
void pool_free(Pool *pool);
