#include "daemon/shelf.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/hash.h"
#include "base/text.h"

enum { FIRST_BUCKETS = 16 };

typedef struct ShelfEntry {
    struct ShelfEntry *next; /* in its bucket, or among the dropped */
    TAILQ_ENTRY(ShelfEntry) link;
    uint64_t hash;
    char *name;
    void *item;
    void (*free_item)(void *item);
    size_t weight;
    atomic_bool is_shelved;
    atomic_int holders; /* the loans, and the shelf while it is on it */
} ShelfEntry;

struct Shelf {
    pthread_mutex_t lock;
    size_t capacity;
    void (*free_item)(void *item);
    size_t weight, count, bucket_count;
    ShelfEntry **buckets;
    TAILQ_HEAD(, ShelfEntry) by_use; /* the one that was used longest ago is first */
    ShelfEntry *dropped;             /* released once the lock is */
};

static void release(ShelfEntry *entry) {
    if (!entry || atomic_fetch_sub(&entry->holders, 1) > 1)
        return;
    entry->free_item(entry->item);
    free(entry->name);
    free(entry);
}

static void unlock(Shelf *shelf) {
    ShelfEntry *entry = TAKE(shelf->dropped);
    pthread_mutex_unlock(&shelf->lock);
    for (ShelfEntry *next; entry; entry = next) {
        next = entry->next;
        release(entry);
    }
}

static ShelfEntry **link_to(Shelf *shelf, uint64_t hash, const char *name) {
    ShelfEntry **link = &shelf->buckets[hash & (shelf->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || !streq((*link)->name, name)))
        link = &(*link)->next;
    return link;
}

static void rehash(Shelf *shelf, size_t bucket_count) {
    free((void *)shelf->buckets);
    shelf->buckets = (ShelfEntry **)xcalloc(bucket_count, sizeof *shelf->buckets);
    shelf->bucket_count = bucket_count;
    ShelfEntry *entry;
    TAILQ_FOREACH(entry, &shelf->by_use, link) {
        entry->next = NULL;
        *link_to(shelf, entry->hash, entry->name) = entry;
    }
}

static void drop(Shelf *shelf, ShelfEntry *entry) {
    if (!entry)
        return;
    *link_to(shelf, entry->hash, entry->name) = entry->next;
    TAILQ_REMOVE(&shelf->by_use, entry, link);
    shelf->count--;
    shelf->weight -= entry->weight;
    entry->is_shelved = false;
    entry->next = shelf->dropped;
    shelf->dropped = entry;
}

static void drop_excess(Shelf *shelf) {
    while (shelf->weight > shelf->capacity && shelf->count > 1)
        drop(shelf, TAILQ_FIRST(&shelf->by_use));
}

static Loan lend(Shelf *shelf, ShelfEntry *entry) {
    if (!entry)
        return (Loan){0};
    TAILQ_REMOVE(&shelf->by_use, entry, link);
    TAILQ_INSERT_TAIL(&shelf->by_use, entry, link);
    entry->holders++;
    return (Loan){entry->item, entry};
}

Shelf *shelf_new(size_t capacity, void (*free_item)(void *item)) {
    Shelf *shelf = xmalloc(sizeof *shelf);
    *shelf = (Shelf){PTHREAD_MUTEX_INITIALIZER, capacity, free_item};
    TAILQ_INIT(&shelf->by_use);
    rehash(shelf, FIRST_BUCKETS);
    return shelf;
}

void shelf_free(Shelf *shelf) {
    if (!shelf)
        return;
    shelf_clear(shelf);
    free((void *)shelf->buckets);
    free(shelf);
}

size_t shelf_weight(Shelf *shelf) {
    pthread_mutex_lock(&shelf->lock);
    size_t weight = shelf->weight;
    unlock(shelf);
    return weight;
}

Loan shelf_find(Shelf *shelf, const char *name) {
    uint64_t hash = hash_quickly(name);
    pthread_mutex_lock(&shelf->lock);
    Loan loan = lend(shelf, *link_to(shelf, hash, name));
    unlock(shelf);
    return loan;
}

static Loan add(Shelf *shelf, const char *name, void *item, size_t weight, bool replaces) {
    ShelfEntry *fresh = xmalloc(sizeof *fresh);
    *fresh = (ShelfEntry){
        .hash = hash_quickly(name), xstrdup(name), item, shelf->free_item, weight, true, 1};
    pthread_mutex_lock(&shelf->lock);
    if (replaces)
        drop(shelf, *link_to(shelf, fresh->hash, name));
    ShelfEntry **link = link_to(shelf, fresh->hash, name);
    if (*link) {
        shelf->dropped = fresh;
    } else {
        *link = fresh;
        TAILQ_INSERT_TAIL(&shelf->by_use, fresh, link);
        shelf->weight += weight;
        shelf->count++;
    }
    Loan loan = lend(shelf, *link);
    drop_excess(shelf);
    if (shelf->count > shelf->bucket_count)
        rehash(shelf, 2 * shelf->bucket_count);
    unlock(shelf);
    return loan;
}

Loan shelf_add(Shelf *shelf, const char *name, void *item, size_t weight) {
    return add(shelf, name, item, weight, false);
}

Loan shelf_put(Shelf *shelf, const char *name, void *item, size_t weight) {
    return add(shelf, name, item, weight, true);
}

void shelf_reweigh(Shelf *shelf, const Loan *loan, ssize_t change) {
    pthread_mutex_lock(&shelf->lock);
    if (loan->entry->is_shelved) {
        loan->entry->weight += change;
        shelf->weight += change;
        drop_excess(shelf);
    }
    unlock(shelf);
}

void shelf_remove(Shelf *shelf, const char *name) {
    pthread_mutex_lock(&shelf->lock);
    drop(shelf, *link_to(shelf, hash_quickly(name), name));
    unlock(shelf);
}

void shelf_clear(Shelf *shelf) {
    pthread_mutex_lock(&shelf->lock);
    while (shelf->count > 0)
        drop(shelf, TAILQ_FIRST(&shelf->by_use));
    unlock(shelf);
}

bool loan_is_shelved(const Loan *loan) {
    return loan->entry->is_shelved;
}

Loan loan_share(const Loan *loan) {
    loan->entry->holders++;
    return *loan;
}

void loan_end(Loan *loan) {
    Loan ended = *loan;
    /* The loan may lie in its own item. */
    *loan = (Loan){0};
    release(ended.entry);
}
