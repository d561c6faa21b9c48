/* What the emulator must catch, and the lawful neighbours that it must let pass. */
#include "tests/emulator/checks/rig.h"
#include "tests/support/expect.h"

enum { SEEDS = 6 };

#define WRITE_OWN "st.shared.b32 [%cell], %t;\n"
#define READ_LANE "xor.b32 %r0, %cell, 4; ld.shared.b32 %r1, [%r0];\n"
#define READ_WARP "xor.b32 %r0, %cell, 128; ld.shared.b32 %r1, [%r0];\n"
#define READ_FAR_WARP "xor.b32 %r0, %cell, 256; ld.shared.b32 %r1, [%r0];\n"
#define BARRIER "bar.sync 0;\n"
#define PAIR_BARRIER "shr.u32 %r2, %t, 6; add.u32 %r2, %r2, 1; bar.sync %r2, 64;\n"
#define HALF_WARP_BARRIER "and.b32 %r2, %t, 16; shl.b32 %r2, 0xffff, %r2; bar.warp.sync %r2;\n"
#define COPY_OWN "cp.async.ca.shared.global [%cell], [%word], 4; cp.async.commit_group;\n"
#define COPY_MORE "cp.async.ca.shared.global [%cell+512], [%word], 4; cp.async.commit_group;\n"
#define IF_BELOW(limit) "setp.lt.u32 %p0, %t, " #limit "; "

