#include "client/formats/csv.h"

#include <string.h>

#include "base/json.h"
#include "client/formats/layout.h"

/* Those that end in a dot are objects. */
static const char *const members[] = {
    "name",    "device",    "shape.",      "types.",          "pin.",    "cache", "workload",
    "config.", "schedule.", "time_ms",     "default_time_ms", "gflops",  "gbps",  "verified",
    "stale",   "emulated",  "environment", "kernel",          "artifact"};

typedef struct Column {
    const char *heading, *member, *inner;
} Column;

typedef VEC(Column) Columns;

static Columns list_columns(Arena *arena, const json_t *results) {
    Columns columns = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const char *member = arena_strndup(arena, members[i], strcspn(members[i], "."));
        if (streq(member, members[i])) {
            vec_push(arena, &columns, {member, member});
            continue;
        }
        json_auto_t *all = json_object();
        for (size_t k = 0; k < json_array_size(results); k++)
            json_object_update(all, json_object_get(json_array_get(results, k), member));
        Names names = layout_sorted_names(arena, all);
        vec_each (name, &names)
            vec_push(arena, &columns,
                     {arena_format(arena, "%s%s", members[i], *name), member,
                      arena_strdup(arena, *name)});
    }
    return columns;
}

/* Spreadsheets skip white space on their way to a formula, and some take the full-width signs. */
static bool looks_like_formula(const char *text) {
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(text + strspn(text, " \t\r\n"), signs[i]))
            return true;
    return *text == '\t' || *text == '\r';
}

static void write_text(const char *text, Text *out) {
    bool is_guarded = looks_like_formula(text);
    bool is_quoted = is_guarded || strpbrk(text, "\",; \t\r\n");
    text_printf(out, "%s%s", is_quoted ? "\"" : "", is_guarded ? "'" : "");
    for (; *text; text++)
        text_append(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    text_puts(out, is_quoted ? "\"" : "");
}

static void write_cell(const json_t *value, Text *out) {
    CLEANUP(text_done) Text text = {0};
    if (json_is_number(value))
        layout_json(value, 0, 0, out);
    else if (json_is_string(value))
        write_text(json_string_value(value), out);
    else if (value) {
        layout_json(value, 0, 0, &text);
        write_text(text.data, out);
    }
}

void csv_write(const json_t *results, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    Columns columns = list_columns(&arena, results);
    for (size_t row = 0; row <= json_array_size(results); row++) {
        vec_each (column, &columns) {
            text_puts(out, column == columns.items ? "" : ",");
            if (row == 0) {
                write_text(column->heading, out);
                continue;
            }
            const json_t *value = json_get_given(json_array_get(results, row - 1), column->member);
            write_cell(column->inner ? json_get_given(value, column->inner) : value, out);
        }
        text_puts(out, "\r\n");
    }
}
