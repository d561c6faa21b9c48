#include "store/projects.h"
#include "tests/unit/store/fixture.h"

TestSuite(jobs, .init = make_store, .fini = tear_down);

static int record(const Lease *lease, int number, const char *status) {
    json_t *trial = kept(json_of("{'status': '%s'}", status));
    return store_record_trial(store, lease, number, trial, &diag);
}

static void expect_fenced(const Lease *lease) {
    cr_expect_eq(record(lease, 9, "ok"), -ESTALE);
    cr_expect_eq(store_record_progress(store, lease, kept(json_object()), &diag), -ESTALE);
    cr_expect_eq(store_renew(store, lease, 60, &diag), -ESTALE);
    cr_expect_eq(store_release(store, lease, &diag), -ESTALE);
    cr_expect_eq(store_check_lease(store, lease, &diag), -ESTALE);
    cr_expect_eq(finish(lease, 0), -ESTALE);
    EXPECT_JSON(job_named(lease->job.text), "counts", "{}");
    EXPECT_JSON(job_named(lease->job.text), "result", "null");
}

static void expect_nothing_to_lease(const char *device) {
    Lease lease;
    cr_expect_eq(store_lease(store, &(Taker){device, "a test"}, 60, &diag, &lease), -ENOENT);
}

Test(jobs, one_request_is_one_job_at_every_stage) {
    const char *id = string_at(submit(8, 0, 0), "id");
    cr_expect_str_eq(string_at(submit(8, 0, 0), "id"), id);
    Lease lease = lease_next(60);
    json_t *running = submit(8, 0, 0);
    cr_expect_str_eq(string_at(running, "id"), id);
    EXPECT_JSON(running, "state", "'running'");
    EXPECT_JSON(running, "cached", "false");

    OK(finish(&lease, 0));
    json_t *done = submit(8, 0, 0);
    cr_expect_str_eq(string_at(done, "id"), id);
    cr_expect_str_eq(string_at(done, "result.job"), id);
    EXPECT_JSON(done, "state", "'done'");
    EXPECT_JSON(done, "cached", "true");
    EXPECT_JSON(done, "shape", "{'N': 8}");
    EXPECT_JSON(done, "name", "'copy'");
    expect_nothing_to_lease("lab");
}

Test(jobs, go_by_priority_then_age_and_a_joiner_can_only_raise_it) {
    json_t *order[] = {submit(1, 0, 0), submit(2, 0, 0), submit(3, 0, 5), submit(4, 0, -1)};
    EXPECT_JSON(submit(4, 0, 9), "priority", "9");
    EXPECT_JSON(submit(3, 0, -7), "priority", "5");
    expect_nothing_to_lease("another class");
    const int turns[] = {3, 2, 0, 1};
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        Lease lease = lease_next(60);
        cr_expect_str_eq(lease.job.text, string_at(order[turns[i]], "id"));
    }
    expect_nothing_to_lease("lab");
}

Test(jobs, an_expired_lease_is_taken_over_and_its_holder_fenced) {
    submit(8, 0, 0);
    Lease old = lease_next(0), new = lease_next(60);
    cr_expect_str_eq(new.job.text, old.job.text);
    expect_fenced(&old);
    cr_expect_eq(store_charge_job(store, &old, 3600, &diag), -ESTALE);
    OK(finish(&new, 0));
}

Test(jobs, a_renewed_lease_is_not_taken_over) {
    submit(8, 0, 0);
    Lease lease = lease_next(0);
    OK(store_renew(store, &lease, 60, &diag));
    expect_nothing_to_lease("lab");
}

Test(jobs, cancelling_fences_the_holder_and_frees_the_request) {
    submit(8, 0, 0);
    Lease lease = lease_next(60);
    json_t *job;
    OK(store_cancel(store, lease.job.text, &diag, &job));
    EXPECT_JSON(kept(job), "state", "'cancelled'");
    expect_fenced(&lease);
    cr_expect_str_neq(string_at(submit(8, 0, 0), "id"), lease.job.text);
    cr_expect_eq(store_cancel(store, "'; DROP TABLE jobs; --", &diag, &job), -ENOENT);
}

Test(jobs, a_cancelled_job_is_paid_for_unless_its_lease_had_lapsed) {
    for (int lease_seconds = 0; lease_seconds <= 60; lease_seconds += 60) {
        json_auto_t *job = NULL, *usage = NULL;
        submit(8, 0, 0);
        Lease lease = lease_next(lease_seconds);
        OK(store_cancel(store, lease.job.text, &diag, &job));
        cr_expect_eq(store_charge_job(store, &lease, 2.5, &diag), lease_seconds ? 0 : -ESTALE);
        OK(store_get_usage(store, &diag, &usage));
        EXPECT_JSON(usage, "device_seconds", lease_seconds ? "2.5" : "0.0");
        EXPECT_JSON(usage, "queued_jobs", "0");
    }
}

