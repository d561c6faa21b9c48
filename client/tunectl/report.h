/* report.h: jobs, trials and results, written out for people. */
#pragma once
#include <stdio.h>

#include "base/diag.h"

/* "gemm M=64,N=64 on CLASS", from a job, a result or a run. */
const char *report_subject(Arena *arena, const json_t *document);
/* Whether a job, a result or a run is from an emulated device, whose times say nothing of speed. */
bool report_is_emulated(const json_t *document);
/* A time from such a document, or "" if there is none or it is emulated. */
const char *report_time(Arena *arena, const json_t *document, double ms);
/* "64 ok, 3 pruned" */
const char *report_counts(Arena *arena, const json_t *job);

/* A table of the fastest trials, with the result's winner first. */
void report_variants(const json_t *result, const json_t *trials, FILE *stream);
void report_result(const json_t *result, FILE *stream);
/* Why a job failed: its detail, then each reason with its count. */
void report_failure(const json_t *job, Text *out);
