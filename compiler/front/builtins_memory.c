/* builtins_memory.c: gathers, atomics and the grid barrier. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

enum { BARRIER_ELEMENTS = 2 };

static Value lower_gather(Lowering *l, const Call *call) {
    if (!elem_is_integer(call->args[1].elem))
        return builtin_refuse(l, call, 1, "integers");
    const View *table = call->args[0].view;
    view_expect_row(l, table, "the table of gather");
    /* Noted now, since a fault in a shape can keep a pending gather from ever being built. */
    if (!table->tile)
        l->attempt->footprint.read[table->tensor] = true;
    return value_gather(l, table, call->args[1]);
}

static IrAttributes atomic_attributes(Opcode code, int tensor) {
    if (code == OP_GATHER || code == OP_SCATTER)
        return (IrAttributes){.param = tensor,
                              .order = code == OP_GATHER ? ORDER_ACQUIRE : ORDER_RELEASE,
                              .scope = SCOPE_SYSTEM};
    return (IrAttributes){
        .param = tensor, .update = UPDATE_ADD, .order = ORDER_ACQ_REL, .scope = SCOPE_DEVICE};
}

/* One element of a tensor, once per block. The variant is the op. */
static Value lower_atomic(Lowering *l, const Call *call) {
    Opcode code = call->builtin->variant;
    const View *view = call->args[0].view;
    if (view->tile)
        return builtin_refuse(l, call, 0, "a tensor");
    if (code == OP_ATOMIC && view->elem == ELEM_BOOL)
        return builtin_refuse(l, call, 0, "a tensor of numbers");
    if (!elem_is_integer(call->args[1].elem))
        return builtin_refuse(l, call, 1, "an integer");
    for (int axis = 0; axis < view->rank - 1; axis++)
        if (!ir_is(view->axes[axis].length, OP_CONST))
            return builtin_refuse(l, call, 0, "of rank 1, or one row of a tensor");
    view_expect_row(l, view, arena_format(l->arena, "the tensor of %s", call->builtin->name));

    IrValue *values[2] = {ir_zero(&l->b, ir_scalar_type(view->elem))};
    for (int i = 2; i < call->expr->operands.count; i++)
        values[i - 2] = value_convert(l, call->args[i], view->elem).ir;
    IrValue *at = value_convert(l, call->args[1], ELEM_I64).ir;
    l->attempt->footprint.read[view->tensor] |= (op_info[code].traits & TRAIT_READS) != 0;
    l->attempt->footprint.written[view->tensor] |= (op_info[code].traits & TRAIT_WRITES) != 0;
    IrValue *old = view_access(l, view, code, values, at, atomic_attributes(code, view->tensor));
    return old ? value_ready(old) : (Value){VALUE_NONE};
}

/* What the extents do not show now, a launch checks. */
static void require_barrier_room(Lowering *l, const Param *tensor) {
    IrKernel *ir = l->b.kernel;
    const Formula *size = formula_int(ir->arena, 1);
    for (int axis = 0; axis < tensor->rank; axis++)
        size = formula_apply(ir->arena, FORMULA_MUL, size, tensor->extents[axis]);
    if (size->kind == FORMULA_INT) {
        if (size->value < BARRIER_ELEMENTS)
            lower_misfit(l, FAULT_SHAPE, (Evidence){size->value},
                         "the tensor of grid_barrier needs %d or more elements, not %" PRId64,
                         BARRIER_ELEMENTS, size->value);
        return;
    }
    const Formula *holds =
        formula_apply(ir->arena, FORMULA_GE, size, formula_int(ir->arena, BARRIER_ELEMENTS));
    vec_each (known, &ir->plan.assumptions)
        if (formula_equal(known->holds, holds))
            return;
    vec_push(ir->arena, &ir->plan.assumptions,
             {holds, arena_format(ir->arena, "grid_barrier's need for %d elements in %s",
                                  BARRIER_ELEMENTS, tensor->name)});
}

static bool is_whole_tensor(const View *view) {
    for (const ViewAxis *axis = view->axes; axis < view->axes + view->rank; axis++)
        if (!ir_is_zero(axis->origin) || axis->length != axis->extent)
            return false;
    return !view->tile;
}

static Value lower_grid_barrier(Lowering *l, const Call *call) {
    const View *view = call->args[0].view;
    if (!l->syntax->persistent)
        return lower_fail(l, "grid_barrier needs @persistent on the kernel");
    if (view->elem != ELEM_I32 || !is_whole_tensor(view))
        return builtin_refuse(l, call, 0, "a whole tensor of i32");
    require_barrier_room(l, &l->b.kernel->plan.params.items[view->tensor]);
    l->attempt->footprint.read[view->tensor] = l->attempt->footprint.written[view->tensor] = true;
    ir_grid_barrier(&l->b, view->tensor);
    return (Value){VALUE_NONE};
}

const Builtin memory_builtins[] = {
    {"gather", "ve", "table, indices", lower_gather},
    {"atomic_add", "vss", "t, i, v", lower_atomic, OP_ATOMIC, true},
    {"atomic_cas", "vsss", "t, i, expected, v", lower_atomic, OP_ATOMIC_CAS, true},
    {"load_acquire", "vs", "t, i", lower_atomic, OP_GATHER, true},
    {"store_release", "vss", "t, i, v", lower_atomic, OP_SCATTER, true},
    {"grid_barrier", "v", "bar", lower_grid_barrier, 0, true},
    {0},
};
