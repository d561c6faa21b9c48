/* control.c: loops and jumps, which turn variables into SSA values. A loop carries every
 * variable in scope, and ir_simplify() drops those that it does not change. */
#include <inttypes.h>

#include "compiler/front/lower.h"

enum { MAX_UNROLL = 1024, COPIES_PER_OPERATION = 8 };

IrValues variables_save(Lowering *l, int count) {
    if (!lower_spend(l, count / COPIES_PER_OPERATION))
        count = 0;
    IrValues values = {arena_array(l->arena, IrValue *, count), count, count};
    for (int i = 0; i < count; i++)
        values.items[i] = l->variables.items[i]->value.ir;
    return values;
}

void variables_restore(Lowering *l, const IrValues *values) {
    for (int i = 0; i < values->count; i++)
        l->variables.items[i]->value.ir = values->items[i];
}

bool variables_differ(const Lowering *l, const IrValues *values) {
    for (int i = 0; i < values->count; i++)
        if (l->variables.items[i]->value.ir != values->items[i])
            return true;
    return false;
}

/* Ends the current block, unless a jump has, and passes on the first `count` variables. */
static void pass_on(Lowering *l, Opcode code, int count) {
    if (ir_terminator(l->b.block))
        return;
    IrValues values = variables_save(l, count);
    ir_terminate(&l->b, code, values.items, values.count);
}

void lower_unreachable(Lowering *l, const Stmts *block) {
    if (!l->attempt->checking || block->count == 0)
        return;
    IrValues before = variables_save(l, l->variables.count);
    ScopeMark mark = scope_open(l);
    IrBlock *outer = l->b.block, *unowned = ir_block_new(&l->b);
    l->n_unreachable++;
    ir_enter(&l->b, unowned);
    l->depth += LEVEL;
    vec_each (stmt, block) {
        lower_statement(l, *stmt);
        unowned->ops.count = 0; /* a jump must not hide what follows it */
    }
    l->depth -= LEVEL;
    l->n_unreachable--;
    ir_enter(&l->b, outer);
    scope_close(l, mark);
    variables_restore(l, &before);
}

/* Enters `loop->body`, where each variable becomes an argument. */
static void enter_loop(Lowering *l, Loop *loop) {
    loop->outer = l->loop;
    lower_spend(l, l->variables.count);
    loop->initial = variables_save(l, l->variables.count);
    loop->around = ir_enter(&l->b, loop->body);
    for (int i = 0; i < loop->initial.count; i++)
        l->variables.items[i]->value.ir =
            ir_block_arg(&l->b, loop->body, loop->initial.items[i]->type);
    l->loop = loop;
}

static void leave_loop(Lowering *l, const Loop *loop, Opcode last, SourcePos pos) {
    l->b.pos = pos;
    pass_on(l, last, loop->initial.count);
    ir_enter(&l->b, loop->around);
    l->loop = loop->outer;
}

/* Leaves the innermost loop if `condition` is `when`. */
static void break_if(Lowering *l, IrValue *condition, bool when) {
    IrBuilder *b = &l->b;
    IrBlock *leaving = ir_block_new(b), *staying = ir_block_new(b), *outer = ir_enter(b, leaving);
    pass_on(l, OP_BREAK, l->loop->initial.count);
    ir_enter(b, staying);
    pass_on(l, OP_YIELD, 0);
    ir_enter(b, outer);
    ir_if(b, condition, when ? leaving : staying, when ? staying : leaving);
}

static void continue_after(Lowering *l, const IrOp *loop) {
    variables_restore(l, &loop->results);
    if (l->function && l->function->returned)
        break_if(l, l->function->returned->value.ir, true);
}

static int lower_unroll(Lowering *l, const Expr *expr) {
    int64_t count;
    if (!expr || !lower_constant_expr(l, expr, "the count of unroll", &count))
        return 0;
    if (count >= 1 && count <= MAX_UNROLL)
        return (int)count;
    lower_misfit(l, FAULT_SHAPE, (Evidence){count},
                 "the count of unroll must be from 1 to %d, not %" PRId64, MAX_UNROLL, count);
    return 0;
}

