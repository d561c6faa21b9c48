/* library.h: `export --format c`: results and their artifacts, written out as C libraries. */
#pragma once
#include "client/tunectl/selection.h"

/* A function for each kernel, in the folder -o or, if there are several classes, in a folder under
 * it for each. Code comes from --artifacts, else from the daemon. Nothing is written until all of
 * it has been checked. Every result must have an artifact. */
int libraries_export(Cli *cli, const Selection *selection);
