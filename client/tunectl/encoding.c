#include "client/tunectl/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

/* The encoding that a byte-order mark names, unless that is UTF-8. iconv reads the order. */
static const char *wide_encoding(const Text *bytes) {
    static const struct {
        const char *mark;
        size_t length;
        const char *encoding;
    } marks[] = {{"\xff\xfe\0\0", 4, "UTF-32"},
                 {"\0\0\xfe\xff", 4, "UTF-32"},
                 {"\xff\xfe", 2, "UTF-16"},
                 {"\xfe\xff", 2, "UTF-16"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (bytes->length >= marks[i].length &&
            memcmp(bytes->data, marks[i].mark, marks[i].length) == 0)
            return marks[i].encoding;
    return NULL;
}

static bool convert(const char *encoding, Text *text) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t unread = text->length, room = 2 * text->length;
    CLEANUP(freep) char *converted = xmalloc(room);
    char *in = text->data, *out = converted;
    bool whole = iconv(converter, &in, &unread, &out, &room) != (size_t)-1;
    iconv_close(converter);
    text_done(text);
    text_append(text, converted, out - converted);
    return whole;
}

int encoding_to_utf8(Text *text, const char *name, Diag *diag) {
    const char *encoding = wide_encoding(text);
    if (encoding && !convert(encoding, text))
        return diag_fail(diag, -EILSEQ, "%s starts as %s, but is not valid %s; save it as UTF-8",
                         name, encoding, encoding);
    if (strlen(text_string(text)) < text->length)
        return diag_fail(diag, -EILSEQ,
                         "%s has NUL bytes, so it is not text, or is UTF-16 without a byte-order "
                         "mark; save it as UTF-8",
                         name);
    return 0;
}
