/* Neighbours, history, turns, misses and the cache of variants. */
#include <math.h>

#include "base/rng.h"
#include "store/demand.h"
#include "store/handouts.h"
#include "tests/unit/store/fixture.h"

TestSuite(fleet, .init = make_store, .fini = tear_down);

static bool never(const void *context, const json_t *result) {
    (void)context, (void)result;
    return false;
}

static bool always(const json_t *result, const json_t *current) {
    (void)result, (void)current;
    return true;
}

static ResultKey key_for(const char *kernel, const char *device, int m, int n) {
    return (ResultKey){kernel, device, kept(json_of("{'shape': {'N': %d, 'M': %d}}", n, m))};
}

/* Puts through a job with one trial, whose configuration is {tag}. */
static void add_result(ResultKey key, int tag) {
    json_t *job, *configs = kept(json_of("[{'tag': %d}]", tag));
    Submission submission = {key, key.problem, .is_answered_by = never, .environment = ""};
    OK(store_submit(store, &submission, &diag, &job, &(bool){false}));
    const char *id = string_at(kept(job), "id");
    OK(store_hand_out(store, id, 0, configs, 60, 1, &diag));
    cr_assert_eq(store_hand_out(store, id, 0, configs, 60, 1, &diag), -ESTALE);
    OK(store_tell(store, id, kept(json_of("[{'number': 0, 'status': 'ok'}]")), &diag, &(int){0}));
    Ending ending = {kept(json_of("{'config': {'tag': %d}}", tag)), .may_replace = always};
    OK(store_conclude(store, id, 1, &ending, &diag));
}

static bool has_odd_tag(const void *context, const json_t *result) {
    (void)context;
    return json_integer_value(json_at(result, "config.tag")) % 2;
}

static double distance(const int a[2], const int b[2]) {
    return fabs(log2((a[0] + 1.0) / (b[0] + 1))) + fabs(log2((a[1] + 1.0) / (b[1] + 1)));
}

/* Result i has the tag and the revision i + 1. Gives the tag, or 0. */
static int nearest_by_trying_all(int shapes[][2], int as_of, const int asked[2]) {
    int best = -1;
    for (int i = 0; i < as_of; i += 2) {
        bool is_current = true;
        for (int later = i + 1; later < as_of; later++)
            is_current &= shapes[later][0] != shapes[i][0] || shapes[later][1] != shapes[i][1];
        const int *rival = shapes[best < 0 ? i : best];
        double gain = distance(rival, asked) - distance(shapes[i], asked);
        bool is_larger = (shapes[i][0] + 1) * (shapes[i][1] + 1) > (rival[0] + 1) * (rival[1] + 1);
        if (is_current && (best < 0 || gain > 1e-9 || (gain > -1e-9 && is_larger)))
            best = i;
    }
    return best + 1;
}

Test(fleet, the_nearest_is_the_one_that_trying_all_finds) {
    enum { COUNT = 60 };
    int shapes[COUNT][2];
    Rng rng = {5};
    /* Each is one less than a power of two, so that ties and repeated keys are common. */
    for (int i = 0; i < COUNT; i++) {
        for (int axis = 0; axis < 2; axis++)
            shapes[i][axis] = (1 << rng_below(&rng, 9)) - 1;
        add_result(key_for("k1", "lab", shapes[i][0], shapes[i][1]), i + 1);
    }
    for (int round = 0; round < 400; round++) {
        int asked[2], as_of = (int)rng_below(&rng, COUNT + 1);
        for (int axis = 0; axis < 2; axis++)
            asked[axis] = round % 2 ? (1 << rng_below(&rng, 10)) - 1 : (int)rng_below(&rng, 300);
        ResultKey key = key_for("k1", "lab", asked[0], asked[1]);
        json_auto_t *result = NULL;
        store_get_nearest(store, &key, as_of, has_odd_tag, NULL, &diag, &result);
        cr_assert_eq(json_integer_value(json_at(result, "config.tag")),
                     nearest_by_trying_all(shapes, as_of, asked), "M=%d,N=%d as of %d", asked[0],
                     asked[1], as_of);
    }
}

static const char *history_of(ResultKey key, int most) {
    json_t *jobs;
    CLEANUP(text_done) Text tags = {0};
    OK(store_get_history(store, &key, most, &diag, &jobs));
    kept(jobs);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        text_printf(&tags, "%d",
                    (int)json_integer_value(json_at(json_array_get(jobs, i), "0.config.tag")));
    return arena_strdup(&folder.arena, text_string(&tags));
}

