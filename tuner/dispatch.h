/* dispatch.h: errands that run in the background, so that each can be used as soon as it ends. */
#pragma once
#include "base/clock.h"
#include "tuner/node.h"

/* Zeroed, it is empty. It must not move. */
typedef struct Dispatch {
    Tuner *tuner;
    Errand *errands;
    int count;
    const KernelSource *source;
    double seconds;

    pthread_t thread;
    bool has_thread;
    atomic_bool must_stop, has_ended;
    Stopwatch watch; /* runs once the errands have their turn */
    int error;
    Diag diag;
} Dispatch;

/* As node_run_errands(), on the first five members. */
int dispatch_begin(Dispatch *dispatch, Diag *diag);
/* Until one of its errands has ended, which the caller may then use. */
int dispatch_await(Dispatch *dispatch, const Errand *errand, const Host *host, Diag *diag);
/* Stops the errands that go on. */
void dispatch_done(Dispatch *dispatch);
