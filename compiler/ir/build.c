#include "compiler/ir/build.h"

#include <assert.h>
#include <string.h>

#include "compiler/ir/evaluate.h"

enum { MOST_OPERANDS = 2 + 3 * MAX_RANK };

static_assert(sizeof(IrAttributes) == sizeof(Scalar) + (12 + MAX_RANK) * sizeof(int),
              "IrAttributes must have no padding");

IrKernel *ir_kernel_new(Arena *arena, const char *name) {
    IrKernel *kernel = arena_new(arena, IrKernel);
    const Formula *one = formula_int(arena, 1);
    *kernel = (IrKernel){
        .arena = arena,
        .name = arena_strdup(arena, name),
        .plan = {.grid = {one, one, one}, .scratch_bytes = formula_int(arena, 0), .target = ""},
        .hints = {.threads = 256},
        .body = arena_new(arena, IrBlock),
    };
    kernel->plan.symbol = kernel->name;
    return kernel;
}

IrBuilder ir_builder(IrKernel *kernel) {
    return (IrBuilder){.kernel = kernel, .block = kernel->body};
}

IrBlock *ir_block_new(IrBuilder *b) {
    IrBlock *block = arena_new(b->kernel->arena, IrBlock);
    block->parent = b->block;
    return block;
}

/* Clears what lies past the rank. */
static IrType shaped(ElemType elem, const IrType *shape) {
    IrType type = {.elem = elem, .rank = shape->rank};
    memcpy(type.extents, shape->extents, shape->rank * sizeof(int64_t));
    return type;
}

static IrValue *add_value(IrBuilder *b, IrValues *list, const IrType *type, IrOp *op,
                          IrBlock *block) {
    IrValue *value = arena_new(b->kernel->arena, IrValue);
    *value = (IrValue){shaped(type->elem, type), b->kernel->n_values++, op, block, list->count};
    vec_push(b->kernel->arena, list, value);
    return value;
}

IrValue *ir_block_arg(IrBuilder *b, IrBlock *block, IrType type) {
    return add_value(b, &block->args, &type, NULL, block);
}

IrBlock *ir_enter(IrBuilder *b, IrBlock *block) {
    IrBlock *left = b->block;
    b->block = block;
    return left;
}

static void add_operands(IrBuilder *b, IrOp *op, IrValue *const *operands, int count) {
    for (int i = 0; i < count; i++)
        vec_push(b->kernel->arena, &op->operands, operands[i]);
}

static IrOp *append(IrBuilder *b, IrBlock *block, Opcode code, IrValue *const *operands,
                    int count) {
    IrOp *op = arena_new(b->kernel->arena, IrOp);
    *op = (IrOp){.code = code, .id = b->kernel->n_ops++, .block = block, .pos = b->pos};
    add_operands(b, op, operands, count);
    vec_push(b->kernel->arena, &block->ops, op);
    return op;
}

static IrValue *add_result(IrBuilder *b, IrOp *op, const IrType *type) {
    return add_value(b, &op->results, type, op, op->block);
}

/* Value numbering. */

typedef struct OpKey {
    Opcode code;
    const IrType *type;
    IrValue *const *operands;
    int n_operands;
    const IrAttributes *attr;
} OpKey;

static OpKey key_of(const IrOp *op) {
    return (OpKey){op->code, &ir_result(op)->type, op->operands.items, op->operands.count,
                   &op->attr};
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static bool key_matches(const OpKey *key, const IrOp *op) {
    if (op->code != key->code || op->operands.count != key->n_operands)
        return false;
    for (int i = 0; i < key->n_operands; i++)
        if (key->operands[i] != ir_operand(op, i))
            return false;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): 0.0 and -0.0 must differ
    bool same_attributes = memcmp(key->attr, &op->attr, sizeof op->attr) == 0;
    return same_attributes && ir_same_type(key->type, &ir_result(op)->type);
}

