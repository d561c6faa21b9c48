#include "compiler/front/foreign/heading.h"

#include <errno.h>
#include <string.h>

#include "compiler/front/foreign/declaration.h"
#include "compiler/ir/build.h"

enum { MOST_THREADS = 1024, MOST_THREADS_ALONG_Z = 64, DEFAULT_THREADS = 256, MOST_LAYOUTS = 256 };

/* Reading this much text takes about as long as lowering an operation. */
enum { BYTES_PER_OPERATION = 8 };

static const char *const launch_keywords[BLOCK_COUNT] = {"x", "y", "z", "shared"};

static bool is_for_gpu(const Heading *h) {
    return h->kernel->foreign->language != LANGUAGE_C;
}

/* Attributes. */

void foreign_read_launch(Heading *h, const Attribute *attribute) {
    vec_each (argument, &attribute->arguments) {
        const char *word = argument->name ?: argument == attribute->arguments.items ? "x" : "";
        BlockValue value = 0;
        while (value < BLOCK_COUNT && !streq(word, launch_keywords[value]))
            value++;
        if (value == BLOCK_COUNT)
            faults_note(h->faults, argument->pos,
                        "@launch takes the threads, or x =, y = and z =, and then shared =");
        else if (h->syntax->block[value])
            faults_note(h->faults, argument->pos, "'%s' is given twice", word);
        else
            h->syntax->block[value] = heading_formula(h, argument->value, NAMES_SHAPE);
    }
}

/* It goes into generated code, where it must stay one expression. */
static const char *read_name(Heading *h, const Expr *expr) {
    static const char characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:<>,() +-*/%!=&|?";
    const char *name = expr->kind == EXPR_NAME || expr->kind == EXPR_STRING ? expr->name : "";
    bool is_name = *name && !name[strspn(name, characters)];
    return is_name && !strstr(name, "//") && !strstr(name, "/*") ? arena_strdup(h->arena, name)
                                                                 : NULL;
}

void foreign_read_symbol(Heading *h, const Attribute *attribute) {
    const Argument *argument = attribute->arguments.items;
    const char *name = read_name(h, argument->value);
    if (name)
        h->kernel->function = name;
    else
        faults_note(h->faults, argument->pos,
                    "@symbol takes a function's name, as in @symbol(\"k<float, TILE>\")");
}

void foreign_read_constant(Heading *h, const Argument *argument) {
    const Expr *tensor = argument->value;
    int param = tensor->kind == EXPR_NAME ? params_find(&h->kernel->params, tensor->name) : -1;
    vec_each (earlier, &h->syntax->constant_data)
        if (streq(earlier->symbol, argument->name))
            faults_note(h->faults, argument->pos, "@constant fills '%s' twice", argument->name);
    if (param < 0 || h->kernel->params.items[param].kind != PARAM_TENSOR ||
        h->kernel->params.items[param].strides[0])
        faults_note(h->faults, expr_start(tensor),
                    "@constant fills '%s' from a tensor of the kernel that has no strides",
                    argument->name);
    else if (h->syntax->constant_data.count < MAX_PARAMS)
        vec_push(h->arena, &h->syntax->constant_data, {argument->name, param, true});
}

static bool decides_launch(const KernelSyntax *syntax, const char *name) {
    for (BlockValue value = 0; value < BLOCK_COUNT; value++)
        if (syntax->block[value] && formula_mentions(syntax->block[value], name))
            return true;
    return false;
}

static void limit(Heading *h, const Formula *value, int64_t least, int64_t most, const char *why) {
    Arena *arena = h->arena;
    const Formula *holds = formula_apply(
        arena, FORMULA_BOTH, formula_apply(arena, FORMULA_GE, value, formula_int(arena, least)),
        formula_apply(arena, FORMULA_LE, value, formula_int(arena, most)));
    if (holds->kind != FORMULA_INT)
        vec_push(arena, &h->kernel->conditions, {holds, why});
    else if (!holds->value)
        faults_note(h->faults, h->kernel->pos, "kernel '%s' breaks %s", h->kernel->name, why);
}

