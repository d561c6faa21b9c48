/* Triton's code for Hopper, which real hardware runs: the emulator must agree with it, and must
 * notice when it is spoilt. */
#include <stdlib.h>
#include <sys/param.h>

#include "tests/emulator/checks/compilers.h"
#include "tests/emulator/checks/rig.h"
#include "tests/emulator/ptx/real.h"
#include "tests/support/expect.h"
#include "tests/support/process.h"

enum { MAX_ARGUMENTS = 32, SIDE = 64 };

typedef struct Tensor {
    uint64_t address;
    int sides[2];
    int *values;
    RigMap map;
    int64_t unused; /* Triton passes sides and strides beside a map, for code that asks for them */
} Tensor;

typedef struct Problem {
    const char *name; /* as triton_ptx.py has it */
    Type type;
    int tile[3];
    uint32_t threads;
    const char *ptx;
} Problem;

typedef enum Verdict { VERDICT_RIGHT, VERDICT_WRONG, VERDICT_FAULT } Verdict;

static Tensor upload(Arena *arena, Memory *memory, Type type, const int sides[2],
                     const int box[2]) {
    int size = type_bytes(type), count = sides[0] * sides[1], span = MIN(box[1] * size, 128);
    Tensor tensor = {memory_allocate(memory, (size_t)count * size, false),
                     {sides[0], sides[1]},
                     arena_array(arena, int, count)};
    tensor.map = rig_map(tensor.address, size, sides, (int[]){box[0], span / size}, span);
    Rng rng = {memory->used};
    for (int i = 0; i < count; i++) {
        tensor.values[i] = (int)rng_below(&rng, 7) - 3;
        uint32_t bits = rig_encode(type, tensor.values[i]);
        memcpy(memory_locate(memory, tensor.address, 1) + i * size, &bits, size);
    }
    return tensor;
}

static Run run_mapped(const char *ptx, const char *kernel, Memory *memory, Setup setup,
                      Tensor *tensors, int n_tensors, int last) {
    void *arguments[MAX_ARGUMENTS];
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] =
            i < 5 * n_tensors && i % 5 == 0 ? (void *)&tensors[i / 5].map : &tensors->unused;
    arguments[5 * n_tensors] = &last;
    setup.shared_bytes = dynamic_shared_bytes(ptx);
    return rig_run(ptx, kernel, memory, setup, arguments);
}

/* With maps, no side is a multiple of the tile's. The depth goes round every ring twice. */
static Verdict try_gemm(const Problem *p, char **ret_message) {
    bool mapped = !starts_with(p->name, "gemm"),
         transposed = mapped && !starts_with(p->name, "tma-");
    const int *tile = p->tile;
    int m = 2 * tile[0] - 8 * mapped, n = tile[1] - 8 * mapped, k = 7 * tile[2] - 16 * mapped;
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    Tensor t[3];
    t[0] = upload(&arena, &memory, p->type, (int[]){m, k}, (int[]){tile[0], tile[2]});
    t[1] = transposed ? upload(&arena, &memory, p->type, (int[]){n, k}, &tile[1])
                      : upload(&arena, &memory, p->type, (int[]){k, n}, (int[]){tile[2], tile[1]});
    t[2] = upload(&arena, &memory, TYPE_f32, (int[]){m, n}, tile);
    Setup setup = {p->threads, 2, .shared_bytes = dynamic_shared_bytes(p->ptx)};
    CLEANUP(run_done)
    Run run = mapped ? run_mapped(p->ptx, "gemm_tma", &memory, setup, t, 3, k)
                     : rig_run(p->ptx, "gemm", &memory, setup,
                               (void *[]){&t[0].address, &t[1].address, &t[2].address, &n, &k,
                                          &t->unused, &t->unused});
    *ret_message = TAKE(run.message);
    cr_expect(run.ended, "%s hangs", p->name);
    const uint32_t *got = (uint32_t *)memory_locate(&memory, t[2].address, 1);
    for (int at = 0; at < m * n && !run.fault; at++) {
        int sum = 0;
        for (int i = 0; i < k; i++)
            sum += t[0].values[at / n * k + i] *
                   t[1].values[transposed ? at % n * k + i : i * n + at % n];
        if ((p->type == TYPE_s8 ? (float)(int32_t)got[at] : single_from_bits(got[at])) !=
            (float)sum)
            return VERDICT_WRONG;
    }
    return run.fault ? VERDICT_FAULT : VERDICT_RIGHT;
}

static void expect_right(Folder *folder, Problem *problem) {
    problem->ptx = folder_read(folder, arena_format(&folder->arena, "%s.ptx", problem->name), NULL);
    CLEANUP(freep) char *message = NULL;
    cr_expect_eq(try_gemm(problem, &message), VERDICT_RIGHT, "%s %s", problem->name, message);
}

/* Replaces the nth `from`. With no `complaint`, the numbers must come out wrong. */
static void expect_caught(Problem problem, const char *from, int nth, const char *to,
                          const char *complaint) {
    CLEANUP(freep) char *copy = xstrdup(problem.ptx), *message = NULL;
    char *at =
        find_instruction(copy, starts_with(problem.name, "gemm") ? "gemm" : "gemm_tma", from, nth);
    cr_assert(at, "%s has no %s", problem.name, from);
    CLEANUP(freep) char *ptx = xformat("%.*s%s%s", (int)(at - copy), copy, to, at + strlen(from));
    problem.ptx = ptx;
    Verdict verdict = try_gemm(&problem, &message);
    cr_expect(complaint ? strstr(message, complaint) != NULL : verdict == VERDICT_WRONG,
              "%s with '%s' for '%s' %d: %d %s", problem.name, to, from, nth, verdict, message);
}

