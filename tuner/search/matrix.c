#include "tuner/search/matrix.h"

#include <math.h>

#include "base/memory.h"

static double dot(const double *a, const double *b, int count) {
    double sums[4] = {0};
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void add_multiple(double *restrict to, double factor, const double *restrict from,
                         int count) {
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            to[i + lane] += factor * from[i + lane];
    for (; i < count; i++)
        to[i] += factor * from[i];
}

/* Multiplies by W'W in place, and gives the squared length of the vector times W alone. Row i
 * reads the elements up to i, so going up and then down it never meets one that is overwritten. */
static double apply_twice(const double *whitening, int rows, double *vector) {
    for (int i = rows - 1; i >= 0; i--)
        vector[i] = dot(whitening + triangle(i), vector, i + 1);
    double square = dot(vector, vector, rows);
    for (int i = 0; i < rows; i++) {
        const double *row = whitening + triangle(i);
        add_multiple(vector, vector[i], row, i);
        vector[i] *= row[i];
    }
    return square;
}

/* Each row follows from the W of the rows above it. */
void matrix_whiten(double *matrix, int rows) {
    for (int i = 0; i < rows; i++) {
        double *row = matrix + triangle(i);
        row[i] = 1 / sqrt(fmax(row[i] - apply_twice(matrix, i, row), 1e-9));
        for (int j = 0; j < i; j++)
            row[j] *= -row[i];
    }
}

void matrix_solve(const double *whitening, int rows, double *vector) {
    apply_twice(whitening, rows, vector);
}

double *matrix_inverse(const double *whitening, int rows) {
    double *inverse = xcalloc(triangle(rows) + 1, sizeof(double));
    for (int k = 0; k < rows; k++) {
        const double *row = whitening + triangle(k);
        for (int i = 0; i <= k; i++)
            add_multiple(inverse + triangle(i), row[i], row, i + 1);
    }
    return inverse;
}