/* The limits are conditions, so that a search never proposes a block past them. */
static void settle_launch(Heading *h) {
    const Formula **block = h->syntax->block, *threads = formula_int(h->arena, 1);
    bool has_block = block[BLOCK_X] || block[BLOCK_Y] || block[BLOCK_Z];
    for (BlockValue axis = BLOCK_X; axis <= BLOCK_Z; axis++) {
        if (!block[axis])
            block[axis] = formula_int(h->arena, has_block || axis > BLOCK_X ? 1 : DEFAULT_THREADS);
        limit(h, block[axis], 1, axis == BLOCK_Z ? MOST_THREADS_ALONG_Z : MOST_THREADS,
              "@launch's limit of 1 to 1024 threads along x and y, and 64 along z");
        threads = formula_apply(h->arena, FORMULA_MUL, threads, block[axis]);
    }
    limit(h, threads, 1, MOST_THREADS, "@launch's limit of 1024 threads in a block");
    block[BLOCK_SHARED] = block[BLOCK_SHARED] ?: formula_int(h->arena, 0);
    limit(h, block[BLOCK_SHARED], 0, INT32_MAX,
          "@launch's limit of 0 to 2^31 bytes of shared memory");
    vec_each (rule, &h->kernel->keys)
        if (decides_launch(h->syntax, rule->name))
            faults_note(h->faults, h->kernel->pos,
                        "%s decides @launch, so @key cannot let its values share a result",
                        rule->name);
    if (!h->syntax->grid[0])
        faults_note(h->faults, h->kernel->pos,
                    "kernel '%s' needs @grid, the number of blocks along each axis",
                    h->kernel->name);
}

/* The function's own parameters. */

static bool fills_constant(const KernelSyntax *syntax, int param) {
    vec_each (data, &syntax->constant_data)
        if (data->param == param)
            return true;
    return false;
}

/* A pointer to words may well stand for packed bytes, so only wide elements are held against it. */
static void check_type(Heading *h, int index, const CParam *own) {
    const Param *param = &h->kernel->params.items[index];
    const TypeSyntax *written = h->syntax->definition->parameters.items[index].type;
    bool is_tensor = param->kind == PARAM_TENSOR;
    if (own->is_pointer && !is_tensor)
        faults_note(h->faults, written->pos,
                    "'%s' is a scalar, but the function takes a pointer there", param->name);
    else if (!own->is_pointer && own->type && is_tensor)
        faults_note(h->faults, written->pos, "'%s' is a tensor, but the function takes %s there",
                    param->name, own->type);
    else if (!is_tensor && own->type && !written->generic &&
             elem_is_float(param->type) != (bool)strchr("fd", *own->type))
        faults_note(h->faults, written->pos, "'%s' is %s, but the function takes %s there",
                    param->name, elem_name(param->type), own->type);
    else if (is_tensor && own->type && !written->generic && elem_bytes(param->type) >= 4 &&
             (elem_is_float(param->type) != (bool)strchr("fd", *own->type) ||
              elem_bytes(param->type) != (strchr("dl", *own->type) ? 8 : 4)))
        faults_note(h->faults, written->pos, "'%s' has elements of %s, but the function's are %s",
                    param->name, elem_name(param->type), own->type);
}

/* A function may leave out all the tensors that reach it as __constant__ data. */
static bool match_function(Heading *h, const CFunction *function, bool is_alone) {
    int count = h->kernel->n_declared, n_constant = 0;
    for (int i = 0; i < count; i++)
        n_constant += fills_constant(h->syntax, i);
    bool takes_all = function->params.count == count;
    if (!takes_all && function->params.count != count - n_constant) {
        if (is_alone)
            faults_note(h->faults, h->kernel->pos,
                        "kernel '%s' has %d parameters, but the function on line %d%s%s has %d",
                        h->kernel->name, count, function->pos.line, function->file ? " of " : "",
                        function->file ?: "", function->params.count);
        return false;
    }
    vec_each (data, &h->syntax->constant_data)
        data->is_argument = takes_all;
    const CParam *own = function->params.items;
    for (int i = 0; i < count; i++) {
        Param *param = &h->kernel->params.items[i];
        bool is_tensor = param->kind == PARAM_TENSOR, is_constant = fills_constant(h->syntax, i);
        if (takes_all || !is_constant) {
            param->written |= is_tensor && !is_constant && !own->points_to_const;
            param->read |= is_tensor && !own->is_only_stored;
            if (is_alone)
                check_type(h, i, own);
            own++;
        }
        param->read |= is_constant;
    }
    return true;
}

/* What its definition does not rule out, a function may do. */
static void learn_accesses(Heading *h) {
    Kernel *kernel = h->kernel;
    CFunctions found = c_functions_find(h->faults->arena, kernel->foreign, kernel->function);
    bool is_known = false;
    vec_each (function, &found)
        is_known |= match_function(h, function, found.count == 1);
    for (int i = 0; !is_known && i < kernel->params.count; i++) {
        Param *param = &kernel->params.items[i];
        param->read = param->kind == PARAM_TENSOR;
        param->written = param->read && !fills_constant(h->syntax, i);
    }
}

/* Outputs whose size follows the configuration. */

static bool sizes_an_input(const Kernel *kernel, const char *name) {
    vec_each (param, &kernel->params)
        for (int axis = 0; axis < param->rank; axis++)
            if ((!param->written && formula_mentions(param->extents[axis], name)) ||
                (param->strides[axis] && formula_mentions(param->strides[axis], name)))
                return true;
    return false;
}

