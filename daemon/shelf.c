#include "daemon/shelf.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"

typedef struct ShelfEntry {
    struct ShelfEntry *next;
    char *name;
    void *item;
    void (*free_item)(void *item);
    size_t weight;
    atomic_int holders; /* the loans, and the shelf while it is on it */
} ShelfEntry;

struct Shelf {
    pthread_mutex_t lock;
    size_t capacity;
    void (*free_item)(void *item);
    ShelfEntry *first; /* the last used */
};

static void release(ShelfEntry *entry) {
    if (!entry || atomic_fetch_sub(&entry->holders, 1) > 1)
        return;
    entry->free_item(entry->item);
    free(entry->name);
    free(entry);
}

static void release_all(ShelfEntry *entry) {
    for (ShelfEntry *next; entry; entry = next) {
        next = entry->next;
        release(entry);
    }
}

Shelf *shelf_new(size_t capacity, void (*free_item)(void *item)) {
    Shelf *shelf = xmalloc(sizeof *shelf);
    *shelf = (Shelf){PTHREAD_MUTEX_INITIALIZER, capacity, free_item};
    return shelf;
}

void shelf_free(Shelf *shelf) {
    if (shelf)
        release_all(shelf->first);
    free(shelf);
}

static ShelfEntry *take_off(Shelf *shelf, const char *name) {
    ShelfEntry **link = &shelf->first;
    while (*link && !streq((*link)->name, name))
        link = &(*link)->next;
    ShelfEntry *entry = *link;
    if (entry)
        *link = entry->next;
    return entry;
}

static Loan put_first(Shelf *shelf, ShelfEntry *entry) {
    if (!entry)
        return (Loan){0};
    entry->next = shelf->first;
    shelf->first = entry;
    entry->holders++;
    return (Loan){entry->item, entry};
}

Loan shelf_find(Shelf *shelf, const char *name) {
    pthread_mutex_lock(&shelf->lock);
    Loan loan = put_first(shelf, take_off(shelf, name));
    pthread_mutex_unlock(&shelf->lock);
    return loan;
}

/* Gives the list of what does not fit. The first always does. */
static ShelfEntry *cut_excess(Shelf *shelf) {
    ShelfEntry *last = shelf->first;
    for (size_t weight = last->weight;
         last->next && (weight += last->next->weight) <= shelf->capacity;)
        last = last->next;
    return TAKE(last->next);
}

Loan shelf_add(Shelf *shelf, const char *name, void *item, size_t weight) {
    ShelfEntry *fresh = xmalloc(sizeof *fresh);
    *fresh = (ShelfEntry){NULL, xstrdup(name), item, shelf->free_item, weight, 1};
    pthread_mutex_lock(&shelf->lock);
    ShelfEntry *old = take_off(shelf, name);
    Loan loan = put_first(shelf, old ? old : fresh);
    ShelfEntry *dropped = old ? fresh : cut_excess(shelf);
    pthread_mutex_unlock(&shelf->lock);
    release_all(dropped);
    return loan;
}

void shelf_remove(Shelf *shelf, const char *name) {
    pthread_mutex_lock(&shelf->lock);
    ShelfEntry *entry = take_off(shelf, name);
    pthread_mutex_unlock(&shelf->lock);
    release(entry);
}

void loan_end(Loan *loan) {
    release(loan->entry);
    *loan = (Loan){0};
}
