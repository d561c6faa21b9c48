#include "compiler/llvm/flow.h"

#include <assert.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

static LLVMValueRef current_function(const Emitter *e) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->builder));
}

LLVMBasicBlockRef emit_new_block(Emitter *e) {
    return LLVMAppendBasicBlockInContext(e->context, current_function(e), "");
}

void emit_fall_into(Emitter *e, LLVMBasicBlockRef block) {
    LLVMBuildBr(e->builder, block);
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(e->builder));
    LLVMPositionBuilderAtEnd(e->builder, block);
}

LLVMBasicBlockRef emit_if(Emitter *e, LLVMValueRef condition) {
    LLVMBasicBlockRef inside = emit_new_block(e), after = emit_new_block(e);
    LLVMBuildCondBr(e->builder, condition, inside, after);
    LLVMPositionBuilderAtEnd(e->builder, inside);
    return after;
}

int64_t emit_known(LLVMValueRef value, int64_t otherwise) {
    return LLVMIsAConstantInt(value) ? LLVMConstIntGetSExtValue(value) : otherwise;
}

bool emit_range_is_empty(LLVMValueRef low, LLVMValueRef high) {
    return low == high || emit_known(low, INT64_MIN) >= emit_known(high, INT64_MAX);
}

Loop emit_loop(Emitter *e, LLVMValueRef low, LLVMValueRef high, int64_t step) {
    Loop loop = {.index = low, .high = high, .step = step};
    int64_t span = emit_known(emit_sub(e, high, low), 0);
    if (span > 0 && span <= step)
        return loop;
    loop.exit = emit_if(e, emit_compare(e, LLVMIntSLT, low, high));
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->builder);
    loop.body = emit_new_block(e);
    emit_fall_into(e, loop.body);
    loop.index = LLVMBuildPhi(e->builder, e->i64, "");
    LLVMAddIncoming(loop.index, &low, &before, 1);
    return loop;
}

void emit_loop_end(Emitter *e, const Loop *loop) {
    if (!loop->body)
        return;
    LLVMValueRef next = LLVMBuildNSWAdd(e->builder, loop->index, emit_i64(e, loop->step), "");
    LLVMBasicBlockRef last = LLVMGetInsertBlock(e->builder);
    LLVMAddIncoming(loop->index, &next, &last, 1);
    LLVMBuildCondBr(e->builder, emit_compare(e, LLVMIntSLT, next, loop->high), loop->body,
                    loop->exit);
    LLVMMoveBasicBlockAfter(loop->exit, last);
    LLVMPositionBuilderAtEnd(e->builder, loop->exit);
}

void emit_unroll_hint(Emitter *e, LLVMValueRef branch, int count) {
    static const char name[] = "llvm.loop.unroll.count", kind[] = "llvm.loop";
    LLVMMetadataRef hint[] = {LLVMMDStringInContext2(e->context, name, strlen(name)),
                              LLVMValueAsMetadata(emit_i32(e, count))};
    /* A loop's node must have itself as its first member. */
    LLVMMetadataRef members[] = {LLVMTemporaryMDNode(e->context, NULL, 0),
                                 LLVMMDNodeInContext2(e->context, hint, 2)};
    LLVMMetadataRef node = LLVMMDNodeInContext2(e->context, members, 2);
    LLVMMetadataReplaceAllUsesWith(members[0], node);
    LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(e->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(e->context, node));
}

void emit_branch_if_any(Emitter *e, LLVMValueRef lanes, LLVMBasicBlockRef rare,
                        LLVMBasicBlockRef usual) {
    LLVMTypeRef type = LLVMTypeOf(lanes);
    /* Lanes that the caller will discard may hold poison, on which a branch is undefined. */
    LLVMValueRef any = LLVMBuildFreeze(e->builder, lanes, "");
    if (type != e->i1)
        any = emit_intrinsic(e, "llvm.vector.reduce.or", &type, 1, &any, 1);
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->context, "branch_weights", 14),
                                 LLVMValueAsMetadata(emit_i32(e, 1)),
                                 LLVMValueAsMetadata(emit_i32(e, 1 << 20))};
    emit_metadata(e, LLVMBuildCondBr(e->builder, any, rare, usual), "prof", weights,
                  COUNT_OF(weights));
}

