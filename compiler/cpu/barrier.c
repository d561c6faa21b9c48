/* One word holds the round's number in its high half, and in its low half how many blocks have yet
 * to arrive. The last to arrive starts the next round, with the count of blocks that have not
 * ended, which is the second word. */
#include "compiler/cpu/barrier.h"

static LLVMValueRef running_address(Emitter *e, LLVMValueRef state) {
    return emit_offset(e, state, emit_i64(e, 1), sizeof(int64_t));
}

static LLVMValueRef decrement(Emitter *e, LLVMValueRef address) {
    return LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpSub, address, emit_i64(e, 1),
                              LLVMAtomicOrderingAcquireRelease, false);
}

static LLVMValueRef load(Emitter *e, LLVMValueRef address) {
    LLVMValueRef word = LLVMBuildLoad2(e->builder, e->i64, address, "");
    LLVMSetOrdering(word, LLVMAtomicOrderingAcquire);
    return word;
}

static LLVMValueRef round_of(Emitter *e, LLVMValueRef word) {
    return LLVMBuildAnd(e->builder, word, emit_i64(e, -(INT64_C(1) << 32)), "");
}

void barrier_init(Emitter *e, LLVMValueRef state, LLVMValueRef blocks) {
    LLVMBuildStore(e->builder, blocks, state);
    LLVMBuildStore(e->builder, blocks, running_address(e, state));
}

/* Gives the round in which it arrived. */
static LLVMValueRef arrive(Emitter *e, LLVMValueRef state) {
    LLVMValueRef before = decrement(e, state), round = round_of(e, before);
    LLVMBasicBlockRef arrived =
        emit_if(e, emit_compare(e, LLVMIntEQ, emit_sub(e, before, round), emit_i64(e, 1)));
    LLVMValueRef next_round = emit_add(e, round, emit_i64(e, INT64_C(1) << 32));
    LLVMValueRef word = emit_add(e, next_round, load(e, running_address(e, state)));
    LLVMSetOrdering(LLVMBuildStore(e->builder, word, state), LLVMAtomicOrderingRelease);
    emit_fall_into(e, arrived);
    return round;
}

/* Yielding costs little when every thread has a core, and is the only way on when one has not. */
void barrier_wait(Gen *g) {
    Emitter *e = g->e;
    LLVMValueRef round = arrive(e, g->barrier);
    LLVMBasicBlockRef look = emit_new_block(e);
    emit_fall_into(e, look);
    LLVMBasicBlockRef released =
        emit_if(e, emit_compare(e, LLVMIntEQ, round_of(e, load(e, g->barrier)), round));
    emit_call(e, "sched_yield", e->i32, NULL, 0);
    LLVMBuildBr(e->builder, look);
    LLVMPositionBuilderAtEnd(e->builder, released);
}

void barrier_leave(Gen *g) {
    decrement(g->e, running_address(g->e, g->barrier));
    arrive(g->e, g->barrier);
}