/* Each runs on 128 threads. */
static const struct {
    const char *body;
    Fault fault;
    const char *message;
} cases[] = {
    {WRITE_OWN BARRIER READ_WARP BARRIER WRITE_OWN},
    {WRITE_OWN READ_WARP, FAULT_RACE, "with no barrier between"},
    {WRITE_OWN BARRIER READ_WARP WRITE_OWN, FAULT_RACE, "with no barrier between"},
    {"st.shared.b32 [tile], %t;", FAULT_RACE, "wrote at line 11"},
    {"st.shared.b32 [tile], 7; ld.shared.b32 %r0, [tile];"},
    {"mov.u32 %r0, tile; add.u32 %r0, %r0, %t; st.shared.b8 [%r0], %t; ld.shared.b8 %r1, [%r0];"},
    {"mov.u32 %r0, tile; add.u32 %r0, %r0, %t; st.shared.b8 [%r0], %t; ld.shared.b32 %r1, [%cell];",
     FAULT_RACE, "race"},
    {"ld.shared.b32 %r0, [tile]; mov.b32 %r1, %r0; atom.shared.cas.b32 %r2, [tile], %r1, %t;"},
    {"ld.shared.b32 %r0, [tile]; atom.shared.cas.b32 %r2, [tile], %t, %r0;", FAULT_RACE, "race"},
    {"ld.shared.b32 %r0, [tile]; setp.lt.u32 %p0, %t, %r0; @%p0 red.shared.min.u32 [tile], %t;"},
    {"red.shared.min.u32 [tile], %t; ld.shared.b32 %r0, [tile];", FAULT_RACE, "race"},

    /* The lanes of a warp. */
    {WRITE_OWN READ_LANE, FAULT_RACE, "wrote at line 11"},
    {WRITE_OWN "shfl.sync.bfly.b32 %r3, %t, 1, 31, -1;" READ_LANE, FAULT_RACE, "race"},
    {WRITE_OWN "bar.warp.sync -1;" READ_LANE},
    {WRITE_OWN "bar.warp.sync -1;" READ_WARP, FAULT_RACE, "race"},
    {WRITE_OWN HALF_WARP_BARRIER READ_LANE},
    {WRITE_OWN HALF_WARP_BARRIER "xor.b32 %r0, %cell, 64; ld.shared.b32 %r1, [%r0];", FAULT_RACE,
     "race"},
    {WRITE_OWN IF_BELOW(
        1) "@%p0 bra A; bar.warp.sync -1; bra B; A: bar.warp.sync -1; B:" READ_LANE},
    {"bar.warp.sync 1;", FAULT_ILLEGAL, "lane 1 is not in its own member mask"},

    /* Barriers for some of the warps. */
    {WRITE_OWN PAIR_BARRIER READ_WARP PAIR_BARRIER WRITE_OWN},
    {WRITE_OWN PAIR_BARRIER READ_FAR_WARP, FAULT_RACE, "race"},
    {WRITE_OWN PAIR_BARRIER "bfe.u32 %r2, %t, 5, 1; add.u32 %r2, %r2, 3; bar.sync %r2, 64;"
                            "xor.b32 %r0, %cell, 384; ld.shared.b32 %r1, [%r0];"},
    {WRITE_OWN IF_BELOW(40) "@!%p0 exit;" BARRIER READ_FAR_WARP},
    {IF_BELOW(64) "@!%p0 exit; bar.sync 0, 96;", FAULT_DIVERGENCE, "others that never come"},
    {IF_BELOW(64) "@%p0 bar.sync 0;\n" BARRIER, FAULT_DIVERGENCE, "divergent barrier: warp"},
    {IF_BELOW(8) "@%p0 bar.sync 0;\n" BARRIER, FAULT_DIVERGENCE, "waits here for thread"},
    {WRITE_OWN IF_BELOW(8) "@%p0 barrier.sync 0;\n@!%p0 barrier.sync 0;" READ_WARP},
    {"bar.sync 0, 48;", FAULT_ILLEGAL, "whole warps"},
    {"bar.sync 16;", FAULT_ILLEGAL, "no barrier 16"},
    {IF_BELOW(8) "@%p0 exit; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile];",
     FAULT_DIVERGENCE, "all 32 lanes"},

    /* Global memory. */
    {"st.global.b32 [%word], 0; ld.global.b32 %r0, [%word+128];", FAULT_RACE, "global address"},
    {"st.global.b32 [%word], 0;" BARRIER "ld.global.b32 %r0, [%word+128];"},
    {"st.global.b32 [%word], 0;" BARRIER "ld.global.nc.b32 %r0, [%word];", FAULT_RACE, "read-only"},
    {"red.global.add.u32 [%words], 1; ld.volatile.global.b32 %r0, [%words];"},
    {"red.global.add.u32 [%words], 1; ld.global.b32 %r0, [%words];", FAULT_RACE, "race"},

    /* Asynchronous copies. */
    {COPY_OWN "cp.async.wait_group 0; ld.shared.b32 %r0, [%cell];" BARRIER READ_WARP},
    {COPY_OWN BARRIER READ_WARP, FAULT_RACE,
     "before the wait for the asynchronous copy of line 11"},
    {COPY_OWN BARRIER "cp.async.wait_group 0;" READ_LANE, FAULT_RACE, "race"},
    {COPY_OWN COPY_MORE "cp.async.wait_group 1; ld.shared.b32 %r0, [%cell];"},
    {COPY_OWN COPY_MORE "cp.async.wait_group 1; ld.shared.b32 %r0, [%cell+512];", FAULT_RACE,
     "copy of line 12"},
    {"cp.async.ca.shared.global [%cell], [%word], 4; cp.async.wait_group 0;"
     "ld.shared.b32 %r0, [%cell];",
     FAULT_RACE, "before the wait"},
    {READ_WARP COPY_OWN BARRIER, FAULT_RACE, "race"},
    {"cp.async.ca.shared.global [%cell], [%word+100000], 4, 0; cp.async.wait_all;"},
    {"cp.async.cg.shared.global [%cell], [%word], 4;", FAULT_ILLEGAL, "cannot copy"},

    /* Addresses. */
    {"ld.global.b32 %r0, [%words+8188];"},
    {"ld.global.b8 %r0, [%words+8192];", FAULT_STRAY, "8192 bytes into an allocation of 8192"},
    {"st.global.b32 [%words+-4], 0;", FAULT_STRAY, "before every allocation: st.global.b32"},
    {"ld.shared.b32 %r0, [tile+4096];", FAULT_STRAY, "the block has 4096 bytes"},
    {"ld.shared.b32 %r0, [0];", FAULT_STRAY, "shared address 0"},
    {".local .b32 own; st.local.b32 [own+4], 0;", FAULT_STRAY, "local space"},
    {"ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%words+8];", FAULT_MISALIGNED, "16 bytes"},
    {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile+8];", FAULT_MISALIGNED, "16 bytes"},
    {"wmma.load.a.sync.aligned.row.m16n16k16.global.bf16 {%r0, %r1, %r2, %r3}, [%words], 20;",
     FAULT_MISALIGNED, "stride of 20"},
    {IF_BELOW(127) "@!%p0 trap;", FAULT_ILLEGAL, "thread 127 traps"},
};

Test(faults, are_caught_in_any_order_of_warps) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            CLEANUP(run_done) Run run = rig_run_body(cases[i].body, (Setup){128, .seed = seed});
            cr_expect(run.ended && run.fault == cases[i].fault &&
                          strstr(run.message, cases[i].message ?: ""),
                      "%s\ngives: %s", cases[i].body, run.message);
        }
    }
}

