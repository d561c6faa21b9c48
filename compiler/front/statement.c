/* statement.c: blocks, declarations and assignments. */
#include "compiler/front/lower.h"

bool lower_type(Lowering *l, const TypeSyntax *syntax, IrType *ret_type) {
    IrType type = {.elem = syntax->elem};
    bool sound = syntax->kind != TYPE_TENSOR;
    vec_each (extent, &syntax->extents) {
        IrValue *length = lower_integer(l, *extent, "a tile's extent");
        sound &= length != NULL;
        type.extents[type.rank++] =
            length ? lower_extent(l, ir_convert(&l->b, length, ELEM_I64), "a tile's extent", NULL)
                   : 1;
    }
    l->b.pos = syntax->pos;
    if (syntax->generic && !kernel_find_type(l->attempt->kernel, syntax->generic, &type.elem)) {
        lower_fail(l, "%s",
                   unknown_type_message(l->arena, l->syntax->definition, syntax->generic,
                                        syntax->kind == TYPE_SCALAR));
        sound = false;
    }
    if (syntax->kind == TYPE_TENSOR)
        lower_fail(l, "only a kernel's parameter can be a tensor; a local value is a tile");
    *ret_type = value_limit_size(l, type);
    return sound;
}

/* A slice stays a view under `let`, unless the declared type makes something else of it. */
static bool stays_view(Lowering *l, const Stmt *stmt, Value value, const IrType *declared) {
    if (stmt->kind != STMT_LET || value.kind != VALUE_VIEW)
        return false;
    if (!stmt->type)
        return true;
    IrType own = view_type(l, value.view);
    return ir_same_type(&own, declared);
}

/* Marks a tile that has just been given a name which @registers or @shared lists. */
static void pin_if_listed(const Lowering *l, const char *name, Value value) {
    if (value.kind != VALUE_READY || !value_is_tile(value) || l->prelude_call)
        return;
    vec_each (listed, &l->syntax->placements) {
        if (!streq(listed->tile->name, name))
            continue;
        if (listed->in_shared)
            value.ir->in_shared = true;
        else
            value.ir->pinned_as = listed->tile->name;
    }
}

static void lower_declaration(Lowering *l, const Stmt *stmt) {
    IrType type = {0};
    bool sound = !stmt->type || lower_type(l, stmt->type, &type);
    Value value = value_literal(ELEM_I64, (Scalar){0});
    if (stmt->value) {
        value = lower_expression(l, stmt->value);
        l->b.pos = expr_start(stmt->value);
    }
    if (!sound)
        value = (Value){0};
    else if (!stays_view(l, stmt, value, &type))
        value = value_ready(stmt->type ? value_assignable(l, value, type) : value_force(l, value));

    bool is_scalar = value.kind == VALUE_READY && !value_is_tile(value);
    if (l->syntax->placements.count > 0 && !is_scalar && !l->prelude_call)
        vec_push(l->attempt->faults.arena, &l->attempt->footprint.tiles, stmt->name);
    pin_if_listed(l, stmt->name, value);
    const char *fixed_as = stmt->kind == STMT_LET ? "declared with 'let'" : NULL;
    scope_bind(l, stmt->name, scope_new_symbol(l, value, fixed_as));
}

/* The right side, joined for an update with what the target holds now. */
static Value lower_right_side(Lowering *l, const Stmt *stmt, Value target) {
    if (stmt->kind == STMT_UPDATE)
        target = value_read(l, target);
    Value value = lower_operand(l, stmt->value);
    l->b.pos = stmt->pos;
    return stmt->kind == STMT_UPDATE ? operator_binary(l, stmt->update.kind, target, value) : value;
}

static void assign_view(Lowering *l, const Stmt *stmt, const View *view) {
    Value target = view ? (Value){VALUE_VIEW, view->elem, .view = view} : (Value){0};
    Value value = lower_right_side(l, stmt, target);
    if (view)
        view_store(l, view, value);
}

static void assign_name(Lowering *l, const Stmt *stmt) {
    const char *name = stmt->target->name;
    Symbol *symbol = scope_find(l, stmt->target);
    Value target = symbol ? symbol->value : (Value){0};
    if (symbol && symbol->fixed_as) {
        const char *hint = target.kind == VALUE_VIEW
                               ? arena_format(l->arena, "; %s[:] = ... writes to it", name)
                               : "";
        target = lower_fail(l, "'%s' is %s and cannot be assigned%s", name, symbol->fixed_as, hint);
    }
    if (target.kind != VALUE_READY) {
        assign_view(l, stmt, target.kind == VALUE_VIEW ? target.view : NULL);
        return;
    }
    Value value = lower_right_side(l, stmt, target);
    symbol->value.ir = value_assignable(l, value, target.ir->type);
    pin_if_listed(l, name, symbol->value);
}

void lower_statement(Lowering *l, const Stmt *stmt) {
    l->b.pos = stmt->pos;
    l->epoch++;
    lower_step(l);
    switch (stmt->kind) {
    case STMT_LET:
    case STMT_VAR:
        lower_declaration(l, stmt);
        break;
    case STMT_ASSIGN:
    case STMT_UPDATE:
        if (stmt->target->kind == EXPR_NAME)
            assign_name(l, stmt);
        else
            assign_view(l, stmt, view_of_index(l, stmt->target));
        break;
    case STMT_CALL:
    case STMT_VALUE:
        lower_expression(l, stmt->value);
        break;
    case STMT_FOR:
        lower_for(l, stmt);
        break;
    case STMT_WHILE:
        lower_while(l, stmt);
        break;
    case STMT_IF:
        lower_if(l, stmt);
        break;
    default:
        lower_jump(l, stmt);
    }
}

void lower_block(Lowering *l, const Stmts *block) {
    ScopeMark mark = scope_open(l);
    int next = 0;
    l->depth += LEVEL;
    while (next < block->count && !ir_terminator(l->b.block))
        lower_statement(l, block->items[next++]);
    l->depth -= LEVEL;
    if (next < block->count)
        lower_unreachable(l, &(Stmts){block->items + next, block->count - next});
    scope_close(l, mark);
}
