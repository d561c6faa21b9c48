/* rounding.h: whether rounding alone explains a difference.
 *
 * No tolerance suits every kernel. A sum that cancels, a division by such a sum, the sine of a
 * large product, or an argmax between two near-equal sums can make any difference out of one ulp.
 * So when elements differ, the blocks that write them are interpreted again, many times, with every
 * rounded result nudged at random by a few times its own error. If that moves an element as far as
 * the two answers are apart, both are right. A dropped term or a wrong index is moved by nothing.
 *
 * Values with few bits, such as sums of small whole numbers, are exact, and are not nudged.
 *
 * A long sum in f16 or bf16 is moved by so much that it would excuse a dropped term too. So a
 * kernel can also be *widened*: it then computes in f32, and is narrow only in memory. */
#pragma once
#include "tuner/verify/compare.h"
#include "tuner/verify/subject.h"

/* The witnesses of a mismatch between two answers to one problem. */
typedef struct Dispute {
    const Tensors *problem;
    int tensor;
    const Tensor *got, *wanted;
    const int64_t *witnesses;
    bool inputs_round; /* `wanted` may come from inputs that were not yet rounded to their types */
} Dispute;

/* Gives 1 if rounding explains every witness, and 0 if it does not or that takes too long to find
 * out. It fails only for lack of memory. */
int rounding_explains(const Subject *subject, bool widened, const Dispute *dispute, Diag *diag);
/* Gives 1 if the answers are still apart, beyond the bounds and beyond rounding, when their kernels
 * are widened; 0 if not, or if that takes too long. Without `rival`, `wanted` stands as it is. */
int rounding_rules_out(const Subject *subject, const Subject *rival, const Dispute *dispute,
                       Bounds bounds, Diag *diag);

static inline bool bits_are_narrow(int bits) {
    return bits < elem_info[ELEM_F32].precision_bits;
}
