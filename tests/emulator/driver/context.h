/* context.h: the state behind a stand-in driver, of either vendor. One lock guards it all.
 * Each stand-in links its own copy of this folder, and defines `driver`. */
#pragma once
#include "tests/emulator/machine/grid.h"
#include "tests/emulator/machine/script.h"

/* A driver's error. CUDA and HIP give these the same numbers, and each has more of its own. */
typedef unsigned Status;
enum {
    STATUS_OK,
    STATUS_INVALID_VALUE,
    STATUS_OUT_OF_MEMORY,
    STATUS_NOT_INITIALIZED,
    STATUS_NO_DEVICE = 100,
    STATUS_INVALID_DEVICE,
    STATUS_INVALID_CONTEXT = 201,
    STATUS_INVALID_HANDLE = 400,
    STATUS_NOT_READY = 600,
    STATUS_ILLEGAL_ADDRESS = 700,
};

/* Whatever a program holds a handle to starts with one of these, and has its kind's destructor. */
typedef struct Object {
    void (*destroy)(void *object);
    struct Object *next;
} Object;

/* A device's primary context. */
typedef struct Context {
    const struct Gpu *gpu; /* as the vendor defines it */
    int ordinal;
    int users;
    unsigned lives; /* how often it has been reset or released for good */
    Memory memory;
    Object *objects;
    struct Task *first_task, *last_task; /* what the streams have yet to do, in order */
    int n_tasks;
    uint64_t n_submitted, n_launches, clock_ns;
} Context;

typedef struct Driver {
    /* Calls driver_add_device() for each device that the program may see. */
    Status (*find_devices)(void);
    /* Any call starts the driver, contexts are always open, and a thread begins on device 0. */
    bool starts_itself;
    const char *blocking_variable; /* if it is not 0, a launch returns only once it has ended */
    /* The sticky error that a kernel's fault becomes, unless it ends the process. */
    Status (*fault_error)(Fault fault);
} Driver;

extern const Driver driver;

Status driver_start(unsigned flags);
/* The Gpu must last for ever. */
void driver_add_device(const struct Gpu *gpu, uint64_t memory_bytes);
Status driver_count_devices(int *ret_count);

/* A call of the driver holds the lock until its scope ends:
 *     CLEANUP(call_end) Call call = call_begin();
 *     if (call.error)
 *         return call.error; */
typedef struct Call {
    Status error;
    Context *context;
} Call;

/* For the thread's current context. It fails once there is a sticky error. */
Call call_begin(void);
/* These two fail for neither a sticky error nor a closed context. The current one may be NULL. */
Call call_begin_on(int device);
Call call_begin_anywhere(void);
void call_end(Call *call);
/* Lets other threads call for a moment. */
void call_pause(void);

void context_make_current(Context *context);
/* Drops its work, objects and memory. */
void context_clear(Context *context);
/* Makes every later call fail, until the process ends. Gives the error back. */
Status context_ruin(Status error);
Status context_sticky_error(void);
/* Explains an error on standard error, as no real driver does, and gives it back. */
Status refuse(Status error, const char *format, ...) PRINTF(2, 3);

void context_adopt(Context *context, Object *object, void (*destroy)(void *));
bool context_owns(const Context *context, const void *handle, void (*destroy)(void *));
void context_destroy(Context *context, Object *object);
