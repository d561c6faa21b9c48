/* distance.c: the length of `start : end`. Sums are seen through conversions between integers, so
 * `r + i : r + (i + 8)` has 8 elements whatever the types, even where `i + 8` would wrap. */
#include "compiler/front/lower.h"
#include "compiler/ir/affine.h"

enum { MOST_COMPARISONS = 32 };

static bool differ_by_constant(const IrValue *a, const IrValue *b, int *budget,
                               int64_t *ret_difference);

/* The integer that a value is converted from, or NULL. */
static const IrValue *unconverted(const IrValue *value) {
    const IrValue *source = ir_is(value, OP_CONVERT) ? ir_operand(value->op, 0) : NULL;
    return source && elem_is_integer(source->type.elem) ? source : NULL;
}

/* Takes from `sum` a term that cancels `term` but for a constant, and adds that to `total`. */
static bool cancel_term(AffineTerm term, Affine *sum, int *budget, uint64_t *total) {
    for (AffineTerm *other = sum->terms; other < sum->terms + sum->n_terms; other++) {
        const IrValue *a = unconverted(term.value), *b = unconverted(other->value);
        int64_t difference = 0;
        if (other->factor != term.factor)
            continue;
        if (other->value == term.value || (a && b && a->type.elem == b->type.elem &&
                                           differ_by_constant(a, b, budget, &difference))) {
            *total += (uint64_t)term.factor * (uint64_t)difference;
            *other = sum->terms[--sum->n_terms];
            return true;
        }
    }
    return false;
}

/* A difference in a narrow type is known only modulo its range. In an unsigned one, -8 is held as a
 * large number, so a step back by more than half of the range is a step forward. */
static int64_t unwrapped(int64_t difference, ElemType elem) {
    if (elem_bytes(elem) == 8)
        return difference;
    int64_t range = INT64_C(1) << 8 * elem_bytes(elem);
    difference %= range;
    return difference < -range / 2 ? difference + range : difference;
}

static bool differ_by_constant(const IrValue *a, const IrValue *b, int *budget,
                               int64_t *ret_difference) {
    if (--*budget < 0)
        return false;
    Affine left = affine_of(a), right = affine_of(b);
    uint64_t total = (uint64_t)left.constant - (uint64_t)right.constant;
    if (left.n_terms != right.n_terms)
        return false;
    for (int i = 0; i < left.n_terms; i++)
        if (!cancel_term(left.terms[i], &right, budget, &total))
            return false;
    *ret_difference = unwrapped((int64_t)total, a->type.elem);
    return true;
}

IrValue *distance_between(Lowering *l, IrValue *start, IrValue *end) {
    IrBuilder *b = &l->b;
    start = ir_convert(b, start, ELEM_I64);
    end = ir_convert(b, end, ELEM_I64);
    int budget = MOST_COMPARISONS;
    int64_t difference;
    return differ_by_constant(end, start, &budget, &difference) ? ir_index(b, difference)
                                                                : ir_binary(b, OP_SUB, end, start);
}
