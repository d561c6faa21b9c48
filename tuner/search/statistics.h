/* statistics.h: what a few noisy timings say. Noise only ever adds time and has a long tail, so
 * everything here rests on medians and assumes no distribution. */
#pragma once
#include <stdbool.h>

enum { MOST_SAMPLES = 64 };

typedef struct Samples {
    int count;
    double values[MOST_SAMPLES];
} Samples;

/* A median and its 95% confidence interval. Below 6 samples that is their whole range. */
typedef struct Estimate {
    double median, low, high;
} Estimate;

/* Drops the value when there is no room. */
void samples_add(Samples *samples, double value);
/* These need a sample. */
double samples_least(const Samples *samples);
Estimate samples_estimate(const Samples *samples);
/* Of a[i] / b[i], for samples that were taken in turns: drift that both saw cancels. */
Estimate samples_ratio(const Samples *a, const Samples *b);
Estimate estimate_scale(Estimate estimate, double factor);
/* Whether the interval is within `share` of the median on both sides. */
bool estimate_is_tight(Estimate estimate, double share);

/* The value below which that share of a standard normal distribution lies. */
double normal_quantile(double share);
