/* tally.h: counts the lookups that miss. They reach the store in batches, about once a second, so
 * that a lookup never writes and never waits for a writer. A crash loses the last batch. */
#pragma once
#include "store/store.h"

typedef struct Tally Tally;

/* `on_write` is called after each batch. */
int tally_new(Store *store, void (*on_write)(void *context), void *context, Diag *diag,
              Tally **ret_tally);
/* Writes the last batch. Accepts NULL. */
void tally_free(Tally *tally);

/* `stale` is the revision of the stale result that was served, or 0. */
void tally_add(Tally *tally, const char *project, const ResultKey *key, const json_t *shape,
               int64_t stale);
/* Writes now. What the store does not take is kept for the next time. */
void tally_flush(Tally *tally);
