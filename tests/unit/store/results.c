#include "base/text.h"
#include "store/demand.h"
#include "store/imports.h"
#include "store/keys.h"
#include "tests/unit/store/fixture.h"

TestSuite(results, .init = make_store, .fini = tear_down);

static json_t *current(int n) {
    ResultKey key = {"k1", "lab", kept(json_of("{'shape': {'N': %d}}", n))};
    json_t *result;
    OK(store_get_result(store, &key, REVISION_NEWEST, &diag, &result));
    return kept(result);
}

static json_t *listed(ResultFilter filter, Page page) {
    json_t *list;
    OK(store_list_results(store, &filter, page, &diag, &list));
    return kept(list);
}

static size_t count_listed(ResultFilter filter) {
    return json_array_size(json_at(listed(filter, (Page){0, 100}), "items"));
}

Test(results, a_new_one_replaces_the_old_which_stays_as_history) {
    const char *first = string_at(tune(8, 1), "id");
    tune(8, 2);
    EXPECT_JSON(current(8), "rigour", "2");
    EXPECT_JSON(current(8), "revision", "2");
    EXPECT_JSON(job_named(first), "result.current", "false");
    cr_expect_eq(count_listed((ResultFilter){0}), 1);
    cr_expect_eq(count_listed((ResultFilter){.history = true}), 2);
    EXPECT_JSON(submit(8, 1, 0), "cached", "false");
}

Test(results, one_that_may_not_replace_still_answers_its_own_request) {
    tune(8, 2);
    EXPECT_JSON(tune(8, 1), "result.current", "false");
    EXPECT_JSON(current(8), "rigour", "2");
    EXPECT_JSON(submit(8, 1, 0), "result.rigour", "1");
    EXPECT_JSON(submit(8, 2, 0), "result.rigour", "2");
}

static bool never(const void *request, const json_t *result) {
    (void)request;
    (void)result;
    return false;
}

Test(results, of_those_that_answer_the_newest_is_served) {
    tune(8, 2);
    tune(8, 1);
    Submission forced = {{"k1", "lab", kept(json_of("{'shape': {'N': 8}}"))},
                         kept(json_of("{'force': true}")),
                         .is_answered_by = never};
    json_auto_t *job = NULL;
    bool cached;
    OK(store_submit(store, &forced, &diag, &job, &cached));
    Lease lease = lease_next(60);
    OK(finish(&lease, 1));
    EXPECT_JSON(submit(8, 1, 0), "result.revision", "3");
}

Test(results, are_filtered_and_paged) {
    for (int n = 1; n <= 3; n++)
        tune(n, 0);
    cr_expect_eq(count_listed((ResultFilter){"k1", "lab"}), 3);
    cr_expect_eq(count_listed((ResultFilter){"copy"}), 3);
    cr_expect_eq(count_listed((ResultFilter){"k1", "other"}), 0);
    cr_expect_eq(count_listed((ResultFilter){"%"}), 0);
    EXPECT_JSON(listed((ResultFilter){0}, (Page){0, 2}), "next", "'2'");
    EXPECT_JSON(listed((ResultFilter){0}, (Page){2, 2}), "items.0.revision", "3");

    put_kernel("k2", "copy", "edited");
    cr_expect_eq(count_listed((ResultFilter){"copy"}), 0);
}

static json_t *kernel_named(const char *id_or_name) {
    json_t *kernel;
    OK(store_get_kernel(store, id_or_name, &diag, &kernel));
    return kept(kernel);
}

Test(results, a_name_means_the_kernel_that_was_sent_last) {
    put_kernel("k2", "copy", "edited");
    put_kernel("k3", "other", "other text");
    EXPECT_JSON(kernel_named("copy"), "id", "'k2'");
    put_kernel("k1", "copy", "first text, with a comment");
    EXPECT_JSON(kernel_named("copy"), "id", "'k1'");
    EXPECT_JSON(kernel_named("k1"), "source", "'first text, with a comment'");
    EXPECT_JSON(kernel_named("k2"), "source", "'edited'");
}

/* A server would compress anything regular. */
static const char *noise(size_t length) {
    CLEANUP(text_done) Text text = {0};
    while (text.length < length)
        text_puts(&text, hash_bytes(&text.length, sizeof text.length).hex);
    return arena_format(&folder.arena, "%.*s", (int)length, text.data);
}

static ResultKey key_of_length(size_t length) {
    const char *text = noise(length - strlen("lab{'shape':{'N':null,'s':''}}"));
    return (ResultKey){"k1", "lab", kept(json_of("{'shape': {'N': 1, 's': '%s'}}", text))};
}

Test(results, the_longest_key_and_name_are_kept_and_longer_ones_refused_at_once) {
    ResultKey longest = key_of_length(LONGEST_KEY), longer = key_of_length(LONGEST_KEY + 1);
    ResultKey huge = key_of_length(4000);
    const Miss misses[] = {{huge, huge.problem, .count = 1},
                           {longest, longest.problem, .count = 1}};
    OK(store_add_misses(store, misses, 2, &diag));
    cr_expect_str_eq(database_ask(&folder.arena, store_path, "SELECT count(*) FROM misses"), "1\n");

    json_auto_t *job = NULL;
    cr_expect_eq(
        store_submit(store, &(Submission){longer, longer.problem}, &diag, &job, &(bool){0}),
        -EINVAL);
    EXPECT_CONTAINS(diag_message(&diag), "2401 bytes");
    OK(store_submit(store, &(Submission){longest, longest.problem}, &diag, &job, &(bool){0}));
    Lease lease = lease_next(60);
    OK(finish(&lease, 0));

    ImportedKernel kernel = {{"k2", noise(LONGEST_KEY + 1), "tile", "", kept(json_object())}};
    cr_expect_eq(store_put_kernel(store, &kernel.record, &diag), -EINVAL);
    kernel.record.name = noise(LONGEST_KEY);
    OK(store_put_kernel(store, &kernel.record, &diag));
    ImportedKernels kernels = {0};
    vec_push(&folder.arena, &kernel.results, {noise(4000), "{}", "{\"imported\": 1}"});
    vec_push(&folder.arena, &kernels, kernel);
    cr_expect_eq(store_import(store, &kernels, &diag), -EINVAL);
}
