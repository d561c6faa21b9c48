#include "compiler/llvm/access.h"

#include <string.h>

#include "compiler/llvm/elementwise.h"

LLVMTypeRef access_type(Emitter *e, ElemType elem, int lanes) {
    return emit_type(e, elem == ELEM_BOOL ? ELEM_U8 : elem, lanes);
}

LLVMValueRef access_encode(Emitter *e, LLVMValueRef value, ElemType elem) {
    if (elem != ELEM_BOOL)
        return value;
    return LLVMBuildZExt(e->builder, value, access_type(e, elem, emit_lanes(value)), "");
}

LLVMValueRef access_decode(Emitter *e, LLVMValueRef raw, ElemType elem) {
    return elem == ELEM_BOOL ? LLVMBuildIsNotNull(e->builder, raw, "") : raw;
}

LLVMValueRef access_load(Emitter *e, LLVMValueRef address, ElemType elem, int lanes,
                         int alignment) {
    LLVMValueRef raw = LLVMBuildLoad2(e->builder, access_type(e, elem, lanes), address, "");
    LLVMSetAlignment(raw, alignment);
    return access_decode(e, raw, elem);
}

void access_store(Emitter *e, LLVMValueRef address, ElemType elem, LLVMValueRef value,
                  int alignment) {
    LLVMSetAlignment(LLVMBuildStore(e->builder, access_encode(e, value, elem), address), alignment);
}

LLVMValueRef access_gather(Emitter *e, LLVMValueRef addresses, ElemType elem) {
    int lanes = emit_lanes(addresses);
    LLVMTypeRef types[] = {access_type(e, elem, lanes), LLVMTypeOf(addresses)};
    LLVMValueRef args[] = {addresses, LLVMConstAllOnes(emit_type(e, ELEM_BOOL, lanes)),
                           LLVMGetPoison(types[0])};
    return access_decode(e, emit_intrinsic(e, "llvm.masked.gather", types, 2, args, 3), elem);
}

/* Atomic instructions work on integers. */
static LLVMTypeRef bits_type(Emitter *e, ElemType elem) {
    return LLVMIntTypeInContext(e->context, 8 * elem_bytes(elem));
}

static LLVMValueRef to_bits(Emitter *e, LLVMValueRef value, ElemType elem) {
    return LLVMBuildBitCast(e->builder, access_encode(e, value, elem), bits_type(e, elem), "");
}

static LLVMValueRef from_bits(Emitter *e, LLVMValueRef bits, ElemType elem) {
    return access_decode(e, LLVMBuildBitCast(e->builder, bits, access_type(e, elem, 1), ""), elem);
}

static LLVMValueRef in_scope(Emitter *e, LLVMValueRef instruction, const char *scope) {
    LLVMSetAtomicSyncScopeID(instruction, LLVMGetSyncScopeID(e->context, scope, strlen(scope)));
    return instruction;
}

/* The half of an order that a load, or a store, can have. */
static LLVMAtomicOrdering narrowed(LLVMAtomicOrdering order, LLVMAtomicOrdering half) {
    return order == LLVMAtomicOrderingMonotonic ? order : half;
}

LLVMValueRef access_order(Emitter *e, LLVMValueRef instruction, Ordering how) {
    LLVMSetOrdering(instruction,
                    narrowed(how.order, LLVMIsALoadInst(instruction) ? LLVMAtomicOrderingAcquire
                                                                     : LLVMAtomicOrderingRelease));
    return in_scope(e, instruction, how.scope);
}

/* LLVM 22 drops the order and the scope of NVPTX's read-modify-write instructions without a word,
 * which leaves them relaxed and for one device. */
static bool update_loses_order(const Emitter *e) {
    return e->target->family == FAMILY_NVIDIA;
}

