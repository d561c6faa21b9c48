/* loops.h: element-wise ops on whole arrays, for the types that kernels use most.
 * Each loop gives what ir_evaluate() gives, only sooner. */
#pragma once
#include "compiler/ir/ir.h"

/* Also compiles a function for AVX2. That leaves out FMA, so every host rounds alike. */
#define VECTORISED __attribute__((target_clones("avx2", "default")))

/* `in` has an array for each operand. `out` may be one of them, but overlaps none in part. */
typedef void ElementLoop(void *out, const void *const *in, int64_t count);

/* NULL if there is none. `from` is the type of the last operand and `to` that of the result. */
ElementLoop *element_loop_find(Opcode code, ElemType from, ElemType to);
