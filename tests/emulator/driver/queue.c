/* Streams. All of a context's work is in one list, and runs only when something needs it. */
#include "tests/emulator/driver/queue.h"

#include <stdlib.h>

enum { MAX_TASKS = 1024, LAST_DEFAULT_HANDLE = 2 };

struct Stream {
    Object object;
    bool joins_default;
};

static void destroy_stream(void *stream) {
    free(stream);
}

/* The handles of the legacy and per-thread streams are taken for the default stream too. */
static Status check_stream(const Context *context, Stream **stream) {
    if ((uintptr_t)*stream <= LAST_DEFAULT_HANDLE)
        *stream = NULL;
    bool valid = !*stream || context_owns(context, *stream, destroy_stream);
    return valid ? STATUS_OK : STATUS_INVALID_HANDLE;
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

Status queue_finish(Context *context, uint64_t ticket, bool waits) {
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
            return STATUS_NOT_READY;
        else if (progress == PROGRESS_STUCK)
            call_pause();
    }
    return context_sticky_error();
}

Status queue_finish_stream(Context *context, Stream *stream, bool waits) {
    Status error = check_stream(context, &stream);
    uint64_t ticket = 0;
    for (const Task *task = context->first_task; task; task = task->next)
        if (task->stream == stream)
            ticket = task->ticket;
    return error ?: queue_finish(context, ticket, waits);
}

/* The newest first, so that streams which are not ordered do not look as if they were. */
Status queue_finish_all(Context *context) {
    Status error = STATUS_OK;
    while (!error && context->last_task)
        error = queue_finish(context, context->last_task->ticket, true);
    return error;
}

Status queue_submit(Context *context, Stream *stream, Task *task) {
    Status error = STATUS_OK;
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
    return STATUS_OK;
}

void queue_drop_all(Context *context) {
    while (context->first_task)
        remove_task(context, context->first_task);
}

Status stream_create(unsigned flags, Stream **ret_stream) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || flags > STREAM_NON_BLOCKING)
        return call.error ?: STATUS_INVALID_VALUE;
    Stream *stream = xmalloc(sizeof *stream);
    stream->joins_default = flags != STREAM_NON_BLOCKING;
    context_adopt(call.context, &stream->object, destroy_stream);
    *ret_stream = stream;
    return STATUS_OK;
}

Status stream_destroy(Stream *stream) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !context_owns(call.context, stream, destroy_stream))
        return call.error ?: STATUS_INVALID_HANDLE;
    context_destroy(call.context, &stream->object);
    return STATUS_OK;
}

Status stream_finish(Stream *stream, bool waits) {
    CLEANUP(call_end) Call call = call_begin();
    return call.error ?: queue_finish_stream(call.context, stream, waits);
}

Status stream_finish_all(void) {
    CLEANUP(call_end) Call call = call_begin();
    return call.error ?: queue_finish_all(call.context);
}
