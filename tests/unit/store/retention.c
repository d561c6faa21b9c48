#include "store/retention.h"

#include <pthread.h>
#include <stdatomic.h>

#include "store/demand.h"
#include "store/imports.h"
#include "store/projects.h"
#include "tests/unit/store/fixture.h"

TestSuite(retention, .init = make_store, .fini = tear_down);

static const char *ask(const char *script) {
    return database_ask(&folder.arena, store_path, script);
}

static void let_days_pass(int days) {
    ask(arena_format(
        &folder.arena,
        "UPDATE jobs SET ended_ms = ended_ms - %lld; UPDATE blobs SET sent_ms = sent_ms - %lld",
        days * 86400000LL, days * 86400000LL));
}

static Pruned prune(int trial_days, int blob_days) {
    Pruned pruned = {0};
    OK(store_prune(store, (Retention){trial_days, blob_days}, (Patience){0}, &diag, &pruned));
    return pruned;
}

static Lease begin_with_trial(int n, int rigour) {
    submit(n, rigour, 0);
    Lease lease = lease_next(60);
    OK(store_record_trial(store, &lease, 0, kept(json_of("{'status': 'ok'}")), &diag));
    return lease;
}

static bool has_trial(const Lease *lease) {
    return json_at(job_named(lease->job.text), "counts.ok");
}

static int64_t bytes_used(void) {
    json_auto_t *usage = NULL;
    OK(store_get_usage(store, &diag, &usage));
    return json_integer_value(json_at(usage, "bytes"));
}

Test(retention, dropped_trials_count_against_no_quota) {
    for (int rigour = 0; rigour < 2; rigour++) {
        Lease lease = begin_with_trial(1, rigour);
        OK(finish(&lease, rigour));
    }
    int64_t before = bytes_used();
    let_days_pass(10);
    cr_expect_eq(prune(9, 0).trials, 1);
    cr_expect_eq(before - bytes_used(), strlen("{\"status\":\"ok\"}"));
}

Test(retention, trials_go_unless_a_current_result_or_a_job_in_flight_has_them) {
    Lease replaced = begin_with_trial(1, 0);
    OK(finish(&replaced, 0));
    Lease current = begin_with_trial(1, 1);
    OK(finish(&current, 1));
    Lease failed = begin_with_trial(2, 0);
    OK(store_finish(store, &failed, &(Ending){.error = kept(json_object())}, &diag));
    Lease running = begin_with_trial(3, 0);
    json_t *problem = kept(json_of("{'shape': {'N': 2}}"));
    OK(store_add_misses(store, &(Miss){{"k1", "lab", problem}, problem, .count = 1}, 1, &diag));
    OK(store_answer_miss(store, 1, failed.job.text, NULL, &diag));

    let_days_pass(10);
    cr_expect_eq(prune(11, 0).trials + prune(0, 0).trials, 0);
    Pruned pruned = prune(9, 9);
    cr_expect(pruned.trials == 2 && pruned.jobs == 1 && pruned.blobs == 0);
    cr_expect(has_trial(&current) && has_trial(&running) && !has_trial(&replaced));
    EXPECT_JSON(job_named(replaced.job.text), "result.revision", "1");
    cr_expect_eq(store_get_job(store, failed.job.text, &diag, &(json_t *){NULL}), -ENOENT);
    cr_expect_str_eq(ask("SELECT count(*) FROM misses WHERE job IS NULL"), "1\n");
}

static const char *put(const char *text) {
    Digest sha256;
    OK(store_put_blob(store, text, strlen(text), &diag, &sha256));
    return arena_strdup(&folder.arena, sha256.hex);
}

static bool has_blob(const char *sha256) {
    return store_read_blob(store, sha256, 0, (char[1]){0}, 1, &diag, &(size_t){0}) == 0 &&
           store_get_blob_size(store, sha256, &diag, &(int64_t){0}) == 0;
}

static const char *submit_with_input(const char *sha256) {
    json_t *request = kept(json_of("{'shape': {}, 'inputs': {'x': {'blob': '%s'}}}", sha256)), *job;
    OK(store_submit(store, &(Submission){{"k1", "lab", request}, request}, &diag, &job,
                    &(bool){0}));
    return string_at(kept(job), "id");
}

static void import_with_input(const char *sha256) {
    ImportedResult result = {
        "lab", "{\"shape\":{\"N\":1}}",
        arena_format(&folder.arena,
                     "{\"imported\": 1, \"conditions\": {\"x\": {\"blob\": \"%s\"}}}", sha256)};
    ImportedKernel kernel = {{"k2", "other", "tile", "", kept(json_object())}};
    ImportedKernels kernels = {0};
    vec_push(&folder.arena, &kernel.results, result);
    vec_push(&folder.arena, &kernels, kernel);
    OK(store_import(store, &kernels, &diag));
}