/* The slot that holds an equal op, or else the empty one where it belongs. */
static IrOp **find_slot(const IrBuilder *b, const OpKey *key) {
    uint64_t hash = mix(mix(key->code, key->type->elem), key->attr->constant.u);
    hash = mix(mix(mix(hash, key->attr->param), key->attr->axis), key->attr->entry);
    for (int axis = 0; axis < key->type->rank; axis++)
        hash = mix(hash, key->type->extents[axis]);
    for (int i = 0; i < key->n_operands; i++)
        hash = mix(hash, key->operands[i]->id);
    for (;; hash++) {
        IrOp **slot = &b->known[hash & (b->known_capacity - 1)];
        if (!*slot || key_matches(key, *slot))
            return slot;
    }
}

static void reserve_slot(IrBuilder *b) {
    if (b->n_known * 2 < b->known_capacity)
        return;
    IrOp **old = b->known;
    int old_capacity = b->known_capacity;
    b->known_capacity = old_capacity ? old_capacity * 4 : 256;
    b->known = arena_array(b->kernel->arena, IrOp *, b->known_capacity);
    for (int i = 0; i < old_capacity; i++) {
        if (old[i]) {
            OpKey key = key_of(old[i]);
            *find_slot(b, &key) = old[i];
        }
    }
}

static IrValue *build_pure(IrBuilder *b, const OpKey *key) {
    reserve_slot(b);
    IrOp **slot = find_slot(b, key);
    if (*slot && ir_block_within(b->block, (*slot)->block))
        return ir_result(*slot);
    /* What depends on nothing goes where every region sees it. */
    bool is_leaf = key->n_operands == 0 && key->type->rank == 0 && !ir_terminator(b->kernel->body);
    b->n_known += !*slot;
    *slot =
        append(b, is_leaf ? b->kernel->body : b->block, key->code, key->operands, key->n_operands);
    (*slot)->attr = *key->attr;
    return add_result(b, *slot, key->type);
}

/* Folding. Each gives NULL when it has nothing better than the op itself. */

static bool is_constant(const IrValue *value, int64_t wanted) {
    int64_t actual;
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    return scalar && ir_constant_int(scalar, &actual) && actual == wanted;
}

/* Maths is left alone, so that the code does not depend on the C library that compiled it. */
static IrValue *fold_constants(IrBuilder *b, const OpKey *key) {
    bool is_math = op_info[key->code].traits == TRAITS_MATH;
    Scalar values[IR_MOST_INPUTS] = {0};
    /* A broken promise is for the interpreter to report, and a callee for a back end to check. */
    if (key->code == OP_ASSUME || key->code == OP_CALL)
        return NULL;
    for (int i = 0; i < key->n_operands; i++) {
        if (is_math || !ir_is(key->operands[i], OP_CONST))
            return NULL;
        values[i] = key->operands[i]->op->attr.constant;
    }
    ElemType from = key->operands[key->n_operands - 1]->type.elem, to = key->type->elem;
    Scalar result = ir_evaluate_with(b->kernel, key->code, key->attr, from, to, values);
    bool loses_payload = key->code == OP_BITCAST && elem_is_float(to) && __builtin_isnan(result.f);
    return loses_payload ? NULL : ir_const(b, to, result);
}

/* An op on tiles that each repeat a scalar is done once, on the scalars. */
static IrValue *fold_splats(IrBuilder *b, const OpKey *key) {
    IrValue *scalars[IR_MOST_INPUTS] = {0};
    if (key->code == OP_ASSUME && key->attr->promise == PROMISE_SAME)
        return ir_splat_source(key->operands[0]) ? key->operands[0] : NULL;
    for (int i = 0; i < key->n_operands; i++)
        if (!(scalars[i] = ir_splat_source(key->operands[i])))
            return NULL;
    IrType type = ir_scalar_type(key->type->elem);
    IrValue *result = ir_build(b, key->code, &type, scalars, key->n_operands, *key->attr);
    return ir_broadcast(b, result, *key->type);
}

