/* order.c: a gather by iota() reads its table where it is written, but cannot be built until its
 * shape is known, perhaps after a store. Its ops are then dated back: each op has a date, which is
 * its own number unless it was built for an earlier moment, and blocks are sorted by date. */
#include <stdlib.h>

#include "compiler/front/lower.h"

/* A builder's table takes as much memory as this many ops. */
enum { WORK_OF_A_BUILDER = 16 };

Moment order_now(const Lowering *l) {
    return (Moment){l->b.block, l->b.kernel->n_ops};
}

/* An op's own date is odd, so that a moment lies between two ops. */
static void date_new_ops(Lowering *l) {
    while (l->dates.count < l->b.kernel->n_ops) {
        int date = 2 * l->dates.count + 1;
        vec_push(l->arena, &l->dates, date);
    }
}

/* A new builder, since the present one would reuse values from after the moment. */
IrBuilder order_rewind(Lowering *l, Moment moment) {
    IrBuilder present = l->b;
    lower_spend(l, WORK_OF_A_BUILDER);
    date_new_ops(l);
    l->b = ir_builder(present.kernel);
    ir_enter(&l->b, moment.block);
    return present;
}

void order_resume(Lowering *l, Moment moment, IrBuilder present) {
    while (l->dates.count < l->b.kernel->n_ops)
        vec_push(l->arena, &l->dates, 2 * moment.n_ops);
    l->b = present;
}

static int compare_dates(const void *left, const void *right, void *context) {
    const IrOp *a = *(IrOp *const *)left, *b = *(IrOp *const *)right;
    const int *dates = context;
    return dates[a->id] != dates[b->id] ? dates[a->id] - dates[b->id] : a->id - b->id;
}

static void sort_block(IrBlock *block, int *dates) {
    if (block && block->ops.count > 1)
        qsort_r(block->ops.items, block->ops.count, sizeof(IrOp *), compare_dates, dates);
}

static void sort_regions(IrOp *op, void *dates) {
    for (size_t i = 0; i < COUNT_OF(op->regions); i++)
        sort_block(op->regions[i], dates);
}

void order_settle(Lowering *l) {
    if (l->dates.count == 0)
        return;
    date_new_ops(l);
    sort_block(l->b.kernel->body, l->dates.items);
    ir_walk(l->b.kernel->body, sort_regions, l->dates.items);
}
