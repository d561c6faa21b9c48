/* peers.h: the two formats that we share with other tuners: Kernel Tuner's cache, and T4 results.
 * Each holds one search: one kernel, on one device, for one shape. */
#pragma once
#include "client/formats/trials.h"

/* Reading. `head` is the file's top level, less its entries. -EBADMSG names a fault. */

int kernel_tuner_read_entry(const json_t *head, const json_t *entry, Diag *diag, Trials *trials);
/* As much of {name, device, shape, objective} as the file says. */
json_t *kernel_tuner_read_subject(const json_t *head);

/* A time that names no unit is in the file's, which may come after the entries. */
int t4_read_entry(const json_t *entry, Diag *diag, Trials *in_ms, Trials *in_file_unit);
/* The milliseconds in the file's unit. */
int t4_read_unit(const json_t *head, Diag *diag, double *ret_ms);
json_t *t4_read_subject(const json_t *head);

/* Writing. */

/* One configuration of a search of ours, under its best schedule. */
typedef struct Standing {
    const json_t *config, *schedule;
    Outcome outcome;
    double measured_ms;
    /* Readers take the least time for the winner, and ours may have won a tie or a play-off. So
     * this is measured_ms, but just above the winner's for any other that is not slower. */
    double ranked_ms;
} Standing;

/* It borrows the documents. */
typedef struct Contest {
    const json_t *kernel, *result;
    VEC(Standing) standings; /* the winner first */
} Contest;

Contest contest_of(Arena *arena, const json_t *kernel, const json_t *result, const json_t *trials);
/* What neither format has a place for: the result's name, kernel, device, shape and so on. */
json_t *contest_subject(const Contest *contest);

/* -EINVAL if a parameter has a name that the format keeps for itself. */
int kernel_tuner_write(const Contest *contest, Diag *diag, Text *out);
void t4_write(const Contest *contest, Text *out);
