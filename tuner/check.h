/* check.h: what only a compiler can say of a kernel. */
#pragma once
#include "compiler/front/front.h"
#include "tuner/tuner.h"

/* That of this node's first device that runs a foreign kernel, or else a common one. */
int tuner_usual_target(const Tuner *tuner, Arena *arena, const Kernel *kernel, Diag *diag,
                       const Target **ret_target);

/* Compiles a few configurations in a worker, for that target.
 * -EINVAL with notes if none compiles; -ENOENT, naming the toolkit, if the node has no compiler.
 * Of a tile kernel only the intrinsics are checked, on no target; with none it passes at once. */
int tuner_check(Tuner *tuner, const KernelSource *source, const Host *host, Diag *diag);
