#include "tests/conformance/executor.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "compiler/compile.h"
#include "compiler/interp/interp.h"
#include "compiler/llvm/jit.h"

enum { PAGE = 4096, FENCE = 16 * PAGE, GUARD_BYTE = 0xa5, MAX_EXECUTORS = 16 };

static Guarded guarded_new(size_t bytes, bool at_end) {
    Guarded g = {.open_bytes = roundup(bytes, PAGE) + PAGE, .bytes = bytes};
    char *map = mmap(NULL, g.open_bytes + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED || mprotect(map + FENCE, g.open_bytes, PROT_READ | PROT_WRITE) < 0)
        cr_assert_fail("cannot map %zu bytes", bytes);
    g.open = memset(map + FENCE, GUARD_BYTE, g.open_bytes);
    g.data = g.open + (at_end ? g.open_bytes - bytes : 0);
    return g;
}

static bool guarded_is_intact(const Guarded *g) {
    const char *guard = g->data == g->open ? g->data + g->bytes : g->open;
    return (uint8_t)*guard == GUARD_BYTE &&
           memcmp(guard, guard + 1, g->open_bytes - g->bytes - 1) == 0;
}

static void guarded_done(const Guarded *g) {
    if (g->open)
        munmap(g->open - FENCE, g->open_bytes + 2 * FENCE);
}

static int interp_load(const Executor *executor, const Bindings *schedule, Diag *diag,
                       Loaded *loaded) {
    (void)executor, (void)schedule, (void)diag;
    loaded->plan = loaded->kernel->plan;
    return 0;
}

static int interp_launch(Loaded *loaded, void *const *args, const Launch *launch, int units,
                         Diag *diag) {
    (void)units;
    InterpRun run = {.args = args, .deadline_ns = clock_deadline_ns(120)};
    memcpy(run.grid, launch->grid, sizeof run.grid);
    return interp_run(loaded->kernel, &run, diag);
}

static int cpu_load(const Executor *executor, const Bindings *schedule, Diag *diag,
                    Loaded *loaded) {
    Artifact artifact;
    CompileOptions options = {&executor->target, schedule, EMIT_BIN};
    int r = compile_kernel(loaded->kernel, &options, diag, &artifact);
    if (r < 0 || !executor->runs_here)
        return r;
    loaded->plan = artifact.plan;
    return jit_load(artifact.code, artifact.code_bytes, artifact.plan.symbol, diag,
                    &loaded->object);
}

/* The scratch memory starts as NaNs, and then keeps what each run leaves, so code that trusts
 * either its first contents or an earlier run's gives wrong answers. */
static int cpu_launch(Loaded *loaded, void *const *args, const Launch *launch, int units,
                      Diag *diag) {
    Guarded *scratch = &loaded->scratch;
    size_t bytes = roundup(launch->scratch_bytes, 64);
    if (!scratch->open || scratch->bytes != bytes) {
        guarded_done(scratch);
        *scratch = guarded_new(bytes, true);
        memset(scratch->data, 0xff, bytes);
    }
    ((CpuEntry *)jit_address(loaded->object))(args, launch->grid, scratch->data, units);
    return guarded_is_intact(scratch) ? 0 : diag_fail(diag, -EFAULT, "it wrote before its scratch");
}

void loaded_done(Loaded *loaded) {
    jit_free(loaded->object);
    guarded_done(&loaded->scratch);
}

static Executor cpu_executor(const Target *target) {
    return (Executor){target->name, *target,   target_runs_here(target), target == target_host(),
                      cpu_load,     cpu_launch};
}

const Executor *executor_at(int index) {
    static Executor table[MAX_EXECUTORS];
    static int count;
    if (count == 0) {
        table[count++] = (Executor){"the interpreter", .runs_here = true, .load = interp_load,
                                    .run = interp_launch};
        for (int row = 0; target_at(row)->family == FAMILY_CPU; row++)
            table[count++] = cpu_executor(target_at(row));
        /* LLVM splits vectors that are too wide, so any host can run the code shapes of AVX-512. */
        Executor wide = cpu_executor(target_host());
        wide.name = "the host with 512-bit vectors";
        wide.target.vector_bits = 512;
        wide.target.vector_registers = 32;
        if (target_host()->vector_bits < 512)
            table[count++] = wide;
    }
    return index < count ? &table[index] : NULL;
}

const Executor *executor_for_host(void) {
    int index = 0;
    while (!executor_at(index)->tuned)
        index++;
    return executor_at(index);
}

/* With `adopt`, the outcome replaces the expected data. */
static const char *run_scenario(const Executor *executor, Loaded *loaded, Workload *w,
                                const Scenario *scenario, int units, bool adopt) {
    CLEANUP(diag_done) Diag diag = {0};
    Launch launch;
    if (plan_resolve(&loaded->plan, &scenario->shape, units, &diag, &launch) < 0)
        return arena_strdup(&w->arena, diag_message(&diag));

    int count = w->kernel->plan.params.count;
    Guarded *buffers = arena_array(&w->arena, Guarded, count);
    void **args = arena_array(&w->arena, void *, count);
    each_index (i, count) {
        const Data *data = &scenario->data[i];
        buffers[i] = guarded_new(data->bytes, units == 1);
        args[i] = memcpy(buffers[i].data, data->initial, data->bytes);
    }
    const char *fault = NULL;
    if (executor->run(loaded, args, &launch, units, &diag) < 0)
        fault = arena_strdup(&w->arena, diag_message(&diag));
    each_index (i, count) {
        const Data *data = &scenario->data[i];
        if (adopt)
            memcpy(data->expected, args[i], data->bytes);
        if (!fault)
            fault = data_compare(&w->arena, data, args[i]);
        if (!guarded_is_intact(&buffers[i]))
            fault = arena_format(&w->arena, "it wrote outside %s", data->param->name);
        guarded_done(&buffers[i]);
    }
    return fault;
}

const char *executor_check(const Executor *executor, Workload *w, const Bindings *schedule) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(loaded_done) Loaded loaded = {.kernel = w->kernel};
    CLEANUP(text_done) Text setting = {0};
    if (schedule)
        bindings_print(schedule, &setting);
    if (executor->load(executor, schedule, &diag, &loaded) < 0)
        return arena_format(&w->arena, "%s {%s}: %s", executor->name, text_string(&setting),
                            diag_message(&diag));
    for (int units = 1; units <= 3 && executor->runs_here; units += 2) {
        vec_each (scenario, &w->scenarios) {
            const char *fault = run_scenario(executor, &loaded, w, scenario, units, false);
            if (!fault)
                continue;
            text_puts(&setting, "} on {");
            bindings_print(&scenario->shape, &setting);
            return arena_format(&w->arena, "%s {%s} with %d units: %s", executor->name,
                                text_string(&setting), units, fault);
        }
    }
    return NULL;
}

void expect_as_interpreted(Workload *w) {
    Loaded loaded = {.kernel = w->kernel, .plan = w->kernel->plan};
    vec_each (scenario, &w->scenarios) {
        const char *fault = run_scenario(executor_at(0), &loaded, w, scenario, 1, true);
        cr_assert_null(fault, "%s", fault);
    }
}
