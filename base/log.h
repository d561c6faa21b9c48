/* log.h: one line per event on standard error, from any thread. */
#pragma once
#include <stdbool.h>

#include "base/memory.h"

typedef enum LogLevel { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

/* Takes "debug", "info", "warning" or "error"; false for anything else. The default is info. */
bool log_set_level(const char *name);
/* Control characters become spaces, so that a user's text cannot forge a line. */
void log_at(LogLevel level, const char *format, ...) PRINTF(2, 3);
