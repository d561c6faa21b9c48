#include "client/formats/stream.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_BYTES = 32 << 10, MOST_KEY_BYTES = 1 << 20, MOST_SPACE_BYTES = 1 << 20 };
static const int64_t most_text_bytes = INT64_C(4) << 30;

struct Stream {
    Diag *diag;
    int error;
    gzFile file;
    bool is_wide;
    iconv_t converter;
    int64_t total_bytes, offset, line;
    size_t n_raw;
    char *next, *end; /* within `text` */
    char raw[CHUNK_BYTES], text[2 * CHUNK_BYTES];
};

static void fail_with(Stream *stream, int error, const char *message) {
    if (stream->error == 0)
        stream->error = diag_fail(stream->diag, error, "%s", message);
    stream->next = stream->end;
}

int stream_fail(Stream *stream, const char *format, ...) {
    CLEANUP(text_done) Text message = {0};
    text_printf(&message, "line %lld: ", (long long)stream->line);
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    fail_with(stream, -EBADMSG, message.data);
    return stream->error;
}

int stream_unexpected(Stream *stream, const char *expected) {
    if (stream_peek(stream) == STREAM_END)
        return stream_fail(stream, "the file is cut short");
    return stream_fail(stream, "expected %s", expected);
}

int stream_error(const Stream *stream) {
    return stream->error;
}

/* zlib passes a file that is not gzipped through as it is. */
static bool read_raw(Stream *stream) {
    int got = gzread(stream->file, stream->raw + stream->n_raw, CHUNK_BYTES - stream->n_raw), code;
    gzerror(stream->file, &code);
    if (code == Z_ERRNO)
        fail_with(stream, -errno, strerror(errno));
    else if (code != Z_OK)
        fail_with(stream, -EBADMSG,
                  code == Z_BUF_ERROR ? "the gzipped data is cut short"
                                      : "the gzipped data is damaged");
    else if ((stream->total_bytes += got) > most_text_bytes)
        fail_with(stream, -E2BIG, "it holds more than 4 GiB of text");
    else
        stream->n_raw += got;
    return stream->error == 0 && got > 0;
}

static void decode(Stream *stream) {
    char *in = stream->raw;
    size_t room = sizeof stream->text;
    stream->next = stream->end = stream->text;
    if (!stream->is_wide) {
        stream->end = mempcpy(stream->text, in, stream->n_raw);
        stream->n_raw = 0;
    } else if (iconv(stream->converter, &in, &stream->n_raw, &stream->end, &room) == (size_t)-1 &&
               errno != EINVAL) {
        stream_fail(stream, "the file starts as UTF-16, but is not valid UTF-16");
    }
    memmove(stream->raw, in, stream->n_raw);
}

static void start(Stream *stream) {
    if (!read_raw(stream))
        return;
    if (memcmp(stream->raw, "\xff\xfe", 2) == 0 || memcmp(stream->raw, "\xfe\xff", 2) == 0) {
        stream->converter = iconv_open("UTF-8", "UTF-16");
        stream->is_wide = (intptr_t)stream->converter != -1;
    }
    decode(stream);
    if (stream->end - stream->next >= 3 && memcmp(stream->next, "\xef\xbb\xbf", 3) == 0)
        stream->next += 3;
}

Stream *stream_new(int fd, Diag *diag) {
    Stream *stream = xcalloc(1, sizeof *stream);
    stream->diag = diag;
    stream->line = 1;
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    stream->file = own < 0 ? NULL : gzdopen(own, "rb");
    if (stream->file) {
        start(stream);
        return stream;
    }
    fail_with(stream, -errno, strerror(errno));
    closep(&own);
    return stream;
}

void stream_free(Stream *stream) {
    if (!stream)
        return;
    if (stream->is_wide)
        iconv_close(stream->converter);
    gzclose(stream->file);
    free(stream);
}

