/* What earlier jobs can teach a new one. */
#include <stdlib.h>

#include "store/neighbours.h"

enum { MOST_FAMILIES = 32, MOST_PER_FAMILY = 4, MOST_TRIALS = 4096 };

/* How a result is related to the key, the closest first. */
typedef enum Kinship { KIN_SAME, KIN_SHAPE, KIN_EDIT, KIN_CLASS, KIN_OTHER, KIN_COUNT } Kinship;

typedef struct Relative {
    Kinship kinship;
    Neighbour neighbour;
    bool is_chosen;
} Relative;

typedef struct Relatives {
    Relative items[MOST_FAMILIES * MOST_PER_FAMILY];
    int count;
} Relatives;

static Kinship kinship_of(bool same_kernel, bool same_device, bool same_traits, double distance) {
    if (same_kernel && same_device && same_traits)
        return distance == 0 ? KIN_SAME : KIN_SHAPE;
    if (same_device && same_traits)
        return KIN_EDIT;
    return same_kernel && same_traits ? KIN_CLASS : KIN_OTHER;
}

static void gather(Tx *tx, const ResultKey *key, Relatives *relatives) {
    CLEANUP(place_done) Place place = place_of(key->problem);
    CLEANUP(rows_done)
    Rows rows = sql_query(
        tx,
        "SELECT f.id, f.kernel = ?1, f.device = ?2, f.traits = ?3 FROM kernels own "
        "JOIN kernels k ON k.project = ?5 AND k.name = own.name "
        "AND (k.language = own.language OR EXISTS (SELECT 1 FROM results r WHERE r.project = ?5 "
        "AND r.kernel = k.id AND r.imported = 1)) "
        "JOIN families f ON f.project = ?5 AND f.kernel = k.id "
        "WHERE own.project = ?5 AND own.id = ?1 "
        "ORDER BY 4 DESC, (f.kernel = ?1 OR f.device = ?2) DESC, 2 DESC, 3 DESC, k.recency DESC, "
        "f.id DESC LIMIT ?4",
        ARGS(TEXT(key->kernel), TEXT(key->device), JSON(place.traits), INT(MOST_FAMILIES),
             TEXT(tx->project)));
    while (rows_next(&rows)) {
        bool kernel = row_int(&rows, 1), device = row_int(&rows, 2), traits = row_int(&rows, 3);
        Neighbour found[MOST_PER_FAMILY];
        int count =
            neighbours_find(tx, &(NeighbourQuery){row_int(&rows, 0), REVISION_NEWEST, &place},
                            kernel && device && traits ? MOST_PER_FAMILY : 1, found);
        for (int i = 0; i < count; i++)
            relatives->items[relatives->count++] =
                (Relative){kinship_of(kernel, device, traits, found[i].distance), found[i]};
    }
}

static int compare_relatives(const void *left, const void *right) {
    const Relative *a = left, *b = right;
    if (a->kinship != b->kinship)
        return a->kinship < b->kinship ? -1 : 1;
    if (a->neighbour.distance != b->neighbour.distance)
        return a->neighbour.distance < b->neighbour.distance ? -1 : 1;
    return a->neighbour.revision > b->neighbour.revision ? -1 : 1;
}

/* Any kind of relative can mislead, so the choice is as varied as it can be. */
static void choose(Relatives *relatives, int most) {
    for (int round = 0; round < relatives->count && most > 0; round++) {
        bool has_chosen[KIN_COUNT] = {0};
        for (int i = 0; i < relatives->count && most > 0; i++) {
            Relative *relative = &relatives->items[i];
            if (relative->is_chosen || has_chosen[relative->kinship])
                continue;
            relative->is_chosen = has_chosen[relative->kinship] = true;
            most--;
        }
    }
}

int store_get_history(Store *store, const ResultKey *key, int most, Diag *diag, json_t **ret_jobs) {
    Relatives relatives = {0};
    Tx tx = tx_begin(&store->reader, diag);
    gather(&tx, key, &relatives);
    qsort(relatives.items, relatives.count, sizeof(Relative), compare_relatives);
    choose(&relatives, most);

    json_t *jobs = json_array();
    for (int i = 0; i < relatives.count; i++)
        if (relatives.items[i].is_chosen)
            json_array_append_new(
                jobs, sql_array(&tx,
                                "SELECT document FROM trials WHERE job = (SELECT job FROM results "
                                "WHERE revision = ?1) ORDER BY number LIMIT ?2",
                                ARGS(INT(relatives.items[i].neighbour.revision), INT(MOST_TRIALS)),
                                read_first_column));
    return tx_end_with(&tx, jobs, ret_jobs);
}
