/* faults.c: crashes, hangs and interruptions cost what they must, and no more. */
#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "compiler/target/schedule.h"
#include "tests/support/folder.h"
#include "tests/unit/tuner/rig.h"

TestSuite(faults, .timeout = 600);

static const char spins[] =
    "@autotune(T in [8, 32]) kernel k(x: tensor<i32>[N], y: tensor<i32>[N]) {\n"
    "  if T == 16 { while load_acquire(x, 0) >= 0 { } }\n"
    "  y[ctx.block.x * T :+ T] = x[ctx.block.x * T :+ T] }";

static void assert_no_children(void) {
    cr_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

Test(faults, a_late_fault_is_blamed_on_its_own_variant) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("4, 128"),
                            "{'16': {'fault_at': 7}, '32': {'fault_at': 1}, '64': {'ms': 0.5}}");
    rig_tune(&rig, rig_json(&rig, "{'shape': {'N': 1000}, 'strategy': 'random'}"));
    assert_trial(&rig, 16, "crashed", "illegal address");
    assert_trial(&rig, 32, "crashed", "illegal address");
    cr_assert_eq(rig_count(&rig, "ok"), 4, "%s", rig_story(&rig));
    cr_assert_eq(rig_winner(&rig), 64);
    cr_assert(json_mentions(json_at(rig.result, "verification.checks"), "agreement"));
}

Test(faults, a_fault_in_the_playoff_overturns_the_trial) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 32"), "{'16': {'ms': 0.5, 'fault_at': 25}}");
    rig_tune(&rig, rig_json(&rig, "{'shape': {'N': 1000}, 'strategy': 'random'}"));
    assert_trial(&rig, 16, "crashed", "illegal address");
    cr_assert_eq(rig.n_recorded, 4);
    cr_assert_eq(json_array_size(rig.trials), 3);
    cr_assert_eq(rig_winner(&rig), 8);
}

Test(faults, a_hang_costs_one_trial_and_is_paid_for_once) {
    Rig rig = rig_make(spins);
    rig.kept = rig_json(&rig, "{}");
    rig_tune(
        &rig,
        rig_json(&rig,
                 "{'shape': {'N': 100}, 'strategy': 'random', 'budget': {'trial_seconds': 1}}"));
    assert_trial(&rig, 16, "timeout", "trial_seconds");
    cr_assert_eq(rig_count(&rig, "ok"), 2);
    rig_tune(&rig,
             rig_json(&rig, "{'shape': {'N': 100}, 'budget': {'trial_seconds': 1, 'trials': 3}}"));
    assert_trial(&rig, 16, "timeout", "when it was last tried");
    rig_done(&rig);
    assert_no_children();
}

Test(faults, a_compiler_that_hangs_or_aborts_costs_one_trial) {
    Rig rig = rig_make_mock(DOUBLING("2, 512"),
                            "{'4': {'compiler': 'hangs'}, '8': {'compiler': 'aborts'}}");
    rig_tune(
        &rig,
        rig_json(&rig,
                 "{'shape': {'N': 1000}, 'strategy': 'random', 'budget': {'trial_seconds': 1}}"));
    assert_trial(&rig, 4, "timeout", "the compiler did not end");
    assert_trial(&rig, 8, "compile_error", "SIGABRT: LLVM ERROR: Cannot select");
    cr_assert_eq(rig_count(&rig, "ok"), 7, "%s", rig_story(&rig));
    rig_done(&rig);
    assert_no_children();
}

/* No CPU has a cautious schedule, so a test may lend it one. */
static bool has_cautious_schedule;

Bindings __wrap_schedule_cautious(Arena *arena, const IrKernel *kernel, const Target *target);
Bindings __wrap_schedule_cautious(Arena *arena, const IrKernel *kernel, const Target *target) {
    (void)kernel;
    (void)target;
    Bindings schedule = {0};
    if (has_cautious_schedule)
        bindings_set(&schedule, arena, "max_threads", 1);
    return schedule;
}

Test(faults, a_broken_default_schedule_gives_way_to_the_cautious_one) {
    has_cautious_schedule = true;
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("8, 32"), "{'*': {'compiler': 'cautious'},"
                                               " '32': {'compiler': 'cautious', 'ms': 0.5}}");
    rig_tune(&rig, rig_json(&rig, "{'shape': {'N': 1000}, 'strategy': 'random'}"));
    cr_assert_eq(rig_count(&rig, "ok"), 3, "%s", rig_story(&rig));
    cr_assert_eq(rig_winner(&rig), 32);
}

