#include "client/events.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/param.h>

static int record(void *seen, const char *name, const char *document) {
    text_printf(seen, "%s(%s)", name, document);
    return streq(name, "last");
}

Test(events, are_the_same_however_the_stream_is_cut) {
    const char *stream = ": still here\n\nevent: job\r\ndata: {}\r\n\r\nid: 7\rdata:a\rdata:  b\r\r"
                         "event: empty\n\nevent: last\ndata: 1\n\nevent: unseen\ndata: 2\n\n";
    for (size_t piece = 1, length = strlen(stream); piece <= length; piece++) {
        CLEANUP(text_done) Text seen = {0};
        CLEANUP(event_reader_done) EventReader reader = {.hook = record, .context = &seen};
        for (size_t at = 0; at < length; at += piece)
            if (!event_reader_feed(&reader, stream + at, MIN(piece, length - at)))
                break;
        cr_assert_str_eq(seen.data, "job({})message(a\n b)last(1)");
    }
}
