/* Normalises the rows of a matrix with the tuned kernel, and checks them. */
#include <math.h>
#include <stdio.h>

#include "rms_norm.h"

/* The kernel is specialised for N, so the lock must have this N. Any M will do. */
enum { M = 37, N = 256 };

static float x[M][N], gain[N], y[M][N];

int main(void) {
    for (int n = 0; n < N; n++) {
        gain[n] = 2;
        for (int m = 0; m < M; m++)
            x[m][n] = (float)(n % 2 ? m + 1 : -m - 1);
    }
    if (rms_norm(*x, gain, *y, 1e-9f, M, N) != 0) {
        fputs("the lock has no variant for this shape on this processor\n", stderr);
        return 1;
    }
    int right = 0;
    for (int m = 0; m < M; m++)
        for (int n = 0; n < N; n++)
            right += fabsf(y[m][n] - copysignf(2, x[m][n])) < 1e-4f;
    printf("%d of %d elements are right\n", right, M * N);
    return right != M * N;
}
