#include "client/events.h"

#include <string.h>

static bool dispatch(EventReader *reader) {
    CLEANUP(freep) char *name = text_take(&reader->name);
    CLEANUP(freep) char *data = text_take(&reader->data);
    if (!*data)
        return true;
    data[strlen(data) - 1] = '\0'; /* the break after the last line */
    return reader->hook(reader->context, *name ? name : "message", data) == 0;
}

static bool end_line(EventReader *reader) {
    CLEANUP(freep) char *field = text_take(&reader->line);
    if (!*field)
        return dispatch(reader);
    char *value = strchrnul(field, ':');
    if (*value)
        *value++ = '\0';
    value += *value == ' ';
    if (streq(field, "event")) {
        text_done(&reader->name);
        text_puts(&reader->name, value);
    } else if (streq(field, "data")) {
        text_printf(&reader->data, "%s\n", value);
    }
    return true;
}

bool event_reader_feed(EventReader *reader, const char *bytes, size_t length) {
    for (const char *at = bytes; at < bytes + length; at++) {
        bool completes_crlf = reader->after_cr && *at == '\n';
        reader->after_cr = *at == '\r';
        if (*at != '\r' && *at != '\n')
            text_append(&reader->line, at, 1);
        else if (!completes_crlf && !end_line(reader))
            return false;
    }
    return true;
}

void event_reader_done(EventReader *reader) {
    text_done(&reader->line);
    text_done(&reader->name);
    text_done(&reader->data);
}
