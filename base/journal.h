/* journal.h: what a run prints, and which `assert` stopped it.
 *
 * Compiled code calls no printf. A kernel that prints or asserts gets two more parameters: the
 * *journal*, a tensor of u64 words that start as zeros, and its length. The code only writes
 * numbers there, and the host makes text of them, with the messages of the launch plan. A journal
 * of JOURNAL_RECORDS words keeps nothing that is printed. With a length of 0, a failed assert
 * traps.
 *
 * A `print` claims words by adding to JOURNAL_CLAIMED, and writes a record from JOURNAL_RECORDS
 * plus the old count on: its message's number + 1, its block's number, and for each item its
 * extents and a fixed number of its first elements. A word holds an element as a Scalar does.
 * What lies past the end is dropped. Block (x, y, z) has the number x + gx * (y + gy * z). */
#pragma once
#include "base/diag.h"
#include "base/elem.h"

#define JOURNAL_PARAM "$journal"
#define JOURNAL_LENGTH_PARAM "$journal_words"

enum {
    JOURNAL_CLAIMED,
    JOURNAL_FAILURE, /* the greatest ~(block * messages + message) of the asserts that failed */
    JOURNAL_RECORDS,
    JOURNAL_WORDS = 1 << 15,
    JOURNAL_MOST_SHOWN = 256,         /* elements of one tile or tensor */
    JOURNAL_MOST_TEXT_BYTES = 1 << 18 /* from one run */
};

/* What fills one `{}`. */
typedef struct JournalItem {
    ElemType elem;
    int rank;
    int words; /* for its elements */
} JournalItem;

/* One `print` or `assert` in the source. In a print's text, `{{` and `}}` stand for braces. */
typedef struct JournalMessage {
    const char *text;
    int line;
    VEC(JournalItem) items;
} JournalMessage;

typedef VEC(JournalMessage) JournalMessages;

/* The number of `{}` in a print's text, or -1 if it has some other lone brace. */
int journal_count_holes(const char *text);
int journal_record_words(const JournalMessage *message);

/* The journal has JOURNAL_WORDS words. Appends a line for each record, block by block, and a last
 * one if some were dropped. */
void journal_render(const JournalMessages *messages, const uint64_t *journal, Text *out);
/* -EDOM if an assert failed, with its text, line and block. Reads only the first JOURNAL_RECORDS
 * words. */
int journal_check(const JournalMessages *messages, const uint64_t *journal, const int64_t grid[3],
                  Diag *diag);

json_t *journal_messages_to_json(const JournalMessages *messages);
/* False if the JSON, which may be NULL, is not a list of messages. */
bool journal_messages_from_json(Arena *arena, const json_t *json, JournalMessages *ret_messages);

/* Writes a value with the fewest digits that tell it from its type's other values. */
void scalar_print(Scalar value, ElemType type, Text *out);
