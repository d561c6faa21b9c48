/* tuner.h: this node's devices, and the worker processes that compile for them and run on them.
 * A Tuner links no LLVM and runs no kernel: `tunerd-worker` children do both. Any number of threads
 * may use one Tuner at once. Its calls block, and take turns at a device by themselves. */
#pragma once
#include "base/diag.h"
#include "base/hash.h"
#include "tuner/sandbox/sandbox.h"

typedef struct Tuner Tuner;
struct Target;

typedef enum Arithmetic {
    ARITHMETIC_F32,
    ARITHMETIC_F64,
    ARITHMETIC_MATRIX, /* dense f16 on a GPU's matrix units */
    ARITHMETIC_COUNT,
} Arithmetic;

/* The most that a device can do. 0 is unknown. */
typedef struct Peak {
    double gflops[ARITHMETIC_COUNT], gbps;
} Peak;

typedef struct DeviceInfo {
    const char *id;         /* "cpu", "cuda:0" */
    const char *class_slug; /* the same for all devices that perform alike */
    const char *backend;    /* "cpu", "cuda", "hip" */
    const char *name;       /* as the maker has it */
    const char *arch;       /* the name of its target, or its target ID */
    const char *uuid;       /* NULL on a CPU */
    /* The worker's build and the driver: under another, a result is stale. */
    const char *environment;
    /* The compilers of its foreign language, or else why it has none. Only the daemon has these. */
    const char *toolkit, *toolkit_absence;
    const char *foreign_environment; /* the environment and the toolkit, for a foreign result */
    int64_t memory_bytes;            /* what a job may use */
    int64_t host_memory_bytes;       /* for a GPU, what it may use beside that; 0 if unknown */
    int64_t cache_bytes;             /* of the last level */
    int64_t flush_bytes;     /* written to empty that cache; 0 where it is flushed by address */
    int units;               /* threads or multiprocessors */
    int code_object_version; /* the newest that an AMD GPU's runtime loads; else 0 */
    bool is_gpu, is_emulated;
    Peak rated; /* from a GPU's attributes; only a worker has it */
} DeviceInfo;

typedef struct TunerOptions {
    const char *worker_path; /* NULL for tunerd-worker beside this program */
    const char *devices;     /* ids between commas, or "none"; NULL for all */
    bool shares_gpus;        /* works on a GPU even while another process is on it */
    SandboxOptions sandbox;  /* its strings must outlive the Tuner */
} TunerOptions;

/* Asks a worker what devices there are. -EINVAL if `devices` names one that is absent. */
int tuner_new(const TunerOptions *options, Diag *diag, Tuner **ret_tuner);
/* Ends the workers. No call may be in progress. */
void tuner_free(Tuner *tuner);
DEFINE_CLEANUP(Tuner *, tuner_free)

/* Devices never change, and live as long as the Tuner. NULL past the last. */
const DeviceInfo *tuner_device_at(const Tuner *tuner, int index);
/* By id, class or back end; NULL picks the default device. Of several, it prefers one that is in
 * service. -ENOENT, listing the devices, otherwise. */
int tuner_find_device(const Tuner *tuner, const char *name, Diag *diag,
                      const DeviceInfo **ret_device);
/* {id, class, backend, name, arch, uuid, environment, memory_bytes, cache_bytes, flush_bytes,
 *  units, gpu, emulated, default_cache}, and any host_memory_bytes, code_object_version, toolkit
 * and toolkit_absence */
json_t *device_to_json(const DeviceInfo *device);
DeviceInfo device_from_json(Arena *arena, const json_t *json);
/* Under any other, a result of the kernel's kind is stale. */
static inline const char *device_environment(const DeviceInfo *device, bool is_foreign) {
    return is_foreign && device->foreign_environment ? device->foreign_environment
                                                     : device->environment;
}
/* What its code is compiled for. */
int device_target(Arena *arena, const DeviceInfo *device, Diag *diag,
                  const struct Target **ret_target);
/* Why devices of some kind are missing: [{backend, reason}]. The caller owns it. */
json_t *tuner_absences(const Tuner *tuner);
/* What confines workers, as sandbox_enter() reports it. The Tuner owns it. */
json_t *tuner_sandbox(const Tuner *tuner);

typedef enum DeviceState { DEVICE_AVAILABLE, DEVICE_WAITING, DEVICE_OUT_OF_SERVICE } DeviceState;

/* Appends why it is not available to `reason`, which may be NULL. */
DeviceState tuner_device_state(Tuner *tuner, const DeviceInfo *info, Text *reason);
/* Whether it is out of service while another of its class is not, and should get its jobs. */
bool tuner_is_replaced(const Tuner *tuner, const DeviceInfo *info);
/* No job leaves a contended device for the sake of one that is drained. */
void tuner_set_drained(Tuner *tuner, const DeviceInfo *info, bool is_drained);

/* What a long call needs from its caller. It is all called on the caller's thread. */
typedef struct Host {
    void *context;
    /* Asked about 50 times a second, so it must be cheap. Once it says true, the call ends with
     * -ECANCELED, even in the middle of a kernel. May be NULL. */
    bool (*should_stop)(void *context);
    /* Writes a blob's bytes to `fd`; -ENOENT if there is none. */
    int (*fetch_blob)(void *context, const char *sha256, int fd, Diag *diag);
    /* Keeps bytes as a blob. Only tuner_compile() and tuner_run() use it. */
    int (*store_blob)(void *context, const void *bytes, size_t length, Diag *diag,
                      Digest *ret_sha256);
    /* May be NULL. It is stopped for as long as the call waits for the work of others. */
    struct Stopwatch *watch;
} Host;

/* A kernel, and the text that it was checked from, which workers check again. */
typedef struct KernelSource {
    const struct Kernel *kernel;
    const char *text;
    size_t length;
} KernelSource;
