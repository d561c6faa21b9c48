#include "daemon/watch.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "daemon/pool.h"

static const double hang_up_check_seconds = 1;

struct Watcher {
    pthread_mutex_t lock; /* guards the list and the watches on it */
    pthread_cond_t changed;
    LIST_HEAD(, Watch) watches;
    int64_t next_round_ns;
    bool stopped;
    pthread_t timer;
};

int connection_socket(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool socket_is_hung_up(int socket) {
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0;
}

static void wake(Watch *watch) {
    watch->has_news = !watch->is_parked;
    if (watch->is_parked) {
        watch->is_parked = false;
        MHD_resume_connection(watch->connection);
    }
}

static int64_t next_look_ns(const Watch *watch) {
    int64_t check_ns = clock_deadline_ns(hang_up_check_seconds);
    return MIN(watch->deadline_ns, check_ns);
}

static void make_round(Watcher *watcher) {
    watcher->next_round_ns = INT64_MAX;
    for (Watch *watch = LIST_FIRST(&watcher->watches); watch; watch = LIST_NEXT(watch, link)) {
        if (!watch->is_parked)
            continue;
        if (socket_is_hung_up(watch->socket))
            watch->is_over = true;
        int64_t look_ns = next_look_ns(watch);
        if (watch->is_over || look_ns <= clock_now_ns())
            wake(watch);
        else
            watcher->next_round_ns = MIN(watcher->next_round_ns, look_ns);
    }
}

static void *keep_time(void *argument) {
    Watcher *watcher = argument;
    pthread_mutex_lock(&watcher->lock);
    while (!watcher->stopped) {
        if (clock_now_ns() >= watcher->next_round_ns)
            make_round(watcher);
        thread_wait_until(&watcher->changed, &watcher->lock, watcher->next_round_ns);
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

int watcher_new(Diag *diag, Watcher **ret_watcher) {
    CLEANUP(freep) Watcher *watcher = xmalloc(sizeof *watcher);
    *watcher = (Watcher){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    int r = thread_start("timer", keep_time, watcher, diag, &watcher->timer);
    if (r == 0)
        *ret_watcher = TAKE(watcher);
    return r;
}

static bool concerns(const Watch *watch, const Change *change) {
    if (change->kind == CHANGE_ANYTHING)
        return true;
    return (change->kind == CHANGE_ENDED || !watch->only_end) &&
           (change->kind == CHANGE_CLASSES || streq(watch->job.text, change->subject));
}

void watcher_notify(Watcher *watcher, const Change *change) {
    pthread_mutex_lock(&watcher->lock);
    for (Watch *watch = LIST_FIRST(&watcher->watches); watch; watch = LIST_NEXT(watch, link))
        if (concerns(watch, change))
            wake(watch);
    pthread_mutex_unlock(&watcher->lock);
}

void watcher_stop(Watcher *watcher) {
    if (!watcher || watcher->stopped)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->stopped = true;
    for (Watch *watch = LIST_FIRST(&watcher->watches); watch; watch = LIST_NEXT(watch, link)) {
        watch->is_over = true;
        wake(watch);
    }
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    pthread_join(watcher->timer, NULL);
}

void watcher_free(Watcher *watcher) {
    watcher_stop(watcher);
    free(watcher);
}

void watch_start(Watch *watch, Watcher *watcher, struct MHD_Connection *connection, const char *job,
                 bool only_end) {
    *watch = (Watch){.watcher = watcher,
                     .connection = connection,
                     .socket = connection_socket(connection),
                     .only_end = only_end};
    snprintf(watch->job.text, sizeof watch->job.text, "%s", job);
    pthread_mutex_lock(&watcher->lock);
    watch->is_over = watcher->stopped;
    LIST_INSERT_HEAD(&watcher->watches, watch, link);
    pthread_mutex_unlock(&watcher->lock);
}

void watch_park(Watch *watch, int64_t deadline_ns) {
    Watcher *watcher = watch->watcher;
    MHD_suspend_connection(watch->connection);
    pthread_mutex_lock(&watcher->lock);
    watch->is_parked = true;
    watch->deadline_ns = deadline_ns;
    int64_t look_ns = next_look_ns(watch);
    if (watch->has_news || watch->is_over) {
        wake(watch);
    } else if (look_ns < watcher->next_round_ns) {
        watcher->next_round_ns = look_ns;
        pthread_cond_signal(&watcher->changed);
    }
    pthread_mutex_unlock(&watcher->lock);
}

void watch_done(Watch *watch) {
    Watcher *watcher = TAKE(watch->watcher);
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&watcher->lock);
}