static IrValue *fold_identity(const OpKey *key) {
    IrValue *x = key->operands[0], *y = key->operands[key->n_operands > 1];
    IrValue *last = key->operands[key->n_operands - 1];
    bool is_bool = key->type->elem == ELEM_BOOL;
    switch (key->code) {
    case OP_ADD:
    case OP_OR:
    case OP_XOR:
        return is_constant(y, 0) ? x : is_constant(x, 0) ? y : NULL;
    case OP_SUB:
    case OP_SHL:
    case OP_SHR:
        return is_constant(y, 0) ? x : NULL;
    case OP_MUL:
        return is_constant(y, 1) ? x : is_constant(x, 1) ? y : NULL;
    case OP_DIV:
        return is_constant(y, 1) ? x : NULL;
    case OP_AND:
        return is_bool && is_constant(y, 1) ? x : is_bool && is_constant(x, 1) ? y : NULL;
    case OP_MIN:
    case OP_MAX:
        return x == y ? x : NULL;
    case OP_SELECT:
        if (is_constant(x, 0))
            return last;
        return is_constant(x, 1) || y == last ? y : NULL;
    case OP_CONVERT:
    case OP_BITCAST:
        return x->type.elem == key->type->elem ? x : NULL;
    default:
        return NULL;
    }
}

static bool moves_axes(const OpKey *key) {
    for (int axis = 0; key->code == OP_PERMUTE && axis < key->type->rank; axis++)
        if (key->attr->axes[axis] != axis)
            return true;
    return false;
}

static IrValue *fold_shape(IrBuilder *b, const OpKey *key) {
    IrValue *x = key->operands[0], *scalar = ir_splat_source(x);
    if (ir_same_shape(&x->type, key->type) && !moves_axes(key))
        return x;
    if (scalar || (x->type.rank == 0 && key->code == OP_RESHAPE))
        return ir_broadcast(b, scalar ? scalar : x, *key->type);
    if (ir_is(x, key->code) && key->code != OP_PERMUTE)
        return ir_build(b, key->code, key->type, x->op->operands.items, 1, *key->attr);
    if (!ir_is(x, OP_PERMUTE) || key->code != OP_PERMUTE)
        return NULL;
    int axes[MAX_RANK] = {0};
    for (int axis = 0; axis < x->type.rank; axis++)
        axes[axis] = x->op->attr.axes[key->attr->axes[axis]];
    return ir_permute(b, ir_operand(x->op, 0), axes);
}

/* A window that covers its whole tile. */
static IrValue *fold_window(const OpKey *key) {
    int first = op_info[key->code].n_leading;
    const IrType *whole = &key->operands[0]->type;
    IrValue *source = key->operands[first - 1];
    if (!ir_same_shape(whole, key->code == OP_EXTRACT ? key->type : &source->type))
        return NULL;
    for (int axis = 0; axis < whole->rank; axis++) {
        IrValue *const *at = key->operands + first + 3 * axis;
        if (!is_constant(at[0], 0) || !is_constant(at[1], 0) ||
            !is_constant(at[2], whole->extents[axis]))
            return NULL;
    }
    return source;
}

/* Whether a tile is one of the kernel's tables, whole and in order, as ir_table() makes it. */
static bool is_table(const IrBuilder *b, const IrValue *tile) {
    if (!ir_is(tile, OP_LOOKUP) || tile->type.rank != 1 ||
        tile->type.extents[0] != b->kernel->tables.items[tile->op->attr.entry].count)
        return false;
    const IrValue *index = ir_operand(tile->op, 0);
    return ir_is(index, OP_CONVERT) && ir_is(ir_operand(index->op, 0), OP_IOTA);
}

/* Reads an element, or those at some indices, straight from a table. */
static IrValue *fold_table_read(IrBuilder *b, const OpKey *key) {
    IrValue *const *operands = key->operands;
    bool is_element = key->code == OP_EXTRACT && key->type->rank == 0 &&
                      is_constant(operands[2], 0) &&
                      is_constant(operands[3], operands[0]->type.extents[0]);
    if ((key->code != OP_TAKE && !is_element) || !is_table(b, operands[0]))
        return NULL;
    return ir_build(b, OP_LOOKUP, key->type, operands + 1, 1, operands[0]->op->attr);
}

