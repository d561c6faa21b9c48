/* builtins_memory.c: loads and stores with options, gathers, scatters, atomics and the grid
 * barrier. */
#include <inttypes.h>

#include "compiler/front/builtins.h"

enum { BARRIER_ELEMENTS = 2 };

/* What a call reads or writes, and with what. */
typedef struct Access {
    const Call *call;
    const View *view;
    Opcode code;
    int first_value; /* the argument where its values start: 2 if it has indices */
    int axis;        /* that the indices run along; -1 for a row's, or with no indices */
    Value values[2]; /* the op's leading operands */
    Value mask;
} Access;

static void note_misfit_axis(Lowering *l, const Call *call, int axis, int64_t extent) {
    lower_misfit(l, FAULT_SHAPE, (Evidence){extent, 1},
                 "the table of %s must be [n] or [1, n], but its axis %d has %" PRId64
                 " elements; 'axis = 0' takes whole rows",
                 call->builtin->name, axis, extent);
}

/* With no `axis`, a table of one row has its elements picked, and any other its rows, by a vector
 * of indices. False if this run cannot tell. */
static bool choose_axis(Lowering *l, Access *access) {
    const Call *call = access->call;
    const View *view = access->view;
    const Option *given = &call->options[OPTION_AXIS];
    if (given->expr) {
        int axis = builtin_axis(l, given->expr, given->value, view->rank);
        access->axis = view->rank > 1 ? axis : -1;
        return true;
    }
    bool has_vector = value_type(call->args[1]).rank == 1;
    for (int axis = 0; axis < view->rank - 1 && access->axis < 0; axis++) {
        int64_t extent = view_extent(l, view, axis);
        if (extent == EXTENT_OPEN && has_vector)
            return false;
        if (extents_clash(extent, 1) && has_vector)
            access->axis = 0;
        else if (extents_clash(extent, 1))
            note_misfit_axis(l, call, axis, extent);
    }
    l->attempt->footprint.guessed_axis |= access->axis == 0 && l->attempt->follows_launch;
    return true;
}

/* False after a fault. */
static bool check_indices(Lowering *l, Access *access) {
    const Call *call = access->call;
    const View *view = access->view;
    bool is_once = call->builtin->has_effects && !value_is_tile(call->args[1]) &&
                   !call->options[OPTION_AXIS].expr;
    const char *wanted = view->is_element ? "a tensor or a slice, since indices follow it" : NULL;
    for (int axis = 0; is_once && axis < view->rank - 1; axis++)
        if (!ir_is(view->axes[axis].length, OP_CONST))
            wanted = "of rank 1, or one row of a tensor";
    if (wanted)
        builtin_refuse(l, call, 0, wanted);
    else if (!elem_is_integer(call->args[1].elem))
        builtin_refuse(l, call, 1, value_is_tile(call->args[1]) ? "integers" : "an integer");
    else if (choose_axis(l, access)) {
        int rank = view->rank - 1 + value_type(call->args[1]).rank;
        if (access->axis < 0 || rank <= MAX_RANK)
            return true;
        lower_fail(l, "%s would pick a tile of rank %d, but the limit is %d", call->builtin->name,
                   rank, MAX_RANK);
    }
    return false;
}

static const char *lacking(const View *view, Opcode code, AtomicUpdate update) {
    bool is_bitwise = update == UPDATE_AND || update == UPDATE_OR || update == UPDATE_XOR;
    if (code == OP_ATOMIC && is_bitwise && elem_is_float(view->elem))
        return "a tensor of integers or bools";
    return code == OP_ATOMIC && update == UPDATE_ADD && view->elem == ELEM_BOOL
               ? "a tensor of numbers"
               : NULL;
}

/* The values are the call's last arguments; a read has `pad` for its one. False after a fault. */
static bool read_access(Lowering *l, const Call *call, Opcode code, Access *ret_access) {
    const View *view = call->args[0].view;
    const Option *pad = &call->options[OPTION_PAD], *mask = &call->options[OPTION_MASK];
    int n_values = code == OP_GATHER ? 0 : op_info[code].n_leading;
    Access access = {call, view, code, call->count - n_values, -1};
    Value zero = value_literal(ELEM_I64, (Scalar){0}), one = value_literal(ELEM_I64, (Scalar){1});
    access.values[0] = value_convert(l, pad->expr ? pad->value : zero, view->elem);
    for (int i = 0; i < n_values; i++)
        access.values[i] = value_convert(l, call->args[access.first_value + i], view->elem);
    access.mask = operator_truth(l, mask->expr ? mask->value : one);
    /* Noted now, since a fault in a shape can keep a pending gather from ever being built. */
    if (!view->tile && op_info[code].traits & TRAIT_READS)
        l->attempt->footprint.read[view->tensor] = true;
    if (access.first_value == 1 && call->options[OPTION_AXIS].expr) {
        l->b.pos = expr_start(call->options[OPTION_AXIS].expr);
        lower_fail(l, "'axis' goes with indices, and this call of %s has none",
                   call->builtin->name);
        return false;
    }
    if (access.first_value == 2 && !check_indices(l, &access))
        return false;
    *ret_access = access;
    return true;
}

