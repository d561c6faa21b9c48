/* shelf.h: a small cache of things that take time to build, by name, for any number of threads.
 * When it is over its capacity it drops what was used longest ago. What is on loan is freed only
 * when the last loan ends. */
#pragma once
#include <stddef.h>

typedef struct Shelf Shelf;

/* Zeroed, it lends nothing. */
typedef struct Loan {
    void *item;
    struct ShelfEntry *entry;
} Loan;

Shelf *shelf_new(size_t capacity, void (*free_item)(void *item));
/* No loan may be left. Accepts NULL. */
void shelf_free(Shelf *shelf);

/* The loan's item is NULL if the name is absent. */
Loan shelf_find(Shelf *shelf, const char *name);
/* Takes the item over, and lends it; or, if the name is taken, frees it and lends the other. */
Loan shelf_add(Shelf *shelf, const char *name, void *item, size_t weight);
void shelf_remove(Shelf *shelf, const char *name);
void loan_end(Loan *loan);
