#include "tuner/verify/outputs.h"

#include <math.h>
#include <string.h>

/* The error of a sum grows about as the root of its length. Narrow floats are summed in f32. */
double outputs_least_rtol(const Tensors *tensors, int bits) {
    enum { ROUNDINGS = 8 };
    double most = 1, fewest = INFINITY;
    for (const Tensor *tensor = tensors->items; tensor < tensors->items + tensors->count;
         tensor++) {
        most = fmax(most, (double)tensor->count);
        if (tensor_is_output(tensor) && tensor->count > 0)
            fewest = fmin(fewest, (double)tensor->count);
    }
    int single = elem_info[ELEM_F32].precision_bits;
    return ldexp(ROUNDINGS * sqrt(most / fewest), -(bits > single ? bits : single));
}

typedef struct Sum {
    long double total, squares;
    uint64_t whole;
} Sum;

static Sum sum_of(const Tensor *tensor) {
    ElemType type = tensor->param->type;
    Sum sum = {0};
    for (int64_t i = 0; i < tensor->count; i++) {
        Scalar value = scalar_load(tensor->data, i, type);
        if (tensor_is_gap(tensor, i))
            continue;
        long double real = scalar_convert(value, type, ELEM_F64).f;
        sum = (Sum){sum.total + real, sum.squares + real * real, sum.whole + value.u};
    }
    return sum;
}

/* A sum near zero carries the error of its terms. An integer sum may have wrapped round. */
bool outputs_sums_agree(const Tensor *got, const Tensor *wanted, Tolerance tolerance,
                        const char *other, Text *reason) {
    ElemType type = got->param->type;
    Sum a = sum_of(got), b = sum_of(wanted);
    double rtol = bounds_for(wanted, NULL, tolerance).relative;
    long double atol =
        isnan(tolerance.atol) ? rtol * sqrtl(fmaxl(a.squares, b.squares)) : tolerance.atol;
    bool is_close = isfinite(a.total) && isfinite(b.total) &&
                    fabsl(a.total - b.total) <= rtol * fabsl(b.total) + atol;
    if (elem_is_float(type) ? is_close || a.total == b.total || (isnan(a.total) && isnan(b.total))
                            : (a.whole - b.whole) << (64 - 8 * elem_bytes(type)) == 0)
        return true;
    text_printf(reason, "%s adds up to %.16Lg where %s has %.16Lg", got->param->name, a.total,
                other, b.total);
    return false;
}

bool outputs_change_more(const Tensor *got, const Tensor *wanted, const char *first,
                         Tolerance tolerance, bool wholly) {
    CLEANUP(arena_done) Arena arena = {0};
    uint8_t *changed = arena_alloc(&arena, wanted->count);
    size_t size = elem_bytes(wanted->param->type);
    for (int64_t i = 0; i < wanted->count; i++) {
        changed[i] = memcmp(wanted->data + i * size, first + i * size, size) != 0;
        if (wholly && memcmp(got->data + i * size, first + i * size, size) == 0 &&
            !tensor_is_gap(got, i))
            return false;
    }
    return memchr(changed, 1, wanted->count) &&
           compare_tensors(got, wanted, changed, tolerance).count == 0;
}