static int look(Stream *stream) {
    while (stream->next == stream->end) {
        if (stream->error < 0 || !read_raw(stream))
            return STREAM_END;
        decode(stream);
    }
    return (unsigned char)*stream->next;
}

static void pass(Stream *stream) {
    stream->offset++;
    stream->line += *stream->next++ == '\n';
}

int64_t stream_offset(const Stream *stream) {
    return stream->offset;
}

int stream_peek(Stream *stream) {
    for (int n_spaces = 0; isspace(look(stream)); n_spaces++) {
        pass(stream);
        if (n_spaces == MOST_SPACE_BYTES)
            fail_with(stream, -E2BIG, "it has more than 1 MiB of white space in one place");
    }
    return look(stream);
}

bool stream_take(Stream *stream, char wanted) {
    if (stream_peek(stream) != wanted)
        return false;
    pass(stream);
    return true;
}

/* The text of one value. Only its end is found here; jansson judges it. */
typedef struct Piece {
    Text text;
    size_t word; /* where the letters and signs at the end of the text begin */
    int depth;
    bool in_string, is_escaped, is_whole;
} Piece;

static void piece_done(Piece *piece) {
    text_done(&piece->text);
}

static void end_word(Piece *piece) {
    const char *word = text_string(&piece->text) + piece->word;
    if (*word && (streq(word, "NaN") || streq(word + (*word == '-'), "Infinity"))) {
        piece->text.length = piece->word;
        text_puts(&piece->text, "null");
    }
}

/* False if the character comes after the value. */
static bool piece_add(Piece *piece, char c) {
    bool is_in_word =
        !piece->in_string && (isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.');
    if (piece->in_string) {
        piece->in_string = piece->is_escaped || c != '"';
        piece->is_escaped = !piece->is_escaped && c == '\\';
    } else if (!is_in_word) {
        end_word(piece);
        if (piece->depth == 0 && piece->text.length > 0) {
            piece->is_whole = true;
            return false;
        }
        piece->in_string = c == '"';
        piece->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    text_append(&piece->text, &c, 1);
    if (!is_in_word) {
        piece->word = piece->text.length;
        piece->is_whole = piece->depth <= 0 && !piece->in_string;
    }
    return true;
}

json_t *stream_value(Stream *stream, size_t most_bytes) {
    CLEANUP(piece_done) Piece piece = {0};
    stream_peek(stream);
    int64_t first_line = stream->line, last_line = first_line;
    for (int c;
         !piece.is_whole && (c = look(stream)) != STREAM_END && piece_add(&piece, (char)c);) {
        last_line = isspace(c) ? last_line : stream->line;
        pass(stream);
        if (piece.text.length > most_bytes) {
            CLEANUP(freep)
            char *message = xformat("line %lld: a value takes more than %zu MiB",
                                    (long long)first_line, most_bytes >> 20);
            fail_with(stream, -E2BIG, message);
        }
    }
    if (stream->error < 0)
        return NULL;
    json_error_t error;
    json_auto_t *value =
        json_loadb(text_string(&piece.text), piece.text.length, JSON_DECODE_ANY, &error);
    if (value)
        return piece.is_whole ? TAKE(value) : NULL;
    /* A lost bracket also makes a value run on to the end, but its fault shows before that. */
    if (piece.is_whole || first_line + error.line - 1 < last_line) {
        stream->line = first_line + (error.line > 0 ? error.line - 1 : 0);
        stream_fail(stream, "%s", error.text);
    }
    return NULL;
}

json_t *stream_key(Stream *stream) {
    json_auto_t *key = stream_peek(stream) == '"' ? stream_value(stream, MOST_KEY_BYTES) : NULL;
    if (key && stream_take(stream, ':'))
        return TAKE(key);
    if (stream_peek(stream) != STREAM_END)
        stream_unexpected(stream, key ? "a colon" : "a name in double quotes");
    return NULL;
}