Test(faults, of_one_block_do_not_linger_into_the_next) {
    CLEANUP(run_done)
    Run run = rig_run_body(
        "ld.shared.b32 %r3, [%cell]; red.global.and.b32 [%words+8188], %r3;" WRITE_OWN
            BARRIER READ_WARP "cp.async.ca.shared.global [%cell+2048], [%word+4096], 4;",
        (Setup){128, .blocks = 5});
    cr_expect_str_empty(run.message);
    cr_expect_eq(run.words[RIG_WORDS - 1], RIG_WORDS - 1, "shared memory is not poisoned afresh");
}

static void expect_waste(const char *access, int step, const char *counter, int expected) {
    CLEANUP(freep)
    char *body = xformat("mov.u32 %%r0, tile; mad.lo.u32 %%r0, %%t, %d, %%r0;"
                         "mad.wide.u32 %%d0, %%t, %d, %%words; %s;",
                         step, step, access);
    CLEANUP(run_done) Run run = rig_run_body(body, (Setup){0});
    int counted = json_integer_value(json_object_get(json_at(run.report, "total"), counter));
    cr_expect(!run.fault && counted == expected, "%s, %d apart: %d %s", access, step, counted,
              run.message);
}

Test(waste, counts_bank_conflicts) {
    const char *word = "ld.shared.b32 %r1, [%r0]", *counter = "bank_conflicts";
    const char *wide = "st.shared.v4.b32 [%r0], {0, 0, 0, 0}";
    const char *matrix = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r1, %r2}, [%r0]";
    expect_waste(word, 0, counter, 0);
    expect_waste(word, 4, counter, 0);
    expect_waste(word, 8, counter, 1);
    expect_waste(word, 12, counter, 0);
    expect_waste(word, 128, counter, 31);
    expect_waste("ld.shared.b16 %h0, [%r0]", 2, counter, 0);
    expect_waste("ld.shared.b64 %d1, [%r0]", 8, counter, 0);
    expect_waste(wide, 16, counter, 0);
    expect_waste(wide, 32, counter, 4);
    expect_waste(matrix, 128, counter, 14);
    expect_waste(matrix, 144, counter, 0);
}

Test(waste, counts_uncoalesced_accesses) {
    const char *word = "ld.global.b32 %r1, [%d0]", *counter = "uncoalesced_loads";
    expect_waste(word, 0, counter, 0);
    expect_waste(word, 4, counter, 0);
    expect_waste(word, 8, counter, 4);
    expect_waste(word, 128, counter, 28);
    expect_waste("ld.global.b32 %r1, [%d0+4]", 4, counter, 1);
    expect_waste("ld.global.v2.b64 {%d1, %d2}, [%d0]", 16, counter, 0);
    expect_waste("st.global.b32 [%d0], 0", 8, counter, 0);
    expect_waste("st.global.b32 [%d0], 0", 8, "uncoalesced_stores", 4);
}

Test(waste, finds_the_main_loop) {
    /* A short loop, then one over tiles, which holds one that loads, which holds one that adds. */
    CLEANUP(run_done)
    Run run = rig_run_body("mov.b32 %r0, 0; mov.b32 %r1, 0; mad.wide.u32 %d0, %t, 8, %words;\n"
                           "A: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 9; @%p0 bra A;\n"
                           "B: mov.b32 %r2, 0;\n"
                           "C: mov.b32 %r3, 0; ld.global.b32 %r4, [%d0];\n"
                           "D: add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 9; @%p0 bra D;\n"
                           "add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 3; @%p0 bra C;\n"
                           "st.global.b32 [%d0+4], %r4;\n"
                           "add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 2; @%p0 bra B;",
                           (Setup){0});
    EXPECT_JSON(run.report, "main_loop",
                "{'instructions': 192, 'bank_conflicts': 0, 'uncoalesced_loads': 24,"
                " 'uncoalesced_stores': 0, 'mix': {'add.u32': 2, 'bra': 2, 'setp.lt.u32': 2,"
                " 'ld.global.b32': 1, 'mov.b32': 1}}");
    EXPECT_JSON(run.report, "wasteful.1",
                "{'line': 17, 'text': 'st.global.b32', 'in_main_loop': false, 'executions': 2,"
                " 'bank_conflicts': 0, 'wasted_sectors': 8}");
}
