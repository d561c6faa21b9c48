#include "tests/bundle/gpu.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "tests/bundle/report.h"

enum { NAN_BYTE = 0xff };

typedef struct Lap {
    void *start, *end;
} Lap;

int gpu_find(Gpu *gpu, const char *backend, Diag *diag) {
    CLEANUP(text_done) Text reasons = {0};
    for (const GpuDriver *const *driver = gpu_drivers; *driver; driver++) {
        CLEANUP(diag_done) Diag absence = {0};
        DeviceInfos devices = {0};
        if (backend && !streq(backend, (*driver)->name))
            continue;
        (*driver)->list(&gpu->arena, &devices, &absence);
        if (devices.count > 0 && driver_ordinal(devices.items) == 0)
            return card_find(devices.items, diag, &gpu->card);
        text_printf(&reasons, "%s%s", reasons.length ? "; " : "", diag_message(&absence));
    }
    return diag_fail(diag, -ENODEV, "%s", text_string(&reasons));
}

void gpu_done(Gpu *gpu) {
    arena_done(&gpu->arena);
}

bool gpu_is_amd(const Gpu *gpu) {
    return gpu->card.driver == &hip_driver;
}

void gpu_describe(const Gpu *gpu) {
    const DeviceInfo *info = gpu->card.info;
    report("  %s, %s: %d multiprocessors, %" PRId64 " KiB in its last cache", info->id, info->name,
           info->units, info->cache_bytes >> 10);
    report("  class %s", info->class_slug);
    report("  %s; code for %s", info->environment, info->arch);
}

int gpu_allocate(const Gpu *gpu, int64_t bytes, Diag *diag, void **ret_memory) {
    const GpuDriver *driver = gpu->card.driver;
    int r = card_allocate(&gpu->card, bytes, "the benchmark", diag, ret_memory);
    return r < 0 ? r : driver->check(driver->fill(*ret_memory, NAN_BYTE, bytes), "filling", diag);
}

int gpu_upload(const Gpu *gpu, const Tensor *tensor, Diag *diag, void **ret_memory) {
    const GpuDriver *driver = gpu->card.driver;
    int r = card_allocate(&gpu->card, tensor->bytes, "an input", diag, ret_memory);
    return r < 0 ? r
                 : driver->check(driver->upload(*ret_memory, tensor->data, tensor->bytes),
                                 "copying an input to the GPU", diag);
}

int gpu_download(const Gpu *gpu, const void *memory, Diag *diag, Tensor *tensor) {
    const GpuDriver *driver = gpu->card.driver;
    DriverResult result =
        driver->synchronise() ?: driver->download(tensor->data, memory, tensor->bytes);
    return driver->check(result, "waiting for the output", diag);
}

static int queue_lap(const Gpu *gpu, const Contender *contender, void *flush, const Lap *lap,
                     Diag *diag) {
    const GpuDriver *driver = gpu->card.driver;
    DriverResult result =
        driver->fill(flush, 0, gpu->card.info->flush_bytes) ?: driver->record(lap->start);
    int r;
    if ((r = driver->check(result, "starting a run", diag)) < 0 ||
        (r = contender->queue(contender->context, diag)) < 0)
        return r;
    return driver->check(driver->record(lap->end), "ending a run", diag);
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static int median_of(const GpuDriver *driver, const Lap *laps, int count, Diag *diag,
                     double *ret_ms) {
    float times[TIMED_ROUNDS] = {0};
    DriverResult result = driver->synchronise();
    for (int i = 0; !result && i < count; i++)
        result = driver->elapsed(laps[i].start, laps[i].end, &times[i]);
    qsort(times, count, sizeof *times, compare_floats);
    *ret_ms = times[count / 2];
    return driver->check(result, "timing", diag);
}

/* Nothing waits between rounds, so the host runs ahead and its delays stay out of the times. The
 * warm-up borrows the first round's events. */
int gpu_time(const Gpu *gpu, Contender *contenders, int count, int rounds, Diag *diag) {
    assert(count <= MAX_CONTENDERS && rounds <= TIMED_ROUNDS);
    const GpuDriver *driver = gpu->card.driver;
    Lap laps[MAX_CONTENDERS][TIMED_ROUNDS] = {0};
    void *flush = NULL;
    int r = gpu_allocate(gpu, gpu->card.info->flush_bytes, diag, &flush);
    for (int i = 0; r == 0 && i < count * rounds; i++) {
        Lap *lap = &laps[i % count][i / count];
        r = driver->check(driver->make_event(&lap->start) ?: driver->make_event(&lap->end),
                          "making events", diag);
    }
    for (int round = -WARM_UP_ROUNDS; round < rounds; round++)
        for (int i = 0; r == 0 && i < count; i++)
            r = queue_lap(gpu, &contenders[i], flush, &laps[i][round < 0 ? 0 : round], diag);
    for (int i = 0; r == 0 && i < count; i++)
        r = median_of(driver, laps[i], rounds, diag, &contenders[i].time_ms);
    return r;
}
