#include "base/log.h"

#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static _Atomic LogLevel threshold = LOG_INFO;

bool log_set_level(const char *name) {
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            threshold = (LogLevel)i;
            return true;
        }
    }
    return false;
}

void log_at(LogLevel level, const char *format, ...) {
    if (level < threshold)
        return;
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));

    CLEANUP(text_done) Text line = {0};
    text_printf(&line, "%s.%03ldZ %s ", stamp, now.tv_nsec / 1000000, level_names[level]);
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)line.data[i] < ' ')
            line.data[i] = ' ';
    text_puts(&line, "\n");
    fwrite(line.data, 1, line.length, stderr);
}
