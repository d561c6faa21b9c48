/* matrix.h: symmetric positive definite matrices, held as their lower triangles by rows. */
#pragma once

/* How many elements the first `rows` rows have, and so where the next begins. */
static inline long triangle(long rows) {
    return rows * (rows + 1) / 2;
}

/* Replaces K by the triangular W for which the inverse of K is W'W. The first rows of W are then
 * the W of the first rows of K. */
void matrix_whiten(double *matrix, int rows);
/* Multiplies a vector by the inverse of K. */
void matrix_solve(const double *whitening, int rows, double *vector);
/* The inverse of K. The caller frees it. */
double *matrix_inverse(const double *whitening, int rows);
