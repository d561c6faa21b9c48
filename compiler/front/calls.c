/* calls.c: what a kernel comes to once its fns are expanded, worked out without expanding them.
 * Each fn is visited once, so a kernel that would expand to 2^60 operations is refused at once. */
#include <sys/param.h>

#include "compiler/front/builtins.h"
#include "compiler/front/kernel.h"

/* Names and numbers are not operations, but lowering them takes time too. */
enum { MAX_NODES = 8 * MAX_OPERATIONS };

typedef struct Cost {
    int64_t operations, nodes;
    int depth; /* the deepest point */
    bool has_effects;
} Cost;

typedef struct Callee {
    Cost cost;
    bool finished;
} Callee;

typedef struct Survey {
    KernelSyntax *syntax;
    Arena *arena;
    Faults *faults;
    bool failed;
} Survey;

static void survey_expr(Survey *s, const Expr *expr, int depth, Cost *cost);
static void survey_block(Survey *s, const Stmts *block, int depth, Cost *cost);

/* Adds a part that starts at `depth`; false once the survey has failed. */
static bool add_cost(Survey *s, Cost *cost, Cost part, int depth, SourcePos pos) {
    if (s->failed)
        return false;
    s->syntax->n_surveyed++;
    cost->operations += part.operations;
    cost->nodes += part.nodes;
    cost->depth = MAX(cost->depth, depth + part.depth);
    cost->has_effects |= part.has_effects;
    bool too_deep = cost->depth > MAX_DEPTH;
    s->failed = too_deep || cost->operations > MAX_OPERATIONS || cost->nodes > MAX_NODES;
    if (too_deep)
        faults_note(s->faults, pos, "nesting goes past %d levels", MAX_NESTING);
    else if (s->failed)
        faults_note(s->faults, pos, TOO_MANY_OPERATIONS, s->syntax->definition->name);
    return !s->failed;
}

static void survey_call(Survey *s, const Expr *call, int depth, Cost *cost) {
    const Definition *function = names_get(&s->syntax->program->function_names, call->name);
    if (!function) {
        cost->has_effects |= builtin_may_have_effects(call);
        return;
    }
    void **slot = names_slot(&s->syntax->calls, s->arena, call->name);
    Callee *callee = *slot;
    if (!callee) {
        *slot = callee = arena_new(s->arena, Callee);
        uses_add(&s->syntax->used, s->arena, function);
        if (function->value)
            survey_expr(s, function->value, depth + LEVEL, &callee->cost);
        survey_block(s, &function->body, depth, &callee->cost);
        callee->cost.depth = MAX(callee->cost.depth - depth, 0);
        callee->finished = true;
    } else if (!callee->finished && !s->failed) {
        faults_note(s->faults, call->pos,
                    "fn '%s' calls itself; recursion is an error, since a fn is expanded at each "
                    "call",
                    call->name);
        s->failed = true;
    }
    add_cost(s, cost, callee->cost, depth, call->pos);
}

static void survey_list(Survey *s, const Exprs *list, int depth, Cost *cost) {
    vec_each (expr, list)
        survey_expr(s, *expr, depth, cost);
}

static void survey_expr(Survey *s, const Expr *expr, int depth, Cost *cost) {
    if (!expr)
        return;
    bool operates = expr->kind == EXPR_UNARY || expr->kind == EXPR_CALL || expr->kind == EXPR_INDEX;
    Cost own = {.operations = operates + expr->operators.count, .nodes = 1};
    if (!add_cost(s, cost, own, depth, expr->pos))
        return;
    survey_list(s, &expr->operands, depth + expr_depth(expr), cost);
    survey_block(s, &expr->block, depth, cost);
    if (expr->kind == EXPR_CALL)
        survey_call(s, expr, depth, cost);
}

static void survey_block(Survey *s, const Stmts *block, int depth, Cost *cost) {
    depth += LEVEL;
    vec_each (item, block) {
        const Stmt *stmt = *item;
        if (!add_cost(s, cost, (Cost){.operations = stmt->kind != STMT_CALL}, depth, stmt->pos))
            return;
        if (stmt->type)
            survey_list(s, &stmt->type->extents, depth, cost);
        survey_expr(s, stmt->target, depth, cost);
        survey_expr(s, stmt->value, depth, cost);
        survey_expr(s, stmt->unroll, depth, cost);
        survey_list(s, &stmt->range, depth, cost);
        survey_block(s, &stmt->body, depth, cost);
        survey_block(s, &stmt->otherwise, depth, cost);
        cost->has_effects |=
            stmt->kind != STMT_LET && stmt->kind != STMT_VALUE && stmt->kind != STMT_CALL;
    }
}

bool calls_survey(KernelSyntax *syntax, Arena *arena, Faults *faults) {
    Survey s = {.syntax = syntax, .arena = arena, .faults = faults};
    Cost cost = {0};
    survey_block(&s, &syntax->definition->body, 0, &cost);
    syntax->operations = cost.operations;
    return !s.failed;
}

bool calls_have_effects(const KernelSyntax *syntax, const Expr *expr) {
    if (expr->kind == EXPR_BLOCK)
        return true;
    if (expr->kind == EXPR_CALL) {
        const Callee *callee = names_get(&syntax->calls, expr->name);
        if (callee ? callee->cost.has_effects : builtin_may_have_effects(expr))
            return true;
    }
    vec_each (operand, &expr->operands)
        if (*operand && calls_have_effects(syntax, *operand))
            return true;
    return false;
}

void uses_add(Uses *uses, Arena *arena, const Definition *definition) {
    void **slot = names_slot(&uses->names[definition->is_const], arena, definition->name);
    if (!*slot)
        vec_push(arena, &uses->list, definition);
    *slot = uses;
}
