/* Hopper's asynchronous instructions: each mistake, beside the lawful code that it spoils. */
#include "tests/emulator/checks/rig.h"
#include "tests/support/expect.h"

enum { SEEDS = 4 };

/* %p0 is thread 0, %p1 the first warp, %p2 the first warp group and %p3 each warp's first lane. */
#define START(count)                                                             \
    "setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; setp.lt.u32 %p2, %t, 128;" \
    "elect.sync _|%p3, -1; @%p0 mbarrier.init.shared.b64 [bars], 1;"             \
    "@%p0 mbarrier.init.shared.b64 [bars+8], " #count                            \
    "; fence.mbarrier_init.release.cluster;" BARRIER
#define BARRIER "bar.sync 0;\n"
#define EXPECT(bytes) "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bars], " #bytes ";\n"
#define LOAD_AT(box, x, y)                                                                    \
    "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [" #box \
    "], [%map, {" #x ", " #y "}], [bars];\n"
#define LOAD LOAD_AT(tile, 0, 0)
#define STORE_AT(x, y)                                                                      \
    "@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {" #x ", " #y "}], " \
    "[tile];\n"
#define STORE STORE_AT(0, 0)
#define COMMIT "cp.async.bulk.commit_group;\n"
#define DRAIN COMMIT "cp.async.bulk.wait_group.read 0;\n"
#define WAIT(barrier, parity) \
    "{ W: mbarrier.try_wait.parity.shared.b64 %p4, [" #barrier "], " #parity "; @!%p4 bra W; }\n"
#define FULL WAIT(bars, 0)
#define EMPTY WAIT(bars + 8, 0)
#define ARRIVE "mbarrier.arrive.shared.b64 _, [bars+8];\n"
#define READ "ld.shared.b32 %r0, [%cell];\n"
#define READ_OTHER "xor.b32 %r0, %cell, 512; ld.shared.b32 %r0, [%r0];\n"
#define WRITE "st.shared.b32 [%cell], %t;\n"
#define COPY "cp.async.ca.shared.global [%cell], [%word], 4;\n"
#define PROXY "fence.proxy.async;\n"
#define RELOAD "@!%p0 exit;" EMPTY EXPECT(256) LOAD WAIT(bars, 1)

/* A and B are the first 256 bytes of the tile, which is at 1024. */
#define FENCE "wgmma.fence.sync.aligned;\n"
#define PRODUCT_OF(a)                                                            \
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}, " a \
    ", %d0, %p7, 1, 1, 0"
#define DESCRIBE "mov.b64 %d0, 0x80040; setp.eq.u32 %p7, 1, 1;"
#define PRODUCT DESCRIBE PRODUCT_OF("%d0") ", 0; wgmma.commit_group.sync.aligned;\n"
#define PRODUCT_OF_REGISTERS \
    DESCRIBE PRODUCT_OF("{%r8, %r9, %r10, %r11}") "; wgmma.commit_group.sync.aligned;\n"
#define RETIRE(count) "wgmma.wait_group.sync.aligned " #count ";\n"
#define USE "add.f32 %r4, %r4, %r4;\n"
#define REGISTERS(fewer, more)                         \
    "@%p2 setmaxnreg.dec.sync.aligned.u32 " #fewer ";" \
    "@!%p2 setmaxnreg.inc.sync.aligned.u32 " #more ";\n"

