#include "daemon/access/patrol.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "daemon/pool.h"
#include "daemon/watch.h"

enum { MOST_STRANGERS = 2048, LEAST_BYTES_PER_SECOND = 16 << 10, SMALL_BODY_BYTES = 64 << 10 };

typedef TAILQ_HEAD(Visits, Visit) Visits;

struct Visit {
    Patrol *patrol;
    int socket;
    Certificate *certificate;
    _Atomic int64_t deadline_ns;
    size_t held_bytes;
    bool is_welcome;
    Visits *list; /* the one that it is in; NULL once it has been shown out */
    TAILQ_ENTRY(Visit) link;
};

struct Patrol {
    double timeout_seconds;
    unsigned most_strangers;
    Tls *tls;
    atomic_size_t held_bytes;
    pthread_t thread;
    pthread_mutex_t lock; /* guards what follows, and each visit's `list` and `link` */
    pthread_cond_t changed;
    Visits strangers, guests; /* the oldest first */
    unsigned n_strangers;
    bool is_asleep;
    atomic_bool is_stopped;
};

/* Call it with the lock. */
static void move(Visit *visit, Visits *list) {
    Patrol *patrol = visit->patrol;
    if (visit->list)
        TAILQ_REMOVE(visit->list, visit, link);
    if (list)
        TAILQ_INSERT_TAIL(list, visit, link);
    patrol->n_strangers += (list == &patrol->strangers) - (visit->list == &patrol->strangers);
    visit->list = list;
}

/* The socket is libmicrohttpd's to close, which it does on seeing the end of the stream. */
static void show_out(Visit *visit) {
    shutdown(visit->socket, SHUT_RDWR);
    move(visit, NULL);
}

static void show_out_late(Visits *list, int64_t now_ns) {
    for (Visit *visit = TAILQ_FIRST(list), *next; visit; visit = next) {
        next = TAILQ_NEXT(visit, link);
        if (visit->deadline_ns < now_ns)
            show_out(visit);
    }
}

static void *make_rounds(void *argument) {
    Patrol *patrol = argument;
    double pause_seconds = fmin(patrol->timeout_seconds / 4, 1);
    pthread_mutex_lock(&patrol->lock);
    while (!patrol->is_stopped) {
        show_out_late(&patrol->strangers, clock_now_ns());
        show_out_late(&patrol->guests, clock_now_ns());
        patrol->is_asleep = TAILQ_EMPTY(&patrol->strangers) && TAILQ_EMPTY(&patrol->guests);
        thread_wait_until(&patrol->changed, &patrol->lock,
                          patrol->is_asleep ? INT64_MAX : clock_deadline_ns(pause_seconds));
    }
    pthread_mutex_unlock(&patrol->lock);
    return NULL;
}

int patrol_new(double timeout_seconds, unsigned most_connections, Tls *tls, Diag *diag,
               Patrol **ret_patrol) {
    CLEANUP(freep) Patrol *patrol = xmalloc(sizeof *patrol);
    *patrol = (Patrol){timeout_seconds, MAX(1, MIN(most_connections / 2, MOST_STRANGERS)), tls,
                       .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&patrol->strangers);
    TAILQ_INIT(&patrol->guests);
    int r = thread_start("patrol", make_rounds, patrol, diag, &patrol->thread);
    if (r == 0)
        *ret_patrol = TAKE(patrol);
    return r;
}

void patrol_free(Patrol *patrol) {
    if (!patrol)
        return;
    threads_tell(&patrol->is_stopped, &patrol->changed, &patrol->lock);
    pthread_join(patrol->thread, NULL);
    free(patrol);
}

Visit *visit_begin(Patrol *patrol, struct MHD_Connection *connection) {
    Visit *visit = xmalloc(sizeof *visit);
    *visit = (Visit){patrol, connection_socket(connection), tls_equip(patrol->tls, connection),
                     clock_deadline_ns(patrol->timeout_seconds)};
    pthread_mutex_lock(&patrol->lock);
    if (patrol->n_strangers >= patrol->most_strangers)
        show_out(TAILQ_FIRST(&patrol->strangers));
    move(visit, &patrol->strangers);
    if (patrol->is_asleep)
        pthread_cond_signal(&patrol->changed);
    pthread_mutex_unlock(&patrol->lock);
    return visit;
}

void visit_end(Visit *visit) {
    visit_hold(visit, 0);
    pthread_mutex_lock(&visit->patrol->lock);
    move(visit, NULL);
    pthread_mutex_unlock(&visit->patrol->lock);
    certificate_release(visit->certificate);
    free(visit);
}

Visit *visit_of(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void visit_welcome(Visit *visit) {
    if (visit->is_welcome)
        return;
    visit->is_welcome = true;
    pthread_mutex_lock(&visit->patrol->lock);
    if (visit->list)
        move(visit, &visit->patrol->guests);
    pthread_mutex_unlock(&visit->patrol->lock);
}

static void set_deadline(Visit *visit, int64_t deadline_ns) {
    atomic_store_explicit(&visit->deadline_ns, deadline_ns, memory_order_relaxed);
}

bool visit_hold(Visit *visit, size_t bytes) {
    size_t counted = bytes > SMALL_BODY_BYTES ? bytes : 0;
    if (counted == visit->held_bytes)
        return true;
    bool fits = (visit->patrol->held_bytes += counted - visit->held_bytes) <= MOST_HELD_BYTES ||
                counted == 0;
    if (!fits)
        visit->patrol->held_bytes -= counted;
    visit->held_bytes = fits ? counted : 0;
    return fits;
}

void visit_expect(Visit *visit) {
    visit_hold(visit, 0);
    set_deadline(visit, clock_deadline_ns(visit->patrol->timeout_seconds));
}

/* Credit cannot be saved up, or a fast start would pay for days of dribbling. */
void visit_credit(Visit *visit, size_t bytes) {
    int64_t earned_ns = (int64_t)(1e9 * (double)bytes / LEAST_BYTES_PER_SECOND);
    int64_t latest_ns = clock_deadline_ns(visit->patrol->timeout_seconds);
    set_deadline(visit, MIN(visit->deadline_ns, latest_ns - earned_ns) + earned_ns);
}

void visit_excuse(Visit *visit) {
    set_deadline(visit, INT64_MAX);
}
