#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/json.h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static const char *const tag_names[LOG_TAGS] = {"request", "job"};
static _Atomic LogLevel threshold = LOG_INFO;
static _Atomic bool writes_json;
static _Thread_local const char *tags[LOG_TAGS];

bool log_set_level(const char *name) {
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            threshold = (LogLevel)i;
            return true;
        }
    }
    return false;
}

bool log_set_format(const char *name) {
    writes_json = strcasecmp(name, "json") == 0;
    return writes_json || strcasecmp(name, "text") == 0;
}

bool log_wants(LogLevel level) {
    return level >= threshold;
}

void log_tag(LogTag tag, const char *value) {
    tags[tag] = value;
}

static char *time_of_day(void) {
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    return xformat("%s.%03ldZ", stamp, now.tv_nsec / 1000000);
}

static void add_json(Text *line, const json_t *value) {
    CLEANUP(freep) char *text = json_dumps(value, JSON_AS_SENT | JSON_ENCODE_ANY);
    text_puts(line, text ? text : "null");
}

static void add_fields(Text *line, json_t *fields) {
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value) {
        const char *string = json_string_value(value);
        text_printf(line, " %s=", name);
        if (string && *string && !strpbrk(string, " \"=\\\n\r\t"))
            text_puts(line, string);
        else
            add_json(line, value);
    }
}

static void write_line(LogLevel level, json_t *given, const char *format, va_list args)
    PRINTF(3, 0);

static void write_line(LogLevel level, json_t *given, const char *format, va_list args) {
    json_auto_t *fields = given ? given : json_object();
    if (!log_wants(level))
        return;
    for (LogTag tag = 0; tag < LOG_TAGS; tag++)
        if (tags[tag])
            json_object_set_new(fields, tag_names[tag], json_text(tags[tag]));
    CLEANUP(freep) char *time = time_of_day();
    CLEANUP(text_done) Text message = {0}, line = {0};
    text_vprintf(&message, format, args);
    if (writes_json) {
        json_auto_t *event = json_pack("{s:s, s:s, s:o}", "time", time, "level", level_names[level],
                                       "message", json_text(text_string(&message)));
        json_object_update(event, fields);
        add_json(&line, event);
    } else {
        text_printf(&line, "%s %s %s", time, level_names[level], text_string(&message));
        add_fields(&line, fields);
    }
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)line.data[i] < ' ')
            line.data[i] = ' ';
    text_puts(&line, "\n");
    fwrite(line.data, 1, line.length, stderr);
}

void log_at(LogLevel level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(level, NULL, format, args);
    va_end(args);
}

void log_with(LogLevel level, json_t *fields, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(level, fields, format, args);
    va_end(args);
}
