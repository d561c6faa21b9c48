/* rounding.h: whether rounding alone explains a difference.
 *
 * No tolerance suits every kernel. A sum that cancels, a division by such a sum, the sine of a
 * large product, or an argmax between two near-equal sums can make any difference out of one ulp.
 * So when elements differ, the blocks that write them are interpreted again, many times, with every
 * rounded result nudged at random by a few times its own error. If that moves an element as far as
 * the two answers are apart, both are right. A dropped term or a wrong index is moved by nothing.
 *
 * Values with few bits, such as sums of small whole numbers, are exact, and are not nudged. */
#pragma once
#include "tuner/verify/compare.h"
#include "tuner/verify/subject.h"

typedef struct Dispute {
    int tensor;
    int64_t index;
    double distance;
} Dispute;

/* Gives 1 if rounding explains every dispute, and 0 if it does not or that takes too long to find
 * out. It fails only for lack of memory. */
int rounding_explains(const Subject *subject, const Tensors *problem, const Dispute *disputes,
                      int count, Diag *diag);
