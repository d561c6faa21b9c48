/* outputs.h: how outputs are compared when no interpreter can say what a kernel does: those of a
 * foreign kernel, and those whose layout follows the configuration. */
#pragma once
#include "tuner/verify/compare.h"

/* The least rtol that allows for sums as long as the tensors' sizes suggest, in any order. */
double outputs_least_rtol(const Tensors *tensors, int bits);
/* Whether the elements add up to the same. If not, it appends why, calling `wanted` by `other`. */
bool outputs_sums_agree(const Tensor *got, const Tensor *wanted, Tolerance tolerance,
                        const char *other, Text *reason);
/* For a tensor that starts as `first` and not as poison, and in which two answers differ: whether
 * `got` agrees with `wanted` wherever that has changed, and with `wholly` has changed all. False if
 * `wanted` has changed nothing, since the tensor may then be an input. */
bool outputs_change_more(const Tensor *got, const Tensor *wanted, const char *first,
                         Tolerance tolerance, bool wholly);