static IrValue *fold(IrBuilder *b, const OpKey *key) {
    unsigned traits = op_info[key->code].traits;
    if (key->code == OP_BROADCAST || key->code == OP_RESHAPE || key->code == OP_PERMUTE)
        return fold_shape(b, key);
    IrValue *folded = fold_table_read(b, key);
    if (folded || !(traits & (TRAIT_WINDOW | TRAIT_ELEMENTWISE)))
        return folded;
    if (traits & TRAIT_WINDOW)
        return fold_window(key);
    folded = key->type->rank == 0 ? fold_constants(b, key) : fold_splats(b, key);
    return folded ? folded : fold_identity(key);
}

IrValue *ir_build(IrBuilder *b, Opcode code, const IrType *type, IrValue *const *operands,
                  int n_operands, IrAttributes attr) {
    if (type && op_info[code].traits & TRAIT_PURE) {
        OpKey key = {code, type, operands, n_operands, &attr};
        IrValue *folded = n_operands > 0 ? fold(b, &key) : NULL;
        return folded ? folded : build_pure(b, &key);
    }
    IrOp *op = append(b, b->block, code, operands, n_operands);
    op->attr = attr;
    return type ? add_result(b, op, type) : NULL;
}

/* Ops, one function each. */

static IrValue *leaf(IrBuilder *b, Opcode code, ElemType elem, IrAttributes attr) {
    IrType type = ir_scalar_type(elem);
    return build_pure(b, &(OpKey){.code = code, .type = &type, .attr = &attr});
}

IrValue *ir_const(IrBuilder *b, ElemType elem, Scalar value) {
    return leaf(b, OP_CONST, elem, (IrAttributes){.constant = scalar_convert(value, elem, elem)});
}

IrValue *ir_index(IrBuilder *b, int64_t value) {
    return ir_const(b, ELEM_I64, (Scalar){.i = value});
}

IrValue *ir_zero(IrBuilder *b, IrType type) {
    return ir_broadcast(b, ir_const(b, type.elem, (Scalar){0}), type);
}

IrValue *ir_param(IrBuilder *b, int param) {
    ElemType elem = b->kernel->plan.params.items[param].type;
    return leaf(b, OP_PARAM, elem, (IrAttributes){.param = param});
}

IrValue *ir_block_id(IrBuilder *b, int axis) {
    return leaf(b, OP_BLOCK_ID, ELEM_I64, (IrAttributes){.axis = axis});
}

IrValue *ir_grid_dim(IrBuilder *b, int axis) {
    return leaf(b, OP_GRID_DIM, ELEM_I64, (IrAttributes){.axis = axis});
}

IrValue *ir_extent(IrBuilder *b, int tensor, int axis) {
    return ir_formula(b, b->kernel->plan.params.items[tensor].extents[axis]);
}

/* Broadcasts the scalars among `values` to the shape of the tiles, and gives that shape. */
static IrType match_shapes(IrBuilder *b, IrValue **values, int count) {
    IrType shape = {0};
    for (int i = 0; i < count; i++)
        if (values[i]->type.rank > 0)
            shape = values[i]->type;
    for (int i = 0; i < count; i++)
        if (values[i]->type.rank == 0)
            values[i] = ir_broadcast(b, values[i], shape);
    return shape;
}

IrValue *ir_elementwise(IrBuilder *b, Opcode code, ElemType result, IrValue *const *operands,
                        int count, IrAttributes attr) {
    IrValue *matched[IR_MOST_INPUTS];
    memcpy((void *)matched, (const void *)operands, count * sizeof *matched);
    IrType type = ir_with_elem(match_shapes(b, matched, count), result);
    return ir_build(b, code, &type, matched, count, attr);
}

static IrValue *elementwise(IrBuilder *b, Opcode code, ElemType elem, IrValue **operands,
                            int count) {
    return ir_elementwise(b, code, elem, operands, count, (IrAttributes){0});
}

IrValue *ir_unary(IrBuilder *b, Opcode code, IrValue *x) {
    return elementwise(b, code, x->type.elem, &x, 1);
}

IrValue *ir_binary(IrBuilder *b, Opcode code, IrValue *x, IrValue *y) {
    ElemType elem = op_info[code].traits & TRAIT_COMPARES ? ELEM_BOOL : x->type.elem;
    return elementwise(b, code, elem, (IrValue *[]){x, y}, 2);
}

