/* migrate.h: the command `tunerd migrate`. */
#pragma once
#include "base/diag.h"

/* Takes the arguments after the command's name, and prints what it has done. -EINVAL for wrong
 * usage. No message repeats an argument that may hold a password. */
int migrate_run(char *const *arguments, Diag *diag);
