#include "compiler/interp/loops.h"

#include <math.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

/* Each row: the operands' type and its C type, the same for the result, the op, the number of
 * operands, and an element of the result. */
#define COMPARISONS(X, id, T)              \
    X(id, T, BOOL, uint8_t, EQ, 2, x == y) \
    X(id, T, BOOL, uint8_t, NE, 2, x != y) \
    X(id, T, BOOL, uint8_t, LT, 2, x < y)  \
    X(id, T, BOOL, uint8_t, LE, 2, x <= y)

#define BITWISE(X, id, T)            \
    X(id, T, id, T, AND, 2, (x & y)) \
    X(id, T, id, T, OR, 2, x | y)    \
    X(id, T, id, T, XOR, 2, x ^ y)

/* U is the unsigned type of the same width, in which overflow is defined. */
#define INTEGER(X, id, T, U)                                   \
    COMPARISONS(X, id, T)                                      \
    BITWISE(X, id, T)                                          \
    X(id, T, id, T, ADD, 2, (U)x + (U)y)                       \
    X(id, T, id, T, SUB, 2, (U)x - (U)y)                       \
    X(id, T, id, T, MUL, 2, (U)x *(U)y)                        \
    X(id, T, id, T, MIN, 2, x < y ? x : y)                     \
    X(id, T, id, T, MAX, 2, x > y ? x : y)                     \
    X(id, T, id, T, SHL, 2, (U)x << (y & (8 * sizeof(T) - 1))) \
    X(id, T, id, T, SHR, 2, x >> (y & (8 * sizeof(T) - 1)))

#define FLOAT(X, id, T)                                 \
    COMPARISONS(X, id, T)                               \
    X(id, T, id, T, ADD, 2, x + y)                      \
    X(id, T, id, T, SUB, 2, x - y)                      \
    X(id, T, id, T, MUL, 2, (x * y))                    \
    X(id, T, id, T, DIV, 2, x / y)                      \
    X(id, T, id, T, MIN, 2, (y < x) | (x != x) ? y : x) \
    X(id, T, id, T, MAX, 2, (y > x) | (x != x) ? y : x) \
    X(id, T, id, T, NEG, 1, -x)                         \
    X(id, T, id, T, ABS, 1, fabs(x))                    \
    X(id, T, id, T, SQRT, 1, sqrt(x))                   \
    X(id, T, id, T, EXP, 1, exp(x))                     \
    X(id, T, id, T, LOG, 1, log(x))                     \
    X(id, T, id, T, TANH, 1, tanh(x))

#define CONVERSIONS(X)                                             \
    X(BOOL, uint8_t, I32, int32_t, CONVERT, 1, x)                  \
    X(BOOL, uint8_t, F32, float, CONVERT, 1, x)                    \
    X(I8, int8_t, I32, int32_t, CONVERT, 1, (int32_t)x)            \
    X(I8, int8_t, F32, float, CONVERT, 1, x)                       \
    X(U8, uint8_t, I32, int32_t, CONVERT, 1, x)                    \
    X(U8, uint8_t, F32, float, CONVERT, 1, x)                      \
    X(I32, int32_t, I64, int64_t, CONVERT, 1, x)                   \
    X(I32, int32_t, F32, float, CONVERT, 1, x)                     \
    X(I64, int64_t, I32, int32_t, CONVERT, 1, x)                   \
    X(F16, uint16_t, F32, float, CONVERT, 1, f16_to_float(x))      \
    X(BF16, uint16_t, F32, float, CONVERT, 1, bf16_to_float(x))    \
    X(F32, float, F16, uint16_t, CONVERT, 1, f16_from_double(x))   \
    X(F32, float, BF16, uint16_t, CONVERT, 1, bf16_from_double(x)) \
    X(F32, float, F64, double, CONVERT, 1, x)                      \
    X(F64, double, F32, float, CONVERT, 1, x)

#define LOOPS(X)                                \
    BITWISE(X, BOOL, uint8_t)                   \
    X(BOOL, uint8_t, BOOL, uint8_t, NOT, 1, !x) \
    INTEGER(X, I32, int32_t, uint32_t)          \
    INTEGER(X, U32, uint32_t, uint32_t)         \
    INTEGER(X, I64, int64_t, uint64_t)          \
    FLOAT(X, F32, float)                        \
    FLOAT(X, F64, double)                       \
    CONVERSIONS(X)

#define AS_FUNCTION(from, From, to, To, code, n_operands, element)                                 \
    VECTORISED static void code##_##from##_##to(void *out, const void *const *in, int64_t count) { \
        const From *xs = in[0], *ys = in[(n_operands) - 1];                                        \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                  \
            __attribute__((unused)) From x = xs[i], y = ys[i];                                     \
            ((To *)out)[i] = element;                                                              \
        }                                                                                          \
    }
LOOPS(AS_FUNCTION)

/* Selection only moves bits, so one loop serves each size of element. */
#define DEFINE_SELECT(T)                                                                 \
    VECTORISED static void select_##T(void *out, const void *const *in, int64_t count) { \
        const uint8_t *conditions = in[0];                                               \
        const T *xs = in[1], *ys = in[2];                                                \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                        \
            T x = xs[i], y = ys[i];                                                      \
            ((T *)out)[i] = conditions[i] ? x : y;                                       \
        }                                                                                \
    }
DEFINE_SELECT(uint8_t)
DEFINE_SELECT(uint16_t)
DEFINE_SELECT(uint32_t)
DEFINE_SELECT(uint64_t)

// NOLINTEND(bugprone-macro-parentheses)

#define AS_ROW(from, From, to, To, code, ...) \
    {OP_##code, ELEM_##from, ELEM_##to, code##_##from##_##to},

static const struct {
    Opcode code;
    ElemType from, to;
    ElementLoop *loop;
} loops[] = {LOOPS(AS_ROW)};

ElementLoop *element_loop_find(Opcode code, ElemType from, ElemType to) {
    static ElementLoop *const selects[] = {
        [1] = select_uint8_t, [2] = select_uint16_t, [4] = select_uint32_t, [8] = select_uint64_t};
    if (code == OP_SELECT)
        return selects[elem_bytes(to)];
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        if (loops[i].code == code && loops[i].from == from && loops[i].to == to)
            return loops[i].loop;
    }
    return NULL;
}
