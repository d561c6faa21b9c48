#include "base/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum { RECORD_MESSAGE, RECORD_BLOCK, RECORD_ITEMS };

int journal_count_holes(const char *text) {
    int holes = 0;
    for (; (text = strpbrk(text, "{}")); text += 2) {
        if (starts_with(text, "{}"))
            holes++;
        else if (text[1] != text[0])
            return -1;
    }
    return holes;
}

int journal_record_words(const JournalMessage *message) {
    int words = RECORD_ITEMS;
    vec_each (item, &message->items)
        words += item->rank + item->words;
    return words;
}

static void print_float(double value, ElemType type, Text *out) {
    char digits[32];
    /* Fewer digits than the whole part has would bring in an exponent. */
    int precision = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
    for (; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (scalar_convert((Scalar){.f = strtod(digits, NULL)}, ELEM_F64, type).f == value)
            break;
    }
    text_puts(out, isnan(value) ? "nan" : digits);
}

void scalar_print(Scalar value, ElemType type, Text *out) {
    if (elem_is_float(type))
        print_float(value.f, type, out);
    else if (type == ELEM_BOOL)
        text_puts(out, value.u ? "true" : "false");
    else if (elem_is_signed(type))
        text_printf(out, "%" PRId64, value.i);
    else
        text_printf(out, "%" PRIu64, value.u);
}

/* The elements of an item that are yet to be written. */
typedef struct Shown {
    const JournalItem *item;
    const uint64_t *extents, *next, *end;
} Shown;

static void print_from_axis(Shown *shown, int axis, Text *out) {
    if (axis == shown->item->rank) {
        scalar_print((Scalar){.u = *shown->next++}, shown->item->elem, out);
        return;
    }
    text_puts(out, "[");
    for (uint64_t i = 0; i < shown->extents[axis]; i++) {
        text_puts(out, i ? ", " : "");
        if (shown->next == shown->end) {
            text_puts(out, "...");
            break;
        }
        print_from_axis(shown, axis + 1, out);
    }
    text_puts(out, "]");
}

static void print_item(const JournalItem *item, const uint64_t *words, Text *out) {
    for (int axis = 0; axis < item->rank; axis++) {
        if (words[axis] == 0) {
            text_puts(out, "[]");
            return;
        }
    }
    const uint64_t *elements = words + item->rank;
    print_from_axis(&(Shown){item, words, elements, elements + item->words}, 0, out);
}

static void print_record(const JournalMessage *message, const uint64_t *record, Text *out) {
    const uint64_t *words = record + RECORD_ITEMS;
    int filled = 0;
    for (const char *c = message->text; *c; c++) {
        if (starts_with(c, "{}") && filled < message->items.count) {
            const JournalItem *item = &message->items.items[filled++];
            print_item(item, words, out);
            words += item->rank + item->words;
            c++;
        } else {
            text_append(out, c, 1);
            c += (*c == '{' || *c == '}') && c[1] == *c;
        }
    }
    if (out->length == 0 || out->data[out->length - 1] != '\n' || !*message->text)
        text_puts(out, "\n");
}

/* A block claims its records one after another, so their places give their order. */
static int compare_records(const void *a, const void *b) {
    const uint64_t *x = *(const uint64_t *const *)a, *y = *(const uint64_t *const *)b;
    if (x[RECORD_BLOCK] != y[RECORD_BLOCK])
        return x[RECORD_BLOCK] < y[RECORD_BLOCK] ? -1 : 1;
    return (x > y) - (x < y);
}

void journal_render(const JournalMessages *messages, const uint64_t *journal, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    VEC(const uint64_t *) records = {0};
    uint64_t at = JOURNAL_RECORDS;
    while (at < JOURNAL_WORDS && journal[at] - 1 < (uint64_t)messages->count) {
        uint64_t end = at + journal_record_words(&messages->items[journal[at] - 1]);
        if (end > JOURNAL_WORDS)
            break;
        vec_push(&arena, &records, journal + at);
        at = end;
    }
    if (records.count > 0)
        qsort((void *)records.items, records.count, sizeof *records.items, compare_records);

    size_t limit = out->length + JOURNAL_MOST_TEXT_BYTES;
    int printed = 0;
    for (; printed < records.count && out->length < limit; printed++) {
        const uint64_t *record = records.items[printed];
        print_record(&messages->items[record[RECORD_MESSAGE] - 1], record, out);
    }
    if (printed < records.count || at - JOURNAL_RECORDS < journal[JOURNAL_CLAIMED])
        text_puts(out, "... (the kernel printed more than a run keeps)\n");
}

int journal_check(const JournalMessages *messages, const uint64_t *journal, const int64_t grid[3],
                  Diag *diag) {
    if (journal[JOURNAL_FAILURE] == 0 || messages->count == 0)
        return 0;
    uint64_t code = ~journal[JOURNAL_FAILURE], block = code / messages->count;
    const JournalMessage *message = &messages->items[code % messages->count];
    return diag_fail(diag, -EDOM,
                     "the assert on line %d failed in block (%" PRIu64 ", %" PRIu64 ", %" PRIu64
                     ")%s%s",
                     message->line, block % grid[0], block / grid[0] % grid[1],
                     block / grid[0] / grid[1], *message->text ? ": " : "", message->text);
}

json_t *journal_messages_to_json(const JournalMessages *messages) {
    json_t *array = json_array();
    vec_each (message, messages) {
        json_t *items = json_array();
        vec_each (item, &message->items)
            json_array_append_new(items, json_pack("{s:s, s:i, s:i}", "type", elem_name(item->elem),
                                                   "rank", item->rank, "words", item->words));
        json_array_append_new(array, json_pack("{s:o, s:i, s:o}", "text", json_text(message->text),
                                               "line", message->line, "items", items));
    }
    return array;
}

static bool read_item(const json_t *json, JournalItem *item) {
    int64_t rank = json_get_int(json, "rank", -1), words = json_get_int(json, "words", 0);
    *item = (JournalItem){.rank = (int)rank, .words = (int)words};
    return rank >= 0 && rank <= MAX_RANK && words >= 1 && words <= JOURNAL_MOST_SHOWN &&
           elem_from_name(json_get_string(json, "type", ""), &item->elem);
}

bool journal_messages_from_json(Arena *arena, const json_t *json, JournalMessages *ret_messages) {
    JournalMessages messages = {0};
    size_t i, j;
    json_t *entry, *listed;
    json_array_foreach (json, i, entry) {
        JournalMessage message = {.text = arena_strdup(arena, json_get_string(entry, "text", "")),
                                  .line = (int)json_get_int(entry, "line", 0)};
        json_array_foreach (json_object_get(entry, "items"), j, listed) {
            JournalItem item;
            if (!read_item(listed, &item))
                return false;
            vec_push(arena, &message.items, item);
        }
        vec_push(arena, &messages, message);
    }
    *ret_messages = messages;
    return true;
}
