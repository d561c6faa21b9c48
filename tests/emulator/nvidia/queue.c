/* Streams. All of a context's work is in one list, and runs only when something needs it. */
#include "tests/emulator/nvidia/queue.h"

#include <stdlib.h>

enum { MAX_TASKS = 1024, LAST_DEFAULT_HANDLE = 2 };

typedef struct Stream {
    Object object;
    bool joins_default;
} Stream;

static void destroy_stream(void *stream) {
    free(stream);
}

/* CU_STREAM_LEGACY and CU_STREAM_PER_THREAD are taken for the default stream too. */
static CUresult check_stream(const Context *context, CUstream *stream) {
    if ((uintptr_t)*stream <= LAST_DEFAULT_HANDLE)
        *stream = NULL;
    bool valid = !*stream || context_owns(context, *stream, destroy_stream);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static void free_task(Task *task) {
    if (task->release)
        task->release(task);
    free(task);
}

static void remove_task(Context *context, Task *task) {
    Task **link = &context->first_task, *before = NULL;
    for (; *link != task; link = &before->next)
        before = *link;
    *link = task->next;
    if (context->last_task == task)
        context->last_task = before;
    context->n_tasks--;
    free_task(task);
}

static bool is_ordered(const Task *a, const Task *b) {
    return a->stream == b->stream || (!a->stream && b->joins_default) ||
           (!b->stream && a->joins_default);
}

/* Something that the task waits for and that itself waits for nothing; else the task. */
static Task *first_needed(const Context *context, Task *task) {
    for (Task *earlier = context->first_task; earlier != task; earlier = earlier->next)
        if (is_ordered(earlier, task))
            return first_needed(context, earlier);
    return task;
}

CUresult queue_finish(Context *context, uint64_t ticket, bool waits) {
    while (!context_sticky_error()) {
        Task *task = context->first_task;
        while (task && task->ticket < ticket)
            task = task->next;
        if (!task || task->ticket != ticket)
            break;
        task = first_needed(context, task);
        Progress progress = task->run(context, task);
        if (progress == PROGRESS_DONE)
            remove_task(context, task);
        else if (!waits)
            return CUDA_ERROR_NOT_READY;
        else if (progress == PROGRESS_STUCK)
            call_pause();
    }
    return context_sticky_error();
}

CUresult queue_finish_stream(Context *context, CUstream stream, bool waits) {
    CUresult error = check_stream(context, &stream);
    uint64_t ticket = 0;
    for (const Task *task = context->first_task; task; task = task->next)
        if (task->stream == stream)
            ticket = task->ticket;
    return error ?: queue_finish(context, ticket, waits);
}

/* The newest first, so that streams which are not ordered do not look as if they were. */
CUresult queue_finish_all(Context *context) {
    CUresult error = CUDA_SUCCESS;
    while (!error && context->last_task)
        error = queue_finish(context, context->last_task->ticket, true);
    return error;
}

CUresult queue_submit(Context *context, CUstream stream, Task *task) {
    CUresult error = CUDA_SUCCESS;
    if (context->n_tasks >= MAX_TASKS)
        error = queue_finish(context, context->first_task->ticket, true);
    if (error || (error = check_stream(context, &stream))) {
        free_task(task);
        return error;
    }
    task->ticket = ++context->n_submitted;
    task->stream = stream;
    task->joins_default = !stream || stream->joins_default;
    *(context->last_task ? &context->last_task->next : &context->first_task) = task;
    context->last_task = task;
    context->n_tasks++;
    return CUDA_SUCCESS;
}

void queue_drop_all(Context *context) {
    while (context->first_task)
        remove_task(context, context->first_task);
}

CUresult cuStreamCreate(CUstream *ret_stream, unsigned flags) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || flags > CU_STREAM_NON_BLOCKING)
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    Stream *stream = xmalloc(sizeof *stream);
    stream->joins_default = flags != CU_STREAM_NON_BLOCKING;
    context_adopt(call.context, &stream->object, destroy_stream);
    *ret_stream = stream;
    return CUDA_SUCCESS;
}

/* Its work stays in the queue. */
CUresult cuStreamDestroy_v2(CUstream stream) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !context_owns(call.context, stream, destroy_stream))
        return call.error ?: CUDA_ERROR_INVALID_HANDLE;
    context_destroy(call.context, &stream->object);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    CLEANUP(call_end) Call call = call_begin();
    return call.error ?: queue_finish_stream(call.context, stream, false);
}

CUresult cuStreamSynchronize(CUstream stream) {
    CLEANUP(call_end) Call call = call_begin();
    return call.error ?: queue_finish_stream(call.context, stream, true);
}
