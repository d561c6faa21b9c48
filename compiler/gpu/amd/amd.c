#include "compiler/gpu/amd/amd.h"

#include <llvm-c/BitWriter.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "compiler/gpu/amd/lanes.h"
#include "compiler/gpu/amd/link.h"
#include "compiler/gpu/amd/matrix.h"
#include "compiler/gpu/gpu.h"
#include "compiler/gpu/launch.h"
#include "compiler/target/narrow.h"

enum { SIMDS_PER_UNIT = 4 };

PRINTF(3, 4)
static void set_attribute(LLVMValueRef function, const char *name, const char *format, ...) {
    CLEANUP(text_done) Text value = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&value, format, args);
    va_end(args);
    LLVMAddTargetDependentFunctionAttr(function, name, text_string(&value));
}

/* CDNA has one file for plain and accumulation registers, and LLVM doubles the cap to cover both.
 */
static void bound_registers(const Target *target, LLVMValueRef function, const IrHints *hints) {
    AmdGeneration generation = target->amd.generation;
    bool is_cdna = generation >= AMD_CDNA2 && generation <= AMD_CDNA4;
    int waves = howmany(hints->threads, target->warp_lanes) * hints->min_blocks;
    int most_waves = is_cdna ? 8 : generation == AMD_GCN5 ? 10 : 16;
    if (waves > 0)
        set_attribute(function, "amdgpu-waves-per-eu", "%d",
                      MIN(howmany(waves, SIMDS_PER_UNIT), most_waves));
    if (hints->max_registers > 0)
        set_attribute(function, "amdgpu-num-vgpr", "%d", hints->max_registers >> is_cdna);
}

static void declare_kernel(Emitter *e, LLVMValueRef function, const IrHints *hints) {
    static const char version_flag[] = "amdhsa_code_object_version";
    const Target *target = e->target;
    LLVMAddModuleFlag(e->module, LLVMModuleFlagBehaviorError, version_flag, strlen(version_flag),
                      LLVMValueAsMetadata(emit_i32(e, 100 * target->amd.code_object_version)));
    LLVMSetFunctionCallConv(function, LLVMAMDGPUKERNELCallConv);
    LLVMSetVisibility(function, LLVMProtectedVisibility);
    emit_attribute(e, function, LLVMAttributeFunctionIndex, "convergent");
    int threads = launch_threads(hints, target);
    set_attribute(function, "target-cpu", "%s", target->processor);
    set_attribute(function, "target-features", "%s", target->llvm_features);
    set_attribute(function, "amdgpu-flat-work-group-size", "%d,%d", threads, threads);
    set_attribute(function, "uniform-work-group-size", "true");
    bound_registers(target, function, hints);
    /* With the block's shape known, a wave's number is known to be the same in all of its lanes. */
    LLVMMetadataRef one = LLVMValueAsMetadata(emit_i32(e, 1));
    LLVMMetadataRef shape[] = {LLVMValueAsMetadata(emit_i32(e, threads)), one, one};
    static const char kind[] = "reqd_work_group_size";
    LLVMGlobalSetMetadata(function, LLVMGetMDKindIDInContext(e->context, kind, strlen(kind)),
                          LLVMMDNodeInContext2(e->context, shape, 3));
}

static LLVMValueRef thread_id(Emitter *e) {
    return emit_intrinsic(e, "llvm.amdgcn.workitem.id.x", NULL, 0, NULL, 0);
}

static LLVMValueRef block_id(Emitter *e, int axis) {
    char name[64];
    snprintf(name, sizeof name, "llvm.amdgcn.workgroup.id.%c", 'x' + axis);
    return emit_intrinsic(e, name, NULL, 0, NULL, 0);
}