IrValue *ir_select(IrBuilder *b, IrValue *condition, IrValue *if_true, IrValue *if_false) {
    IrValue *operands[] = {condition, if_true, if_false};
    return elementwise(b, OP_SELECT, if_true->type.elem, operands, 3);
}

IrValue *ir_convert(IrBuilder *b, IrValue *x, ElemType elem) {
    return elementwise(b, OP_CONVERT, elem, &x, 1);
}

IrValue *ir_bitcast(IrBuilder *b, IrValue *x, ElemType elem) {
    return elementwise(b, OP_BITCAST, elem, &x, 1);
}

IrValue *ir_iota(IrBuilder *b, IrType shape, int axis) {
    shape.elem = ELEM_I32;
    return ir_build(b, OP_IOTA, &shape, NULL, 0, (IrAttributes){.axis = axis});
}

IrValue *ir_broadcast(IrBuilder *b, IrValue *x, IrType shape) {
    int added = shape.rank - x->type.rank;
    if (x->type.rank > 0 && added > 0) {
        IrType padded = {.rank = shape.rank};
        for (int axis = 0; axis < shape.rank; axis++)
            padded.extents[axis] = axis < added ? 1 : x->type.extents[axis - added];
        x = ir_reshape(b, x, padded);
    }
    shape.elem = x->type.elem;
    return ir_build(b, OP_BROADCAST, &shape, &x, 1, (IrAttributes){0});
}

IrValue *ir_reshape(IrBuilder *b, IrValue *x, IrType shape) {
    shape.elem = x->type.elem;
    return ir_build(b, OP_RESHAPE, &shape, &x, 1, (IrAttributes){0});
}

IrValue *ir_permute(IrBuilder *b, IrValue *x, const int *axes) {
    IrType type = x->type;
    IrAttributes attr = {0};
    for (int axis = 0; axis < type.rank; axis++) {
        attr.axes[axis] = axes[axis];
        type.extents[axis] = x->type.extents[axes[axis]];
    }
    return ir_build(b, OP_PERMUTE, &type, &x, 1, attr);
}

/* The source is `tile` if there is one, else the tensor. */
static IrValue *windowed(IrBuilder *b, Opcode code, const IrType *type, int tensor, IrValue *tile,
                         IrValue *part, const IrWindow *window) {
    IrValue *operands[MOST_OPERANDS];
    int count = 0;
    if (tile)
        operands[count++] = tile;
    if (part)
        operands[count++] = part;
    for (int axis = 0; axis < window->rank; axis++) {
        operands[count++] = window->origin[axis];
        operands[count++] = window->low[axis] ? window->low[axis] : ir_index(b, 0);
        operands[count++] = window->high[axis] ? window->high[axis]
                            : tile             ? ir_index(b, tile->type.extents[axis])
                                               : ir_extent(b, tensor, axis);
    }
    return ir_build(b, code, type, operands, count, (IrAttributes){.param = tensor});
}

IrValue *ir_load(IrBuilder *b, int tensor, IrWindow window, IrType shape) {
    shape.elem = b->kernel->plan.params.items[tensor].type;
    return windowed(b, OP_LOAD, &shape, tensor, NULL, NULL, &window);
}

void ir_store(IrBuilder *b, int tensor, IrWindow window, IrValue *part) {
    windowed(b, OP_STORE, NULL, tensor, NULL, part, &window);
}

IrValue *ir_extract(IrBuilder *b, IrValue *tile, IrWindow window, IrType shape) {
    shape.elem = tile->type.elem;
    return windowed(b, OP_EXTRACT, &shape, 0, tile, NULL, &window);
}

IrValue *ir_insert(IrBuilder *b, IrValue *tile, IrWindow window, IrValue *part) {
    return windowed(b, OP_INSERT, &tile->type, 0, tile, part, &window);
}

IrValue *ir_take(IrBuilder *b, IrValue *table, IrValue *indices) {
    IrType type = ir_with_elem(indices->type, table->type.elem);
    return ir_build(b, OP_TAKE, &type, (IrValue *[]){table, indices}, 2, (IrAttributes){0});
}

