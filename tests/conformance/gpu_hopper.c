/* Hopper's own path: wgmma, the producer's rings, stores through TMA, and each way out of them.
 * Every case first checks that the code takes the path that it is meant to try. */
#include <string.h>

#include "compiler/compile.h"
#include "compiler/target/schedule.h"
#include "tests/conformance/executor.h"
#include "tests/conformance/nvidia.h"
#include "tests/conformance/suite.h"

enum { WGMMA = 1, FED = 2, IN_FLIGHT = 4, SENT = 8, COPIED = 16, ALL_TMA = 15 };

static const char *const marks[] = {"wgmma.mma_async", "mbarrier::complete_tx",
                                    "wgmma.wait_group.sync.aligned 1", "bulk_group", "cp.async.cg"};

static Bindings schedule_of(Workload *w, const char *name, int value) {
    Bindings schedule = {0};
    if (name)
        bindings_set(&schedule, &w->arena, name, value);
    return schedule;
}

static Artifact compiled(Workload *w, const Bindings *schedule, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    CompileOptions options = {.schedule = schedule, .emit = EMIT_BIN, .shape = shape};
    Artifact artifact;
    cr_assert(target_find("sm_90", &diag, &options.target) == 0 &&
                  compile_kernel(w->kernel, &options, &diag, &artifact) == 0,
              "%s\n%s", diag_message(&diag), w->source);
    return artifact;
}

static void expect_path(const Workload *w, const Artifact *artifact, unsigned path,
                        const char *note) {
    each_index (i, (int64_t)COUNT_OF(marks))
        cr_expect_eq(strstr(artifact->code, marks[i]) != NULL, path >> i & 1, "%s in\n%s", marks[i],
                     w->source);
    cr_expect(note ? artifact->note && strstr(artifact->note, note) : !artifact->note, "%s\n%s",
              artifact->note ?: "no note", w->source);
}

static void run(Workload *w, const Bindings *schedule) {
    for (int i = 0; executor_at(i); i++) {
        if (!(executor_at(i)->target.features & FEATURE_WGMMA) || !executor_at(i)->runs_here)
            continue;
        const char *fault = executor_check(executor_at(i), w, schedule).fault;
        cr_expect_null(fault, "%s\n%s", fault, w->source);
    }
}

static void check_under(Workload *w, const char *knob, int value, unsigned path, const char *note) {
    Bindings schedule = schedule_of(w, knob, value);
    Artifact artifact = compiled(w, &schedule, NULL);
    expect_path(w, &artifact, path, note);
    run(w, &schedule);
}

static void check(Workload *w, unsigned path, const char *note) {
    expect_as_interpreted(w);
    check_under(w, NULL, 0, path, note);
}

#define HOPPER(name)                             \
    static void name##_describe(Workload *w);    \
    Test(gpu_hopper, name) {                     \
        CLEANUP(workload_done) Workload w = {0}; \
        name##_describe(&w);                     \
    }                                            \
    static void name##_describe(Workload *w)

typedef struct Gemm {
    const char *attributes, *in, *out;
    int m, n, k;
    const char *step; /* adds to `acc`, from the slices `a` and `b` or their transposes */
} Gemm;

#define PLAIN "acc += dot(a, b)"
#define ROWS_FIT "@aligned(M = 16, N = 16, K = 16)"

/* Several blocks with ragged edges, and more trips than a ring has slots; then no trips at all. */
static void describe_gemm(Workload *w, Gemm g) {
    workload_parse(
        w,
        "%1$s @tensorcore @autotune(TM in [%4$d], TN in [%5$d], TK in [%6$d])\n"
        "kernel k(A: tensor<%2$s>[M, K], B: tensor<%2$s>[K, N], At: tensor<%2$s>[K, M],\n"
        "         Bt: tensor<%2$s>[N, K], C: tensor<%3$s>[M, N], Rows: tensor<i64>[9]) {\n"
        "  let m = ctx.block.x * TM; let n = ctx.block.y * TN\n"
        "  var acc: tile<%8$s>[TM, TN] = 0\n"
        "  for k in range(0, K, TK) {\n"
        "    let a = A[m :+ TM, k :+ TK]; let at = At[k :+ TK, m :+ TM]\n"
        "    let b = B[k :+ TK, n :+ TN]; let bt = Bt[n :+ TN, k :+ TK]\n"
        "    %7$s\n"
        "  }\n"
        "  C[m :+ TM, n :+ TN] += acc\n"
        "}",
        g.attributes, g.in, g.out, g.m, g.n, g.k, g.step,
        g.in[1] == '8' && *g.in != 'f' ? "i32" : "f32");
    workload_scenario(w, "M=%d N=%d K=%d", g.m + 16, g.n + 16, 4 * g.k + 16);
    workload_scenario(w, "M=16 N=16 K=0");
}

