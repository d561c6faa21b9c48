/* queue.h: the work that a context's streams have yet to do. */
#pragma once
#include "tests/emulator/driver/context.h"

enum { STREAM_NON_BLOCKING = 1 };

typedef struct Stream Stream;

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
    Stream *stream;
    bool joins_default; /* it is ordered with the default stream's work */
} Task;

/* Takes the task, whatever happens. Like a real queue, a full one makes the caller wait. */
Status queue_submit(Context *context, Stream *stream, Task *task);
/* Runs what is needed for the task with that ticket to end. Unless `waits`, it may give up with
 * STATUS_NOT_READY. */
Status queue_finish(Context *context, uint64_t ticket, bool waits);
Status queue_finish_stream(Context *context, Stream *stream, bool waits);
Status queue_finish_all(Context *context);
void queue_drop_all(Context *context);

/* Each of these is a whole call of the driver. */
Status stream_create(unsigned flags, Stream **ret_stream);
/* Its work stays in the queue. */
Status stream_destroy(Stream *stream);
Status stream_finish(Stream *stream, bool waits);
Status stream_finish_all(void);
