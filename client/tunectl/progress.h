/* progress.h: following a job, with a bar on a terminal and an occasional line elsewhere. */
#pragma once
#include "client/tunectl/cli.h"

bool job_has_ended(const json_t *job);
/* 0 if the job is done or may yet be; else cli->diag says what became of it. */
int job_judge(Cli *cli, const json_t *job);
/* Waits until the job has ended, through restarts of the daemon, and replaces *job with its last
 * state. On Ctrl-C it says how to come back to the job, and gives -EINTR. */
int progress_follow(Cli *cli, json_t **job);

/* Jobs that are followed one after another, under one display. Set `count`, and zero the rest. */
typedef struct Series {
    int count, n_ended;
    int64_t started_ns, next_draw_ns;
} Series;

/* As progress_follow(), for the job after those that have ended. */
int progress_follow_series(Cli *cli, json_t **job, Series *series);