static IrValue *lower_loop_step(Lowering *l, const Exprs *range) {
    IrValue *step = range->count > 2 ? lower_integer(l, range->items[2], "a loop's step") : NULL;
    step = step ? ir_convert(&l->b, step, ELEM_I64) : ir_index(&l->b, 1);
    int64_t known;
    if (ir_constant_int(step, &known) && known < 1)
        lower_misfit(l, FAULT_SHAPE, (Evidence){known},
                     "a loop's step must be positive, not %" PRId64, known);
    return step;
}

void lower_for(Lowering *l, const Stmt *stmt) {
    int unroll = lower_unroll(l, stmt->unroll);
    IrValue *low = lower_index(l, stmt->range.items[0], "a loop's bound");
    IrValue *high = lower_index(l, stmt->range.items[1], "a loop's bound");
    IrValue *step = lower_loop_step(l, &stmt->range);

    Loop loop = {.body = ir_block_new(&l->b)};
    Value index = value_ready(ir_block_arg(&l->b, loop.body, low->type));
    ScopeMark mark = scope_open(l);
    scope_bind(l, stmt->name, scope_new_symbol(l, index, "a loop's variable"));
    enter_loop(l, &loop);
    l->n_for_loops++;
    lower_block(l, &stmt->body);
    l->n_for_loops--;
    leave_loop(l, &loop, OP_CONTINUE, stmt->pos);
    scope_close(l, mark);

    IrOp *op = ir_for(&l->b, low, high, step, loop.initial.items, loop.initial.count, loop.body);
    op->attr.unroll = unroll;
    continue_after(l, op);
}

void lower_while(Lowering *l, const Stmt *stmt) {
    Loop loop = {.body = ir_block_new(&l->b)};
    enter_loop(l, &loop);
    IrValue *condition = stmt->value ? lower_condition(l, stmt->value) : NULL;
    if (condition)
        break_if(l, condition, false);
    if (condition && ir_is_zero(condition))
        lower_unreachable(l, &stmt->body);
    else
        lower_block(l, &stmt->body);
    leave_loop(l, &loop, OP_CONTINUE, stmt->pos);
    continue_after(l, ir_loop(&l->b, loop.initial.items, loop.initial.count, loop.body));
}

void lower_jump(Lowering *l, const Stmt *stmt) {
    if (stmt->kind == STMT_RETURN && !l->function) {
        pass_on(l, OP_RETURN, 0);
    } else if (l->function && l->function->gives_value &&
               (stmt->kind == STMT_RETURN || l->loop == l->function)) {
        lower_fail(l, "'break', 'continue' and 'return' cannot leave a block that gives a value");
    } else if (stmt->kind == STMT_RETURN) {
        l->function->returned->value.ir = ir_const(&l->b, ELEM_BOOL, (Scalar){true});
        pass_on(l, OP_BREAK, l->loop->initial.count);
    } else if (l->loop == l->function) {
        lower_fail(l, "'%s' must be inside a loop%s",
                   stmt->kind == STMT_BREAK ? "break" : "continue",
                   l->function ? " of its own fn" : "");
    } else {
        pass_on(l, stmt->kind == STMT_BREAK ? OP_BREAK : OP_CONTINUE, l->loop->initial.count);
    }
}

void lower_function_body(Lowering *l, const Definition *function) {
    Loop frame = {0}, *caller = l->function, *caller_loop = l->loop;
    if (function->returns) {
        frame.body = ir_block_new(&l->b);
        enter_loop(l, &frame);
        Value no = value_ready(ir_const(&l->b, ELEM_BOOL, (Scalar){false}));
        frame.returned = scope_new_symbol(l, no, NULL);
    }
    l->function = l->loop = &frame;
    lower_block(l, &function->body);
    if (function->returns) {
        leave_loop(l, &frame, OP_BREAK, function->pos);
        const IrOp *op = ir_loop(&l->b, frame.initial.items, frame.initial.count, frame.body);
        variables_restore(l, &op->results);
    }
    l->function = caller;
    l->loop = caller_loop;
}
