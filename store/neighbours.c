#include "store/neighbours.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { ROWS_AT_ONCE = 128 };

int64_t family_find(Tx *tx, const ResultKey *key, const Place *place) {
    return sql_int(
        tx,
        "SELECT id FROM families "
        "WHERE kernel = ?1 AND device = ?2 AND traits = ?3 AND project = ?4",
        ARGS(TEXT(key->kernel), TEXT(key->device), JSON(place->traits), TEXT(tx->project)), 0);
}

/* One direction of the walk. */
typedef struct Side {
    Rows rows;
    double gap; /* of its row's size from the one asked for; INFINITY past its last row */
} Side;

#define SELECT_POINTS                                                                      \
    "SELECT revision, size, point, terms FROM results WHERE family = ?1 AND promoted = 1 " \
    "AND revision <= ?3 AND (replaced IS NULL OR replaced > ?3) "

static void side_advance(Side *side, const Place *place) {
    side->gap = rows_next(&side->rows) ? fabs(row_real(&side->rows, 1) - place->size) : INFINITY;
}

static Side side_open(Tx *tx, const NeighbourQuery *query, const char *sql) {
    Side side = {sql_stream(tx, sql,
                            ARGS(INT(query->family), REAL(query->place->size), INT(query->as_of)),
                            ROWS_AT_ONCE)};
    side_advance(&side, query->place);
    return side;
}

static Neighbour side_neighbour(const Side *side, const Place *place) {
    Neighbour neighbour = {row_int(&side->rows, 0), side->gap, row_real(&side->rows, 1)};
    size_t length;
    const char *bytes = row_bytes(&side->rows, 2, &length);
    if (length != place->rank * sizeof(double))
        return neighbour;
    neighbour.distance = 0;
    for (int i = 0; i < place->rank; i++) {
        double coordinate;
        memcpy(&coordinate, bytes + i * sizeof coordinate, sizeof coordinate);
        neighbour.distance += fabs(coordinate - place->point[i]);
    }
    return neighbour;
}

/* `verdicts` has those so far, by terms. */
static bool passes(const Side *side, const NeighbourQuery *query, json_t *verdicts) {
    if (!query->is_legal)
        return true;
    const char *terms = row_text(&side->rows, 3);
    if (!json_object_get(verdicts, terms)) {
        json_auto_t *result = result_of_revision(side->rows.tx, row_int(&side->rows, 0));
        json_object_set_new(verdicts, terms,
                            json_boolean(result && query->is_legal(query->context, result)));
    }
    return json_is_true(json_object_get(verdicts, terms));
}

int neighbours_find(Tx *tx, const NeighbourQuery *query, int most, Neighbour *ret_neighbours) {
    Side up = side_open(tx, query, SELECT_POINTS "AND size >= ?2 ORDER BY size");
    Side down = side_open(tx, query, SELECT_POINTS "AND size < ?2 ORDER BY size DESC");
    json_auto_t *verdicts = json_object();
    Neighbour *best = ret_neighbours;
    int count = 0;
    for (int rows = 0; rows < MOST_NEIGHBOURS && json_object_size(verdicts) < MOST_VERDICTS;
         rows++) {
        Side *side = up.gap <= down.gap ? &up : &down;
        if (isinf(side->gap) ||
            (count == most && side->gap > best[most - 1].distance + DISTANCE_TOLERANCE))
            break;
        Neighbour found = side_neighbour(side, query->place);
        if ((count < most || neighbour_is_closer(found, best[most - 1])) &&
            passes(side, query, verdicts)) {
            int at = count < most ? count++ : most - 1;
            for (; at > 0 && neighbour_is_closer(found, best[at - 1]); at--)
                best[at] = best[at - 1];
            best[at] = found;
        }
        side_advance(side, query->place);
    }
    rows_done(&up.rows);
    rows_done(&down.rows);
    return count;
}

int store_get_nearest(Store *store, const ResultKey *key, int64_t as_of, ResultJudge *is_legal,
                      const void *context, Diag *diag, json_t **ret_result) {
    CLEANUP(place_done) Place place = place_of(key->problem);
    Tx tx = tx_begin(&store->reader, diag);
    NeighbourQuery query = {family_find(&tx, key, &place), as_of, &place, is_legal, context};
    Neighbour nearest;
    json_t *result = NULL;
    if (neighbours_find(&tx, &query, 1, &nearest) > 0)
        result = result_of_revision(&tx, nearest.revision);
    else
        tx_fail(&tx, -ENOENT, "there is no such result");
    return tx_end_with(&tx, result, ret_result);
}
