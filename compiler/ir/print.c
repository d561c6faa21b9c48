#include "compiler/ir/print.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"

typedef struct Printer {
    const IrKernel *kernel;
    Text *out;
} Printer;

static const char *const order_names[] = {"", "relaxed", "acquire", "release", "acq_rel"};
static const char *const scope_names[] = {"block", "device", "system"};
static const char *const update_names[] = {"add", "min", "max", "and", "or", "xor", "exchange"};
static const char *const matrix_names[] = {"", " tensorcore", " tensorcore(sync)",
                                           " tensorcore(wmma)"};

void ir_print_type(const IrType *type, Text *out) {
    text_puts(out, elem_name(type->elem));
    for (int axis = 0; axis < type->rank; axis++)
        text_printf(out, "%s%" PRId64, axis ? ", " : "[", type->extents[axis]);
    text_puts(out, type->rank ? "]" : "");
}

static void print_constant(const IrValue *value, Text *out) {
    Scalar constant = value->op->attr.constant;
    ElemType elem = value->type.elem;
    if (elem_is_float(elem))
        text_printf(out, "%.*g", elem == ELEM_F64 ? 17 : 9, constant.f);
    else if (elem == ELEM_BOOL)
        text_puts(out, constant.u ? "true" : "false");
    else if (elem_is_signed(elem))
        text_printf(out, "%" PRId64, constant.i);
    else
        text_printf(out, "%" PRIu64, constant.u);
    if (elem != ELEM_I64 && elem != ELEM_BOOL)
        text_printf(out, ":%s", elem_name(elem));
}

/* Constants and parameters are written where they are used. */
static void print_value(const Printer *p, const IrValue *value) {
    if (ir_is(value, OP_CONST))
        print_constant(value, p->out);
    else if (ir_is(value, OP_PARAM))
        text_printf(p->out, "%%%s", p->kernel->plan.params.items[value->op->attr.param].name);
    else
        text_printf(p->out, "%%%d", value->id);
}

static void print_values(const Printer *p, const IrValues *values, int first, int end,
                         const char *before) {
    for (int i = first; i < end; i++) {
        text_puts(p->out, i == first ? before : ", ");
        print_value(p, values->items[i]);
    }
}

static bool is_whole_axis(const Printer *p, const IrOp *op, const IrWindow *window, int axis) {
    int64_t high;
    bool is_constant = ir_constant_int(window->high[axis], &high);
    if (!ir_is_zero(window->low[axis]))
        return false;
    if (ir_has(op, TRAIT_PURE))
        return is_constant && high == ir_operand(op, 0)->type.extents[axis];
    const Params *params = &p->kernel->plan.params;
    const Formula *extent = params->items[op->attr.param].extents[axis];
    if (extent->kind == FORMULA_INT)
        return is_constant && high == extent->value;
    return extent->kind == FORMULA_NAME && ir_is(window->high[axis], OP_PARAM) &&
           window->high[axis]->op->attr.param == params_find(params, extent->name);
}

static void print_window(const Printer *p, const IrOp *op) {
    IrWindow window = ir_window(op);
    for (int axis = 0; axis < window.rank; axis++) {
        text_puts(p->out, axis ? ", " : "[");
        print_value(p, window.origin[axis]);
        if (is_whole_axis(p, op, &window, axis))
            continue;
        text_puts(p->out, " in ");
        print_value(p, window.low[axis]);
        text_puts(p->out, "..");
        print_value(p, window.high[axis]);
    }
    text_puts(p->out, "]");
}

