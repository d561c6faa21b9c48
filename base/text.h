/* text.h: a growing buffer of text or bytes, and small helpers for strings. */
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

/* A zeroed Text is empty. Once anything is appended, a NUL follows the `length` bytes. */
typedef struct Text {
    char *data;
    size_t length, capacity;
} Text;

/* Adds that many bytes, for the caller to fill. */
char *text_extend(Text *text, size_t length);
void text_append(Text *text, const void *bytes, size_t length);
void text_puts(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF(2, 3);
void text_vprintf(Text *text, const char *format, va_list args) PRINTF(2, 0);
/* The contents so far; never NULL. */
const char *text_string(const Text *text);
/* Gives the contents to the caller, who frees them, and leaves the text empty. */
char *text_take(Text *text);
void text_done(Text *text);

bool streq(const char *a, const char *b);
bool starts_with(const char *string, const char *prefix);
/* Bytes in the well-formed UTF-8 character that the string starts with, or 0. */
size_t utf8_length(const char *string);
bool is_utf8(const char *string);
enum { HEX_DIGITS = 16 };
/* Writes that many hexadecimal digits and no NUL, far faster than printf. */
void spell_in_hex(uint64_t number, char *digits);
/* Reads a whole string as a decimal integer. */
bool parse_int64(const char *string, int64_t *ret_value);
/* Reads "4096", "64K" or "1.5 GiB", from 1 byte up. K is `kilo` bytes, and Ki always 1024. */
bool parse_bytes(const char *string, int kilo, int64_t *ret_bytes);

/* Finds the known name that a mistyped one most likely meant:
 *     Suggestion s = {.typed = "pipline"};
 *     suggestion_offer(&s, "launch");
 *     suggestion_offer(&s, "pipeline");
 * leaves s.best at "pipeline". It stays NULL when nothing is close. */
typedef struct Suggestion {
    const char *typed, *best;
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *known);