Test(fleet, history_has_the_closest_of_each_kind_before_more_of_one) {
    put_kernel("old", "copy", "before an edit");
    put_kernel("stranger", "other", "another kernel");
    add_result(key_for("stranger", "lab", 8, 8), 9);
    cr_expect_str_eq(history_of(key_for("k1", "lab", 8, 8), 4), "");
    add_result(key_for("k1", "elsewhere", 8, 8), 5);
    add_result(key_for("old", "lab", 8, 8), 4);
    add_result(key_for("k1", "lab", 8, 999), 3);
    add_result(key_for("k1", "lab", 8, 16), 2);
    cr_expect_str_eq(history_of(key_for("k1", "lab", 8, 8), 4), "2345");
    add_result(key_for("k1", "lab", 8, 8), 1);
    cr_expect_str_eq(history_of(key_for("k1", "lab", 8, 8), 4), "1245");
}

Test(fleet, a_stream_of_urgent_jobs_starves_no_other) {
    const char *humble = string_at(submit(0, 0, -5), "id");
    for (int turn = 0; turn <= MOST_OVERTAKINGS; turn++) {
        submit(1 + turn, 0, 1000000);
        Lease lease = lease_next(60);
        cr_expect_eq(streq(lease.job.text, humble), turn == MOST_OVERTAKINGS);
        OK(finish(&lease, 0));
    }
}

Test(fleet, a_job_that_yields_goes_to_the_back_and_one_that_is_released_does_not) {
    const char *first = string_at(submit(1, 0, 0), "id"),
               *second = string_at(submit(2, 0, 0), "id");
    Lease lease = lease_next(60);
    OK(store_release(store, &lease, &diag));
    lease = lease_next(60);
    cr_expect_str_eq(lease.job.text, first);
    OK(store_yield(store, &lease, &diag));
    lease = lease_next(60);
    cr_expect_str_eq(lease.job.text, second);
}

Test(fleet, only_the_most_wanted_misses_are_kept) {
    CLEANUP(freep) Miss *misses = xcalloc(MOST_MISSES + 1, sizeof *misses);
    for (int i = 0; i <= MOST_MISSES; i++) {
        ResultKey key = key_for("k1", "lab", 1, i);
        misses[i] = (Miss){key, json_at(key.problem, "shape"), .count = i == 77 ? 1 : 2};
    }
    OK(store_add_misses(store, misses, MOST_MISSES + 1, &diag));
    cr_expect_str_eq(
        database_ask(&folder.arena, store_path, "SELECT count(*) || ' ' || min(count) FROM misses"),
        "10000 2\n");
}

Test(fleet, the_cache_of_variants_forgets_the_oldest) {
    char code[100] = "code";
    for (const char *key = "aabc"; *key; key++)
        OK(store_put_variant(store, (char[]){*key, 0}, kept(json_of("{'key': '%s'}", key)),
                             &(Text){code, sizeof code}, 200, &diag));
    CLEANUP(text_done) Text bytes = {0};
    json_t *document;
    cr_expect_eq(store_get_variant(store, "a", &bytes, &diag, &document), -ENOENT);
    OK(store_get_variant(store, "b", &bytes, &diag, &document));
    EXPECT_JSON(kept(document), "key", "'bc'");
    cr_expect(bytes.length == sizeof code && streq(bytes.data, "code"));
}

static long long variants_kept(const char *measure) {
    return strtoll(database_ask(&folder.arena, store_path,
                                arena_format(&folder.arena, "SELECT %s FROM variants", measure)),
                   NULL, 10);
}

Test(fleet, a_large_cache_of_variants_has_many_rings_until_it_shrinks) {
    json_t *document = kept(json_of("{}"));
    for (int i = 0; i < 40; i++)
        OK(store_put_variant(store, (char[]){(char)('a' + i % 20), 0}, document, NULL, 1 << 30,
                             &diag));
    cr_expect_eq(variants_kept("count(*)"), 20);
    cr_expect_geq(variants_kept("count(DISTINCT position >> 56)"), 10);
    OK(store_put_variant(store, "z", document, NULL, 1, &diag));
    cr_expect_eq(variants_kept("count(*)"), 1);
}