/* In a row the indices, the values and the mask broadcast together. False after a fault. */
static bool pick(Lowering *l, const Access *access, Picks *ret_picks) {
    if (access->first_value == 1) {
        *ret_picks = picks_all(l, access->view);
        return true;
    }
    Value indices = value_convert(l, access->call->args[1], ELEM_I64);
    if (access->axis >= 0) {
        IrValue *ready = value_force(l, indices);
        if (ready)
            *ret_picks = picks_slices(l, access->view, access->axis, ready);
        return ready;
    }
    Value all[] = {indices, access->mask, access->values[0], access->values[1]};
    IrType shape = value_join_shapes(l, all, 2 + op_info[access->code].n_leading);
    *ret_picks = picks_in_row(access->view, value_fit(l, indices, shape, "broadcast to"));
    return true;
}

/* A mask of no higher rank than the indices has one element for each of them. */
static IrValue *fit_mask(Lowering *l, const Access *access, const Picks *picks) {
    const Expr *expr = access->call->options[OPTION_MASK].expr;
    if (!expr)
        return NULL;
    l->b.pos = expr_start(expr);
    int rank = value_type(access->mask).rank;
    if (picks->kind != PICK_SLICES || rank == 0 || rank > picks->indices->type.rank)
        return value_fit(l, access->mask, picks->shape, "the mask of");
    IrValue *mask = value_fit(l, access->mask, picks->indices->type, "the mask of the indices");
    return ir_reshape(&l->b, picks_spread(l, picks, mask), picks->shape);
}

static IrValue *fit_value(Lowering *l, const Access *access, const Picks *picks, int i) {
    const Call *call = access->call;
    if (!value_is_tile(access->values[i]))
        return access->values[i].ir;
    if (access->code == OP_GATHER)
        l->b.pos = expr_start(call->options[OPTION_PAD].expr);
    else
        builtin_point_at(l, call, access->first_value + i);
    return value_fit(l, access->values[i], picks->shape,
                     access->code == OP_GATHER ? "the padding of" : "stored in");
}

static Value carry_out(Lowering *l, const Access *access, IrAttributes attr) {
    Picks picks;
    if (!pick(l, access, &picks))
        return (Value){0};
    IrValue *values[2] = {0}, *mask = fit_mask(l, access, &picks);
    for (int i = 0; i < op_info[access->code].n_leading; i++)
        values[i] = fit_value(l, access, &picks, i);
    l->b.pos = access->call->expr->pos;
    if (access->code == OP_GATHER && attr.order == ORDER_NONE)
        return value_ready(picks_read(l, &picks, values[0], mask));
    if (access->code == OP_SCATTER && access->view->tile) {
        IrValue *old = view_load(l, access->view);
        view_store(l, access->view, value_ready(ir_select(&l->b, mask, values[0], old)));
        return (Value){VALUE_NONE};
    }
    IrValue *old = picks_access(l, &picks, access->code, values, mask, attr);
    return old ? value_ready(old) : (Value){VALUE_NONE};
}

/* A read has nothing to release, and a write nothing to acquire. A scope alone means `relaxed`. */
static IrAttributes plain_order(const Call *call, Opcode code) {
    MemoryOrder order = option_number(
        call, OPTION_ORDER, call->options[OPTION_SCOPE].expr ? ORDER_RELAXED : ORDER_NONE);
    MemoryOrder own = code == OP_GATHER ? ORDER_ACQUIRE : ORDER_RELEASE;
    if (order == ORDER_NONE)
        return (IrAttributes){0};
    return (IrAttributes){.order = order == own || order == ORDER_ACQ_REL ? own : ORDER_RELAXED,
                          .scope = option_number(call, OPTION_SCOPE, SCOPE_DEVICE)};
}

/* load, store, gather and scatter. The variant is the op. */
static Value lower_transfer(Lowering *l, const Call *call) {
    Opcode code = call->builtin->variant;
    IrAttributes attr = plain_order(call, code);
    const View *view = call->args[0].view;
    bool is_plain = attr.order == ORDER_NONE;
    if (view->tile && (!is_plain || (code == OP_SCATTER && call->count == 3)))
        return builtin_refuse(l, call, 0, "a tensor");
    Access access;
    if (!read_access(l, call, code, &access))
        return (Value){0};
    l->epoch += !is_plain;
    if (is_plain && code == OP_GATHER && access.first_value == 2 && access.axis < 0)
        return value_gather(l, view, call->args[1], access.values[0], access.mask);
    if (is_plain && code == OP_SCATTER && access.first_value == 1 &&
        !call->options[OPTION_MASK].expr) {
        view_store(l, view, access.values[0]);
        return (Value){VALUE_NONE};
    }
    return carry_out(l, &access, attr);
}

