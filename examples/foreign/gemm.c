/* C = A @ B in f32. A block of ROWS by COLUMNS sums stays in registers along all of K.
 *   tunectl tune examples/foreign/gemm.c --shape M=512,N=512,K=512 */

/* With constants for `rows` and `columns`, the compiler unrolls and vectorises this. */
static inline __attribute__((always_inline)) void
multiply_block(const float *A, const float *B, float *C, long N, long K, long rows, long columns) {
    float sums[ROWS][COLUMNS] = {0};
    for (long k = 0; k < K; k++)
        for (long i = 0; i < rows; i++)
#pragma omp simd
            for (long j = 0; j < columns; j++)
                sums[i][j] += A[i * K + k] * B[k * N + j];
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++)
            C[i * N + j] = sums[i][j];
}

static long least(long a, long b) {
    return a < b ? a : b;
}

//@autotune(ROWS in [1, 2, 4, 6, 8], COLUMNS in [8, 16, 32, 64])
//@kernel gemm(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N],
//@            M: i64, N: i64, K: i64)
void gemm(const float *A, const float *B, float *C, long M, long N, long K) {
#pragma omp parallel for collapse(2)
    for (long j = 0; j < N; j += COLUMNS)
        for (long i = 0; i < M; i += ROWS) {
            if (i + ROWS <= M && j + COLUMNS <= N)
                multiply_block(A + i * K, B + j, C + i * N + j, N, K, ROWS, COLUMNS);
            else
                multiply_block(A + i * K, B + j, C + i * N + j, N, K, least(M - i, ROWS),
                               least(N - j, COLUMNS));
        }
}
