#include "tests/conformance/suite.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "compiler/target/schedule.h"
#include "tests/conformance/executor.h"

typedef struct Census {
    bool seen[OP_COUNT][ELEM_COUNT];
    bool updates[UPDATE_EXCHANGE + 1];
} Census;

static Case *cases;
/* While this is set, conform() counts a kernel's ops and runs nothing. */
static Census *census;

void case_list(Case *entry) {
    entry->next = cases;
    cases = entry;
}

bool op_takes(Opcode code, ElemType elem) {
    unsigned kind = elem == ELEM_BOOL     ? TRAIT_ON_BOOL
                    : elem_is_float(elem) ? TRAIT_ON_FLOAT
                                          : TRAIT_ON_INT;
    return (op_info[code].traits & kind) != 0;
}

const char *for_each_type(Text *out, const char *pattern) {
    each_index (elem, ELEM_COUNT) {
        for (const char *c = pattern; *c; c++) {
            if (*c == '$')
                text_puts(out, elem_name(elem));
            else
                text_append(out, c, 1);
        }
    }
    return text_string(out);
}

static void count_op(IrOp *op, void *context) {
    Census *counts = context;
    ElemType elem = ELEM_BOOL;
    if (ir_has(op, TRAIT_ELEMENTWISE))
        elem = ir_operand(op, op->operands.count - 1)->type.elem;
    else if (ir_has(op, TRAIT_WINDOW))
        elem = ir_part_type(op)->elem;
    else if (op->operands.count > 0)
        elem = ir_operand(op, 0)->type.elem;
    else if (op->results.count > 0)
        elem = ir_result(op)->type.elem;
    counts->seen[op->code][elem] = true;
    if (op->code == OP_ATOMIC)
        counts->updates[op->attr.update] = true;
}

/* Gives false if the variant does not fit a GPU, which --verbose shows. A fault on a GPU ends the
 * test, since its driver may refuse all further work. */
static bool check(const Executor *executor, Workload *w, const Bindings *schedule) {
    Verdict verdict = executor_check(executor, w, schedule);
    if (verdict.no_room)
        cr_log_info("left out: %s", verdict.fault);
    else if (executor_is_gpu(executor))
        cr_assert_null(verdict.fault, "%s\n%s", verdict.fault, w->source);
    else
        cr_expect_null(verdict.fault, "%s\n%s", verdict.fault, w->source);
    return !verdict.no_room;
}

static bool check_under(const Executor *executor, Workload *w, IrHints hints) {
    IrHints own = w->kernel->hints;
    w->kernel->hints = hints;
    bool fits = check(executor, w, NULL);
    w->kernel->hints = own;
    return fits;
}

/* A case that is too large for a GPU as it stands gets the most threads and shared memory. */
static void check_launches(const Executor *executor, Workload *w) {
    static const int sizes[] = {32, 96, 1024};
    bool fits = check(executor, w, NULL), thorough = suite_is_thorough() && executor->runs_here;
    IrHints hints = w->kernel->hints;
    hints.dynshared = true;
    for (size_t i = 0; executor_is_gpu(executor) && i < COUNT_OF(sizes); i++) {
        hints.threads = sizes[i];
        if (thorough || (!fits && sizes[i] == 1024))
            fits |= check_under(executor, w, hints);
    }
    cr_expect(fits, "no launch of this fits %s:\n%s", executor->target.name, w->source);
}

/* Unless the suite is thorough, a workload gets a few of the other values, which `number` picks. */
static void check_schedules(const Executor *executor, Workload *w, uint64_t number) {
    Choices knobs = schedule_knobs(&w->arena, w->kernel, &executor->target);
    VEC(Bindings) all = {0};
    vec_each (knob, &knobs) {
        for (int value = 1; value < knob->values.count; value++) {
            vec_push(&w->arena, &all, {0});
            bindings_set(&all.items[all.count - 1], &w->arena, knob->name,
                         knob->values.items[value]);
        }
    }
    int wanted =
        suite_is_thorough() ? all.count : MIN(executor_is_gpu(executor) ? 1 : 3, all.count);
    for (int i = 0; i < wanted; i++)
        check(executor, w, &all.items[(number + i * all.count / wanted) % all.count]);
}

