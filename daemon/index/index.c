#include "daemon/index/index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/index/family.h"
#include "daemon/kernel.h"
#include "daemon/pool.h"
#include "daemon/shelf.h"
#include "store/families.h"
#include "store/projects.h"

enum {
    PAGE_RESULTS = 128,
    EMPTY_FAMILY_BYTES = 4096,
    MEANINGS_BYTES = 8 << 20,
    MEANING_BYTES = 1024,
};

/* How long a store that has failed is left alone by lookups that can do without it. */
static const double respite_seconds = 1;

struct Index {
    size_t capacity_bytes;
    Shelf *families, *meanings;
    Pool *loader;
    atomic_bool stopping;
    _Atomic int64_t revision, respite_ns;
    Stamps stamps;
};

/* A family, and how far it has followed the store. */
typedef struct Resident {
    Index *index;
    Store *store;
    char *kernel, *device;
    json_t *problem;           /* of any key in it */
    pthread_mutex_t following; /* held while news is fetched and applied */
    atomic_bool is_loading;    /* in the background; or for good, if it is too large */
    Task task;
    Loan loan; /* the task's */

    pthread_rwlock_t lock; /* guards the rest */
    Family family;
    char *environment;
    int64_t through; /* the revision up to which it lacks nothing; negative while it is loading */
    Stamp stamp;
} Resident;

static void resident_free(void *item) {
    Resident *resident = item;
    family_done(&resident->family);
    json_decref(resident->problem);
    free(resident->environment);
    free(resident->kernel);
    free(resident->device);
    free(resident);
}

static void meaning_free(void *item) {
    meaning_done(item);
    free(item);
}

int index_new(size_t capacity_bytes, Diag *diag, Index **ret_index) {
    Pool *loader = NULL;
    int r = pool_new("index", 1, diag, &loader);
    if (r < 0)
        return r;
    Index *index = xcalloc(1, sizeof *index);
    index->capacity_bytes = capacity_bytes;
    index->families = shelf_new(capacity_bytes, resident_free);
    index->meanings = shelf_new(MEANINGS_BYTES, meaning_free);
    index->loader = loader;
    *ret_index = index;
    return 0;
}

void index_notify(void *context, const Change *change) {
    Index *index = context;
    stamps_notify(&index->stamps, change);
    index->respite_ns = 0;
    /* A database that comes back may be a replica or a backup, with fewer results. */
    if (change->kind == CHANGE_ANYTHING) {
        shelf_clear(index->families);
        index->revision = 0;
    }
}

void index_witness(Index *index, const json_t *result) {
    stamps_witness(&index->stamps, json_get_string(result, "kernel", ""),
                   json_get_int(result, "revision", 0));
}

void index_free(Index *index) {
    if (!index)
        return;
    index->stopping = true;
    pool_free(index->loader);
    shelf_free(index->families);
    shelf_free(index->meanings);
    free(index);
}

size_t index_bytes(Index *index) {
    return shelf_weight(index->families);
}

/* After a failure, one lookup in each respite finds out whether the store is back. */
static bool should_try_store(Index *index) {
    int64_t until_ns = index->respite_ns;
    return until_ns == 0 || (clock_now_ns() >= until_ns &&
                             atomic_compare_exchange_strong(&index->respite_ns, &until_ns,
                                                            clock_deadline_ns(respite_seconds)));
}

static int heed(Index *index, int r) {
    index->respite_ns = store_is_troubled(r) ? clock_deadline_ns(respite_seconds) : 0;
    return r;
}

int index_get_revision(Index *index, Store *store, int64_t enough, Diag *diag,
                       int64_t *ret_revision) {
    int64_t revision = index->revision;
    int r = revision >= enough ? 0 : store_get_revision(store, diag, &revision);
    if (r == 0)
        *ret_revision = index->revision = revision;
    return r;
}

/* Meanings. */

bool meaning_holds(const Meaning *meaning) {
    return stamp_holds(meaning->of_name) && stamp_holds(meaning->of_kernel);
}

void meaning_done(Meaning *meaning) {
    json_decref(meaning->external);
}

static int read_meaning(Index *index, Store *store, const char *id_or_name, int64_t as_of,
                        Diag *diag, Meaning *meaning) {
    json_auto_t *document = NULL;
    meaning->of_name = stamp_take(&index->stamps, STAMP_MEANING, id_or_name);
    int r = store_name_kernel(store, id_or_name, as_of, diag, &meaning->id);
    meaning->of_kernel = stamp_take(&index->stamps, STAMP_MEANING, meaning->id.hex);
    if (r == 0)
        r = store_get_kernel(store, meaning->id.hex, diag, &document);
    if (r == 0 && is_external(document))
        meaning->external = TAKE(document);
    return heed(index, r);
}