HOPPER(a_gemm_under_each_schedule) {
    describe_gemm(w, (Gemm){ROWS_FIT "@dynshared", "f16", "f16", 128, 64, 32, PLAIN});
    check(w, ALL_TMA, NULL);
    check_under(w, "stages", 2, ALL_TMA, NULL);
    check_under(w, "stages", 1, WGMMA | COPIED, NULL);
    check_under(w, "persistent", 0, ALL_TMA, NULL);
    check_under(w, "warp_rows", 4, ALL_TMA, NULL);
    check_under(w, "tma", 0, WGMMA | COPIED, NULL);
    check_under(w, "wgmma", 0, COPIED, NULL);
}

HOPPER(slabs_of_each_width_and_way) {
    static const Gemm gemms[] = {
        {ROWS_FIT "@launch(128)", "f16", "f32", 64, 16, 16, "acc += dot_t(transpose(at), bt)"},
        {ROWS_FIT "@dynshared", "bf16", "bf16", 64, 64, 128, "acc += dot(transpose(at), b)"},
        {ROWS_FIT "@launch(160) @dynshared", "f16", "f32", 128, 32, 64, "acc += dot_t(a, bt)"},
        {ROWS_FIT "@launch(512)", "f16", "f16", 64, 32, 16, PLAIN},
        {ROWS_FIT "@dynshared", "f16", "f16", 512, 16, 16, PLAIN},
        {ROWS_FIT "@launch(128) @dynshared", "i8", "i32", 64, 32, 64, "acc += dot_t(a, bt)"},
    };
    each_index (i, (int64_t)COUNT_OF(gemms)) {
        describe_gemm(w, gemms[i]);
        check(w, ALL_TMA, NULL);
    }
}

HOPPER(rows_that_may_not_suit_tma) {
    describe_gemm(w, (Gemm){"@launch(128)", "f16", "f16", 64, 32, 16, PLAIN});
    workload_scenario(w, "M=65 N=40 K=51");
    workload_scenario(w, "M=3 N=35 K=32");
    check(w, ALL_TMA | COPIED, NULL);
    Artifact odd = compiled(w, NULL, &w->scenarios.items[2].shape);
    expect_path(w, &odd, WGMMA | COPIED, "rows of A");
    cr_expect_eq(odd.plan.maps.count, 0);
}

HOPPER(loops_that_the_producer_follows) {
    static const char *const steps[] = {
        "if k != TK && m == 0 { " PLAIN " } else { acc += dot_t(a, bt) }",
        "acc += dot(A[m + Rows[k / TK] :+ TM, k :+ TK], b); acc -= rowmax(acc) % 2",
        "var x = a; for j in range(0, k, TK) { acc += dot_t(x, Bt[n :+ TN, j :+ TK]) }; "
        "acc += dot(x, b) + rowsum(x)",
    };
    each_index (i, (int64_t)COUNT_OF(steps)) {
        describe_gemm(w, (Gemm){ROWS_FIT "@launch(128)", "f16", "f32", 64, 32, 16, steps[i]});
        check(w, WGMMA | FED | SENT | (i == 2 ? IN_FLIGHT : 0), NULL);
    }
}

HOPPER(loads_that_stay_with_the_consumers) {
    static const struct {
        const char *in, *step;
        unsigned path;
        const char *note;
    } cases[] = {
        {"f16", PLAIN "; if k == 2 * TK { break }", WGMMA | COPIED, "cannot foresee"},
        {"f16", PLAIN "; if acc[0, 0] > 1e9 { return }", WGMMA | COPIED, "the return"},
        {"f16", "acc += dot(A[i64(acc[0, 0]) % 2 :+ TM, k :+ TK], b)", WGMMA | FED | SENT | COPIED,
         "cannot foresee"},
        {"f16", "acc += dot(A[m :+ TM, k :+ TK][:, 8 :+ TK], b)", WGMMA | FED | SENT | COPIED,
         "view"},
        {"f32", PLAIN, WGMMA, "converted"},
    };
    each_index (i, (int64_t)COUNT_OF(cases)) {
        describe_gemm(
            w, (Gemm){ROWS_FIT "@launch(128)", cases[i].in, "f32", 64, 32, 16, cases[i].step});
        check(w, cases[i].path, cases[i].note);
    }
    describe_gemm(w, (Gemm){ROWS_FIT "@dynshared", "f16", "f32", 80, 48, 48, PLAIN});
    check(w, WGMMA | COPIED, "powers of two");
}

HOPPER(an_inner_loop_without_dots_leaves_the_ring_its_slots) {
    describe_gemm(w, (Gemm){ROWS_FIT "@launch(128) @dynshared", "f16", "f32", 64, 32, 16,
                            PLAIN "; for j in range(0, k / TK) { acc += 1 }"});
    check(w, WGMMA | FED | SENT, NULL);
    Bindings two = schedule_of(w, "stages", 2);
    cr_expect_gt(compiled(w, NULL, NULL).plan.shared_bytes,
                 compiled(w, &two, NULL).plan.shared_bytes);
}