Test(jobs, cancelling_leaves_an_ended_job_alone) {
    json_t *done = tune(8, 0), *job;
    OK(store_cancel(store, string_at(done, "id"), &diag, &job));
    cr_expect(json_equal(kept(job), done));
}

Test(jobs, a_failed_job_keeps_its_error_and_answers_nobody) {
    submit(8, 0, 0);
    Lease lease = lease_next(60);
    OK(store_finish(store, &lease, &(Ending){.error = kept(json_of("{'code': 'x'}"))}, &diag));
    EXPECT_JSON(job_named(lease.job.text), "state", "'failed'");
    EXPECT_JSON(job_named(lease.job.text), "error", "{'code': 'x'}");
    EXPECT_JSON(submit(8, 0, 0), "state", "'queued'");
}

Test(jobs, release_and_reopening_queue_a_job_with_its_trials) {
    submit(8, 0, 0);
    Lease first = lease_next(3600);
    OK(record(&first, 0, "ok"));
    OK(store_release(store, &first, &diag));
    Lease second = lease_next(3600);
    OK(record(&second, 1, "wrong"));

    reopen();
    if (store_is_shared(store)) {
        /* The holder may be another node, so only its own word or the clock ends the lease. */
        EXPECT_JSON(job_named(second.job.text), "state", "'running'");
        OK(store_release(store, &second, &diag));
    }
    EXPECT_JSON(job_named(first.job.text), "state", "'queued'");
    Lease third = lease_next(60);
    cr_expect_eq(record(&second, 2, "ok"), -ESTALE);
    EXPECT_JSON(job_named(third.job.text), "counts", "{'ok': 1, 'wrong': 1}");
}

Test(jobs, a_replaced_trial_keeps_its_place_and_is_followed_again) {
    submit(8, 0, 0);
    Lease lease = lease_next(60);
    const char *id = lease.job.text;
    for (int i = 0; i < 3; i++)
        OK(record(&lease, i, "ok"));
    int64_t cursor = 0;
    json_t *trials;
    OK(store_follow_trials(store, id, &cursor, 2, &diag, &trials));
    cr_expect_eq(json_array_size(kept(trials)), 2);

    OK(record(&lease, 0, "wrong"));
    OK(store_follow_trials(store, id, &cursor, 9, &diag, &trials));
    EXPECT_JSON(kept(trials), "",
                "[{'number': 2, 'status': 'ok'}, {'number': 0, 'status': 'wrong'}]");
    OK(store_list_trials(store, id, (Page){0, 1}, &diag, &trials));
    EXPECT_JSON(kept(trials), "", "{'items': [{'number': 0, 'status': 'wrong'}], 'next': '1'}");
    OK(store_list_trials(store, id, (Page){1, 2}, &diag, &trials));
    EXPECT_JSON(kept(trials), "items.1.number", "2");
    EXPECT_JSON(trials, "next", "null");
}

static void note_change(void *changes, const Change *change) {
    text_append(changes, &"qpemrnac"[change->kind], 1);
    if (change->revision)
        text_printf(changes, "(%s %d)", change->subject, (int)change->revision);
}

Test(jobs, only_commits_are_announced) {
    CLEANUP(text_done) Text changes = {0};
    store_observe(store, note_change, &changes);
    submit(8, 0, 0);
    submit(8, 0, 0);
    Lease lease = lease_next(60);
    OK(record(&lease, 0, "ok"));
    OK(finish(&lease, 0));
    cr_expect_eq(record(&lease, 1, "ok"), -ESTALE);
    put_kernel("k2", "copy", "second text");
    cr_expect_str_eq(text_string(&changes), "cpmr(k1 1)ern(copy 2)");
}

Test(jobs, a_finish_that_fails_at_its_last_step_leaves_nothing) {
    submit(8, 0, 0);
    Lease lease = lease_next(60);
    database_break(&folder, "UPDATE ON jobs");
    cr_expect_eq(finish(&lease, 0), -EIO);
    cr_expect_str_eq(database_ask(&folder.arena, store_path,
                                  "SELECT count(*) FROM results; SELECT count(*) FROM blobs"),
                     "0\n0\n");
    database_break(&folder, NULL);
    OK(finish(&lease, 0));
}
