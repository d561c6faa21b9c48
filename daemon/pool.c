#include "daemon/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Task *first;
    atomic_bool stopped;
    int thread_count;
    pthread_t threads[];
};

int thread_start(const char *name, void *(*run)(void *), void *argument, Diag *diag,
                 pthread_t *ret_thread) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (error > 0)
        return diag_fail(diag, -error, "cannot start a thread: %s", strerror(error));
    pthread_setname_np(thread, name);
    *ret_thread = thread;
    return 0;
}

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns) {
    struct timespec deadline = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}

void threads_tell(atomic_bool *flag, pthread_cond_t *condition, pthread_mutex_t *lock) {
    pthread_mutex_lock(lock);
    *flag = true;
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(lock);
}

/* The link to the project's first task, or else the end of the turns. Call it with the lock. */
static Task **turn_of(Pool *pool, const char *project) {
    Task **turn = &pool->first;
    while (*turn && !streq((*turn)->project ?: "", project ?: ""))
        turn = &(*turn)->next_turn;
    return turn;
}

/* NULL once the pool is stopped and empty. */
static Task *take_task(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->stopped)
        pthread_cond_wait(&pool->changed, &pool->lock);
    Task *task = pool->first;
    if (task)
        pool->first = task->next_turn;
    if (task && task->next) {
        task->next->last = task->last;
        *turn_of(pool, task->project) = task->next;
    }
    pthread_mutex_unlock(&pool->lock);
    return task;
}

static void *work(void *pool) {
    for (Task *task; (task = take_task(pool));)
        task->run(task->context);
    return NULL;
}

int pool_new(const char *name, int threads, Diag *diag, Pool **ret_pool) {
    Pool *pool = xmalloc(sizeof *pool + threads * sizeof(pthread_t));
    *pool = (Pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    for (; pool->thread_count < threads; pool->thread_count++) {
        int r = thread_start(name, work, pool, diag, &pool->threads[pool->thread_count]);
        if (r < 0) {
            pool_free(pool);
            return r;
        }
    }
    *ret_pool = pool;
    return 0;
}

bool pool_submit(Pool *pool, Task *task) {
    pthread_mutex_lock(&pool->lock);
    bool accepted = !pool->stopped;
    if (accepted) {
        Task **turn = turn_of(pool, task->project);
        task->next = task->next_turn = NULL;
        *(*turn ? &(*turn)->last->next : turn) = task;
        (*turn)->last = task;
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return accepted;
}

void pool_stop(Pool *pool) {
    if (!pool)
        return;
    threads_tell(&pool->stopped, &pool->changed, &pool->lock);
    while (pool->thread_count > 0)
        pthread_join(pool->threads[--pool->thread_count], NULL);
}

void pool_free(Pool *pool) {
    pool_stop(pool);
    free(pool);
}
