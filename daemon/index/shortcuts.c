#include "daemon/index/shortcuts.h"

#include <stdlib.h>
#include <string.h>

#include "store/projects.h"

enum { CAPACITY_BYTES = 16 << 20 };

typedef struct Shortcut {
    Meaning meaning; /* without its document */
    char *family, *environment;
    int64_t as_of;
    int axes[MOST_BLANKS]; /* of each blank */
} Shortcut;

static void shortcut_free(void *item) {
    Shortcut *shortcut = item;
    free(shortcut->family);
    free(shortcut->environment);
    free(shortcut);
}

Shelf *shortcuts_new(void) {
    return shelf_new(CAPACITY_BYTES, shortcut_free);
}

static int name_shortcut(const Store *store, const Query *query, Text *name, Blank *ret_blanks) {
    text_puts(name, store_project(store));
    return query_blank(query, name, ret_blanks);
}

/* Negative unless the number went into the key as it is. */
static int axis_of(const Place *place, const Blank *blank) {
    for (int axis = 0; axis < place->rank; axis++)
        if (strlen(place->names[axis]) == blank->name_bytes &&
            memcmp(place->names[axis], blank->name, blank->name_bytes) == 0)
            return place->numbers[axis] == blank->number ? axis : -1;
    return -1;
}

void shortcut_add(Shelf *shortcuts, const Store *store, const Query *query,
                  const Reading *reading) {
    CLEANUP(text_done) Text name = {0};
    CLEANUP(place_done) Place place = place_of(reading->key->problem);
    Blank blanks[MOST_BLANKS];
    Shortcut shortcut = {*reading->meaning, .as_of = reading->as_of};
    if (name_shortcut(store, query, &name, blanks) != place.rank)
        return;
    for (int i = 0; i < place.rank; i++)
        if ((shortcut.axes[i] = axis_of(&place, &blanks[i])) < 0)
            return;
    shortcut.meaning.external = NULL;
    shortcut.family = index_name_family(store, reading->key, &place);
    shortcut.environment = reading->environment ? xstrdup(reading->environment) : NULL;
    Shortcut *kept = memcpy(xmalloc(sizeof shortcut), &shortcut, sizeof shortcut);
    Loan loan = shelf_put(shortcuts, name.data, kept,
                          2 * (sizeof shortcut + name.length) + strlen(shortcut.family));
    loan_end(&loan);
}

bool shortcut_print(Shelf *shortcuts, Index *index, const Store *store, const Query *query,
                    Printout *ret_printout) {
    CLEANUP(text_done) Text name = {0};
    Blank blanks[MOST_BLANKS];
    int64_t numbers[MOST_BLANKS];
    double point[MOST_BLANKS];
    Place place = {
        .rank = name_shortcut(store, query, &name, blanks), .numbers = numbers, .point = point};
    CLEANUP(loan_end) Loan loan = shelf_find(shortcuts, name.data);
    const Shortcut *shortcut = loan.item;
    if (!shortcut || !meaning_holds(&shortcut->meaning))
        return false;
    for (int i = 0; i < place.rank; i++) {
        numbers[shortcut->axes[i]] = blanks[i].number;
        point[shortcut->axes[i]] = place_coordinate((double)blanks[i].number);
    }
    return index_print(index, shortcut->family, &place, shortcut->as_of, shortcut->environment,
                       ret_printout);
}
