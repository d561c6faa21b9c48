#include "compiler/ir/axes.h"

static int next_long_axis(const IrType *type, int after) {
    for (int axis = after + 1; axis < type->rank; axis++)
        if (type->extents[axis] != 1)
            return axis;
    return -1;
}

bool axes_is_view(const IrOp *op) {
    if (op->code != OP_BROADCAST && op->code != OP_PERMUTE && op->code != OP_RESHAPE)
        return false;
    const IrType *from = &ir_operand(op, 0)->type, *to = &ir_result(op)->type;
    if (from->rank == 0 || to->rank == 0)
        return false;
    if (op->code != OP_RESHAPE)
        return true;
    int i = next_long_axis(from, -1), j = next_long_axis(to, -1);
    for (; i >= 0 && j >= 0; i = next_long_axis(from, i), j = next_long_axis(to, j))
        if (from->extents[i] != to->extents[j])
            return false;
    return true;
}

int axes_source(const IrOp *view, int axis) {
    const IrType *from = &ir_operand(view, 0)->type, *to = &ir_result(view)->type;
    if (view->code == OP_PERMUTE)
        return view->attr.axes[axis];
    if (view->code == OP_BROADCAST)
        return from->extents[axis] == 1 ? -1 : axis;
    if (to->extents[axis] == 1)
        return -1;
    int source = -1;
    for (int at = 0; at <= axis; at++)
        if (to->extents[at] != 1)
            source = next_long_axis(from, source);
    return source;
}

int axes_innermost(const IrType *type) {
    for (int axis = type->rank - 1; axis >= 0; axis--)
        if (type->extents[axis] != 1)
            return axis;
    return type->rank - 1;
}
