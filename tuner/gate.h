/* gate.h: a share of something, handed out strictly in order of arrival, so that neither a job nor
 * a stream of small requests can starve the other. Whoever asks for all of it is alone. */
#pragma once
#include <pthread.h>

#include "tuner/tuner.h"

typedef struct Gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int capacity;
    struct Pass *queue; /* those inside, then those who wait */
} Gate;

/* Zeroed, it holds nothing. It must not move while it is in a gate. */
typedef struct Pass {
    Gate *gate;
    int share;
    struct Pass *next;
} Pass;

void gate_init(Gate *gate, int capacity);
/* Waits; -ECANCELED if the host wants to stop first. */
int gate_enter(Gate *gate, int share, const Host *host, Diag *diag, Pass *pass);
void gate_leave(Pass *pass);
