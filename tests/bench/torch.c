/* Narrow products and attention beside PyTorch's CPU kernels. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "tests/bench/exported.h"
#include "tests/bench/race.h"
#include "tests/bench/report.h"

enum { SIDE = 1024, LENGTH = 2048, HEAD = 64, ROUNDS = 2 };

typedef struct Contest {
    void *function;
    void *inputs[3], *output;
} Contest;

static void run_gemm(void *context) {
    const Contest *c = context;
    if (((PlainGemm *)c->function)(c->inputs[0], c->inputs[1], c->output, SIDE, SIDE, SIDE) != 0)
        cr_assert_fail("the exported library has no variant for this shape");
}

static void run_attention(void *context) {
    const Contest *c = context;
    if (((Attention *)c->function)(c->inputs[0], c->inputs[1], c->inputs[2], c->output, LENGTH) !=
        0)
        cr_assert_fail("the exported library has no variant for this shape");
}

static double torch_seconds(const char *name, int size) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS(in_checkout(&folder, ".tools/torch/bin/python"), "-B",
                                          in_checkout(&folder, "tests/bench/torch_peers.py"), name,
                                          arena_format(&folder.arena, "%d", size)),
                                  NULL);
    require_success(&outcome);
    return strtod(outcome.out.data, NULL);
}

/* PyTorch's rounds come between two sets of ours. */
static void race_torch(const char *name, int size, double operations, Runner *runner,
                       Contest *contest) {
    double ours = INFINITY, theirs = NAN;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        if (round == ROUNDS)
            theirs = torch_seconds(name, size);
        ours = fmin(ours, race_round(runner, contest));
    }
    report("  %s: tunerd %.1f G operations/s, PyTorch %.1f: %.2f", name, 1e-9 * operations / ours,
           1e-9 * operations / theirs, theirs / ours);
}

static void race_gemm(ElemType factors, ElemType sums) {
    int64_t count = (int64_t)SIDE * SIDE;
    CLEANUP(freep) char *source = gemm_source(factors, sums);
    CLEANUP(freep) char *shape = xformat("M=%d,K=%d,N=%d", SIDE, SIDE, SIDE);
    CLEANUP(array_done) Array a = array_random(factors, count), b = array_random(factors, count);
    CLEANUP(array_done) Array c = array_random(sums, count);
    Contest contest = {race_tune(source, "gemm", shape, NULL), {a.data, b.data}, c.data};
    race_torch(elem_name(factors), SIDE, 2.0 * SIDE * (double)count, run_gemm, &contest);
}

Test(bench, torch) {
    race_gemm(ELEM_BF16, ELEM_F32);
    race_gemm(ELEM_I8, ELEM_I32);
    CLEANUP(freep) char *shape = xformat("L=%d", LENGTH);
    CLEANUP(array_done) Array heads = array_random(ELEM_F32, 4L * LENGTH * HEAD);
    float (*head)[LENGTH * HEAD] = heads.data;
    Contest contest = {race_tune(attention_source, "attention", shape, NULL),
                       {head[0], head[1], head[2]},
                       head[3]};
    race_torch("attention", LENGTH, 4.0 * LENGTH * LENGTH * HEAD, run_attention, &contest);
}