static Value lower_synchronised(Lowering *l, const Call *call, Opcode code, IrAttributes attr) {
    const View *view = call->args[0].view;
    const char *wanted = view->tile ? "a tensor" : lacking(view, code, attr.update);
    if (wanted)
        return builtin_refuse(l, call, 0, wanted);
    if (attr.order == ORDER_NONE) {
        l->b.pos = expr_start(call->options[OPTION_ORDER].expr);
        return lower_fail(
            l, "an atomic cannot be weak; its 'order' is relaxed, acquire, release or acq_rel");
    }
    Access access;
    return read_access(l, call, code, &access) ? carry_out(l, &access, attr) : (Value){0};
}

static IrAttributes atomic_order(const Call *call, AtomicUpdate update) {
    return (IrAttributes){.update = update,
                          .order = option_number(call, OPTION_ORDER, ORDER_ACQ_REL),
                          .scope = option_number(call, OPTION_SCOPE, SCOPE_DEVICE)};
}

/* The variant is the update. */
static Value lower_atomic(Lowering *l, const Call *call) {
    return lower_synchronised(l, call, OP_ATOMIC, atomic_order(call, call->builtin->variant));
}

static Value lower_atomic_cas(Lowering *l, const Call *call) {
    return lower_synchronised(l, call, OP_ATOMIC_CAS, atomic_order(call, UPDATE_ADD));
}

/* load_acquire and store_release. The variant is the op. */
static Value lower_signal(Lowering *l, const Call *call) {
    Opcode code = call->builtin->variant;
    MemoryOrder order = code == OP_GATHER ? ORDER_ACQUIRE : ORDER_RELEASE;
    return lower_synchronised(l, call, code, (IrAttributes){.order = order, .scope = SCOPE_SYSTEM});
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
        if (!view_axis_is_whole(axis))
            return false;
    return !view->tile;
}

static Value lower_grid_barrier(Lowering *l, const Call *call) {
    const View *view = call->args[0].view;
    if (!l->syntax->persistent)
        return lower_fail(l, "grid_barrier needs @persistent on the kernel");
    if (view->elem != ELEM_I32 || !is_whole_tensor(view))
        return builtin_refuse(l, call, 0, "a whole tensor of i32");
    if (l->b.kernel->plan.params.items[view->tensor].strides[0])
        return lower_fail(l, "the tensor of grid_barrier cannot have strides");
    require_barrier_room(l, &l->b.kernel->plan.params.items[view->tensor]);
    l->attempt->footprint.read[view->tensor] = l->attempt->footprint.written[view->tensor] = true;
    ir_grid_barrier(&l->b, view->tensor);
    return (Value){VALUE_NONE};
}

#define MASKED (TAKES(MASK) | TAKES(ORDER) | TAKES(SCOPE))
#define INDEXED (MASKED | TAKES(AXIS))
#define ATOMIC(name, update) {name, "pee?", "t[, indices], v", lower_atomic, update, INDEXED, true}

const Builtin memory_builtins[] = {
    {"load", "p", "slice", lower_transfer, OP_GATHER, MASKED | TAKES(PAD)},
    {"store", "pe", "slice, v", lower_transfer, OP_SCATTER, MASKED, true},
    {"gather", "ve", "table, indices", lower_transfer, OP_GATHER, INDEXED | TAKES(PAD)},
    {"scatter", "vee", "t, indices, v", lower_transfer, OP_SCATTER, INDEXED, true},
    ATOMIC("atomic_add", UPDATE_ADD),
    ATOMIC("atomic_min", UPDATE_MIN),
    ATOMIC("atomic_max", UPDATE_MAX),
    ATOMIC("atomic_and", UPDATE_AND),
    ATOMIC("atomic_or", UPDATE_OR),
    ATOMIC("atomic_xor", UPDATE_XOR),
    ATOMIC("atomic_xchg", UPDATE_EXCHANGE),
    {"atomic_cas", "peee?", "t[, indices], expected, v", lower_atomic_cas, 0, INDEXED, true},
    {"load_acquire", "vs", "t, i", lower_signal, OP_GATHER, .has_effects = true},
    {"store_release", "vss", "t, i, v", lower_signal, OP_SCATTER, .has_effects = true},
    {"grid_barrier", "v", "bar", lower_grid_barrier, .has_effects = true},
    {0},
};
