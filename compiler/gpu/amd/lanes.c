#include "compiler/gpu/amd/lanes.h"

#include <string.h>

enum {
    DPP_ROTATE_ROW = 0x120, /* right, within 16 lanes */
    DPP_ALL = 0xf,          /* rows, or banks */
    SWIZZLE_KEEP_LANE = 0x1f,
    SWIZZLE_XOR_SHIFT = 10,
};

static LLVMMetadataRef metadata_string(Emitter *e, const char *text) {
    return LLVMMDStringInContext2(e->context, text, strlen(text));
}

static void fence(Emitter *e, LLVMAtomicOrdering order, bool only_shared) {
    static const char scope[] = "workgroup";
    LLVMValueRef instruction = LLVMBuildFenceSyncScope(
        e->builder, order, LLVMGetSyncScopeID(e->context, scope, strlen(scope)), "");
    LLVMMetadataRef tag[] = {metadata_string(e, "amdgpu-synchronize-as"),
                             metadata_string(e, "local")};
    if (only_shared)
        emit_metadata(e, instruction, "mmra", tag, COUNT_OF(tag));
}

/* The instruction itself orders nothing. */
static void fenced_barrier(Emitter *e, bool only_shared) {
    fence(e, LLVMAtomicOrderingRelease, only_shared);
    emit_intrinsic(e, "llvm.amdgcn.s.barrier", NULL, 0, NULL, 0);
    fence(e, LLVMAtomicOrderingAcquire, only_shared);
}

/* The waves past `threads` have ended, and a barrier does not wait for those. */
void amd_barrier(Emitter *e, int threads) {
    (void)threads;
    fenced_barrier(e, false);
}

void amd_shared_barrier(Emitter *e) {
    fenced_barrier(e, true);
}

/* A data-parallel primitive costs nothing once LLVM folds it into the instruction that reads it. */
static LLVMValueRef permute_in_row(Emitter *e, LLVMValueRef word, int control) {
    LLVMValueRef args[] = {LLVMGetPoison(e->i32), word,
                           emit_i32(e, control),  emit_i32(e, DPP_ALL),
                           emit_i32(e, DPP_ALL),  LLVMConstAllOnes(e->i1)};
    return emit_intrinsic(e, "llvm.amdgcn.update.dpp", &e->i32, 1, args, COUNT_OF(args));
}

/* RDNA runs a wave of 64 as two halves, and its ds_bpermute stays within one. */
static LLVMValueRef swap_halves(Emitter *e, LLVMValueRef word) {
    if (e->target->amd.generation >= AMD_RDNA1)
        return emit_intrinsic(e, "llvm.amdgcn.permlane64", &e->i32, 1, &word, 1);
    LLVMValueRef thread = emit_intrinsic(e, "llvm.amdgcn.workitem.id.x", NULL, 0, NULL, 0);
    LLVMValueRef lane = LLVMBuildAnd(e->builder, thread, emit_i32(e, 63), "");
    LLVMValueRef partner = LLVMBuildXor(e->builder, lane, emit_i32(e, 32), "");
    LLVMValueRef args[] = {emit_mul(e, partner, emit_i32(e, 4)), word};
    return emit_intrinsic(e, "llvm.amdgcn.ds.bpermute", NULL, 0, args, 2);
}

LLVMValueRef amd_shuffle_xor(Emitter *e, LLVMValueRef word, int lanes) {
    if (lanes & 32) {
        word = swap_halves(e, word);
        lanes -= 32;
    }
    if (lanes == 0)
        return word;
    if (lanes == 8)
        return permute_in_row(e, word, DPP_ROTATE_ROW + 8);
    if (lanes < 4) {
        int sources = 0;
        for (int lane = 0; lane < 4; lane++)
            sources |= (lane ^ lanes) << 2 * lane;
        return permute_in_row(e, word, sources);
    }
    LLVMValueRef args[] = {word, emit_i32(e, lanes << SWIZZLE_XOR_SHIFT | SWIZZLE_KEEP_LANE)};
    return emit_intrinsic(e, "llvm.amdgcn.ds.swizzle", NULL, 0, args, 2);
}
