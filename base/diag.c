#include "base/diag.h"

#include <string.h>

#include "base/json.h"

enum { MOST_NOTES = 20, CONTEXT_CHARACTERS = 100 };

static const char *format_message(Diag *diag, const char *format, va_list args) PRINTF(2, 0);

static const char *format_message(Diag *diag, const char *format, va_list args) {
    CLEANUP(text_done) Text text = {0};
    text_vprintf(&text, format, args);
    return arena_strdup(&diag->arena, text_string(&text));
}

void diag_set(Diag *diag, const char *format, ...) {
    va_list args;
    va_start(args, format);
    diag->message = format_message(diag, format, args);
    va_end(args);
}

void diag_note_in(Diag *diag, const char *file, SourcePos pos, const char *format, ...) {
    if (diag->notes.count == MOST_NOTES)
        return;
    va_list args;
    va_start(args, format);
    const char *message = format_message(diag, format, args);
    va_end(args);

    vec_each (note, &diag->notes)
        if (note->pos.line == pos.line && note->pos.column == pos.column &&
            streq(note->message, message) && streq(note->file ?: "", file ?: ""))
            return;
    if (diag->notes.count == 0)
        diag_set(diag, "%s%sline %d, column %d: %s", file ?: "", file ? ", " : "", pos.line,
                 pos.column, message);
    vec_push(&diag->arena, &diag->notes,
             {pos, message, file ? arena_strdup(&diag->arena, file) : NULL});
}

const char *diag_message(const Diag *diag) {
    return diag->message ? diag->message : "unknown error";
}

void diag_done(Diag *diag) {
    arena_done(&diag->arena);
    *diag = (Diag){0};
}

json_t *diag_notes_to_json(const Diag *diag) {
    json_t *notes = json_array();
    vec_each (note, &diag->notes)
        json_array_append_new(notes, json_pack("{s:o*, s:i, s:i, s:o}", "file",
                                               note->file ? json_text(note->file) : NULL, "line",
                                               note->pos.line, "column", note->pos.column,
                                               "message", json_text(note->message)));
    return notes;
}

void diag_notes_from_json(Diag *diag, const json_t *notes) {
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        SourcePos pos = {(int)json_get_int(note, "line", 0), (int)json_get_int(note, "column", 0)};
        diag_note_in(diag, json_get_string(note, "file", NULL), pos, "%s",
                     json_get_string(note, "message", ""));
    }
}

/* Lines end with LF, CRLF or a lone CR. Gives NULL past the last one. */
static const char *find_line(const char *source, int line) {
    const char *at = starts_with(source, "\xef\xbb\xbf") ? source + 3 : source;
    for (; line > 1; line--) {
        at += strcspn(at, "\r\n");
        if (!*at)
            return NULL;
        at += starts_with(at, "\r\n") ? 2 : 1;
    }
    return at;
}

/* Shows the characters near the column, so that a very long line does not flood the terminal. */
static void render_line(const char *line, int column, Text *out) {
    CLEANUP(text_done) Text indent = {0};
    int here = 0;
    text_puts(out, "  ");
    for (const char *at = line; *at && *at != '\r' && *at != '\n'; at++) {
        unsigned char byte = *at;
        bool starts_character = (byte & 0xc0) != 0x80;
        here += starts_character;
        if (here < column - CONTEXT_CHARACTERS)
            continue;
        if (here > column + CONTEXT_CHARACTERS)
            break;
        text_append(out, byte < ' ' && byte != '\t' ? "?" : at, 1);
        if (starts_character && here < column)
            text_puts(&indent, byte == '\t' ? "\t" : " ");
    }
    text_printf(out, "\n  %s^\n", text_string(&indent));
}

void diag_render(const Diag *diag, const char *file, const char *source, Text *out) {
    vec_each (note, &diag->notes) {
        text_printf(out, "%s:%d:%d: %s\n", note->file ?: file, note->pos.line, note->pos.column,
                    note->message);
        const char *line =
            source && !note->file && note->pos.line > 0 ? find_line(source, note->pos.line) : NULL;
        if (line)
            render_line(line, note->pos.column, out);
    }
}
