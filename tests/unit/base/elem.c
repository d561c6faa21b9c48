#include "base/elem.h"

#include <criterion/criterion.h>
#include <math.h>

static double to_float(double value, ElemType to) {
    return scalar_convert((Scalar){.f = value}, ELEM_F64, to).f;
}

Test(elem, every_16_bit_float_survives_a_round_trip) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        if (!isnan(f16_to_float(bits)))
            cr_assert_eq(f16_from_double(f16_to_float(bits)), bits);
        if (!isnan(bf16_to_float(bits)))
            cr_assert_eq(bf16_from_double(bf16_to_float(bits)), bits);
    }
}

Test(elem, halfway_values_round_to_even_and_others_to_nearest) {
    for (uint16_t bits = 0; bits < 0x7bff; bits++) {
        double middle = ((double)f16_to_float(bits) + f16_to_float(bits + 1)) / 2;
        cr_assert_eq(f16_from_double(middle), bits + (bits & 1));
        cr_assert_eq(f16_from_double(nextafter(middle, 0)), bits);
        cr_assert_eq(f16_from_double(nextafter(middle, INFINITY)), bits + 1);
    }
}

Test(elem, floats_overflow_to_infinity_and_keep_nan) {
    cr_assert_eq(to_float(65519.9, ELEM_F16), 65504);
    cr_assert_eq(to_float(65520, ELEM_F16), INFINITY);
    cr_assert_eq(to_float(-1e300, ELEM_BF16), -INFINITY);
    cr_assert_eq(to_float(1e-300, ELEM_BF16), 0);
    cr_assert(isnan(to_float(NAN, ELEM_F16)));
}

Test(elem, a_large_integer_is_rounded_once) {
    /* Just past halfway between two floats; a double in between would make it a tie. */
    Scalar value = {.i = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1};
    cr_assert_eq(scalar_convert(value, ELEM_I64, ELEM_F32).f, 0x1p60 + 0x1p37);
}

Test(elem, floats_saturate_and_integers_wrap) {
    cr_assert_eq(scalar_convert((Scalar){.f = 1e20}, ELEM_F32, ELEM_I64).i, INT64_MAX);
    cr_assert_eq(scalar_convert((Scalar){.f = 1e20}, ELEM_F32, ELEM_U64).u, UINT64_MAX);
    cr_assert_eq(scalar_convert((Scalar){.f = -200.5}, ELEM_F32, ELEM_I8).i, -128);
    cr_assert_eq(scalar_convert((Scalar){.f = -2.9}, ELEM_F32, ELEM_I8).i, -2);
    cr_assert_eq(scalar_convert((Scalar){.f = -1}, ELEM_F32, ELEM_U8).u, 0);
    cr_assert_eq(scalar_convert((Scalar){.f = NAN}, ELEM_F32, ELEM_I32).i, 0);
    cr_assert_eq(scalar_convert((Scalar){.i = 200}, ELEM_I32, ELEM_I8).i, -56);
    cr_assert_eq(scalar_convert((Scalar){.i = 256}, ELEM_I32, ELEM_BOOL).u, 1);
}
