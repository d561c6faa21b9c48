#include "daemon/tally.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/pool.h"
#include "store/demand.h"

/* Keys past these limits are not counted. The most wanted will come again. */
enum { MOST_PENDING = 2048, MOST_KEY_BYTES = 4096 };

static const double batch_seconds = 1;

struct Tally {
    Store *store;
    void (*on_write)(void *context);
    void *context;
    pthread_mutex_t writing; /* so that a flush returns only when all before it is written */
    pthread_mutex_t lock;    /* guards what follows */
    pthread_cond_t changed;
    json_t *pending; /* {project, kernel, device, problem, shape, stale, count}, by key */
    atomic_bool stopped;
    pthread_t thread;
};

/* Call it with the lock. */
static void merge(Tally *tally, const char *name, json_t *miss) {
    json_t *count = json_object_get(json_object_get(tally->pending, name), "count");
    if (count)
        json_integer_set(count, json_integer_value(count) + json_get_int(miss, "count", 0));
    else if (json_object_size(tally->pending) < MOST_PENDING)
        json_object_set(tally->pending, name, miss);
    if (!count && json_object_size(tally->pending) == 1)
        pthread_cond_signal(&tally->changed);
}

void tally_add(Tally *tally, const char *project, const ResultKey *key, const json_t *shape,
               int64_t stale) {
    json_auto_t *miss =
        json_pack("{s:s, s:s, s:s, s:o, s:I}", "project", project, "kernel", key->kernel, "device",
                  key->device, "problem", json_deep_copy(key->problem), "stale", (json_int_t)stale);
    CLEANUP(freep) char *name = json_canonical(miss);
    if (!miss || strlen(name) > MOST_KEY_BYTES)
        return;
    json_object_update_new(miss,
                           json_pack("{s:o, s:i}", "shape", json_deep_copy(shape), "count", 1));
    pthread_mutex_lock(&tally->lock);
    merge(tally, name, miss);
    pthread_mutex_unlock(&tally->lock);
}

static int write_batch(Tally *tally, json_t *batch) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(freep) Miss *misses = xcalloc(json_object_size(batch), sizeof *misses);
    int count = 0;
    const char *name;
    json_t *miss;
    json_object_foreach (batch, name, miss)
        misses[count++] =
            (Miss){{json_get_string(miss, "kernel", ""), json_get_string(miss, "device", ""),
                    json_object_get(miss, "problem")},
                   json_object_get(miss, "shape"),
                   json_get_int(miss, "stale", 0),
                   json_get_int(miss, "count", 0),
                   json_get_string(miss, "project", "")};
    int r = store_add_misses(tally->store, misses, count, &diag);
    if (r < 0)
        log_at(LOG_DEBUG, "cannot count misses yet: %s", diag_message(&diag));
    return r;
}

void tally_flush(Tally *tally) {
    pthread_mutex_lock(&tally->writing);
    pthread_mutex_lock(&tally->lock);
    json_auto_t *batch = tally->pending;
    tally->pending = json_object();
    pthread_mutex_unlock(&tally->lock);

    bool has_news = json_object_size(batch) > 0;
    if (has_news && write_batch(tally, batch) < 0) {
        const char *name;
        json_t *miss;
        pthread_mutex_lock(&tally->lock);
        json_object_foreach (batch, name, miss)
            merge(tally, name, miss);
        pthread_mutex_unlock(&tally->lock);
    } else if (has_news) {
        tally->on_write(tally->context);
    }
    pthread_mutex_unlock(&tally->writing);
}

static void *keep_writing(void *argument) {
    Tally *tally = argument;
    for (bool is_last = false; !is_last;) {
        pthread_mutex_lock(&tally->lock);
        while (!tally->stopped && json_object_size(tally->pending) == 0)
            pthread_cond_wait(&tally->changed, &tally->lock);
        int64_t deadline_ns = clock_deadline_ns(batch_seconds);
        while (!tally->stopped && clock_now_ns() < deadline_ns)
            thread_wait_until(&tally->changed, &tally->lock, deadline_ns);
        is_last = tally->stopped;
        pthread_mutex_unlock(&tally->lock);
        tally_flush(tally);
    }
    return NULL;
}

int tally_new(Store *store, void (*on_write)(void *context), void *context, Diag *diag,
              Tally **ret_tally) {
    CLEANUP(freep) Tally *tally = xmalloc(sizeof *tally);
    *tally = (Tally){store,
                     on_write,
                     context,
                     PTHREAD_MUTEX_INITIALIZER,
                     PTHREAD_MUTEX_INITIALIZER,
                     PTHREAD_COND_INITIALIZER,
                     json_object()};
    int r = thread_start("tally", keep_writing, tally, diag, &tally->thread);
    if (r == 0)
        *ret_tally = TAKE(tally);
    else
        json_decref(tally->pending);
    return r;
}

void tally_free(Tally *tally) {
    if (!tally)
        return;
    threads_tell(&tally->stopped, &tally->changed, &tally->lock);
    pthread_join(tally->thread, NULL);
    json_decref(tally->pending);
    free(tally);
}
