/* handouts.h: jobs that clients measure.
 *
 * Such a job has no lease. Each of its trials is handed out under the next number, for some time,
 * and becomes a row of the job's trials with its first answer. Whoever proposes trials keeps up by
 * reading the handouts and store_follow_trials(); a proposal made without the latest handouts is
 * refused, so any number of daemons could serve one job.
 *
 * Every call gives -ENOENT for an unknown job, and -EINVAL for one that devices measure. */
#pragma once
#include "store/store.h"

typedef struct HandoutState {
    bool has_ended;
    int handed;          /* how many numbers have been given */
    int out;             /* of those, how many have no answer */
    double due_seconds;  /* until the first of these expires; INFINITY if there is none */
    double used_seconds; /* since the first handout */
} HandoutState;

int store_get_handout_state(Store *store, const char *job, Diag *diag, HandoutState *ret_state);
/* An array of their configurations, by number. */
int store_list_handouts(Store *store, const char *job, Diag *diag, json_t **ret_configs);

/* Hands out an array of configurations, numbered from `first`, and notes how many are planned.
 * -ESTALE if the job has ended or `first` is not its next number. */
int store_hand_out(Store *store, const char *job, int first, const json_t *configs, double seconds,
                   int planned, Diag *diag);
/* Hands out again up to `most` that have expired, as [{id, config}]. One that has been handed out
 * `most_times` times becomes a trial that timed out instead. */
int store_hand_out_again(Store *store, const char *job, int most, int most_times, double seconds,
                         Diag *diag, json_t **ret_trials);

/* Takes an array of trials with `number` and without `config`: all of them or, with -EINVAL for a
 * number that was never handed out, none. *ret_kept counts those that came first and in time. */
int store_tell(Store *store, const char *job, const json_t *trials, Diag *diag, int *ret_kept);

/* Ends the job, as store_finish() does. -ESTALE if it has ended, or has had other than `handed`
 * handouts. */
int store_conclude(Store *store, const char *job, int handed, const Ending *ending, Diag *diag);