int index_get_meaning(Index *index, Store *store, const char *id_or_name, int64_t as_of, Diag *diag,
                      Meaning *ret_meaning) {
    CLEANUP(freep)
    char *name = xformat("%s\n%lld\n%s", store_project(store), (long long)as_of, id_or_name);
    CLEANUP(loan_end) Loan loan = shelf_find(index->meanings, name);
    if (!loan.item || (!meaning_holds(loan.item) && should_try_store(index))) {
        Meaning fresh = {0};
        int r = read_meaning(index, store, id_or_name, as_of, diag, &fresh);
        if (r == 0) {
            Meaning *kept = memcpy(xmalloc(sizeof fresh), &fresh, sizeof fresh);
            loan_end(&loan);
            loan = shelf_put(index->meanings, name, kept, MEANING_BYTES + strlen(name));
        }
        if (r < 0 && (!loan.item || !store_is_troubled(r)))
            return r;
    }
    *ret_meaning = *(Meaning *)loan.item;
    json_incref(ret_meaning->external);
    return 0;
}

/* Families. */

char *index_name_family(const Store *store, const ResultKey *key, const Place *place) {
    json_auto_t *parts =
        json_pack("[s, s, s, O]", store_project(store), key->kernel, key->device, place->traits);
    return json_canonical(parts);
}

static Loan find_resident(Index *index, Store *store, const ResultKey *key, const Place *place) {
    CLEANUP(freep) char *name = index_name_family(store, key, place);
    Loan loan = shelf_find(index->families, name);
    if (loan.item)
        return loan;
    Resident *resident = xmalloc(sizeof *resident);
    *resident = (Resident){index,
                           store,
                           xstrdup(key->kernel),
                           xstrdup(key->device),
                           json_deep_copy(key->problem),
                           PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                           .family = {{place->rank}},
                           .through = -1};
    return shelf_add(index->families, name, resident, EMPTY_FAMILY_BYTES + 3 * strlen(name));
}

static void apply_news(Resident *resident, const json_t *news, Stamp stamp) {
    const json_t *items = json_object_get(news, "items");
    const char *environment = json_get_string(news, "environment", NULL);
    pthread_rwlock_wrlock(&resident->lock);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        family_put(&resident->family, json_object_get(item, "problem"),
                   json_get_string(item, "terms", ""), json_object_get(item, "result"));
    }
    free(resident->environment);
    resident->environment = environment ? xstrdup(environment) : NULL;
    bool is_whole = json_array_size(items) < PAGE_RESULTS;
    resident->through = is_whole ? json_get_int(news, "revision", 0) : -1;
    resident->stamp = is_whole ? stamp : (Stamp){0};
    pthread_rwlock_unlock(&resident->lock);
}

/* Takes in one page of news. Gives 1 if there may be more. */
static int follow(const Loan *loan, Diag *diag) {
    Resident *resident = loan->item;
    Index *index = resident->index;
    json_auto_t *news = NULL;
    pthread_mutex_lock(&resident->following);
    Stamp stamp = stamp_take(&index->stamps, STAMP_RESULTS, resident->kernel);
    size_t bytes = resident->family.bytes;
    ResultKey key = {resident->kernel, resident->device, resident->problem};
    int r = heed(index, store_follow_family(resident->store, &key, resident->family.newest,
                                            PAGE_RESULTS, diag, &news));
    if (r == 0) {
        apply_news(resident, news, stamp);
        shelf_reweigh(index->families, loan, (ssize_t)(resident->family.bytes - bytes));
        r = resident->family.bytes > index->capacity_bytes ? -E2BIG : resident->through < 0;
    }
    pthread_mutex_unlock(&resident->following);
    return r;
}

/* Leaves it to the store for as long as it stays on the shelf. */
static void give_up(const Loan *loan) {
    Resident *resident = loan->item;
    pthread_mutex_lock(&resident->following);
    pthread_rwlock_wrlock(&resident->lock);
    shelf_reweigh(resident->index->families, loan, -(ssize_t)resident->family.bytes);
    family_done(&resident->family);
    resident->family = (Family){{resident->family.tree.rank}};
    resident->through = -1;
    resident->stamp = (Stamp){0};
    pthread_rwlock_unlock(&resident->lock);
    pthread_mutex_unlock(&resident->following);
}