Test(retention, blobs_go_unless_they_are_named_or_sent_again) {
    const char *spare = put("spare"), *again = put("again"), *tuned = put("tuned"),
               *queued = put("queued"), *cancelled = put("cancelled"), *imported = put("imported");
    submit_with_input(tuned);
    Lease lease = lease_next(60);
    OK(finish(&lease, 0));
    submit_with_input(queued);
    json_auto_t *job = NULL;
    OK(store_cancel(store, submit_with_input(cancelled), &diag, &job));
    import_with_input(imported);
    let_days_pass(10);
    put("again");

    cr_expect_eq(prune(0, 11).blobs + prune(0, 0).blobs, 0);
    cr_expect_eq(prune(0, 9).blob_bytes, 5);
    cr_expect(!has_blob(spare) && has_blob(cancelled));
    cr_expect_eq(prune(9, 9).blobs, 1);
    cr_expect(has_blob(again) && has_blob(tuned) && has_blob(queued) && has_blob(imported));
    cr_expect(has_blob(arena_strdup(&folder.arena, hash_bytes("code", 4).hex)));
    cr_expect_str_eq(ask("SELECT count(*) FROM blob_pieces; SELECT count(*) FROM holdings"),
                     "5\n5\n");
    cr_expect(has_blob(put("spare")));
}

typedef struct Rescue {
    int calls;
    const char *submitted, *imported, *sent;
} Rescue;

/* Pruning asks its patience before each transaction. By the second, it has chosen its blobs. */
static bool rescue_meanwhile(void *context) {
    Rescue *rescue = context;
    if (++rescue->calls != 2)
        return false;
    submit_with_input(rescue->submitted);
    import_with_input(rescue->imported);
    put("sent");
    return false;
}

Test(retention, a_blob_that_is_named_or_sent_in_the_meantime_stays) {
    Rescue rescue = {0, put("submitted"), put("imported"), put("sent")};
    const char *spare = put("spare");
    let_days_pass(10);
    OK(store_prune(store, (Retention){0, 9}, (Patience){rescue_meanwhile, &rescue}, &diag,
                   &(Pruned){0}));
    cr_expect(has_blob(rescue.submitted));
    cr_expect(has_blob(rescue.imported));
    cr_expect(has_blob(rescue.sent));
    cr_expect(!has_blob(spare));
}

Test(retention, no_job_is_stored_without_its_blobs) {
    const char *sha256 = put("spare");
    let_days_pass(10);
    cr_assert(has_blob(sha256));
    cr_assert_eq(prune(0, 9).blobs, 1);

    json_t *data = kept(json_of("{'blob': '%s'}", sha256)), *job;
    json_t *requests[] = {json_pack("{s:{s:O}}", "inputs", "x", data),
                          json_pack("{s:{s:O}}", "expect", "y", data),
                          json_pack("{s:O}", "configs", data)};
    Submission submission = {{"k1", "lab", kept(json_of("{'shape': {}}"))}};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        submission.request = kept(requests[i]);
        cr_expect_eq(store_submit(store, &submission, &diag, &job, &(bool){0}), -ENOENT);
        EXPECT_CONTAINS(diag_message(&diag), sha256);
    }
    submission.request = kept(json_pack("{s:O, s:[O]}", "shape", data, "configs", data));
    OK(store_submit(store, &submission, &diag, &job, &(bool){0}));
    kept(job);
}

static atomic_bool has_uploaded;

static void *prune_until_uploaded(void *unused) {
    CLEANUP(diag_done) Diag own = {0};
    while (!has_uploaded)
        store_prune(store, (Retention){0}, (Patience){0}, &own, &(Pruned){0});
    return unused;
}

Test(retention, an_upload_that_is_pruned_on_its_way_is_whole_or_refused) {
    const size_t length = (8 << 20) + 1;
    const char *zeros = arena_alloc(&folder.arena, length);
    Digest sha256;
    pthread_t thread;
    pthread_create(&thread, NULL, prune_until_uploaded, NULL);
    int r = store_put_blob(store, zeros, length, &diag, &sha256);
    has_uploaded = true;
    pthread_join(thread, NULL);
    if (r == -EAGAIN)
        r = store_put_blob(store, zeros, length, &diag, &sha256);
    OK(r);
    cr_expect_str_eq(ask("SELECT count(*) FROM blob_pieces"), "129\n");
}

Test(retention, one_caller_in_a_while_is_told_to_prune) {
    bool first, second, later;
    OK(store_claim_pruning(store, 1000, &diag, &first));
    OK(store_claim_pruning(store, 1000, &diag, &second));
    ask("UPDATE chores SET begun_ms = begun_ms - 1000000");
    OK(store_claim_pruning(store, 1000, &diag, &later));
    cr_expect(first && !second && later);
}
