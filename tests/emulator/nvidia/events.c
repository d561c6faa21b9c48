/* Events, and gates that hold a stream until a word of memory has a value. */
#include <stdlib.h>

#include "tests/emulator/nvidia/queue.h"

typedef struct Event {
    Object object;
    bool is_timed;
    uint64_t ticket; /* of its latest recording; 0 before the first */
    uint64_t time_ns;
} Event;

typedef struct Recording {
    Task task;
    Event *event; /* which may have been destroyed since */
} Recording;

static void destroy_event(void *event) {
    free(event);
}

static Call begin_with(const Event *event) {
    Call call = call_begin();
    if (!call.error && !context_owns(call.context, event, destroy_event))
        call.error = CUDA_ERROR_INVALID_HANDLE;
    return call;
}

CUresult cuEventCreate(CUevent *ret_event, unsigned flags) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    Event *event = xcalloc(1, sizeof *event);
    event->is_timed = !(flags & CU_EVENT_DISABLE_TIMING);
    context_adopt(call.context, &event->object, destroy_event);
    *ret_event = event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    CLEANUP(call_end) Call call = begin_with(event);
    if (!call.error)
        context_destroy(call.context, &event->object);
    return call.error;
}

static Progress record(Context *context, Task *task) {
    Event *event = ((Recording *)task)->event;
    if (context_owns(context, event, destroy_event) && event->ticket == task->ticket)
        event->time_ns = context->clock_ns;
    return PROGRESS_DONE;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    CLEANUP(call_end) Call call = begin_with(event);
    if (call.error)
        return call.error;
    Recording *recording = xmalloc(sizeof *recording);
    *recording = (Recording){{record}, event};
    CUresult error = queue_submit(call.context, stream, &recording->task);
    if (!error)
        event->ticket = call.context->n_submitted;
    return error;
}

CUresult cuEventQuery(CUevent event) {
    CLEANUP(call_end) Call call = begin_with(event);
    return call.error ?: queue_finish(call.context, event->ticket, false);
}

CUresult cuEventSynchronize(CUevent event) {
    CLEANUP(call_end) Call call = begin_with(event);
    return call.error ?: queue_finish(call.context, event->ticket, true);
}

static CUresult read_time(const Event *event, uint64_t *ret_ns) {
    CLEANUP(call_end) Call call = begin_with(event);
    if (call.error || !event->is_timed || !event->ticket)
        return call.error ?: CUDA_ERROR_INVALID_HANDLE;
    for (const Task *task = call.context->first_task; task; task = task->next)
        if (task->ticket == event->ticket)
            return CUDA_ERROR_NOT_READY;
    *ret_ns = event->time_ns;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *ret_ms, CUevent start, CUevent end) {
    uint64_t start_ns = 0, end_ns = 0;
    CUresult error = read_time(start, &start_ns) ?: read_time(end, &end_ns);
    if (!error)
        *ret_ms = (float)((double)(int64_t)(end_ns - start_ns) * 1e-6);
    return error;
}

CUresult cuEventElapsedTime(float *ret_ms, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(ret_ms, start, end);
}

typedef struct Gate {
    Task task;
    const uint32_t *word;
    uint32_t value;
    unsigned condition;
} Gate;

static Progress try_gate(Context *context, Task *task) {
    (void)context;
    const Gate *gate = (Gate *)task;
    uint32_t now = __atomic_load_n(gate->word, __ATOMIC_ACQUIRE);
    const bool is_open[] = {
        [CU_STREAM_WAIT_VALUE_GEQ] = (int32_t)(now - gate->value) >= 0,
        [CU_STREAM_WAIT_VALUE_EQ] = now == gate->value,
        [CU_STREAM_WAIT_VALUE_AND] = now & gate->value,
        [CU_STREAM_WAIT_VALUE_NOR] = ~(now | gate->value),
    };
    return is_open[gate->condition] ? PROGRESS_DONE : PROGRESS_STUCK;
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                unsigned flags) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    const void *word = memory_locate(&call.context->memory, address, sizeof value);
    if (!word || address % sizeof value || flags > CU_STREAM_WAIT_VALUE_NOR)
        return CUDA_ERROR_INVALID_VALUE;
    Gate *gate = xmalloc(sizeof *gate);
    *gate = (Gate){{try_gate}, word, value, flags};
    return queue_submit(call.context, stream, &gate->task);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
    return cuStreamWaitValue32_v2(stream, address, value, flags);
}
