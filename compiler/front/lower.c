/* lower.c: one run of lowering, from the parameters to the launch plan. */
#include "compiler/front/lower.h"

#include <inttypes.h>

#include "compiler/ir/affine.h"
#include "compiler/ir/simplify.h"

/* One operation of the source is seldom more than three of the IR. */
enum { MOST_WORK = 4 * MAX_OPERATIONS, MOST_REPEATED_WORK = 3 * MOST_WORK };

SourcePos lower_place(const Lowering *l) {
    return l->prelude_call ? l->prelude_call->pos : l->b.pos;
}

static void add_fault(Lowering *l, Fault fault, const char *format, va_list args) PRINTF(3, 0);

static void add_fault(Lowering *l, Fault fault, const char *format, va_list args) {
    CLEANUP(text_done) Text message = {0};
    if (l->prelude_call)
        text_printf(&message, "in the built-in %s: ", l->prelude_call->name);
    text_vprintf(&message, format, args);
    if (l->call)
        text_printf(&message, " (from the call of %s on line %d)", l->call->name,
                    l->call->pos.line);
    fault.pos = lower_place(l);
    fault.guarded = l->n_constant_branches > 0;
    fault.message = text_string(&message);
    faults_add(&l->attempt->faults, fault);
}

Value lower_fail(Lowering *l, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_fault(l, (Fault){.kind = FAULT_FIRM}, format, args);
    va_end(args);
    return (Value){0};
}

void lower_misfit(Lowering *l, FaultKind kind, Evidence evidence, const char *format, ...) {
    if (l->n_unreachable > 0)
        return;
    va_list args;
    va_start(args, format);
    add_fault(l, (Fault){.kind = kind, .evidence = evidence}, format, args);
    va_end(args);
}

bool lower_can_fail(const Lowering *l) {
    return faults_have_room(&l->attempt->faults, FAULT_FIRM, lower_place(l));
}

bool lower_spend(Lowering *l, int64_t work) {
    l->extra_work += work;
    int64_t spent = l->extra_work + l->b.kernel->n_ops;
    if (!l->exhausted && (spent > MOST_WORK || l->attempt->work > MOST_REPEATED_WORK)) {
        l->exhausted = true;
        lower_fail(l, TOO_MANY_OPERATIONS, l->attempt->kernel->name);
    }
    return !l->exhausted;
}

bool lower_step(Lowering *l) {
    if (l->n_unsurveyed > 0 && l->depth > MAX_DEPTH && !l->exhausted) {
        l->exhausted = true;
        lower_fail(l, "nesting goes past %d levels; a fn or a const cannot use itself",
                   MAX_NESTING);
    }
    return lower_spend(l, l->n_unsurveyed > 0);
}

/* Code for one value of a dimension cannot be the result for all that share a key. */
static void specialise(Lowering *l, int dim) {
#define KEYED "dimension %s decides a tile's extent, so @key cannot let its values share a result"
    const char *name = l->attempt->kernel->params.items[dim].name;
    if (!kernel_find_key_rule(l->attempt->kernel, name) || l->n_unreachable > 0) {
        l->attempt->specialised[dim] = l->must_repeat = true;
    } else if (l->n_constant_branches == 0) {
        lower_fail(l, KEYED, name);
    } else {
        lower_misfit(l, FAULT_SHAPE, (Evidence){dim}, KEYED, name);
        l->attempt->specialised[dim] = l->must_repeat = true;
    }
}

/* Marks the dimensions that a scalar is worked out from. */
static void specialise_sources(Lowering *l, const IrValue *root) {
    while (l->searched.count < l->b.kernel->n_values)
        vec_push(l->arena, &l->searched, false);
    VEC(const IrValue *) stack = {0};
    vec_push(l->arena, &stack, root);
    while (stack.count > 0) {
        const IrValue *value = stack.items[--stack.count];
        if (!value->op || l->searched.items[value->id])
            continue;
        l->searched.items[value->id] = true;
        int param = value->op->attr.param;
        if (ir_is(value, OP_PARAM) && l->b.kernel->plan.params.items[param].kind == PARAM_DIM)
            specialise(l, param);
        if (ir_has(value->op, TRAIT_ELEMENTWISE) || ir_is(value, OP_IF))
            vec_each (operand, &value->op->operands)
                vec_push(l->arena, &stack, *operand);
    }
}

/* Whether a variable that control flow has merged lies at most `depth` steps beneath a value. */
static bool comes_from_variable(const Lowering *l, const IrValue *value, int depth) {
    if (!value->op || value->op->regions[0]) {
        vec_each (variable, &l->variables)
            if ((*variable)->value.ir == value)
                return true;
    } else if (depth > 0 && ir_has(value->op, TRAIT_ELEMENTWISE)) {
        vec_each (operand, &value->op->operands)
            if (comes_from_variable(l, *operand, depth - 1))
                return true;
    }
    return false;
}

bool lower_constant(Lowering *l, IrValue *value, const char *what, const char *advice,
                    int64_t *ret_constant) {
    enum { SEARCH_DEPTH = 4 };
    Affine sum = affine_of(value);
    if (sum.n_terms == 0) {
        *ret_constant = sum.constant;
        return true;
    }
    if (l->attempt->open)
        return false;
    for (int i = 0; i < sum.n_terms; i++)
        specialise_sources(l, sum.terms[i].value);
    if (l->must_repeat || !lower_can_fail(l))
        return false;
    if (!advice && comes_from_variable(l, value, SEARCH_DEPTH))
        advice = "; a 'var' stops being one at a loop or a run-time 'if', so declare it with 'let'";
    lower_fail(l, "%s must be a compile-time constant%s", what, advice ? advice : "");
    return false;
}

