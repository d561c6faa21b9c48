/* executor.h: everything that can run a kernel, behind one table. */
#pragma once
#include "compiler/target/target.h"
#include "tests/conformance/workload.h"

typedef struct Executor Executor;

/* Memory between two fences that fault. The data touches one of them, and guard bytes fill the
 * gap on its other side. */
typedef struct Guarded {
    char *open, *data;
    size_t open_bytes, bytes;
} Guarded;

/* A kernel that is ready to run. */
typedef struct Loaded {
    const IrKernel *kernel;
    LaunchPlan plan;
    struct JitObject *object;
    Guarded scratch; /* as the last run left it */
} Loaded;

struct Executor {
    const char *name;
    Target target; /* zeroed for the interpreter */
    bool runs_here;
    bool tuned; /* whether it is worth trying under every schedule */
    /* If the executor does not run here, this only compiles. `loaded->kernel` is set. */
    int (*load)(const Executor *executor, const Bindings *schedule, Diag *diag, Loaded *loaded);
    /* `args` is as for a CpuEntry, and `units` is what the launch was resolved for. */
    int (*run)(Loaded *loaded, void *const *args, const Launch *launch, int units, Diag *diag);
};

/* The interpreter comes first. NULL past the last. */
const Executor *executor_at(int index);
const Executor *executor_for_host(void);
void loaded_done(Loaded *loaded);

/* Runs every scenario with one unit and with several, between guards. Gives NULL if all goes as
 * expected, or else what did not. */
const char *executor_check(const Executor *executor, Workload *w, const Bindings *schedule);
/* Makes whatever the interpreter computes the expected data. */
void expect_as_interpreted(Workload *w);