enum { ON_CPUS = 1, ON_GPUS = 2, EVERY_SCHEDULE = 4, IN_TURNS = 8 };

/* Whether it is a CPU target, and not the one whose turn it is. */
static bool sits_out(int index, const IrKernel *kernel, uint64_t number) {
    int count = 0, place = -1;
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (executor->target.name && !executor_is_gpu(executor) &&
            executor_suits(executor, kernel)) {
            place = i == index ? count : place;
            count++;
        }
    }
    return place >= 0 && (uint64_t)place != number % count;
}

static void check_executors(Workload *w, unsigned how) {
    cr_assert_gt(w->scenarios.count, 0);
    if (census) {
        ir_walk(w->kernel->body, count_op, census);
        return;
    }
    uint64_t number;
    memcpy(&number, hash_bytes(w->source, strlen(w->source)).hex, sizeof number);
    for (int i = 0; executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (!executor_has_turn(i, number) || !executor_suits(executor, w->kernel) ||
            !(how & (executor_is_gpu(executor) ? ON_GPUS : ON_CPUS)))
            continue;
        bool takes_turns = how & IN_TURNS || !executor->tuned;
        if (takes_turns && !suite_is_thorough() && sits_out(i, w->kernel, number >> 16))
            continue;
        check_launches(executor, w);
        if (how & EVERY_SCHEDULE && executor->tuned)
            check_schedules(executor, w, number >> 32);
    }
}

void conform(Workload *w) {
    check_executors(w, ON_CPUS | ON_GPUS);
}

void conform_under_every_schedule(Workload *w) {
    check_executors(w, ON_CPUS | ON_GPUS | EVERY_SCHEDULE);
}

void conform_in_turns(Workload *w) {
    check_executors(w, ON_CPUS | ON_GPUS | IN_TURNS);
}

void conform_as_interpreted(Workload *w) {
    if (!census)
        expect_as_interpreted(w);
    conform_in_turns(w);
}

void conform_on_type(Workload *w, ElemType elem) {
    (elem > ELEM_F64 ? conform_in_turns : conform)(w);
}

void conform_on_cpus(Workload *w) {
    check_executors(w, ON_CPUS);
}

void conform_on_gpus(Workload *w) {
    if (census)
        return;
    expect_as_interpreted(w);
    check_executors(w, ON_GPUS | EVERY_SCHEDULE);
}

/* Whether an op exists for elements of a type. Those that have no elements of their own, such as
 * loops, exist for none. */
static bool is_typed(Opcode code, ElemType elem) {
    if (op_info[code].traits & TRAIT_SPECIAL && code != OP_ROUND_TO)
        return false;
    if (op_info[code].traits & TRAIT_ELEMENTWISE)
        return op_takes(code, elem);
    if (code == OP_DOT)
        return elem != ELEM_BOOL;
    if (code == OP_CONST || code == OP_PARAM)
        return true;
    return op_info[code].traits & (TRAIT_WINDOW | TRAIT_INDEXED) ||
           (op_info[code].traits & TRAIT_PURE && op_info[code].n_leading > 0);
}

Test(suite, leaves_out_no_op_and_no_type) {
    static Census counts;
    census = &counts;
    for (const Case *entry = cases; entry; entry = entry->next) {
        CLEANUP(workload_done) Workload w = {0};
        entry->describe(&w);
    }
    each_index (code, OP_COUNT) {
        bool seen = false;
        each_index (elem, ELEM_COUNT) {
            seen |= counts.seen[code][elem];
            cr_expect(counts.seen[code][elem] || !is_typed(code, elem), "no case has `%s` on %s",
                      op_info[code].name, elem_name(elem));
        }
        cr_expect(seen, "no case has `%s`", op_info[code].name);
    }
    each_index (update, (int64_t)COUNT_OF(counts.updates))
        cr_expect(counts.updates[update], "no case has atomic update %d", (int)update);
}
