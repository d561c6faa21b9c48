/* roles.h: a kernel whose block has a producer and consumers. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

/* How a block's registers are shared out. */
typedef struct Allowance {
    int at_launch;          /* for every thread */
    int producer, consumer; /* once the roles have split; the same, if none change hands */
} Allowance;

Allowance roles_allowance(const Hopper *h);
/* Sets `h->warp`, in a kernel that has begun. */
void roles_find_warp(Hopper *h);
/* Writes the kernel. On a shape that does not meet `h->fit`, the consumers do as `spare` says, and
 * the producer does nothing. `spare` is NULL if there is no such shape. */
void roles_emit_kernel(Hopper *h, Hopper *spare);
