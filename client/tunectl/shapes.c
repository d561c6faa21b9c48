#include "client/tunectl/shapes.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "client/tunectl/encoding.h"
#include "client/tunectl/numerals.h"

enum { MOST_TITLE_ROWS = 1000, NO_SEPARATOR = '\n' };

/* Spaces come last, since they also divide the words of a title. */
static const char separators[] = {'\t', ';', ',', '|', ' '};

/* Rows. */

typedef struct Rows {
    const char *at;
    char separator;
    int number;              /* of the row that was read last */
    Arena arena;             /* holds that row */
    VEC(const char *) cells; /* without the empty ones at its end */
    int n_separators;
    bool has_open_quote;
} Rows;

static void rows_done(Rows *rows) {
    arena_done(&rows->arena);
}

static const char *skip_blanks(const Rows *rows, const char *at) {
    while (*at == ' ' || (*at == '\t' && rows->separator != '\t'))
        at++;
    return at;
}

/* From after the opening quote to after the closing one. */
static const char *read_quoted(Rows *rows, const char *at, Text *cell) {
    for (; *at; at++) {
        if (at[0] == '"' && at[1] != '"')
            return at + 1;
        at += *at == '"';
        text_append(cell, at, 1);
    }
    rows->has_open_quote = true;
    return at;
}

static bool ends_row(char c) {
    return !c || c == '\r' || c == '\n';
}

static void read_cell(Rows *rows) {
    CLEANUP(text_done) Text cell = {0};
    const char *at = skip_blanks(rows, rows->at);
    if (*at == '"')
        at = read_quoted(rows, at + 1, &cell);
    for (; !ends_row(*at) && *at != rows->separator; at++)
        text_append(&cell, at, 1);
    rows->at = at;
    vec_push(&rows->arena, &rows->cells, cell_trim(&rows->arena, text_string(&cell)));
}

static bool next_row(Rows *rows) {
    if (!*rows->at)
        return false;
    arena_done(&rows->arena);
    *rows = (Rows){rows->at, rows->separator, rows->number + 1};
    for (read_cell(rows); !ends_row(*rows->at); read_cell(rows))
        rows->at++;
    rows->n_separators = rows->cells.count - 1;
    rows->at += starts_with(rows->at, "\r\n") ? 2 : *rows->at != '\0';
    while (rows->cells.count > 0 && !*rows->cells.items[rows->cells.count - 1])
        rows->cells.count--;
    return true;
}

/* The header. */

typedef struct Reader {
    const ShapeName *names;
    int n_names;
    Diag *diag;
    int *columns;                   /* for each name, or -1 */
    int width, n_separators;        /* of the header */
    int nearest_row, nearest_count; /* of the row that names the most, should none be the header */
    const char *nearest_lack;
} Reader;

/* The index of the name that a heading means, or -1. Letter case decides only between names that
 * differ in nothing else. */
static int find_name(const Reader *reader, const char *heading) {
    heading += strspn(heading, "# ");
    int found = -1, count = 0;
    for (int i = 0; i < reader->n_names; i++) {
        if (streq(heading, reader->names[i].name))
            return i;
        if (strcasecmp(heading, reader->names[i].name) == 0)
            found = i, count++;
    }
    return count == 1 ? found : -1;
}

static bool has_column(const Reader *reader, const Rows *rows, int name) {
    vec_each (cell, &rows->cells)
        if (find_name(reader, *cell) == name)
            return true;
    return false;
}

static bool is_header(Reader *reader, const Rows *rows) {
    const char *lack = NULL;
    int count = 0;
    for (int i = 0; i < reader->n_names; i++) {
        bool is_there = has_column(reader, rows, i);
        count += is_there;
        if (!is_there && !lack && reader->names[i].is_required)
            lack = reader->names[i].name;
    }
    if (lack && count > reader->nearest_count) {
        reader->nearest_row = rows->number;
        reader->nearest_count = count;
        reader->nearest_lack = lack;
    }
    return count > 0 && !lack;
}

static bool seek_header(Reader *reader, Rows *rows) {
    while (rows->number < MOST_TITLE_ROWS && next_row(rows))
        if (is_header(reader, rows))
            return true;
    return false;
}

