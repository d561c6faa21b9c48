/* peak.h: the most that this machine's processors can do, measured in a few milliseconds. */
#pragma once
#include "tuner/tuner.h"

/* Multiply-adds from registers, and the faster of reading and updating `bytes` of traffic, in
 * whichever cache that fits. A rate that cannot be measured is 0. */
Peak cpu_measure_peak(const DeviceInfo *device, int64_t bytes);
