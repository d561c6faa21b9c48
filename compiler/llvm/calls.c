#include "compiler/llvm/calls.h"

#include "base/hash.h"
#include "compiler/llvm/access.h"

typedef struct Outline {
    Arena arena;
    int *numbers; /* by value: 0 if it takes no part */
    IrValues inputs;
    VEC(const IrOp *) ops; /* from the last to the first */
} Outline;

static void outline_done(Outline *o) {
    arena_done(&o->arena);
}

static void add_input(Outline *o, IrValue *value) {
    vec_push(&o->arena, &o->inputs, value);
    o->numbers[value->id] = -o->inputs.count;
}

static void reach(Outline *o, const IrOp *call, IrValue *value) {
    if (o->numbers[value->id] != 0 || ir_is(value, OP_CONST))
        return;
    if (value->op && value->block == call->block && ir_has(value->op, TRAIT_ELEMENTWISE))
        o->numbers[value->id] = 1;
    else
        add_input(o, value);
}

static void find_ops(Outline *o, const IrOp *call) {
    int last = call->operands.count - 1;
    for (int i = 0; i < last; i++)
        if (o->numbers[ir_operand(call, i)->id] == 0 && !ir_is(ir_operand(call, i), OP_CONST))
            add_input(o, ir_operand(call, i));
    reach(o, call, ir_operand(call, last));
    for (int i = call->block->ops.count - 1; i >= 0; i--) {
        const IrOp *op = call->block->ops.items[i];
        if (op->results.count != 1 || o->numbers[ir_result(op)->id] <= 0)
            continue;
        vec_push(&o->arena, &o->ops, op);
        o->numbers[ir_result(op)->id] = o->ops.count;
        vec_each (operand, &op->operands)
            reach(o, call, *operand);
    }
}

static void describe_value(const Outline *o, const IrValue *value, Text *out) {
    text_printf(out, " %d:%s", o->numbers[value->id], elem_name(value->type.elem));
    if (ir_is(value, OP_CONST))
        text_append(out, &value->op->attr.constant, sizeof(Scalar));
}

/* The callee's name and a hash of what the function does. */
static const char *name_of(Outline *o, const IrCallee *callee, const IrValue *expansion) {
    CLEANUP(text_done) Text text = {0};
    vec_each (input, &o->inputs)
        describe_value(o, *input, &text);
    vec_each (op, &o->ops) {
        text_printf(&text, "\n%s %s", op_info[(*op)->code].name,
                    elem_name(ir_result(*op)->type.elem));
        text_append(&text, &(*op)->attr, sizeof(IrAttributes));
        vec_each (operand, &(*op)->operands)
            describe_value(o, *operand, &text);
    }
    describe_value(o, expansion, &text);
    return arena_format(&o->arena, "%.64s$%.12s", callee->name,
                        hash_bytes(text.data, text.length).hex);
}

static void supply_constant(Scalars *inner, const IrValue *value) {
    if (ir_is(value, OP_CONST))
        scalars_compute(inner, value->op);
}

static LLVMValueRef define(Outline *o, const Scalars *s, const char *name,
                           const IrValue *expansion) {
    Emitter *e = s->e;
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    LLVMTypeRef *types = arena_array(&o->arena, LLVMTypeRef, o->inputs.count);
    for (int i = 0; i < o->inputs.count; i++)
        types[i] = access_type(e, o->inputs.items[i]->type.elem, 1);
    LLVMValueRef function =
        emit_function(e, name, access_type(e, expansion->type.elem, 1), types, o->inputs.count);
    LLVMSetLinkage(function, LLVMInternalLinkage);
    emit_attribute(e, function, LLVMAttributeFunctionIndex, "noinline");

    Scalars inner = scalars_new(e, &o->arena, s->kernel);
    for (int i = 0; i < o->inputs.count; i++)
        inner.values[o->inputs.items[i]->id] =
            access_decode(e, LLVMGetParam(function, i), o->inputs.items[i]->type.elem);
    for (int i = o->ops.count - 1; i >= 0; i--) {
        vec_each (operand, &o->ops.items[i]->operands)
            supply_constant(&inner, *operand);
        scalars_compute(&inner, o->ops.items[i]);
    }
    supply_constant(&inner, expansion);
    LLVMBuildRet(e->builder, access_encode(e, inner.values[expansion->id], expansion->type.elem));
    LLVMPositionBuilderAtEnd(e->builder, caller);
    return function;
}

LLVMValueRef emit_scalar_call(const Scalars *s, const IrOp *call) {
    Emitter *e = s->e;
    CLEANUP(outline_done) Outline o = {0};
    o.numbers = arena_array(&o.arena, int, s->kernel->n_values);
    find_ops(&o, call);
    const IrValue *expansion = ir_operand(call, call->operands.count - 1);
    const char *name = name_of(&o, &s->kernel->callees.items[call->attr.entry], expansion);
    LLVMValueRef function = LLVMGetNamedFunction(e->module, name) ?: define(&o, s, name, expansion);

    LLVMValueRef *args = arena_array(&o.arena, LLVMValueRef, o.inputs.count);
    for (int i = 0; i < o.inputs.count; i++)
        args[i] = access_encode(e, s->values[o.inputs.items[i]->id], o.inputs.items[i]->type.elem);
    LLVMValueRef result = LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function,
                                         args, o.inputs.count, "");
    return access_decode(e, result, expansion->type.elem);
}
