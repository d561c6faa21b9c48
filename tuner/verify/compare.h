/* compare.h: whether two tensors hold the same answer.
 * Integers must be equal. Floats may differ by rtol * |wanted| + atol, where atol is rtol times the
 * output's usual magnitude, since a sum near zero carries the error of its terms. A NaN matches
 * only a NaN, an infinity only itself, and poison only poison. */
#pragma once
#include "tuner/verify/tensors.h"

enum { BITS_EXACT = 64 };

typedef struct Tolerance {
    int bits;          /* of precision in the narrowest float that rounds on the way */
    double rtol, atol; /* a user's own, or NAN */
    double least_rtol; /* for one that is not the user's */
} Tolerance;

/* The rtol that suits so many bits. */
double rtol_for_bits(int bits);

/* What a tolerance comes to for one tensor. For integers it is 0. */
typedef struct Bounds {
    double relative, absolute;
} Bounds;

/* `only` is NULL, or has a byte for each element that is 1 where they are to be compared. */
Bounds bounds_for(const Tensor *wanted, const uint8_t *only, Tolerance tolerance);
bool bounds_allow(Bounds bounds, const Tensor *wanted, int64_t index, double distance);

/* The worst mismatch, the first, the last, and a few at random. */
enum { FIRST_WITNESS = 1, MOST_WITNESSES = 6 };

typedef struct Mismatch {
    int64_t count;
    int64_t unwritten; /* of those: poison where a value was wanted */
    int64_t stray;     /* a value where poison was wanted */
    int64_t witnesses[MOST_WITNESSES];
    double worst; /* distance */
} Mismatch;

Mismatch compare_tensors(const Tensor *got, const Tensor *wanted, const uint8_t *only,
                         Tolerance tolerance);
/* How far apart two elements are: infinite if only one is finite or only one is poison.
 * But see poison_is_a_value(). */
double compare_elements(const Tensor *a, const Tensor *b, int64_t index);
/* Writes "C[3, 17] is 2 where OTHER has 5 (1 of 4096 elements differ)". */
void mismatch_print(const Mismatch *mismatch, const Tensor *got, const Tensor *wanted,
                    const char *other, Text *out);
/* Of the elements that were written, judged by a sample. */
bool tensor_is_mostly_nan(const Tensor *tensor);
