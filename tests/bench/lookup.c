/* How lookups slow down as one kernel's results grow from a thousand to a million. */
#include <criterion/criterion.h>
#include <math.h>
#include <time.h>

#include "base/json.h"
#include "base/rng.h"
#include "store/neighbours.h"
#include "tests/bench/report.h"
#include "tests/support/folder.h"

enum { FEW = 1000, MANY = 1000000, LOOKUPS = 500 };

#define MOST_EXACT_RATIO 5.0
#define MOST_NEAREST_MS 10.0

/* The same number always gives the same shape, whose dimensions spread evenly from 2^4 to 2^16. */
static json_t *problem_for(int number) {
    Rng rng = {number};
    json_t *shape = json_object();
    for (const char *name = "MNK"; *name; name++)
        json_object_set_new(shape, (char[]){*name, '\0'},
                            json_integer((json_int_t)exp2(4 + 12 * rng_unit(&rng))));
    return json_pack("{s:o}", "shape", shape);
}

/* In one transaction and without jobs, since a million commits would take an hour. */
static void add_results(Store *store, int first, int last, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    sql_script(&tx, "PRAGMA cache_size = -400000");
    for (int number = first; number <= last; number++) {
        json_auto_t *problem = problem_for(number);
        CLEANUP(place_done) Place place = place_of(problem);
        if (number == 1)
            sql_run(&tx, "INSERT INTO families VALUES (1, 'default', 'k', 'lab', ?1)",
                    ARGS(JSON(place.traits)));
        sql_run(&tx,
                "INSERT INTO results (revision, kernel, device, problem, promoted, family, point, "
                "size, terms, created_ms, document, project) "
                "VALUES (?1, 'k', 'lab', ?2, 1, 1, ?3, ?4, printf('%016x', ?1 % 64), 0, '{}', "
                "'default')",
                ARGS(INT(number), JSON(problem), BYTES(place.point, place.rank * sizeof(double)),
                     REAL(place.size)));
    }
    cr_assert_eq(tx_end(&tx), 0, "%s", diag_message(diag));
}

static bool accept_all(const void *context, const json_t *result) {
    (void)context, (void)result;
    return true;
}

/* Of the processor, for each lookup. */
static double lookup_ms(Store *store, int count, bool is_exact, Diag *diag) {
    clock_t began = clock();
    for (int i = 0; i < LOOKUPS; i++) {
        json_auto_t *problem = problem_for(is_exact ? 1 + i * (count / LOOKUPS) : MANY + 1 + i);
        json_auto_t *result = NULL;
        ResultKey key = {"k", "lab", problem};
        int r = is_exact ? store_get_result(store, &key, REVISION_NEWEST, diag, &result)
                         : store_get_nearest(store, &key, REVISION_NEWEST, accept_all, NULL, diag,
                                             &result);
        cr_assert_eq(r, 0, "%s", diag_message(diag));
    }
    return (double)(clock() - began) * 1e3 / CLOCKS_PER_SEC / LOOKUPS;
}

Test(bench, lookup) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(store_freep) Store *store = NULL;
    json_auto_t *document = json_object();
    cr_assert_eq(store_open(folder_path(&folder, "store.db"), &diag, &store), 0);
    cr_assert_eq(store_put_kernel(store, &(KernelRecord){"k", "k", "tile", "", document}, &diag),
                 0);

    const int counts[] = {FEW, MANY};
    double exact_ms[2], nearest_ms[2];
    for (int i = 0; i < 2; i++) {
        add_results(store, i ? FEW + 1 : 1, counts[i], &diag);
        exact_ms[i] = lookup_ms(store, counts[i], true, &diag);
        nearest_ms[i] = lookup_ms(store, counts[i], false, &diag);
        report("%7d results: %.3f ms for an exact lookup, %.3f ms for the nearest", counts[i],
               exact_ms[i], nearest_ms[i]);
    }
    report_target(exact_ms[1] < MOST_EXACT_RATIO * exact_ms[0],
                  "an exact lookup takes %.1f times as long, for a target of under %.0f",
                  exact_ms[1] / exact_ms[0], MOST_EXACT_RATIO);
    report_target(nearest_ms[1] < MOST_NEAREST_MS,
                  "a nearest lookup takes %.1f ms, for a target of under %.0f", nearest_ms[1],
                  MOST_NEAREST_MS);
}
