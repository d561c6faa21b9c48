/* events.h: events, and gates that hold a stream until a word of memory has a value.
 * Each function is a whole call of the driver, with the flags that CUDA and HIP share. */
#pragma once
#include "tests/emulator/driver/queue.h"

enum { EVENT_DISABLE_TIMING = 2 };
enum { GATE_AT_LEAST, GATE_EQUAL, GATE_AND, GATE_NOR };

typedef struct Event Event;

Status event_create(unsigned flags, Event **ret_event);
Status event_destroy(Event *event);
Status event_record(Event *event, Stream *stream);
/* Unless `waits`, it may give up with STATUS_NOT_READY. */
Status event_finish(Event *event, bool waits);
Status event_elapsed(const Event *start, const Event *end, float *ret_ms);

/* Only the word's bits in `mask` are compared. */
Status gate_submit(Stream *stream, uint64_t address, uint32_t value, unsigned condition,
                   uint32_t mask);
