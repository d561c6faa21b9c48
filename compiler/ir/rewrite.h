/* rewrite.h: changes a kernel in place, op by op, in program order.
 * The regions of reductions and scans are left as they are. ir_simplify() tidies up afterwards. */
#pragma once
#include "compiler/ir/build.h"

typedef struct IrRewrite {
    /* May change the op's operands. What it builds comes before the op. Giving false drops the op,
     * which must have no results. May be NULL. */
    bool (*before)(IrBuilder *b, IrOp *op, void *context);
    /* For an op with one result: gives what stands for that from now on, or NULL. May be NULL. */
    IrValue *(*after)(IrBuilder *b, IrOp *op, void *context);
    void *context;
} IrRewrite;

void ir_rewrite(IrKernel *kernel, IrRewrite rewrite);
/* A simplified copy in the same arena, whose body and parameters are its own. */
IrKernel *ir_copy(const IrKernel *kernel);
