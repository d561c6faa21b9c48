/* Code that Triton makes, with layouts of its own choosing, and that real hardware runs: the
 * emulator must agree with it, and must notice when it is spoilt. */
#include <stdlib.h>

#include "base/elem.h"
#include "tests/emulator/checks/amd/rig.h"
#include "tests/emulator/checks/compilers.h"
#include "tests/support/expect.h"
#include "tests/support/process.h"

enum { ROWS = 32, COLUMNS = 64, DEPTH = 128, WAVES = 2 };

typedef struct Gemm {
    const char *name, *instruction;
    ElemType factor;
} Gemm;

/* Triton is slow, so only a soak goes past the first few. */
enum { USUAL_COUNT = 6 };
static const Gemm gemms[] = {
    {"gemm-fp16-32-gfx942", "mfma.f32.32x32x8f16", ELEM_F16},
    {"gemm-fp16-16-gfx1100", "wmma.f32.16x16x16.f16.v8f32.v16f16", ELEM_F16},
    {"gemm-fp16-16-gfx1201", "wmma.f32.16x16x16.f16.v8f32.v8f16", ELEM_F16},
    {"gemm-bf16-16-gfx942", "mfma.f32.16x16x16bf16.1k", ELEM_BF16},
    {"gemm-i8-16-gfx1100", "wmma.i32.16x16x16.iu8", ELEM_I8},
    {"gemm-fp8e4b8-16-gfx942", "mfma.f32.16x16x32.fp8.fp8", ELEM_F8E4M3},
    {"gemm-fp16-16-gfx942", "mfma.f32.16x16x16f16", ELEM_F16},
    {"gemm-i8-16-gfx942", "mfma.i32.16x16x32.i8", ELEM_I8},
    {"gemm-xf32-16-gfx942", "mfma.f32.16x16x8.xf32", ELEM_F32},
    {"gemm-fp32-16-gfx942", "mfma.f32.16x16x4f32", ELEM_F32},
    {"gemm-fp64-16-gfx942", "mfma.f64.16x16x4f64", ELEM_F64},
    {"gemm-fp8e5b16-32-gfx942", "mfma.f32.32x32x16.bf8.bf8", ELEM_F8E5M2},
    {"gemm-i8-16-gfx90a", "mfma.i32.16x16x16i8", ELEM_I8},
    {"gemm-fp16-16-gfx950", "mfma.f32.16x16x32.f16", ELEM_F16},
    {"gemm-fp8e5-16-gfx950", "mfma.f32.16x16x32.bf8.bf8", ELEM_F8E5M2},
    {"gemm-bf16-16-gfx1100", "wmma.f32.16x16x16.bf16", ELEM_BF16},
    {"gemm-i8-16-gfx1201", "wmma.i32.16x16x16.iu8", ELEM_I8},
    {"gemm-fp8e4nv-16-gfx1201", "wmma.f32.16x16x16.fp8.fp8", ELEM_F8E4M3},
    {"gemm-fp16-16-gfx1250", "wmma.f32.16x16x32.f16", ELEM_F16},
};

static const char *read_ir(Folder *folder, const char *name) {
    return folder_read(folder, arena_format(&folder->arena, "%s.ll", name), NULL);
}

static uint32_t lds_bytes(const char *ir) {
    return strtoul(ir + strlen("; lds_bytes "), NULL, 10);
}

/* Whole numbers that every type holds. With CDNA 3's greater bias, the OCP's bits mean half. */
static uint64_t upload_factor(Memory *memory, Rng *rng, ElemType type, bool doubles, int count,
                              int *ret_values) {
    uint64_t address = memory_allocate(memory, (size_t)count * elem_bytes(type), false);
    for (int i = 0; i < count; i++) {
        ret_values[i] = (int)rng_below(rng, 15) - 7;
        scalar_store(memory_locate(memory, address, 1), i, type,
                     scalar_convert((Scalar){.i = ret_values[i] * (1 + doubles)}, ELEM_I32, type));
    }
    return address;
}

static Run run_gemm(const Gemm *gemm, const char *ir, bool *ret_right) {
    static int a[ROWS * DEPTH], b[COLUMNS * DEPTH];
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    Rng rng = {1};
    int lanes = strstr(gemm->name, "gfx9") ? 64 : 32;
    bool is_fnuz = strstr(gemm->name, "fp8") && strstr(gemm->name, "gfx942");
    uint64_t arguments[] = {0, 0, memory_allocate(&memory, sizeof(double[ROWS][COLUMNS]), false),
                            DEPTH};
    arguments[0] = upload_factor(&memory, &rng, gemm->factor, is_fnuz, COUNT_OF(a), a);
    arguments[1] = upload_factor(&memory, &rng, gemm->factor, is_fnuz, COUNT_OF(b), b);
    Setup setup = {lanes, WAVES * lanes, 1, lds_bytes(ir), {.has_fnuz_floats = is_fnuz}};
    Run run = rig_run(ir, "gemm", &memory, setup, arguments, sizeof arguments);

    ElemType type = gemm->factor == ELEM_I8    ? ELEM_I32
                    : gemm->factor == ELEM_F64 ? ELEM_F64
                                               : ELEM_F32;
    const void *c = memory_locate(&memory, arguments[2], 1);
    *ret_right = true;
    for (int at = 0; at < ROWS * COLUMNS; at++) {
        int sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += a[at / COLUMNS * DEPTH + k] * b[at % COLUMNS * DEPTH + k];
        *ret_right &= scalar_convert(scalar_load(c, at, type), type, ELEM_F64).f == sum;
    }
    return run;
}

