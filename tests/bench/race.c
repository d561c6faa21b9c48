#include "tests/bench/race.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/bench/exported.h"
#include "tests/bench/report.h"

#define ROUND_SECONDS 0.15

/* The pause lets the other side's threads stop spinning. */
enum { ROUNDS = 4, LEAST_CALLS = 2, PAUSE_US = 250000 };
enum { HUGE_PAGE = 2 << 20, MALLOC_OFFSET = 16 };

void *race_tune(const char *source, const char *name, const char *shape, json_t **ret_job) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "kernel.tile", source);
    CLEANUP(outcome_done)
    Outcome tuned = daemon_tunectl(
        &daemon, STRINGS("tune", file, "--device", "cpu", "--shape", shape, "--trials",
                         getenv("TUNERD_BENCH_TRIALS") ?: "24", "--seconds", "40", "--json"));
    require_success(&tuned);
    json_auto_t *job = json_loads(tuned.out.data, 0, NULL);
    cr_assert_not_null(job, "%s", tuned.out.data);
    const json_t *result = json_object_get(job, "result");
    CLEANUP(freep) char *config = json_canonical(json_object_get(result, "config"));
    CLEANUP(freep) char *schedule = json_canonical(json_object_get(result, "schedule"));
    report("\n%s %s\n  winner %s, schedule %s", name, shape, config, schedule);
    if (ret_job)
        *ret_job = TAKE(job);
    return export_and_load(&daemon, file, name);
}

Array array_random(ElemType elem, int64_t count) {
    static Rng rng = {1};
    size_t bytes = roundup(count * elem_bytes(elem) + MALLOC_OFFSET, HUGE_PAGE);
    char *allocation = aligned_alloc(HUGE_PAGE, bytes);
    cr_assert_not_null(allocation);
    if (bytes > 2UL * HUGE_PAGE)
        madvise(allocation, bytes, MADV_HUGEPAGE);
    Array array = {allocation + MALLOC_OFFSET, allocation};
    for (int64_t i = 0; i < count; i++) {
        double x = 2 * rng_unit(&rng) - 1;
        scalar_store(array.data, i, elem,
                     elem_is_float(elem) ? (Scalar){.f = x} : (Scalar){.i = (int64_t)(100 * x)});
    }
    return array;
}

void array_done(Array *array) {
    free(array->allocation);
}

double race_round(Runner *runner, void *context) {
    usleep(PAUSE_US);
    double best = INFINITY;
    int64_t end = clock_deadline_ns(ROUND_SECONDS);
    for (int calls = 0; calls < LEAST_CALLS || clock_now_ns() < end; calls++) {
        int64_t began = clock_now_ns();
        runner(context);
        best = fmin(best, 1e-9 * (double)(clock_now_ns() - began));
    }
    return best;
}

void race(Runner *ours, Runner *theirs, void *context, double ret_seconds[2]) {
    ret_seconds[0] = ret_seconds[1] = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        ret_seconds[0] = fmin(ret_seconds[0], race_round(ours, context));
        ret_seconds[1] = fmin(ret_seconds[1], race_round(theirs, context));
    }
}

char *gemm_source(ElemType factors, ElemType sums) {
    const char *in = elem_name(factors), *out = elem_name(sums);
    return xformat("@autotune(ROWS in [32, 256], COLUMNS in [32, 256]) @tensorcore\n"
                   "kernel gemm(A: tensor<%s>[M, K], B: tensor<%s>[K, N], C: tensor<%s>[M, N]) {\n"
                   "  let i = ctx.block.x * ROWS; let j = ctx.block.y * COLUMNS\n"
                   "  var sum: tile<%s>[ROWS, COLUMNS] = 0\n"
                   "  for k in range(0, K, 32) {\n"
                   "    sum += dot(A[i :+ ROWS, k :+ 32], B[k :+ 32, j :+ COLUMNS])\n"
                   "  }\n"
                   "  C[i :+ ROWS, j :+ COLUMNS] = sum\n"
                   "}",
                   in, in, out, out);
}

const char attention_source[] =
    "@autotune(ROWS in [32, 256], STEP in [64, 256])\n"
    "kernel attention(Q: tensor<f32>[L, 64], K: tensor<f32>[L, 64], V: tensor<f32>[L, 64],\n"
    "                 O: tensor<f32>[L, 64]) {\n"
    "  let row = ctx.block.x * ROWS\n"
    "  let queries = Q[row :+ ROWS, :] / 8\n"
    "  var largest: tile<f32>[ROWS, 1] = -1e30; var total: tile<f32>[ROWS, 1] = 0\n"
    "  var blend: tile<f32>[ROWS, 64] = 0\n"
    "  for key in range(0, L, STEP) {\n"
    "    let scores = where(key + iota(1) < L, dot_t(queries, K[key :+ STEP, :]), -1e30)\n"
    "    let raised = max(largest, rowmax(scores))\n"
    "    let shrink = exp(largest - raised); let weights = exp(scores - raised)\n"
    "    total = shrink * total + rowsum(weights)\n"
    "    blend = shrink * blend + dot(weights, V[key :+ STEP, :])\n"
    "    largest = raised\n"
    "  }\n"
    "  O[row :+ ROWS, :] = blend / total\n"
    "}";
