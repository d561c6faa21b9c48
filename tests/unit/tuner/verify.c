/* verify.c: the parts of the checks that need no worker. */
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "tests/support/folder.h"
#include "tests/unit/tuner/rig.h"
#include "tuner/device/limits.h"
#include "tuner/verify/compare.h"
#include "tuner/verify/data.h"
#include "tuner/verify/small.h"

enum { LENGTH = 3000 };

/* Two outputs of one type, both poisoned. */
typedef struct Pair {
    Param param;
    Formula extent;
    Tensors problem, got, wanted;
    Diag diag;
} Pair;

static void pair_init(Pair *pair, ElemType type) {
    *pair = (Pair){.param = {"y", PARAM_TENSOR, type, 1, {&pair->extent}, .written = true},
                   .extent = {FORMULA_INT, LENGTH}};
    cr_assert_eq(
        tensors_init(&pair->problem, &(Params){&pair->param, 1}, &(Bindings){0}, NULL, &pair->diag),
        0);
    cr_assert_eq(tensors_fork(&pair->got, &pair->problem, &pair->diag), 0);
    cr_assert_eq(tensors_fork(&pair->wanted, &pair->problem, &pair->diag), 0);
}

static void pair_done(Pair *pair) {
    tensors_done(&pair->got);
    tensors_done(&pair->wanted);
    tensors_done(&pair->problem);
}

static Mismatch pair_compare(const Pair *pair) {
    return compare_tensors(pair->got.items, pair->wanted.items, NULL, (Tolerance){24, NAN, NAN});
}

Test(verify, floats_match_within_the_magnitude_and_specials_only_themselves) {
    static const struct {
        float got, wanted;
        bool matches;
    } cases[] = {{1e-5f, 0, true},
                 {1e-3f, 0, false},
                 {-0.0f, 0, true},
                 {1000.04f, 1000, true},
                 {1000.2f, 1000, false},
                 {NAN, -NAN, true},
                 {NAN, 1, false},
                 {1, NAN, false},
                 {INFINITY, INFINITY, true},
                 {3e38f, INFINITY, false},
                 {-INFINITY, INFINITY, false}};
    CLEANUP(pair_done) Pair pair;
    pair_init(&pair, ELEM_F32);
    float *got = pair.got.args[0], *wanted = pair.wanted.args[0];
    /* A mask over half of the output does not loosen the rest. */
    for (int i = 0; i < LENGTH; i++)
        got[i] = wanted[i] = i % 2 ? -1e30f : 1;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        got[LENGTH - 1] = cases[i].got;
        wanted[LENGTH - 1] = cases[i].wanted;
        cr_expect_eq(pair_compare(&pair).count, !cases[i].matches, "case %zu", i);
    }
}

Test(verify, poison_matches_only_poison) {
    for (ElemType type = 0; type < ELEM_COUNT; type++) {
        CLEANUP(pair_done) Pair pair;
        pair_init(&pair, type);
        cr_assert(tensor_is_untouched(&pair.got, 0));
        cr_assert_eq(pair_compare(&pair).count, 0);
        scalar_store(pair.wanted.args[0], 1234, type,
                     elem_is_float(type) ? (Scalar){.f = NAN} : (Scalar){.i = 1});
        Mismatch mismatch = pair_compare(&pair);
        cr_assert(mismatch.count == 1 && mismatch.unwritten == 1 && mismatch.witnesses[0] == 1234,
                  "%s", elem_name(type));
        cr_assert_not(tensor_is_untouched(&pair.wanted, 0));
    }
}

Test(verify, integers_are_exact_at_any_size) {
    CLEANUP(pair_done) Pair pair;
    pair_init(&pair, ELEM_I64);
    tensor_fill(pair.got.items, &(int64_t){INT64_MAX});
    tensor_fill(pair.wanted.items, &(int64_t){INT64_MAX - 1});
    cr_assert_eq(pair_compare(&pair).count, LENGTH);
}

