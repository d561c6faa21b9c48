/* lanewise.h: the operations in which each lane needs only its own operands.
 * What LLVM calls poison gets the value that the hardware would give, or some harmless one. */
#pragma once
#include "tests/emulator/amd/ir/program.h"

/* A comparison is true for the outcomes in its op's `number`. LLVM numbers fcmp's so too. */
enum { OUTCOME_EQUAL = 1, OUTCOME_GREATER = 2, OUTCOME_LESS = 4, OUTCOME_UNORDERED = 8 };
enum { COMPARE_SIGNED = 16 };

/* The `number` of "field", which is its first input with some bits of the second added in. */
static inline int64_t field_number(int from_bit, int width, int to_bit) {
    return from_bit | width << 8 | to_bit << 16;
}

typedef struct Operation {
    const char *name; /* of the instruction, or of the intrinsic as in decoder.h */
    int n_in;
    Lanewise *any, *single; /* the second, if there is one, is quicker for f32 */
    double (*real)(double a, double b, double c);
} Operation;

/* NULL if there is none. */
const Operation *operation_find(const char *name);
/* Sets the op's `lanewise` and `detail`. */
void operation_apply(const Operation *operation, Op *op);

static inline uint64_t low_bits(int count) {
    return (unsigned)count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

static inline int64_t sign_extend(uint64_t value, int bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

double float_value(uint64_t bits, Format format);
/* Rounds to nearest-even. */
uint64_t float_bits(double value, Format format);
