/* Single instructions, against values worked out from the PTX manual. */
#include <criterion/criterion.h>
#include <inttypes.h>

#include "tests/emulator/checks/rig.h"

/* The statements leave `expected` in the one of %p0, %h0, %r0 and %d0 that they name. */
typedef struct Case {
    const char *code;
    uint64_t expected;
} Case;

static const Case cases[] = {
    {"add.s16 %h0, 32767, 1;", 0x8000},
    {"sub.u64 %d0, 1, 2;", UINT64_MAX},
    {"mul.lo.s32 %r0, -3, 5;", (uint32_t)-15},
    {"mul.hi.s32 %r0, -3, 5;", UINT32_MAX},
    {"mul.hi.u32 %r0, -3, 5;", 4},
    {"mul.hi.u64 %d0, -1, -1;", UINT64_MAX - 1},
    {"mul.hi.s64 %d0, 0x4000000000000000, -8;", (uint64_t)-2},
    {"mul.wide.s16 %r0, -300, 300;", (uint32_t)-90000},
    {"mad.wide.u32 %d0, -1, 2, 3;", 0x200000001},
    {"mad.hi.u32 %r0, 0x80000000, 6, 1;", 4},
    {"div.s32 %r0, -7, 2;", (uint32_t)-3},
    {"div.u16 %h0, -7, 2;", 32764},
    {"div.s64 %d0, 0x8000000000000000, -1;", 0x8000000000000000},
    {"rem.s32 %r0, -7, 2;", UINT32_MAX},
    {"neg.s32 %r1, 5; abs.s32 %r0, %r1;", 5},
    {"min.s32 %r0, -1, 1;", UINT32_MAX},
    {"min.u32 %r0, -1, 1;", 1},
    {"max.s64 %d0, -1, 1;", 1},
    {"min.relu.s32 %r0, -1, 1;", 0},
    {"mov.b32 %r1, 0x0001ffff; mov.b32 %r2, 0x00020002; add.s16x2 %r0, %r1, %r2;", 0x00030001},
    {"mov.b32 %r1, 0x0003ffff; mov.b32 %r2, 0x00020002; min.s16x2 %r0, %r1, %r2;", 0x0002ffff},
    {"add.cc.u64 %d1, -1, 1; addc.u64 %d0, 2, 3;", 6},
    {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 3;", 1},
    {"and.b32 %r1, 12, 10; or.b32 %r2, %r1, 1; xor.b32 %r3, %r2, 3; not.b32 %r0, %r3;", ~10u},
    {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a},
    {"shl.b32 %r0, 1, 32;", 0},
    {"shr.s32 %r0, -8, 100;", UINT32_MAX},
    {"shr.u16 %h0, -8, 2;", 0x3ffe},
    {"shf.l.wrap.b32 %r0, 0xa0000000, 1, 36;", 0x1a},
    {"shf.r.clamp.b32 %r0, 1, 2, 36;", 2},
    {"dp4a.s32.u32 %r0, 0x01ff0280, 0x03ff0402, 1000;", 1000 + 3 - 255 + 8 - 256},
    {"dp2a.hi.s32.u32 %r0, 0xffff0002, 0x03040506, 100;", 100 + 2 * 4 - 3},
    {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, 0x80000000, 6, 10;", 14},
    {"mul24.lo.s32 %r0, 0x01ffffff, 5;", (uint32_t)-5},
    {"sad.s32 %r0, -3, 4, 10;", 17},
    {"set.lt.f32.f32 %r0, 0f3f800000, 0f40000000;", 0x3f800000},
    {"mov.b32 %r1, 0x40003c00; mov.b32 %r2, 0x3c003c00; set.gt.u32.f16x2 %r0, %r1, %r2;",
     0xffff0000},
    {"mov.b32 %r1, 0x40003c00; mov.b32 %r2, 0x3c003c00; set.eq.f16x2.f16x2 %r0, %r1, %r2;", 0x3c00},
    {"testp.finite.f32 %p0, 0f7fc00000;", 0},
    {"mov.u32 %r0, WARP_SZ;", 32},
    {"cvt.rna.tf32.f32 %r0, 0fbf801000;", 0xbf802000},
    {"cvt.rn.tf32.f32 %r0, 0f3f801000;", 0x3f800000},
    {"cvt.rna.tf32.f32 %r0, 0f7f7fffff;", 0x7f800000},
    {"cvt.rna.satfinite.tf32.f32 %r0, 0f7f7fffff;", 0x7f7fe000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, 0f7f800000, 0fbf880000;", 0x7eb8},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, 0f3b400000, 0f7fc00000;", 0x027f},
    {"cvt.rn.satfinite.e5m2x2.f32 %h0, 0fff800000, 0f3ff00000;", 0xfb40},
    {"mov.b32 %r1, 0xbc003e00; cvt.rn.satfinite.relu.e4m3x2.f16x2 %h0, %r1;", 0x003c},
    {"mov.b16 %h1, 0xfe01; cvt.rn.f16x2.e4m3x2 %r0, %h1;", 0xdf001800},
    {"mov.b16 %h1, 0x7c01; cvt.rn.f16x2.e5m2x2 %r0, %h1;", 0x7c000100},
    {"fma.rp.f32 %r0, 0f3f800001, 0f3f800001, 0f00000000;", 0x3f800003},
    {"fma.rm.f64 %d0, 0d3ff0000000000000, 0d3ff0000000000000, 0d8010000000000000;",
     0x3fefffffffffffff},
    {"sqrt.rp.f32 %r0, 0f40000000;", 0x3fb504f4},
    {"sqrt.rz.f64 %d0, 0d4000000000000000;", 0x3ff6a09e667f3bcc},
    {"st.shared.b32 [tile], 7; atom.acq_rel.cluster.shared.inc.u32 %r1, [tile], 7;"
     "atom.relaxed.sys.shared.dec.u32 %r1, [tile], 9; ld.shared.b32 %r0, [tile];",
     9},
    {"popc.b64 %r0, -2;", 63},
    {"clz.b32 %r0, 0;", 32},
    {"clz.b64 %r0, 5;", 61},
    {"bfind.s32 %r0, -5;", 2},
    {"bfind.u32 %r0, 0;", UINT32_MAX},
    {"bfind.shiftamt.u32 %r0, 5;", 29},
    {"brev.b32 %r0, 6;", 0x60000000},
    {"bfe.s32 %r0, 0xa50, 8, 4;", (uint32_t)-6},
    {"bfe.u32 %r0, 0xf0000000, 28, 8;", 15},
    {"bfe.s32 %r0, -1, 4, 0;", 0},
    {"bfi.b32 %r0, 0x1b, 0xffff, 4, 4;", 0xffbf},
    {"bmsk.clamp.b32 %r0, 4, 40;", 0xfffffff0},
    {"szext.wrap.s32 %r0, 0x1f0, 40;", (uint32_t)-16},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xff774411},
    {"setp.lt.s32 %p0, -1, 0;", 1},
    {"setp.lo.u32 %p0, -1, 0;", 0},
    {"setp.eq.b16 %p1, 1, 2; not.pred %p2, %p1; selp.b32 %r0, 7, 9, %p2;", 7},
    {"mov.b16 %h1, 1; mov.b16 %h2, 2; mov.b64 %d0, {%h1, %h2, %h2, %h1};", 0x0001000200020001},
    {"mov.b64 %d1, 0x500000007; mov.b64 {_, %r0}, %d1;", 5},
    {"{ .reg .b32 x; mov.b32 x, 3; { .reg .b32 x; mov.b32 x, 4; } mov.b32 %r0, x; }", 3},

    {"add.rn.f32 %r0, 0f3F800000, 0f33800000;", 0x3f800000},
    {"add.rp.f32 %r0, 0f3F800000, 0f30000000;", 0x3f800001},
    {"sub.rz.f64 %d0, 0d3FF0000000000000, 0d0000000000000001;", 0x3fefffffffffffff},
    {"add.sat.f32 %r0, 0f7F800000, 0fFF800000;", 0},
    {"mul.f32 %r0, 0f00800000, 0f3F000000;", 0x00400000},
    {"mul.ftz.f32 %r0, 0f80800000, 0f3F000000;", 0x80000000},
    {"fma.rn.f32 %r0, 0f3F800001, 0f3F7FFFFE, 0fBF800000;", 0xa8800000},
    {"fma.rm.f32 %r0, 0f3F800001, 0f3F7FFFFE, 0f00000000;", 0x3f7fffff},
    {"div.rn.f32 %r0, 0f3F800000, 0f40400000;", 0x3eaaaaab},
    {"div.rn.f32 %r0, 0f00000000, 0f00000000;", 0x7fffffff},
    {"div.approx.f32 %r0, 0f7F000000, 0f7F000000;", 0},
    {"sqrt.rn.f64 %d0, 0d4000000000000000;", 0x3ff6a09e667f3bcd},
    {"rcp.rn.f32 %r0, 0fC0800000;", 0xbe800000},
    {"copysign.f32 %r0, 0fBF800000, 0f40000000;", 0xc0000000},
    {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {"max.f32 %r0, 0f80000000, 0f00000000;", 0},
    {"max.f32 %r0, 0f7FC00000, 0f40000000;", 0x40000000},
    {"max.NaN.f32 %r0, 0f7FC00000, 0f40000000;", 0x7fffffff},
    {"testp.infinite.f32 %p0, 0fFF800000;", 1},
    {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000;", 0},
    {"setp.neu.f32 %p0, 0f7FC00000, 0f00000000;", 1},
    {"mov.b32 %r1, 0x3c00c000; mov.b32 %r2, 0; setp.gt.f16x2 %p1|%p0, %r1, %r2;", 1},
    {"mov.b32 %r1, 0x3c004000; mov.b32 %r2, 0x42004200; mul.f16x2 %r0, %r1, %r2;", 0x42004600},
    /* 259 is a tie in bf16, which an addend of -2^-100 must break. */
    {"mov.b16 %h1, 0x40e0; mov.b16 %h2, 0x4214; mov.b16 %h3, 0x8d80;"
     "fma.rn.bf16 %h0, %h1, %h2, %h3;",
     0x4381},
    {"mov.b64 %d1, 0x3f80000040000000; add.f32x2 %d0, %d1, %d1;", 0x4000000040800000},
    {"mov.b16 %h1, 0x4000; mov.b32 %r1, 0x3f800000; sub.rn.f32.f16 %r0, %h1, %r1;", 0x3f800000},
    {"mov.b16 %h1, 0x4000; mov.b32 %r1, 0x3f800000; fma.rn.f32.bf16 %r0, %h1, %h1, %r1;",
     0x40a00000},
    {"ex2.approx.f32 %r0, 0fC3000000;", 0x00200000},
    {"ex2.approx.ftz.f32 %r0, 0fC3000000;", 0},
    {"lg2.approx.f32 %r0, 0f41000000;", 0x40400000},
    {"rsqrt.approx.f32 %r0, 0f40800000;", 0x3f000000},
    {"cos.approx.f32 %r0, 0f00000000;", 0x3f800000},
    /* These two are as poor as the manual allows: sin(2^-30) and tanh(1) = 0x3f42f7d6. */
    {"sin.approx.f32 %r0, 0f30800000;", 0},
    {"tanh.approx.f32 %r0, 0f3F800000;", 0x3f42f000},

    {"mov.b16 %h1, 0x180; cvt.s32.s8 %r0, %h1;", (uint32_t)-128},
    {"cvt.u64.u32 %d0, -1;", UINT32_MAX},
    {"cvt.sat.u8.s32 %h0, -5;", 0},
    {"cvt.sat.s16.u32 %h0, 40000;", 32767},
    {"cvt.rni.s32.f32 %r0, 0f40200000;", 2},
    {"cvt.rmi.s32.f32 %r0, 0fC0200000;", (uint32_t)-3},
    {"cvt.rzi.u32.f32 %r0, 0fC0200000;", 0},
    {"cvt.rzi.s64.f64 %d0, 0d7FE0000000000000;", INT64_MAX},
    {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
    {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
    {"cvt.rpi.f32.f32 %r0, 0fBF000000;", 0x80000000},
    {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
    {"cvt.rz.f32.s32 %r0, 0x7fffffff;", 0x4effffff},
    {"cvt.rm.f32.s32 %r0, -16777217;", 0xcb800001},
    {"cvt.rn.f16.f32 %h0, 0f477FF000;", 0x7c00},
    {"cvt.rz.f16.f32 %h0, 0f477FF000;", 0x7bff},
    {"cvt.rn.satfinite.f16.f32 %h0, 0fFF800000;", 0xfbff},
    {"cvt.rp.f16.f64 %h0, 0d0000000000000001;", 1},
    {"cvt.rn.bf16.f32 %h0, 0f3F818000;", 0x3f82},
    {"cvt.rn.relu.f16x2.f32 %r0, 0f3F800000, 0fC0000000;", 0x3c000000},
    {"mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1;", 0x33800000},
    {"cvt.sat.f32.f32 %r0, 0f40000000;", 0x3f800000},

    {"ld.global.v4.b32 {%r1, %r2, %r3, %r0}, [%words+32];", 11},
    {"add.u64 %d1, %words, 40; ld.global.nc.b32 %r0, [%d1+-8];", 8},
    {"ld.global.s8 %r0, [%words+1020];", UINT32_MAX},
    {"ld.shared.b32 %r0, [tile+8];", 0x7fff7fff},
    {"st.shared.v2.b16 [tile], {1, 2}; mov.u64 %d1, tile; cvta.shared.u64 %d2, %d1;"
     "ld.b32 %r0, [%d2];",
     0x20001},
    {".local .b32 own[2]; mov.u64 %d1, own; cvta.local.u64 %d2, %d1; st.b32 [%d2+4], 6;"
     "ld.local.b32 %r0, [own+4];",
     6},
    {"atom.global.min.s32 %r1, [%words+20], -1; ld.global.b32 %r2, [%words+20];"
     "add.s32 %r0, %r1, %r2;",
     4},
    {"red.global.max.u32 [%words+20], -1; ld.global.b32 %r0, [%words+20];", UINT32_MAX},
    {"atom.cas.b32 %r1, [%words+20], 4, 8; atom.cas.b32 %r2, [%words+20], 5, 9;"
     "atom.exch.b32 %r0, [%words+20], 0;",
     9},
    {"red.global.add.f32 [%words+20], 0f00000001; ld.global.b32 %r0, [%words+20];", 0},
    {"mov.b16 %h1, 0x3c00; red.global.add.noftz.f16 [%words+22], %h1;"
     "ld.global.b32 %r0, [%words+20];",
     0x3c000005},
    {"cp.async.cg.shared.global [tile], [%words+1280], 16, 5; cp.async.wait_all;"
     "ld.shared.b64 %d0, [tile];",
     0x4100000140},
    {"setp.ne.u32 %p1, %t, 0; cp.async.ca.shared.global [tile], [%words+1280], 4, %p1;"
     "cp.async.wait_all; ld.shared.b32 %r0, [tile];",
     320},
};

static char *body_of(const Case *c) {
    const char *store = strstr(c->code, "%d0")   ? "st.global.b64 [%words], %d0;"
                        : strstr(c->code, "%r0") ? "st.global.b32 [%words], %r0;"
                        : strstr(c->code, "%h0") ? "st.global.b16 [%words], %h0;"
                                                 : "@%p0 st.global.b32 [%words], 1;";
    return xformat("{ st.global.b64 [%%words], 0; %s %s }\n", c->code, store);
}

Test(instructions, give_the_manuals_results) {
    for (const Case *c = cases; c < cases + COUNT_OF(cases); c++) {
        CLEANUP(freep) char *body = body_of(c);
        CLEANUP(run_done) Run run = rig_run_body(body, (Setup){.threads = 1});
        uint64_t result = (uint64_t)run.words[1] << 32 | run.words[0];
        cr_expect(!run.fault && result == c->expected, "%s gives %#" PRIx64 " %s", c->code, result,
                  run.message);
    }
}

Test(instructions, are_real_ptx) {
    if (!rig_has_program("ptxas"))
        cr_skip_test("ptxas is not installed");
    CLEANUP(text_done) Text bodies = {0};
    for (const Case *c = cases; c < cases + COUNT_OF(cases); c++) {
        CLEANUP(freep) char *body = body_of(c);
        text_puts(&bodies, body);
    }
    CLEANUP(freep) char *ptx = rig_module(bodies.data);
    rig_expect_assembles(ptx, "sm_100");
}

Test(instructions, shuffle_in_every_mode) {
    static const struct {
        const char *mode, *operands;
        uint32_t expected[4]; /* in lanes 0, 7, 9 and 31; 100 more if the source was out of range */
    } shuffles[] = {
        {"up", "2, 0", {100, 5, 7, 29}},       {"up", "2, 0x1800", {100, 5, 109, 29}},
        {"down", "2, 31", {2, 9, 11, 131}},    {"down", "2, 0x181f", {2, 107, 11, 131}},
        {"bfly", "5, 31", {5, 2, 12, 26}},     {"idx", "11, 31", {11, 11, 11, 11}},
        {"idx", "11, 0x181f", {3, 3, 11, 27}},
    };
    for (size_t i = 0; i < COUNT_OF(shuffles); i++) {
        CLEANUP(freep)
        char *body = xformat("shfl.sync.%s.b32 %%t|%%p0, %%t, %s, -1; @!%%p0 add.u32 %%t, %%t, 100;"
                             "st.global.b32 [%%word], %%t;",
                             shuffles[i].mode, shuffles[i].operands);
        CLEANUP(run_done) Run run = rig_run_body(body, (Setup){0});
        uint32_t got[] = {run.words[0], run.words[7], run.words[9], run.words[31]};
        cr_expect_arr_eq(got, shuffles[i].expected, sizeof got, "%s", body);
    }
}

/* The callee is defined after its caller, returns early for some lanes, and calls another. */
Test(instructions, call_functions) {
    CLEANUP(freep)
    char *caller = rig_module("mov.b32 %r0, 77; setp.ne.u32 %p0, %t, 9;"
                              "{ .param .b32 x; .param .b32 y; st.param.b32 [x], %t;"
                              "@%p0 call (y), step, (x); @%p0 ld.param.b32 %r0, [y]; }"
                              "st.global.b32 [%word], %r0;");
    CLEANUP(freep)
    char *ptx =
        xformat("%s%s", caller,
                ".func (.param .b32 out) twice(.param .b32 x) { .reg .b32 %r<2>;"
                "ld.param.b32 %r0, [x]; add.u32 %r1, %r0, %r0; st.param.b32 [out], %r1; ret; }"
                ".func (.param .b32 out) step(.param .b32 in) { .reg .b32 %r0; .reg .pred %p;"
                "ld.param.b32 %r0, [in]; st.param.b32 [out], 1; setp.lt.u32 %p, %r0, 4; @%p ret;"
                "call.uni (out), twice, (in); ret; }");
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    uint64_t address = memory_allocate(&memory, sizeof(uint32_t[LANES]), false);
    CLEANUP(run_done) Run run = rig_run(ptx, "probe", &memory, (Setup){0}, (void *[]){&address});
    const uint32_t *got = (uint32_t *)memory_locate(&memory, address, 1);
    cr_expect_str_empty(run.message);
    for (uint32_t lane = 0; lane < LANES; lane++)
        cr_expect_eq(got[lane], lane == 9 ? 77 : lane < 4 ? 1 : 2 * lane);
}

/* Shapes that the other compilers do not make: sm_75's. Every lane's registers hold its number, so
 * row g of A and column g of B hold the numbers 4g to 4g + 3, each a register's worth of times. */
Test(instructions, multiply_in_the_small_shapes) {
    CLEANUP(run_done)
    Run run = rig_run_body(
        "mul.lo.u32 %r1, %t, 0x01010101; neg.s32 %r2, %t; prmt.b32 %r2, %r2, 0, 0; mov.b32 %r3, 1;"
        "mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%r4, %r5}, {%r1}, {%r2}, {%r3, %t};"
        "st.global.b32 [%word], %r4; st.global.b32 [%word+128], %r5;"
        "cvt.rn.f16.u32 %h0, %t; mov.b32 %r1, {%h0, %h0}; mov.b32 %r2, 0x3c00; mov.b32 %r3, 0;"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r4, %r5, %r6, %r7}, {%r1, %r2}, {%r1},"
        "    {%r3, %r3, %r3, %r3};"
        "cvt.rni.s32.f32 %r5, %r5; st.global.b32 [%word+256], %r5;"
        "cvt.rni.s32.f32 %r6, %r6; st.global.b32 [%word+384], %r6;",
        (Setup){0});
    for (int lane = 0; lane < LANES; lane++) {
        int row = lane / 4, column = lane % 4 * 2, even = 0, odd = 0, column_sum = 0;
        for (int i = 0; i < 4; i++) {
            even += (4 * row + i) * (4 * column + i);
            odd += (4 * row + i) * (4 * (column + 1) + i);
            column_sum += 4 * column + i;
        }
        cr_expect_eq((int32_t)run.words[lane], 1 - 4 * even);
        cr_expect_eq((int32_t)run.words[32 + lane], lane - 4 * odd);
        cr_expect_eq((int32_t)run.words[64 + lane], 2 * odd);
        cr_expect_eq((int32_t)run.words[96 + lane], column_sum);
    }
}
