/* events.h: a reader of server-sent events, fed with a stream in pieces of any size. */
#pragma once
#include "base/text.h"
#include "client/tunerd.h"

/* Zero it, then set the hook. */
typedef struct EventReader {
    TunerdEventHook *hook;
    void *context;
    Text line, name, data;
    bool after_cr;
} EventReader;

/* Calls the hook for each event that the bytes complete. False as soon as the hook says to stop. */
bool event_reader_feed(EventReader *reader, const char *bytes, size_t length);
void event_reader_done(EventReader *reader);