/* The greatest over some values of a constant, as a balanced tree. */
static const Formula *greatest(Arena *arena, const Formula *extent, const char *name,
                               const int64_t *values, int count) {
    if (count == 1)
        return formula_substitute(arena, extent, &(Bindings){&(Binding){name, *values}, 1});
    return formula_apply(arena, FORMULA_MAX, greatest(arena, extent, name, values, count / 2),
                         greatest(arena, extent, name, values + count / 2, count - count / 2));
}

/* All variants share one tensor, which so must hold the largest of them. */
static void widen_extent(Heading *h, const Param *param, const Formula **extent) {
    int64_t n_layouts = 1;
    vec_each (constant, &h->kernel->constants) {
        if (!formula_mentions(*extent, constant->name) || sizes_an_input(h->kernel, constant->name))
            continue;
        if ((n_layouts *= constant->values.count) > MOST_LAYOUTS) {
            faults_note(
                h->faults, h->kernel->pos,
                "an extent of '%s' follows more than %d configurations; write its largest value",
                param->name, MOST_LAYOUTS);
            return;
        }
        *extent = greatest(h->arena, *extent, constant->name, constant->values.items,
                           constant->values.count);
    }
}

static void check_macro(Heading *h, const char *name) {
    if (foreign_source_defines(h->kernel->foreign, name))
        faults_note(
            h->faults, h->kernel->pos,
            "an option sets the macro %s, which is the tuner's to set; pin it to fix its value",
            name);
}

int64_t foreign_check(Heading *h) {
    Kernel *kernel = h->kernel;
    vec_each (constant, &kernel->constants)
        check_macro(h, constant->name);
    vec_each (choice, &kernel->types)
        check_macro(h, choice->name);
    if (is_for_gpu(h))
        settle_launch(h);
    vec_each (multiple, &h->syntax->alignments)
        limit(h, multiple->formula, 1, INT64_MAX, "@aligned's need of a positive multiple");
    learn_accesses(h);
    vec_each (param, &kernel->params)
        for (int axis = 0; param->written && axis < param->rank; axis++)
            widen_extent(h, param, &param->extents[axis]);
    int64_t bytes = 0;
    vec_each (file, &kernel->foreign->files)
        bytes += (int64_t)strlen(file->text);
    return bytes / BYTES_PER_OPERATION;
}

/* Lowering. */

/* A plan has numbers for the block, so it serves only these values of the names in @launch. */
static int specialise(Arena *arena, const Kernel *kernel, const Bindings *shape, Diag *diag,
                      Bindings *known) {
    vec_each (param, &kernel->params) {
        const Binding *given = bindings_find(shape, param->name);
        if (!decides_launch(kernel->syntax, param->name))
            continue;
        if (!given)
            return diag_fail(diag, -EINVAL, "%s decides @launch, so the shape must give it",
                             param->name);
        bindings_set(known, arena, given->name, given->value);
    }
    return 0;
}

static int plan_launch(const KernelSyntax *syntax, const Bindings *known, Diag *diag,
                       IrKernel *ir) {
    LaunchPlan *plan = &ir->plan;
    for (int axis = 0; axis < 3; axis++)
        plan->grid[axis] = formula_substitute(ir->arena, syntax->grid[axis], known);
    int64_t values[BLOCK_COUNT];
    for (BlockValue value = 0; value < BLOCK_COUNT; value++)
        if (formula_evaluate(syntax->block[value], known, &values[value]) < 0 ||
            values[value] < (value != BLOCK_SHARED) ||
            values[value] > (value == BLOCK_SHARED ? INT32_MAX : MOST_THREADS))
            return diag_fail(diag, -ENOSPC, "%s of @launch is out of range",
                             launch_keywords[value]);
    for (int axis = 0; axis < 3; axis++)
        plan->threads *= plan->block[axis] = (int)values[axis];
    plan->shared_bytes = values[BLOCK_SHARED];
    plan->dynamic_shared = plan->shared_bytes > 0;
    vec_each (data, &syntax->constant_data)
        vec_push(ir->arena, &plan->constants, *data);
    return 0;
}

int foreign_lower(Arena *arena, const Kernel *kernel, const Specialisation *how, Diag *diag,
                  IrKernel **ret_ir) {
    IrKernel *ir = ir_kernel_new(arena, kernel->symbol);
    Bindings known = {0};
    vec_each (constant, &kernel->constants)
        bindings_set(&known, arena, constant->name,
                     bindings_get(how->config, constant->name, constant->values.items[0]));
    int r = specialise(arena, kernel, how->shape, diag, &known);
    if (r < 0)
        return r;
    lower_heading(ir, kernel, &known);
    ir->plan.threads = 1;
    r = kernel->syntax->grid[0] ? plan_launch(kernel->syntax, &known, diag, ir) : 0;
    ir->hints.threads = ir->plan.threads;
    if (r == 0)
        *ret_ir = ir;
    return r;
}
