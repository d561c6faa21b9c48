/* election.c: finding the reference output for the tensors that have no `expect`. It is the one
 * that most of the first few binaries give, so a wrong first one cannot disqualify the right ones.
 */
#include "base/json.h"
#include "tuner/job/state.h"

static bool lacks_an_expect(const Arguments *arguments) {
    const Params *params = &arguments->kernel->params;
    for (int i = 0; i < params->count; i++)
        if (params->items[i].kind == PARAM_TENSOR && params->items[i].written &&
            arguments->expected[i].kind == DATA_ABSENT)
            return true;
    return false;
}

int election_open(Job *job) {
    if (!job->request->verify.across_variants || !lacks_an_expect(&job->request->arguments))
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

enum { ANY_CAMP = -1 };

static int count_votes(const Job *job, int camp) {
    int votes = 0;
    vec_each (voter, &job->voters)
        votes += !(*voter)->twin && (camp == ANY_CAMP || (*voter)->camp == camp);
    return votes;
}

static int count_members(const Job *job, int camp) {
    int members = 0;
    vec_each (voter, &job->voters)
        members += camp == ANY_CAMP || (*voter)->camp == camp;
    return members;
}

static int find_majority(const Job *job, int (*count)(const Job *job, int camp)) {
    for (int camp = 0; camp < job->founders.count; camp++)
        if (2 * count(job, camp) > count(job, ANY_CAMP))
            return camp;
    return -1;
}

bool election_count(Job *job, Variant *voter) {
    if (voter->camp == job->founders.count)
        vec_push(&job->arena, &job->founders, voter);
    vec_push(&job->arena, &job->voters, voter);
    return count_votes(job, ANY_CAMP) == MOST_VOTERS ||
           2 * count_votes(job, voter->camp) > MOST_VOTERS;
}

static void fail_all(Job *job) {
    job->disagreed = true;
    vec_each (voter, &job->voters)
        variant_fail(job, *voter, TRIAL_WRONG,
                     "undecided: %d variants give %d different outputs, and none has a majority",
                     count_votes(job, ANY_CAMP), job->founders.count);
}

/* Checking a loser again, now against the reference, tells how it differs. */
static int fail_loser(Job *job, Variant *loser) {
    int r = loser->twin ? 0 : session_check(job, loser, NULL);
    if (r > 0)
        return variant_fail(job, loser, TRIAL_WRONG, "its output changes from launch to launch");
    return r;
}

/* The worker may overrule `favourite`, or find a winner where that is -1. */
static int elect(Job *job, int favourite, int *ret_winner) {
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    int r = session_call(job, NULL, json_pack("{s:s, s:i}", "op", "elect", "camp", favourite),
                         VERIFYING, &reply);
    *ret_winner = (int)json_get_int(reply.json, "camp", -1);
    return r;
}

int election_close(Job *job) {
    job->is_electing = false;
    if (job->founders.count <= 1)
        return 0;

    int winner, r = elect(job, find_majority(job, count_votes), &winner);
    /* A foreign kernel has no schedules, so its twins are all configurations of the user's. */
    int most_common = job->source->kernel->foreign ? find_majority(job, count_members) : -1;
    if (r >= 0 && winner < 0 && most_common >= 0)
        r = elect(job, most_common, &winner);
    if (r < 0)
        return r;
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

int election_overturn(Job *job, Variant *reference) {
    CLEANUP(text_done) Text config = {0};
    bindings_print(&reference->candidate.config, &config);
    job->founders.items[0] = reference;
    vec_each (trial, &job->trials) {
        if ((*trial)->status != TRIAL_OK)
            continue;
        variant_fail(job, *trial, TRIAL_WRONG, "it leaves output unwritten that %s writes",
                     text_string(&config));
        variant_drop_code(*trial);
        int r = trial_record(job, *trial);
        if (r < 0)
            return r;
    }
    return 0;
}
