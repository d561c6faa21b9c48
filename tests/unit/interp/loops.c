#include "compiler/interp/loops.h"

#include <criterion/criterion.h>
#include <math.h>

#include "base/rng.h"
#include "compiler/ir/evaluate.h"

enum { COUNT = 1001 };

/* Random bits reach every exponent, and the few plain values make equal operands common. */
static void fill(void *array, ElemType elem, Rng *rng) {
    static const double plain[] = {0, -0.0, 1, -1, 2.5, 64, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < COUNT; i++) {
        uint64_t bits = rng_next(rng);
        Scalar value = {.f = plain[rng_below(rng, COUNT_OF(plain))]};
        scalar_store(array, i, elem,
                     rng_below(rng, 2) ? scalar_convert(value, ELEM_F64, elem)
                                       : scalar_load(&bits, 0, elem));
    }
}

static void check_loop(ElementLoop *loop, Opcode code, ElemType from, ElemType to) {
    static uint64_t in[3][COUNT], out[COUNT];
    ElemType types[] = {code == OP_SELECT ? ELEM_BOOL : from, from, from};
    Rng rng = {code};
    for (int j = 0; j < 3; j++)
        fill(in[j], types[j], &rng);
    loop(out, (const void *[]){in[0], in[1], in[2]}, COUNT);
    for (int i = 0; i < COUNT; i++) {
        Scalar operands[3];
        for (int j = 0; j < 3; j++)
            operands[j] = scalar_load(in[j], i, types[j]);
        Scalar want = ir_evaluate(code, from, to, operands), got = scalar_load(out, i, to);
        if (got.u != want.u && !(elem_is_float(to) && isnan(got.f) && isnan(want.f)))
            cr_assert_fail("%s from %s to %s differs at %d", op_info[code].name, elem_name(from),
                           elem_name(to), i);
    }
}

Test(loops, give_the_bits_that_evaluating_each_element_gives) {
    int checked = 0;
    for (Opcode code = 0; code < OP_COUNT; code++) {
        for (ElemType from = 0; from < ELEM_COUNT; from++) {
            for (ElemType to = 0; to < ELEM_COUNT; to++) {
                ElementLoop *loop = element_loop_find(code, from, to);
                if (loop && (code != OP_SELECT || from == to)) {
                    check_loop(loop, code, from, to);
                    checked++;
                }
            }
        }
    }
    cr_assert_gt(checked, 100);
}
