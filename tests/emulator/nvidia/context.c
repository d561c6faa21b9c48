/* Initialisation, errors and primary contexts. */
#include "tests/emulator/nvidia/context.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/emulator/nvidia/queue.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Context contexts[SCRIPT_MAX_GPUS];
static int n_contexts;
static pid_t owner; /* that called cuInit, which does not hold for the child of a fork */
static CUresult sticky_error;
/* In static storage, since LeakSanitizer can misjudge the dynamic kind's bounds and crash. */
static _Thread_local Context *current __attribute__((tls_model("initial-exec")));

static CUresult lock_driver(void) {
    pthread_mutex_lock(&lock);
    return owner == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

Call call_begin(void) {
    CUresult error = lock_driver();
    if (!error && (!current || !current->users))
        error = CUDA_ERROR_INVALID_CONTEXT;
    return (Call){error ?: sticky_error, current};
}

Call call_begin_on(CUdevice device) {
    CUresult error = lock_driver();
    if (!error && (device < 0 || device >= n_contexts))
        error = CUDA_ERROR_INVALID_DEVICE;
    return (Call){error, error ? NULL : &contexts[device]};
}

void call_end(Call *call) {
    (void)call;
    pthread_mutex_unlock(&lock);
}

void call_pause(void) {
    pthread_mutex_unlock(&lock);
    usleep(1000);
    pthread_mutex_lock(&lock);
}

CUresult context_ruin(CUresult error) {
    return sticky_error = error;
}

CUresult context_sticky_error(void) {
    return sticky_error;
}

CUresult refuse(CUresult error, const char *format, ...) {
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    fprintf(stderr, "emulator: %s\n", text_string(&message));
    return error;
}

void context_adopt(Context *context, Object *object, void (*destroy)(void *)) {
    *object = (Object){destroy, context->objects};
    context->objects = object;
}

bool context_owns(const Context *context, const void *handle, void (*destroy)(void *)) {
    for (const Object *object = context->objects; object; object = object->next)
        if (object == handle)
            return object->destroy == destroy;
    return false;
}

void context_destroy(Context *context, Object *object) {
    Object **link = &context->objects;
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    object->destroy(object);
}

/* An entry of CUDA_VISIBLE_DEVICES is an index, or the start of a UUID. */
static const Gpu *find_visible(const Gpu *gpus, int count, const char *entry) {
    int64_t index;
    if (parse_int64(entry, &index))
        return index >= 0 && index < count ? &gpus[index] : NULL;
    const Gpu *found = NULL;
    for (const Gpu *gpu = gpus; gpu < gpus + count && strlen(entry) > strlen("GPU-"); gpu++) {
        if (!starts_with(gpu_uuid_text(gpu, false).text, entry) &&
            !(gpu->is_mig && starts_with(gpu_uuid_text(gpu, true).text, entry)))
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

static void add_device(const Gpu *gpu) {
    contexts[n_contexts] = (Context){*gpu, n_contexts, .memory.capacity = gpu->memory_bytes};
    n_contexts++;
}

/* The list ends at its first bad entry, and is void if it repeats one. */
static CUresult find_devices(void) {
    Gpu gpus[SCRIPT_MAX_GPUS];
    int count = gpus_find(gpus);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    n_contexts = 0;
    for (int i = 0; !visible && i < count; i++)
        add_device(&gpus[i]);
    CLEANUP(freep) char *copy = visible ? xstrdup(visible) : NULL;
    unsigned seen = 0;
    for (char *rest = copy, *entry; (entry = strsep(&rest, ","));) {
        const Gpu *gpu = find_visible(gpus, count, entry + strspn(entry, " "));
        if (!gpu)
            break;
        if (seen >> (gpu - gpus) & 1)
            return CUDA_ERROR_INVALID_DEVICE;
        seen |= 1u << (gpu - gpus);
        add_device(gpu);
    }
    return n_contexts ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuInit(unsigned flags) {
    CLEANUP(call_end) Call call = {lock_driver()};
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (owner)
        return call.error;
    CUresult error = (CUresult)script_number("EMULATED_INIT_ERROR", 0) ?: find_devices();
    if (!error)
        owner = getpid();
    return error;
}

CUresult cuDriverGetVersion(int *ret_version) {
    *ret_version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *ret_count) {
    CLEANUP(call_end) Call call = {lock_driver()};
    if (!call.error)
        *ret_count = n_contexts;
    return call.error;
}

static CUresult describe_error(CUresult error, int column, const char **ret_text) {
#define AS_ROW(name, number, text) {number, {"CUDA_ERROR_" #name, text}},
    static const struct {
        CUresult error;
        const char *texts[2];
    } rows[] = {{CUDA_SUCCESS, {"CUDA_SUCCESS", "no error"}}, CUDA_ERRORS(AS_ROW)};
    *ret_text = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].error == error)
            *ret_text = rows[i].texts[column];
    return *ret_text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **ret_name) {
    return describe_error(error, 0, ret_name);
}

CUresult cuGetErrorString(CUresult error, const char **ret_text) {
    return describe_error(error, 1, ret_text);
}

static void clear(Context *context) {
    queue_drop_all(context);
    while (context->objects)
        context_destroy(context, context->objects);
    memory_done(&context->memory);
    context->lives++;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *ret_context, CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || sticky_error)
        return call.error ?: sticky_error;
    call.context->users++;
    *ret_context = call.context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error || !call.context->users)
        return call.error ?: CUDA_ERROR_INVALID_CONTEXT;
    if (--call.context->users == 0)
        clear(call.context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (!call.error)
        clear(call.context);
    return call.error;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *ret_flags, int *ret_active) {
    CLEANUP(call_end) Call call = call_begin_on(device);
    if (call.error)
        return call.error;
    *ret_flags = 0;
    *ret_active = call.context->users > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    CLEANUP(call_end) Call call = {lock_driver()};
    if (!call.error)
        current = context;
    return call.error;
}

CUresult cuCtxGetCurrent(CUcontext *ret_context) {
    CLEANUP(call_end) Call call = {lock_driver()};
    if (!call.error)
        *ret_context = current;
    return call.error;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *ret_id) {
    CLEANUP(call_end) Call call = {lock_driver(), context ?: current};
    if (call.error || !call.context || !call.context->users)
        return call.error ?: CUDA_ERROR_INVALID_CONTEXT;
    *ret_id = 1 + call.context->ordinal + call.context->lives * SCRIPT_MAX_GPUS;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ret_device) {
    CLEANUP(call_end) Call call = call_begin();
    if (!call.error)
        *ret_device = call.context->ordinal;
    return call.error;
}

CUresult cuCtxSynchronize(void) {
    CLEANUP(call_end) Call call = call_begin();
    return call.error ?: queue_finish_all(call.context);
}

/* A program may close the library with contexts open. */
__attribute__((destructor)) static void clear_all(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    for (int i = 0; i < n_contexts; i++) {
        clear(&contexts[i]);
        contexts[i].users = 0;
    }
    pthread_mutex_unlock(&lock);
}
