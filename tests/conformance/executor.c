#include "tests/conformance/executor.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "compiler/compile.h"
#include "compiler/interp/interp.h"
#include "compiler/llvm/jit.h"
#include "tests/conformance/amd.h"
#include "tests/conformance/nvidia.h"

enum { PAGE = 4096, FENCE = 16 * PAGE, MAX_EXECUTORS = 32 };
enum { EMULATED_PERIOD = EMULATED_GPU_COUNT + AMD_USUAL_COUNT };
/* There is a ptxas executor for each of seven targets, and they are slow. */
enum { PTXAS_PERIOD = 61, PTXAS_THOROUGH_PERIOD = 7 };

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

static int interp_launch(Loaded *loaded, const Run *run, Diag *diag) {
    InterpRun whole = {.args = run->args, .deadline_ns = clock_deadline_ns(120)};
    if (loaded->plan.messages.count > 0)
        whole.journal = run->args[loaded->plan.params.count];
    memcpy(whole.grid, run->launch.grid, sizeof whole.grid);
    return interp_run(loaded->kernel, &whole, diag);
}

static const Executor interpreter = {"interp", .runs_here = true, .load = interp_load,
                                     .run = interp_launch};

static int cpu_load(const Executor *executor, const Bindings *schedule, Diag *diag,
                    Loaded *loaded) {
    Artifact artifact;
    /* By default these small problems would never get a second thread. */
    Bindings threaded = {0};
    if (schedule)
        bindings_set_all(&threaded, loaded->kernel->arena, schedule);
    if (!bindings_find(schedule, "max_threads"))
        bindings_set(&threaded, loaded->kernel->arena, "max_threads", 4096);
    CompileOptions options = {&executor->target, &threaded, EMIT_BIN, .shape = loaded->tuned_shape};
    int r = compile_kernel(loaded->kernel, &options, diag, &artifact);
    if (r < 0 || !executor->runs_here)
        return r;
    loaded->plan = artifact.plan;
    JitObject *object = NULL;
    r = jit_load(artifact.code, artifact.code_bytes, artifact.plan.symbol, diag, &object);
    loaded->module = object;
    return r;
}

/* The scratch memory starts as NaNs, and then keeps what each run leaves, so code that trusts
 * either its first contents or an earlier run's gives wrong answers. */
static int cpu_launch(Loaded *loaded, const Run *run, Diag *diag) {
    Guarded *scratch = &loaded->scratch;
    size_t bytes = roundup(run->launch.scratch_bytes, 64);
    if (!scratch->open || scratch->bytes != bytes) {
        guarded_done(scratch);
        *scratch = guarded_new(bytes, true);
        memset(scratch->data, 0xff, bytes);
    }
    ((CpuEntry *)jit_address(loaded->module))(run->args, run->launch.grid, scratch->data,
                                              run->units);
    return guarded_is_intact(scratch) ? 0 : diag_fail(diag, -EFAULT, "it wrote before its scratch");
}

static void cpu_unload(Loaded *loaded) {
    jit_free(loaded->module);
    guarded_done(&loaded->scratch);
}

void loaded_done(Loaded *loaded) {
    if (loaded->executor->unload)
        loaded->executor->unload(loaded);
}

static Executor cpu_executor(const Target *target) {
    return (Executor){
        target->name,     *target,           target_runs_here(target), target == target_host(),
        .load = cpu_load, .run = cpu_launch, .unload = cpu_unload};
}

Executor executor_for_host(void) {
    return cpu_executor(target_host());
}

static Executor table[MAX_EXECUTORS];
static int n_executors;

static bool is_wanted(const char *name) {
    return fnmatch(getenv("TUNERD_EXECUTORS") ?: "*", name, FNM_EXTMATCH) == 0;
}

static void offer(Executor executor, int period) {
    executor.period = period;
    if (is_wanted(executor.name))
        table[n_executors++] = executor;
}

