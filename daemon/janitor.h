/* janitor.h: the thread that prunes the store. Of the nodes that share one, one does so each day.
 */
#pragma once
#include "store/retention.h"

typedef struct Janitor Janitor;

int janitor_new(Store *store, Retention retention, Diag *diag, Janitor **ret_janitor);
/* Interrupts its work. Accepts NULL. */
void janitor_free(Janitor *janitor);