/* The dispatch packet has the block's sides, in 16 bits each, and the grid's in threads. */
static LLVMValueRef grid_extent_from_packet(Emitter *e, int axis) {
    enum { BLOCK_X_AT = 4, GRID_X_AT = 12 };
    LLVMValueRef packet = emit_intrinsic(e, "llvm.amdgcn.dispatch.ptr", NULL, 0, NULL, 0);
    LLVMValueRef address = emit_offset(e, packet, emit_i64(e, GRID_X_AT + 4 * axis), 1);
    LLVMValueRef threads = access_load(e, address, ELEM_I32, 1, sizeof(int32_t));
    emit_mark_invariant(e, threads);
    if (axis > 0)
        return threads;
    address = emit_offset(e, packet, emit_i64(e, BLOCK_X_AT), 1);
    LLVMValueRef sides = access_load(e, address, ELEM_I32, 1, sizeof(int32_t));
    emit_mark_invariant(e, sides);
    return LLVMBuildUDiv(e->builder, threads,
                         LLVMBuildAnd(e->builder, sides, emit_i32(e, UINT16_MAX), ""), "");
}

/* From code object version 5, the hidden arguments begin with these. */
static LLVMValueRef grid_extent(Emitter *e, int axis) {
    if (e->target->amd.code_object_version < 5)
        return grid_extent_from_packet(e, axis);
    LLVMValueRef hidden = emit_intrinsic(e, "llvm.amdgcn.implicitarg.ptr", NULL, 0, NULL, 0);
    LLVMValueRef address = emit_offset(e, hidden, emit_i64(e, axis), sizeof(int32_t));
    LLVMValueRef extent = access_load(e, address, ELEM_I32, 1, sizeof(int32_t));
    emit_mark_invariant(e, extent);
    return extent;
}

static void pause_briefly(Emitter *e) {
    LLVMValueRef units_of_64_cycles = emit_i32(e, 1);
    emit_intrinsic(e, "llvm.amdgcn.s.sleep", NULL, 0, &units_of_64_cycles, 1);
}

static LLVMValueRef zeros_in_memory(Emitter *e) {
    static const char name[] = "zeros.for.loads";
    LLVMValueRef zeros = LLVMGetNamedGlobal(e->module, name);
    if (zeros)
        return zeros;
    LLVMTypeRef type = LLVMArrayType2(e->i8, WIDEST_ACCESS_BYTES);
    zeros = LLVMAddGlobalInAddressSpace(e->module, type, name, SPACE_GLOBAL);
    LLVMSetInitializer(zeros, LLVMConstNull(type));
    LLVMSetGlobalConstant(zeros, true);
    LLVMSetLinkage(zeros, LLVMPrivateLinkage);
    LLVMSetAlignment(zeros, WIDEST_ACCESS_BYTES);
    return zeros;
}

/* A lane that is not to load reads zeros from the code object. A branch would keep a thread's loads
 * from going out together, and a choice after the load would have to wait for it. */
static LLVMValueRef load_if(Emitter *e, LLVMValueRef condition, LLVMValueRef address, int bytes,
                            bool read_only) {
    address = emit_choose(e, condition, address, zeros_in_memory(e));
    ElemType part = bytes == 1 ? ELEM_I8 : bytes == 2 ? ELEM_I16 : ELEM_I32;
    LLVMValueRef data = access_load(e, address, part, howmany(bytes, 4), bytes);
    if (read_only)
        emit_mark_invariant(e, data);
    return data;
}

/* The branch becomes a mask on the lanes. */
static void store_if(Emitter *e, LLVMValueRef condition, LLVMValueRef address, LLVMValueRef data,
                     int bytes) {
    LLVMBasicBlockRef stored = emit_if(e, condition);
    LLVMSetAlignment(LLVMBuildStore(e->builder, data, address), bytes);
    emit_fall_into(e, stored);
}

/* v_rsq takes a denormal for 0, so only `exp2` has a version that is good over its whole range. */
static LLVMValueRef approximate(Emitter *e, Opcode code, LLVMValueRef x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    if (code != OP_EXP2)
        return NULL;
    return emit_intrinsic(e, "llvm.amdgcn.exp2", &type, 1, &x, 1);
}

