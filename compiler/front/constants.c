/* constants.c: a file's consts. Each is worked out where it is used, but sees only other consts. */
#include <inttypes.h>

#include "compiler/front/lower.h"

/* The bytes are what a GPU's constant memory holds. */
enum { MOST_TABLES = 256, MOST_TABLE_BYTES = 1 << 16 };

typedef struct Table {
    IrType type;
    VEC(Scalar) elements;
    bool sound;
} Table;

static bool read_element(Lowering *l, const Expr *expr, Table *table) {
    ElemType elem = table->type.elem;
    Value value = lower_operand(l, expr);
    bool is_constant = value.kind == VALUE_READY && ir_is(value.ir, OP_CONST);
    if (value.kind != VALUE_LITERAL && !is_constant) {
        if (value.kind != VALUE_BROKEN)
            lower_fail(l, "an element of a const is made of numbers, operators and conversions");
        return false;
    }
    Scalar number = is_constant ? value.ir->op->attr.constant : value.literal;
    vec_push(l->arena, &table->elements, scalar_convert(number, value.elem, elem));
    return true;
}

/* A list has an item for each index of its axis, or is flat from there on. */
static bool read_list(Lowering *l, const Expr *list, int axis, Table *table) {
    const IrType *type = &table->type;
    bool is_nested = axis < type->rank - 1 && list->operands.count > 0 &&
                     list->operands.items[0]->kind == EXPR_LIST;
    int64_t wanted = type->extents[axis];
    for (int inner = axis + 1; !is_nested && inner < type->rank; inner++)
        wanted *= type->extents[inner];
    l->b.pos = list->pos;
    if (list->kind != EXPR_LIST || list->operands.count != wanted) {
        lower_fail(l, "a const of shape %s needs a list of %" PRId64 " here, not %d",
                   shape_describe(l, type), wanted,
                   list->kind == EXPR_LIST ? list->operands.count : 1);
        return false;
    }
    vec_each (item, &list->operands)
        if (!(is_nested ? read_list(l, *item, axis + 1, table) : read_element(l, *item, table)))
            return false;
    return true;
}

static Table *read_table(Lowering *l, const Definition *constant) {
    Table *table = arena_new(l->arena, Table);
    if (!lower_type(l, constant->type, &table->type))
        return table;
    int64_t bytes = ir_elements(&table->type) * elem_bytes(table->type.elem);
    vec_each (earlier, &l->b.kernel->tables)
        bytes += earlier->count * elem_bytes(earlier->elem);
    if (bytes > MOST_TABLE_BYTES || l->b.kernel->tables.count == MOST_TABLES)
        lower_fail(l,
                   "a kernel has at most %d const tiles, of 64 KiB in all; pass more as a tensor",
                   MOST_TABLES);
    else
        table->sound = read_list(l, constant->value, 0, table);
    return table;
}

static Value table_value(Lowering *l, const Definition *constant, SourcePos use) {
    void **slot = names_slot(&l->tables, l->arena, constant->name);
    if (!*slot)
        *slot = read_table(l, constant);
    const Table *table = *slot;
    l->b.pos = use;
    if (!table->sound)
        return (Value){0};
    return value_ready(ir_table(&l->b, constant->name, table->type, table->elements.items));
}

static Value scalar_value(Lowering *l, const Definition *constant) {
    l->b.pos = constant->pos;
    if (constant->value->kind == EXPR_LIST)
        return lower_fail(
            l, "a const with a list needs a tile's type, as in 'const %s: tile<f32>[%d]'",
            constant->name, constant->value->operands.count);
    IrType type = {0};
    bool sound = !constant->type || lower_type(l, constant->type, &type);
    Value value = lower_operand(l, constant->value);
    if (!sound || value.kind == VALUE_BROKEN)
        return (Value){0};
    if (value_is_tile(value))
        return lower_fail(l, "a const is a scalar, or a tile with a list of its elements");
    return constant->type ? value_convert(l, value, type.elem) : value;
}

Value constant_value(Lowering *l, const Definition *constant) {
    SourcePos use = l->b.pos;
    NameMap names = l->names;
    const Expr *call = l->call;
    uses_add(&l->attempt->footprint.used, l->attempt->faults.arena, constant);
    l->names = (NameMap){0};
    l->call = NULL;
    l->n_unsurveyed++;
    l->depth += LEVEL;
    bool is_table = constant->type && constant->type->kind != TYPE_SCALAR;
    Value value = is_table ? table_value(l, constant, use) : scalar_value(l, constant);
    l->depth -= LEVEL;
    l->n_unsurveyed--;
    l->call = call;
    l->names = names;
    l->b.pos = use;
    return value;
}
