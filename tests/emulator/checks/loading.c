/* Modules: their variables, and what is refused. */
#include <errno.h>

#include "tests/emulator/checks/rig.h"
#include "tests/support/expect.h"

#define HEADING(version, target) ".version " #version "\n.target " #target "\n.address_size 64\n"
#define KERNEL(body) ".entry k() {\n.reg .b32 %r<4>; .reg .pred %p;\n" body "\n}"
#define ON_SM_80(body) HEADING(7.0, sm_80) KERNEL(body)

static const char variables[] = HEADING(
    7.0,
    sm_80) "/* a comment\nof two lines */\r\n"
           ".global .align 4 .b8 table[12] = {1, 0, 0, 0, 2};\n"
           ".const .align 4 .u32 skipped = 9;\n"
           ".const .align 4 .f32 scales[2] = {0f3F800000, 0f40000000};\n"
           ".shared .align 4 .b8 unused[40000];\n"
           ".shared .align 4 .b8 small[20];\n"
           ".extern .shared .align 16 .b8 rest[];\n"
           ".visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 out) .reqntid 1 {\n"
           ".reg .b32 %r<4>; .reg .b64 %d;\n"
           "ld.param.u64 %d, [out]; ld.param.u8 %r0, [a]; ld.global.b32 %r1, [table+4];\n"
           "ld.global.b32 %r2, [table+8]; ld.const.b32 %r3, [scales+4];\n"
           "st.global.v4.b32 [%d], {%r0, %r1, %r2, %r3};\n"
           "mov.u32 %r0, rest; mov.u32 %r1, small; sub.u32 %r0, %r0, %r1;\n"
           "st.shared.b32 [rest+60], %r0; st.global.b32 [%d+16], %r0;\n"
           "{ A: bra B; B: } { bra A; trap; A: }\n"
           "}";

Test(loading, lays_out_parameters_and_variables) {
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    uint32_t expected[] = {200, 2, 0, 0x40000000, 32, 0x7fff7fff};
    uint64_t out = memory_allocate(&memory, sizeof expected, false);
    CLEANUP(run_done)
    Run run = rig_run(variables, "k", &memory, (Setup){1, .shared_bytes = 64},
                      (void *[]){&(uint8_t){200}, &out});
    cr_expect_str_empty(run.message);
    cr_expect_arr_eq(memory_locate(&memory, out, sizeof expected), expected, sizeof expected);
    EXPECT_JSON(run.report, "shared_bytes", "96");
    cr_expect_eq(memory.used, sizeof expected, "the module's variables outlive it");
}

static int load(const char *ptx, Diag *diag) {
    CLEANUP(memory_done) Memory memory = {.capacity = 1024};
    CLEANUP(module_freep) Module *module = NULL;
    return module_load(ptx, 80, &memory, diag, &module);
}

Test(loading, refuses_with_the_reason) {
    static const struct {
        const char *ptx, *message;
    } cases[] = {
        {"", "expected '.version'"},
        {HEADING(8.1, sm_80), "unsupported .version 8.1; the newest is 8.0"},
        {HEADING(7.0, sm_90), "line 2: PTX 7.0 does not have the target sm_90"},
        {HEADING(7.0, sm_61), "unknown target 'sm_61'"},
        {HEADING(7.0, sm_80) ".func f() { call f; } .entry k() { call f; }", "nest too deeply"},
        {HEADING(7.0, sm_80) ".extern .func f(); .entry k() { call f; }", "'f' is not defined"},
        {HEADING(8.0, sm_90) ".entry k() { wgmma.fence.sync.aligned; }", "needs .target sm_90a"},
        {HEADING(8.0, sm_80) ".entry k() .reqnctapercluster 2 {}", "unknown directive"},
        {HEADING(7.0, sm_80) ".global .b8 big[2000];", "no memory for 'big'"},
        {HEADING(7.0, sm_80) ".const .b8 t[1] = {1, 2};", "too many values for 't'"},
        {HEADING(7.0, sm_80) ".entry k() .reqntid 32 .maxntid 32 {}", "exclude each other"},
        {HEADING(6.5, sm_75) KERNEL("cp.async.commit_group;"), "needs .target sm_80"},
        {HEADING(6.5, sm_75) KERNEL("cvt.rn.bf16.f32 %r0, %r1;"), "needs .target sm_80"},
        {HEADING(6.3, sm_75) KERNEL("ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%r1];"),
         "needs PTX 6.5"},
        {ON_SM_80("add.bf16x2 %r0, %r1, %r2;"), "needs .target sm_90"},
        {ON_SM_80("ld.shared::cta.b32 %r0, [%r1];"), "needs PTX 7.8"},
        {ON_SM_80("vadd4.u32.u32.u32 %r0, %r1, %r2, %r3;"),
         "line 6: unknown instruction 'vadd4.u32.u32.u32'"},
        {ON_SM_80("add.sat.s32 %r0, %r1, %r2;"), "unknown instruction 'add.sat.s32'"},
        {ON_SM_80("cvt.f32.s32 %r0, %r1;"), "unknown instruction 'cvt.f32.s32'"},
        {ON_SM_80("add.s32 %r0, %r1;"), "expected ',' but found ';'"},
        {ON_SM_80("add.s32 %r0, %r1, %r4;"), "unknown operand '%r4'"},
        {ON_SM_80("{ .reg .b32 x; } mov.b32 x, 1;"), "unknown operand 'x'"},
        {ON_SM_80("mov.b32 %tid.x, 1;"), "'%tid.x' cannot be written"},
        {ON_SM_80("ld.shared.v4.b32 {%r0, %r1}, [%r2];"), "has 2 registers but needs 4"},
        {ON_SM_80("@%r0 exit;"), "must be a predicate"},
        {ON_SM_80("bra away;"), "unknown label 'away'"},
        {ON_SM_80(".shared .b8 big[49153];"), "too much shared data"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(diag_done) Diag diag = {0};
        cr_expect_lt(load(cases[i].ptx, &diag), 0, "%s", cases[i].ptx);
        EXPECT_CONTAINS(diag_message(&diag), cases[i].message);
    }
}

Test(loading, refuses_a_kernel_that_is_cut_short_anywhere) {
    size_t start = strstr(variables, ".visible") - variables;
    for (size_t length = start + 1; length < strlen(variables); length++) {
        CLEANUP(diag_done) Diag diag = {0};
        CLEANUP(freep) char *part = xformat("%.*s", (int)length, variables);
        cr_expect_eq(load(part, &diag), -EBADMSG, "%s", part);
    }
}
