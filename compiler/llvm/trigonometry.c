/* sin, cos and tan. All write |x| as n pi/2 + r, and take the sine or the cosine of r by n. */
#include <math.h>

#include "compiler/llvm/flow.h"
#include "compiler/llvm/maths.h"

/* Up to here three parts of pi/2 reduce an argument well enough. */
#define QUICK_LIMIT 0x1p20

typedef struct Constants {
    double half_pi[3];
    Polynomial sin; /* sin r = r + r^3 P(r^2) */
    Polynomial cos; /* cos r = 1 + r^2 P(r^2) */
} Constants;

/* For |r| <= pi/4 + 0.05, since n may be one off near the limit. Errors: 2^-27.1 and 2^-28.0. */
static const Constants for_f32 = {
    .half_pi = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .sin = {3, {-0x1.55553ep-3, 0x1.110478p-7, -0x1.985e5cp-13}},
    .cos = {4, {-0x1p-1, 0x1.555532p-5, -0x1.6c03b6p-10, 0x1.9827c8p-16}},
};

/* For |r| <= pi/4 + 0.001. Errors: 2^-56.9 and 2^-58.4. The first two parts of pi/2 have 33 bits,
 * so that their products with n are exact even without fusing. */
static const Constants for_f64 = {
    .half_pi = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69},
    .sin = {6,
            {-0x1.5555555555548p-3, 0x1.111111110f77dp-7, -0x1.a01a019bf3217p-13,
             0x1.71de355e22a4dp-19, -0x1.ae5e52bed3812p-26, 0x1.5d8d7c932c3dbp-33}},
    .cos = {7,
            {-0x1p-1, 0x1.5555555555539p-5, -0x1.6c16c16c13b05p-10, 0x1.a01a019b20795p-16,
             -0x1.27e4f722ef3dfp-22, 0x1.1ee9675478c3ep-29, -0x1.8f728d9453549p-37}},
};

/* floor(2^1216 / pi), least significant word first. */
enum { INVERSE_PI_BITS = 1216 };
static const uint64_t inverse_pi[] = {
    0x2b0198237e3db5d5, 0x35fdafd88fc6ae84, 0x9e839cfbc5294975, 0xba93dd63f5f2f8bd,
    0xa7a31fb34f2ff516, 0xb69b3f6793e584db, 0xf79788c5ad05368f, 0x8ffc4bffef02cc07,
    0x4e422fc5defc941d, 0x9cc8eb1cc1a99cfa, 0x74ce38135a2fbf20, 0x74411afa975da242,
    0x7f0ef58e5894d39f, 0x0324977504e8c90e, 0xdb92371d2126e970, 0xff28b1d5ef5de2b0,
    0x6db14acc9e21c820, 0xfe13abe8fa9a6ee0, 0x517cc1b727220a94, 0x0000000000000000,
};
/* pi/2 * 2^63. */
static const uint64_t half_pi_fixed = 0xc90fdaa22168c235;

/* n pi/2 + r. Only the low two bits of the integer n mean anything. */
typedef struct Angle {
    LLVMValueRef n, r;
} Angle;

static const Constants *constants(const Floats *f) {
    return f->elem == ELEM_F32 ? &for_f32 : &for_f64;
}

static LLVMValueRef resize_float(const Floats *to, LLVMValueRef x) {
    return LLVMBuildFPCast(to->builder, x, emit_type(to->e, to->elem, to->lanes), "");
}

static Angle reduce_quickly(const Floats *f, LLVMValueRef x) {
    Rounded n = f_round_product(f, x, M_2_PI, 0);
    if (f->fused || f->elem == ELEM_F64)
        return (Angle){n.bits, f_reduce(f, x, n.value, constants(f)->half_pi, 3)};
    /* An f32 has no room for an exact product with n. */
    Floats wide = floats_of(f->e, ELEM_F64, f->lanes);
    x = resize_float(&wide, x);
    x = f_reduce(&wide, x, resize_float(&wide, n.value), for_f64.half_pi, 3);
    return (Angle){n.bits, resize_float(f, x)};
}

static LLVMValueRef resize_int(Emitter *e, LLVMValueRef x, int bits) {
    return LLVMBuildIntCast2(e->builder, x, LLVMIntTypeInContext(e->context, bits), false, "");
}

static LLVMValueRef int_op(Emitter *e, LLVMValueRef x, LLVMOpcode op, uint64_t value) {
    return LLVMBuildBinOp(e->builder, op, x, LLVMConstInt(LLVMTypeOf(x), value, false), "");
}