static void expect_attention(const char *ptx) {
    enum { LENGTH = 4 * SIDE };
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    Tensor t[4];
    for (int i = 0; i < 4; i++)
        t[i] = upload(&arena, &memory, i < 3 ? TYPE_f16 : TYPE_f32,
                      (int[]){i % 3 ? LENGTH : SIDE, SIDE}, (int[]){SIDE, SIDE});
    CLEANUP(run_done) Run run = run_mapped(ptx, "attention", &memory, (Setup){128}, t, 4, LENGTH);
    cr_assert_str_empty(run.message, "%s", run.message);
    const float *got = (float *)memory_locate(&memory, t[3].address, 1);
    for (int row = 0; row < SIDE; row++) {
        double mass = 0, sums[SIDE] = {0};
        for (int key = 0; key < LENGTH; key++) {
            int score = 0;
            for (int i = 0; i < SIDE; i++)
                score += t[0].values[row * SIDE + i] * t[1].values[key * SIDE + i];
            mass += exp2(score / 16.0);
            for (int i = 0; i < SIDE; i++)
                sums[i] += exp2(score / 16.0) * t[2].values[key * SIDE + i];
        }
        for (int i = 0; i < SIDE; i++)
            cr_assert_float_eq(got[row * SIDE + i], sums[i] / mass, 2e-3);
    }
}

static void expect_mapped_mutants_caught(Problem gemm) {
    expect_caught(gemm, "@!complete bra", 0, "//", "may still be writing");
    expect_caught(gemm, "], 16384;", 1, "], 16400;", "deadlock");
    expect_caught(gemm, "], 16384;", 2, "], 8192;", "may still be writing");
    expect_caught(gemm, "xor.b32", 0, "and.b32", "may still be writing"); /* the parity */
    /* A descriptor's swizzle goes from 128 bytes to 64. */
    expect_caught(gemm, "4611686293305294848", 0, "0x8000004002000000", NULL);
    expect_caught(gemm, "wgmma.fence", 0, "//", "no wgmma.fence");
    expect_caught(gemm, "wgmma.commit_group", 0, "//", "may still be reading");
    expect_caught(gemm, "wgmma.wait_group", 0, "//", "may still be reading");
    expect_caught(gemm, "wgmma.wait_group", 1, "//", "before the wait");
    expect_caught(gemm, "fence.proxy.async", 0, "//", "no fence.proxy.async");
    expect_caught(gemm, "cp.async.bulk.wait_group", 0, "//", "gives up its shared memory");
    expect_caught(gemm, "1, 1, 0, 1;", 0, "1, 1, 0, 0;", NULL);
}

Test(hopper_peers, triton) {
    CLEANUP(folder_done) Folder folder = folder_make();
    Problem mapped = {"tma-f16-64x64x64-sm_90", TYPE_f16, {64, 64, 64}, 128};
    Problem split = {"split-f16-64x128x64-sm_90", TYPE_f16, {64, 128, 64}, 384};
    Problem copied = {"gemm-f16-64x64x32-sm_90", TYPE_f16, {64, 64, 32}, 128};
    run_triton(&folder, STRINGS(mapped.name, split.name, copied.name, "attention"));
    expect_attention(folder_read(&folder, "attention.ptx", NULL));
    expect_right(&folder, &mapped);
    expect_mapped_mutants_caught(mapped);

    expect_right(&folder, &copied);
    expect_caught(copied, "fence.proxy.async", 0, "//", "no fence.proxy.async");
    expect_caught(copied, "cp.async.wait_group", 0, "//", "asynchronous copy");

    expect_right(&folder, &split);
    /* The producer's wait for an empty buffer, and a consumer's for a full one. */
    for (int nth = 0; nth <= 2; nth += 2)
        expect_caught(split, "mbarrier.try_wait", nth, "setp.eq.b32 complete, 0, 0; //", "race");
    expect_caught(split, "\t40;", 0, "\t48;", "deadlock");
}

Test(hopper_peers, triton_in_other_types_and_swizzles) {
    if (!getenv("TUNERD_TEST_SCALE"))
        cr_skip_test("./dev soak runs this");
    CLEANUP(folder_done) Folder folder = folder_make();
    Problem problems[] = {{"tmat-tf32-64x64x32-sm_90", TYPE_tf32, {64, 64, 32}, 128},
                          {"tmat-e4m3-64x64x32-sm_90", TYPE_e4m3, {64, 64, 32}, 128},
                          {"tmat-i8-64x64x64-sm_90", TYPE_s8, {64, 64, 64}, 128},
                          {"tma-bf16-128x256x64-sm_90", TYPE_bf16, {128, 256, 64}, 256},
                          {"tma-f16-64x32x32-sm_90", TYPE_f16, {64, 32, 32}, 128},
                          {"tma-f16-64x16x32-sm_90", TYPE_f16, {64, 16, 32}, 128},
                          {"gemm-tf32-64x64x32-sm_80", TYPE_tf32, {64, 64, 32}, 128},
                          {"gemm-e5m2-64x64x32-sm_89", TYPE_e5m2, {64, 64, 32}, 128}};
    const char *names[COUNT_OF(problems) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        names[i] = problems[i].name;
    run_triton(&folder, names);
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        expect_right(&folder, &problems[i]);
}
