/* exported.h: a tuned kernel, exported and loaded as a user would. */
#pragma once
#include "base/rng.h"
#include "tests/support/daemon.h"

typedef int Gemm(const float *a, const float *b, float *c, float alpha, float beta, int64_t m,
                 int64_t k, int64_t n);

void require_success(const Outcome *outcome);
/* The function of the kernel `name` in that file, once for each daemon. */
void *export_and_load(TestDaemon *daemon, const char *file, const char *name);
/* Of n by n. The caller frees it. */
float *random_matrix(Rng *rng, int n);
