/* catalog.h: kernels that have been checked, so that a lookup need not check a source again.
 * An id says what a kernel means, so nothing here can go out of date. */
#pragma once
#include "compiler/front/front.h"
#include "daemon/shelf.h"
#include "store/store.h"

/* Zeroed, it is empty. */
typedef struct Listing {
    const Kernel *kernel;
    Loan loan;
} Listing;

Shelf *catalog_new(void);
/* The stored kernel with that id, which has a source; and with `types` (which may be NULL) if it is
 * generic. */
int catalog_find(Shelf *catalog, Store *store, const char *id, const json_t *types, Diag *diag,
                 Listing *ret_listing);
void listing_done(Listing *listing);
