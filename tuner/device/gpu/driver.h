/* driver.h: what a vendor's driver must do, so that all GPUs are loaded, launched and timed alike.
 *
 * A driver's state is the process's: it finds one GPU, and keeps it until the process ends. All
 * work goes to the default stream, so copies, flushes and launches happen in the order of the
 * calls.
 *
 *     r = driver->check(driver->fill(memory, 0, bytes), "clearing", diag); */
#pragma once
#include "tuner/device/device.h"

/* The vendor's own number; 0 is success. Both vendors number these alike. */
typedef int DriverResult;
enum {
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_LAUNCH_OUT_OF_RESOURCES = 701,
    DRIVER_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
};

typedef struct GpuLimits {
    int grid_blocks[3];
    int shared_bytes; /* for one block */
    int unit_threads; /* resident at once */
    bool launches_cooperatively;
} GpuLimits;

/* Code on a GPU. */
typedef struct GpuCode {
    const LaunchPlan *plan; /* borrowed */
    Text bytes;             /* a driver may read them for as long as it has the module */
    void *module, *function;
    unsigned dynamic_shared_bytes;
    Resources resources;
} GpuCode;

typedef struct GpuDriver {
    const char *name; /* of its Backend */
    /* As a Backend's. Neither this nor `find` takes anything of a GPU. */
    void (*list)(Arena *arena, DeviceInfos *devices, Diag *absence);
    /* Chooses one of those, and comes before all that follows. */
    int (*find)(const DeviceInfo *info, Diag *diag, GpuLimits *ret_limits);
    /* Whether another process is on it, and what holds its clocks down (or NULL). */
    bool (*is_shared)(bool is_attached);
    const char *(*slowdown)(void);

    /* Gives the process a context, which all that follows needs. -EBUSY if it takes none now. */
    int (*attach)(const DeviceInfo *info, Diag *diag);
    /* 0 for success. Otherwise the message is "failed while DOING: NAME (its description)", with
     *     -ENOMEM   if the device's memory is full
     *     -ENODEV   if the hardware reports a fault of its own
     *     -ECHILD   for the rest, which may have ruined the context for the life of the process */
    int (*check)(DriverResult result, const char *doing, Diag *diag);

    DriverResult (*allocate)(size_t bytes, void **ret_memory);
    DriverResult (*release)(void *memory);
    DriverResult (*count_memory)(size_t *ret_free, size_t *ret_total);
    /* The first two wait. */
    DriverResult (*upload)(void *to, const void *from, size_t bytes);
    DriverResult (*download)(void *to, const void *from, size_t bytes);
    DriverResult (*copy)(void *to, const void *from, size_t bytes);
    DriverResult (*fill)(void *to, uint8_t value, size_t bytes);
    DriverResult (*synchronise)(void);

    /* Sets the module, the function, and what the code itself takes of a block's resources.
     * -ENOEXEC if the driver refuses it. */
    int (*load)(GpuCode *code, Diag *diag);
    /* Readies a function for its plan's launches, and counts its blocks that a unit holds. */
    DriverResult (*prepare)(const GpuCode *code, int *ret_blocks);
    DriverResult (*unload)(void *module);
    DriverResult (*find_variable)(void *module, const char *name, void **ret_memory,
                                  size_t *ret_bytes);
    /* What a launch takes, from arguments as a CpuEntry has them, which must outlast the result. */
    int (*arrange)(Arena *arena, const LaunchPlan *plan, void *const *args, Diag *diag,
                   void ***ret_params);
    DriverResult (*queue)(const GpuCode *code, const unsigned grid[3], void **params);

    DriverResult (*make_event)(void **ret_event);
    DriverResult (*record)(void *event);
    DriverResult (*elapsed)(void *start, void *end, float *ret_ms);
    /* A word of host memory that the stream can wait for, and its address on the device. */
    DriverResult (*make_gate)(void **ret_word, void **ret_address);
    DriverResult (*wait_until_at_least)(void *address, uint32_t value);

    /* PROBE_SYMBOL, as text that the driver compiles. NULL if it takes only machine code. */
    const char *probe;
} GpuDriver;

/* Sets each call to the function of its name, so that a driver that lacks one does not build. */
#define GPU_DRIVER_CALLS                                                                          \
    .find = find, .is_shared = is_shared, .slowdown = slowdown, .attach = attach, .check = check, \
    .allocate = allocate, .release = release, .count_memory = count_memory, .upload = upload,     \
    .download = download, .copy = copy, .fill = fill, .synchronise = synchronise, .load = load,   \
    .prepare = prepare, .unload = unload, .arrange = arrange, .queue = queue,                     \
    .find_variable = find_variable, .make_event = make_event, .record = record,                   \
    .elapsed = elapsed, .make_gate = make_gate, .wait_until_at_least = wait_until_at_least

/* A kernel of one thread that writes PROBE_MARK to its only parameter, a tensor of i32. */
#define PROBE_SYMBOL "tunerd_probe"
#define PROBE_MARK "24301"

extern const GpuDriver cuda_driver, hip_driver;
void cuda_list(Arena *arena, DeviceInfos *devices, Diag *absence);
void hip_list(Arena *arena, DeviceInfos *devices, Diag *absence);

/* What drivers share. */

/* Caches are hashed and not quite least-recently-used, so twice the size would leave some lines. */
enum { FLUSH_TIMES_CACHE = 4 };

/* Adds to `absence` why the GPU with that number is not listed. */
void driver_leave_out(const GpuDriver *driver, int ordinal, const Diag *why, Diag *absence);
/* The number of a listed GPU. */
int driver_ordinal(const DeviceInfo *info);
/* The values of the dimensions and the integer parameters among the arguments. */
Bindings driver_read_shape(Arena *arena, const Params *params, void *const *args);
/* The address of each argument that the code takes, with room after them for `more`. */
void **driver_point_at(Arena *arena, const LaunchPlan *plan, void *const *args, int more);
