/* election.c: finding the reference output when the request brings none. It is the one that most of
 * the first few variants give, so a wrong first variant cannot disqualify the right ones. */
#include "base/json.h"
#include "tuner/job/state.h"

int election_open(Job *job) {
    const TuneRequest *request = job->request;
    if (!request->verify.across_variants ||
        json_object_size(json_object_get(request->conditions, "expect")) > 0)
        return 0;
    /* A trial was recorded as ok only after it had matched the reference. */
    vec_each (trial, &job->trials) {
        int r = variants_compile(job, trial, 1);
        if (r < 0)
            return r;
        if ((*trial)->status == TRIAL_OK) {
            vec_push(&job->arena, &job->founders, *trial);
            return 0;
        }
    }
    job->is_electing = true;
    return 0;
}

static int count_votes(const Job *job, int camp) {
    int votes = 0;
    vec_each (voter, &job->voters)
        votes += (*voter)->camp == camp;
    return votes;
}

bool election_count(Job *job, Variant *voter) {
    if (voter->camp == job->founders.count)
        vec_push(&job->arena, &job->founders, voter);
    vec_push(&job->arena, &job->voters, voter);
    return job->voters.count == MOST_VOTERS || 2 * count_votes(job, voter->camp) > MOST_VOTERS;
}

static void fail_all(Job *job) {
    job->disagreed = true;
    vec_each (voter, &job->voters)
        variant_fail(job, *voter, TRIAL_WRONG,
                     "undecided: %d variants give %d different outputs, and none has a majority",
                     job->voters.count, job->founders.count);
}

/* Checking a loser again, now against the reference, tells how it differs. */
static int fail_loser(Job *job, Variant *loser) {
    int r = loser->twin ? 0 : session_check(job, loser, NULL);
    if (r > 0)
        return variant_fail(job, loser, TRIAL_WRONG, "its output changes from launch to launch");
    return r;
}

int election_close(Job *job) {
    int winner = -1;
    for (int camp = 0; camp < job->founders.count; camp++)
        if (2 * count_votes(job, camp) > job->voters.count)
            winner = camp;
    job->is_electing = false;
    if (job->founders.count <= 1)
        return 0;

    CLEANUP(message_done) Message reply = NO_MESSAGE;
    int r = session_call(job, NULL, json_pack("{s:s, s:i}", "op", "elect", "camp", winner),
                         VERIFYING, &reply);
    if (r < 0)
        return r;
    winner = (int)json_get_int(reply.json, "camp", -1);
    if (winner < 0) {
        fail_all(job);
        return 0;
    }
    job->founders.items[0] = job->founders.items[winner];
    job->founders.count = 1;
    vec_each (voter, &job->voters)
        if ((*voter)->camp != winner && (r = fail_loser(job, *voter)) < 0)
            return r;
    return 0;
}
