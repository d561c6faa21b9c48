/* Plans against cases that are worked out by hand in the comments. */
#include "tuner/cluster.h"

#include <errno.h>

#include "compiler/front/front.h"
#include "tests/support/expect.h"

#define GEMM(cluster)                                                                       \
    "@autotune(TM in [32], TN in [32], TK in [8]) @cluster(" cluster ")\n"                  \
    "kernel gemm(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N]) {\n"     \
    "  let i = ctx.block.x * TM; let j = ctx.block.y * TN\n"                                \
    "  var sum: tile<f32>[TM, TN] = 0.0\n"                                                  \
    "  for k in range(0, K, TK) { sum += dot(A[i :+ TM, k :+ TK], B[k :+ TK, j :+ TN]) }\n" \
    "  C[i :+ TM, j :+ TN] = sum\n"                                                         \
    "}"

/* The plan, or {refusal}. Unless the request says otherwise a byte takes 1 ms, and memory is ample.
 */
static json_t *plan(const char *source, const char *request) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *body = json_of("{%s}", request);
    json_auto_t *usual =
        json_of("{'devices': 2, 'memory_bytes': 1e12, 'link_bytes_per_second': 1000}");
    json_object_update_missing(body, usual);
    Program *program;
    const Kernel *kernel;
    cr_assert(program_parse(&arena, source, strlen(source), &diag, &program) == 0 &&
                  program_check(&arena, program, NULL, &diag, &kernel) == 0,
              "%s", diag_message(&diag));
    json_t *reply;
    return cluster_plan(kernel, body, &(Host){0}, &diag, &reply) == 0
               ? reply
               : json_pack("{s:s}", "refusal", diag_message(&diag));
}

/* One member of every candidate, each number divided by `unit`. */
static void expect_column(const json_t *reply, const char *member, double unit,
                          const char *wanted) {
    CLEANUP(text_done) Text got = {0};
    size_t i;
    json_t *candidate;
    json_array_foreach (json_at(reply, "candidates"), i, candidate) {
        const json_t *value = json_at(candidate, member);
        text_puts(&got, i ? " " : "");
        if (json_is_number(value))
            text_printf(&got, "%.9g", json_number_value(value) / unit);
        else
            text_puts(&got, json_is_string(value) ? json_string_value(value) : "-");
    }
    cr_expect(streq(text_string(&got), wanted), "%s is \"%s\", not \"%s\"", member,
              text_string(&got), wanted);
}

/* M = N = K = 8192 in f32 on 4 devices of 256 MiB, over links that move 1 MiB in 1 ms. With TK =
 * 1024 a task has 8 steps. It holds its TM x TN of C, and one step's TM x 1024 of A and 1024 x TN
 * of B. It moves that C once, and 8 such steps. In MiB:
 *
 *       TM    TN  tasks  C    step  memory  a task moves  the busiest device moves
 *     2048  4096    8    32    24     56     32 + 192      2 x 224 = 448
 *     2048  8192    4    64    40    104     64 + 320      384
 *     4096  4096    4    64    32     96     64 + 256      320
 *     4096  8192    2   128    48    176    128 + 384      512
 *     8192  4096    2   128    48    176    128 + 384      512
 *     8192  8192    1   256    64    320    256 + 512      768, and it does not fit
 *
 * The third moves least, so its piece is timed first. At 20 ms it takes 320 + 8 x 20 = 480 ms,
 * which the fourth and fifth spend on the link alone. The second, at 10 ms, takes 384 + 80 = 464.
 * The first might still beat that, but at 10 ms takes 448 + 16 x 10 = 608. */