LLVMValueRef emit_variable(Emitter *e, LLVMTypeRef type) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(e));
    LLVMPositionBuilder(e->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef variable = LLVMBuildAlloca(e->builder, type, "");
    LLVMPositionBuilderAtEnd(e->builder, here);
    return variable;
}

LLVMValueRef emit_variable_of(Emitter *e, LLVMValueRef first_value) {
    LLVMValueRef variable = emit_variable(e, LLVMTypeOf(first_value));
    emit_set(e, variable, first_value);
    return variable;
}

LLVMValueRef emit_get(Emitter *e, LLVMValueRef variable) {
    return LLVMBuildLoad2(e->builder, LLVMGetAllocatedType(variable), variable, "");
}

void emit_set(Emitter *e, LLVMValueRef variable, LLVMValueRef value) {
    LLVMBuildStore(e->builder, value, variable);
}

LLVMValueRef emit_add(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return LLVMIsNull(a) ? b : LLVMIsNull(b) ? a : LLVMBuildAdd(e->builder, a, b, "");
}

LLVMValueRef emit_sub(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return LLVMIsNull(b) ? a : LLVMBuildSub(e->builder, a, b, "");
}

LLVMValueRef emit_mul(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    if (LLVMIsNull(a) || emit_known(b, 0) == 1)
        return a;
    return LLVMIsNull(b) || emit_known(a, 0) == 1 ? b : LLVMBuildMul(e->builder, a, b, "");
}

LLVMValueRef emit_compare(Emitter *e, LLVMIntPredicate how, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(e->builder, how, a, b, "");
}

LLVMValueRef emit_choose(Emitter *e, LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b) {
    if (LLVMIsAConstantInt(condition) || a == b)
        return LLVMIsNull(condition) ? b : a;
    return LLVMBuildSelect(e->builder, condition, a, b, "");
}

LLVMValueRef emit_both(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    if (LLVMIsAConstantInt(a))
        return LLVMIsNull(a) ? a : b;
    return LLVMBuildAnd(e->builder, a, b, "");
}

LLVMValueRef emit_min(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return emit_choose(e, emit_compare(e, LLVMIntSLT, a, b), a, b);
}

LLVMValueRef emit_max(Emitter *e, LLVMValueRef a, LLVMValueRef b) {
    return emit_choose(e, emit_compare(e, LLVMIntSLT, a, b), b, a);
}

LLVMValueRef emit_offset(Emitter *e, LLVMValueRef address, LLVMValueRef count, int64_t item_bytes) {
    if (LLVMIsNull(count) && emit_lanes(count) == 1)
        return address;
    return LLVMBuildGEP2(e->builder, LLVMArrayType2(e->i8, item_bytes), address, &count, 1, "");
}

static LLVMValueRef as_vector(Emitter *e, LLVMValueRef value) {
    if (emit_lanes(value) > 1)
        return value;
    return LLVMBuildBitCast(e->builder, value, LLVMVectorType(LLVMTypeOf(value), 1), "");
}

LLVMValueRef emit_shuffle(Emitter *e, LLVMValueRef a, LLVMValueRef b, const int *picks, int lanes) {
    LLVMValueRef mask[EMIT_MAX_LANES];
    assert(lanes <= EMIT_MAX_LANES);
    for (int i = 0; i < lanes; i++)
        mask[i] = emit_i32(e, picks[i]);
    LLVMValueRef mixed = LLVMBuildShuffleVector(e->builder, as_vector(e, a), as_vector(e, b),
                                                LLVMConstVector(mask, lanes), "");
    return lanes > 1 ? mixed : LLVMBuildExtractElement(e->builder, mixed, emit_i32(e, 0), "");
}

LLVMValueRef emit_slice(Emitter *e, LLVMValueRef value, int first, int lanes, LLVMValueRef filler) {
    int have = emit_lanes(value), picks[EMIT_MAX_LANES];
    if (first == 0 && lanes == have)
        return value;
    for (int i = 0; i < lanes; i++)
        picks[i] = first + i < have ? first + i : have;
    return emit_shuffle(e, value, filler ? emit_splat(e, filler, have) : value, picks, lanes);
}

LLVMValueRef emit_join(Emitter *e, LLVMValueRef lower, LLVMValueRef upper) {
    int picks[EMIT_MAX_LANES];
    for (int i = 0; i < EMIT_MAX_LANES; i++)
        picks[i] = i;
    return emit_shuffle(e, lower, upper, picks, 2 * emit_lanes(lower));
}
