/* context.h: the state behind the stand-in CUDA driver. One lock guards it all. */
#pragma once
#include "tests/emulator/machine/memory.h"
#include "tests/emulator/nvidia/driver_api.h"
#include "tests/emulator/nvidia/gpus.h"

enum { MAX_BLOCK_THREADS = 1024, MAX_BLOCK_Z = 64, MAX_GRID_YZ = 65535, SM_REGISTERS = 65536 };

/* Whatever a program holds a handle to starts with one of these, and has its kind's destructor. */
typedef struct Object {
    void (*destroy)(void *object);
    struct Object *next;
} Object;

/* A device's primary context. */
typedef struct Context {
    Gpu gpu;
    CUdevice ordinal;
    int users;
    unsigned lives; /* how often it has been reset or released for good */
    Memory memory;
    Object *objects;
    struct Task *first_task, *last_task; /* what the streams have yet to do, in order */
    int n_tasks;
    uint64_t n_submitted, n_launches, clock_ns;
} Context;

/* A call of the driver holds the lock until its scope ends:
 *     CLEANUP(call_end) Call call = call_begin();
 *     if (call.error)
 *         return call.error; */
typedef struct Call {
    CUresult error;
    Context *context;
} Call;

/* For the thread's current context. It fails once there is a sticky error. */
Call call_begin(void);
Call call_begin_on(CUdevice device);
void call_end(Call *call);
/* Lets other threads call for a moment. */
void call_pause(void);

/* Makes every later call fail, until the process ends. Gives the error back. */
CUresult context_ruin(CUresult error);
CUresult context_sticky_error(void);
/* Explains an error on standard error, as no real driver does, and gives it back. */
CUresult refuse(CUresult error, const char *format, ...) PRINTF(2, 3);

void context_adopt(Context *context, Object *object, void (*destroy)(void *));
bool context_owns(const Context *context, const void *handle, void (*destroy)(void *));
void context_destroy(Context *context, Object *object);

static inline int max_block_shared_bytes(const Chip *chip) {
    return (chip->shared_kib_per_sm - chip->reserved_kib_per_block) << 10;
}