/* One page at a time, so that a large family does not hold up the others. */
static void load_page(void *context) {
    Resident *resident = context;
    CLEANUP(diag_done) Diag diag = {0};
    Loan loan = resident->loan;
    int r = resident->index->stopping || !loan_is_shelved(&loan) ? 0 : follow(&loan, &diag);
    if (r > 0 && pool_submit(resident->index->loader, &resident->task))
        return;
    if (r == -E2BIG)
        give_up(&loan);
    else
        resident->is_loading = false;
    loan_end(&loan);
}

static void load_in_background(const Loan *loan) {
    Resident *resident = loan->item;
    if (atomic_exchange(&resident->is_loading, true))
        return;
    resident->loan = loan_share(loan);
    resident->task = (Task){load_page, resident, store_project(resident->store)};
    if (!pool_submit(resident->index->loader, &resident->task))
        loan_end(&resident->loan);
}

/* Call these with the lock. */
static bool is_up_to_date(const Resident *resident, int64_t as_of) {
    return stamp_holds(resident->stamp) && (as_of == REVISION_NEWEST || as_of <= resident->through);
}

static bool knows(const Resident *resident, int64_t as_of) {
    return resident->through >= 0 && resident->family.newest <= as_of &&
           (as_of == REVISION_NEWEST || as_of <= resident->through);
}

/* Gives whether it has all that the store had when this was called. */
static bool catch_up(const Loan *loan, int64_t as_of) {
    Resident *resident = loan->item;
    pthread_rwlock_rdlock(&resident->lock);
    bool is_whole = is_up_to_date(resident, as_of);
    pthread_rwlock_unlock(&resident->lock);
    if (is_whole || resident->is_loading || !should_try_store(resident->index))
        return is_whole;
    CLEANUP(diag_done) Diag diag = {0};
    int r = follow(loan, &diag);
    if (r > 0 || r == -E2BIG)
        load_in_background(loan);
    return r == 0;
}

/* False if only the store can say. */
static bool recall(const Loan *loan, const Place *place, int64_t as_of, ResultJudge *is_legal,
                   const void *context, json_t **ret_result) {
    Resident *resident = loan->item;
    bool is_whole = catch_up(loan, as_of), is_away = resident->index->respite_ns != 0;
    json_t *result = NULL;
    pthread_rwlock_rdlock(&resident->lock);
    bool can_say = (is_whole || is_away) && knows(resident, as_of);
    if (can_say)
        result = is_legal ? family_get_nearest(&resident->family, place, is_legal, context)
                          : family_get(&resident->family, place);
    if (result && resident->environment)
        json_object_set_new(result, "stale",
                            json_boolean(!streq(resident->environment,
                                                json_get_string(result, "environment", ""))));
    pthread_rwlock_unlock(&resident->lock);
    *ret_result = result;
    return can_say && (is_whole || result);
}

int index_get_result(Index *index, Store *store, const ResultKey *key, int64_t as_of,
                     ResultJudge *is_legal, const void *context, Diag *diag, json_t **ret_result) {
    CLEANUP(place_done) Place place = place_of(key->problem);
    CLEANUP(loan_end) Loan loan = {0};
    if (index->capacity_bytes > 0 && place.rank <= TREE_MOST_RANK)
        loan = find_resident(index, store, key, &place);
    json_t *result = NULL;
    if (!loan.item || !recall(&loan, &place, as_of, is_legal, context, &result))
        return is_legal ? store_get_nearest(store, key, as_of, is_legal, context, diag, ret_result)
                        : store_get_result(store, key, as_of, diag, ret_result);
    if (!result)
        return diag_fail(diag, -ENOENT, "there is no such result");
    *ret_result = result;
    return 0;
}

bool index_print(Index *index, const char *family, const Place *place, int64_t as_of,
                 const char *environment, Printout *ret_printout) {
    CLEANUP(loan_end) Loan loan = shelf_find(index->families, family);
    Resident *resident = loan.item;
    if (!resident || pthread_rwlock_tryrdlock(&resident->lock) != 0)
        return false;
    bool has_printed =
        is_up_to_date(resident, as_of) && knows(resident, as_of) &&
        family_print(&resident->family, place, environment ? environment : resident->environment,
                     ret_printout);
    pthread_rwlock_unlock(&resident->lock);
    return has_printed;
}
