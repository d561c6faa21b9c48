/* projects.h: keeping projects apart, and within their quotas.
 *
 * A Store is one project's *view* of the database. Through it, kernels, names, blobs, jobs,
 * results, misses and variants are that project's, and those of others are absent. store_open()
 * gives the view of DEFAULT_PROJECT. Leases, drains, revisions, tokens and the audit trail are
 * common.
 *
 * Only jobs are shared. Each project that has asked for a job has a *stake* in it, and gets its own
 * copy of the result. So nothing but a project's own requests changes what its lookups give. */
#pragma once
#include "store/store.h"

#define DEFAULT_PROJECT "default"
#define NO_LIMIT INT64_MAX

/* What may be done through a view. A quota is held against all that its project uses. A call that
 * would pass one changes nothing, and gives that quota's error. */
typedef struct Allowance {
    int64_t top_priority; /* a job that asks for more gets this */
    int64_t queued_jobs;  /* jobs in flight that the project waits for: -EUSERS */
    int64_t device_ms;    /* in one day, by UTC: -ETIME */
    int64_t bytes;        /* of blobs, sources and jobs, with their trials and results: -EXFULL */
} Allowance;

#define UNLIMITED ((Allowance){NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT})

/* Views are kept until the store is freed, and equal ones are one, so this asks the database
 * nothing. Only what store_open() gave may be freed. */
Store *store_view(Store *store, const char *project, Allowance allowance);
const char *store_project(const Store *store);
Allowance store_allowance(const Store *store);
/* The view in which a job is worked on: that of the project that asked first. -ENOENT. */
int store_view_for_job(Store *store, const char *job, Diag *diag, Store **ret_view);

/* {top_priority, quotas: {queued_jobs, device_seconds, bytes}}, with null for no limit. */
json_t *allowance_to_json(Allowance allowance);
/* What the project uses: {queued_jobs, device_seconds, bytes}. */
int store_get_usage(Store *store, Diag *diag, json_t **ret_usage);
/* Every project with a token or a kernel, as {name, usage}, by name. */
int store_list_projects(Store *store, Page page, Diag *diag, json_t **ret_list);

/* -ETIME if the project's device time for the day is used up. */
int store_check_device_time(Store *store, Diag *diag);
/* The same, after it has charged the project. */
int store_charge(Store *store, double seconds, Diag *diag);
/* Shares the time out among the projects that wait for a job. -ETIME, with the time still charged,
 * if it leaves none of them any. With no time to charge, it only reads. -ESTALE, with nothing
 * charged, if the lease is lost: the time may be that of a freeze. A job that was cancelled is paid
 * for until its lease would have lapsed. */
int store_charge_job(Store *store, const Lease *lease, double seconds, Diag *diag);
