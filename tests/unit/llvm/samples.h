/* samples.h: values that are likely to show a fault, and the distance between two floats. */
#pragma once
#include "base/elem.h"
#include "base/rng.h"

enum { MAX_EDGES = 128 };

/* Limits, zeros, infinities and the like. Gives their number. */
int sample_edges(ElemType type, Scalar edges[MAX_EDGES]);
/* Any bits, a moderate value, or one next to a tie between two values of a narrower float. */
Scalar sample_random(Rng *rng, ElemType type);

/* In units of the last place of `type`. It is infinite if only one of the two is NaN, if their
 * signs differ, or if `exact` is a zero or an infinity and `got` is not. */
double ulps_between(ElemType type, double got, long double exact);
