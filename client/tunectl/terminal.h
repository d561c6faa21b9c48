/* terminal.h: text for people. Everything printed here is made safe for a terminal first, since
 * much of it comes from a server or from a file. */
#pragma once
#include <stdio.h>

#include "base/diag.h"

typedef enum Style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_BAD,
    STYLE_ACCENT
} Style;

/* Whether the stream is a terminal on which a line can be drawn again. */
bool terminal_is_live(FILE *stream);
int terminal_columns(FILE *stream);
bool terminal_has_unicode(void);

/* Appends text less the characters that steer a terminal. Tabs and line feeds stay. */
void terminal_clean(const char *text, Text *out);
/* Appends cleaned text, in its style if `stream` shows styles. */
void terminal_paint(FILE *stream, Style style, const char *text, Text *out);
void say(FILE *stream, Style style, const char *format, ...) PRINTF(3, 4);
/* One document on one line of standard output. */
void say_json(const json_t *document);

/* Three digits and a unit: "9.12 ms". */
const char *format_ms(Arena *arena, double ms);
/* "512 B", "1.5 MiB" */
const char *format_bytes(Arena *arena, double bytes);
/* An object as an option would give it: "M=512,N=64". */
const char *format_pairs(Arena *arena, const json_t *object);
/* A string as it is; any other value as JSON; "" for none. */
const char *format_value(Arena *arena, const json_t *value);

typedef struct TableRow {
    VEC(const char *) cells;
    Style style;
} TableRow;

/* The first row holds the headings. Zeroed, it is empty. */
typedef struct Table {
    Arena arena;
    VEC(TableRow) rows;
    uint64_t flush_right; /* a bit per column */
} Table;

void table_add_row(Table *table, Style style);
void table_add_cell(Table *table, const char *text);
/* Adds a heading, whose column holds numbers. */
void table_add_number_heading(Table *table, const char *text);
/* Leaves out any column with no text below its heading. */
void table_print(const Table *table, const char *indent, FILE *stream);
void table_done(Table *table);
