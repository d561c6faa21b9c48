/* diag.h: why something failed.
 * A fallible function returns 0 or a negative errno and explains itself in a Diag:
 *     -EINVAL     the input is readable but wrong      -EBADMSG    it is unreadable
 *     -ENOENT     it names something that is absent    -E2BIG      it is past a size limit
 *     -ENOSPC     a variant does not fit its target    -ENOMEM     data does not fit in memory
 *     -ETIMEDOUT  it ran out of time                   -ECANCELED  it was told to stop
 *     -EAGAIN     it may work later                    -EDOM       a kernel broke its own rule
 * A zeroed Diag is empty. */
#pragma once
#include <jansson.h>

#include "base/arena.h"
#include "base/text.h"

/* Both count from 1, the column in characters. Zero means unknown. */
typedef struct SourcePos {
    int line, column;
} SourcePos;

typedef struct DiagNote {
    SourcePos pos;
    const char *message;
    const char *file; /* a header of the source's, or NULL for the source itself */
} DiagNote;

typedef struct Diag {
    Arena arena;
    const char *message; /* the cause, as one sentence without a full stop */
    VEC(DiagNote) notes; /* faults at places in a source text */
} Diag;

/* Sets the message and gives `error` back. The old message may be an argument. */
#define diag_fail(diag, error, ...) (diag_set(diag, __VA_ARGS__), (error))
void diag_set(Diag *diag, const char *format, ...) PRINTF(2, 3);
/* Adds a note, unless it is there already or there are too many. The first is also the message. */
#define diag_note(diag, ...) diag_note_in(diag, NULL, __VA_ARGS__)
/* The same, in a header. `file` may be NULL. */
void diag_note_in(Diag *diag, const char *file, SourcePos pos, const char *format, ...)
    PRINTF(4, 5);
/* Never NULL. */
const char *diag_message(const Diag *diag);
/* Leaves the Diag empty and usable. */
void diag_done(Diag *diag);

/* The notes as [{file?, line, column, message}], and back. */
json_t *diag_notes_to_json(const Diag *diag);
void diag_notes_from_json(Diag *diag, const json_t *notes);
/* Writes each note as "FILE:LINE:COLUMN: message", then the source line and a caret if the source
 * is given. A note in a header has that header's name, and no line. */
void diag_render(const Diag *diag, const char *file, const char *source, Text *out);