/* The constants of this run: the configuration and the specialised dimensions. */
static Bindings known_values(Lowering *l) {
    Attempt *attempt = l->attempt;
    const Kernel *kernel = attempt->kernel;
    Bindings known = {0};
    vec_each (constant, &kernel->constants) {
        int64_t value =
            bindings_get(attempt->how.config, constant->name, constant->values.items[0]);
        bindings_set(&known, l->arena, constant->name, value);
    }
    for (int i = 0; i < kernel->params.count; i++) {
        if (!attempt->specialised[i])
            continue;
        const char *name = kernel->params.items[i].name;
        if (!bindings_find(attempt->how.shape, name))
            lower_fail(l, "dimension %s is the extent of a tile, so the shape must give it", name);
        bindings_set(&known, l->arena, name, bindings_get(attempt->how.shape, name, 1));
        attempt->follows_launch = true;
    }
    return known;
}

static void declare_params(Lowering *l, const Bindings *known) {
    const Kernel *kernel = l->attempt->kernel;
    vec_each (constant, &kernel->constants) {
        Value value = value_literal(ELEM_I64, (Scalar){bindings_get(known, constant->name, 0)});
        scope_bind(l, constant->name, scope_new_symbol(l, value, "an @autotune constant"));
    }
    for (int i = 0; i < kernel->params.count; i++) {
        const Param *param = &kernel->params.items[i];
        Value value = {VALUE_VIEW, param->type};
        if (param->kind == PARAM_TENSOR)
            value.view = view_of_tensor(l, i);
        else if (l->attempt->specialised[i])
            value = value_ready(ir_index(&l->b, bindings_get(known, param->name, 0)));
        else
            value = value_ready(ir_param(&l->b, i));
        const char *what = param->kind == PARAM_DIM ? "a dimension" : "a parameter of the kernel";
        scope_bind(l, param->name, scope_new_symbol(l, value, what));
    }
}

/* Specialised dimensions keep their names in conditions, so that a launch checks them. */
void lower_heading(IrKernel *ir, const Kernel *kernel, const Bindings *known) {
    Arena *arena = ir->arena;
    vec_each (declared, &kernel->params) {
        Param param = *declared;
        param.name = arena_strdup(arena, param.name);
        for (int axis = 0; axis < param.rank; axis++) {
            param.extents[axis] = formula_substitute(arena, param.extents[axis], known);
            if (param.strides[axis])
                param.strides[axis] = formula_substitute(arena, param.strides[axis], known);
        }
        vec_push(arena, &ir->plan.params, param);
    }
    Bindings config = {.items = known->items, .count = kernel->constants.count};
    vec_each (condition, &kernel->conditions) {
        const Formula *holds = formula_substitute(arena, condition->holds, &config);
        if (holds->kind != FORMULA_INT || holds->value == 0)
            vec_push(arena, &ir->plan.assumptions, {holds, arena_strdup(arena, condition->why)});
    }
    vec_each (dim, known) {
        if (bindings_find(&config, dim->name))
            continue;
        vec_push(arena, &ir->plan.assumptions,
                 {formula_apply(arena, FORMULA_EQ, formula_name(arena, dim->name),
                                formula_int(arena, dim->value)),
                  arena_format(arena, "the specialisation %s = %" PRId64, dim->name, dim->value)});
    }
}

static void settle_grid(Lowering *l, const Bindings *known) {
    IrKernel *ir = l->b.kernel;
    if (l->syntax->grid[0]) {
        for (int axis = 0; axis < 3; axis++)
            ir->plan.grid[axis] = formula_substitute(ir->arena, l->syntax->grid[axis], known);
    } else if (l->syntax->persistent) {
        ir->plan.grid[0] = formula_name(ir->arena, PLAN_UNITS);
    } else if (grid_infer(ir, &l->attempt->faults) && !l->attempt->checking) {
        ir_simplify(ir);
    }
}

/* False if the run must be repeated. */
static bool lower_once(Arena *arena, Attempt *attempt) {
    CLEANUP(arena_done) Arena scratch = {0};
    const KernelSyntax *syntax = attempt->kernel->syntax;
    IrKernel *ir = ir_kernel_new(attempt->checking ? &scratch : arena, attempt->kernel->symbol);
    Lowering l = {.attempt = attempt, .syntax = syntax, .arena = &scratch, .b = ir_builder(ir)};
    l.b.pos = syntax->definition->pos;
    attempt->faults = (Faults){.arena = attempt->faults.arena};
    attempt->footprint = (Footprint){0};

    Bindings known = known_values(&l);
    if (attempt->faults.n_firm > 0)
        return true;
    if (!attempt->how.is_super_tile)
        ir->hints = hints_evaluate(syntax, &known, attempt->how.target, &attempt->faults);
    ir->plan.threads = ir->hints.threads;
    ir->plan.cooperative = syntax->persistent;
    lower_heading(ir, attempt->kernel, &known);
    declare_params(&l, &known);
    lower_block(&l, &syntax->definition->body);
    attempt->work += ir->n_ops + syntax->operations + l.extra_work;
    if (l.must_repeat || attempt->faults.list.count > 0)
        return !l.must_repeat || l.exhausted;

    /* All that a check can still learn is that the grid cannot be inferred. */
    if (attempt->checking && !(l.reads_block_index && kernel_infers_grid(syntax)))
        return true;
    order_settle(&l);
    ir_simplify(ir);
    settle_grid(&l, &known);
    attempt->ir = attempt->faults.list.count == 0 && !attempt->checking ? ir : NULL;
    return true;
}

void lower_attempt(Arena *arena, Attempt *attempt) {
    while (!lower_once(arena, attempt))
        continue;
}
