#include "compiler/cpu/outline.h"

typedef struct Capture {
    LLVMValueRef value;
    LLVMValueRef copy; /* the latest load of it */
} Capture;

typedef VEC(Capture) Captures;

Outline outline_begin(Gen *g, const char *name) {
    Outline outline = {.caller = LLVMGetInsertBlock(g->e->builder)};
    outline.function = emit_helper(g->e, name, &g->e->pointer, 1);
    emit_attribute(g->e, outline.function, 1, "noalias");
    return outline;
}

static bool is_from_outside(LLVMValueRef value, LLVMValueRef function) {
    if (LLVMIsAArgument(value))
        return LLVMGetParamParent(value) != function;
    return LLVMIsAInstruction(value) &&
           LLVMGetBasicBlockParent(LLVMGetInstructionParent(value)) != function;
}

static LLVMValueRef field_address(Emitter *e, LLVMValueRef record, int64_t field) {
    return emit_offset(e, record, emit_i64(e, field), sizeof(int64_t));
}

/* A copy of `value` that is ready before `user`. */
static LLVMValueRef fetch(Gen *g, Captures *captures, LLVMValueRef value, LLVMValueRef user) {
    int field = 0;
    while (field < captures->count && captures->items[field].value != value)
        field++;
    if (field == captures->count)
        vec_push(g->arena, captures, {value});
    Capture *capture = &captures->items[field];
    LLVMBasicBlockRef block = LLVMGetInstructionParent(user);
    if (capture->copy && LLVMGetInstructionParent(capture->copy) == block)
        return capture->copy;

    LLVMValueRef top = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(top))
        top = LLVMGetNextInstruction(top);
    LLVMPositionBuilderBefore(g->e->builder, top);
    LLVMValueRef record = LLVMGetParam(LLVMGetBasicBlockParent(block), 0);
    capture->copy =
        LLVMBuildLoad2(g->e->builder, LLVMTypeOf(value), field_address(g->e, record, field), "");
    return capture->copy;
}

static void capture_operands(Gen *g, Captures *captures, LLVMValueRef function, LLVMValueRef user) {
    for (int i = 0; i < LLVMGetNumOperands(user); i++) {
        LLVMValueRef operand = LLVMGetOperand(user, i);
        if (!is_from_outside(operand, function))
            continue;
        LLVMValueRef needed_at = LLVMIsAPHINode(user)
                                     ? LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(user, i))
                                     : user;
        LLVMSetOperand(user, i, fetch(g, captures, operand, needed_at));
    }
}

void outline_end(Gen *g, const Outline *outline) {
    Emitter *e = g->e;
    LLVMValueRef function = outline->function;
    LLVMBuildRetVoid(e->builder);
    Captures captures = {0};
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef user = LLVMGetFirstInstruction(block); user;
             user = LLVMGetNextInstruction(user))
            capture_operands(g, &captures, function, user);

    LLVMPositionBuilderAtEnd(e->builder, outline->caller);
    LLVMValueRef record = emit_variable(e, LLVMArrayType2(e->i64, captures.count));
    for (int i = 0; i < captures.count; i++)
        LLVMBuildStore(e->builder, captures.items[i].value, field_address(e, record, i));
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, &record, 1, "");
}
