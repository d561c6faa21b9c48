#include "client/formats/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

Names layout_sorted_names(Arena *arena, const json_t *object) {
    Names names = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        vec_push(arena, &names, name);
    if (names.count > 0)
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
    return names;
}

static void write_real(double value, Text *out) {
    char digits[32];
    int decimals = -1;
    do
        snprintf(digits, sizeof digits, "%.*e", ++decimals, value);
    while (decimals < 16 && strtod(digits, NULL) != value);
    int exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        text_puts(out, digits);
    else
        text_printf(out, "%.*f", MAX(decimals - exponent, 1), value);
}

static void write_scalar(const json_t *value, Text *out) {
    CLEANUP(freep) char *text = json_is_real(value) ? NULL : json_canonical(value);
    if (text)
        text_puts(out, text);
    else
        write_real(json_real_value(value), out);
}

void layout_json(const json_t *value, int indent, int levels, Text *out) {
    bool is_object = json_is_object(value);
    if (!is_object && !json_is_array(value)) {
        write_scalar(value, out);
        return;
    }
    CLEANUP(arena_done) Arena arena = {0};
    Names names = layout_sorted_names(&arena, value);
    size_t count = is_object ? (size_t)names.count : json_array_size(value);
    text_puts(out, is_object ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (levels > 0)
            text_printf(out, "%s\n%*s", i ? "," : "", 2 * (indent + 1), "");
        else if (i > 0)
            text_puts(out, ", ");
        if (is_object) {
            json_auto_t *name = json_string(names.items[i]);
            write_scalar(name, out);
            text_puts(out, ": ");
        }
        layout_json(is_object ? json_object_get(value, names.items[i]) : json_array_get(value, i),
                    indent + 1, levels - 1, out);
    }
    if (levels > 0 && count > 0)
        text_printf(out, "\n%*s", 2 * indent, "");
    text_puts(out, is_object ? "}" : "]");
}

void layout_python(const json_t *value, Text *out) {
    if (json_is_string(value))
        text_puts(out, json_string_value(value));
    else if (json_is_boolean(value))
        text_puts(out, json_is_true(value) ? "True" : "False");
    else if (!value || json_is_null(value))
        text_puts(out, "None");
    else
        layout_json(value, 0, 0, out);
}
