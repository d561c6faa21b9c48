#include "compiler/gpu/nvidia/nvidia.h"

#include <stdio.h>

#include "compiler/gpu/gpu.h"
#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/gpu/nvidia/hopper/hopper.h"
#include "compiler/gpu/nvidia/matrix.h"

static void set_bound(LLVMValueRef function, const char *name, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    if (value > 0)
        LLVMAddTargetDependentFunctionAttr(function, name, text);
}

static void declare_kernel(Emitter *e, LLVMValueRef function, const IrHints *hints) {
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    emit_attribute(e, function, LLVMAttributeFunctionIndex, "convergent");
    set_bound(function, "nvvm.reqntid", hints->threads);
    set_bound(function, "nvvm.minctasm", hints->min_blocks);
    set_bound(function, "nvvm.maxnreg", hints->max_registers);
    set_bound(function, "nvvm.cluster_dim", hints->cluster_blocks);
}

static LLVMValueRef special_register(Emitter *e, const char *name, int axis) {
    char intrinsic[64];
    snprintf(intrinsic, sizeof intrinsic, "llvm.nvvm.read.ptx.sreg.%s.%c", name, 'x' + axis);
    return emit_intrinsic(e, intrinsic, NULL, 0, NULL, 0);
}

static LLVMValueRef thread_id(Emitter *e) {
    return special_register(e, "tid", 0);
}

static LLVMValueRef block_id(Emitter *e, int axis) {
    return special_register(e, "ctaid", axis);
}

static LLVMValueRef grid_extent(Emitter *e, int axis) {
    return special_register(e, "nctaid", axis);
}

static void barrier(Emitter *e, int threads) {
    LLVMValueRef args[] = {emit_i32(e, 0), emit_i32(e, threads)};
    emit_intrinsic(e, "llvm.nvvm.barrier.cta.sync.aligned.count", NULL, 0, args, 2);
}

static LLVMValueRef shuffle_xor(Emitter *e, LLVMValueRef word, int lanes) {
    LLVMValueRef all_lanes = emit_i32(e, -1), last_lane = emit_i32(e, 31);
    LLVMValueRef args[] = {all_lanes, word, emit_i32(e, lanes), last_lane};
    return emit_intrinsic(e, "llvm.nvvm.shfl.sync.bfly.i32", NULL, 0, args, 4);
}

static void pause_briefly(Emitter *e) {
    LLVMValueRef nanoseconds = emit_i32(e, 32);
    emit_intrinsic(e, "llvm.nvvm.nanosleep", NULL, 0, &nanoseconds, 1);
}

/* How PTX holds so many bytes: in up to four registers, of 16 bits at least. */
typedef struct Registers {
    int count;
    LLVMTypeRef type;
    char suffix[16];
} Registers;

static Registers registers_for(Emitter *e, int bytes) {
    static const char *const vectors[] = {"", "", ".v2", "", ".v4"};
    Registers held = {(bytes + 3) / 4, LLVMIntTypeInContext(e->context, bytes < 4 ? 16 : 32)};
    snprintf(held.suffix, sizeof held.suffix, "%s.b%d", vectors[held.count],
             bytes < 4 ? 8 * bytes : 32);
    return held;
}

/* LLVM has no predicated instructions, and a branch for each access would swamp it. */
static LLVMValueRef load_if(Emitter *e, LLVMValueRef condition, LLVMValueRef address, int bytes,
                            bool read_only) {
    Registers held = registers_for(e, bytes);
    CLEANUP(assembly_done) Assembly a = {e};
    LLVMValueRef words[4] = {0};
    for (int i = 0; i < held.count; i++)
        text_printf(&a.code, "mov.b%d $%d, 0; ", bytes < 4 ? 16 : 32,
                    assembly_out(&a, held.type, &words[i]));
    text_printf(&a.code, "@$%d ld.global%s%s ", assembly_in(&a, condition), read_only ? ".nc" : "",
                held.suffix);
    assembly_list(&a, 0, held.count);
    text_printf(&a.code, ", [$%d];", assembly_in(&a, address));
    assembly_call(&a, read_only ? ASSEMBLY_PURE : ASSEMBLY_ON_MEMORY);
    if (held.count == 1)
        return LLVMBuildTruncOrBitCast(e->builder, words[0],
                                       LLVMIntTypeInContext(e->context, 8 * bytes), "");
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(held.type, held.count));
    for (int i = 0; i < held.count; i++)
        vector = LLVMBuildInsertElement(e->builder, vector, words[i], emit_i32(e, i), "");
    return vector;
}

