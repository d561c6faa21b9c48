#include "client/tunectl/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/json.h"

bool terminal_is_live(FILE *stream) {
    const char *name = getenv("TERM");
    return isatty(fileno(stream)) && name && *name && !streq(name, "dumb");
}

int terminal_columns(FILE *stream) {
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool terminal_has_unicode(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8");
    }
    return false;
}

/* Bytes in the control character at the start of valid UTF-8, or 0: C0, DEL, C1, and the
 * characters that reorder a line (U+202A to U+202E, U+2066 to U+2069). */
static int control_length(const unsigned char *at) {
    if ((at[0] < ' ' && at[0] != '\n' && at[0] != '\t') || at[0] == 0x7f)
        return 1;
    if (at[0] == 0xc2 && at[1] < 0xa0)
        return 2;
    bool reorders = at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                                      (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return reorders ? 3 : 0;
}

void terminal_clean(const char *text, Text *out) {
    json_auto_t *valid = json_text(text);
    for (const char *at = json_string_value(valid); *at;) {
        int skipped = control_length((const unsigned char *)at);
        if (!skipped)
            text_append(out, at, 1);
        at += MAX(skipped, 1);
    }
}

void terminal_paint(FILE *stream, Style style, const char *text, Text *out) {
    static const char *const codes[] = {[STYLE_BOLD] = "1",
                                        [STYLE_DIM] = "2",
                                        [STYLE_GOOD] = "1;32",
                                        [STYLE_BAD] = "1;31",
                                        [STYLE_ACCENT] = "36"};
    const char *no_color = getenv("NO_COLOR");
    bool styled = style != STYLE_PLAIN && !(no_color && *no_color) && terminal_is_live(stream);
    if (styled)
        text_printf(out, "\033[%sm", codes[style]);
    terminal_clean(text, out);
    if (styled)
        text_puts(out, "\033[m");
}

void say(FILE *stream, Style style, const char *format, ...) {
    CLEANUP(text_done) Text raw = {0};
    CLEANUP(text_done) Text painted = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&raw, format, args);
    va_end(args);
    terminal_paint(stream, style, text_string(&raw), &painted);
    if (stream == stderr)
        fflush(stdout); /* keeps the order when both go to one file */
    fputs(text_string(&painted), stream);
}

void say_json(const json_t *document) {
    json_dumpf(document, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
}

const char *format_ms(Arena *arena, double ms) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = ms * 1e6;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return arena_format(arena, "%.*f %s", (value < 99.95) + (value < 9.995), value, units[unit]);
}

const char *format_bytes(Arena *arena, double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return arena_format(arena, "%.4g %s", bytes, units[unit]);
}

const char *format_value(Arena *arena, const json_t *value) {
    if (!value || json_is_null(value))
        return "";
    /* As few digits as give the same number back: 1.098, and not 1.0980000000000001. */
    const char *brief =
        json_is_real(value) ? arena_format(arena, "%.15g", json_real_value(value)) : "";
    if (strchr(brief, '.') && strtod(brief, NULL) == json_real_value(value))
        return brief;
    CLEANUP(freep) char *text = json_is_string(value) ? NULL : json_canonical(value);
    return arena_strdup(arena, text ? text : json_string_value(value));
}

const char *format_pairs(Arena *arena, const json_t *object) {
    CLEANUP(text_done) Text text = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value)
        text_printf(&text, "%s%s=%s", text.length ? "," : "", name, format_value(arena, value));
    return arena_strdup(arena, text_string(&text));
}

void table_add_row(Table *table, Style style) {
    vec_push(&table->arena, &table->rows, {.style = style});
}

void table_add_cell(Table *table, const char *text) {
    CLEANUP(text_done) Text clean = {0};
    terminal_clean(text, &clean);
    char *cell = arena_strdup(&table->arena, text_string(&clean));
    for (char *at = cell; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    vec_push(&table->arena, &table->rows.items[table->rows.count - 1].cells, cell);
}

void table_add_number_heading(Table *table, const char *text) {
    int column = table->rows.items[0].cells.count;
    table->flush_right |= column < 64 ? UINT64_C(1) << column : 0;
    table_add_cell(table, text);
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static const char *cell_at(const TableRow *row, int column) {
    return column < row->cells.count ? row->cells.items[column] : "";
}

static int column_width(const Table *table, int column) {
    int width = 0;
    for (int row = 1; row < table->rows.count; row++)
        width = MAX(width, count_characters(cell_at(&table->rows.items[row], column)));
    return width ? MAX(width, count_characters(cell_at(table->rows.items, column))) : 0;
}

void table_print(const Table *table, const char *indent, FILE *stream) {
    int columns = table->rows.items[0].cells.count;
    CLEANUP(freep) int *widths = xcalloc(columns, sizeof *widths);
    for (int column = 0; column < columns; column++)
        widths[column] = column_width(table, column);
    vec_each (row, &table->rows) {
        CLEANUP(text_done) Text line = {0};
        for (int column = 0; column < columns; column++) {
            const char *cell = cell_at(row, column);
            int spare = widths[column] - count_characters(cell);
            int before = column < 64 && table->flush_right >> column & 1 ? spare : 0;
            if (widths[column] > 0)
                text_printf(&line, "%*s%s%*s", before, "", cell, spare - before + 2, "");
        }
        while (line.length > 0 && line.data[line.length - 1] == ' ')
            line.data[--line.length] = '\0';
        say(stream, row->style, "%s%s", indent, text_string(&line));
        fputc('\n', stream);
    }
}

void table_done(Table *table) {
    arena_done(&table->arena);
}
