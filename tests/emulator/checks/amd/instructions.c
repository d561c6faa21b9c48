/* Single instructions, against values worked out from LLVM's and AMD's manuals. The conformance
 * suite covers the common arithmetic, so these are the corners and what it does not reach. */
#include "tests/emulator/checks/amd/rig.h"
#include "tests/support/expect.h"

typedef struct Example {
    const char *body; /* which defines the i32 %r */
    int lane;
    uint32_t expected;
} Example;

static void expect_examples(const Example *examples, size_t count, Setup setup) {
    for (const Example *example = examples; example < examples + count; example++) {
        CLEANUP(freep)
        char *body = xformat("%s\nstore i32 %%r, ptr addrspace(1) %%word", example->body);
        CLEANUP(run_done) Run run = rig_run_body(body, setup);
        cr_expect(run.ended && !*run.message && run.words[example->lane] == example->expected,
                  "lane %d has %#x, not %#x. %s\n%s", example->lane, run.words[example->lane],
                  example->expected, run.message, example->body);
    }
}

#define WIDEN(type, instruction) "%x = " instruction "\n%r = zext " type " %x to i32"
#define BITS(instruction) "%x = " instruction "\n%r = bitcast float %x to i32"
#define HALF(instruction) "%h = " instruction "\n" WIDEN("i16", "bitcast half %h to i16")

Test(amd_instructions, compute) {
    // clang-format off
    static const Example examples[] = {
        {WIDEN("i8", "ashr i8 -128, 3"), 0, 0xf0},
        {WIDEN("i16", "sdiv i16 -7, 2"), 0, 0xfffd},
        {"%r = srem i32 -7, %t", 4, -3},
        {WIDEN("i1", "icmp slt i8 -1, 0"), 0, 1},
        {WIDEN("i1", "fcmp ugt float 0x7FF8000000000000, 1.0"), 0, 1},
        {WIDEN("i1", "fcmp one float 0x7FF8000000000000, 1.0"), 0, 0},
        {WIDEN("i8", "call i8 @llvm.sadd.sat.i8(i8 100, i8 100)"), 0, 127},
        {WIDEN("i8", "call i8 @llvm.fshl.i8(i8 15, i8 -16, i8 11)"), 0, 0x7f},
        {WIDEN("i16", "call i16 @llvm.ctlz.i16(i16 0, i1 false)"), 0, 16},
        {"%r = call i32 @llvm.bitreverse.i32(i32 %t)", 3, 0xc0000000},
        {"%r = call i32 @llvm.scmp.i32.i32(i32 -1, i32 %t)", 3, -1},
        {"%p = call {i8, i1} @llvm.smul.with.overflow.i8(i8 16, i8 8)\n" WIDEN("i1", "extractvalue {i8, i1} %p, 1"), 0, 1},
        {"%r = call i32 @llvm.amdgcn.perm(i32 u0x80112233, i32 u0x44556677, i32 u0x0b0c0400)", 0, 0xff003377},
        {"%r = call i32 @llvm.fptosi.sat.i32.f32(float -1.0e10)", 0, 0x80000000},
        {BITS("uitofp i64 u0x8000008000000001 to float"), 0, 0x5f000001},
        {BITS("call float @llvm.minnum.f32(float 0x7FF8000000000000, float 2.0)"), 0, 0x40000000},
        {BITS("call float @llvm.maximum.f32(float -0.0, float 0.0)"), 0, 0},
        {BITS("call float @llvm.amdgcn.exp2.f32(float -130.0)"), 0, 0},
        {BITS("call float @llvm.exp2.f32(float -130.0)"), 0, 0x80000},
        {BITS("call float @llvm.amdgcn.sin.f32(float 0.25)"), 0, 0x3f800000},
        {BITS("call float @llvm.amdgcn.fmul.legacy(float -0.0, float 0x7FF0000000000000)"), 0, 0},
        {HALF("fadd half 0xH6800, 0xH3C00"), 0, 0x6800}, /* 2048 + 1 is a tie */
        {WIDEN("i1", "call i1 @llvm.is.fpclass.f16(half 0xH8001, i32 16)"), 0, 1},
        {"%r = call i32 @llvm.vector.reduce.smax.v3i32(<3 x i32> <i32 -9, i32 4, i32 2>)", 0, 4},
        {BITS("call float @llvm.vector.reduce.fmul.v2f32(float 2.0, <2 x float> <float 2.0, float 0.25>)"), 0, 0x3f800000},
        {"%r = extractelement <3 x i32> <i32 5, i32 6, i32 7>, i32 %t", 2, 7},
        {"%r = bitcast <4 x i8> <i8 1, i8 2, i8 3, i8 4> to i32", 0, 0x04030201},
        {WIDEN("i3", "bitcast <3 x i1> <i1 0, i1 1, i1 1> to i3"), 0, 6},
        {"%a = zext i32 %t to i192\n%m = mul i192 %a, -1\n%s = ashr i192 %m, 2\n%u = shl i192 %s, 70\n"
         "%v = lshr i192 %u, 66\n%r = trunc i192 %v to i32", 20, -80},
        {"%a = sext i32 -1 to i100\n%s = add i100 %a, 1\n" WIDEN("i1", "icmp slt i100 %a, %s"), 0, 1},
        {"%p = getelementptr [4 x i32], ptr addrspace(4) @squares, i32 0, i32 3\n%r = load i32, ptr addrspace(4) %p", 0, 9},
        {"%p = alloca {i8, i32}, addrspace(5)\n%f = addrspacecast ptr addrspace(5) %p to ptr\n"
         "call void @llvm.memset.p0.i32(ptr %f, i8 1, i32 8, i1 false)\n"
         "%m = getelementptr {i8, i32}, ptr addrspace(5) %p, i32 0, i32 1\n"
         "call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) %m, ptr addrspace(1) %word, i32 1, i1 false)\n"
         "%r = load i32, ptr addrspace(5) %m", 7, 0x01010107},
        {"%r = load i32, ptr addrspace(3) %cell", 0, 0x7fff7fff},
    };
    // clang-format on
    expect_examples(examples, COUNT_OF(examples), (Setup){0});
}