Test(faults, a_job_with_no_winner_counts_each_cause) {
    CLEANUP(rig_done)
    Rig rig = rig_make("@autotune(T in [4, 5, 6, 7, 8, 33554432]) @require(T != 5)\n"
                       "kernel k(x: tensor<f32>[N], y: tensor<f32>[N]) {\n"
                       "  var t: tile<f32>[T] = 1.0\n  var u: tile<f32>[T + T % 2] = t\n"
                       "  y[ctx.block.x * T :+ T] = u[:T] }");
    cr_assert_null(
        rig_tune(&rig, rig_json(&rig, "{'shape': {'N': 100}, 'expect': {'y': {'fill': 2}}}")));
    const json_t *reasons = json_at(rig.outcome.error, "reasons");
    cr_assert_eq(json_array_size(reasons), 4, "%s", rig_story(&rig));
    cr_assert(json_mentions(reasons, "\"count\":3,\"reason\":\"y[0] is 1 where expect has 2"));
    cr_assert(json_mentions(reasons, "does not hold for T=5"), "%s", rig_story(&rig));
    assert_trial(&rig, 7, "compile_error", "line 4");
    assert_trial(&rig, 33554432, "pruned", "elements");
}

Test(faults, a_stopped_job_resumes_and_repeats_nothing) {
    CLEANUP(rig_done) Rig rig = rig_make_mock(DOUBLING("2, 1024"), "{'64': {'ms': 0.5}}");
    const json_t *request = rig_json(&rig, "{'shape': {'N': 5000}, 'strategy': 'random'}");
    rig.stop_after = 5;
    cr_assert_eq(rig_try(&rig, request), -ECANCELED);
    cr_assert_eq(rig.n_recorded, 5);

    rig.stop_after = 0;
    rig.resumes = true;
    rig_tune_cleanly(&rig, request);
    cr_assert_eq(rig.n_recorded, 5);
    for (int tile = 2; tile <= 1024; tile *= 2)
        cr_assert(rig_trial(&rig, tile));
    cr_assert_eq(rig_winner(&rig), 64);

    /* With every trial in, only the play-off is left. */
    rig_tune_cleanly(&rig, request);
    cr_assert_eq(rig.n_recorded, 0);
    cr_assert_eq(rig_winner(&rig), 64);
    cr_assert(json_is_true(json_at(rig.result, "search.exhausted")));
}

Test(faults, a_stop_reaches_into_a_kernel_that_never_ends) {
    CLEANUP(rig_done) Rig rig = rig_make(spins);
    rig.stop_at_ns = clock_deadline_ns(0.5);
    cr_assert_eq(
        rig_try(
            &rig,
            rig_json(&rig,
                     "{'shape': {'N': 100}, 'pin': {'T': 16}, 'budget': {'trial_seconds': 1e6}}")),
        -ECANCELED);
    cr_assert_eq(rig.n_recorded, 0);
    rig.stop_at_ns = 0;
    rig_tune_cleanly(&rig, rig_json(&rig, "{'shape': {'N': 100}, 'pin': {'T': 8}}"));
}

Test(faults, a_blob_that_has_gone_fails_the_job) {
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("8"));
    cr_assert_null(rig_tune(
        &rig, rig_json(&rig, "{'shape': {'N': 4}, 'inputs': {'x': {'blob': '%064d'}}}", 0)));
    cr_assert(json_mentions(json_at(rig.outcome.error, "detail"), "input x"));
}

/* A sanitizer reserves more addresses than any such limit allows. */
#ifndef __SANITIZE_ADDRESS__
Test(faults, a_failed_allocation_fails_the_job_with_its_size) {
    cr_assert_eq(setrlimit(RLIMIT_DATA, &(struct rlimit){150 << 20, 150 << 20}), 0);
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("8"));
    cr_assert_null(rig_tune(&rig, rig_json(&rig, "{'shape': {'N': 50000000}}")));
    cr_assert(json_mentions(json_at(rig.outcome.error, "code"), "out_of_memory"), "%s",
              rig_story(&rig));
    cr_assert(json_mentions(json_at(rig.outcome.error, "detail"), "200000000 bytes of tensor x"));
}
#endif

typedef struct Client {
    pthread_t thread;
    Rig rig;
    const json_t *body;
    int n_failed;
} Client;

static void *tune_once(void *context) {
    Client *client = context;
    client->n_failed += rig_try(&client->rig, client->body) < 0 || !client->rig.result;
    return NULL;
}

static void *run_often(void *context) {
    Client *client = context;
    Rig *rig = &client->rig;
    Host host = rig_host(rig);
    for (int i = 0; i < 5; i++) {
        json_auto_t *reply = NULL;
        client->n_failed +=
            tuner_run(rig->tuner, &rig->source, client->body, &host, NULL, &rig->diag, &reply) < 0;
    }
    return NULL;
}

Test(faults, nothing_overlaps_a_launch) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(freep)
    char *script = xformat("{'overlaps': '%s'}", folder_write(&folder, "overlaps", ""));
    CLEANUP(rig_done) Rig rig = rig_make_mock(DOUBLING("8, 16"), script);
    Client clients[10];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = (Client){.rig = rig_share(&rig)};
        clients[i].body = rig_json(&clients[i].rig, "{'shape': {'N': %zu}}", 10000 + i);
        pthread_create(&clients[i].thread, NULL, i < 8 ? tune_once : run_often, &clients[i]);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        pthread_join(clients[i].thread, NULL);
        cr_expect_eq(clients[i].n_failed, 0, "%s", diag_message(&clients[i].rig.diag));
        rig_done(&clients[i].rig);
    }
    cr_assert_str_empty(folder_read(&folder, "overlaps", NULL));
}
