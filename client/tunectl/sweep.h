/* sweep.h: one kernel, tuned for several shapes or on several devices. */
#pragma once
#include "client/tunectl/cli.h"

/* What --shape, --shapes and --device ask for: an array of {shape, types?, device?}, with at least
 * one, and no two alike. Files of data may give dimensions that these lack. */
int sweep_points(Cli *cli, const json_t *kernel, bool has_files, json_t **ret_points);
/* Queues the request at each point, follows the jobs, and sums them up. One that fails does not
 * stop the others. */
int sweep_run(Cli *cli, const json_t *request, const json_t *points);
