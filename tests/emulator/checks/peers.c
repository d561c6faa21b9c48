/* Code that other compilers make, and that real hardware runs: the emulator must agree with it, and
 * must notice when it is spoilt. */
#include <stdlib.h>

#include "base/elem.h"
#include "tests/emulator/checks/compilers.h"
#include "tests/emulator/checks/rig.h"
#include "tests/support/expect.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

enum { ROWS = 128, COLUMNS = 128, DEPTH = 192 };

typedef struct Gemm {
    const char *ptx, *kernel;
    ElemType factor;
    uint32_t tile, threads;
} Gemm;

/* Small whole numbers, whose sums of products are exact in any order. */
static uint64_t upload_random(Memory *memory, Rng *rng, ElemType type, int count, int *ret_values) {
    uint64_t address = memory_allocate(memory, (size_t)count * elem_bytes(type), false);
    for (int i = 0; i < count; i++) {
        ret_values[i] = (int)rng_below(rng, 31) - 15;
        scalar_store(memory_locate(memory, address, 1), i, type,
                     scalar_convert((Scalar){.i = ret_values[i]}, ELEM_I32, type));
    }
    return address;
}

static Run run_gemm(Gemm gemm, bool *ret_right) {
    static int a[ROWS * DEPTH], b[DEPTH * COLUMNS];
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    Rng rng = {1};
    uint64_t left = upload_random(&memory, &rng, gemm.factor, COUNT_OF(a), a);
    uint64_t right = upload_random(&memory, &rng, gemm.factor, COUNT_OF(b), b);
    uint64_t product = memory_allocate(&memory, sizeof(float[ROWS][COLUMNS]), false), scratch = 0;
    Setup setup = {gemm.threads, ROWS / gemm.tile, COLUMNS / gemm.tile,
                   dynamic_shared_bytes(gemm.ptx)};
    /* Triton adds two pointers to scratch memory, which these kernels do not use. */
    Run run = rig_run(
        gemm.ptx, gemm.kernel, &memory, setup,
        (void *[]){&left, &right, &product, &(int){COLUMNS}, &(int){DEPTH}, &scratch, &scratch});

    ElemType type = elem_is_float(gemm.factor) ? ELEM_F32 : ELEM_I32;
    *ret_right = true;
    for (int at = 0; at < ROWS * COLUMNS; at++) {
        int sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += a[at / COLUMNS * DEPTH + k] * b[k * COLUMNS + at % COLUMNS];
        Scalar got = scalar_load(memory_locate(&memory, product, 1), at, type);
        *ret_right &= scalar_convert(got, type, ELEM_F64).f == sum;
    }
    return run;
}

/* Gives the report, which the caller owns. */
static json_t *expect_right(Gemm gemm, const char *instruction) {
    bool right;
    CLEANUP(run_done) Run run = run_gemm(gemm, &right);
    cr_expect(right && !run.fault, "%s with %s is wrong. %s", gemm.kernel, instruction,
              run.message);
    CLEANUP(freep) char *mix = json_dumps(json_at(run.report, "main_loop.mix"), 0);
    EXPECT_CONTAINS(mix, instruction);
    return json_incref(run.report);
}

static json_int_t in_main_loop(const json_t *report, const char *counter) {
    return json_integer_value(json_object_get(json_at(report, "main_loop"), counter));
}

static void expect_sum(const char *ptx) {
    enum { COUNT = 5000 };
    static int values[COUNT];
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    uint64_t input = upload_random(&memory, &(Rng){2}, ELEM_F32, COUNT, values), scratch = 0;
    uint64_t result = rig_upload(&memory, &(float){0}, sizeof(float));
    CLEANUP(run_done)
    Run run =
        rig_run(ptx, "total", &memory, (Setup){128, 3, .shared_bytes = dynamic_shared_bytes(ptx)},
                (void *[]){&input, &result, &(int){COUNT}, &scratch, &scratch});
    int sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += values[i];
    cr_expect_str_empty(run.message);
    cr_expect_eq(scalar_load(memory_locate(&memory, result, 1), 0, ELEM_F32).f, sum);
}

/* Removes each such instruction in turn. Gives how many of the removals are reported as races. */
static int races_without(Gemm gemm, const char *start) {
    for (int nth = 0, races = 0;; nth++) {
        CLEANUP(freep) char *ptx = xstrdup(gemm.ptx);
        char *at = find_instruction(ptx, gemm.kernel, start, nth);
        if (!at)
            return races;
        memset(at, ' ', strcspn(at, ";") + 1);
        Gemm spoilt = gemm;
        spoilt.ptx = ptx;
        bool right;
        CLEANUP(run_done) Run run = run_gemm(spoilt, &right);
        cr_expect(right || run.fault == FAULT_RACE, "without %s %d it is silently wrong", start,
                  nth);
        races += run.fault == FAULT_RACE;
    }
}

