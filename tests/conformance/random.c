/* Random kernels give the same results on the interpreter and on every other executor.
 *
 *     TUNERD_RANDOM_KERNELS=500 TUNERD_RANDOM_SEED=1000 build/tests/test-conformance
 *
 * tries the seeds 1000 to 1499 on all executors. By default a few dozen are tried, each on one
 * executor, and TUNERD_TEST_SCALE multiplies their number. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/rng.h"
#include "compiler/ir/verify.h"
#include "compiler/target/schedule.h"
#include "tests/conformance/executor.h"
#include "tests/conformance/generator.h"

static const int fatal_signals[] = {SIGSEGV, SIGABRT, SIGILL, SIGFPE};
static struct sigaction earlier_actions[NSIG];
static const char *volatile current_kernel = "";

/* Prints the kernel, and leaves the signal to whoever had it, such as a sanitizer. */
static void on_crash(int number) {
    sigaction(number, &earlier_actions[number], NULL);
    if (write(STDERR_FILENO, current_kernel, strlen(current_kernel)) < 0)
        _exit(EXIT_FAILURE);
}

static Bindings random_schedule(Workload *w, const Target *target, uint64_t seed) {
    Rng rng = {~seed};
    Bindings schedule = {0};
    Choices knobs = schedule_knobs(&w->arena, w->kernel, target);
    vec_each (knob, &knobs) {
        int pick = rng_below(&rng, 3) == 0 ? 0 : (int)rng_below(&rng, knob->values.count);
        bindings_set(&schedule, &w->arena, knob->name, knob->values.items[pick]);
    }
    return schedule;
}

/* Rounding to f16 changes no factor of a generated dot. */
static IrHints random_hints(uint64_t seed) {
    static const int sizes[] = {32, 64, 96, 128, 128, 256, 256, 512, 1024};
    static const MatrixUnits units[] = {MATRIX_OFF, MATRIX_BEST, MATRIX_SYNC, MATRIX_WMMA};
    Rng rng = {seed * 31};
    IrHints hints = {.threads = sizes[rng_below(&rng, COUNT_OF(sizes))]};
    hints.tensorcore = units[rng_below(&rng, COUNT_OF(units))];
    hints.padstage = rng_below(&rng, 4) == 0;
    hints.dynshared = rng_below(&rng, 4) != 0;
    return hints;
}

typedef struct Tally {
    int on_gpus, left_out;
} Tally;

/* A fault on a GPU ends the test, since its driver may refuse all further work. */
static bool check_executor(const Executor *executor, Workload *w, int64_t seed, Tally *tally) {
    Bindings schedule = random_schedule(w, &executor->target, seed);
    if (executor_is_gpu(executor)) {
        w->kernel->hints = random_hints(seed + executor->target.capability * 1000003LL);
        tally->on_gpus++;
    }
    Verdict verdict = executor_check(executor, w, &schedule);
    tally->left_out += verdict.no_room;
    if (verdict.no_room)
        cr_log_info("seed %" PRId64 " left out: %s", seed, verdict.fault);
    if (!verdict.fault || verdict.no_room)
        return true;
    fputs(current_kernel, stderr);
    cr_expect_fail("TUNERD_RANDOM_SEED=%" PRId64 ": %s", seed, verdict.fault);
    cr_assert_not(executor_is_gpu(executor), "later seeds were not tried");
    return false;
}

static void check_seed(int64_t seed, bool everywhere, Tally *tally) {
    CLEANUP(workload_done) Workload w = {0};
    generate_workload(&w, seed);
    current_kernel = arena_format(&w.arena, "// seed %" PRId64 "\n%s\n", seed, w.source);
    expect_as_interpreted(&w);
    VEC(const Executor *) able = {0};
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (executor->runs_here && executor->target.name)
            vec_push(&w.arena, &able, executor);
        else if (executor_is_gpu(executor) && executor_has_turn(i, seed))
            check_executor(executor, &w, seed, tally);
    }
    each_index (i, able.count) {
        if ((everywhere || (uint64_t)i == (uint64_t)seed % able.count) &&
            !check_executor(able.items[i], &w, seed, tally))
            break;
    }
    current_kernel = "";
}

