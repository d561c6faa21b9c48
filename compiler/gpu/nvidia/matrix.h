/* matrix.h: NVIDIA's tensor cores, through mma.sync and WMMA. */
#pragma once
#include "compiler/gpu/vendor.h"

/* As Vendor's `matrix_unit`. */
const MatrixUnit *nvidia_matrix_unit(const UnitRequest *request);