static int explain_no_header(const Reader *reader) {
    if (reader->nearest_lack)
        return diag_fail(reader->diag, -EINVAL,
                         "row %d: the header has no column %s; add it, or give --shape %s=...",
                         reader->nearest_row, reader->nearest_lack, reader->nearest_lack);
    CLEANUP(text_done) Text wanted = {0};
    for (int i = 0; i < reader->n_names; i++)
        if (reader->names[i].kind == SHAPE_DIMENSION)
            text_printf(&wanted, "%s%s", wanted.length ? "," : "", reader->names[i].name);
    return diag_fail(reader->diag, -EINVAL,
                     "row 1: there is no header to say which column is which; start the file with "
                     "the row %s",
                     text_string(&wanted));
}

/* The separator that finds a header soonest. A header of one cell with nothing after it has none.
 */
static int choose_separator(Reader *reader, const char *text, char *ret_separator) {
    int best_row = 0, best_width = 0;
    for (size_t i = 0; i < sizeof separators && !(best_row && separators[i] == ' '); i++) {
        CLEANUP(rows_done) Rows rows = {text, separators[i]};
        if (!seek_header(reader, &rows))
            continue;
        int width = rows.cells.count + (rows.n_separators > 0);
        if (best_row &&
            (rows.number > best_row || (rows.number == best_row && width <= best_width)))
            continue;
        best_row = rows.number;
        best_width = width;
        *ret_separator = rows.n_separators > 0 ? separators[i] : NO_SEPARATOR;
    }
    return best_row ? 0 : explain_no_header(reader);
}

static int take_header(Reader *reader, const Rows *rows) {
    for (int i = 0; i < reader->n_names; i++)
        reader->columns[i] = -1;
    /* numpy.savetxt() writes "# M N" above two columns. */
    int skipped = rows->separator == ' ' && streq(rows->cells.items[0], "#");
    reader->width = rows->cells.count - skipped;
    reader->n_separators = rows->n_separators;
    for (int column = 0; column < reader->width; column++) {
        int name = find_name(reader, rows->cells.items[skipped + column]);
        if (name < 0)
            continue;
        if (reader->columns[name] >= 0)
            return diag_fail(
                reader->diag, -EINVAL, "row %d: columns %d and %d both name %s; rename one of them",
                rows->number, reader->columns[name] + 1, column + 1, reader->names[name].name);
        reader->columns[name] = column;
    }
    return 0;
}

/* Shapes. */

static const char *cell_of(const Reader *reader, const Rows *rows, int name) {
    int column = reader->columns[name];
    return column >= 0 && column < rows->cells.count ? rows->cells.items[column] : "";
}

static bool says_nothing(const Reader *reader, const Rows *rows) {
    const char *first = rows->cells.count > 0 ? rows->cells.items[0] : "";
    if (streq(first, "#") || starts_with(first, "# "))
        return true;
    for (int i = 0; i < reader->n_names; i++)
        if (*cell_of(reader, rows, i))
            return false;
    return true;
}

static json_t *read_bool(const char *cell, Diag *diag) {
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(cell, words[i]) == 0)
            return json_boolean(i % 2);
    return diag_fail(diag, NULL, "is neither true nor false");
}

