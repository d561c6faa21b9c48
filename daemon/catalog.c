#include "daemon/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"

/* A checked kernel takes memory in proportion to its source, from some least amount up. */
enum { CAPACITY_SOURCE_BYTES = 2 << 20, LEAST_WEIGHT = 8 << 10 };
/* Text that is only held takes this many times less. */
enum { PLAIN_TEXT_SHARE = 16 };

typedef struct Checked {
    Arena arena;
    const Kernel *kernel;
} Checked;

static void free_checked(void *item) {
    Checked *checked = item;
    arena_done(&checked->arena);
    free(checked);
}

Shelf *catalog_new(void) {
    return shelf_new(CAPACITY_SOURCE_BYTES, free_checked);
}

static size_t weigh(const KernelSource *source) {
    size_t weight = LEAST_WEIGHT + source->length;
    if (source->kernel->foreign)
        vec_each (file, &source->kernel->foreign->files)
            weight += strlen(file->text) / PLAIN_TEXT_SHARE;
    return weight;
}

static int check(Shelf *catalog, const char *name, const json_t *document, const json_t *types,
                 Diag *diag, Loan *ret_loan) {
    Checked *checked = xcalloc(1, sizeof *checked);
    KernelSource source;
    int r = kernel_from_source(&checked->arena, document, diag, &source);
    if (r == 0)
        r = kernel_instantiate(&checked->arena, source.kernel, types, diag, &checked->kernel);
    if (r == 0)
        *ret_loan = shelf_add(catalog, name, checked, weigh(&source));
    else
        free_checked(checked);
    return r;
}

int catalog_find(Shelf *catalog, Store *store, const char *id, const json_t *types, Diag *diag,
                 Listing *ret_listing) {
    CLEANUP(freep) char *chosen = json_canonical(types);
    CLEANUP(freep) char *name = xformat("%s %s", id, chosen);
    Loan loan = shelf_find(catalog, name);
    if (!loan.item) {
        json_auto_t *document = NULL;
        int r = store_get_kernel(store, id, diag, &document);
        if (r < 0 || (r = check(catalog, name, document, types, diag, &loan)) < 0)
            return r;
    }
    *ret_listing = (Listing){.kernel = ((Checked *)loan.item)->kernel, .loan = loan};
    return 0;
}

void listing_done(Listing *listing) {
    loan_end(&listing->loan);
}
