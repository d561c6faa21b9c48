/* dot.c: matrix products. Each element adds its terms in order, and rounds every product. */
#include <string.h>

#include "compiler/interp/machine.h"

enum { GROUP_ROWS = 4, VECTOR_BYTES = 32 };

/* c[rows, n] += a[rows, k] @ b[k, n], for at most GROUP_ROWS rows. */
typedef void Multiply(void *c, const void *a, const void *b, int64_t rows, int64_t n, int64_t k);

/* A whole group of rows keeps its sums in registers, two vectors to a row. The plain loop at the
 * end takes whatever that leaves. */
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DEFINE_MULTIPLY(T)                                                                    \
    VECTORISED static void multiply_##T(void *c_data, const void *a_data, const void *b_data, \
                                        int64_t rows, int64_t n, int64_t k) {                 \
        typedef T Vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));   \
        const int64_t width = 2 * (VECTOR_BYTES / sizeof(T));                                 \
        const T *a = a_data, *b = b_data;                                                     \
        T *c = c_data;                                                                        \
        int64_t done = 0;                                                                     \
        for (; rows == GROUP_ROWS && done + width <= n; done += width) {                      \
            Vector left[GROUP_ROWS], right[GROUP_ROWS];                                       \
            _Pragma("GCC unroll 4") for (int i = 0; i < GROUP_ROWS; i++) {                    \
                left[i] = ((Vector *)(c + i * n + done))[0];                                  \
                right[i] = ((Vector *)(c + i * n + done))[1];                                 \
            }                                                                                 \
            for (int64_t p = 0; p < k; p++) {                                                 \
                const Vector *row = (const Vector *)(b + p * n + done);                       \
                _Pragma("GCC unroll 4") for (int i = 0; i < GROUP_ROWS; i++) {                \
                    left[i] += a[i * k + p] * row[0];                                         \
                    right[i] += a[i * k + p] * row[1];                                        \
                }                                                                             \
            }                                                                                 \
            _Pragma("GCC unroll 4") for (int i = 0; i < GROUP_ROWS; i++) {                    \
                ((Vector *)(c + i * n + done))[0] = left[i];                                  \
                ((Vector *)(c + i * n + done))[1] = right[i];                                 \
            }                                                                                 \
        }                                                                                     \
        for (int64_t i = 0; i < rows && done < n; i++) {                                      \
            for (int64_t p = 0; p < k; p++) {                                                 \
                _Pragma("omp simd") for (int64_t j = done; j < n; j++) {                      \
                    c[i * n + j] += a[i * k + p] * b[p * n + j];                              \
                }                                                                             \
            }                                                                                 \
        }                                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_MULTIPLY(float)
DEFINE_MULTIPLY(double)
DEFINE_MULTIPLY(uint32_t)
DEFINE_MULTIPLY(uint64_t)

/* Integers wrap, so unsigned arithmetic gives the bits of the signed sums. */
static Multiply *const multiplies[ELEM_COUNT] = {
    [ELEM_F32] = multiply_float,
    [ELEM_F64] = multiply_double,
    [ELEM_I32] = multiply_uint32_t,
    [ELEM_I64] = multiply_uint64_t,
};

/* A factor's elements in the type of the sums. `spare` has room for them. */
static const char *factor_as(const Machine *m, const IrValue *factor, ElemType elem, char *spare) {
    const void *in = data_of(m, factor);
    ElemType from = factor->type.elem;
    if (from == elem)
        return in;
    int64_t count = ir_elements(&factor->type);
    ElementLoop *loop = element_loop_find(OP_CONVERT, from, elem);
    if (loop)
        loop(spare, &in, count);
    for (int64_t i = 0; !loop && i < count; i++)
        scalar_store(spare, i, elem, scalar_convert(scalar_load(in, i, from), from, elem));
    return spare;
}

void run_dot(Machine *m, const Step *step) {
    const IrOp *op = step->op;
    const IrType *type = &ir_result(op)->type;
    int64_t rows = type->extents[0], n = type->extents[1], k = ir_operand(op, 0)->type.extents[1];
    int bytes = elem_bytes(type->elem);
    char *spare = m->memory + step->workspace, *c = data_of(m, ir_result(op));
    const char *a = factor_as(m, ir_operand(op, 0), type->elem, spare);
    const char *b = factor_as(m, ir_operand(op, 1), type->elem, spare + rows * k * bytes);

    memcpy(c, data_of(m, ir_operand(op, 2)), rows * n * bytes);
    for (int64_t i = 0; i < rows && machine_spend(m, n * k); i += GROUP_ROWS)
        multiplies[type->elem](c + i * n * bytes, a + i * k * bytes, b,
                               rows - i < GROUP_ROWS ? rows - i : GROUP_ROWS, n, k);
    m->counts.flops += 2 * rows * n * k;
}
