/* compile.h: IR to code for a target. This half of the compiler needs LLVM, which may abort on bad
 * input, so only workers link it. It needs no device. The same input gives the same bytes. */
#pragma once
#include "compiler/ir/ir.h"
#include "compiler/target/code_object.h"
#include "compiler/target/target.h"

typedef enum EmitKind { EMIT_IR, EMIT_LLVM, EMIT_ASM, EMIT_BIN } EmitKind;

typedef struct CompileOptions {
    const Target *target;
    const Bindings *schedule; /* may be NULL */
    EmitKind emit;
    bool line_info; /* marks instructions with the source's lines */
    /* May be NULL. The shape being tuned, which steers choices; the code serves others too. */
    const Bindings *shape;
} CompileOptions;

/* In the kernel's arena. For a CPU, EMIT_BIN is a position-independent ELF object whose only global
 * symbol is the plan's: a CpuEntry. That symbol ends in a hash of the code, so variants can be
 * linked side by side, and variants with the same code have the same bytes. For a GPU, see
 * compiler/gpu/gpu.h. */
typedef struct Artifact {
    const void *code;
    size_t code_bytes;
    LaunchPlan plan;
    const char *note;        /* NULL, or what the kernel asked for and did not get */
    CodeResources resources; /* for AMD's EMIT_BIN; else zeros */
} Artifact;

/* One with no code yet, and the kernel's plan marked for the target. */
Artifact artifact_begin(const IrKernel *kernel, const Target *target);
/* -ENOSPC if the variant does not fit the target; -EINVAL for a bad schedule. */
int compile_kernel(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                   Artifact *ret_artifact);
/* What only LLVM can check of a kernel on no target: that its intrinsics exist and suit their
 * calls. -EINVAL with notes otherwise. */
int compile_check(const IrKernel *kernel, Diag *diag);
