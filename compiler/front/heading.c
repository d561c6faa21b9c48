/* heading.c: a kernel's signature, and the formulas that its attributes make from the names. */
#include "compiler/front/kernel.h"

/* Formulas are walked by recursion, and for every configuration, so they must stay small. */
enum { MAX_FORMULA_NODES = 1024 };

const Choice *kernel_find_constant(const Kernel *kernel, const char *name) {
    vec_each (constant, &kernel->constants)
        if (streq(constant->name, name))
            return constant;
    return NULL;
}

const KeyRule *kernel_find_key_rule(const Kernel *kernel, const char *name) {
    vec_each (rule, &kernel->keys)
        if (streq(rule->name, name))
            return rule;
    return NULL;
}

bool kernel_constant_is_extent(const Kernel *kernel, const char *name) {
    if (!kernel_find_constant(kernel, name))
        return false;
    vec_each (param, &kernel->params)
        for (int axis = 0; axis < param->rank; axis++)
            if (formula_mentions(param->extents[axis], name) ||
                (param->strides[axis] && formula_mentions(param->strides[axis], name)))
                return true;
    return false;
}

static bool add_param(Heading *h, Param param, SourcePos pos) {
    if (h->kernel->params.count == MAX_PARAMS) {
        faults_note(h->faults, pos, "a kernel has at most %d parameters and dimensions",
                    MAX_PARAMS);
        return false;
    }
    vec_push(h->arena, &h->kernel->params, param);
    return true;
}

/* The const that a name stands for, unless the kernel has that name itself. */
static const Definition *find_const(const Heading *h, const char *name) {
    bool is_hidden =
        kernel_find_constant(h->kernel, name) || params_find(&h->kernel->params, name) >= 0;
    return is_hidden && h->n_open_consts == 0 ? NULL
                                              : names_get(&h->syntax->program->const_names, name);
}

/* Makes a dimension of each new name, in as many nodes as a formula can have. False only when
 * there is no room for one. */
static bool declare_names(Heading *h, const Expr *expr, int *n_nodes) {
    vec_each (operand, &expr->operands)
        if (*operand && ++*n_nodes <= MAX_FORMULA_NODES && !declare_names(h, *operand, n_nodes))
            return false;
    const char *name = expr->name;
    if (expr->kind != EXPR_NAME || find_const(h, name))
        return true;
    const Choice *constant = kernel_find_constant(h->kernel, name);
    int known = params_find(&h->kernel->params, name);
    if (constant) {
        vec_each (value, &constant->values)
            if (*value < 0)
                faults_note(h->faults, expr->pos, "'%s' is an extent, but can be negative", name);
    } else if (known < 0) {
        return add_param(h, (Param){.name = name, .kind = PARAM_DIM, .type = ELEM_I64}, expr->pos);
    } else if (h->kernel->foreign && h->kernel->params.items[known].kind == PARAM_SCALAR &&
               elem_is_integer(h->kernel->params.items[known].type)) {
        h->kernel->params.items[known].kind = PARAM_DIM;
    } else if (h->kernel->params.items[known].kind != PARAM_DIM) {
        faults_note(h->faults, expr->pos, "'%s' names both a parameter and a dimension", name);
    }
    return true;
}

/* An extent or a stride. Gives NULL only when there is no room for a new dimension. */
static const Formula *read_size(Heading *h, const Expr *expr, const char *what) {
    int n_nodes = h->n_nodes;
    if (!declare_names(h, expr, &n_nodes))
        return NULL;
    if (expr->kind == EXPR_NAME && !find_const(h, expr->name))
        return formula_name(h->arena, expr->name);
    const Formula *size =
        heading_formula(h, expr, expr->kind == EXPR_NUMBER ? NAMES_NONE : NAMES_SHAPE);
    if (size && size->kind == FORMULA_INT && size->value < 0)
        faults_note(h->faults, expr_start(expr), "%s cannot be negative", what);
    return size ? size : formula_int(h->arena, 1);
}

/* False if there is no room for a dimension. A new one may move the parameters. */
static bool read_layout(Heading *h, const TypeSyntax *type, int index) {
    Param tensor = h->kernel->params.items[index];
    vec_each (extent, &type->extents)
        if (!(tensor.extents[tensor.rank++] = read_size(h, *extent, "an extent")))
            return false;
    for (int axis = 0; axis < type->strides.count; axis++)
        if (!(tensor.strides[axis] = read_size(h, type->strides.items[axis], "a stride")))
            return false;
    h->kernel->params.items[index] = tensor;
    return true;
}

void heading_read_signature(Heading *h) {
    const Definition *definition = h->syntax->definition;
    vec_each (parameter, &definition->parameters) {
        const TypeSyntax *type = parameter->type;
        if (type->kind == TYPE_TILE)
            faults_note(h->faults, type->pos, "a parameter is a tensor or a scalar, not a tile");
        if (kernel_find_constant(h->kernel, parameter->name))
            faults_note(h->faults, parameter->pos,
                        "'%s' names both a parameter and an @autotune constant", parameter->name);
        ParamKind kind = type->kind == TYPE_SCALAR ? PARAM_SCALAR : PARAM_TENSOR;
        ElemType elem = type->elem;
        if (type->generic)
            kernel_find_type(h->kernel, type->generic, &elem);
        if (!add_param(h, (Param){parameter->name, kind, elem}, parameter->pos))
            return;
    }
    for (int i = 0; i < definition->parameters.count; i++)
        if (!read_layout(h, definition->parameters.items[i].type, i))
            return;
}

