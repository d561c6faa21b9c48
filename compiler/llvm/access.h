/* access.h: elements in memory, where a bool is a byte: plain and atomic accesses, and bounds. */
#pragma once
#include "compiler/llvm/flow.h"

LLVMTypeRef access_type(Emitter *e, ElemType elem, int lanes);
LLVMValueRef access_encode(Emitter *e, LLVMValueRef value, ElemType elem);
LLVMValueRef access_decode(Emitter *e, LLVMValueRef raw, ElemType elem);
/* Consecutive elements, at an address that is a multiple of `alignment`. */
LLVMValueRef access_load(Emitter *e, LLVMValueRef address, ElemType elem, int lanes, int alignment);
void access_store(Emitter *e, LLVMValueRef address, ElemType elem, LLVMValueRef value,
                  int alignment);

/* One element from each of a vector of addresses. */
LLVMValueRef access_gather(Emitter *e, LLVMValueRef addresses, ElemType elem);

/* How an atomic access is ordered. The scope is LLVM's name for it; "" is the whole system. */
typedef struct Ordering {
    LLVMAtomicOrdering order;
    const char *scope;
} Ordering;

/* One element of an OP_GATHER, OP_SCATTER, OP_ATOMIC or OP_ATOMIC_CAS, atomically. `values` are
 * the op's leading operands. Gives the old element, or NULL for a scatter. */
LLVMValueRef access_atomically(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef address,
                               const LLVMValueRef *values, Ordering how);
/* An OP_ATOMIC or OP_ATOMIC_CAS on an element that no other thread touches. */
LLVMValueRef access_update_alone(Emitter *e, const IrOp *op, ElemType elem, LLVMValueRef address,
                                 const LLVMValueRef *values);
/* One read-modify-write instruction, within a device on a GPU. Gives the old value. */
LLVMValueRef access_update(Emitter *e, LLVMAtomicRMWBinOp update, LLVMValueRef address,
                           LLVMValueRef value, Ordering how);
/* Makes a load or a store atomic, and gives it back. */
LLVMValueRef access_order(Emitter *e, LLVMValueRef instruction, Ordering how);

/* Of `extent` elements from `origin`, those from `first` on, `count` of them, are within the
 * bounds. If there are none, `count` is not positive. All are i64, and any origin is safe. */
typedef struct Clipped {
    LLVMValueRef first, count;
} Clipped;

Clipped access_clip(Emitter *e, LLVMValueRef origin, LLVMValueRef extent, LLVMValueRef low,
                    LLVMValueRef high);
