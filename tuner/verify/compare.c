#include "tuner/verify/compare.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"

enum { CHUNK_ELEMENTS = 1024, PROBES = 512, FIXED_WITNESSES = 3 };

/* Several roundings of an 8-bit float would allow any answer at all, so it gets one step. */
static bool bits_are_few(int bits) {
    return bits < elem_info[ELEM_BF16].precision_bits;
}

/* f32 and f64 allow for sums of some thousand terms in another order. The narrow types are summed
 * in f32, and allow 8 roundings. Anything past these is for rounding.h to explain. */
double rtol_for_bits(int bits) {
    if (bits <= elem_info[ELEM_F16].precision_bits)
        return ldexp(bits_are_few(bits) ? 2 : 8, -bits);
    if (bits <= elem_info[ELEM_F32].precision_bits)
        return 5e-5;
    return bits < BITS_EXACT ? 1e-12 : 0;
}

static double value_at(const Tensor *tensor, int64_t index) {
    ElemType type = tensor->param->type;
    return scalar_convert(scalar_load(tensor->data, index, type), type, ELEM_F64).f;
}

/* An element of the given stretch of the tensor, or -1 if `only` allows none. */
static int64_t probe(const Tensor *tensor, const uint8_t *only, int stretch, Rng *rng) {
    int64_t length = (tensor->count + PROBES - 1) / PROBES, first = stretch * length;
    if (first + length > tensor->count)
        length = tensor->count - first;
    if (length <= 0)
        return -1;
    int64_t index = first + (int64_t)rng_below(rng, length);
    const uint8_t *allowed = !only || only[index] ? NULL : memchr(only + first, 1, length);
    return !only || only[index] ? index : allowed ? allowed - only : -1;
}

static int by_value(const void *a, const void *b) {
    return isgreater(*(const double *)a, *(const double *)b) -
           isless(*(const double *)a, *(const double *)b);
}

/* Three times the lower quartile of the sizes that are not 0. For normal data that is the root mean
 * square, but a mask of -1e30 over half of the output does not move it. */
static double usual_magnitude(const Tensor *tensor, const uint8_t *only) {
    double sizes[PROBES];
    int count = 0;
    Rng rng = {0};
    for (int stretch = 0; stretch < PROBES; stretch++) {
        int64_t index = probe(tensor, only, stretch, &rng);
        double size = index < 0 ? 0 : fabs(value_at(tensor, index));
        if (size > 0 && isfinite(size))
            sizes[count++] = size;
    }
    qsort(sizes, count, sizeof(double), by_value);
    return count > 0 ? fmin(3 * sizes[count / 4], sizes[count - 1]) : 0;
}

bool tensor_is_mostly_nan(const Tensor *tensor) {
    int n_written = 0, n_nan = 0;
    Rng rng = {0};
    for (int stretch = 0; stretch < PROBES; stretch++) {
        int64_t index = probe(tensor, NULL, stretch, &rng);
        if (index < 0 || tensor_is_poisoned_at(tensor, index) || tensor_is_gap(tensor, index))
            continue;
        n_written++;
        n_nan += isnan(value_at(tensor, index)) != 0;
    }
    /* Well clear of a half, which is what a square root makes of the default inputs. */
    return 3 * n_nan > 2 * n_written;
}

double compare_elements(const Tensor *a, const Tensor *b, int64_t index) {
    ElemType type = a->param->type;
    Scalar x = scalar_load(a->data, index, type), y = scalar_load(b->data, index, type);
    if (tensor_is_poisoned_at(a, index) != tensor_is_poisoned_at(b, index) &&
        !poison_is_a_value(type))
        return INFINITY;
    if (!elem_is_float(type)) {
        bool rises = elem_is_signed(type) ? x.i < y.i : x.u < y.u;
        return (double)(rises ? y.u - x.u : x.u - y.u);
    }
    if (x.f == y.f || (isnan(x.f) && isnan(y.f)))
        return 0;
    return isfinite(x.f) && isfinite(y.f) ? fabs(x.f - y.f) : INFINITY;
}

typedef struct Comparison {
    const Tensor *got, *wanted;
    const uint8_t *only;
    Tolerance tolerance;
    bool has_bounds;
    Bounds bounds;
    Rng rng;
    Mismatch mismatch;
} Comparison;