static bool is_in_shape(const Param *param) {
    return param->kind != PARAM_TENSOR && !elem_is_float(param->type);
}

bool heading_check_name(Heading *h, const char *name, SourcePos pos, NameLevel level) {
    static const char *const allowed[] = {
        [NAMES_NONE] = "numbers",
        [NAMES_CONSTANTS] = "numbers and @autotune constants",
        [NAMES_SHAPE] = "numbers, @autotune constants, dimensions and integer parameters",
    };
    const Kernel *kernel = h->kernel;
    int param = params_find(&kernel->params, name);
    bool is_constant = kernel_find_constant(kernel, name);
    if ((is_constant && level >= NAMES_CONSTANTS) ||
        (param >= 0 && level == NAMES_SHAPE && is_in_shape(&kernel->params.items[param])))
        return true;
    if (is_constant || param >= 0 || level == NAMES_NONE) {
        faults_note(h->faults, pos, "'%s' cannot be used here: only %s can", name, allowed[level]);
    } else if (faults_have_room(h->faults, FAULT_FIRM, pos)) {
        Suggestion close = {.typed = name};
        vec_each (constant, &kernel->constants)
            suggestion_offer(&close, constant->name);
        vec_each (other, &kernel->params)
            if (level == NAMES_SHAPE && is_in_shape(other))
                suggestion_offer(&close, other->name);
        faults_note(h->faults, pos, "unknown name '%s'%s", name, faults_hint(h->faults, &close));
    }
    return false;
}

static const Formula *join(Heading *h, Operator op, const Formula *left, const Formula *right) {
    if (!left || !right)
        return NULL;
    const Formula *formula = formula_apply(h->arena, op.kind, left, right);
    if (left->kind == FORMULA_INT && right->kind == FORMULA_INT && formula->kind != FORMULA_INT) {
        faults_note(h->faults, op.pos, "'%s' overflows or divides by zero here",
                    formula_operator(op.kind));
        return NULL;
    }
    return formula;
}

static const Formula *read_unary(Heading *h, const Expr *expr, NameLevel level) {
    const Formula *operand = heading_formula(h, expr->operands.items[0], level);
    const Formula *constant = formula_int(h->arena, streq(expr->name, "~") ? -1 : 0);
    if (streq(expr->name, "!"))
        return join(h, (Operator){FORMULA_EQ, expr->pos}, operand, constant);
    return join(h, (Operator){FORMULA_SUB, expr->pos}, constant, operand);
}

static const Formula *read_call(Heading *h, const Expr *call, NameLevel level) {
    static const FormulaKind functions[] = {FORMULA_CEIL_DIV, FORMULA_MIN, FORMULA_MAX};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!streq(call->name, formula_operator(functions[i])) || call->operands.count != 2)
            continue;
        const Formula *left = heading_formula(h, call->operands.items[0], level);
        const Formula *right = heading_formula(h, call->operands.items[1], level);
        return join(h, (Operator){functions[i], call->pos}, left, right);
    }
    faults_note(
        h->faults, call->pos,
        "an attribute or a tensor's type can call only ceil_div(a, b), min(a, b) and max(a, b)");
    return NULL;
}

static const Formula *read_const(Heading *h, const Definition *constant, SourcePos pos) {
    const TypeSyntax *type = constant->type;
    if (type && (type->kind != TYPE_SCALAR || type->elem != ELEM_I64)) {
        faults_note(h->faults, pos,
                    "const '%s' cannot be used here: only an untyped or i64 one can",
                    constant->name);
        return NULL;
    }
    uses_add(&h->syntax->used, h->arena, constant);
    h->n_open_consts++;
    const Formula *value = heading_formula(h, constant->value, NAMES_NONE);
    h->n_open_consts--;
    return value;
}

const Formula *heading_formula(Heading *h, const Expr *expr, NameLevel level) {
    h->n_nodes += level != NAMES_NONE || h->n_open_consts > 0;
    if (h->n_nodes > MAX_FORMULA_NODES) {
        faults_note(h->faults, h->syntax->definition->pos,
                    "the attributes and tensor types of kernel '%s' have more than %d numbers, "
                    "names and operators",
                    h->kernel->name, MAX_FORMULA_NODES);
        return NULL;
    }
    if (expr->kind == EXPR_BOOL || (expr->kind == EXPR_NUMBER && expr->elem == ELEM_I64))
        return formula_int(h->arena, expr->value.i);
    if (expr->kind == EXPR_NAME && find_const(h, expr->name))
        return read_const(h, find_const(h, expr->name), expr->pos);
    if (expr->kind == EXPR_NAME)
        return heading_check_name(h, expr->name, expr->pos, level)
                   ? formula_name(h->arena, expr->name)
                   : NULL;
    if (expr->kind == EXPR_UNARY)
        return read_unary(h, expr, level);
    if (expr->kind == EXPR_CALL)
        return read_call(h, expr, level);
    if (expr->kind != EXPR_CHAIN) {
        faults_note(h->faults, expr->pos,
                    "an attribute or a tensor's type takes whole numbers below 2^63");
        return NULL;
    }
    const Formula *formula = heading_formula(h, expr->operands.items[0], level);
    for (int i = 0; i < expr->operators.count; i++)
        formula = join(h, expr->operators.items[i], formula,
                       heading_formula(h, expr->operands.items[i + 1], level));
    return formula;
}
