#include "daemon/janitor.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/pool.h"

static const double round_seconds = 86400, look_seconds = 3600;

struct Janitor {
    Store *store;
    Retention retention;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool is_stopped;
    pthread_t thread;
};

static bool is_stopped(void *janitor) {
    return ((Janitor *)janitor)->is_stopped;
}

static void make_round(Janitor *janitor) {
    CLEANUP(diag_done) Diag diag = {0};
    Pruned pruned = {0};
    bool is_due = false;
    int r = store_claim_pruning(janitor->store, round_seconds, &diag, &is_due);
    if (is_due)
        r = store_prune(janitor->store, janitor->retention, (Patience){is_stopped, janitor}, &diag,
                        &pruned);
    if (pruned.jobs + pruned.trials + pruned.blobs > 0)
        log_at(LOG_INFO, "pruned %lld jobs, %lld trials and %lld blobs of %lld bytes",
               (long long)pruned.jobs, (long long)pruned.trials, (long long)pruned.blobs,
               (long long)pruned.blob_bytes);
    if (r < 0 && r != -ECANCELED)
        log_at(LOG_WARNING, "cannot prune the store: %s", diag_message(&diag));
}

static void *keep_house(void *argument) {
    Janitor *janitor = argument;
    while (!janitor->is_stopped) {
        make_round(janitor);
        int64_t deadline_ns = clock_deadline_ns(look_seconds);
        pthread_mutex_lock(&janitor->lock);
        while (!janitor->is_stopped && clock_now_ns() < deadline_ns)
            thread_wait_until(&janitor->changed, &janitor->lock, deadline_ns);
        pthread_mutex_unlock(&janitor->lock);
    }
    return NULL;
}

int janitor_new(Store *store, Retention retention, Diag *diag, Janitor **ret_janitor) {
    CLEANUP(freep) Janitor *janitor = xmalloc(sizeof *janitor);
    *janitor = (Janitor){store, retention, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    int r = thread_start("janitor", keep_house, janitor, diag, &janitor->thread);
    if (r == 0)
        *ret_janitor = TAKE(janitor);
    return r;
}

void janitor_free(Janitor *janitor) {
    if (!janitor)
        return;
    threads_tell(&janitor->is_stopped, &janitor->changed, &janitor->lock);
    pthread_join(janitor->thread, NULL);
    free(janitor);
}