static void fill_table(void) {
    const char *named = getenv("TUNERD_EXECUTORS");
    if (named && (streq(named, "gpu") || streq(named, "amd-gpu"))) {
        offer(streq(named, "gpu") ? nvidia_device() : amd_device(), 0);
        return;
    }
    offer(interpreter, 0);
    int row = 0;
    for (; target_at(row)->family == FAMILY_CPU; row++)
        offer(cpu_executor(target_at(row)), 0);
    /* LLVM splits vectors that are too wide, so any host can run the code shapes of AVX-512. */
    Executor wide = executor_for_host();
    wide.name = wide.target.name = "host-512";
    wide.target.vector_bits = 512;
    wide.target.vector_registers = 32;
    if (target_host()->vector_bits < 512)
        offer(wide, 0);
    /* x86_models.c stands in for the instructions. */
    wide.name = wide.target.name = "host-512-dots";
    wide.target.features |= FEATURE_VNNI | FEATURE_BF16_DOT;
    if (!(target_host()->features & FEATURE_BF16_DOT))
        offer(wide, 0);
    each_index (i, EMULATED_GPU_COUNT)
        offer(nvidia_emulated(i), EMULATED_PERIOD);
    each_index (i, named ? AMD_EMULATED_COUNT : AMD_USUAL_COUNT)
        offer(amd_emulated(i), EMULATED_PERIOD);
    for (; target_at(row) && is_wanted("ptxas") && ptxas_is_installed(); row++)
        if (target_at(row)->family == FAMILY_NVIDIA)
            offer(nvidia_assembled(target_at(row)), PTXAS_PERIOD);
    cr_assert_gt(n_executors, 0, "TUNERD_EXECUTORS matches no executor");
}

const Executor *executor_at(int index) {
    if (n_executors == 0)
        fill_table();
    return index < n_executors ? &table[index] : NULL;
}

int64_t setting(const char *name, int64_t fallback) {
    const char *text = getenv(name);
    int64_t value = fallback;
    cr_assert(!text || parse_int64(text, &value), "%s is not a whole number", name);
    return value;
}

bool suite_is_thorough(void) {
    return getenv("TUNERD_EXECUTORS") || setting("TUNERD_TEST_SCALE", 1) > 1;
}

static void note_narrow_dot(IrOp *op, void *context) {
    *(bool *)context |= op->code == OP_DOT && elem_bytes(ir_operand(op, 0)->type.elem) <= 2;
}

bool executor_suits(const Executor *executor, const IrKernel *kernel) {
    bool suits =
        !(executor->target.features & FEATURE_VNNI) || streq(executor->name, target_host()->name);
    ir_walk(kernel->body, note_narrow_dot, &suits);
    return suits;
}

bool executor_has_turn(int index, uint64_t number) {
    int period = executor_at(index)->period;
    if (suite_is_thorough())
        period = period == PTXAS_PERIOD ? PTXAS_THOROUGH_PERIOD : 0;
    return period == 0 || (number + index) % period == 0;
}

/* The scenario's data, and after it that of the journal's two parameters. */
static Data *with_journal(Workload *w, const Scenario *scenario) {
    static const Param journal = {JOURNAL_PARAM, PARAM_TENSOR},
                       length = {JOURNAL_LENGTH_PARAM, PARAM_SCALAR};
    static int64_t words = JOURNAL_WORDS;
    int count = w->kernel->plan.params.count;
    Data *data =
        memcpy(arena_array(&w->arena, Data, count + 2), scenario->data, count * sizeof(Data));
    data[count] = (Data){&journal, .bytes = words * sizeof words,
                         .initial = arena_alloc(&w->arena, words * sizeof words)};
    data[count + 1] = (Data){&length, .bytes = sizeof words, .initial = (char *)&words};
    return data;
}

static const char *check_journal(Workload *w, Scenario *scenario, const Run *run, bool adopt, int r,
                                 Diag *diag) {
    const JournalMessages *messages = &w->kernel->plan.messages;
    CLEANUP(text_done) Text printed = {0};
    if (messages->count > 0) {
        const uint64_t *journal = run->args[w->kernel->plan.params.count];
        journal_render(messages, journal, &printed);
        r = r < 0 ? r : journal_check(messages, journal, run->launch.grid, diag);
    }
    if (r < 0 ? !streq(diag_message(diag), scenario->failure ?: "") : scenario->failure != NULL)
        return arena_strdup(&w->arena, r < 0 ? diag_message(diag) : "no assert failed");
    if (adopt && !scenario->printed)
        scenario->printed = arena_strdup(&w->arena, text_string(&printed));
    if (!streq(text_string(&printed), scenario->printed ?: ""))
        return arena_format(&w->arena, "it printed: %.2000s", text_string(&printed));
    return NULL;
}