static LLVMValueRef inverse_pi_table(Emitter *e) {
    LLVMValueRef table = LLVMGetNamedGlobal(e->module, "inverse.pi");
    if (table)
        return table;
    LLVMValueRef words[COUNT_OF(inverse_pi)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = LLVMConstInt(e->i64, inverse_pi[i], false);
    LLVMValueRef contents = LLVMConstArray2(e->i64, words, COUNT_OF(words));
    table = LLVMAddGlobal(e->module, LLVMTypeOf(contents), "inverse.pi");
    LLVMSetInitializer(table, contents);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
    return table;
}

/* x / (pi/2) modulo 4, as an i192 with 190 bits after the point, for an f64 of at least 2^20.
 * This is Payne and Hanek's method: the bits of 1/pi before those taken here would only add
 * multiples of 4, and those after them are too small to matter. */
static LLVMValueRef count_quarter_turns(const Floats *f, LLVMValueRef x) {
    Emitter *e = f->e;
    int64_t leading_one = (int64_t)1 << f->fraction_bits;
    LLVMValueRef bits = bits_of(f, x);
    LLVMValueRef significand = bits_op(f, bits, LLVMAnd, leading_one - 1);
    significand = resize_int(e, bits_op(f, significand, LLVMOr, leading_one), 192);

    LLVMValueRef exponent = bits_op(f, bits, LLVMLShr, f->fraction_bits);
    LLVMValueRef origin = bits_const(f, INVERSE_PI_BITS - 191 + f->bias + f->fraction_bits);
    LLVMValueRef first_bit = LLVMBuildSub(e->builder, origin, exponent, "");
    LLVMValueRef word = bits_op(f, first_bit, LLVMLShr, 6);
    LLVMValueRef at = LLVMBuildGEP2(e->builder, e->i64, inverse_pi_table(e), &word, 1, "");
    LLVMValueRef window = LLVMBuildLoad2(e->builder, LLVMIntTypeInContext(e->context, 256), at, "");
    LLVMSetAlignment(window, 8);
    LLVMValueRef skipped = resize_int(e, bits_op(f, first_bit, LLVMAnd, 63), 256);
    window = resize_int(e, LLVMBuildLShr(e->builder, window, skipped, ""), 192);
    return LLVMBuildMul(e->builder, significand, window, "");
}

/* pi/2 times a signed i128 with all of its bits after the point, as an f64. No f64 lies so near a
 * multiple of pi/2 that the upper half of the i128 is 0. */
static LLVMValueRef to_radians(const Floats *f, LLVMValueRef fraction) {
    Emitter *e = f->e;
    LLVMValueRef sign = int_op(e, fraction, LLVMAShr, 127);
    LLVMValueRef size = LLVMBuildXor(e->builder, fraction, sign, "");
    LLVMValueRef args[] = {resize_int(e, int_op(e, size, LLVMLShr, 64), 64), LLVMConstNull(e->i1)};
    LLVMValueRef zeros = emit_intrinsic(e, "llvm.ctlz", &e->i64, 1, args, 2);
    size = LLVMBuildShl(e->builder, size, resize_int(e, zeros, 128), "");
    size = int_op(e, int_op(e, size, LLVMLShr, 64), LLVMMul, half_pi_fixed);
    size = resize_int(e, int_op(e, size, LLVMLShr, 65), 64);

    LLVMValueRef r = LLVMBuildSIToFP(e->builder, size, emit_type(e, ELEM_F64, 1), "");
    LLVMValueRef exponent = LLVMBuildSub(e->builder, bits_const(f, f->bias - 62), zeros, "");
    r = f_mul(f, r, bits_to_power(f, exponent));
    return f_flip_sign(f, r, resize_int(e, sign, 64));
}

/* For one lane of at least QUICK_LIMIT. An infinity gives NaN. */
static Angle reduce_slowly(const Floats *lane, LLVMValueRef x) {
    Emitter *e = lane->e;
    Floats wide = floats_of(e, ELEM_F64, 1);
    LLVMValueRef turns = count_quarter_turns(&wide, resize_float(&wide, x));
    LLVMValueRef halves = resize_int(e, int_op(e, turns, LLVMLShr, 189), lane->width);
    LLVMValueRef n = int_op(e, int_op(e, halves, LLVMAdd, 1), LLVMLShr, 1);
    LLVMValueRef r = to_radians(&wide, resize_int(e, int_op(e, turns, LLVMLShr, 62), 128));
    r = resize_float(lane, r);
    return (Angle){n, f_add(lane, r, f_sub(lane, x, x))};
}

static LLVMValueRef get_lane(const Floats *f, LLVMValueRef x, LLVMValueRef index) {
    return f->lanes == 1 ? x : LLVMBuildExtractElement(f->builder, x, index, "");
}

static LLVMValueRef set_lane(const Floats *f, LLVMValueRef x, LLVMValueRef index, LLVMValueRef y) {
    return f->lanes == 1 ? y : LLVMBuildInsertElement(f->builder, x, y, index, "");
}

static LLVMValueRef begin_phi(const Floats *f, LLVMValueRef first, LLVMBasicBlockRef from) {
    LLVMValueRef phi = LLVMBuildPhi(f->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(phi, &first, &from, 1);
    return phi;
}

/* Reduces x >= 0. If any lane is large, a loop goes over the lanes and replaces the large ones. */
static Angle reduce(const Floats *f, LLVMValueRef x) {
    Emitter *e = f->e;
    Angle quick = reduce_quickly(f, x);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder);
    LLVMValueRef function = LLVMGetBasicBlockParent(before);
    LLVMBasicBlockRef slow = LLVMAppendBasicBlockInContext(e->context, function, "large.angle");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(e->context, function, "reduced");
    emit_branch_if_any(e, f_is(f, x, LLVMRealOGT, QUICK_LIMIT), slow, done);

    LLVMPositionBuilderAtEnd(e->builder, slow);
    LLVMValueRef index = begin_phi(f, emit_i32(e, 0), before);
    Angle so_far = {begin_phi(f, quick.n, before), NULL};
    so_far.r = begin_phi(f, quick.r, before);
    Floats lane = floats_of(e, f->elem, 1);
    LLVMValueRef one = LLVMBuildFreeze(e->builder, get_lane(f, x, index), "");
    LLVMValueRef large = f_is(&lane, one, LLVMRealOGT, QUICK_LIMIT);
    Angle exact = reduce_slowly(&lane, f_select(&lane, large, one, f_const(&lane, QUICK_LIMIT)));
    Angle next = {f_select(f, large, set_lane(f, so_far.n, index, exact.n), so_far.n), NULL};
    next.r = f_select(f, large, set_lane(f, so_far.r, index, exact.r), so_far.r);
    LLVMValueRef next_index = int_op(e, index, LLVMAdd, 1);
    LLVMAddIncoming(index, &next_index, &slow, 1);
    LLVMAddIncoming(so_far.n, &next.n, &slow, 1);
    LLVMAddIncoming(so_far.r, &next.r, &slow, 1);
    LLVMValueRef more =
        LLVMBuildICmp(e->builder, LLVMIntULT, next_index, emit_i32(e, f->lanes), "");
    LLVMBuildCondBr(e->builder, more, slow, done);

    LLVMPositionBuilderAtEnd(e->builder, done);
    Angle angle = {begin_phi(f, quick.n, before), NULL};
    angle.r = begin_phi(f, quick.r, before);
    LLVMAddIncoming(angle.n, &next.n, &slow, 1);
    LLVMAddIncoming(angle.r, &next.r, &slow, 1);
    return angle;
}

static LLVMValueRef is_odd(const Floats *f, Angle angle) {
    return LLVMBuildIsNotNull(f->builder, bits_op(f, angle.n, LLVMAnd, 1), "");
}

static LLVMValueRef sine(const Floats *f, Angle angle) {
    const Constants *c = constants(f);
    LLVMValueRef z = f_mul(f, angle.r, angle.r);
    LLVMValueRef sin_r = f_mul_add(f, f_mul(f, z, angle.r), f_polynomial(f, &c->sin, z), angle.r);
    LLVMValueRef cos_r = f_mul_add(f, z, f_polynomial(f, &c->cos, z), f_const(f, 1));
    LLVMValueRef y = f_select(f, is_odd(f, angle), cos_r, sin_r);
    return f_flip_sign(f, y, bits_op(f, angle.n, LLVMShl, f->width - 2));
}

LLVMValueRef maths_sin(const Floats *f, LLVMValueRef x) {
    LLVMValueRef y = sine(f, reduce(f, f_abs(f, x)));
    return f_flip_sign(f, y, bits_of(f, x));
}

LLVMValueRef maths_cos(const Floats *f, LLVMValueRef x) {
    Angle angle = reduce(f, f_abs(f, x));
    angle.n = bits_op(f, angle.n, LLVMAdd, 1);
    return sine(f, angle);
}

/* tan r = r + (sin r - r cos r) / cos r, so the rounding of the quotient touches only a correction.
 * An odd n takes -1 / tan r. */
LLVMValueRef maths_tan(const Floats *f, LLVMValueRef x) {
    const Constants *c = constants(f);
    Angle angle = reduce(f, f_abs(f, x));
    LLVMValueRef z = f_mul(f, angle.r, angle.r), cos_part = f_polynomial(f, &c->cos, z);
    LLVMValueRef gap = f_mul(f, z, f_sub(f, f_polynomial(f, &c->sin, z), cos_part));
    LLVMValueRef correction = f_div(f, gap, f_mul_add(f, z, cos_part, f_const(f, 1)));
    LLVMValueRef y = f_mul_add(f, angle.r, correction, angle.r);
    y = f_select(f, is_odd(f, angle), f_div(f, f_const(f, -1), y), y);
    return f_flip_sign(f, y, bits_of(f, x));
}
