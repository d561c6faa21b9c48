#include "compiler/ir/reuse.h"

enum { ALONG_X = 1, ALONG_Y = 2 };

typedef struct Dependence {
    uint8_t *axes;                      /* by value: the block's indices that it follows */
    bool loaded[ALONG_X + ALONG_Y + 1]; /* by those of a load in a loop */
} Dependence;

static void follow(IrOp *op, void *context) {
    Dependence *d = context;
    uint8_t axes = op->code == OP_BLOCK_ID ? 1 << op->attr.axis & (ALONG_X | ALONG_Y) : 0;
    vec_each (operand, &op->operands)
        axes |= d->axes[(*operand)->id];
    vec_each (result, &op->results)
        d->axes[(*result)->id] = axes;
    if (op->code == OP_FOR)
        d->axes[op->regions[0]->args.items[0]->id] = d->axes[ir_operand(op, 0)->id];
    d->loaded[axes] |= op->code == OP_LOAD && ir_enclosing_loop(op->block);
}

bool reuse_is_two_way(const IrKernel *kernel) {
    CLEANUP(arena_done) Arena arena = {0};
    Dependence d = {arena_array(&arena, uint8_t, kernel->n_values)};
    ir_walk(kernel->body, follow, &d);
    return d.loaded[ALONG_X] && d.loaded[ALONG_Y];
}