#define DPP(control, rest) \
    "%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 99, i32 %t, i32 " control ", " rest ")"
#define ALL "i32 15, i32 15, i1 false"
#define BPERMUTE "%r = call i32 @llvm.amdgcn.ds.bpermute(i32 160, i32 %t)"

Test(amd_instructions, look_across_lanes) {
    // clang-format off
    static const Example examples[] = {
        {DPP("u0x1b", ALL), 37, 38}, /* quad_perm:[3,2,1,0] */
        {DPP("u0x102", ALL), 3, 5},
        {DPP("u0x112", ALL), 17, 99},
        {DPP("u0x112", "i32 15, i32 15, i1 true"), 17, 0},
        {DPP("u0x123", ALL), 17, 30},
        {DPP("u0x141", "i32 13, i32 15, i1 true"), 17, 99},
        {DPP("u0x141", "i32 15, i32 14, i1 true"), 20, 19},
        {DPP("u0x143", ALL), 50, 31},
        {"%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 u0x401f)", 35, 51}, /* swap 16 */
        {"%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 u0x8055)", 35, 33},
        {BPERMUTE, 2, 40},
        {"%r = call i32 @llvm.amdgcn.permlanex16.i32(i32 0, i32 %t, i32 0, i32 u0x50, i1 0, i1 0)", 9, 21},
        {"%r = call i32 @llvm.amdgcn.permlane64.i32(i32 %t)", 40, 8},
        {"%l = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 100)\n%r = call i32 @llvm.amdgcn.mbcnt.hi(i32 5, i32 %l)", 40, 134},
        {"%c = icmp ugt i32 %t, 61\n%v = call i64 @llvm.amdgcn.ballot.i64(i1 %c)\n%s = lshr i64 %v, 32\n%r = trunc i64 %s to i32", 0, 0xc0000000},
    };
    // clang-format on
    expect_examples(examples, COUNT_OF(examples), (Setup){0});
    expect_examples(&(Example){BPERMUTE, 2, 8}, 1, (Setup){.traits.permutes_halves = true});
}

#define COUNT_LANES                                                                                \
    "%v = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n%w = call i64 @llvm.ctpop.i64(i64 %v)\n%n = " \
    "trunc i64 %w to i32\n"

