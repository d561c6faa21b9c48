#include "compiler/gpu/assign.h"

#include <sys/param.h>

#include "compiler/gpu/banks.h"
#include "compiler/ir/axes.h"
#include "compiler/ir/rows.h"

enum { LARGEST_INDEX_EXPRESSION = 24 };

typedef struct Class {
    struct Class *parent;
    const Layout *layout;
    const IrOp *dot, *pinned_dot, *reduce, *broadcast; /* where a layout may come from */
    int widest_access;                                 /* bytes of an element in global memory */
    int turned_bytes; /* of an element of its stage, if that has its rows as columns */
    bool has_left, has_matrix_sums, has_matrix_left, resolving;
} Class;

typedef struct UnitChoice {
    const MatrixUnit *unit;
    ElemType elems[2];
} UnitChoice;

typedef struct Assigner {
    Arena *arena;
    const IrKernel *kernel;
    const Target *target;
    const Vendor *vendor;
    Crew crew;
    Assignment result;
    Class *classes;    /* by value */
    int *index_size;   /* by value: ops in it, if it is an expression of indices alone; else 0 */
    UnitChoice *units; /* by op */
} Assigner;

static Class *class_of(const Assigner *a, const IrValue *value) {
    Class *root = &a->classes[value->id];
    while (root->parent)
        root = root->parent;
    if (root != &a->classes[value->id])
        a->classes[value->id].parent = root;
    return root;
}

static void unite(const Assigner *a, const IrValue *x, const IrValue *y) {
    if (x->type.rank == 0 || y->type.rank == 0 || a->index_size[x->id] || a->index_size[y->id])
        return;
    Class *first = class_of(a, x), *second = class_of(a, y);
    if (first != second)
        second->parent = first;
}

static void classify_virtual(Assigner *a, const IrOp *op) {
    bool is_view = axes_is_view(op);
    if (!is_view && !ir_has(op, TRAIT_ELEMENTWISE) && op->code != OP_IOTA &&
        op->code != OP_BROADCAST)
        return;
    const IrValue *result = ir_result(op);
    int size = op_info[op->code].traits == TRAITS_MATH ? LARGEST_INDEX_EXPRESSION + 1 : 1;
    vec_each (operand, &op->operands)
        if ((*operand)->type.rank > 0)
            size += a->index_size[(*operand)->id] ? a->index_size[(*operand)->id]
                                                  : LARGEST_INDEX_EXPRESSION;
    if (result->type.rank > 0 && size <= LARGEST_INDEX_EXPRESSION)
        a->index_size[result->id] = size;
    a->result.is_virtual[result->id] = is_view || a->index_size[result->id];
}

static void form_classes(IrOp *op, void *context) {
    Assigner *a = context;
    classify_virtual(a, op);
    bool keeps_places = ir_has(op, TRAIT_ELEMENTWISE | TRAIT_INDEXED) || op->code == OP_SCAN ||
                        (op->code == OP_RESHAPE && axes_is_view(op));
    if (keeps_places) {
        const IrValue *one = op->results.count > 0 ? ir_result(op) : ir_operand(op, 0);
        vec_each (operand, &op->operands)
            unite(a, one, *operand);
    }
    if (op->code == OP_DOT || op->code == OP_TAKE || op->code == OP_INSERT)
        unite(a, ir_result(op), ir_operand(op, op->code == OP_INSERT ? 0 : op->operands.count - 1));
    for (int i = 0; ir_is_loop(op) && i < op->results.count; i++) {
        unite(a, op->results.items[i], ir_carried_init(op, i));
        unite(a, op->results.items[i], ir_carried_arg(op, i));
    }
    for (int i = 0; ir_has(op, TRAIT_TERMINATOR) && i < op->operands.count; i++)
        unite(a, ir_exit_target(op)->results.items[i], ir_operand(op, i));
}

static void note_turns(Assigner *a, const IrOp *dot, const UnitChoice *choice) {
    for (Side side = 0; side < 2; side++) {
        bool transposed;
        const IrValue *root = tiling_root(ir_operand(dot, side), &transposed);
        if (transposed != (side == SIDE_RIGHT))
            class_of(a, root)->turned_bytes = elem_bytes(choice->elems[side]);
    }
}

static void note_dot(IrOp *dot, void *context) {
    Assigner *a = context;
    if (dot->code != OP_DOT)
        return;
    Class *sums = class_of(a, ir_result(dot)), *left = class_of(a, ir_operand(dot, 0));
    UnitChoice *choice = &a->units[dot->id];
    const char *why_not;
    choice->unit =
        tiling_choose_unit(a->kernel, a->target, a->vendor, a->crew, dot,
                           sums->has_left ? 0 : sums->widest_access, choice->elems, &why_not);
    if (why_not && !a->result.fallback)
        a->result.fallback = arena_format(a->kernel->arena, "the dot on line %d uses FMA: %s",
                                          dot->pos.line, why_not);
    if (!sums->dot)
        sums->dot = dot;
    if (!choice->unit || choice->unit->opaque)
        return;
    if (choice->unit->wants_k_contiguous)
        note_turns(a, dot, choice);
    sums->has_matrix_sums = left->has_matrix_left = true;
    if (ir_operand(dot, 0)->pinned_as)
        left->pinned_dot = dot;
}

