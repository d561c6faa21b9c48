/* check.h: what only its own compiler can say of a foreign kernel. */
#pragma once
#include "tuner/tuner.h"

/* Compiles a few configurations in a worker, for a device of this node or else for a usual target.
 * -EINVAL with notes if none compiles; -ENOENT, naming the toolkit, if the node has no compiler.
 * A tile kernel passes at once. */
int tuner_check(Tuner *tuner, const KernelSource *source, const Host *host, Diag *diag);
