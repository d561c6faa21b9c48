/* shelf.h: a cache of things that take time to build, by name, for any number of threads.
 * When it is over its capacity it drops what was used longest ago, but never the last one. What is
 * on loan is freed only when the last loan ends. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

typedef struct Shelf Shelf;

/* Zeroed, it lends nothing. */
typedef struct Loan {
    void *item;
    struct ShelfEntry *entry;
} Loan;

Shelf *shelf_new(size_t capacity, void (*free_item)(void *item));
/* No loan may be left. Accepts NULL. */
void shelf_free(Shelf *shelf);
size_t shelf_weight(Shelf *shelf);

/* The loan's item is NULL if the name is absent. */
Loan shelf_find(Shelf *shelf, const char *name);
/* Takes the item over, and lends it; or, if the name is taken, frees it and lends the other. */
Loan shelf_add(Shelf *shelf, const char *name, void *item, size_t weight);
/* The same, but it drops the other. */
Loan shelf_put(Shelf *shelf, const char *name, void *item, size_t weight);
/* Notes that an item has grown or shrunk. */
void shelf_reweigh(Shelf *shelf, const Loan *loan, ssize_t change);
void shelf_remove(Shelf *shelf, const char *name);
void shelf_clear(Shelf *shelf);

/* Whether its item has not been dropped. */
bool loan_is_shelved(const Loan *loan);
/* A second loan of the same item. */
Loan loan_share(const Loan *loan);
void loan_end(Loan *loan);
