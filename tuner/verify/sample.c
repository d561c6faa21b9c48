#include "tuner/verify/sample.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

enum { LEAST_BLOCKS = 4, MOST_BLOCKS = 32 };

/* More than the least blocks are taken only while they are this cheap. Where blocks differ in their
 * work, as in causal attention, a few say little of the whole, and more are worth their time. */
static const double spare_seconds = 0.01, spare_seconds_if_uneven = 0.5;

/* Bytes are those of the busiest block for every block, up to the tensors' sizes. An average would
 * change with how many edge blocks there was time to take. */
static void estimate_work(Sample *sample, double flops, const InterpCounts *busiest,
                          double blocks) {
    double readable = 0, writable = 0;
    for (int i = 0; i < sample->answer.count; i++) {
        const Tensor *tensor = &sample->answer.items[i];
        readable += tensor->param->read ? (double)tensor->bytes : 0;
        writable += tensor->param->written ? (double)tensor->bytes : 0;
    }
    sample->flops = flops;
    sample->bytes = fmin(readable, blocks * (double)busiest->bytes_loaded) +
                    fmin(writable, blocks * (double)busiest->bytes_stored);
}

/* Steps of about 0.618 of the way round spread evenly however few are taken, and a step that shares
 * no factor with the count never comes back to a block. */
static int64_t spreading_step(int64_t count) {
    for (int64_t step = (int64_t)((double)count * 0.618) + 1;; step++) {
        int64_t a = step, b = count;
        while (b != 0) {
            int64_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return step;
    }
}

int sample_take(Sample *sample, const Subject *subject, const Tensors *problem, double seconds,
                Diag *diag) {
    int r = tensors_fork(&sample->answer, problem, diag);
    if (r < 0)
        return r;
    int64_t total = subject_blocks(subject, &problem->shape), block = total - 1;
    int64_t spare_ns = clock_deadline_ns(spare_seconds);
    int64_t uneven_ns = clock_deadline_ns(fmin(spare_seconds_if_uneven, seconds / 2));
    InterpCounts counts = {0};
    InterpRun run = {.deadline_ns = clock_deadline_ns(seconds), .counts = &counts};
    if (subject->interacts || total <= 1) {
        sample->n_blocks = total;
        r = subject_interpret(subject, subject->ir, &sample->answer, run, diag);
        estimate_work(sample, (double)counts.flops, &counts, 1);
        return r;
    }

    /* The last block has the ragged edges and the largest addresses. It is not like the rest. */
    int64_t last_flops = 0, other_flops = 0;
    InterpCounts busiest = {0};
    run.blocks = &block;
    run.n_blocks = 1;
    run.written = sample->written = marks_new(&sample->arena, problem);
    for (int64_t step = spreading_step(total - 1);
         sample->n_blocks < total && sample->n_blocks < MOST_BLOCKS &&
         (sample->n_blocks < LEAST_BLOCKS || clock_now_ns() < spare_ns);
         sample->n_blocks++) {
        if ((r = subject_interpret(subject, subject->ir, &sample->answer, run, diag)) < 0)
            return r;
        if (sample->n_blocks == 0)
            last_flops = counts.flops;
        else
            other_flops += counts.flops;
        if (counts.flops != last_flops)
            spare_ns = uneven_ns;
        busiest.bytes_loaded = MAX(busiest.bytes_loaded, counts.bytes_loaded);
        busiest.bytes_stored = MAX(busiest.bytes_stored, counts.bytes_stored);
        counts = (InterpCounts){0};
        block = (int64_t)(((uint64_t)block + step) % (total - 1));
    }
    double weight = (double)(total - 1) / (double)(sample->n_blocks - 1);
    estimate_work(sample, (double)last_flops + weight * (double)other_flops, &busiest,
                  (double)total);
    return 0;
}

void sample_done(Sample *sample) {
    tensors_done(&sample->answer);
    arena_done(&sample->arena);
}