/* Each runs on two warp groups. */
static const struct {
    const char *body;
    Fault fault;
    const char *message;
} cases[] = {
    /* Loads. */
    {START(1) "prefetch.tensormap [%map];" EXPECT(256) LOAD FULL READ},
    {START(1) LOAD EXPECT(256) FULL READ},
    {START(1) "@%p0 mbarrier.expect_tx.shared.b64 [bars], 128;" LOAD EXPECT(128) FULL READ},
    {START(1) EXPECT(256) LOAD BARRIER READ, FAULT_RACE, "nothing has waited"},
    {START(1) EXPECT(256) LOAD WAIT(bars, 1) BARRIER READ, FAULT_RACE, "may still be writing"},
    {START(1) EXPECT(256) LOAD "@!%p1 bra L;" FULL "L:" BARRIER READ},
    {START(1) EXPECT(256) LOAD "@!%p1 bra L;" FULL "L:" READ, FAULT_RACE, "race"},
    {START(1) EXPECT(256) LOAD "mbarrier.try_wait.parity.shared.b64 %p4, [bars], 0;" READ,
     FAULT_RACE, "nothing has waited"},
    {START(1) EXPECT(512) LOAD FULL, FAULT_DIVERGENCE, "deadlock"},
    {START(1) EXPECT(128) LOAD FULL, FAULT_DIVERGENCE, "deadlock"},
    {START(1) EXPECT(256) LOAD LOAD_AT(tile + 256, 0, 0) FULL READ, FAULT_RACE, "race"},
    {START(1) EXPECT(256) LOAD, FAULT_RACE, "gives up its shared memory"},
    {START(1) READ EXPECT(256) LOAD FULL, FAULT_RACE, "race"},
    {START(1) LOAD_AT(tile + 64, 0, 0), FAULT_MISALIGNED, "a box at shared"},
    {START(1) LOAD_AT(tile, 2, 0), FAULT_MISALIGNED, "starts at element 2"},
    {START(1) LOAD_AT(arena + 49152, 0, 0), FAULT_STRAY, "stray"},
    {START(1) "mov.b64 %map, %words;" LOAD, FAULT_ILLEGAL, "not a tensor map"},

    /* A buffer goes back to its producer. */
    {START(256) EXPECT(256) LOAD FULL READ ARRIVE RELOAD},
    {START(256) EXPECT(256) LOAD FULL ARRIVE READ RELOAD, FAULT_RACE, "race"},
    {START(8) EXPECT(256) LOAD FULL READ "bar.warp.sync -1; @%p3 " ARRIVE RELOAD},
    {START(8) EXPECT(256) LOAD FULL READ "@%p3 " ARRIVE RELOAD, FAULT_RACE, "race"},
    {START(8) EXPECT(256) LOAD FULL FENCE PRODUCT RETIRE(0) "@%p3 " ARRIVE RELOAD},
    {START(8) EXPECT(256) LOAD FULL FENCE PRODUCT "@%p3 " ARRIVE RETIRE(0) RELOAD, FAULT_RACE,
     "may still be reading"},

    /* The barriers themselves. */
    {START(256) WRITE
     "mbarrier.arrive.shared.b64 %d1, [bars+8];"
     "W: mbarrier.test_wait.shared.b64 %p4, [bars+8], %d1; @!%p4 bra W;" READ_OTHER},
    {START(257) ARRIVE EMPTY, FAULT_DIVERGENCE, "deadlock"},
    {START(128) ARRIVE, FAULT_ILLEGAL, "no wait has seen"},
    {START(1) "@%p0 mbarrier.inval.shared.b64 [bars];" BARRIER FULL, FAULT_ILLEGAL, "no mbarrier"},
    {START(1) WAIT(bars + 16, 1), FAULT_ILLEGAL, "no mbarrier"},
    {START(1) "@%p0 mbarrier.init.shared.b64 [bars+16], 1; @!%p0 bra L;" WAIT(bars + 16, 1) "L:"},
    {START(1) "@%p2 " WRITE "@%p2 bar.arrive 1, 256; @%p2 exit; bar.sync 1, 256;" READ_OTHER},
    {START(1) "@!%p2 " WRITE
              "@%p2 bar.arrive 1, 256; @!%p2 bar.sync 1, 256; @!%p2 exit;" READ_OTHER,
     FAULT_RACE, "race"},
    {START(1) "@%p1 bar.arrive 1, 256; @!%p2 bar.sync 1, 256;", FAULT_DIVERGENCE, "never come"},

    /* Stores. */
    {START(1) WRITE PROXY BARRIER STORE DRAIN BARRIER WRITE},
    {START(1) WRITE BARRIER PROXY STORE DRAIN},
    {START(1) WRITE BARRIER STORE DRAIN, FAULT_RACE, "no fence.proxy.async"},
    {START(1) PROXY WRITE BARRIER STORE DRAIN, FAULT_RACE, "no fence.proxy.async"},
    {START(1) WRITE PROXY STORE DRAIN, FAULT_RACE, "race"},
    {START(1) STORE COMMIT BARRIER WRITE, FAULT_RACE, "may still be reading"},
    {START(1) STORE DRAIN WRITE, FAULT_RACE, "race"},
    {START(1) STORE COMMIT, FAULT_RACE, "gives up its shared memory"},
    {START(1) STORE "cp.async.bulk.wait_group 0;", FAULT_RACE, "gives up its shared memory"},
    {START(1) STORE_AT(0, -1) DRAIN, FAULT_ILLEGAL, "cannot start at -1"},

    /* Products. */
    {START(1) WRITE PROXY BARRIER FENCE PRODUCT PRODUCT RETIRE(0) USE BARRIER WRITE},
    {START(1) WRITE BARRIER FENCE PRODUCT RETIRE(0), FAULT_RACE, "no fence.proxy.async"},
    {START(1) COPY "cp.async.wait_all;" PROXY BARRIER FENCE PRODUCT RETIRE(0)},
    {START(1) COPY PROXY "cp.async.wait_all;" BARRIER FENCE PRODUCT RETIRE(0), FAULT_RACE,
     "no fence.proxy.async"},
    {START(1) COPY PROXY BARRIER FENCE PRODUCT RETIRE(0), FAULT_RACE, "asynchronous copy"},
    {START(1) FENCE PRODUCT BARRIER WRITE RETIRE(0), FAULT_RACE, "may still be reading"},
    {START(1) FENCE PRODUCT RETIRE(0) WRITE, FAULT_RACE, "race"},
    {START(1) PRODUCT RETIRE(0), FAULT_RACE, "no wgmma.fence"},
    {START(1) FENCE PRODUCT RETIRE(0) USE PRODUCT RETIRE(0), FAULT_RACE, "no wgmma.fence"},
    {START(1) FENCE PRODUCT PRODUCT RETIRE(1) USE, FAULT_RACE, "touches an accumulator"},
    {START(1) FENCE PRODUCT "mov.b32 %r0, %r4; st.global.b32 [%word], %r0;", FAULT_RACE,
     "touches an accumulator"},
    {START(1) FENCE PRODUCT_OF_REGISTERS RETIRE(0) "mov.b32 %r9, 0;"},
    {START(1) FENCE PRODUCT_OF_REGISTERS "mov.b32 %r9, 0;", FAULT_RACE, "a register of A"},
    {START(1) FENCE PRODUCT, FAULT_RACE, "gives up its shared memory"},
    {START(1) "@%p1 exit;" FENCE PRODUCT RETIRE(0), FAULT_DIVERGENCE, "divergent warp group"},

    /* The pool of registers. */
    {START(1) REGISTERS(104, 232) BARRIER},
    {START(1) REGISTERS(112, 232) BARRIER, FAULT_DIVERGENCE, "deadlock"},
    {START(1) REGISTERS(176, 168), FAULT_ILLEGAL, "from 168 registers to 176"},
};

