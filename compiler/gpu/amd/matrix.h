/* matrix.h: AMD's matrix cores, through MFMA on CDNA and WMMA on the others.
 *
 * All the instructions here give D[16, 16] += A @ B. Lane l has row l % 16 of A, column l % 16 of B
 * and of D, and a share of K and of D's rows that follows its other bits. Three things are ours to
 * choose, and together they make every access a wide one:
 *   - A is the right factor and B the left, so that a lane's sums lie along one row of the result.
 *   - Any column of the right factor may stand in any row of A. We put neighbours in the rows whose
 *     sums one lane holds.
 *   - K may be in any order that is the same in both. A lane gets 16 consecutive bytes of it, which
 *     may feed several instructions.
 * The sums then have the very layout of a left factor, so one product feeds the next in registers.
 * Only RDNA 3 differs: there each lane needs all of K. */
#pragma once
#include "compiler/gpu/vendor.h"

/* As Vendor's `matrix_unit`. */
const MatrixUnit *amd_matrix_unit(const UnitRequest *request);