/* The seeds are split between two tests, which can run side by side. */
static void check_half(int half) {
    each_index (i, (int64_t)COUNT_OF(fatal_signals))
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_crash},
                  &earlier_actions[fatal_signals[i]]);
    int64_t asked = setting("TUNERD_RANDOM_KERNELS", 0), first = setting("TUNERD_RANDOM_SEED", 1);
    int64_t count = asked > 0 ? asked : 54 * setting("TUNERD_TEST_SCALE", 1);
    Tally tally = {0};
    for (int64_t i = half; i < count; i += 2)
        check_seed(first + i, asked > 0, &tally);
    cr_log_info("%d of %d variants for GPUs did not fit", tally.left_out, tally.on_gpus);
    cr_expect_leq(tally.left_out, 2 + tally.on_gpus / 10, "%d of %d variants for GPUs did not fit",
                  tally.left_out, tally.on_gpus);
}

Test(random, kernels_agree_with_the_interpreter_first_half) {
    check_half(0);
}

Test(random, kernels_agree_with_the_interpreter_second_half) {
    check_half(1);
}

/* A miscompile is planted by changing one op of the IR after the interpreter has run it. */
typedef struct Plant {
    bool (*suits)(const IrOp *op);
    void (*apply)(IrKernel *kernel, IrOp *op);
} Plant;

/* Adds to an i64 operand, with an op that goes just before its user. NULL adds 1. */
static void increase_operand(IrKernel *kernel, IrOp *op, int operand, IrValue *amount) {
    IrBuilder b = ir_builder(kernel);
    ir_enter(&b, op->block);
    int at = 0;
    while (op->block->ops.items[at] != op)
        at++;
    int n_later = op->block->ops.count - at;
    IrOp **later = arena_copy(kernel->arena, op->block->ops.items + at, n_later * sizeof(IrOp *));
    op->block->ops.count = at;
    op->operands.items[operand] =
        ir_binary(&b, OP_ADD, ir_operand(op, operand), amount ? amount : ir_index(&b, 1));
    each_index (i, n_later)
        vec_push(kernel->arena, &op->block->ops, later[i]);
}

static bool is_tile_sum(const IrOp *op) {
    return op->code == OP_ADD && ir_result(op)->type.rank > 0;
}

static void subtract_instead(IrKernel *kernel, IrOp *op) {
    (void)kernel;
    op->code = OP_SUB;
}

static bool moves_a_tile(const IrOp *op) {
    return ir_has(op, TRAIT_WINDOW) && ir_part_type(op)->rank > 0;
}

static void shift_origin(IrKernel *kernel, IrOp *op) {
    increase_operand(kernel, op, op_info[op->code].n_leading, NULL);
}

static bool is_counted_loop(const IrOp *op) {
    return op->code == OP_FOR;
}

static void drop_first_trip(IrKernel *kernel, IrOp *op) {
    increase_operand(kernel, op, 0, ir_operand(op, 2));
}

typedef struct Draw {
    const Plant *plant;
    Rng rng;
    int seen;
    IrOp *chosen;
} Draw;

static void offer(IrOp *op, void *context) {
    Draw *draw = context;
    if (draw->plant->suits(op) && rng_below(&draw->rng, ++draw->seen) == 0)
        draw->chosen = op;
}

/* A change can be harmless, in a branch that is never taken, say, so most must show, not all. */
static void check_plant(Plant plant) {
    int wanted = 20 * (int)setting("TUNERD_TEST_SCALE", 1), planted = 0, caught = 0;
    for (uint64_t seed = 1; planted < wanted; seed++) {
        CLEANUP(workload_done) Workload w = {0};
        CLEANUP(diag_done) Diag diag = {0};
        generate_workload(&w, seed);
        Draw draw = {&plant, {seed}};
        ir_walk(w.kernel->body, offer, &draw);
        if (!draw.chosen)
            continue;
        expect_as_interpreted(&w);
        plant.apply(w.kernel, draw.chosen);
        cr_assert_eq(ir_verify(w.kernel, &diag), 0, "%s", diag_message(&diag));
        Executor host = executor_for_host();
        const char *fault = executor_check(&host, &w, NULL).fault;
        cr_assert(!fault || strstr(fault, ", not ") || strstr(fault, "it printed"),
                  "it failed in another way: %s", fault);
        planted++;
        caught += fault != NULL;
    }
    cr_log_info("caught %d of %d", caught, planted);
    cr_assert_gt(2 * caught, planted, "only %d of %d were caught", caught, planted);
}

Test(planted, wrong_op_is_caught) {
    check_plant((Plant){is_tile_sum, subtract_instead});
}

Test(planted, shifted_origin_is_caught) {
    check_plant((Plant){moves_a_tile, shift_origin});
}

Test(planted, dropped_trip_is_caught) {
    check_plant((Plant){is_counted_loop, drop_first_trip});
}
