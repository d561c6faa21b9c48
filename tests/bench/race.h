/* race.h: a kernel that is tuned and exported as a user would, timed beside a peer. */
#pragma once
#include "base/elem.h"
#include "tests/support/daemon.h"

/* Gives the exported function, which stays loaded. It prints the winner, and hands over the job's
 * JSON if `ret_job` is set. TUNERD_BENCH_TRIALS is the budget. */
void *race_tune(const char *source, const char *name, const char *shape, json_t **ret_job);

/* Numbers from -1 to 1 (for integers, from -100 to 100), laid out as NumPy would: just past a
 * cache line's start, on huge pages if there are many. */
typedef struct Array {
    void *data, *allocation;
} Array;

Array array_random(ElemType elem, int64_t count);
void array_done(Array *array);

typedef void Runner(void *context);

/* The least seconds that one call takes, in a round of them. */
double race_round(Runner *runner, void *context);
/* The least seconds of each, over alternating rounds. */
void race(Runner *ours, Runner *theirs, void *context, double ret_seconds[2]);

/* Sources that several benchmarks use. The caller frees them. */
char *gemm_source(ElemType factors, ElemType sums);
typedef int PlainGemm(const void *a, const void *b, void *c, int64_t m, int64_t k, int64_t n);
extern const char attention_source[];
typedef int Attention(const float *q, const float *k, const float *v, float *o, int64_t length);
