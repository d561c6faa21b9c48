#include "daemon/query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum { MOST_DIGITS = 15 }; /* so that a double holds the number */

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

int query_read_lookup(const json_t *query, Diag *diag, json_t **ret_lookup) {
    static const char *const texts[] = {"kernel", "device", "cache", "workload", "environment"};
    static const char *const lists[] = {"shape", "types", "pin"};
    json_auto_t *lookup = json_object();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*json_get_string(query, texts[i], ""))
            json_object_set(lookup, texts[i], json_object_get(query, texts[i]));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        json_t *pairs = json_object();
        json_object_set_new(lookup, lists[i], pairs);
        int r = query_read_pairs(lists[i], json_get_string(query, lists[i], ""), diag, pairs);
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
int query_blank(const json_t *query, Text *out, Blank *ret_blanks) {
    int count = 0;
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)query, name, value) {
        text_puts(out, "\xff");
        text_puts(out, name);
        text_puts(out, "=");
        if (streq(name, "shape"))
            count = blank_shape(json_string_value(value), out, ret_blanks);
        else
            text_puts(out, json_string_value(value));
    }
    return count;
}