Test(cluster, chooses_a_gemms_super_tile) {
    static const char *const pieces[] = {"{'M': 4096, 'K': 1024, 'N': 4096}",
                                         "{'M': 2048, 'K': 1024, 'N': 8192}",
                                         "{'M': 2048, 'K': 1024, 'N': 4096}", "null"};
    CLEANUP(text_done) Text times = {0};
    json_auto_t *reply = NULL;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        CLEANUP(freep)
        char *request =
            xformat("'shape': {'M': 8192, 'N': 8192, 'K': 8192}, 'devices': 4, "
                    "'memory_bytes': 268435456, 'link_bytes_per_second': 1048576000, 'times': [%s]",
                    text_string(&times));
        json_decref(reply);
        reply = plan(GEMM("TM in [2048, 8192], TN in [4096, 8192], TK in [1024]"), request);
        EXPECT_JSON(reply, "needs", pieces[i]);
        EXPECT_JSON(reply, "chosen", i < 3 ? "null" : "{'TM': 2048, 'TN': 8192, 'TK': 1024}");
        text_printf(&times, "%s{'shape': %s, 'time_ms': %d}", i ? "," : "", pieces[i], i ? 10 : 20);
    }
    expect_column(reply, "tasks", 1, "8 4 4 2 2 1");
    expect_column(reply, "memory_bytes", 0x1p20, "56 104 96 176 176 320");
    expect_column(reply, "traffic_bytes", 0x1p20, "1792 1536 1280 1024 1024 768");
    expect_column(reply, "link_ms", 1, "448 384 320 512 512 768");
    expect_column(reply, "time_ms", 1, "608 464 480 - - -");
    expect_column(reply, "verdict", 1, "slower chosen slower link link memory");
    EXPECT_JSON(reply, "candidates.2.reason", "'1.03x the time: it computes for longer'");
    EXPECT_JSON(reply, "modelled", "true");
}

/* M = 100, N = 10, K = 20, and only TM = 64 is cut. The tasks have 64 and 36 rows, all columns and
 * one step. They hold and move 4 x (64 x 20 + 20 x 10 + 64 x 10) = 8480 and 4 x (720 + 200 + 360) =
 * 5120 bytes. One device does both, in 13600 + 2 x 7 ms. */
Test(cluster, clips_at_edges_and_keeps_whole_what_is_not_cut) {
    json_auto_t *reply =
        plan(GEMM("TM in [64]"), "'shape': {'M': 100, 'N': 10, 'K': 20}, 'devices': 1, "
                                 "'times': [{'shape': {'M': 64, 'N': 10, 'K': 20}, 'time_ms': 7}]");
    expect_column(reply, "steps", 1, "2");
    expect_column(reply, "memory_bytes", 1, "8480");
    expect_column(reply, "traffic_bytes", 1, "13600");
    expect_column(reply, "time_ms", 1, "13614");
}

/* N = 40 in f16. With W = 10 the four tasks read 11, 12, 12 and 11 of x, since neighbours overlap
 * and the ends are clipped, and each reads and writes 10 of y: 2 x (46 + 80) = 252 bytes. One holds
 * at most 2 x (12 + 10) = 44. With W = 40 it is 2 x (40 + 80) = 240, and 160. */
Test(cluster, counts_a_halo_once_and_an_update_twice) {
    json_auto_t *reply =
        plan("@autotune(W in [8]) @cluster(W in [40, 10])\n"
             "kernel blur(x: tensor<f16>[N], y: tensor<f16>[N]) {\n"
             "  let at = ctx.block.x * W\n"
             "  y[at :+ W] += x[at - 1 :+ W] + x[at :+ W] + x[at + 1 :+ W]\n}",
             "'shape': {'N': 40}, 'times': [{'shape': {'N': 12}, 'time_ms': null}]");
    expect_column(reply, "traffic_bytes", 1, "240 252");
    expect_column(reply, "memory_bytes", 1, "160 44");
    expect_column(reply, "verdict", 1, "untimed untunable");
}

/* Causal scores, L = 8 and D = 2, with R = 4 queries to a task and S = 2 keys to a step. The tasks
 * have 2 and 4 steps. Each reads 32 bytes of Q, writes 16 of O, and reads 16 of K in a step: 80 and
 * 112 bytes, of which it holds 64. The piece has L = 4, and so 2 steps. If it takes 10 ms, the
 * second device ends after 112 + 4 x 5 = 132. */
