#include "tuner/search/statistics.h"

#include <math.h>
#include <stdlib.h>

void samples_add(Samples *samples, double value) {
    if (samples->count < MOST_SAMPLES)
        samples->values[samples->count++] = value;
}

double samples_least(const Samples *samples) {
    double least = INFINITY;
    for (int i = 0; i < samples->count; i++)
        least = fmin(least, samples->values[i]);
    return least;
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The number of samples below the true median is binomial. This is the most that may be cut from
 * each end while the chance of cutting the median off stays within 2.5% a side. */
static int cut_for_confidence(int count) {
    double term = ldexp(1, -count), tail = term;
    int cut = 0;
    for (;;) {
        term *= (double)(count - cut) / (cut + 1);
        tail += term;
        if (tail > 0.025)
            return cut;
        cut++;
    }
}

Estimate samples_estimate(const Samples *samples) {
    Samples sorted = *samples;
    int count = sorted.count, cut = cut_for_confidence(count);
    qsort(sorted.values, count, sizeof(double), compare_doubles);
    return (Estimate){.median = (sorted.values[(count - 1) / 2] + sorted.values[count / 2]) / 2,
                      .low = sorted.values[cut],
                      .high = sorted.values[count - 1 - cut]};
}

Estimate samples_ratio(const Samples *a, const Samples *b) {
    Samples ratios = {0};
    for (int i = 0; i < a->count && i < b->count; i++)
        samples_add(&ratios, a->values[i] / b->values[i]);
    return samples_estimate(&ratios);
}

Estimate estimate_scale(Estimate estimate, double factor) {
    return (Estimate){estimate.median * factor, estimate.low * factor, estimate.high * factor};
}

bool estimate_is_tight(Estimate estimate, double share) {
    return estimate.low >= estimate.median * (1 - share) &&
           estimate.high <= estimate.median * (1 + share);
}

/* Newton's method never overshoots from 0, since the curve bends away on both sides. */
double normal_quantile(double share) {
    double z = 0, step;
    do {
        step = (erfc(-z * M_SQRT1_2) / 2 - share) * sqrt(2 * M_PI) * exp(z * z / 2);
        z -= step;
    } while (fabs(step) > 1e-6);
    return z;
}