static void print_operands(const Printer *p, const IrOp *op) {
    const IrValues *operands = &op->operands;
    int leading = op_info[op->code].n_leading;
    if (op->code == OP_FOR) {
        print_values(p, operands, 0, 1, " ");
        print_values(p, operands, 1, 2, " to ");
        print_values(p, operands, 2, 3, " step ");
    } else if (ir_has(op, TRAIT_READS | TRAIT_WRITES)) {
        text_printf(p->out, " %s", p->kernel->plan.params.items[op->attr.param].name);
        if (ir_has(op, TRAIT_WINDOW))
            print_window(p, op);
        if (ir_has(op, TRAIT_INDEXED)) {
            print_values(p, operands, leading + 1, operands->count, "[");
            print_values(p, operands, leading, leading + 1, "] if ");
        }
        print_values(p, operands, 0, leading, ", ");
    } else if (ir_has(op, TRAIT_WINDOW)) {
        print_values(p, operands, 0, 1, " ");
        print_window(p, op);
        print_values(p, operands, 1, leading, ", ");
    } else if (op->code != OP_LOOP) {
        print_values(p, operands, 0, operands->count, " ");
    }
    if (ir_is_loop(op))
        print_values(p, operands, leading, operands->count, " carry ");
}

static void print_attributes(const IrOp *op, Text *out) {
    const IrAttributes *attr = &op->attr;
    if (op->code == OP_BLOCK_ID || op->code == OP_GRID_DIM || op->code == OP_IOTA ||
        op->code == OP_REDUCE || op->code == OP_SCAN)
        text_printf(out, " axis %d", attr->axis);
    for (int axis = 0; op->code == OP_PERMUTE && axis < ir_result(op)->type.rank; axis++)
        text_printf(out, "%s%d", axis ? ", " : " axes ", attr->axes[axis]);
    if (attr->unroll)
        text_printf(out, " unroll %d", attr->unroll);
    if (attr->reverse)
        text_puts(out, " reverse");
    if (op->code == OP_ATOMIC)
        text_printf(out, " %s", update_names[attr->update]);
    if (attr->order != ORDER_NONE)
        text_printf(out, " %s %s", order_names[attr->order], scope_names[attr->scope]);
}

static void print_special_attributes(const IrKernel *kernel, const IrOp *op, Text *out) {
    const IrAttributes *attr = &op->attr;
    if (attr->rounding != ROUNDING_RINT)
        text_printf(out, " %s", rounding_names[attr->rounding]);
    if (attr->saturate)
        text_puts(out, " saturate");
    if (op->code == OP_LOOKUP)
        text_printf(out, " in %s", kernel->tables.items[attr->entry].name);
    if (op->code == OP_CALL)
        text_printf(out, " as %s", kernel->callees.items[attr->entry].name);
    if (op->code == OP_ASSUME)
        text_printf(out, " %s", promise_names[attr->promise]);
    for (int axis = 0; op->code == OP_ASSUME && axis < MAX_RANK && attr->axes[axis]; axis++)
        text_printf(out, "%s%d", axis ? ", " : " ", attr->axes[axis]);
    if (ir_has(op, TRAIT_REPORTS)) {
        CLEANUP(json_decrefp)
        json_t *text = json_text(kernel->plan.messages.items[attr->entry].text);
        CLEANUP(freep) char *quoted = json_dumps(text, JSON_ENCODE_ANY);
        text_printf(out, " %s", quoted);
    }
}

static void print_block(const Printer *p, const IrBlock *block, int indent);

static void print_op(const Printer *p, const IrOp *op, int indent) {
    text_printf(p->out, "%*s", indent, "");
    print_values(p, &op->results, 0, op->results.count, "");
    text_printf(p->out, "%s%s", op->results.count ? " = " : "", op_info[op->code].name);
    print_operands(p, op);
    print_attributes(op, p->out);
    print_special_attributes(p->kernel, op, p->out);
    for (int i = 0; i < op->results.count; i++) {
        text_puts(p->out, i ? ", " : " : ");
        ir_print_type(&op->results.items[i]->type, p->out);
        text_puts(p->out, op->results.items[i]->pinned_as ? " in registers" : "");
        text_puts(p->out, op->results.items[i]->in_shared ? " in shared memory" : "");
    }
    for (int i = 0; i < 2 && op->regions[i]; i++) {
        const IrValues *args = &op->regions[i]->args;
        print_values(p, args, 0, args->count, " (");
        text_printf(p->out, "%s%s {\n", args->count ? ")" : "", i ? " else" : "");
        print_block(p, op->regions[i], indent + 2);
        text_printf(p->out, "%*s}", indent, "");
    }
    text_puts(p->out, "\n");
}

