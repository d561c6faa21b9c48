#include "tuner/gate.h"

#include <errno.h>

#include "base/clock.h"
#include "tuner/worker/message.h"

void gate_init(Gate *gate, int capacity) {
    *gate = (Gate){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, capacity, NULL};
}

static bool is_admitted(const Gate *gate, const Pass *pass) {
    int taken = pass->share;
    for (const Pass *earlier = gate->queue; earlier != pass; earlier = earlier->next)
        taken += earlier->share;
    return taken <= gate->capacity;
}

/* The link that points at `pass`; NULL finds the end. */
static Pass **link_to(Gate *gate, const Pass *pass) {
    Pass **link = &gate->queue;
    while (*link && *link != pass)
        link = &(*link)->next;
    return link;
}

static bool wait_a_moment(Gate *gate, const Pass *pass) {
    int64_t until_ns = clock_deadline_ns(STOP_POLL_MS * 1e-3);
    struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    pthread_mutex_lock(&gate->lock);
    if (!is_admitted(gate, pass))
        pthread_cond_clockwait(&gate->changed, &gate->lock, CLOCK_MONOTONIC, &until);
    bool admitted = is_admitted(gate, pass);
    pthread_mutex_unlock(&gate->lock);
    return admitted;
}

int gate_enter(Gate *gate, int share, const Host *host, Diag *diag, Pass *pass) {
    *pass = (Pass){.gate = gate, .share = share};
    pthread_mutex_lock(&gate->lock);
    *link_to(gate, NULL) = pass;
    pthread_mutex_unlock(&gate->lock);

    bool has_entered = false;
    host_count_time(host, false);
    while (!has_entered && !host_wants_stop(host))
        has_entered = wait_a_moment(gate, pass);
    host_count_time(host, true);
    if (has_entered)
        return 0;
    gate_leave(pass);
    return diag_fail(diag, -ECANCELED, "it was told to stop");
}

void gate_leave(Pass *pass) {
    Gate *gate = pass->gate;
    if (!gate)
        return;
    pthread_mutex_lock(&gate->lock);
    *link_to(gate, pass) = pass->next;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
    *pass = (Pass){0};
}