Test(cluster, follows_loops_whose_length_depends_on_the_block) {
    json_auto_t *reply =
        plan("@autotune(R in [16], S in [16]) @cluster(R in [4], S in [2])\n"
             "kernel scores(Q: tensor<f32>[L, D], K: tensor<f32>[L, D], O: tensor<f32>[L, 1]) {\n"
             "  let row = ctx.block.x * R\n"
             "  let queries = Q[row :+ R, :]\n"
             "  var total: tile<f32>[R, 1] = 0.0\n"
             "  for key in range(0, min(row + R, L), S) {\n"
             "    total += rowsum(dot_t(queries, K[key :+ S, :]))\n  }\n"
             "  O[row :+ R, :] = total\n}",
             "'shape': {'L': 8, 'D': 2}, 'times': [{'shape': {'L': 4, 'D': 2}, 'time_ms': 10}]");
    expect_column(reply, "steps", 1, "6");
    expect_column(reply, "traffic_bytes", 1, "192");
    expect_column(reply, "memory_bytes", 1, "64");
    expect_column(reply, "piece.steps", 1, "2");
    expect_column(reply, "time_ms", 1, "132");
}

/* An index from memory may be any row, so each of the two tasks gets all 400 bytes of the table,
 * beside its 16 of ids and 16 of out. An index from arange() is followed: 16 more of bias. */
Test(cluster, sends_all_that_an_unknown_index_may_reach) {
    json_auto_t *reply =
        plan("@autotune(W in [8]) @cluster(W in [4])\n"
             "kernel embed(table: tensor<f32>[V], ids: tensor<i32>[N], bias: tensor<f32>[N], out: "
             "tensor<f32>[N]) {\n"
             "  let at = ctx.block.x * W\n"
             "  out[at :+ W] = gather(table, ids[at :+ W]) + gather(bias, at + arange(W))\n}",
             "'shape': {'V': 100, 'N': 8}");
    expect_column(reply, "traffic_bytes", 1, "896");
    EXPECT_JSON(reply, "needs", "{'V': 100, 'N': 4}");
}

/* A grid of one axis, unfolded with / and %: 4 tasks, each with a 4 x 4 corner of X and of Y. */
Test(cluster, follows_a_block_index_through_a_division) {
    json_auto_t *reply = plan(
        "@autotune(T in [2]) @cluster(T in [4]) @grid(ceil_div(M, T) * ceil_div(N, T))\n"
        "kernel flip(X: tensor<u8>[M, N], Y: tensor<u8>[N, M]) {\n"
        "  let i = ctx.block.x / ceil_div(N, T) * T; let j = ctx.block.x % ceil_div(N, T) * T\n"
        "  Y[j :+ T, i :+ T] = transpose(X[i :+ T, j :+ T])\n}",
        "'shape': {'M': 8, 'N': 8}");
    expect_column(reply, "tasks", 1, "4");
    expect_column(reply, "memory_bytes", 1, "32");
    expect_column(reply, "traffic_bytes", 1, "128");
}

Test(cluster, says_what_it_cannot_plan) {
    static const struct {
        const char *source, *request, *where, *said;
    } cases[] = {
        {"kernel k(x: tensor<f32>[N]) { x[ctx.block.x] = 1.0 }", "'shape': {'N': 8}", "refusal",
         "has no @cluster"},
        {GEMM("TM in [64]"), "'shape': {'M': 8, 'N': 8}", "refusal", "dimension K"},
        {GEMM("TM in [64]"), "'devices': 1.5", "refusal", "devices, a whole number"},
        {GEMM("TM in [64]"), "'times': [{'shape': {}, 'time_ms': -1}]", "refusal", "times[0]"},
        {GEMM("TM in [1, 1024], TN in [1, 1024], TK in [1, 1024]"), "", "refusal",
         "1331 candidates"},
        {GEMM("TM in [1], TN in [1]"), "'shape': {'M': 999, 'N': 999, 'K': 1}",
         "candidates.0.reason", "more than 65536 tasks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *reply = plan(cases[i].source, cases[i].request);
        EXPECT_CONTAINS(string_at(reply, cases[i].where), cases[i].said);
    }
}
