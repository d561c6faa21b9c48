#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static void reserve(Text *text, size_t more) {
    size_t needed = text->length + more + 1;
    if (text->data && needed <= text->capacity)
        return;
    text->capacity = MAX(needed + 63, text->capacity * 2);
    text->data = xrealloc(text->data, text->capacity);
}

char *text_extend(Text *text, size_t length) {
    reserve(text, length);
    text->length += length;
    text->data[text->length] = '\0';
    return text->data + text->length - length;
}

void text_append(Text *text, const void *bytes, size_t length) {
    char *end = text_extend(text, length);
    if (length > 0)
        memcpy(end, bytes, length);
}

void text_puts(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_vprintf(Text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    reserve(text, length);
    vsnprintf(text->data + text->length, length + 1, format, again);
    text->length += length;
    va_end(again);
}

void text_printf(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vprintf(text, format, args);
    va_end(args);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

char *text_take(Text *text) {
    char *data = text->data ? text->data : xstrdup("");
    *text = (Text){0};
    return data;
}

void text_done(Text *text) {
    free(text->data);
    *text = (Text){0};
}

bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

size_t utf8_length(const char *string) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)string;
    if (*at < 0x80)
        return 1;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t code = *at & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool is_utf8(const char *string) {
    for (size_t length; *string; string += length)
        if ((length = utf8_length(string)) == 0)
            return false;
    return true;
}

void spell_in_hex(uint64_t number, char *digits) {
    for (int i = HEX_DIGITS; i-- > 0; number >>= 4)
        digits[i] = "0123456789abcdef"[number & 15];
}

bool parse_int64(const char *string, int64_t *ret_value) {
    char *end;
    errno = 0;
    long long value = strtoll(string, &end, 10);
    if (end == string || *end || errno || isspace((unsigned char)*string))
        return false;
    *ret_value = value;
    return true;
}

enum { LONGEST_SUGGESTION = 63 };

/* Edits that turn one name into the other, ignoring case; swapping neighbours is one edit. */
static size_t edit_distance(const char *a, size_t n, const char *b, size_t m) {
    unsigned char d[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1] = {0};
    for (size_t i = 0; i <= n; i++) {
        for (size_t j = 0; j <= m; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, d[i - 2][j - 2] + 1);
            d[i][j] = best;
        }
    }
    return d[n][m];
}

void suggestion_offer(Suggestion *suggestion, const char *known) {
    size_t n = strlen(suggestion->typed), m = strlen(known);
    if (n > LONGEST_SUGGESTION || m > LONGEST_SUGGESTION)
        return;
    size_t distance = edit_distance(suggestion->typed, n, known, m);
    bool close = distance * 3 <= MAX(n, m);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}

bool parse_bytes(const char *string, int kilo, int64_t *ret_bytes) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(string, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bool is_binary = tolower((unsigned char)end[1]) == 'i';
        for (const char *step = units; step <= unit; step++)
            bytes *= is_binary ? 1024 : kilo;
        end += 1 + is_binary;
    }
    if ((*end && strcasecmp(end, "B") != 0) || !(bytes >= 1 && bytes < 0x1p62))
        return false;
    *ret_bytes = (int64_t)bytes;
    return true;
}
