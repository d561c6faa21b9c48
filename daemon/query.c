#include "daemon/query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MOST_DIGITS = 15 }; /* so that a double holds the number */

static int position_of(const Query *query, const char *name) {
    for (int i = 0; query->names[i]; i++)
        if (streq(query->names[i], name))
            return i;
    return -ENOENT;
}

int query_add(Query *query, const char *name, const char *value, size_t value_bytes, Diag *diag) {
    int at = position_of(query, name);
    if (at < 0)
        return at;
    if (query->values[at])
        return diag_fail(diag, -EINVAL, "the query gives \"%s\" twice", name);
    if (strlen(value) != value_bytes || !is_utf8(value))
        return diag_fail(diag, -EBADMSG, "the query's \"%s\" is not UTF-8 text", name);
    query->values[at] = value;
    return 0;
}

const char *query_get(const Query *query, const char *name) {
    int at = position_of(query, name);
    return at >= 0 && query->values[at] && *query->values[at] ? query->values[at] : NULL;
}

/* Up to the first comma that is not between double quotes. */
static size_t item_length(const char *text) {
    size_t length = 0;
    for (bool is_quoted = false; text[length] && (is_quoted || text[length] != ','); length++)
        is_quoted ^= text[length] == '"';
    return length;
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

int query_read_pairs(const char *parameter, const char *text, Diag *diag, json_t *pairs) {
    CLEANUP(arena_done) Arena arena = {0};
    for (size_t length = 0; *text; text += length + (text[length] == ',')) {
        length = item_length(text);
        char *value = trim(arena_strndup(&arena, text, length));
        if (!*value)
            continue;
        const char *name = trim(strsep(&value, "="));
        if (!value)
            return diag_fail(diag, -EINVAL,
                             "\"%s\" is a list of NAME=VALUE, which \"%.100s\" is not", parameter,
                             name);
        if (json_object_get(pairs, name))
            return diag_fail(diag, -EINVAL, "\"%s\" gives %.100s twice", parameter, name);
        json_object_set_new(pairs, name, json_string(trim(value)));
    }
    return 0;
}

int query_read_lookup(const Query *query, Diag *diag, json_t **ret_lookup) {
    static const char *const texts[] = {"kernel", "device", "cache", "workload", "environment"};
    static const char *const lists[] = {"shape", "types", "pin"};
    json_auto_t *lookup = json_object();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (query_get(query, texts[i]))
            json_object_set_new(lookup, texts[i], json_string(query_get(query, texts[i])));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_t *pairs = json_object();
        json_object_set_new(lookup, lists[i], pairs);
        int r = query_read_pairs(lists[i], query_get(query, lists[i]) ?: "", diag, pairs);
        if (r < 0)
            return r;
    }
    *ret_lookup = TAKE(lookup);
    return 0;
}

static bool read_blank(const char *item, size_t length, Blank *ret_blank) {
    const char *equals = memchr(item, '=', length);
    size_t digits = equals ? strspn(equals + 1, "0123456789") : 0;
    if (digits == 0 || digits > MOST_DIGITS || equals + 1 + digits != item + length ||
        (digits > 1 && equals[1] == '0'))
        return false;
    *ret_blank = (Blank){item, equals - item, strtoll(equals + 1, NULL, 10)};
    return true;
}

static int blank_shape(const char *text, Text *out, Blank *blanks) {
    int count = 0;
    for (size_t length = 0; *text; text += length + (text[length] == ',')) {
        length = item_length(text);
        bool is_blank = count < MOST_BLANKS && read_blank(text, length, &blanks[count]);
        text_append(out, text, is_blank ? blanks[count++].name_bytes : length);
        text_puts(out, is_blank ? "\xfd" : "\xfe");
    }
    return count;
}

/* The marks are bytes that UTF-8 never has. */
int query_blank(const Query *query, Text *out, Blank *ret_blanks) {
    int count = 0;
    for (int i = 0; query->names[i]; i++) {
        if (!query->values[i])
            continue;
        text_append(out, (char[]){'\xff', (char)('a' + i)}, 2);
        if (streq(query->names[i], "shape"))
            count = blank_shape(query->values[i], out, ret_blanks);
        else
            text_puts(out, query->values[i]);
    }
    return count;
}
