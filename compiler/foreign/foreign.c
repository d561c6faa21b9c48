#include "compiler/foreign/foreign.h"

#include <errno.h>
#include <inttypes.h>

#include "compiler/foreign/build.h"

static const Toolkit *const toolkits[] = {
    [LANGUAGE_C] = &c_toolkit, [LANGUAGE_CUDA] = &cuda_toolkit, [LANGUAGE_HIP] = &hip_toolkit};

int foreign_describe_toolkit(Language language, Diag *diag, Text *out) {
    return toolkits[language]->describe(diag, out);
}

static void build_done(Build *build) {
    text_done(&build->unit);
    text_done(&build->log);
    text_done(&build->code);
}

static int check_options(const Kernel *kernel, const LaunchPlan *plan,
                         const CompileOptions *options, Diag *diag) {
    const LanguageInfo *language = &language_info[kernel->foreign->language];
    const Target *target = options->target;
    if (target->family != language->family)
        return diag_fail(diag, -EINVAL,
                         "kernel %s is in %s, which %s does not run; it needs a target such as %s",
                         kernel->name, language->title, target->name, language->example_target);
    if (options->emit != EMIT_ASM && options->emit != EMIT_BIN)
        return diag_fail(diag, -EINVAL, "a source in %s compiles to asm or bin", language->title);
    if (options->schedule && options->schedule->count > 0)
        return diag_fail(diag, -EINVAL, "a source in %s has no schedule", language->title);
    if (plan->shared_bytes > target->dynamic_shared_bytes)
        return diag_fail(diag, -ENOSPC,
                         "needs %" PRId64
                         " bytes of shared memory, but the limit on %s is %" PRId64,
                         plan->shared_bytes, target->name, target->dynamic_shared_bytes);
    return 0;
}

int foreign_compile(const Kernel *kernel, const Bindings *config, const IrKernel *ir,
                    const CompileOptions *options, Diag *diag, Artifact *ret_artifact) {
    Artifact artifact = artifact_begin(ir, options->target);
    CLEANUP(build_done)
    Build build = {ir->arena,          kernel, config,        options->target, options->emit,
                   options->line_info, diag,   &artifact.plan};
    CLEANUP(workshop_done) Workshop workshop = {0};
    int r = check_options(kernel, &ir->plan, options, diag);
    if (r < 0 || (r = workshop_open(&workshop, &build)) < 0 || (r = unit_write(&build)) < 0 ||
        (r = toolkits[kernel->foreign->language]->compile(&build)) < 0)
        return r;
    artifact.code = arena_copy(ir->arena, text_string(&build.code), build.code.length + 1);
    artifact.code_bytes = build.code.length;
    *ret_artifact = artifact;
    return 0;
}
