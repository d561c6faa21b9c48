#include "tuner/verify/judge.h"

#include <math.h>

#include "base/clock.h"
#include "tuner/verify/rounding.h"

enum { MOST_REORDERED_BLOCKS = 256, REORDER_SECONDS = 2 };

/* Fills in subject->unordered, by interpreting some blocks forwards and backwards. */
static int find_unordered(Subject *subject, const Tensors *problem, Diag *diag) {
    if (!subject->may_collide)
        return 0;
    CLEANUP(tensors_done) Tensors forwards = {0};
    CLEANUP(tensors_done) Tensors backwards = {0};
    int r = tensors_fork(&forwards, problem, diag);
    if (r < 0 || (r = tensors_fork(&backwards, problem, diag)) < 0)
        return r;

    int64_t n_blocks = subject_blocks(subject, &problem->shape);
    int count = n_blocks < MOST_REORDERED_BLOCKS ? (int)n_blocks : MOST_REORDERED_BLOCKS;
    int64_t rising[MOST_REORDERED_BLOCKS], falling[MOST_REORDERED_BLOCKS];
    for (int i = 0; i < count; i++)
        rising[i] = falling[count - 1 - i] = i;
    InterpRun run = {
        .blocks = rising, .n_blocks = count, .deadline_ns = clock_deadline_ns(REORDER_SECONDS)};
    if (subject_interpret(subject, subject->ir, &forwards, run, diag) < 0)
        return 0;
    run.blocks = falling;
    if (subject_interpret(subject, subject->ir, &backwards, run, diag) < 0)
        return 0;

    /* A float sum in another order differs too, but far less than this. */
    Tolerance loose = {subject->bits, sqrt(rtol_for_bits(subject->bits)), NAN};
    for (int i = 0; i < problem->count; i++)
        if (tensor_is_output(&problem->items[i]))
            subject->unordered[i] |=
                compare_tensors(&backwards.items[i], &forwards.items[i], NULL, loose).count > 0;
    return 0;
}

/* Gives 1 if the kernel leaves the mismatch open. */
static int forgive(const Hearing *hearing, int index, const Mismatch *mismatch, Diag *diag) {
    const Tensors *problem = hearing->got->problem;
    int r = find_unordered(hearing->subject, problem, diag);
    if (r < 0 || hearing->subject->unordered[index])
        return r < 0 ? r : 1;
    /* Rounding decides what is written only through a branch. An integer may equal its poison. */
    bool lacks_writes = mismatch->unwritten + mismatch->stray > 0 &&
                        !elem_is_integer(hearing->got->items[index].param->type);
    if (!isnan(hearing->tolerance.rtol) || !isnan(hearing->tolerance.atol) ||
        (lacks_writes && !hearing->subject->branches))
        return 0;

    Dispute disputes[MOST_WITNESSES];
    for (int i = 0; i < MOST_WITNESSES; i++) {
        int64_t at = mismatch->witnesses[i];
        disputes[i] = (Dispute){
            index, at,
            compare_elements(&hearing->got->items[index], &hearing->wanted->items[index], at)};
    }
    return rounding_explains(hearing->subject, problem, disputes, MOST_WITNESSES, diag);
}

int judge(const Hearing *hearing, Diag *diag, Text *reason) {
    for (int i = 0; i < hearing->got->count; i++) {
        const Tensor *got = &hearing->got->items[i], *wanted = &hearing->wanted->items[i];
        if (!tensor_is_output(got) || !wanted->data || hearing->subject->unordered[i])
            continue;
        Mismatch mismatch = compare_tensors(got, wanted, hearing->only ? hearing->only[i] : NULL,
                                            hearing->tolerance);
        int r = mismatch.count == 0 ? 1 : forgive(hearing, i, &mismatch, diag);
        if (r == 0)
            mismatch_print(&mismatch, got, wanted, hearing->other, reason);
        if (r <= 0)
            return r;
    }
    return 1;
}

bool is_part_of(const Tensors *part, const Tensors *whole, Tolerance tolerance) {
    int64_t unwritten = 0;
    for (int i = 0; i < part->count; i++) {
        if (!tensor_is_output(&part->items[i]))
            continue;
        Mismatch mismatch = compare_tensors(&part->items[i], &whole->items[i], NULL, tolerance);
        if (mismatch.count > mismatch.unwritten)
            return false;
        unwritten += mismatch.unwritten;
    }
    return unwritten > 0;
}
