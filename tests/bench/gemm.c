/* Matrix products and attention beside OpenBLAS. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "tests/bench/openblas.h"
#include "tests/bench/race.h"
#include "tests/bench/report.h"

#define LEAST_RATIO 0.9
#define LEAST_MEAN 1.1

enum { HEAD = 64 };

typedef struct Contest {
    const OpenBlas *blas;
    BlasProduct product; /* for attention, that of the scores */
    void *function;
    void *values, *ours, *theirs;
} Contest;

static void report_job(const json_t *job, bool is_large) {
    const json_t *seconds = json_object_get(job, "seconds");
    double compiling = json_get_number(seconds, "compiling", NAN);
    double verifying = json_get_number(seconds, "verifying", NAN);
    double timing = json_get_number(seconds, "timing", NAN);
    double other = json_get_number(seconds, "other", NAN);
    report("  the job took %.1f s: compiling %.1f, verifying %.1f, timing %.1f, the rest %.1f",
           compiling + verifying + timing + other, compiling, verifying, timing, other);
    if (is_large)
        report_target(verifying < timing, "verifying costs less than timing");
}

static double report_race(const double seconds[2], double flops) {
    double ratio = seconds[1] / seconds[0];
    report_target(ratio >= LEAST_RATIO, "tunerd %.0f GFLOP/s, OpenBLAS %.0f: %.2f (at least %g)",
                  1e-9 * flops / seconds[0], 1e-9 * flops / seconds[1], ratio, LEAST_RATIO);
    return ratio;
}

static void our_gemm(void *context) {
    const Contest *c = context;
    const BlasProduct *p = &c->product;
    if (((PlainGemm *)c->function)(p->a, p->b, c->ours, p->m, p->k, p->n) != 0)
        cr_assert_fail("the exported library has no variant for this shape");
}

static void their_gemm(void *context) {
    const Contest *c = context;
    openblas_multiply(c->blas, &c->product);
}

static double race_gemm(const OpenBlas *blas, ElemType elem, int64_t m, int64_t k, int64_t n) {
    CLEANUP(freep) char *source = gemm_source(elem, elem);
    CLEANUP(freep) char *shape = xformat("M=%d,K=%d,N=%d", (int)m, (int)k, (int)n);
    json_auto_t *job = NULL;
    void *function = race_tune(source, "gemm", shape, &job);
    report_job(job, m >= 1024 && k >= 1024 && n >= 1024);
    CLEANUP(array_done) Array a = array_random(elem, m * k), b = array_random(elem, k * n);
    CLEANUP(array_done) Array ours = array_random(elem, m * n), theirs = array_random(elem, m * n);
    Contest contest = {
        blas, {elem, m, k, n, a.data, b.data, theirs.data}, function, .ours = ours.data};
    double seconds[2], tolerance = (elem == ELEM_F32 ? 2e-5 : 1e-13) * sqrt((double)k);
    race(our_gemm, their_gemm, &contest, seconds);
    for (int64_t i = 0; i < m * n; i++)
        if (!(fabs(scalar_load(ours.data, i, elem).f - scalar_load(theirs.data, i, elem).f) <=
              tolerance))
            cr_assert_fail("element %ld differs from OpenBLAS's", (long)i);
    return report_race(seconds, 2.0 * (double)(m * k * n));
}

static void our_attention(void *context) {
    const Contest *c = context;
    const BlasProduct *p = &c->product;
    if (((Attention *)c->function)(p->a, p->b, c->values, c->ours, p->m) != 0)
        cr_assert_fail("the exported library has no variant for this shape");
}

/* The two products alone, which any attention that is not fused has to pay for. */
static void their_attention(void *context) {
    const Contest *c = context;
    const BlasProduct *p = &c->product;
    openblas_multiply(c->blas, p);
    openblas_multiply(c->blas,
                      &(BlasProduct){ELEM_F32, p->m, p->n, HEAD, p->c, c->values, c->theirs});
}

static double race_attention(const OpenBlas *blas, int64_t length) {
    CLEANUP(freep) char *shape = xformat("L=%d", (int)length);
    void *function = race_tune(attention_source, "attention", shape, NULL);
    CLEANUP(array_done) Array scores = array_random(ELEM_F32, length * length);
    CLEANUP(array_done) Array heads = array_random(ELEM_F32, 5 * length * HEAD);
    float (*head)[length * HEAD] = heads.data;
    Contest contest = {
        blas,     {ELEM_F32, length, HEAD, length, head[0], head[1], scores.data, true},
        function, head[2],
        head[3],  head[4]};
    double seconds[2];
    race(our_attention, their_attention, &contest, seconds);
    return report_race(seconds, 4.0 * (double)(length * length * HEAD));
}

Test(bench, gemm) {
    static const int shapes[][3] = {{1024, 1024, 1024}, {2048, 2048, 2048}, {1000, 1000, 1000},
                                    {128, 128, 128},    {257, 511, 383},    {32, 4096, 4096},
                                    {4096, 64, 4096}};
    /* Both sides follow OMP_NUM_THREADS, but only OpenBLAS follows these. */
    unsetenv("OPENBLAS_NUM_THREADS");
    unsetenv("GOTO_NUM_THREADS");
    OpenBlas blas = openblas_load();
    report("%s\nIt runs its %s kernels on %d threads", blas.config, blas.core, blas.threads);
    double logs = log(race_attention(&blas, 2048));
    int cases = 1;
    for (size_t i = 0; i < COUNT_OF(shapes); i++, cases++)
        logs += log(race_gemm(&blas, ELEM_F32, shapes[i][0], shapes[i][1], shapes[i][2]));
    report_target(exp(logs / cases) >= LEAST_MEAN,
                  "the geometric mean in f32 is %.2f (at least %g)", exp(logs / cases), LEAST_MEAN);
    report("\nIn f64:");
    race_gemm(&blas, ELEM_F64, 1024, 1024, 1024);
}
