#include "compiler/llvm/jit.h"

#include <llvm-c/LLJIT.h>
#include <stdlib.h>

#include "compiler/llvm/emitter.h"

/* Each object has a JIT of its own, which costs about a millisecond. Freeing it then returns all
 * that the object took, so a long-lived worker does not grow. */
struct JitObject {
    LLVMOrcLLJITRef jit;
    LLVMOrcExecutorAddress address;
};

int jit_load(const void *code, size_t code_bytes, const char *symbol, Diag *diag,
             JitObject **ret_object) {
    llvm_register_targets();
    CLEANUP(jit_freep) JitObject *object = xcalloc(1, sizeof *object);
    LLVMErrorRef error = LLVMOrcCreateLLJIT(&object->jit, NULL);
    if (error)
        return llvm_fail(diag, "starting its loader", error);

    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(code, code_bytes, symbol);
    error =
        LLVMOrcLLJITAddObjectFile(object->jit, LLVMOrcLLJITGetMainJITDylib(object->jit), buffer);
    if (!error)
        error = LLVMOrcLLJITLookup(object->jit, &object->address, symbol);
    if (error)
        return llvm_fail(diag, "loading the code", error);
    *ret_object = TAKE(object);
    return 0;
}

void *jit_address(const JitObject *object) {
    return (void *)(uintptr_t)object->address;
}

void jit_free(JitObject *object) {
    if (object && object->jit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(object->jit));
    free(object);
}