HOPPER(heads_that_lie_between_rows_and_columns) {
    workload_parse(
        w, "@tensorcore @launch(128) @aligned(LD = 8)\n"
           "kernel k(A: tensor<f16>[M, 2, 16] strides [LD, 16, 1], B: tensor<f16>[16, 2, 32],\n"
           "         C: tensor<f32>[M, 2, 32]) {\n"
           "  let m = ctx.block.x * 64; let h = ctx.block.y\n"
           "  C[m :+ 64, h, :] = reshape(dot(reshape(A[m :+ 64, h, :], 64, 16), reshape(B[:, h, "
           ":], 16, 32)), 64, "
           "1, 32)\n"
           "}");
    workload_scenario(w, "M=70 LD=40");
    workload_scenario(w, "M=70 LD=16");
    check(w, WGMMA | FED | SENT | COPIED, NULL);
}

/* Some blocks return at once, and the weights are
 * whole numbers. */
static void describe_attention(Workload *w, int rows, int keys, int depth) {
    workload_parse(w,
                   "@tensorcore @dynshared @launch(%4$d) @grid(ceil_div(L, %1$d) + 1, H)\n"
                   "kernel k(Q: tensor<f16>[H, L, %3$d], K: tensor<f16>[H, S, %3$d],\n"
                   "         V: tensor<f16>[H, S, %3$d], O: tensor<f16>[H, L, %3$d]) {\n"
                   "  let m = ctx.block.x * %1$d; let h = ctx.block.y\n"
                   "  if m >= L { return }\n"
                   "  var q = Q[h, m :+ %1$d, :]\n"
                   "  var top: tile<f32>[%1$d, 1] = 0; var out: tile<f32>[%1$d, %3$d] = 0\n"
                   "  for n in range(0, min(S, m + 3 * %2$d), %2$d) {\n"
                   "    let s = dot_t(q, K[h, n :+ %2$d, :])\n"
                   "    top = max(top, rowmax(s))\n"
                   "    out = out * (top %% 2) + dot(f16((top - s) %% 3), V[h, n :+ %2$d, :])\n"
                   "  }\n"
                   "  O[h, m :+ %1$d, :] = out\n"
                   "}",
                   rows, keys, depth, 2 * rows);
}

HOPPER(attention) {
    describe_attention(w, 64, 32, 32);
    workload_scenario(w, "L=70 H=2 S=150");
    workload_scenario(w, "L=3 H=1 S=0");
    check(w, WGMMA | FED | SENT, NULL);
    check_under(w, "tma", 0, WGMMA | COPIED, NULL);
}

/* ptxas explains in a note of the C75xx series why it has serialised wgmma or ignored setmaxnreg.
 */
static void check_full_size(Workload *w, unsigned path) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text report = {0};
    const Target *target = NULL;
    check(w, path, NULL);
    if (!ptxas_is_installed())
        return;
    cr_assert(target_find("sm_90", &diag, &target) == 0 &&
                  ptxas_assemble(target, compiled(w, NULL, NULL).code, &diag, &report) == 0,
              "%s", diag_message(&diag));
    cr_expect(strstr(report.data, " 0 bytes stack frame, 0 bytes spill stores") &&
                  !strstr(report.data, "(C75"),
              "%s", report.data);
}

HOPPER(full_size_gemms_neither_spill_nor_serialise) {
    for (int n = 128; n <= 256; n *= 2) {
        describe_gemm(w, (Gemm){ROWS_FIT "@dynshared", "f16", "f16", 128, n, 64, PLAIN});
        check_full_size(w, ALL_TMA);
    }
}

/* The sums and the tile that they are added to would each take 128 of a thread's 232 registers. */
HOPPER(an_epilogue_that_reads_a_full_size_tile_does_not_spill) {
    describe_gemm(w, (Gemm){ROWS_FIT "@dynshared", "f16", "f32", 128, 256, 64, PLAIN});
    check_full_size(w, ALL_TMA);
}

HOPPER(several_resident_blocks_leave_no_room_for_a_producer) {
    describe_gemm(w,
                  (Gemm){ROWS_FIT "@dynshared @launch(256, 2)", "f16", "f16", 128, 128, 16, PLAIN});
    expect_as_interpreted(w);
    check_under(w, NULL, 0, WGMMA | COPIED, "too few registers");
}

HOPPER(full_size_attention_neither_spills_nor_serialises) {
    for (int depth = 64; depth <= 128; depth *= 2) {
        describe_attention(w, 128, 64, depth);
        workload_scenario(w, "L=130 H=1 S=260");
        check_full_size(w, WGMMA | FED | SENT);
    }
}