/* With `adopt`, the outcome replaces the expected data. */
static const char *run_scenario(Loaded *loaded, Workload *w, Scenario *scenario, int units,
                                bool adopt) {
    CLEANUP(diag_done) Diag diag = {0};
    Run run = {.data = scenario->data, .units = MAX(units, w->least_units)};
    if (plan_resolve(&loaded->plan, &scenario->shape, run.units, &diag, &run.launch) < 0)
        return arena_strdup(&w->arena, diag_message(&diag));

    int own = w->kernel->plan.params.count, count = own;
    if (w->kernel->plan.messages.count > 0) {
        run.data = with_journal(w, scenario);
        count += 2;
    }
    Guarded *buffers = arena_array(&w->arena, Guarded, count);
    void **args = arena_array(&w->arena, void *, count);
    each_index (i, count) {
        const Data *data = &run.data[i];
        buffers[i] = guarded_new(data->bytes, units == 1);
        args[i] = memcpy(buffers[i].data, data->initial, data->bytes);
    }
    run.args = args;
    const char *fault =
        check_journal(w, scenario, &run, adopt, loaded->executor->run(loaded, &run, &diag), &diag);
    each_index (i, count) {
        const Data *data = &run.data[i];
        if (adopt && i < own)
            memcpy(data->expected, args[i], data->bytes);
        if (!fault && i < own && !scenario->failure)
            fault = data_compare(&w->arena, data, args[i]);
        if (!guarded_is_intact(&buffers[i]))
            fault = arena_format(&w->arena, "it wrote outside %s", data->param->name);
        guarded_done(&buffers[i]);
    }
    return fault;
}

static void describe_variant(const Loaded *loaded, const Bindings *schedule, Text *out) {
    static const char *const units[] = {"", " @tensorcore", " @tensorcore(sync)",
                                        " @tensorcore(wmma)"};
    const Executor *executor = loaded->executor;
    const IrHints *hints = &loaded->kernel->hints;
    text_puts(out, executor->name);
    if (executor_is_gpu(executor) && !streq(executor->name, executor->target.name))
        text_printf(out, " for %s", executor->target.name);
    if (executor_is_gpu(executor))
        text_printf(out, " @launch(%d)%s%s%s", hints->threads, units[hints->tensorcore],
                    hints->padstage ? " @padstage" : "", hints->dynshared ? " @dynshared" : "");
    text_puts(out, " {");
    if (schedule)
        bindings_print(schedule, out);
    text_puts(out, "}");
}

Verdict executor_check(const Executor *executor, Workload *w, const Bindings *schedule) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(loaded_done) Loaded loaded = {executor, w->kernel, .tuned_shape = &w->tuned_shape};
    CLEANUP(text_done) Text what = {0};
    describe_variant(&loaded, schedule, &what);
    bool on_gpu = executor_is_gpu(executor);
    int r = executor->load(executor, schedule, &diag, &loaded);
    if (r < 0)
        return (Verdict){arena_format(&w->arena, "%s: %s", what.data, diag_message(&diag)),
                         on_gpu && r == -ENOSPC};
    /* On a GPU, the units only size a grid of resident blocks. */
    bool is_resident =
        on_gpu && executor->runs_here && formula_mentions(loaded.plan.grid[0], PLAN_UNITS);
    int most_units = !on_gpu || is_resident || loaded.plan.cooperative ? 3 : 1;
    for (int units = 1; units <= most_units && executor->runs_here; units += 2) {
        vec_each (scenario, &w->scenarios) {
            const char *fault = on_gpu && scenario->needs_order
                                    ? NULL
                                    : run_scenario(&loaded, w, scenario, units, false);
            if (!fault)
                continue;
            text_puts(&what, " on {");
            bindings_print(&scenario->shape, &what);
            return (Verdict){
                arena_format(&w->arena, "%s} with %d units: %s", what.data, units, fault)};
        }
    }
    return (Verdict){0};
}

void expect_as_interpreted(Workload *w) {
    Loaded loaded = {&interpreter, w->kernel, w->kernel->plan};
    vec_each (scenario, &w->scenarios) {
        const char *fault = run_scenario(&loaded, w, scenario, 1, true);
        cr_assert_null(fault, "%s", fault);
    }
}