Test(amd_instructions, part_and_come_together) {
    // clang-format off
    static const Example examples[] = {
        /* The phis swap, for t + 1 trips. */
        {"br label %loop\nloop:\n%i = phi i32 [0, %entry], [%j, %loop]\n"
         "%r = phi i32 [7, %entry], [%s, %loop]\n%s = phi i32 [8, %entry], [%r, %loop]\n"
         "%j = add i32 %i, 1\n%c = icmp ult i32 %i, %t\nbr i1 %c, label %loop, label %end\nend:", 5, 8},
        /* All meet after a loop, though its exit is written before its body. */
        {"br label %loop\nend:\n" COUNT_LANES "%r = add i32 %n, %i\nbr label %last\n"
         "loop:\n%i = phi i32 [0, %entry], [%j, %body]\n%c = icmp eq i32 %i, %t\nbr i1 %c, label %end, label %body\n"
         "body:\n%j = add i32 %i, 1\nbr label %loop\nlast:", 3, 67},
        /* Lanes that take the first of two ways back wait for the rest. */
        {"br label %loop\nloop:\n%i = phi i1 [0, %entry], [1, %odd], [1, %even]\n" COUNT_LANES
         "br i1 %i, label %end, label %pick\npick:\n%c = trunc i32 %t to i1\nbr i1 %c, label %odd, label %even\n"
         "odd:\nbr label %loop\neven:\nbr label %loop\nend:\n%r = add i32 %n, 0", 1, 64},
        {"%x = call i32 @least_odd(i32 %t)\n%y = call i32 @least_odd(i32 100)\n" COUNT_LANES "%s = add i32 %x, %y\n%r = add i32 %s, %n", 4, 170},
        {"switch i32 %t, label %end [i32 3, label %few i32 9, label %few i32 4, label %end]\n"
         "few:\n" COUNT_LANES "br label %end\nend:\n%r = phi i32 [%n, %few], [0, %entry], [0, %entry]", 9, 2},
    };
    // clang-format on
    expect_examples(examples, COUNT_OF(examples), (Setup){0});
}

#define FIRST_SUM(intrinsic, type, a, b)                                                    \
    "%d = call <4 x float> @llvm.amdgcn.mfma.f32." intrinsic "(" type " " a ", " type " " b \
    ", <4 x float> zeroinitializer, i32 0, i32 0, i32 0)\n" BITS(                           \
        "extractelement <4 x float> %d, i32 0")

/* Each of the four groups of lanes adds the same product. */
Test(amd_instructions, read_narrow_factors) {
    // clang-format off
    static const Example ocp[] = {
        {FIRST_SUM("16x16x32.fp8.bf8", "i64", "u0x7e", "u0x3c"), 0, 0x44e00000}, /* 448 x 1 */
        {FIRST_SUM("16x16x32.bf8.fp8", "i64", "u0xfc", "u0x01"), 0, 0xff800000}, /* -infinity */
        {FIRST_SUM("16x16x8.xf32", "<2 x float>", "<float 4095.0, float 0.0>", "<float 0.25, float 0.0>"), 0, 0x457fe000},
    };
    static const Example fnuz[] = {
        {FIRST_SUM("16x16x32.fp8.bf8", "i64", "u0x7f", "u0x40"), 0, 0x44700000}, /* 240 x 1 */
    };
    // clang-format on
    expect_examples(ocp, COUNT_OF(ocp), (Setup){0});
    expect_examples(fnuz, COUNT_OF(fnuz), (Setup){.traits.has_fnuz_floats = true});
}

Test(amd_instructions, that_are_not_emulated_are_named) {
    static const char *const cases[][2] = {
        {"%r = call i64 @llvm.amdgcn.s.memtime()",
         "line 5: what it calls is not emulated: %r = call i64 @llvm.amdgcn.s.memtime"},
        {"call void asm \"s_nop 0\", \"\"()", "s_nop"},
        {"call void @probe(ptr addrspace(1) %word)", "recursion"},
        {"%a = zext i32 %t to i128\n%q = udiv i128 %a, 3", "udiv i128"},
        {"%d = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 0.0, float 0.0, <4 x float> "
         "undef, i32 0, i32 0, i32 0)",
         "shape"},
        {"%d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 0.0, float 0.0, <4 x float> "
         "undef, i32 1, i32 0, i32 0)",
         "modifiers"},
        {"%c = trunc i32 %t to i1\nbr i1 %c, label %x, label %y\nx:\nbr label %y\ny:\nbr i1 %c, "
         "label %x, label %z\nz:",
         "two ways in"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(run_done) Run run = rig_run_body(cases[i][0], (Setup){0});
        cr_expect(run.refused);
        EXPECT_CONTAINS(run.message, cases[i][1]);
    }
}
