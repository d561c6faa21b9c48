/* shortcuts.h: from a query to the text of a fresh, exact result, with no JSON in between.
 *
 * Queries that differ only in the numbers of their shapes mean one family. The first of them goes
 * the long way and leaves a shortcut, which all the others then take. Their numbers need no
 * checking, since a result is found only at a shape that was checked when it was tuned. */
#pragma once
#include "daemon/index/index.h"
#include "daemon/query.h"
#include "daemon/shelf.h"

Shelf *shortcuts_new(void);

/* What the long way made of a query. */
typedef struct Reading {
    const Meaning *meaning;
    const ResultKey *key;
    int64_t as_of;
    const char *environment; /* as index_print() takes it */
} Reading;

void shortcut_add(Shelf *shortcuts, const Store *store, const Query *query, const Reading *reading);
/* As index_print(). */
bool shortcut_print(Shelf *shortcuts, Index *index, const Store *store, const Query *query,
                    Printout *ret_printout);