IrValue *ir_indexed_op(IrBuilder *b, Opcode code, IrValue *const *values, IrIndexed at,
                       IrAttributes attr) {
    IrValue *operands[MOST_OPERANDS];
    int count = 0;
    for (; count < op_info[code].n_leading; count++)
        operands[count] = values[count];
    operands[count++] = at.mask ? at.mask : ir_const(b, ELEM_BOOL, (Scalar){.u = 1});
    for (int axis = 0; axis < at.rank; axis++)
        operands[count++] = at.index[axis];
    IrType type = match_shapes(b, operands, count);
    type.elem = b->kernel->plan.params.items[attr.param].type;
    return ir_build(b, code, code == OP_SCATTER ? NULL : &type, operands, count, attr);
}

void ir_grid_barrier(IrBuilder *b, int tensor) {
    ir_build(b, OP_GRID_BARRIER, NULL, NULL, 0, (IrAttributes){.param = tensor});
}

IrValue *ir_dot(IrBuilder *b, IrValue *x, IrValue *y, IrValue *accumulator) {
    IrValue *operands[] = {x, y, accumulator};
    return ir_build(b, OP_DOT, &accumulator->type, operands, 3, (IrAttributes){0});
}

IrBlock *ir_combiner(IrBuilder *b, Opcode code, ElemType elem) {
    IrBlock *block = ir_block_new(b), *outer = ir_enter(b, block);
    IrValue *x = ir_block_arg(b, block, ir_scalar_type(elem));
    IrValue *y = ir_block_arg(b, block, ir_scalar_type(elem));
    IrValue *combined = ir_binary(b, code, x, y);
    ir_terminate(b, OP_YIELD, &combined, 1);
    ir_enter(b, outer);
    return block;
}

static IrOp *with_region(IrBuilder *b, Opcode code, IrValue *const *operands, int count,
                         IrBlock *region) {
    IrOp *op = append(b, b->block, code, operands, count);
    op->regions[0] = region;
    region->owner = op;
    return op;
}

IrValue *ir_reduce(IrBuilder *b, IrValue *x, int axis, IrValue *identity, IrBlock *combiner) {
    IrOp *op = with_region(b, OP_REDUCE, (IrValue *[]){x, identity}, 2, combiner);
    IrType type = x->type;
    type.extents[axis] = 1;
    op->attr.axis = axis;
    return add_result(b, op, &type);
}

IrValue *ir_scan(IrBuilder *b, IrValue *x, int axis, bool reverse, IrValue *identity,
                 IrBlock *combiner) {
    IrOp *op = with_region(b, OP_SCAN, (IrValue *[]){x, identity}, 2, combiner);
    op->attr = (IrAttributes){.axis = axis, .reverse = reverse};
    return add_result(b, op, &x->type);
}

static IrOp *carrying(IrBuilder *b, IrOp *loop, IrValue *const *carried, int n_carried) {
    add_operands(b, loop, carried, n_carried);
    for (int i = 0; i < n_carried; i++)
        add_result(b, loop, &carried[i]->type);
    return loop;
}

IrOp *ir_for(IrBuilder *b, IrValue *low, IrValue *high, IrValue *step, IrValue *const *carried,
             int n_carried, IrBlock *body) {
    IrOp *op = with_region(b, OP_FOR, (IrValue *[]){low, high, step}, 3, body);
    return carrying(b, op, carried, n_carried);
}

IrOp *ir_loop(IrBuilder *b, IrValue *const *carried, int n_carried, IrBlock *body) {
    return carrying(b, with_region(b, OP_LOOP, NULL, 0, body), carried, n_carried);
}

IrOp *ir_if(IrBuilder *b, IrValue *condition, IrBlock *then_block, IrBlock *else_block) {
    IrOp *op = with_region(b, OP_IF, &condition, 1, then_block);
    op->regions[1] = else_block;
    else_block->owner = op;
    for (int i = 0; i < 2; i++) {
        const IrOp *last = ir_terminator(op->regions[i]);
        if (last && last->code == OP_YIELD) {
            vec_each (value, &last->operands)
                add_result(b, op, &(*value)->type);
            break;
        }
    }
    return op;
}

void ir_terminate(IrBuilder *b, Opcode code, IrValue *const *values, int n_values) {
    append(b, b->block, code, values, n_values);
}
