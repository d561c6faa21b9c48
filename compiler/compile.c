#include "compiler/compile.h"

#include "compiler/cpu/cpu.h"
#include "compiler/gpu/amd/amd.h"
#include "compiler/gpu/nvidia/nvidia.h"
#include "compiler/ir/expand.h"
#include "compiler/ir/print.h"
#include "compiler/llvm/intrinsics.h"
#include "compiler/target/schedule.h"

typedef int Backend(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                    Artifact *artifact, Text *out);

static Backend *const backends[] = {
    [FAMILY_CPU] = cpu_compile, [FAMILY_NVIDIA] = nvidia_compile, [FAMILY_AMD] = amd_compile};

Artifact artifact_begin(const IrKernel *kernel, const Target *target) {
    Artifact artifact = {.plan = kernel->plan};
    artifact.plan.target = target->name;
    artifact.plan.contract_set_key = target->contract_set_key;
    artifact.plan.contract_feature_bits = target->contract_feature_bits;
    return artifact;
}

int compile_kernel(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                   Artifact *ret_artifact) {
    int r = schedule_check(options->schedule, options->target, diag);
    if (r < 0 || (r = intrinsics_check(kernel, options->target, diag)) < 0)
        return r;
    if (options->emit != EMIT_IR) {
        IrKernel *marked = arena_copy(kernel->arena, kernel, sizeof *kernel);
        marked->hints.line_info = options->line_info;
        kernel = ir_expand(marked, platform_of(options->target));
    }
    Artifact artifact = artifact_begin(kernel, options->target);
    CLEANUP(text_done) Text code = {0};
    if (options->emit == EMIT_IR)
        ir_print(kernel, &code);
    else if ((r = backends[options->target->family](kernel, options, diag, &artifact, &code)) < 0)
        return r;
    artifact.code = arena_copy(kernel->arena, text_string(&code), code.length + 1);
    artifact.code_bytes = code.length;
    *ret_artifact = artifact;
    return 0;
}

int compile_check(const IrKernel *kernel, Diag *diag) {
    return intrinsics_check(kernel, NULL, diag);
}
