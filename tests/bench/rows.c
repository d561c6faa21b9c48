/* Kernels that memory should bound, beside a threaded copy of the same bytes. See
 * docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/bench/race.h"
#include "tests/bench/report.h"

#define LEAST_RATIO 0.9

/* Declared here, as clang-tidy does not find GCC's omp.h. */
int omp_get_thread_num(void);
int omp_get_num_threads(void);

enum { SIDE = 4096, COUNT = SIDE * SIDE };

typedef int RowKernel(const float *x, const float *gain, float *y, int64_t rows, int64_t columns);

typedef struct Contest {
    RowKernel *function;
    float *x, *gain, *y;
} Contest;

static void run_kernel(void *context) {
    const Contest *c = context;
    if (c->function(c->x, c->gain, c->y, SIDE, SIDE) != 0)
        cr_assert_fail("the exported library has no variant for this shape");
}

static void run_copy(void *context) {
    const Contest *c = context;
#pragma omp parallel
    {
        int64_t first = (int64_t)COUNT * omp_get_thread_num() / omp_get_num_threads();
        int64_t end = (int64_t)COUNT * (omp_get_thread_num() + 1) / omp_get_num_threads();
        memcpy(c->y + first, c->x + first, (end - first) * sizeof(float));
    }
}

Test(bench, rows) {
    static const char *const kernels[][2] = {
        {"softmax_rows", "softmax(x)"},
        {"rms_norm_rows", "rms_norm(x, gain[:], 1e-5)"},
        {"scaled_relu", "max(x * gain[:] + 0.5, 0.0)"},
    };
    CLEANUP(array_done) Array x = array_random(ELEM_F32, COUNT), y = array_random(ELEM_F32, COUNT);
    CLEANUP(array_done) Array gain = array_random(ELEM_F32, SIDE);
    CLEANUP(freep) char *shape = xformat("M=%d,N=%d", SIDE, SIDE);
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        CLEANUP(freep)
        char *source = xformat(
            "@autotune(ROWS in [1, 8])\n"
            "kernel %s(X: tensor<f32>[M, N], gain: tensor<f32>[N], Y: tensor<f32>[M, N]) {\n"
            "  let x = X[ctx.block.x * ROWS :+ ROWS, :]\n"
            "  Y[ctx.block.x * ROWS :+ ROWS, :] = %s\n"
            "}",
            kernels[i][0], kernels[i][1]);
        Contest contest = {(RowKernel *)race_tune(source, kernels[i][0], shape, NULL), x.data,
                           gain.data, y.data};
        double seconds[2], gigabytes = 2e-9 * COUNT * sizeof(float);
        race(run_kernel, run_copy, &contest, seconds);
        report_target(seconds[1] >= LEAST_RATIO * seconds[0],
                      "tunerd %.1f GB/s, the copy %.1f: %.2f (at least %g)", gigabytes / seconds[0],
                      gigabytes / seconds[1], seconds[1] / seconds[0], LEAST_RATIO);
    }
}