/* The tensor's own type adds two units in the last place, and results may be flushed to zero. */
Bounds bounds_for(const Tensor *wanted, const uint8_t *only, Tolerance tolerance) {
    ElemType type = wanted->param->type;
    if (!elem_is_float(type))
        return (Bounds){0};
    bool is_ours = isnan(tolerance.rtol);
    double rtol =
        is_ours ? fmax(rtol_for_bits(tolerance.bits), tolerance.least_rtol) : tolerance.rtol;
    Bounds bounds = {rtol,
                     isnan(tolerance.atol) ? rtol * usual_magnitude(wanted, only) : tolerance.atol};
    if (is_ours && tolerance.bits < BITS_EXACT) {
        int bits = elem_info[type].precision_bits;
        double steps = bits_are_few(bits) ? 1 : 2;
        bounds.relative += ldexp(steps, 1 - bits);
        bounds.absolute += type == ELEM_F64
                               ? DBL_MIN
                               : fmax(ldexp(steps, elem_least_exponent(type) + 1 - bits), FLT_MIN);
    }
    return bounds;
}

bool bounds_allow(Bounds bounds, const Tensor *wanted, int64_t index, double distance) {
    return distance == 0 ||
           (isfinite(distance) &&
            distance <= bounds.relative * fabs(value_at(wanted, index)) + bounds.absolute);
}

/* The usual case, in vectors. False for anything that is not finite. */
static bool are_all_close(const float *got, const float *wanted, int count, float relative,
                          float absolute) {
    int n_close = 0;
#pragma omp simd reduction(+ : n_close)
    for (int i = 0; i < count; i++)
        n_close += fabsf(got[i] - wanted[i]) < relative * fabsf(wanted[i]) + absolute;
    return n_close == count;
}

static void note_mismatch(Comparison *c, int64_t index, double distance) {
    Mismatch *mismatch = &c->mismatch;
    mismatch->unwritten += tensor_is_poisoned_at(c->got, index);
    mismatch->stray += tensor_is_poisoned_at(c->wanted, index);
    if (++mismatch->count == 1) {
        for (int i = 0; i < MOST_WITNESSES; i++)
            mismatch->witnesses[i] = index;
    }
    if (distance > mismatch->worst) {
        mismatch->worst = distance;
        mismatch->witnesses[0] = index;
    }
    mismatch->witnesses[2] = index;
    uint64_t place = FIXED_WITNESSES + rng_below(&c->rng, mismatch->count);
    if (place < MOST_WITNESSES)
        mismatch->witnesses[place] = index;
}

static void compare_chunk(Comparison *c, int64_t first, int count) {
    ElemType type = c->got->param->type;
    int size = elem_bytes(type);
    const char *got = c->got->data + first * size, *wanted = c->wanted->data + first * size;
    if ((c->only && !memchr(c->only + first, 1, count)) || memcmp(got, wanted, count * size) == 0)
        return;
    if (!c->has_bounds)
        c->bounds = bounds_for(c->wanted, c->only, c->tolerance);
    c->has_bounds = true;
    if (type == ELEM_F32 && are_all_close((const float *)got, (const float *)wanted, count,
                                          (float)c->bounds.relative, (float)c->bounds.absolute))
        return;
    for (int64_t i = first; i < first + count; i++) {
        double distance = c->only && !c->only[i] ? 0 : compare_elements(c->got, c->wanted, i);
        if (!bounds_allow(c->bounds, c->wanted, i, distance))
            note_mismatch(c, i, distance);
    }
}

Mismatch compare_tensors(const Tensor *got, const Tensor *wanted, const uint8_t *only,
                         Tolerance tolerance) {
    Comparison c = {.got = got, .wanted = wanted, .only = only, .tolerance = tolerance};
    for (int64_t first = 0; first < got->count; first += CHUNK_ELEMENTS)
        compare_chunk(&c, first,
                      got->count - first < CHUNK_ELEMENTS ? (int)(got->count - first)
                                                          : CHUNK_ELEMENTS);
    return c.mismatch;
}

static void print_element(const Tensor *tensor, int64_t index, Text *out) {
    ElemType type = tensor->param->type;
    Scalar value = scalar_load(tensor->data, index, type);
    if (tensor_is_poisoned_at(tensor, index))
        text_puts(out, "unwritten");
    else if (elem_is_float(type))
        text_printf(out, "%.*g", type == ELEM_F64 ? 16 : 8, value.f);
    else if (elem_is_signed(type))
        text_printf(out, "%" PRId64, value.i);
    else
        text_printf(out, "%" PRIu64, value.u);
}

void mismatch_print(const Mismatch *mismatch, const Tensor *got, const Tensor *wanted,
                    const char *other, Text *out) {
    int64_t index = mismatch->witnesses[0];
    tensor_print_place(got, index, out);
    text_puts(out, " is ");
    print_element(got, index, out);
    text_printf(out, " where %s has ", other);
    print_element(wanted, index, out);
    text_printf(out, " (%" PRId64 " of %" PRId64 " elements differ)", mismatch->count, got->count);
}
