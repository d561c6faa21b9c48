#include "compiler/ir/expand.h"

#include "compiler/ir/rewrite.h"
#include "compiler/ir/simplify.h"

typedef struct Expansion {
    Platform platform;
    int journal; /* its parameter; the next one is its length */
} Expansion;

static IrValue *block_number(IrBuilder *b) {
    IrValue *number = ir_block_id(b, 2);
    for (int axis = 1; axis >= 0; axis--)
        number = ir_binary(b, OP_ADD, ir_binary(b, OP_MUL, number, ir_grid_dim(b, axis)),
                           ir_block_id(b, axis));
    return number;
}

/* Gives the old word. */
static IrValue *update_word(IrBuilder *b, int journal, int word, AtomicUpdate update,
                            IrValue *value) {
    value = ir_convert(b, value, ELEM_U64);
    IrAttributes attr = {
        .param = journal, .update = update, .order = ORDER_RELAXED, .scope = SCOPE_DEVICE};
    IrIndexed at = {.rank = 1, .index = {ir_index(b, word)}};
    return ir_convert(b, ir_indexed_op(b, OP_ATOMIC, &value, at, attr), ELEM_I64);
}

/* Writes a scalar or a row of them, and gives the place after it. */
static IrValue *write_words(IrBuilder *b, int journal, IrValue *at, IrValue *value) {
    IrValue *words = elem_is_float(value->type.elem)
                         ? ir_bitcast(b, ir_convert(b, value, ELEM_F64), ELEM_U64)
                         : ir_convert(b, value, ELEM_U64);
    ir_store(b, journal, (IrWindow){.rank = 1, .origin = {at}}, words);
    return ir_binary(b, OP_ADD, at, ir_index(b, ir_elements(&value->type)));
}

static void expand_print(IrBuilder *b, const IrOp *op, int journal) {
    int words = journal_record_words(&b->kernel->plan.messages.items[op->attr.entry]);
    IrValue *at = update_word(b, journal, JOURNAL_CLAIMED, UPDATE_ADD, ir_index(b, words));
    at = ir_binary(b, OP_ADD, at, ir_index(b, JOURNAL_RECORDS));
    at = write_words(b, journal, at, ir_index(b, op->attr.entry + 1));
    at = write_words(b, journal, at, block_number(b));
    vec_each (operand, &op->operands)
        at = write_words(b, journal, at, *operand);
}

static void expand_assert(IrBuilder *b, const IrOp *op, int journal) {
    IrBlock *holds = ir_block_new(b), *fails = ir_block_new(b), *outer = ir_enter(b, holds);
    ir_terminate(b, OP_YIELD, NULL, 0);
    ir_enter(b, fails);
    IrValue *code =
        ir_binary(b, OP_MUL, block_number(b), ir_index(b, b->kernel->plan.messages.count));
    code = ir_binary(b, OP_ADD, code, ir_index(b, op->attr.entry));
    update_word(b, journal, JOURNAL_FAILURE, UPDATE_MAX, ir_unary(b, OP_NOT, code));
    IrValue *is_told = ir_binary(b, OP_LT, ir_index(b, JOURNAL_FAILURE), ir_extent(b, journal, 0));
    ir_build(b, OP_ASSERT, NULL, &is_told, 1, op->attr);
    ir_terminate(b, OP_RETURN, NULL, 0);
    ir_enter(b, outer);
    ir_if(b, ir_operand(op, 0), holds, fails);
}

static const IrCallee *callee_of(const IrBuilder *b, const IrOp *call) {
    return &b->kernel->callees.items[call->attr.entry];
}

static bool expand_op(IrBuilder *b, IrOp *op, void *context) {
    const Expansion *x = context;
    if (op->code == OP_CALL && callee_of(b, op)->intrinsics[x->platform])
        op->operands.items[op->operands.count - 1] = ir_zero(b, ir_result(op)->type);
    else if (op->code == OP_PRINT)
        expand_print(b, op, x->journal);
    else if (op->code == OP_ASSERT)
        expand_assert(b, op, x->journal);
    return !ir_has(op, TRAIT_REPORTS);
}

static IrValue *inline_call(IrBuilder *b, IrOp *op, void *context) {
    const Expansion *x = context;
    if (op->code != OP_CALL || callee_of(b, op)->intrinsics[x->platform] ||
        (callee_of(b, op)->never_inline && ir_result(op)->type.rank == 0))
        return NULL;
    IrValue *expansion = ir_operand(op, op->operands.count - 1);
    expansion->in_shared |= ir_result(op)->in_shared;
    expansion->pinned_as = ir_result(op)->pinned_as ?: expansion->pinned_as;
    return expansion;
}

static void add_journal(IrKernel *kernel) {
    vec_push(kernel->arena, &kernel->plan.params,
             {JOURNAL_PARAM,
              PARAM_TENSOR,
              ELEM_U64,
              1,
              {formula_name(kernel->arena, JOURNAL_LENGTH_PARAM)}});
    vec_push(kernel->arena, &kernel->plan.params, {JOURNAL_LENGTH_PARAM, PARAM_SCALAR, ELEM_I64});
}

const IrKernel *ir_expand(const IrKernel *kernel, Platform platform) {
    if (kernel->plan.messages.count == 0 && kernel->callees.count == 0)
        return kernel;
    IrKernel *copy = ir_copy(kernel);
    Expansion expansion = {platform, copy->plan.params.count};
    if (copy->plan.messages.count > 0)
        add_journal(copy);
    ir_rewrite(copy, (IrRewrite){expand_op, inline_call, &expansion});
    ir_simplify(copy);
    return copy;
}