/* Exchanges the first two matrices that the first matrix instruction takes. */
static char *with_swapped_factors(const Gemm *gemm, const char *ir) {
    const char *a = strchr(strstr(ir, gemm->instruction), '%'), *b = strchr(a + 1, '%');
    int a_length = strcspn(a, ","), b_length = strcspn(b, ",");
    return xformat("%.*s%.*s%.*s%.*s%s", (int)(a - ir), ir, b_length, b, (int)(b - a) - a_length,
                   a + a_length, a_length, a, b + b_length);
}

/* Blanks every line of the kernel that has the text. */
static char *without(const char *ir, const char *text) {
    char *copy = xstrdup(ir);
    for (char *at = copy; (at = strstr(at, text));) {
        while (at[-1] != '\n')
            at--;
        if (*at == ' ')
            *at = ';';
        at = strchr(at, '\n');
    }
    return copy;
}

static void expect_spoilt(const Gemm *gemm, char *ir, Fault fault) {
    bool right;
    CLEANUP(run_done) Run run = run_gemm(gemm, ir, &right);
    cr_expect(run.ended && !right && run.fault == fault, "%s: %s", gemm->name, run.message);
    free(ir);
}

static void check_gemm(Folder *folder, const Gemm *gemm) {
    const char *ir = read_ir(folder, gemm->name);
    bool right;
    CLEANUP(run_done) Run run = run_gemm(gemm, ir, &right);
    cr_assert(right && !run.fault, "%s is wrong. %s", gemm->name, run.message);
    CLEANUP(freep) char *mix = json_dumps(json_at(run.report, "main_loop.mix"), 0);
    EXPECT_CONTAINS(mix, gemm->instruction);
    expect_spoilt(gemm, with_swapped_factors(gemm, ir), FAULT_NONE);
    expect_spoilt(gemm, without(ir, "@llvm.amdgcn.s.barrier"), FAULT_RACE);
    expect_spoilt(gemm, without(ir, "fence "), FAULT_RACE);
}

/* This goes through the runtime, with Triton's own code object and so its hidden arguments. */
static void check_sum(Folder *folder, const char *name, int device, int lanes) {
    enum { COUNT = 2000 };
    static float values[COUNT + 1]; /* the result is the last */
    for (int i = 0; i <= COUNT; i++)
        values[i] = (float)(i % COUNT);
    const char *ir = read_ir(folder, name);
    const char *object =
        rig_add_bitcode(folder, arena_format(&folder->arena, "%s.hsaco", name), ir, &(size_t){0});
    hipModule_t module;
    hipFunction_t function;
    void *input, *scratch = NULL;
    cr_assert_eq(HIP(hipSetDevice)(device) ?: HIP(hipModuleLoadData)(&module, object) ?: HIP(hipModuleGetFunction)(&function, module, "total")
        ?: HIP(hipMalloc)(&input, sizeof values) ?: HIP(hipMemcpyHtoD)(input, values, sizeof values), hipSuccess);
    void *result = (float *)input + COUNT,
         *arguments[] = {&input, &result, &(int){COUNT}, &scratch, &scratch};
    cr_assert_eq(HIP(hipModuleLaunchKernel)(function, 3, 1, 1, WAVES * lanes, 1, 1, lds_bytes(ir),
                                            NULL, arguments, NULL)
                     ?: HIP(hipMemcpyDtoH)(values, result, sizeof(float)),
                 hipSuccess);
    cr_expect_eq(*values, COUNT * (COUNT - 1) / 2.0);
}

Test(amd_peers, triton) {
    CLEANUP(folder_done) Folder folder = folder_make();
    size_t count = streq(getenv("TUNERD_TEST_SCALE") ?: "1", "1") ? USUAL_COUNT : COUNT_OF(gemms);
    const char *names[COUNT_OF(gemms) + 3] = {"sum-gfx942", "sum-gfx1100"};
    for (size_t i = 0; i < count; i++)
        names[2 + i] = gemms[i].name;
    run_triton_script(&folder, "triton_amd.py", names);
    for (size_t i = 0; i < count; i++)
        check_gemm(&folder, &gemms[i]);
    setenv("EMULATED_GPUS", "gfx942,gfx1100", true);
    check_sum(&folder, names[0], 0, 64);
    check_sum(&folder, names[1], 1, 32);
}
