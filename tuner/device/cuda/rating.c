/* rating.c: the most that a GPU can do, from its attributes. */
#include "tuner/device/cuda/gpu.h"

/* Of CUdevice_attribute. */
enum { CLOCK_KHZ = 13, MEMORY_CLOCK_KHZ = 36, MEMORY_BUS_BITS = 37 };

/* Multiply-adds that one multiprocessor does in a cycle, by Arithmetic. The first two are the
 * programming guide's "Arithmetic Instructions", and the third follows from the data sheets. */
static const struct {
    int capability;
    int per_cycle[ARITHMETIC_COUNT];
} generations[] = {
    {70, {64, 32, 512}}, {75, {64, 2, 512}},    {80, {64, 32, 1024}},   {86, {128, 2, 512}},
    {89, {128, 2, 512}}, {90, {128, 64, 2048}}, {100, {128, 64, 4096}}, {120, {128, 2, 512}},
};

Peak cuda_rating(const Cuda *cuda, CudaDevice device) {
    /* Memory moves data on both edges of its clock. */
    Peak peak = {.gbps = 2e-6 * cuda_attribute(cuda, device, MEMORY_CLOCK_KHZ) *
                         cuda_attribute(cuda, device, MEMORY_BUS_BITS) / 8};
    double gigacycles = 1e-6 * cuda_attribute(cuda, device, CLOCK_KHZ) *
                        cuda_attribute(cuda, device, CUDA_DEVICE_MULTIPROCESSORS);
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        if (generations[i].capability == cuda_capability(cuda, device))
            for (int kind = 0; kind < ARITHMETIC_COUNT; kind++)
                peak.gflops[kind] = 2 * gigacycles * generations[i].per_cycle[kind];
    return peak;
}
