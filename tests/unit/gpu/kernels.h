/* kernels.h: sources for the tests of the GPU back end, in the tests' arena. */
#pragma once
#include "compiler/target/narrow.h"
#include "tests/unit/cpu/source.h"

/* A product of `elem` matrices in tiles of 128 x 128 x depth. Its sums are called `t`. */
const char *product(const char *attributes, const char *elem, int depth);
/* One pass of attention over f16 heads of 64, whose query tile is called `q`. */
const char *attention(const char *attributes);
/* A body over `X` and `Y`, f32 tensors with rows of `columns`; `r` is the first of 8 rows. */
const char *on_rows(const char *attributes, int columns, const char *body);

/* A copy to narrow, and the compilation of a source for one. */
Target *target_named(const char *name);
int try_for(const char *source, const Target *target, EmitKind emit, Artifact *ret_artifact);
Artifact compile_for(const char *source, const Target *target, EmitKind emit);

#define ALIGNED "@aligned(M = 128, N = 128, D = 64)"
