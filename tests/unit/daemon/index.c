/* The index against the store, whose answers it must give. */
#include "daemon/index/index.h"

#include <math.h>

#include "base/rng.h"
#include "daemon/index/tree.h"
#include "tests/support/process.h"
#include "tests/unit/store/fixture.h"

static Index *subject;

static void stop(void) {
    store_unobserve(store);
    index_free(subject);
    tear_down();
}

TestSuite(index, .init = make_store, .fini = stop);

static void start(size_t capacity_bytes) {
    OK(index_new(capacity_bytes, &diag, &subject));
    store_observe(store, index_notify, subject);
}

static bool never(const void *context, const json_t *result) {
    (void)context, (void)result;
    return false;
}

static bool always(const json_t *result, const json_t *current) {
    (void)result, (void)current;
    return true;
}

/* Few values, and one less than powers of two, so that there are many ties and replacements. */
static json_t *random_problem(Rng *rng) {
    return kept(json_of("{'shape': {'M': %d, 'N': %d, 'kind': '%c'}}",
                        (1 << rng_below(rng, 12)) - 1, (int)rng_below(rng, 40),
                        rng_below(rng, 8) ? 'a' : 'b'));
}

static void add_result(json_t *problem, int t) {
    json_auto_t *job = NULL;
    OK(store_submit(store, &(Submission){{"k1", "lab", problem}, problem, 0, never}, &diag, &job,
                    &(bool){0}));
    json_t *result = kept(json_of("{'config': {'T': %d}, 'time_ms': 0.1}", t));
    json_object_update(result, problem);
    Lease lease = lease_next(60);
    OK(store_finish(store, &lease, &(Ending){result, .may_replace = always}, &diag));
}

static bool has_t(const void *t, const json_t *result) {
    return json_integer_value(json_at(result, "config.T")) == *(const int *)t;
}

static void expect_same_answer(const json_t *problem, int64_t as_of, const int *t) {
    ResultKey key = {"k1", "lab", problem};
    json_auto_t *got = NULL, *wanted = NULL;
    int r = index_get_result(subject, store, &key, as_of, t ? has_t : NULL, t, &diag, &got);
    cr_assert_eq(r, t ? store_get_nearest(store, &key, as_of, has_t, t, &diag, &wanted)
                      : store_get_result(store, &key, as_of, &diag, &wanted));
    json_object_del(got, "current");
    json_object_del(wanted, "current");
    cr_assert(r < 0 || json_equal(got, wanted), "revision %lld, not %lld",
              (long long)json_get_int(got, "revision", 0),
              (long long)json_get_int(wanted, "revision", 0));
}

static void follow_a_random_history(size_t capacity_bytes) {
    start(capacity_bytes);
    Rng rng = {capacity_bytes};
    for (int revision = 1; revision <= 150; revision++) {
        add_result(random_problem(&rng), (int)rng_below(&rng, 4));
        int t = (int)rng_below(&rng, 5);
        expect_same_answer(random_problem(&rng), REVISION_NEWEST, NULL);
        expect_same_answer(random_problem(&rng), REVISION_NEWEST, &t);
        expect_same_answer(random_problem(&rng), revision - (int)rng_below(&rng, 2), &t);
    }
}

Test(index, gives_what_the_store_gives) {
    follow_a_random_history(1 << 20);
}

Test(index, stays_right_and_small_with_too_little_memory) {
    follow_a_random_history(8000);
    WAIT_UNTIL(index_bytes(subject) <= 8000);
}

static bool is_recalled(const json_t *problem) {
    int64_t before = store_counts(store).statements;
    json_auto_t *result = NULL;
    OK(index_get_result(subject, store, &(ResultKey){"k1", "lab", problem}, REVISION_NEWEST, has_t,
                        &(int){1}, &diag, &result));
    return store_counts(store).statements == before;
}

Test(index, loads_a_large_family_in_the_background) {
    for (int n = 1; n <= 300; n++)
        add_result(kept(json_of("{'shape': {'N': %d}}", n)), 1);
    start(1 << 20);
    const json_t *last = kept(json_of("{'shape': {'N': 300}}"));
    expect_same_answer(last, REVISION_NEWEST, NULL);
    WAIT_UNTIL(is_recalled(last));
    expect_same_answer(last, REVISION_NEWEST, NULL);
}

Test(index, finds_a_result_that_a_client_saw_before_it_was_announced) {
    OK(index_new(1 << 20, &diag, &subject));
    json_t *problem = kept(json_of("{'shape': {'N': 1}}"));
    expect_same_answer(problem, REVISION_NEWEST, NULL);
    add_result(problem, 1);
    const json_t *seen = kept(json_of("{'kernel': 'k1', 'revision': 1}"));
    index_witness(subject, seen);
    expect_same_answer(problem, REVISION_NEWEST, NULL);
    index_witness(subject, seen);
    cr_expect(is_recalled(problem));
}

Test(tree, gives_every_spot_once_and_the_nearest_first) {
    enum { COUNT = 2000, RANK = 3 };
    static double points[COUNT][RANK];
    static Spot spots[COUNT];
    CLEANUP(arena_done) Arena arena = {0};
    Tree tree = {RANK};
    Rng rng = {1};
    for (int i = 0; i < COUNT; i++) {
        /* In order, all alike, and scattered. */
        points[i][0] = i < COUNT / 10 ? 0 : log2(i);
        points[i][1] = -7;
        points[i][2] = i < COUNT / 10 ? 0 : 20 * rng_unit(&rng) - 10;
        spots[i].point = points[i];
        tree_add(&tree, &arena, &spots[i]);
    }
    const double from[RANK] = {9, 3, 0.5};
    CLEANUP(tree_walk_done) TreeWalk walk = tree_walk(&tree, from);
    bool is_seen[COUNT] = {0};
    double last = 0, distance;
    for (int i = 0; i < COUNT; i++, last = distance) {
        const Spot *spot = tree_walk_next(&walk, INFINITY, &distance);
        cr_assert(spot && !is_seen[spot - spots] && distance >= last);
        cr_assert_eq(distance, fabs(9 - spot->point[0]) + 10 + fabs(0.5 - spot->point[2]));
        is_seen[spot - spots] = true;
    }
    cr_expect_null(tree_walk_next(&walk, INFINITY, &distance));
}