Test(hopper, faults_are_caught_in_any_order_of_warps) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            CLEANUP(run_done)
            Run run = rig_run_body(cases[i].body, (Setup){256, 2, .seed = seed, .hopper = true});
            cr_expect(run.ended && run.fault == cases[i].fault &&
                          strstr(run.message, cases[i].message ?: ""),
                      "case %zu gives: %s", i, run.message);
        }
    }
}

Test(hopper, lawful_cases_are_real_ptx) {
    if (!rig_has_program("ptxas"))
        cr_skip_test("ptxas is not installed");
    CLEANUP(text_done) Text bodies = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!cases[i].fault)
            text_printf(&bodies, "{ %s }\n", cases[i].body);
    CLEANUP(freep) char *ptx = rig_hopper_module(bodies.data);
    rig_expect_assembles(ptx, "sm_90a");
}

Test(hopper, loads_fill_with_zeros) {
    static const struct {
        const char *load;
        int x, y;
    } loads[] = {{LOAD_AT(tile, -4, -3), -4, -3},
                 {LOAD_AT(tile, 28, 61), 28, 61},
                 {LOAD_AT(tile, -1073741824, 0), -(1 << 30), 0}};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        CLEANUP(freep)
        char *body = xformat("%s%s%s", START(1) EXPECT(256), loads[i].load,
                             FULL READ "st.global.b32 [%word], %r0;");
        CLEANUP(run_done) Run run = rig_run_body(body, (Setup){64, .hopper = true});
        for (int at = 0; at < 64; at++) {
            int x = loads[i].x + at % 8, y = loads[i].y + at / 8;
            cr_expect_eq((int)run.words[at], x >= 0 && x < 32 && y >= 0 && y < 64 ? 32 * y + x : 0);
        }
    }
}

Test(hopper, stores_are_clipped_and_land_only_at_a_full_wait) {
    CLEANUP(run_done)
    Run run =
        rig_run_body(START(1) WRITE PROXY BARRIER STORE_AT(28, 62) DRAIN
                     "@!%p0 exit; ld.global.b32 %r0, [%words+8188]; cp.async.bulk.wait_group 0;"
                     "ld.global.b32 %r1, [%words+8188]; st.global.v2.b32 [%words], {%r0, %r1};",
                     (Setup){64, .hopper = true});
    cr_expect(run.words[0] == RIG_WORDS - 1 && run.words[1] == 11, "%s", run.message);
    for (uint32_t at = 2; at < RIG_WORDS; at++) {
        uint32_t x = at % 32, y = at / 32;
        cr_expect_eq(run.words[at], x >= 28 && y >= 62 ? (y - 62) * 8 + x - 28 : at);
    }
}

Test(hopper, stmatrix_undoes_ldmatrix) {
    for (int transposes = 0; transposes < 2; transposes++) {
        const char *option = transposes ? ".trans" : "";
        CLEANUP(freep)
        char *body =
            xformat("mov.u32 %%r0, tile; mad.lo.u32 %%r0, %%t, 16, %%r0; mad.wide.u32 %%d0, %%t, "
                    "16, %%words;"
                    "ld.global.v4.b32 {%%r4, %%r5, %%r6, %%r7}, [%%d0];"
                    "stmatrix.sync.aligned.m8n8.x4%s.shared.b16 [%%r0], {%%r4, %%r5, %%r6, %%r7}; "
                    "bar.sync 0;"
                    "ldmatrix.sync.aligned.m8n8.x4%s.shared.b16 {%%r8, %%r9, %%r10, %%r11}, [%%r0];"
                    "st.global.v4.b32 [%%d0+512], {%%r8, %%r9, %%r10, %%r11};",
                    option, option);
        CLEANUP(run_done) Run run = rig_run_body(body, (Setup){0});
        cr_expect_arr_eq(run.words, run.words + 128, 512, "%s", run.message);
    }
}
