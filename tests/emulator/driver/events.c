#include "tests/emulator/driver/events.h"

#include <stdlib.h>

struct Event {
    Object object;
    bool is_timed;
    uint64_t ticket; /* of its latest recording; 0 before the first */
    uint64_t time_ns;
};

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
        call.error = STATUS_INVALID_HANDLE;
    return call;
}

Status event_create(unsigned flags, Event **ret_event) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    Event *event = xcalloc(1, sizeof *event);
    event->is_timed = !(flags & EVENT_DISABLE_TIMING);
    context_adopt(call.context, &event->object, destroy_event);
    *ret_event = event;
    return STATUS_OK;
}

Status event_destroy(Event *event) {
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

Status event_record(Event *event, Stream *stream) {
    CLEANUP(call_end) Call call = begin_with(event);
    if (call.error)
        return call.error;
    Recording *recording = xmalloc(sizeof *recording);
    *recording = (Recording){{record}, event};
    Status error = queue_submit(call.context, stream, &recording->task);
    if (!error)
        event->ticket = call.context->n_submitted;
    return error;
}

Status event_finish(Event *event, bool waits) {
    CLEANUP(call_end) Call call = begin_with(event);
    return call.error ?: queue_finish(call.context, event->ticket, waits);
}

static Status read_time(const Event *event, uint64_t *ret_ns) {
    CLEANUP(call_end) Call call = begin_with(event);
    if (call.error || !event->is_timed || !event->ticket)
        return call.error ?: STATUS_INVALID_HANDLE;
    for (const Task *task = call.context->first_task; task; task = task->next)
        if (task->ticket == event->ticket)
            return STATUS_NOT_READY;
    *ret_ns = event->time_ns;
    return STATUS_OK;
}

Status event_elapsed(const Event *start, const Event *end, float *ret_ms) {
    uint64_t start_ns = 0, end_ns = 0;
    Status error = read_time(start, &start_ns) ?: read_time(end, &end_ns);
    if (!error)
        *ret_ms = (float)((double)(int64_t)(end_ns - start_ns) * 1e-6);
    return error;
}

typedef struct Gate {
    Task task;
    const uint32_t *word;
    uint32_t value, mask;
    unsigned condition;
} Gate;

static Progress try_gate(Context *context, Task *task) {
    (void)context;
    const Gate *gate = (Gate *)task;
    uint32_t now = __atomic_load_n(gate->word, __ATOMIC_ACQUIRE) & gate->mask;
    const bool is_open[] = {
        [GATE_AT_LEAST] = (int32_t)(now - gate->value) >= 0,
        [GATE_EQUAL] = now == gate->value,
        [GATE_AND] = now & gate->value,
        [GATE_NOR] = ~(now | gate->value) & gate->mask,
    };
    return is_open[gate->condition] ? PROGRESS_DONE : PROGRESS_STUCK;
}

Status gate_submit(Stream *stream, uint64_t address, uint32_t value, unsigned condition,
                   uint32_t mask) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    const void *word = memory_locate(&call.context->memory, address, sizeof value);
    if (!word || address % sizeof value || condition > GATE_NOR)
        return STATUS_INVALID_VALUE;
    Gate *gate = xmalloc(sizeof *gate);
    *gate = (Gate){{try_gate}, word, value, mask, condition};
    return queue_submit(call.context, stream, &gate->task);
}