static void print_block(const Printer *p, const IrBlock *block, int indent) {
    vec_each (op, &block->ops)
        if ((*op)->code != OP_CONST && (*op)->code != OP_PARAM)
            print_op(p, *op, indent);
}

static void print_formulas(const Formula *const *formulas, int count, Text *out) {
    for (int i = 0; i < count; i++) {
        text_puts(out, i ? ", " : "");
        formula_print(formulas[i], out);
    }
}

static void print_signature(const IrKernel *kernel, Text *out) {
    text_printf(out, "kernel %s(", kernel->name);
    vec_each (param, &kernel->plan.params) {
        text_printf(out, "%s%s: ", param == kernel->plan.params.items ? "" : ", ", param->name);
        if (param->kind != PARAM_TENSOR) {
            text_puts(out, param->kind == PARAM_DIM ? "dim" : elem_name(param->type));
            continue;
        }
        text_printf(out, "%stensor<%s>[", param->written ? "written " : "", elem_name(param->type));
        print_formulas(param->extents, param->rank, out);
        if (param->strides[0]) {
            text_puts(out, "] strides [");
            print_formulas(param->strides, param->rank, out);
        }
        text_puts(out, "]");
    }
    text_puts(out, ")\n");
}

static void print_further_hints(const IrHints *hints, Text *out) {
    if (hints->f32_factors)
        text_printf(out, " as %s", elem_name(hints->f32_factors));
    if (hints->vector_bits)
        text_printf(out, " vector %d", hints->vector_bits);
    if (hints->cluster_blocks)
        text_printf(out, " cluster %d", hints->cluster_blocks);
    text_puts(out, hints->unchecked ? " unchecked\n" : "\n");
}

static void print_definitions(const IrKernel *kernel, Text *out) {
    static const char *const platforms[] = {"cpu", "cuda", "hip"};
    vec_each (table, &kernel->tables) {
        text_printf(out, "table %s: %s[%" PRId64 "] =", table->name, elem_name(table->elem),
                    table->count);
        for (int64_t i = 0; i < table->count; i++) {
            text_puts(out, i ? ", " : " ");
            scalar_print(scalar_load(table->data, i, table->elem), table->elem, out);
        }
        text_puts(out, "\n");
    }
    vec_each (callee, &kernel->callees) {
        text_printf(out, "callee %s%s", callee->name, callee->never_inline ? " never_inline" : "");
        for (Platform platform = 0; platform < PLATFORM_COUNT; platform++)
            if (callee->intrinsics[platform])
                text_printf(out, " %s %s", platforms[platform], callee->intrinsics[platform]);
        text_puts(out, "\n");
    }
}

void ir_print(const IrKernel *kernel, Text *out) {
    const IrHints *hints = &kernel->hints;
    print_signature(kernel, out);
    text_puts(out, "grid ");
    print_formulas(kernel->plan.grid, 3, out);
    text_printf(out, "%s\nlaunch %d, %d, %d%s%s%s%s",
                kernel->plan.cooperative ? " cooperative" : "", hints->threads, hints->min_blocks,
                hints->max_registers, hints->pipeline ? " pipeline" : "",
                hints->padstage ? " padstage" : "", hints->dynshared ? " dynshared" : "",
                matrix_names[hints->tensorcore]);
    print_further_hints(hints, out);
    print_definitions(kernel, out);
    vec_each (condition, &kernel->plan.assumptions) {
        text_puts(out, "assume ");
        formula_print(condition->holds, out);
        text_puts(out, "\n");
    }
    text_puts(out, "{\n");
    print_block(&(Printer){kernel, out}, kernel->body, 2);
    text_puts(out, "}\n");
}
