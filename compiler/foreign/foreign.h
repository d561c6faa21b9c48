/* foreign.h: compiles C, CUDA C and HIP with their own compilers, as libraries or as programs.
 * Those read and run what a request gives them, so only workers link this. It works in a new folder
 * under $TMPDIR, and changes the process's working folder meanwhile. */
#pragma once
#include "compiler/compile.h"
#include "compiler/front/front.h"

/* As compile_kernel(), for the IR that the kernel lowers to under `config`. -EINVAL with notes for
 * what the compiler refuses, and -ENOENT, naming the toolkit, if there is no compiler.
 * Other global symbols of a C object end in the same hash as its entry point. */
int foreign_compile(const Kernel *kernel, const Bindings *config, const IrKernel *ir,
                    const CompileOptions *options, Diag *diag, Artifact *ret_artifact);

/* Appends the names, versions and builds of the compilers that this node has for a language.
 * -ENOENT, naming the toolkit, if it has none. */
int foreign_describe_toolkit(Language language, Diag *diag, Text *out);
