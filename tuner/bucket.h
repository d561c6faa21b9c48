/* bucket.h: the shapes that share one result, by a kernel's @key.
 * With @key(N = pow2, seed = ignore), every N from 1025 to 2048 and every seed have the key
 * {N: 2048}. A job measures the one shape that it was given, but tries only configurations that
 * suit the others too. */
#pragma once
#include "tuner/arguments.h"

/* The shape as a result's key has it. */
json_t *bucket_shape_to_json(const Arguments *arguments);

/* The kernel's conditions, and copies of them for other values in the bucket: its ends, and values
 * with each number of trailing zeros. A value is left out if no configuration would then remain.
 * That is a sample and no proof, so whoever serves the result still checks the shape asked for. */
Conditions bucket_conditions(const Arguments *arguments, const Bindings *pins, Arena *arena);