Test(verify, a_seed_gives_the_same_bytes_within_the_range) {
    CLEANUP(pair_done) Pair pair;
    pair_init(&pair, ELEM_I16);
    DataSpec spec = {DATA_UNIFORM, {.i = -3}, {.i = 61}};
    cr_assert_eq(data_load(&pair.got, 0, &spec, NULL, 7, &pair.diag), 0);
    cr_assert_eq(data_load(&pair.wanted, 0, &spec, NULL, 7, &pair.diag), 0);
    cr_assert_eq(pair_compare(&pair).count, 0);
    uint64_t seen = 0;
    for (const int16_t *value = pair.got.args[0]; value < (int16_t *)pair.got.args[0] + LENGTH;
         value++) {
        cr_assert(*value >= -3 && *value < 61);
        seen |= 1ULL << (*value + 3);
    }
    cr_assert_eq(seen, UINT64_MAX);
    cr_assert_eq(data_load(&pair.wanted, 0, &spec, NULL, 8, &pair.diag), 0);
    cr_assert_gt(pair_compare(&pair).count, LENGTH / 2);
}

#define PRODUCT                                                                                  \
    " kernel k(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N]) {\n"            \
    "  let i = ctx.block.x * 32; let j = ctx.block.y * 128\n  var c: tile<f32>[32, 128] = 0.0\n" \
    "  for p in range(0, K, 16) { c += dot(A[i :+ 32, p :+ 16], B[p :+ 16, j :+ 128]) }\n"       \
    "  C[i :+ 32, j :+ 128] = c }"

Test(verify, a_small_shape_is_ragged_legal_and_deep_enough) {
    static const char *const cases[][2] = {
        {PRODUCT, "M=81,K=265,N=193"},
        {"@aligned(M = 32, N = 128, K = 16)" PRODUCT, "M=96,K=272,N=256"},
        {"@require(K >= 1000)" PRODUCT, "M=81,K=1024,N=193"},
        {"kernel k(X: tensor<f32>[M, K], Y: tensor<f32>[N, K]) { Y[ctx.block.x * 4 :+ 4, :] = "
         "X[ctx.block.x * 4 :+ 4, :] }",
         "M=15,K=3072,N=11"},
    };
    CLEANUP(rig_done) Rig rig = rig_make(cases[0][0]);
    Bindings shape = {0};
    for (const char *name = "MKN"; *name; name++)
        bindings_set(&shape, &rig.arena, (char[]){*name, 0}, 3072);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_use(&rig, cases[i][0]);
        Setting setting = {rig.source.kernel, &shape, target_host(), 2};
        CLEANUP(subject_done) Subject subject = {0};
        cr_assert_eq(subject_init(&subject, &setting, &(Bindings){0}, &rig.diag), 0);
        Bindings small = small_shape(&rig.arena, &subject, 256);
        CLEANUP(text_done) Text text = {0};
        bindings_print(&small, &text);
        cr_expect_str_eq(text_string(&text), cases[i][1], "%s", text_string(&text));
    }
}

static void write_under(Folder *folder, const char *parent, const char *name, const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    cr_assert_eq(file_make_folders(folder_path(folder, parent), 0700, &diag), 0);
    folder_write(folder, arena_format(&folder->arena, "%s/%s", parent, name), text);
}

Test(limits, the_tightest_group_of_either_version_holds) {
    CLEANUP(folder_done) Folder root = folder_make();
    cr_assert(isinf(cgroup_memory_bytes(root.path)) && isinf(cgroup_cpus(root.path)));
    write_under(&root, "proc/self", "cgroup",
                "3:cpu,cpuacct:/absent\n2:memory:/job\n0::/slice/unit\n");
    write_under(&root, "sys/fs/cgroup/slice/unit", "memory.max", "max\n");
    write_under(&root, "sys/fs/cgroup/slice/unit", "cpu.max", "max 100000\n");
    write_under(&root, "sys/fs/cgroup/slice", "memory.max", "5000\n");
    write_under(&root, "sys/fs/cgroup/slice", "cpu.max", "250000 100000\n");
    cr_assert(cgroup_memory_bytes(root.path) == 5000 && cgroup_cpus(root.path) == 2.5);
    write_under(&root, "sys/fs/cgroup/memory/job", "memory.limit_in_bytes", "4000\n");
    write_under(&root, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_quota_us", "100\n");
    write_under(&root, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_period_us", "100\n");
    cr_assert(cgroup_memory_bytes(root.path) == 4000 && cgroup_cpus(root.path) == 1);
}
