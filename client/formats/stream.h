/* stream.h: a JSON file of any length, read one value at a time.
 *
 * The file may be gzipped, may start with a byte-order mark, and may then be UTF-16. Python's bare
 * NaN and Infinity read as null. The caller takes the punctuation of the outer levels itself, and
 * has each inner value parsed whole, so memory follows the largest value and not the file.
 *
 * A stream remembers its first error, after which it is at its end. Messages name the line. */
#pragma once
#include "base/diag.h"

enum { STREAM_END = -1 };

typedef struct Stream Stream;

/* Borrows both. Reading starts at the descriptor's offset, and never seeks. */
Stream *stream_new(int fd, Diag *diag);
void stream_free(Stream *stream);
DEFINE_CLEANUP(Stream *, stream_free)

/* 0; -EBADMSG for broken text or compression; -E2BIG past a limit; or the errno of reading. */
int stream_error(const Stream *stream);
/* Sets the error to -EBADMSG, unless there is one, and gives the error. */
int stream_fail(Stream *stream, const char *format, ...) PRINTF(2, 3);
/* As that, for text other than what is `expected`, or for its end. */
int stream_unexpected(Stream *stream, const char *expected);

/* How many bytes of text have been passed. */
int64_t stream_offset(const Stream *stream);
/* The next character that is not white space, or STREAM_END. */
int stream_peek(Stream *stream);
/* Passes that character if it is `wanted`. */
bool stream_take(Stream *stream, char wanted);
/* The next value. NULL after an error, and also, with no error, if the text ends within it. */
json_t *stream_value(Stream *stream, size_t most_bytes);
/* A member's name, and the colon after it; NULL likewise. */
json_t *stream_key(Stream *stream);
