#include "tuner/dispatch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { LOOK_MICROSECONDS = 500 };

static bool must_stop(void *context) {
    return ((Dispatch *)context)->must_stop;
}

static void *run_errands(void *context) {
    Dispatch *dispatch = context;
    dispatch->error = node_run_errands(
        dispatch->tuner, dispatch->errands, dispatch->count, dispatch->source, dispatch->seconds,
        &(Host){dispatch, must_stop, .watch = &dispatch->watch}, &dispatch->diag);
    dispatch->has_ended = true;
    return NULL;
}

int dispatch_begin(Dispatch *dispatch, Diag *diag) {
    int error = pthread_create(&dispatch->thread, NULL, run_errands, dispatch);
    dispatch->has_thread = !error;
    return error ? diag_fail(diag, -EAGAIN, "cannot start a thread: %s", strerror(error)) : 0;
}

int dispatch_await(Dispatch *dispatch, const Errand *errand, const Host *host, Diag *diag) {
    while (!errand->has_ended) {
        if (dispatch->has_ended && dispatch->error < 0)
            return diag_fail(diag, dispatch->error, "%s", diag_message(&dispatch->diag));
        if (host_wants_stop(host))
            return diag_fail(diag, -ECANCELED, "it was told to stop");
        host_count_time(host, dispatch->watch.runs);
        usleep(LOOK_MICROSECONDS);
        host_count_time(host, true);
    }
    return 0;
}

void dispatch_done(Dispatch *dispatch) {
    dispatch->must_stop = true;
    if (dispatch->has_thread)
        pthread_join(dispatch->thread, NULL);
    dispatch->has_thread = false;
    diag_done(&dispatch->diag);
}
