#include "compiler/cpu/work.h"

#include <sys/param.h>

enum {
    PIECES_PER_THREAD = 8, /* so that the last one to end does not end much later */
    LEAST_PART_EXTENT = 32,
};

/* A part may compute again what the others do, and may read what it then writes. Its stored tiles
 * and its scalars must not come from the output, which the others are changing. */
static bool suits_parts(const Gen *g, const IrOp *op, const IrOp *store) {
    if (op == store || op == g->fusion.products[store->id] || op->code == OP_RETURN)
        return true;
    if (op->code == OP_LOAD)
        return op->attr.param != store->attr.param || g->fusion.deferred[ir_result(op)->id];
    return ir_has(op, TRAIT_PURE) && op->code != OP_DOT && !op->regions[0];
}

int work_most_parts(const Gen *g) {
    const IrOp *store = NULL;
    vec_each (op, &g->kernel->body->ops)
        if ((*op)->code == OP_STORE && g->fusion.products[(*op)->id])
            store = *op;
    if (!store || g->kernel->plan.cooperative)
        return 1;
    vec_each (op, &g->kernel->body->ops)
        if (!suits_parts(g, *op, store))
            return 1;
    const int64_t *extents = ir_result(g->fusion.products[store->id])->type.extents;
    return (int)MAX(MAX(extents[0], extents[1]) / LEAST_PART_EXTENT, 1);
}

LLVMValueRef work_parts(Gen *g, LLVMValueRef blocks, LLVMValueRef threads) {
    Emitter *e = g->e;
    LLVMValueRef one = emit_i64(e, 1);
    LLVMValueRef wanted = gen_divide_up(g, emit_mul(e, threads, emit_i64(e, PIECES_PER_THREAD)),
                                        emit_max(e, blocks, one));
    return emit_choose(e, emit_compare(e, LLVMIntSGT, threads, one),
                       emit_min(e, wanted, emit_i64(e, work_most_parts(g))), one);
}
