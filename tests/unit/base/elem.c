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

static double from_bits(uint32_t bits, ElemType type) {
    return scalar_load(&bits, 0, type).f;
}

Test(elem, narrow_floats_have_their_standard_encodings) {
    cr_assert_eq(from_bits(0x7e, ELEM_F8E4M3), 448);
    cr_assert_eq(from_bits(0x81, ELEM_F8E4M3), -0x1p-9);
    cr_assert_eq(from_bits(0x38, ELEM_F8E4M3), 1);
    cr_assert(isnan(from_bits(0xff, ELEM_F8E4M3)));
    cr_assert_eq(to_float(464, ELEM_F8E4M3), 448);
    cr_assert(isnan(to_float(464.1, ELEM_F8E4M3)));
    cr_assert_eq(from_bits(0x7b, ELEM_F8E5M2), 57344);
    cr_assert_eq(from_bits(0x01, ELEM_F8E5M2), 0x1p-16);
    cr_assert_eq(to_float(61440, ELEM_F8E5M2), INFINITY);
    cr_assert_eq(from_bits(0x3f803fff, ELEM_TF32), 1 + 0x1p-10);
    cr_assert_eq(to_float(1 + 0x3p-11, ELEM_TF32), 1 + 0x1p-9);
}

static double rounded(double value, ElemType to, Rounding rounding, bool saturate) {
    return scalar_round((Scalar){.f = value}, ELEM_F64, to, rounding, saturate).f;
}

/* Between each two neighbours of a type: a quarter of the way, half, and three quarters. */
Test(elem, each_rounding_picks_its_neighbour) {
    static const ElemType types[] = {ELEM_F8E4M3, ELEM_F8E5M2, ELEM_F16};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        ElemType type = types[i];
        for (uint32_t bits = 0; from_bits(bits, type) < elem_greatest(type); bits++) {
            double low = from_bits(bits, type), high = from_bits(bits + 1, type);
            for (int quarter = 1; quarter < 4; quarter++) {
                bool rises[] = {[ROUNDING_RINT] = quarter + bits % 2 > 2,
                                [ROUNDING_CEIL] = true,
                                [ROUNDING_AWAY] = quarter > 1,
                                [ROUNDING_ODD] = bits % 2 == 0};
                double x = low + (high - low) * quarter / 4;
                for (Rounding r = 0; r < ROUNDING_COUNT; r++) {
                    Rounding mirror = r == ROUNDING_FLOOR  ? ROUNDING_CEIL
                                      : r == ROUNDING_CEIL ? ROUNDING_FLOOR
                                                           : r;
                    double wanted = rises[r] ? high : low;
                    if (rounded(x, type, r, false) != wanted ||
                        rounded(-x, type, mirror, false) != -wanted ||
                        rounded(low, type, r, false) != low)
                        cr_assert_fail("%s of %a in %s", rounding_names[r], x, elem_name(type));
                }
            }
        }
    }
}

Test(elem, overflow_follows_the_direction_or_saturates) {
    cr_assert_eq(rounded(1e9, ELEM_F16, ROUNDING_TRUNC, false), 65504);
    cr_assert_eq(rounded(-1e9, ELEM_F16, ROUNDING_CEIL, false), -65504);
    cr_assert_eq(rounded(-65505, ELEM_F16, ROUNDING_FLOOR, false), -INFINITY);
    cr_assert_eq(rounded(INFINITY, ELEM_F16, ROUNDING_TRUNC, false), INFINITY);
    cr_assert_eq(rounded(-INFINITY, ELEM_F8E4M3, ROUNDING_RINT, true), -448);
    cr_assert(isnan(rounded(NAN, ELEM_F8E5M2, ROUNDING_RINT, true)));
}