/* Exchanges the first two registers of A in the first mma. */
static void expect_wrong_with_swapped_fragment(Gemm gemm) {
    CLEANUP(freep) char *copy = xstrdup(gemm.ptx);
    char *first = strchr(strchr(find_instruction(copy, gemm.kernel, "mma.sync", 0), '}'), '%');
    char *rest = first;
    strsep(&rest, ",");
    const char *second = strsep(&rest, ",");
    CLEANUP(freep)
    char *ptx = xformat("%.*s%s,%s,%s", (int)(first - copy), copy, second, first, rest);
    gemm.ptx = ptx;
    bool right;
    CLEANUP(run_done) Run run = run_gemm(gemm, &right);
    cr_expect(!run.fault && !right);
}

static void expect_planted_waste(const char *ptx) {
    static const struct {
        const char *kernel;
        bool conflicts, uncoalesced;
    } cases[] = {{"gemm_mma"},
                 {"gemm_unswizzled", .conflicts = true},
                 {"gemm_strided", .uncoalesced = true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *report =
            expect_right((Gemm){ptx, cases[i].kernel, ELEM_F16, 64, 128}, "cp.async");
        cr_expect_eq(in_main_loop(report, "bank_conflicts") > 0, cases[i].conflicts);
        cr_expect_eq(in_main_loop(report, "uncoalesced_loads") > 0, cases[i].uncoalesced);
    }
}

Test(peers, nvcc) {
    if (!rig_has_program("nvcc"))
        cr_skip_test("nvcc is not installed");
    CLEANUP(folder_done) Folder folder = folder_make();
    run_compiler(STRINGS("nvcc", "-ptx", "-arch=sm_80", "-o", folder_path(&folder, "all.ptx"),
                         in_checkout(&folder, "tests/emulator/peers/kernels.cu")),
                 NULL);
    const char *ptx = folder_read(&folder, "all.ptx", NULL);
    expect_sum(ptx);
    expect_planted_waste(ptx);
    json_decref(
        expect_right((Gemm){ptx, "gemm_wmma_f16", ELEM_F16, 64, 128}, "row.col.m16n16k16.f32.f32"));
    json_decref(
        expect_right((Gemm){ptx, "gemm_wmma_bf16", ELEM_F16, 64, 128}, "m16n16k16.f32.bf16"));
    json_decref(
        expect_right((Gemm){ptx, "gemm_wmma_global", ELEM_F16, 64, 128}, "col.col.m16n16k16"));

    Gemm gemm = {ptx, "gemm_mma", ELEM_F16, 64, 128};
    cr_expect_eq(races_without(gemm, "bar.sync"), 2);
    cr_expect_eq(races_without(gemm, "cp.async.wait_group"), 1);
    expect_wrong_with_swapped_fragment(gemm);
}

static Gemm triton_gemm(Folder *folder, const char *name, ElemType factor, uint32_t tile) {
    const char *ptx = folder_read(folder, arena_format(&folder->arena, "%s.ptx", name), NULL);
    return (Gemm){ptx, "gemm", factor, tile, 2 * tile};
}

Test(peers, triton) {
    CLEANUP(folder_done) Folder folder = folder_make();
    const char *f16 = "gemm-f16-128x128x32-sm_80", *bf16 = "gemm-bf16-64x64x32-sm_80";
    const char *i8 = "gemm-i8-64x64x32-sm_80", *turing = "gemm-f16-64x64x32-sm_75";
    run_triton(&folder, STRINGS("sum", f16, bf16, i8, turing));
    expect_sum(folder_read(&folder, "sum.ptx", NULL));
    json_decref(
        expect_right(triton_gemm(&folder, bf16, ELEM_BF16, 64), "m16n8k16.row.col.f32.bf16"));
    json_decref(expect_right(triton_gemm(&folder, i8, ELEM_I8, 64), "m16n8k32"));
    json_decref(expect_right(triton_gemm(&folder, turing, ELEM_F16, 64), "fma.rn.f32"));

    Gemm gemm = triton_gemm(&folder, f16, ELEM_F16, 128);
    json_auto_t *report = expect_right(gemm, "cp.async");
    cr_expect_eq(in_main_loop(report, "bank_conflicts"), 0);
    cr_expect_eq(in_main_loop(report, "uncoalesced_loads"), 0);
    cr_expect_geq(races_without(gemm, "bar.sync"), 1);
    cr_expect_geq(races_without(gemm, "cp.async.wait_group"), 1);
    expect_wrong_with_swapped_fragment(gemm);
}
