#include "compiler/cpu/kept.h"

enum { KEPT_BYTES = 4 << 20 }; /* for each thread: about its share of the last-level cache */

/* Whether `value` is what it was when this thread last came by. */
static LLVMValueRef is_unchanged(Gen *g, LLVMValueRef value, ElemType elem) {
    Emitter *e = g->e;
    if (elem == ELEM_F32 || elem == ELEM_F64)
        value = LLVMBuildBitCast(e->builder, value, elem == ELEM_F32 ? e->i32 : e->i64, "");
    LLVMValueRef last = emit_variable(e, LLVMTypeOf(value));
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, g->thread_start);
    emit_set(e, last, LLVMConstAllOnes(LLVMTypeOf(value)));
    LLVMPositionBuilderAtEnd(e->builder, here);
    LLVMValueRef same = emit_compare(e, LLVMIntEQ, emit_get(e, last), value);
    emit_set(e, last, value);
    return same;
}

Kept kept_open(Gen *g, const Product *p, LLVMValueRef wanted, int64_t chunk_room,
               const LLVMValueRef *layout, int n_layout) {
    Emitter *e = g->e;
    Kept kept = {.wanted = wanted, .chunk_room = chunk_room};
    if (LLVMIsNull(wanted)) {
        kept.base = buffer_address(g, buffer_take(g, chunk_room, g->moment));
        return kept;
    }
    kept.base = buffer_address(g, buffer_permanent(g, chunk_room + KEPT_BYTES));
    /* No depth is -1, so a thread's first block finds nothing. */
    kept.valid = is_unchanged(g, p->depth, ELEM_I64);
    kept.valid = emit_both(e, kept.valid, is_unchanged(g, wanted, ELEM_BOOL));
    for (int i = 0; i < n_layout; i++)
        if (!LLVMIsConstant(layout[i]))
            kept.valid = emit_both(e, kept.valid, is_unchanged(g, layout[i], ELEM_I64));
    vec_each (scalar, &p->contraction->factors[1].scalars)
        if (!ir_is(*scalar, OP_CONST) && !ir_is(*scalar, OP_PARAM))
            kept.valid = emit_both(e, kept.valid,
                                   is_unchanged(g, gen_scalar(g, *scalar), (*scalar)->type.elem));
    return kept;
}

/* Panels that no other block wants are better left in one place, which stays in L2. */
LLVMValueRef kept_chunk(Gen *g, const Kept *kept, LLVMValueRef number, LLVMValueRef chunk_bytes,
                        LLVMValueRef *ret_missing) {
    Emitter *e = g->e;
    *ret_missing = LLVMConstAllOnes(e->i1);
    if (LLVMIsNull(kept->wanted))
        return kept->base;
    LLVMValueRef offset = emit_mul(e, number, chunk_bytes);
    LLVMValueRef fits =
        emit_compare(e, LLVMIntSLE, emit_add(e, offset, chunk_bytes), emit_i64(e, KEPT_BYTES));
    LLVMValueRef is_kept = emit_both(e, kept->wanted, fits);
    *ret_missing = LLVMBuildNot(e->builder, emit_both(e, is_kept, kept->valid), "");
    offset = emit_add(e, offset, emit_i64(e, kept->chunk_room));
    return emit_offset(e, kept->base, emit_choose(e, is_kept, offset, emit_i64(e, 0)), 1);
}
