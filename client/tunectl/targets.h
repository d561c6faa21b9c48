/* targets.h: the file of target records that --targets names. */
#pragma once
#include "client/tunectl/cli.h"

/* Has the daemon check it, so that a fault is shown at its place in that file. Gives its text and
 * the documents of its records, which the run keeps. */
int targets_read(Cli *cli, json_t **ret_text, json_t **ret_records);
