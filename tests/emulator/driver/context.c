#include "tests/emulator/driver/context.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/emulator/driver/queue.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Context contexts[SCRIPT_MAX_GPUS];
static int n_contexts;
static pid_t owner; /* that started the driver, which does not hold for the child of a fork */
static Status sticky_error;
/* In static storage, since LeakSanitizer can misjudge the dynamic kind's bounds and crash. */
static _Thread_local Context *current __attribute__((tls_model("initial-exec")));

void driver_add_device(const struct Gpu *gpu, uint64_t memory_bytes) {
    contexts[n_contexts] =
        (Context){gpu, n_contexts, .users = driver.starts_itself, .memory.capacity = memory_bytes};
    n_contexts++;
}

static Status start(void) {
    n_contexts = 0;
    Status error = (Status)script_number("EMULATED_INIT_ERROR", 0) ?: driver.find_devices();
    if (error || n_contexts == 0)
        return error ?: STATUS_NO_DEVICE;
    owner = getpid();
    return STATUS_OK;
}

Call call_begin_anywhere(void) {
    pthread_mutex_lock(&lock);
    Status error = !owner && driver.starts_itself ? start()
                   : owner == getpid()            ? STATUS_OK
                                                  : STATUS_NOT_INITIALIZED;
    return (Call){error, current || !driver.starts_itself ? current : contexts};
}

Call call_begin(void) {
    Call call = call_begin_anywhere();
    if (!call.error)
        call.error = call.context && call.context->users ? sticky_error : STATUS_INVALID_CONTEXT;
    return call;
}

Call call_begin_on(int device) {
    Status error = call_begin_anywhere().error;
    if (!error && (device < 0 || device >= n_contexts))
        error = STATUS_INVALID_DEVICE;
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

Status context_ruin(Status error) {
    return sticky_error = error;
}

Status context_sticky_error(void) {
    return sticky_error;
}

Status refuse(Status error, const char *format, ...) {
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

void context_make_current(Context *context) {
    current = context;
}

void context_clear(Context *context) {
    queue_drop_all(context);
    while (context->objects)
        context_destroy(context, context->objects);
    memory_done(&context->memory);
    context->lives++;
}

Status driver_start(unsigned flags) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    return flags ? STATUS_INVALID_VALUE : owner ? call.error : start();
}

Status driver_count_devices(int *ret_count) {
    CLEANUP(call_end) Call call = call_begin_anywhere();
    if (!call.error)
        *ret_count = n_contexts;
    return call.error;
}

/* A program may close the library with contexts open. */
__attribute__((destructor)) static void clear_all(void) {
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    for (int i = 0; i < n_contexts; i++) {
        context_clear(&contexts[i]);
        contexts[i].users = 0;
    }
    pthread_mutex_unlock(&lock);
}