static void store_if(Emitter *e, LLVMValueRef condition, LLVMValueRef address, LLVMValueRef data,
                     int bytes) {
    Registers held = registers_for(e, bytes);
    CLEANUP(assembly_done) Assembly a = {e};
    data = bytes == 1 ? LLVMBuildZExt(e->builder, data, held.type, "")
                      : LLVMBuildBitCast(
                            e->builder, data,
                            held.count > 1 ? LLVMVectorType(held.type, held.count) : held.type, "");
    assembly_in(&a, condition);
    assembly_in(&a, address);
    for (int i = 0; i < held.count; i++)
        assembly_in(&a, emit_slice(e, data, i, 1, NULL));
    text_printf(&a.code, "@$0 st.global%s [$1], ", held.suffix);
    assembly_list(&a, 2, held.count);
    text_puts(&a.code, ";");
    assembly_call(&a, ASSEMBLY_ON_MEMORY);
}

/* A copy whose source size is 0 reads nothing and writes zeros. Only 16 bytes can bypass L1. */
static void copy_if(Emitter *e, LLVMValueRef condition, LLVMValueRef to, LLVMValueRef from,
                    int bytes) {
    bool always = emit_known(condition, 0) != 0;
    char name[64];
    snprintf(name, sizeof name, "llvm.nvvm.cp.async.%s.shared.global.%d%s",
             bytes == 16 ? "cg" : "ca", bytes, always ? "" : ".s");
    LLVMValueRef args[] = {to, from, emit_choose(e, condition, emit_i32(e, bytes), emit_i32(e, 0))};
    emit_intrinsic(e, name, NULL, 0, args, always ? 2 : 3);
}

static void commit_copies(Emitter *e) {
    emit_intrinsic(e, "llvm.nvvm.cp.async.commit.group", NULL, 0, NULL, 0);
}

static void await_copies(Emitter *e, int groups_left) {
    LLVMValueRef count = emit_i32(e, groups_left);
    emit_intrinsic(e, "llvm.nvvm.cp.async.wait.group", NULL, 0, &count, 1);
}

/* Only what stays good to about 20 bits over its whole range. */
static LLVMValueRef approximate(Emitter *e, Opcode code, LLVMValueRef x) {
    LLVMTypeRef type = LLVMTypeOf(x);
    if (code == OP_RSQRT)
        return emit_intrinsic(e, "llvm.nvvm.rsqrt.approx.f", NULL, 0, &x, 1);
    if (code != OP_EXP2)
        return NULL;
    return emit_intrinsic(e, "llvm.nvvm.ex2.approx.ftz", &type, 1, &x, 1);
}

static int write_ptx(Emitter *e, const char *passes, EmitKind kind, Diag *diag, Text *out) {
    return emitter_finish(e, passes, kind == EMIT_BIN ? EMIT_ASM : kind, diag, out);
}

static const Vendor nvidia = {
    .matrix_unit = nvidia_matrix_unit,
    .reserved_names = (const char *const[]){"_", "WARP_SZ", "function_name", "inlined_at", NULL},
    .declare_kernel = declare_kernel,
    .thread_id = thread_id,
    .block_id = block_id,
    .grid_extent = grid_extent,
    .barrier = barrier,
    .shuffle_xor = shuffle_xor,
    .pause = pause_briefly,
    .scopes = {[SCOPE_BLOCK] = "block", [SCOPE_DEVICE] = "device", [SCOPE_SYSTEM] = ""},
    .load_if = load_if,
    .store_if = store_if,
    .copy_if = copy_if,
    .commit_copies = commit_copies,
    .await_copies = await_copies,
    .approximate = approximate,
    .finish = write_ptx,
};

int nvidia_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                   Artifact *artifact, Text *out) {
    int r = hopper_compile(kernel, options, &nvidia, diag, artifact, out);
    if (r != 0)
        return r < 0 ? r : 0;
    return gpu_compile(kernel, options, &nvidia, diag, artifact, out);
}
