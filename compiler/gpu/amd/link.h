/* link.h: turns the one relocatable object that LLVM writes into a code object that HIP can load.
 *
 * That is a shared object with three segments, as `ld.lld -shared` makes it: read-only data with
 * the kernel's descriptor, code, and the dynamic table. A kernel refers to nothing outside itself
 * and only by distance, so no relocation is left for the loader. */
#pragma once
#include "base/text.h"
#include "compiler/target/code_object.h"

/* The bitcode goes in a section that is not loaded. -EPROTO for an object that needs more than this
 * linker does, such as a symbol from elsewhere. */
int amd_link(CodeObject object, const void *bitcode, size_t bitcode_bytes, Diag *diag, Text *out);
