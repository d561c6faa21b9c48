/* judge.h: whether a variant's answer is the wanted one.
 * Tensors are compared within a tolerance. A difference is then forgiven if the kernel itself
 * leaves it open: if the tensor depends on the order of the blocks, or if rounding explains it. */
#pragma once
#include "tuner/verify/compare.h"
#include "tuner/verify/subject.h"

typedef struct Hearing {
    Subject *subject;      /* whose IR says what is left open */
    const Tensors *got;    /* a fork */
    const Tensors *wanted; /* tensors without data are not compared */
    uint8_t *const *only;  /* NULL, or marks of the elements to compare */
    Tolerance tolerance;   /* with a user's own, rounding is no excuse */
    const char *other;     /* names `wanted` in the reason */
} Hearing;

/* Gives 1 if the answers agree, or 0 with the reason appended. It fails only for lack of memory. */
int judge(const Hearing *hearing, Diag *diag, Text *reason);
/* Whether `part` agrees with `whole` wherever it was written, and lacks some of what that has. */
bool is_part_of(const Tensors *part, const Tensors *whole, Tolerance tolerance);
