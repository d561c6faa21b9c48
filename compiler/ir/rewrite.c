#include "compiler/ir/rewrite.h"

#include "compiler/ir/simplify.h"

typedef struct Rewriter {
    IrRewrite how;
    IrBuilder builder;
    IrValue **replacements; /* by the id of an old value */
} Rewriter;

static void rewrite_block(Rewriter *rewriter, IrBlock *block) {
    const IrRewrite *how = &rewriter->how;
    IrBuilder *b = &rewriter->builder;
    IrBlock old = *block, *outer = ir_enter(b, block);
    block->ops = (__typeof__(block->ops)){0};
    vec_each (it, &old.ops) {
        IrOp *op = *it;
        b->pos = op->pos;
        vec_each (operand, &op->operands)
            if (rewriter->replacements[(*operand)->id])
                *operand = rewriter->replacements[(*operand)->id];
        if (how->before && !how->before(b, op, how->context))
            continue;
        for (int i = 0; i < 2 && op->regions[i] && !ir_has(op, TRAIT_PURE); i++)
            rewrite_block(rewriter, op->regions[i]);
        vec_push(b->kernel->arena, &block->ops, op);
        if (how->after && op->results.count == 1)
            rewriter->replacements[ir_result(op)->id] = how->after(b, op, how->context);
    }
    ir_enter(b, outer);
}

void ir_rewrite(IrKernel *kernel, IrRewrite rewrite) {
    Rewriter rewriter = {rewrite, ir_builder(kernel),
                         arena_array(kernel->arena, IrValue *, kernel->n_values)};
    rewrite_block(&rewriter, kernel->body);
}

/* The simplifier builds a new body, and only reads the old one. */
IrKernel *ir_copy(const IrKernel *kernel) {
    IrKernel *copy = arena_copy(kernel->arena, kernel, sizeof *kernel);
    copy->plan.params = (Params){0};
    vec_each (param, &kernel->plan.params)
        vec_push(kernel->arena, &copy->plan.params, *param);
    ir_simplify(copy);
    return copy;
}
