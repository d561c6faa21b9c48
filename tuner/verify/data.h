/* data.h: what goes into tensors. One seed always gives the same bytes. */
#pragma once
#include "tuner/blobs.h"
#include "tuner/verify/tensors.h"

/* For a tensor that a request says nothing of: floats in [-1, 1), integers in [0, 8). */
DataSpec data_default(ElemType type);
/* Allocates a tensor and fills it; with DATA_ABSENT it stays zeros. */
int data_load(Tensors *tensors, int index, const DataSpec *spec, const Blobs *blobs, uint64_t seed,
              Diag *diag);
/* Floats from {-1, 0, 1}, whose sums and products are exact. */
void data_fill_ternary(Tensor *tensor, uint64_t seed);
/* Clears the sign of every float. */
void data_make_positive(Tensor *tensor);