static void note_sources(IrOp *op, void *context) {
    Assigner *a = context;
    if (op->code == OP_DOT) {
        class_of(a, ir_operand(op, 0))->has_left = true;
    } else if (op->code == OP_REDUCE) {
        class_of(a, ir_result(op))->reduce = op;
    } else if (op->code == OP_BROADCAST && axes_is_view(op)) {
        class_of(a, ir_operand(op, 0))->broadcast = op;
    } else if (op->code == OP_LOAD || op->code == OP_STORE) {
        Class *class = class_of(a, op->code == OP_LOAD ? ir_result(op) : ir_operand(op, 0));
        class->widest_access = MAX(class->widest_access, elem_bytes(ir_part_type(op)->elem));
    } else if (rows_axis(a->kernel, op) >= 0) {
        const IrValue *moved = op->code == OP_GATHER ? ir_result(op) : ir_operand(op, 0);
        Class *class = class_of(a, moved);
        class->widest_access = MAX(class->widest_access, elem_bytes(moved->type.elem));
    }
}

static void tile_dot(IrOp *op, void *context) {
    Assigner *a = context;
    if (op->code != OP_DOT)
        return;
    const UnitChoice *choice = &a->units[op->id];
    bool chained = class_of(a, ir_result(op))->has_matrix_left ||
                   class_of(a, ir_operand(op, 0))->has_matrix_sums;
    Tiling tiling = tiling_of(op, choice->unit, choice->elems, a->crew,
                              chained && choice->unit && !choice->unit->opaque);
    a->result.tilings[op->id] = arena_copy(a->arena, &tiling, sizeof tiling);
}

static const Layout *resolve(Assigner *a, const IrValue *value);

static bool is_open(const Assigner *a, const IrValue *value) {
    return !class_of(a, value)->resolving;
}

static Layout choose_layout(Assigner *a, const Class *class, const IrType *type) {
    if (class->dot)
        return a->result.tilings[class->dot->id]->layouts[SIDE_SUMS];
    if (class->pinned_dot)
        return tiling_whole_left(a->result.tilings[class->pinned_dot->id],
                                 &ir_operand(class->pinned_dot, 0)->type);
    if (class->reduce && is_open(a, ir_operand(class->reduce, 0)))
        return assign_reduced(resolve(a, ir_operand(class->reduce, 0)), class->reduce);
    if (class->broadcast && is_open(a, ir_result(class->broadcast)))
        return layout_through_view(resolve(a, ir_result(class->broadcast)), class->broadcast);
    int bytes = class->widest_access ? class->widest_access : 4;
    if (class->turned_bytes)
        return layout_for_turning(type, bytes, class->turned_bytes, a->crew);
    return layout_blocked(type, bits_for(WIDEST_ACCESS_BYTES / bytes), a->crew);
}

static const Layout *resolve(Assigner *a, const IrValue *value) {
    Class *class = class_of(a, value);
    if (!class->layout) {
        class->resolving = true;
        Layout layout = choose_layout(a, class, &value->type);
        class->layout = arena_copy(a->arena, &layout, sizeof layout);
        class->resolving = false;
    }
    return class->layout;
}

static void give_layouts(IrOp *op, void *context) {
    Assigner *a = context;
    vec_each (result, &op->results)
        a->result.layouts[(*result)->id] = resolve(a, *result);
    if (op->regions[0])
        vec_each (arg, &op->regions[0]->args)
            a->result.layouts[(*arg)->id] = resolve(a, *arg);
}

Layout assign_reduced(const Layout *operand, const IrOp *reduce) {
    int axes[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        axes[axis] = axis == reduce->attr.axis ? -1 : axis;
    return layout_move_axes(operand, &ir_operand(reduce, 0)->type, &ir_result(reduce)->type, axes);
}

/* Sums that a loop adds to stay in an opaque unit's own order, from the first trip to the last. */
static void keep_opaque(IrOp *op, void *context) {
    Assigner *a = context;
    const Tiling *tiling = a->result.tilings[op->id];
    if (tiling && tiling->unit && tiling->unit->opaque) {
        Layout *layout = arena_copy(a->arena, &tiling->layouts[SIDE_SUMS], sizeof(Layout));
        layout->opaque = true;
        a->result.layouts[ir_result(op)->id] = layout;
    }
    for (int i = 0; op->code == OP_CONTINUE && i < op->operands.count; i++) {
        const IrValue *next = ir_operand(op, i), *arg = ir_carried_arg(ir_exit_target(op), i);
        const Layout *layout = a->result.layouts[next->id];
        if (layout->opaque && ir_is(next, OP_DOT) && ir_operand(next->op, 2) == arg)
            a->result.layouts[arg->id] = layout;
    }
}

Assignment assign_layouts(Arena *arena, const IrKernel *kernel, const Target *target,
                          const Vendor *vendor, Crew crew) {
    Assigner a = {
        .arena = arena,
        .kernel = kernel,
        .target = target,
        .vendor = vendor,
        .crew = crew,
        .result = {.layouts = arena_array(arena, const Layout *, kernel->n_values),
                   .is_virtual = arena_array(arena, bool, kernel->n_values),
                   .tilings = arena_array(arena, const Tiling *, kernel->n_ops)},
        .classes = arena_array(arena, Class, kernel->n_values),
        .index_size = arena_array(arena, int, kernel->n_values),
        .units = arena_array(arena, UnitChoice, kernel->n_ops),
    };
    void (*const steps[])(IrOp *, void *) = {form_classes, note_sources, note_dot,
                                             tile_dot,     give_layouts, keep_opaque};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        ir_walk(kernel->body, steps[i], &a);
    return a.result;
}
