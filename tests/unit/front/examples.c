/* Every kernel in examples/ lowers in all of its configurations and computes what it says. */
#include <dirent.h>
#include <math.h>

#include "base/rng.h"
#include "tests/unit/front/harness.h"

static double *random_values(int count) {
    static Rng rng;
    double *values = arena_array(test_arena(), double, count);
    for (int i = 0; i < count; i++)
        values[i] = (float)(rng_unit(&rng) * 2 - 1);
    return values;
}

static void expect_close(const double *found, const double *wanted, int count) {
    for (int i = 0; i < count; i++)
        if (!(fabs(found[i] - wanted[i]) <= 1e-5 * (1 + fabs(wanted[i]))))
            cr_assert_fail("element %d is %g, not %g", i, found[i], wanted[i]);
}

static void lower_every_configuration(const char *source) {
    const Kernel *kernel = checked(source);
    for (int number = 0;; number++) {
        CLEANUP(text_done) Text values = {0};
        Bindings config = *values_of("N=100,D=64");
        int rest = number;
        vec_each (constant, &kernel->constants) {
            bindings_set(&config, test_arena(), constant->name,
                         constant->values.items[rest % constant->values.count]);
            rest /= constant->values.count;
        }
        if (rest > 0)
            return;
        bindings_print(&config, &values);
        lowered(source, text_string(&values));
    }
}

Test(examples, all_lower_in_every_configuration) {
    DIR *folder = opendir(example_path(""));
    cr_assert_not_null(folder);
    int count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.') {
            lower_every_configuration(example_source(entry->d_name));
            count++;
        }
    }
    if (folder)
        closedir(folder);
    cr_expect_geq(count, 5);
}

Test(examples, gemm) {
    enum { M = 37, N = 70, K = 45 };
    double *a = random_values(M * K), *b = random_values(K * N), *c = random_values(M * N);
    double alpha = 0.5, beta = -2, wanted[M * N];
    for (int i = 0; i < M * N; i++) {
        wanted[i] = beta * c[i];
        for (int k = 0; k < K; k++)
            wanted[i] += alpha * a[i / N * K + k] * b[k * N + i % N];
    }
    run_kernel(example_source("gemm.tile"), "M=37,N=70,K=45", (double *[]){a, b, c, &alpha, &beta});
    expect_close(c, wanted, M * N);
}

static void normalise_exponentials(double *row, int count) {
    double total = 0;
    for (int i = 0; i < count; i++)
        total += row[i] = exp(row[i]);
    for (int i = 0; i < count; i++)
        row[i] /= total;
}

Test(examples, attention) {
    enum { H = 2, L = 75, D = 8, SIZE = H * L * D };
    double *q = random_values(SIZE), *k = random_values(SIZE), *v = random_values(SIZE);
    double scale = 0.75, wanted[SIZE] = {0};
    for (int row = 0; row < H * L; row++) {
        int first = row / L * L, n_seen = row % L + 1;
        double weights[L] = {0};
        for (int i = 0; i < n_seen * D; i++)
            weights[i / D] += scale * q[row * D + i % D] * k[first * D + i];
        normalise_exponentials(weights, n_seen);
        for (int i = 0; i < n_seen * D; i++)
            wanted[row * D + i % D] += weights[i / D] * v[first * D + i];
    }
    static const char *const variants[] = {"H=2,L=75,D=8", "H=2,L=75,D=8,ROWS=64,STEP=32"};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        double *o = random_values(SIZE);
        run_kernel(example_source("attention.tile"), variants[i], (double *[]){q, k, v, o, &scale});
        expect_close(o, wanted, SIZE);
    }
}

Test(examples, softmax) {
    enum { M = 5, N = 300 };
    double *x = random_values(M * N), *y = random_values(M * N);
    for (int i = 0; i < M * N; i++)
        x[i] = (float)(x[i] * 20 - 200); /* far below the zeros past a row's end */
    run_kernel(example_source("softmax.tile"), "M=5,N=300,ROWS=2", (double *[]){x, y});
    for (int row = 0; row < M; row++)
        normalise_exponentials(x + row * N, N);
    expect_close(y, x, M * N);
}

Test(examples, layer_norm) {
    enum { M = 5, N = 50 };
    double *x = random_values(M * N), *gain = random_values(N), *bias = random_values(N);
    double *y = random_values(M * N), epsilon = 0.125;
    run_kernel(example_source("layer_norm.tile"), "M=5,N=50,ROWS=4",
               (double *[]){x, gain, bias, y, &epsilon});
    for (double *row = x; row < x + M * N; row += N) {
        double mean = 0, variance = 0;
        for (int i = 0; i < N; i++)
            mean += row[i] / N;
        for (int i = 0; i < N; i++)
            variance += (row[i] - mean) * (row[i] - mean) / N;
        for (int i = 0; i < N; i++)
            row[i] = (row[i] - mean) / sqrt(variance + epsilon) * gain[i] + bias[i];
    }
    expect_close(y, x, M * N);
}

Test(examples, swiglu) {
    enum { N = 700 };
    double *gate = random_values(N), *up = random_values(N), *out = random_values(N);
    run_kernel(example_source("swiglu.tile"), "N=700", (double *[]){gate, up, out});
    for (int i = 0; i < N; i++)
        up[i] *= gate[i] / (1 + exp(-gate[i]));
    expect_close(out, up, N);
}
