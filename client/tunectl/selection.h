/* selection.h: the results that an export is asked for, from the daemon or from --lock, and what
 * goes with them. The run keeps every document. */
#pragma once
#include "client/tunectl/cli.h"

typedef struct Selection {
    json_t *results; /* not empty, and in a lock's order */
    json_t *kernels; /* the lock's, or those fetched so far, by id */
} Selection;

/* By the operand, --kernel, --device, --shape, --type, --pin, --cache and --workload. With
 * `wants_one_class`, a daemon's default device stands in for --device. ERROR_MISS if none is left.
 */
int selection_read(Cli *cli, bool wants_one_class, Selection *ret_selection);
/* Leaves out, with a note, results of a source that has been edited and tuned again since. */
void selection_drop_outdated(Cli *cli, Selection *selection);
/* Leaves out, with a note, results that have no code. ERROR_MISS if none has. */
int selection_drop_codeless(Cli *cli, Selection *selection);
/* The kernel of a result, with its source. */
int selection_kernel(Cli *cli, Selection *selection, const json_t *result, json_t **ret_kernel);

/* Text made fit to be one name in a folder. Unless that is the identity, a hash of it follows. */
const char *file_name_for(Arena *arena, const char *text, const char *identity);
