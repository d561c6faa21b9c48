/* reports.c: printing, and the checks of what a kernel asserts and promises. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "compiler/interp/machine.h"
#include "compiler/ir/evaluate.h"

static uint64_t block_number(const Machine *m) {
    const int64_t *id = m->block_id, *grid = m->run->grid;
    return id[0] + (uint64_t)grid[0] * (id[1] + (uint64_t)grid[1] * id[2]);
}

static void write_word(uint64_t *journal, uint64_t word) {
    uint64_t at = JOURNAL_RECORDS + journal[JOURNAL_CLAIMED]++;
    if (at < JOURNAL_WORDS)
        journal[at] = word;
}

void run_print(Machine *m, const IrOp *op) {
    uint64_t *journal = m->run->journal;
    if (!journal)
        return;
    write_word(journal, op->attr.entry + 1);
    write_word(journal, block_number(m));
    vec_each (operand, &op->operands)
        for (int64_t i = 0; i < ir_elements(&(*operand)->type); i++)
            write_word(journal, scalar_load(data_of(m, *operand), i, (*operand)->type.elem).u);
}

void run_assert(Machine *m, const IrOp *op) {
    const JournalMessages *messages = &m->kernel->plan.messages;
    uint64_t head[JOURNAL_RECORDS] = {[JOURNAL_FAILURE] =
                                          ~(block_number(m) * messages->count + op->attr.entry)};
    if (!*data_of(m, ir_operand(op, 0)))
        m->fault = journal_check(messages, head, m->run->grid, m->diag);
}

static void fail(Machine *m, const IrOp *op, const char *what, const char *why) {
    if (!m->fault)
        m->fault = diag_fail(
            m->diag, -EDOM,
            "%s is broken on line %d in block (%" PRId64 ", %" PRId64 ", %" PRId64 "): %s", what,
            op->pos.line, m->block_id[0], m->block_id[1], m->block_id[2], why);
}

void report_outside(Machine *m, const IrOp *op) {
    if (!m->kernel->hints.unchecked)
        return;
    CLEANUP(text_done) Text why = {0};
    text_printf(&why, "an access reaches outside its part of tensor %s",
                m->kernel->plan.params.items[op->attr.param].name);
    fail(m, op, "the promise of @unchecked", why.data);
}

/* The first element of the box that element `i` lies in. */
static int64_t box_corner(const IrOp *op, int64_t i) {
    const IrType *type = &ir_result(op)->type;
    int64_t corner = i, stride = 1;
    for (int axis = type->rank - 1; axis >= 0; stride *= type->extents[axis--])
        corner -= i / stride % type->extents[axis] % op->attr.axes[axis] * stride;
    return corner;
}

static bool is_kept(Promise promise, ElemType elem, Scalar x, Scalar bound) {
    Scalar pair[] = {x, bound}, swapped[] = {bound, x};
    if (promise == PROMISE_SAME)
        return x.u == bound.u || ir_evaluate(OP_EQ, elem, ELEM_BOOL, pair).u;
    if (promise == PROMISE_MULTIPLE_OF)
        return bound.u == 0 ? x.u == 0 : ir_evaluate(OP_REM, elem, elem, pair).u == 0;
    return ir_evaluate(OP_LE, elem, ELEM_BOOL, promise == PROMISE_AT_MOST ? pair : swapped).u;
}

static void report_broken(Machine *m, const IrOp *op, Scalar x, Scalar bound) {
    ElemType elem = ir_result(op)->type.elem;
    CLEANUP(text_done) Text what = {0};
    CLEANUP(text_done) Text why = {0};
    text_printf(&what, "the promise assume(%s = ", promise_names[op->attr.promise]);
    if (op->attr.promise == PROMISE_SAME) {
        for (int axis = 0; axis < ir_result(op)->type.rank; axis++)
            text_printf(&what, "%s%d", axis ? ", " : "[", op->attr.axes[axis]);
        text_puts(&what, "]");
        text_puts(&why, "one group holds both ");
        scalar_print(bound, elem, &why);
        text_puts(&why, " and ");
    } else {
        scalar_print(bound, elem, &what);
        text_puts(&why, "the value is ");
    }
    text_puts(&what, ")");
    scalar_print(x, elem, &why);
    fail(m, op, what.data, why.data);
}

void run_assume(Machine *m, const IrOp *op) {
    const IrValue *result = ir_result(op);
    const char *values = data_of(m, ir_operand(op, 0)), *bounds = data_of(m, ir_operand(op, 1));
    ElemType elem = result->type.elem;
    memcpy(data_of(m, result), values, value_bytes(result));
    for (int64_t i = 0, count = ir_elements(&result->type); i < count && !m->fault; i++) {
        Scalar x = scalar_load(values, i, elem);
        Scalar bound =
            scalar_load(bounds, op->attr.promise == PROMISE_SAME ? box_corner(op, i) : i, elem);
        if (!is_kept(op->attr.promise, elem, x, bound))
            report_broken(m, op, x, bound);
    }
}
