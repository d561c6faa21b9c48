/* queue.h: the work that a context's streams have yet to do. */
#pragma once
#include "tests/emulator/nvidia/context.h"

typedef enum Progress {
    PROGRESS_DONE,    /* perhaps by ruining the context */
    PROGRESS_WORKING, /* it got on, and should be run again */
    PROGRESS_STUCK,   /* it waits for something outside */
} Progress;

/* Starts the heap block of each kind of work. */
typedef struct Task {
    /* Does a bounded amount of the work, and adds the time of it to the context's clock. */
    Progress (*run)(Context *context, struct Task *task);
    void (*release)(struct Task *task); /* optional: frees what the block points to */
    struct Task *next;
    uint64_t ticket; /* counts from 1 */
    CUstream stream;
    bool joins_default; /* it is ordered with the default stream's work */
} Task;

/* Takes the task, whatever happens. Like a real queue, a full one makes the caller wait. */
CUresult queue_submit(Context *context, CUstream stream, Task *task);
/* Runs what is needed for the task with that ticket to end. Unless `waits`, it may give up with
 * CUDA_ERROR_NOT_READY. */
CUresult queue_finish(Context *context, uint64_t ticket, bool waits);
CUresult queue_finish_stream(Context *context, CUstream stream, bool waits);
CUresult queue_finish_all(Context *context);
void queue_drop_all(Context *context);
