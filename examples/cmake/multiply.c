/* Multiplies two matrices with the tuned kernel, and checks the product. */
#include <stdio.h>

#include "gemm.h"

/* Any shape will do: the library picks the variant that was tuned for the nearest one. */
enum { M = 100, K = 70, N = 130 };

static float a[M * K], b[K * N], c[M * N];

int main(void) {
    for (int i = 0; i < M * K; i++)
        a[i] = (float)(i % 9 - 4);
    for (int i = 0; i < K * N; i++)
        b[i] = (float)(i % 7 - 3);
    int status = gemm(a, b, c, 1, 0, M, K, N);
    if (status != 0) {
        fprintf(stderr, "gemm() gave %d; gemm.h says why\n", status);
        return 1;
    }
    int wrong = 0;
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[i / N * K + k] * b[k * N + i % N];
        wrong += c[i] != sum;
    }
    printf("%d of %d elements are right\n", M * N - wrong, M * N);
    return wrong != 0;
}
