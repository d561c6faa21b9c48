/* jit.h: loads a CPU object into this process. */
#pragma once
#include "base/diag.h"

typedef struct JitObject JitObject;

/* The object may call libc, libm and the OpenMP runtime. `code` is copied. */
int jit_load(const void *code, size_t code_bytes, const char *symbol, Diag *diag,
             JitObject **ret_object);
/* The symbol's address, valid until the object is freed. */
void *jit_address(const JitObject *object);
void jit_free(JitObject *object);
DEFINE_CLEANUP(JitObject *, jit_free)
