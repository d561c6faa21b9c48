#include "tuner/device/peak.h"

#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* Enough chains to fill two pipelines of four stages, with some to spare. A try takes about half a
 * millisecond, as waking a thread can take a tenth of that. */
enum { CHAINS = 12, STEPS = 1 << 18, TRIES = 4 };
/* Past the first, no cache holds it. A measurement moves at least the second. */
enum { MOST_BYTES = 512 << 20, LEAST_TRAFFIC_BYTES = 32 << 20, PAGE_BYTES = 4096 };

/* The runtime that kernels use, so these are the same threads. */
void GOMP_parallel(void (*work)(void *), void *context, unsigned threads, unsigned flags);
int omp_get_thread_num(void);

typedef struct Drill {
    void (*work)(const struct Drill *drill, char *memory);
    char *memory;
    size_t thread_bytes;
    int passes;
} Drill;

#define EACH_CHAIN _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++)

/* The empty statements hide the values from the compiler, which must then do all the work. */
#define DEFINE_DRILLS(bits, features, multiply_add)                                                \
    __attribute__((target(features))) static void compute##bits(const Drill *drill,                \
                                                                char *memory) {                    \
        (void)drill, (void)memory;                                                                 \
        __m##bits sums[CHAINS] = {0}, factor = {0};                                                \
        __asm__ volatile("" : "+v"(factor));                                                       \
        for (int step = 0; step < STEPS; step++) {                                                 \
            EACH_CHAIN {                                                                           \
                sums[i] = multiply_add(sums[i], factor, factor);                                   \
                __asm__ volatile("" : "+v"(sums[i]));                                              \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    __attribute__((target(features))) static void read##bits(const Drill *drill, char *memory) {   \
        const __m##bits *end = (const __m##bits *)(memory + drill->thread_bytes);                  \
        _Pragma("GCC unroll 8") for (const __m##bits *at = (__m##bits *)memory; at < end;          \
                                     at++) __asm__ volatile("" : : "v"(*at));                      \
    }                                                                                              \
    __attribute__((target(features))) static void update##bits(const Drill *drill, char *memory) { \
        const __m##bits *end = (const __m##bits *)(memory + drill->thread_bytes);                  \
        _Pragma("GCC unroll 8") for (__m##bits *at = (__m##bits *)memory; at < end; at++) {        \
            *at += 1;                                                                              \
        }                                                                                          \
    }

#define MULTIPLY_THEN_ADD(a, b, c) ((a) * (b) + (c))
DEFINE_DRILLS(128, "sse2", MULTIPLY_THEN_ADD)
DEFINE_DRILLS(256, "avx2,fma", _mm256_fmadd_ps)
DEFINE_DRILLS(512, "avx512f", _mm512_fmadd_ps)

typedef struct Drills {
    int lanes;
    void (*compute)(const Drill *, char *), (*read)(const Drill *, char *),
        (*update)(const Drill *, char *);
} Drills;

static Drills widest_drills(void) {
    if (__builtin_cpu_supports("avx512f"))
        return (Drills){16, compute512, read512, update512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (Drills){8, compute256, read256, update256};
    return (Drills){4, compute128, read128, update128};
}

static void run_on_thread(void *context) {
    const Drill *drill = context;
    char *memory =
        drill->memory ? drill->memory + omp_get_thread_num() * drill->thread_bytes : NULL;
    for (int pass = 0; pass < drill->passes; pass++)
        drill->work(drill, memory);
}

static double least_ns(Drill drill, int threads) {
    double least = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        int64_t began_ns = clock_now_ns();
        GOMP_parallel(run_on_thread, &drill, threads, 0);
        least = fmin(least, (double)(clock_now_ns() - began_ns));
    }
    return least;
}

static void clear(const Drill *drill, char *memory) {
    memset(memory, 0, drill->thread_bytes);
}

/* An update moves each of its bytes twice, so half as many make the same traffic. */
static double measure_gbps(const Drills *drills, int threads, int64_t bytes) {
    size_t pages = (size_t)fmin((double)bytes, MOST_BYTES) / threads / PAGE_BYTES + 1;
    size_t all_bytes = threads * pages * PAGE_BYTES;
    CLEANUP(freep) char *memory = aligned_alloc(PAGE_BYTES, all_bytes);
    if (!memory)
        return 0;
    Drill drill = {clear, memory, pages * PAGE_BYTES, 1};
    GOMP_parallel(run_on_thread, &drill, threads, 0);
    drill = (Drill){drills->read, memory, pages * PAGE_BYTES,
                    (int)(LEAST_TRAFFIC_BYTES / all_bytes + 1)};
    double reading_ns = least_ns(drill, threads);
    drill.work = drills->update;
    drill.thread_bytes /= 2;
    return (double)all_bytes * drill.passes / fmin(reading_ns, least_ns(drill, threads));
}

Peak cpu_measure_peak(const DeviceInfo *device, int64_t bytes) {
    Drills drills = widest_drills();
    double flops = 2.0 * STEPS * CHAINS * drills.lanes * device->units;
    double gflops = flops / least_ns((Drill){drills.compute, .passes = 1}, device->units);
    return (Peak){.gflops = {[ARITHMETIC_F32] = gflops, [ARITHMETIC_F64] = gflops / 2},
                  .gbps = measure_gbps(&drills, device->units, bytes)};
}