static json_t *read_value(const ShapeName *name, const Rows *rows, const char *cell, Diag *diag) {
    if (name->kind == SHAPE_BOOL)
        return read_bool(cell, diag);
    if (name->kind == SHAPE_TYPE) {
        CLEANUP(freep) char *type = xstrdup(cell);
        for (char *at = type; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        return json_text(type);
    }
    int64_t value;
    if (numeral_read(cell, rows->separator == ',', diag, &value) < 0)
        return NULL;
    if (name->kind == SHAPE_DIMENSION && value < 1)
        return diag_fail(diag, NULL, "is below 1");
    return json_integer(value);
}

static int check_row(const Reader *reader, const Rows *rows) {
    static const char *const sums[] = {
        "total", "totals", "total:", "sum", "grand total", "subtotal"};
    /* A spreadsheet writes the separators of a last column that has no heading. */
    bool is_as_wide = rows->separator != ' ' && rows->n_separators == reader->n_separators;
    if (rows->cells.count > reader->width && !is_as_wide)
        return diag_fail(reader->diag, -EINVAL,
                         "row %d has %d cells and the header has %d; quote a cell that holds the "
                         "separator, or give each column a heading",
                         rows->number, rows->cells.count, reader->width);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (strcasecmp(rows->cells.items[0], sums[i]) == 0)
            return diag_fail(reader->diag, -EINVAL,
                             "row %d is labelled \"%s\", and may be a sum and not a shape; remove "
                             "it, or give it another label",
                             rows->number, rows->cells.items[0]);
    return 0;
}

static int add_shape(const Reader *reader, const Rows *rows, json_t *list) {
    Diag *diag = reader->diag;
    int r = check_row(reader, rows);
    if (r < 0)
        return r;
    if (json_array_size(list) == SHAPES_MOST_ROWS)
        return diag_fail(diag, -E2BIG, "row %d: a file has at most %d shapes", rows->number,
                         SHAPES_MOST_ROWS);
    json_t *item = json_pack("{s:i, s:{}, s:{}}", "row", rows->number, "shape", "types");
    json_array_append_new(list, item);
    for (int i = 0; i < reader->n_names; i++) {
        const ShapeName *name = &reader->names[i];
        const char *cell = cell_of(reader, rows, i);
        if (reader->columns[i] < 0)
            continue;
        if (!*cell)
            return diag_fail(diag, -EINVAL, "row %d has no value for %s", rows->number, name->name);
        json_t *value = read_value(name, rows, cell, diag);
        if (!value)
            return diag_fail(diag, -EINVAL, "row %d: \"%.60s\" for %s %s", rows->number, cell,
                             name->name, diag_message(diag));
        json_object_set_new(json_object_get(item, name->kind == SHAPE_TYPE ? "types" : "shape"),
                            name->name, value);
    }
    return 0;
}

/* A header may come again, as it does where files were joined. A row with a number for a name is
 * none, whatever else it holds: "N" is also what BLAS calls a matrix that is not transposed. */
static bool is_next_header(Reader *reader, const Rows *rows) {
    for (int i = 0; i < reader->n_names; i++)
        if (strpbrk(cell_of(reader, rows, i), "0123456789") &&
            find_name(reader, cell_of(reader, rows, i)) < 0)
            return false;
    return is_header(reader, rows);
}

static int read_rows(Reader *reader, Rows *rows, json_t *list) {
    seek_header(reader, rows);
    int header_row = rows->number, r = take_header(reader, rows);
    while (r == 0 && !rows->has_open_quote && next_row(rows) && !rows->has_open_quote) {
        if (is_next_header(reader, rows))
            r = take_header(reader, rows);
        else if (!says_nothing(reader, rows))
            r = add_shape(reader, rows, list);
    }
    if (rows->has_open_quote)
        return diag_fail(reader->diag, -EINVAL, "row %d: a quote is never closed", rows->number);
    if (r == 0 && json_array_size(list) == 0)
        return diag_fail(reader->diag, -EINVAL, "row %d is the header, and no shape follows it",
                         header_row);
    return r;
}

int shapes_parse(const void *bytes, size_t length, const ShapeName *names, int n_names, Diag *diag,
                 json_t **ret_rows) {
    if (length > SHAPES_MOST_BYTES)
        return diag_fail(diag, -E2BIG, "a file of shapes has at most %d MiB",
                         SHAPES_MOST_BYTES >> 20);
    if (length >= 4 && memcmp(bytes, "PK\3\4", 4) == 0)
        return diag_fail(diag, -EILSEQ, "it is a workbook or an archive; save the sheet as CSV");
    CLEANUP(text_done) Text text = {0};
    text_append(&text, length ? bytes : "", length);
    int r = encoding_to_utf8(&text, "it", diag);
    if (r < 0)
        return r;

    CLEANUP(freep) int *columns = xcalloc(n_names + 1, sizeof *columns);
    Reader reader = {names, n_names, diag, columns};
    CLEANUP(rows_done) Rows rows = {text_string(&text)};
    rows.at += starts_with(rows.at, "\xef\xbb\xbf") ? 3 : 0;
    json_auto_t *list = json_array();
    if ((r = choose_separator(&reader, rows.at, &rows.separator)) < 0 ||
        (r = read_rows(&reader, &rows, list)) < 0)
        return r;
    *ret_rows = TAKE(list);
    return 0;
}
