/* lanes.h: how the threads of an AMD block exchange values and wait for each other. */
#pragma once
#include "compiler/gpu/vendor.h"

/* As Vendor's members of the same names. */
void amd_barrier(Emitter *e, int threads);
void amd_shared_barrier(Emitter *e);
LLVMValueRef amd_shuffle_xor(Emitter *e, LLVMValueRef word, int lanes);
