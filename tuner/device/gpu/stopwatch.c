#include "tuner/device/gpu/stopwatch.h"

#include <math.h>
#include <signal.h>

/* A driver may wait for the device in the middle of a launch, as it does under a profiler or with
 * CUDA_LAUNCH_BLOCKING. Behind a shut gate that would be for ever, so a timer opens the gate, and
 * one that keeps needing that is given up. */
enum { RESCUE_NS = 100000000, MOST_RESCUES = 3 };

static void open_gate(union sigval context) {
    Stopwatch *stopwatch = context.sival_ptr;
    __atomic_store_n(stopwatch->gate, __atomic_load_n(&stopwatch->turn, __ATOMIC_ACQUIRE),
                     __ATOMIC_RELEASE);
}

static void set_rescue(Stopwatch *stopwatch, long ns) {
    timer_settime(stopwatch->rescue, 0, &(struct itimerspec){.it_value.tv_nsec = ns}, NULL);
}

/* Gates are missing under some hypervisors, and before CUDA 11.7 unless a module option allows
 * them. Waiting at one that is open shows whether they work. */
static void make_gate(Stopwatch *stopwatch) {
    const GpuDriver *driver = stopwatch->driver;
    struct sigevent rescue = {.sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = open_gate,
                              .sigev_value.sival_ptr = stopwatch};
    void *word;
    if (driver->make_gate(&word, &stopwatch->gate_address))
        return;
    *(uint32_t *)word = 0;
    if (!driver->wait_until_at_least(stopwatch->gate_address, 0) &&
        timer_create(CLOCK_MONOTONIC, &rescue, &stopwatch->rescue) == 0)
        stopwatch->gate = word;
}

int stopwatch_init(Stopwatch *stopwatch, const GpuDriver *driver, Diag *diag) {
    *stopwatch = (Stopwatch){.driver = driver};
    make_gate(stopwatch);
    return driver->check(driver->make_event(&stopwatch->start)
                             ?: driver->make_event(&stopwatch->end),
                         "creating events", diag);
}

int stopwatch_start(Stopwatch *stopwatch, bool gated, Diag *diag) {
    const GpuDriver *driver = stopwatch->driver;
    DriverResult result = 0;
    stopwatch->is_held = gated && stopwatch->gate && stopwatch->n_rescues < MOST_RESCUES;
    if (stopwatch->is_held) {
        uint32_t turn = __atomic_add_fetch(&stopwatch->turn, 1, __ATOMIC_RELEASE);
        set_rescue(stopwatch, RESCUE_NS);
        result = driver->wait_until_at_least(stopwatch->gate_address, turn);
    }
    return driver->check(result ?: driver->record(stopwatch->start), "running", diag);
}

int stopwatch_stop(Stopwatch *stopwatch, Diag *diag, int64_t *ret_ns) {
    const GpuDriver *driver = stopwatch->driver;
    DriverResult result = driver->record(stopwatch->end);
    if (stopwatch->is_held) {
        bool was_rescued = __atomic_load_n(stopwatch->gate, __ATOMIC_ACQUIRE) == stopwatch->turn;
        stopwatch->n_rescues = was_rescued ? stopwatch->n_rescues + 1 : 0;
        open_gate((union sigval){.sival_ptr = stopwatch});
        set_rescue(stopwatch, 0);
    }
    float ms = 0;
    if (!result && !(result = driver->synchronise()))
        result = driver->elapsed(stopwatch->start, stopwatch->end, &ms);
    *ret_ns = llround((double)ms * 1e6);
    return driver->check(result, "running", diag);
}
