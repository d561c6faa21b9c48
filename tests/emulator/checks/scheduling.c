/* Lanes that part and join, warps and blocks that wait for one another, and their order. */
#include "tests/emulator/checks/rig.h"
#include "tests/support/expect.h"

Test(scheduling, lanes_part_and_join) {
    /* Each lane counts the Collatz steps from t + 1, then takes its neighbour's count. */
    CLEANUP(run_done)
    Run run = rig_run_body("add.u32 %r0, %t, 1; mov.b32 %r1, 0; bra TEST;\n"
                           "DONE: shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;\n"
                           "st.global.b32 [%word], %r2; ret;\n"
                           "ODD: mad.lo.u32 %r0, %r0, 3, 1; bra TEST;\n"
                           "STEP: add.u32 %r1, %r1, 1; and.b32 %r3, %r0, 1;\n"
                           "setp.ne.u32 %p0, %r3, 0; @%p0 bra ODD; shr.u32 %r0, %r0, 1;\n"
                           "TEST: setp.eq.u32 %p0, %r0, 1; @%p0 bra DONE; bra STEP;",
                           (Setup){.threads = 80});
    for (uint32_t thread = 0; thread < 80; thread++) {
        uint32_t steps = 0;
        for (uint32_t n = (thread ^ 1) + 1; n != 1; steps++)
            n = n % 2 ? 3 * n + 1 : n / 2;
        cr_expect_eq(run.words[thread], steps);
    }
    cr_expect_eq(run.words[80], 80);
}

Test(scheduling, a_register_keeps_its_value_around_a_loop) {
    /* %r1 is written, under a guard, after the last place in the text that reads it. */
    CLEANUP(run_done)
    Run run = rig_run_body("mov.b32 %r0, 0; mov.b32 %r1, 1; mov.b32 %r2, 0;\n"
                           "A: add.u32 %r2, %r2, %r1; mov.b32 %r3, 9; add.u32 %r4, %r3, 1;\n"
                           "setp.eq.u32 %p0, %r0, %t; @%p0 mov.b32 %r1, %r4;\n"
                           "mov.b32 %r5, 1; add.u32 %r0, %r0, %r5; setp.lt.u32 %p1, %r0, 4;\n"
                           "@%p1 bra A; st.global.b32 [%word], %r2;",
                           (Setup){0});
    cr_expect_arr_eq(run.words, ((uint32_t[]){31, 22, 13, 4, 4}), 5 * sizeof(uint32_t));
}

Test(scheduling, threads_of_one_warp_take_a_lock_in_turn) {
    CLEANUP(run_done)
    Run run = rig_run_body("A: atom.global.cas.b32 %r0, [%words], 0, 1;\n"
                           "setp.ne.u32 %p0, %r0, 0; @%p0 bra A;\n"
                           "ld.volatile.global.b32 %r1, [%words+4]; add.u32 %r1, %r1, 1;\n"
                           "st.volatile.global.b32 [%words+4], %r1;\n"
                           "atom.global.exch.b32 %r0, [%words], 0;",
                           (Setup){.threads = 64, .blocks = 3});
    cr_expect(run.ended && !run.fault, "%s", run.message);
    cr_expect_eq(run.words[1], 1 + 3 * 64);
}

Test(scheduling, blocks_meet_only_if_all_are_resident) {
    const char *body = "setp.ne.u32 %p0, %t, 0; @%p0 bra B; red.release.gpu.add.u32 [%words], 1;\n"
                       "A: nanosleep.u32 20; ld.acquire.gpu.b32 %r0, [%words];\n"
                       "setp.lt.u32 %p0, %r0, 6; @%p0 bra A;\n"
                       "B: bar.sync 0; ld.relaxed.gpu.b32 %r0, [%words];\n"
                       "red.add.u32 [%words+4], %r0;";
    CLEANUP(run_done) Run fits = rig_run_body(body, (Setup){64, 6, .resident_blocks = 6});
    cr_expect(fits.ended && !fits.fault, "%s", fits.message);
    cr_expect_eq(fits.words[1], 1 + 6 * 6 * 64);
    CLEANUP(run_done) Run hangs = rig_run_body(body, (Setup){64, 6, .resident_blocks = 5});
    cr_expect_not(hangs.ended);
}

/* Lists the warps of 6 blocks of 4 in the order in which they came. */
static Run arrivals(uint64_t seed) {
    return rig_run_body("and.b32 %r0, %t, 31; setp.ne.u32 %p0, %r0, 0; @%p0 exit;\n"
                        "atom.global.add.u32 %r1, [%words], 1; shr.u32 %r2, %t, 5;\n"
                        "mad.lo.u32 %r2, %b, 4, %r2; mad.wide.u32 %d0, %r1, 4, %words;\n"
                        "st.global.b32 [%d0+4], %r2;",
                        (Setup){128, 6, .seed = seed});
}

Test(scheduling, the_seed_decides_the_order) {
    uint32_t first_blocks = 0, first_warps = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        CLEANUP(run_done) Run run = arrivals(seed);
        CLEANUP(run_done) Run again = arrivals(seed);
        cr_assert_arr_eq(run.words, again.words, sizeof run.words);
        uint32_t seen = 0;
        for (int i = 1; i <= 24; i++)
            seen |= 1u << run.words[i];
        cr_assert_eq(seen, (1u << 24) - 1);
        first_blocks |= 1u << run.words[1] / 4;
        first_warps |= 1u << run.words[1] % 4;
    }
    cr_expect_eq(first_blocks, 0x3f);
    cr_expect_eq(first_warps, 0xf);
}