LLVMValueRef access_update(Emitter *e, LLVMAtomicRMWBinOp update, LLVMValueRef address,
                           LLVMValueRef value, Ordering how) {
    bool fenced = update_loses_order(e) && how.order != LLVMAtomicOrderingMonotonic;
    if (fenced && how.order != LLVMAtomicOrderingAcquire)
        in_scope(e, LLVMBuildFence(e->builder, LLVMAtomicOrderingRelease, false, ""), how.scope);
    LLVMValueRef old = LLVMBuildAtomicRMW(e->builder, update, address, value,
                                          fenced ? LLVMAtomicOrderingMonotonic : how.order, false);
    if (fenced && how.order != LLVMAtomicOrderingRelease)
        in_scope(e, LLVMBuildFence(e->builder, LLVMAtomicOrderingAcquire, false, ""), how.scope);
    return in_scope(e, old, how.scope);
}

static LLVMValueRef load_bits(Emitter *e, LLVMValueRef address, ElemType elem, Ordering how) {
    return access_order(e, LLVMBuildLoad2(e->builder, bits_type(e, elem), address, ""), how);
}

static LLVMValueRef swap_if_equal(Emitter *e, LLVMValueRef address, LLVMValueRef expected,
                                  LLVMValueRef bits, Ordering how) {
    LLVMValueRef pair =
        LLVMBuildAtomicCmpXchg(e->builder, address, expected, bits, how.order,
                               narrowed(how.order, LLVMAtomicOrderingAcquire), false);
    return LLVMBuildExtractValue(e->builder, in_scope(e, pair, how.scope), 0, "");
}

/* The bits that an OP_ATOMIC or OP_ATOMIC_CAS leaves in place of `old`. */
static LLVMValueRef updated_bits(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef old,
                                 const LLVMValueRef *values) {
    static const Opcode codes[] = {[UPDATE_ADD] = OP_ADD, [UPDATE_MIN] = OP_MIN,
                                   [UPDATE_MAX] = OP_MAX, [UPDATE_AND] = OP_AND,
                                   [UPDATE_OR] = OP_OR,   [UPDATE_XOR] = OP_XOR};
    LLVMValueRef first = to_bits(e, values[0], elem);
    if (op->code == OP_ATOMIC_CAS)
        return emit_choose(e, emit_compare(e, LLVMIntEQ, old, first), to_bits(e, values[1], elem),
                           old);
    if (op->attr.update == UPDATE_EXCHANGE)
        return first;
    LLVMValueRef operands[] = {from_bits(e, old, elem), values[0]};
    return to_bits(e, emit_elementwise(e, codes[op->attr.update], elem, elem, operands), elem);
}

/* A GPU swaps nothing narrower than a word. LLVM would swap the word too, but it starts with a
 * plain load, which races with the updates of the other elements there. */
static bool shares_a_word(const Emitter *e, ElemType elem) {
    return e->target->family != FAMILY_CPU && elem_bytes(elem) < 4;
}

/* For the updates that LLVM has no instruction for, or none with our meaning. */
static LLVMValueRef update_by_swapping(Emitter *e, const IrOp *op, ElemType elem,
                                       LLVMValueRef address, const LLVMValueRef *values,
                                       Ordering how) {
    LLVMBuilderRef b = e->builder;
    ElemType cell = shares_a_word(e, elem) ? ELEM_U32 : elem;
    LLVMValueRef shift = LLVMConstNull(bits_type(e, cell));
    if (cell != elem) {
        LLVMValueRef byte =
            LLVMBuildAnd(b, LLVMBuildPtrToInt(b, address, e->i32, ""), emit_i32(e, 3), "");
        address = emit_offset(e, address, byte, -1);
        shift = emit_mul(e, byte, emit_i32(e, 8));
    }
    LLVMValueRef seen = emit_variable_of(e, load_bits(e, address, cell, how));
    LLVMBasicBlockRef attempt = emit_new_block(e), done = emit_new_block(e);
    emit_fall_into(e, attempt);
    LLVMValueRef before = emit_get(e, seen);
    LLVMValueRef old =
        LLVMBuildTruncOrBitCast(b, LLVMBuildLShr(b, before, shift, ""), bits_type(e, elem), "");
    LLVMValueRef change = LLVMBuildXor(b, old, updated_bits(e, op, elem, old, values), "");
    change = LLVMBuildShl(b, LLVMBuildZExtOrBitCast(b, change, bits_type(e, cell), ""), shift, "");
    emit_set(e, seen, swap_if_equal(e, address, before, LLVMBuildXor(b, before, change, ""), how));
    LLVMBuildCondBr(b, emit_compare(e, LLVMIntEQ, emit_get(e, seen), before), done, attempt);
    LLVMPositionBuilderAtEnd(b, done);
    return from_bits(e, old, elem);
}

