/* executor.h: everything that can run a kernel, behind one table.
 *
 * TUNERD_EXECUTORS keeps only those whose name matches it, as a shell pattern such as `sm_*` or
 * `@(sm_80|ptxas)`. `gpu` and `amd-gpu` are device 0 of the system's own CUDA driver and HIP
 * runtime, and are never used unless named. */
#pragma once
#include "compiler/target/target.h"
#include "tests/conformance/workload.h"

enum { GUARD_BYTE = 0xa5 };

typedef struct Executor Executor;

/* Memory between two fences that fault. The data touches one of them, and guard bytes fill the
 * gap on its other side. */
typedef struct Guarded {
    char *open, *data;
    size_t open_bytes, bytes;
} Guarded;

/* A kernel that is ready to run. */
typedef struct Loaded {
    const Executor *executor;
    const IrKernel *kernel;
    LaunchPlan plan;
    void *module, *function;
    Guarded scratch; /* as the last run left it */
    const Bindings *tuned_shape;
} Loaded;

typedef struct Run {
    void *const *args; /* as for a CpuEntry */
    const Data *data;  /* their sizes, for an executor that copies them */
    Launch launch;
    int units; /* what the launch was resolved for */
} Run;

struct Executor {
    const char *name;
    Target target; /* zeroed for the interpreter */
    bool runs_here;
    bool tuned;  /* whether it is worth trying under every schedule */
    int period;  /* unless the suite is thorough, it gets one in so many workloads; 0 is all */
    int ordinal; /* of a GPU */
    /* If the executor does not run here, this only compiles. `loaded` has its first two members. */
    int (*load)(const Executor *executor, const Bindings *schedule, Diag *diag, Loaded *loaded);
    int (*run)(Loaded *loaded, const Run *run, Diag *diag);
    void (*unload)(Loaded *loaded); /* may be NULL */
};

static inline bool executor_is_gpu(const Executor *executor) {
    return executor->target.family != FAMILY_CPU;
}

/* NULL past the last. */
const Executor *executor_at(int index);
/* Whatever TUNERD_EXECUTORS says. */
Executor executor_for_host(void);
void loaded_done(Loaded *loaded);

/* The value of a variable that holds a whole number. */
int64_t setting(const char *name, int64_t fallback);
/* Whether every executor gets every workload: in a soak, or when executors are named. */
bool suite_is_thorough(void);
/* A CPU that differs from another only in its instructions for dots gets only their kernels. */
bool executor_suits(const Executor *executor, const IrKernel *kernel);
/* Executors of one period take turns, by any number that stands for the workload. */
bool executor_has_turn(int index, uint64_t number);

typedef struct Verdict {
    const char *fault; /* NULL if all went as expected */
    bool no_room;      /* the fault is only that the variant does not fit a GPU */
} Verdict;

/* Runs every scenario with one unit and with several, between guards. */
Verdict executor_check(const Executor *executor, Workload *w, const Bindings *schedule);
/* Makes whatever the interpreter computes the expected data. */
void expect_as_interpreted(Workload *w);
