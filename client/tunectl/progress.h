/* progress.h: following a job, with a bar on a terminal and an occasional line elsewhere. */
#pragma once
#include "client/tunectl/cli.h"

bool job_has_ended(const json_t *job);
/* Waits until the job has ended, through restarts of the daemon, and replaces *job with its last
 * state. On Ctrl-C it says how to come back to the job, and gives -EINTR. */
int progress_follow(Cli *cli, json_t **job);
