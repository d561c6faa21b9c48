/* branch.c: `if` as a statement and as a value, and the right side of `&&` and `||`. */
#include "compiler/front/lower.h"

IrValue *lower_condition(Lowering *l, const Expr *expr) {
    Value value = lower_operand(l, expr);
    if (value.kind != VALUE_BROKEN && value_is_tile(value))
        value = lower_fail(l, "a condition must be a scalar, not %s%s", value_describe(l, value),
                           value_scalar_advice(l, value, "; where() selects by a tile"));
    return value_force(l, operator_truth(l, value));
}

typedef struct Arm {
    IrBlock *block;
    IrValues after;  /* the variables at its end; none if it ends in a jump */
    IrValue *result; /* if the branch gives a value */
} Arm;

static Arm begin_arm(Lowering *l) {
    Arm arm = {.block = ir_block_new(&l->b)};
    ir_enter(&l->b, arm.block);
    return arm;
}

static void end_arm(Lowering *l, Arm *arm, const IrValues *before) {
    if (!ir_terminator(arm->block))
        arm->after = variables_save(l, before->count);
    ir_enter(&l->b, arm->block->parent);
    variables_restore(l, before);
}

/* Builds an `if` that yields the variables which either arm changes, and last the arms' result. */
static IrValue *join_arms(Lowering *l, IrValue *condition, const Arm arms[2],
                          const IrValues *before) {
    VEC(int) changed = {0};
    for (int i = 0; i < before->count; i++) {
        bool differs = false;
        for (int side = 0; side < 2; side++)
            differs |= i < arms[side].after.count && arms[side].after.items[i] != before->items[i];
        if (differs)
            vec_push(l->arena, &changed, i);
    }
    for (const Arm *arm = arms; arm < arms + 2; arm++) {
        if (ir_terminator(arm->block))
            continue;
        IrValues yielded = {0};
        vec_each (i, &changed)
            vec_push(l->arena, &yielded, (*i < arm->after.count ? &arm->after : before)->items[*i]);
        if (arm->result)
            vec_push(l->arena, &yielded, arm->result);
        IrBlock *outer = ir_enter(&l->b, arm->block);
        ir_terminate(&l->b, OP_YIELD, yielded.items, yielded.count);
        ir_enter(&l->b, outer);
    }
    const IrOp *op = ir_if(&l->b, condition, arms[0].block, arms[1].block);
    for (int i = 0; i < changed.count; i++)
        l->variables.items[changed.items[i]]->value.ir = op->results.items[i];
    return arms->result ? op->results.items[changed.count] : NULL;
}

static const Stmts *side_of(const Stmt *stmt, int side) {
    return side == 0 ? &stmt->body : &stmt->otherwise;
}

/* Checks the sides that cannot run. Gives the one that must, or NULL if it is both or neither. */
static const Stmts *decide(Lowering *l, const Stmt *stmt, const IrValue *condition) {
    int64_t known = 0;
    if (condition && !ir_constant_int(condition, &known))
        return NULL;
    lower_unreachable(l, side_of(stmt, known != 0));
    if (!condition)
        lower_unreachable(l, &stmt->otherwise);
    return condition ? side_of(stmt, known == 0) : NULL;
}

void lower_if(Lowering *l, const Stmt *stmt) {
    IrValue *condition = lower_condition(l, stmt->value);
    const Stmts *taken = decide(l, stmt, condition);
    if (taken) {
        l->n_constant_branches++;
        lower_block(l, taken);
        l->n_constant_branches--;
    } else if (condition) {
        IrValues before = variables_save(l, l->variables.count);
        Arm arms[2];
        for (int side = 0; side < 2; side++) {
            arms[side] = begin_arm(l);
            lower_block(l, side_of(stmt, side));
            end_arm(l, &arms[side], &before);
        }
        l->b.pos = stmt->pos;
        join_arms(l, condition, arms, &before);
    }
}

static Value lower_to_operand(Lowering *l, const Stmts *block) {
    return value_read(l, lower_value_block(l, block));
}

/* Works out both sides, and selects. */
static Value select_side(Lowering *l, const Stmt *stmt, IrValue *condition) {
    IrValues before = variables_save(l, l->variables.count);
    Value operands[3] = {value_ready(condition)};
    for (int side = 0; side < 2; side++)
        operands[1 + side] = lower_to_operand(l, side_of(stmt, side));
    l->b.pos = stmt->pos;
    if (variables_differ(l, &before))
        return lower_fail(l, "in the fn of a reduction or a scan, an 'if' cannot assign");
    if (!operands_unify(l, &operands[1], &operands[2]))
        return (Value){0};
    return value_apply(l, OP_SELECT, operands[1].elem, operands, 3);
}

/* The type and the shape are those that where() would give. */
static Value branch_to_value(Lowering *l, const Stmt *stmt, IrValue *condition) {
    IrValues before = variables_save(l, l->variables.count);
    Arm arms[2];
    Value values[2];
    for (int side = 0; side < 2; side++) {
        arms[side] = begin_arm(l);
        values[side] = lower_to_operand(l, side_of(stmt, side));
        end_arm(l, &arms[side], &before);
    }
    l->b.pos = stmt->pos;
    ElemType elem;
    if (!operands_type(l, values[0], values[1], &elem))
        return (Value){0};
    IrType shape = value_join_shapes(l, values, 2);
    for (int side = 0; side < 2; side++) {
        IrBlock *outer = ir_enter(&l->b, arms[side].block);
        arms[side].result =
            value_fit(l, value_convert(l, values[side], elem), shape, "joined with");
        ir_enter(&l->b, outer);
    }
    return value_ready(join_arms(l, condition, arms, &before));
}

static Value lower_if_value(Lowering *l, const Stmt *stmt) {
    IrValue *condition = lower_condition(l, stmt->value);
    const Stmts *taken = decide(l, stmt, condition);
    if (!condition)
        return (Value){0};
    if (!taken)
        return (l->in_combiner ? select_side : branch_to_value)(l, stmt, condition);
    l->n_constant_branches++;
    Value value = lower_value_block(l, taken);
    l->n_constant_branches--;
    return value;
}

Value lower_value_block(Lowering *l, const Stmts *block) {
    Loop seal = {.gives_value = true}, *function = l->function, *loop = l->loop;
    ScopeMark mark = scope_open(l);
    l->function = l->loop = &seal;
    l->depth += LEVEL;
    for (int i = 0; i < block->count - 1; i++)
        lower_statement(l, block->items[i]);
    const Stmt *last = block->items[block->count - 1];
    Value value =
        last->kind == STMT_IF ? lower_if_value(l, last) : lower_expression(l, last->value);
    l->depth -= LEVEL;
    l->function = function;
    l->loop = loop;
    scope_close(l, mark);
    return value;
}

Value lower_short_circuit(Lowering *l, Operator op, Value left, const Expr *right) {
    bool is_or = op.kind == FORMULA_EITHER;
    IrValue *condition = operator_truth(l, left).ir;
    IrValues before = variables_save(l, l->variables.count);
    Arm arms[2], *open = &arms[is_or], *decided = &arms[!is_or];
    *open = begin_arm(l);
    open->result = value_force(l, operator_truth(l, lower_operand(l, right)));
    end_arm(l, open, &before);
    if (!open->result)
        return (Value){0};
    l->b.pos = op.pos;
    *decided = begin_arm(l);
    decided->result =
        ir_broadcast(&l->b, ir_const(&l->b, ELEM_BOOL, (Scalar){is_or}), open->result->type);
    end_arm(l, decided, &before);
    return value_ready(join_arms(l, condition, arms, &before));
}