/* Without these promises, most processors get a loop of swaps for an atomic update. The first holds
 * for what hipMalloc() gives, so it is not made for updates that the whole system is to see. */
static void allow_native_atomics(Emitter *e, LLVMValueRef function) {
    unsigned system = LLVMGetSyncScopeID(e->context, "", 0);
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b)) {
        for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) {
            if (!LLVMIsAAtomicRMWInst(i) || LLVMGetAtomicSyncScopeID(i) == system)
                continue;
            emit_metadata(e, i, "amdgpu.no.fine.grained.memory", NULL, 0);
            emit_metadata(e, i, "amdgpu.ignore.denormal.mode", NULL, 0);
        }
    }
}

static int write_code_object(Emitter *e, Diag *diag, Text *out) {
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(e->module);
    CLEANUP(text_done) Text object = {0};
    int r = emitter_write(e, EMIT_BIN, diag, &object);
    if (r == 0)
        r = amd_link((CodeObject){object.data, object.length}, LLVMGetBufferStart(bitcode),
                     LLVMGetBufferSize(bitcode), diag, out);
    LLVMDisposeMemoryBuffer(bitcode);
    return r;
}

/* The attributor finds what a kernel does not use. Without it, each one takes every hidden
 * argument, and half of its registers are set aside for accumulation. */
static int finish(Emitter *e, const char *passes, EmitKind kind, Diag *diag, Text *out) {
    for (LLVMValueRef f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f))
        allow_native_atomics(e, f);
    CLEANUP(text_done) Text all = {0};
    text_printf(&all, "%s,amdgpu-attributor", passes);
    int r = emitter_optimise(e, all.data, diag);
    if (r < 0)
        return r;
    return kind == EMIT_BIN ? write_code_object(e, diag, out) : emitter_write(e, kind, diag, out);
}

static const Vendor amd = {
    .matrix_unit = amd_matrix_unit,
    .reserved_names = (const char *const[]){"_DYNAMIC", NULL},
    .declare_kernel = declare_kernel,
    .thread_id = thread_id,
    .block_id = block_id,
    .grid_extent = grid_extent,
    .barrier = amd_barrier,
    .shared_barrier = amd_shared_barrier,
    .shuffle_xor = amd_shuffle_xor,
    .pause = pause_briefly,
    .scopes = {[SCOPE_BLOCK] = "workgroup", [SCOPE_DEVICE] = "agent", [SCOPE_SYSTEM] = ""},
    .load_if = load_if,
    .store_if = store_if,
    .approximate = approximate,
    .finish = finish,
};

/* LLVM takes the size of a wave and the modes of a target ID as features. */
static const char *features_of(Arena *arena, const Target *target) {
    CLEANUP(text_done) Text features = {0};
    text_printf(&features, "+wavefrontsize%d", target->warp_lanes);
    for (AmdModeId id = 0; id < MODE_COUNT; id++)
        if (target->amd.modes[id] > MODE_ANY)
            text_printf(&features, ",%c%s", target->amd.modes[id] == MODE_ON ? '+' : '-',
                        target_mode_names[id]);
    if (*target->llvm_features)
        text_printf(&features, ",%s", target->llvm_features);
    return arena_strdup(arena, features.data);
}

int amd_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                Artifact *artifact, Text *out) {
    Target target = *options->target;
    target.llvm_features = features_of(kernel->arena, &target);
    CompileOptions settled = *options;
    settled.target = &target;
    int r = gpu_compile(kernel, &settled, &amd, diag, artifact, out);
    if (r < 0 || options->emit != EMIT_BIN)
        return r;
    return code_object_resources((CodeObject){out->data, out->length}, artifact->plan.symbol, diag,
                                 &artifact->resources);
}