static LLVMValueRef apply_update(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef address,
                                 LLVMValueRef value, Ordering how) {
    AtomicUpdate update = op->attr.update;
    bool is_signed = elem_is_signed(elem);
    const LLVMAtomicRMWBinOp on_integers[] = {
        [UPDATE_ADD] = LLVMAtomicRMWBinOpAdd,
        [UPDATE_MIN] = is_signed ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin,
        [UPDATE_MAX] = is_signed ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax,
        [UPDATE_AND] = LLVMAtomicRMWBinOpAnd,
        [UPDATE_OR] = LLVMAtomicRMWBinOpOr,
        [UPDATE_XOR] = LLVMAtomicRMWBinOpXor,
        [UPDATE_EXCHANGE] = LLVMAtomicRMWBinOpXchg};
    if (update == UPDATE_ADD && (elem == ELEM_F32 || elem == ELEM_F64))
        return access_update(e, LLVMAtomicRMWBinOpFAdd, address, value, how);
    if (update != UPDATE_EXCHANGE && !elem_is_integer(elem))
        return update_by_swapping(e, op, elem, address, (LLVMValueRef[2]){value}, how);
    return from_bits(
        e, access_update(e, on_integers[update], address, to_bits(e, value, elem), how), elem);
}

LLVMValueRef access_atomically(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef address,
                               const LLVMValueRef *values, Ordering how) {
    if (op->code == OP_GATHER)
        return from_bits(e, load_bits(e, address, elem, how), elem);
    bool would_lose_scope = op->code == OP_ATOMIC && update_loses_order(e) && !*how.scope;
    if (op->code != OP_SCATTER && (shares_a_word(e, elem) || would_lose_scope))
        return update_by_swapping(e, op, elem, address, values, how);
    if (op->code == OP_ATOMIC)
        return apply_update(e, op, elem, address, values[0], how);
    LLVMValueRef first = to_bits(e, values[0], elem);
    if (op->code == OP_ATOMIC_CAS)
        return from_bits(e, swap_if_equal(e, address, first, to_bits(e, values[1], elem), how),
                         elem);
    access_order(e, LLVMBuildStore(e->builder, first, address), how);
    return NULL;
}

LLVMValueRef access_update_alone(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef address,
                                 const LLVMValueRef *values) {
    LLVMValueRef old = LLVMBuildLoad2(e->builder, bits_type(e, elem), address, "");
    LLVMBuildStore(e->builder, updated_bits(e, op, elem, old, values), address);
    return from_bits(e, old, elem);
}

Clipped access_clip(Emitter *e, LLVMValueRef origin, LLVMValueRef extent, LLVMValueRef low,
                    LLVMValueRef high) {
    /* Further out than this nothing is inside either, and the sums below could overflow. */
    origin = emit_min(e, emit_max(e, origin, emit_sub(e, emit_i64(e, 0), extent)), high);
    LLVMValueRef start = emit_max(e, origin, low);
    LLVMValueRef end = emit_min(e, emit_add(e, origin, extent), high);
    return (Clipped){.first = emit_sub(e, start, origin), .count = emit_sub(e, end, start)};
}
