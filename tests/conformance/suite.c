#include "tests/conformance/suite.h"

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

static void check(const Executor *executor, Workload *w, const Bindings *schedule) {
    const char *fault = executor_check(executor, w, schedule);
    cr_expect_null(fault, "%s\n%s", fault, w->source);
}

void conform(Workload *w) {
    cr_assert_gt(w->scenarios.count, 0);
    if (census)
        ir_walk(w->kernel->body, count_op, census);
    for (int i = 0; !census && executor_at(i); i++)
        check(executor_at(i), w, NULL);
}

void conform_under_every_schedule(Workload *w) {
    conform(w);
    for (int i = 0; !census && executor_at(i); i++) {
        const Executor *executor = executor_at(i);
        if (!executor->tuned)
            continue;
        Choices knobs = schedule_knobs(&w->arena, w->kernel, &executor->target);
        vec_each (knob, &knobs) {
            for (int value = 1; value < knob->values.count; value++) {
                Bindings schedule = {0};
                bindings_set(&schedule, &w->arena, knob->name, knob->values.items[value]);
                check(executor, w, &schedule);
            }
        }
    }
}

/* Whether an op exists for elements of a type. Those that have no elements of their own, such as
 * loops, exist for none. */
static bool is_typed(Opcode code, ElemType elem) {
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
