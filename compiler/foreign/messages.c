/* messages.c: a compiler's log, as notes in the user's own files. It knows two forms:
 *     util.h:12:5: error: message      GCC's and Clang's
 *     util.h(12): error: message       NVIDIA's, with the line and a caret beneath */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/foreign/build.h"

typedef struct Place {
    bool is_users;
    const char *file; /* as a note has it */
    SourcePos pos;
} Place;

/* The place that a line of the log names, at its start or after "In file included from". */
static Place read_place(const Build *build, Arena *arena, const char *line) {
    static const char *const openings[] = {"In file included from ", "from "};
    line += strspn(line, " ");
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        line += starts_with(line, openings[i]) ? strlen(openings[i]) : 0;
    const char *end = line + strcspn(line, ":");
    if (end > line && end[-1] == ')')
        end = memrchr(line, '(', end - line) ?: end;
    const char *path = path_resolve(arena, "", arena_strndup(arena, line, end - line));
    const ForeignFile *header = path ? foreign_source_find(build->kernel->foreign, path) : NULL;
    if (!*end || !(header || (path && streq(path, UNIT_FILE))))
        return (Place){0};
    char *rest;
    Place place = {true, header ? header->path : NULL, {(int)strtol(end + 1, &rest, 10)}};
    place.pos.column = *rest == ':' ? (int)strtol(rest + 1, NULL, 10) : 0;
    place.is_users = place.pos.line > 0;
    return place;
}

/* What follows "error:", or NULL. Quoted source is indented. */
static const char *read_error(const char *line) {
    static const char *const marks[] = {": error", ": fatal error", ": catastrophic error",
                                        ": Error"};
    for (size_t i = 0; *line != ' ' && i < COUNT_OF(marks); i++) {
        const char *mark = strstr(line, marks[i]), *colon = mark ? strchr(mark + 1, ':') : NULL;
        if (colon)
            return colon + 1 + strspn(colon + 1, " ");
    }
    return NULL;
}

/* NVIDIA's compilers indent the line that they quote by two. */
static int read_caret(const Strings *lines, int from) {
    enum { MOST_LINES_BETWEEN = 4, INDENT = 2 };
    for (int i = from + 1; i < lines->count && i <= from + MOST_LINES_BETWEEN; i++) {
        int blanks = (int)strspn(lines->items[i], " \t");
        if (streq(lines->items[i] + blanks, "^") && blanks >= INDENT)
            return blanks - INDENT + 1;
    }
    return 1;
}

/* A fault in a system header or in a tuned macro belongs where the user's code leads to it, which
 * the lines after the error say, or else those before. */
static Place place_error(const Build *build, Arena *arena, const Strings *lines, int at) {
    Place place = read_place(build, arena, lines->items[at]);
    if (place.is_users && place.pos.column == 0)
        place.pos.column = read_caret(lines, at);
    for (int step = 1; step >= -1; step -= 2)
        for (int i = at + step;
             !place.is_users && i >= 0 && i < lines->count && !read_error(lines->items[i]);
             i += step)
            if (!strstr(lines->items[i], ": warning"))
                place = read_place(build, arena, lines->items[i]);
    place.pos.column = place.pos.column ?: 1;
    return place.is_users ? place : (Place){.pos = build->kernel->pos};
}

void messages_read(const Build *build, Diag *diag) {
    enum { MOST_LINES = 2000 };
    CLEANUP(arena_done) Arena arena = {0};
    Strings lines = {0};
    char *rest = arena_strdup(&arena, text_string(&build->log));
    for (const char *line; lines.count < MOST_LINES && (line = strsep(&rest, "\n"));)
        if (*line)
            vec_push(&arena, &lines, line);
    for (int i = 0; i < lines.count; i++) {
        const char *message = read_error(lines.items[i]);
        if (!message)
            continue;
        Place place = place_error(build, &arena, &lines, i);
        diag_note_in(diag, place.file, place.pos, "%.500s", message);
    }
}

int build_refused(Build *build) {
    messages_read(build, build->diag);
    if (build->diag->notes.count > 0)
        return -EINVAL;
    const char *log = text_string(&build->log), *first = log + strspn(log, "\n");
    return build_fail(build, "the compiler failed: %.500s",
                      *first ? arena_strndup(build->arena, first, strcspn(first, "\n"))
                             : "it gave no reason");
}

int build_fail(Build *build, const char *format, ...) {
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    diag_note(build->diag, build->kernel->pos, "%s", text_string(&message));
    return -EINVAL;
}
