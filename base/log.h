/* log.h: one line per event on standard error, from any thread. A line has a time, a level, a
 * message and fields, as text or as JSON. A user's text cannot forge a line in either. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

#include "base/memory.h"

typedef enum LogLevel { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

/* Takes "debug", "info", "warning" or "error"; false for anything else. The default is info. */
bool log_set_level(const char *name);
/* Takes "text", the default, or "json"; false for anything else. */
bool log_set_format(const char *name);
bool log_wants(LogLevel level);

void log_at(LogLevel level, const char *format, ...) PRINTF(2, 3);
/* Takes over an object of fields. */
void log_with(LogLevel level, json_t *fields, const char *format, ...) PRINTF(3, 4);

typedef enum LogTag { LOG_REQUEST, LOG_JOB, LOG_TAGS } LogTag;

/* Gives this thread's lines that field, until it is set to NULL. The value is borrowed. */
void log_tag(LogTag tag, const char *value);
