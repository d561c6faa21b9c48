/* Exported CUDA libraries: compiled by a real daemon, built with cc, and run on emulated GPUs. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/export/c_library.h"
#include "tests/emulator/nvidia/driver_api.h"
#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

enum { ILLEGAL = 1, MISALIGNED = 3, NO_CONTEXT, UNFIT };

/* It adds W to every element, which shows what variant ran and how often. */
static const char MARK_KERNEL[] = "@autotune(W in [32, 64]) @launch(32) @aligned(N = W)\n"
                                  "kernel probe(y: tensor<i32>[N]) {\n"
                                  "  y[ctx.block.y * W :+ W] += i32(W)\n"
                                  "}\n";
typedef int Mark(int32_t *y, int64_t n, void *stream);

/* A variant, and the N that it is said to be tuned for. */
typedef struct Wanted {
    const char *target, *config;
    int64_t n;
} Wanted;

static json_t *compile_result(TestDaemon *daemon, const char *file, const Wanted *wanted,
                              const char *code_name) {
    const char *path = folder_path(&daemon->folder, code_name);
    json_t *result =
        only_document(tunectl(daemon, 0, "compile", file, "--target", wanted->target, "--json",
                              "-o", path, wanted->config ? "--config" : NULL, wanted->config)
                          .out);
    json_object_update_new(result, json_pack("{s:O, s:s, s:{s:I}}", "artifact",
                                             json_object_get(result, "blob"), "code", code_name,
                                             "shape", "N", (json_int_t)wanted->n));
    return result;
}

/* Writes the library of exactly these variants, which tuning would not give, and loads it. */
static void *build(TestDaemon *daemon, const char *source, const Wanted *wanted, size_t count) {
    Folder *folder = &daemon->folder;
    const char *file = folder_write(folder, "k.tile", source);
    json_auto_t *results = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(results, compile_result(daemon, file, &wanted[i],
                                                      arena_format(&folder->arena, "%zu.ptx", i)));
    CLEANUP(diag_done) Diag diag = {0};
    Variants variants;
    cr_assert_eq(variants_read(&folder->arena, results, &diag, &variants), 0, "%s",
                 diag_message(&diag));
    vec_each (variant, &variants.all)
        variant->code =
            folder_read(folder, json_get_string(variant->result, "code", ""), &variant->code_bytes);
    LibraryFiles files = c_library_generate(&folder->arena, &variants, "probe");
    cr_assert_eq(files.count, 2);
    vec_each (generated, &files)
        folder_write(folder, generated->name, generated->bytes);
    return shared_object_load(folder, ".", "probe");
}

#define BUILD(daemon, source, ...) \
    build(daemon, source, (Wanted[]){__VA_ARGS__}, sizeof(Wanted[]){__VA_ARGS__} / sizeof(Wanted))

static void start_driver(const char *gpus) {
    setenv("EMULATED_GPUS", gpus, true);
    unsetenv("CUDA_VISIBLE_DEVICES");
    cr_assert_eq(cuInit(0), 0);
}

static CUcontext use_device(int ordinal) {
    CUcontext context;
    cr_assert(cuDevicePrimaryCtxRetain(&context, ordinal) == 0 && cuCtxSetCurrent(context) == 0);
    return context;
}

/* It lasts as long as the context. With no `data` it holds zeros. */
static void *upload(const void *data, size_t bytes) {
    CUdeviceptr address;
    cr_assert_eq(cuMemAlloc_v2(&address, bytes), 0);
    cr_assert_eq(data ? cuMemcpyHtoD_v2(address, data, bytes) : cuMemsetD8_v2(address, 0, bytes),
                 0);
    cr_assert_eq(cuCtxSynchronize(), 0);
    return (void *)(uintptr_t)address;
}

static void download(void *data, const void *tensor, size_t bytes) {
    cr_assert_eq(cuCtxSynchronize(), 0);
    cr_assert_eq(cuMemcpyDtoH_v2(data, (uintptr_t)tensor, bytes), 0);
}

static int32_t element(const int32_t *tensor, int64_t index) {
    int32_t value;
    download(&value, tensor + index, sizeof value);
    return value;
}

/* The W of the variant that ran, or minus the function's result. */
static int pick(Mark *mark, int64_t n) {
    int32_t *y = upload(NULL, n * sizeof *y);
    int refusal = mark(y, n, NULL), width = element(y, 0);
    cr_assert(element(y, n - 1) == width && (refusal != 0) == (width == 0));
    return refusal ? -refusal : width;
}

Test(export_cuda, launches_the_nearest_variant_that_is_legal) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon, MARK_KERNEL, {"sm_80", "W=32", 64}, {"sm_80", "W=64", 1024},
                       {"sm_80", "W=32", 1 << 22});
    start_driver("sm_80");
    use_device(0);
    cr_assert_eq(pick(mark, 128), 32);
    cr_assert_eq(pick(mark, 512), 64);
    cr_assert_eq(pick(mark, 544), 32);
    cr_assert_eq(pick(mark, 33), -ILLEGAL);
    cr_assert_eq(mark(NULL, 0, NULL), 0, "an empty grid launches nothing");
    cr_assert_eq(pick(mark, INT64_C(64) << 16), -ILLEGAL, "no variant's grid fits in y");

    int32_t *y = upload(NULL, 256);
    cr_assert(mark(y + 1, 32, NULL) == MISALIGNED && mark(y, -32, NULL) == ILLEGAL);
    cr_assert_eq(mark(y + 4, 32, NULL), 0);
    cr_assert(element(y, 3) == 0 && element(y, 4) == 32);

    /* This is queued and never run, as the context ends first. */
    cr_assert_eq(mark(upload(NULL, 128 << 16), 32 << 16, NULL), 0, "the wider variant's grid fits");
    cr_assert_eq(cuDevicePrimaryCtxReset_v2(0), 0);
}

Test(export_cuda, queues_on_the_callers_stream_and_does_not_wait) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon, MARK_KERNEL, {"sm_75", "W=32", 64});
    start_driver("sm_75");
    use_device(0);
    CUstream stream;
    int32_t *y = upload(NULL, 256), early;
    cr_assert_eq(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), 0);
    cr_assert_eq(cuMemsetD32Async((uintptr_t)y, 100, 64, stream), 0);
    cr_assert_eq(mark(y, 64, stream), 0);
    cr_assert(cuMemcpyDtoH_v2(&early, (uintptr_t)y, sizeof early) == 0 && early == 0);
    cr_assert_eq(element(y, 63), 132);

    cr_assert_eq(mark(y, 128, stream), 0);
    cr_assert_eq(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    cr_assert_eq(mark(y, 64, stream), -CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(export_cuda, prints_nothing_and_traps_where_an_assert_fails) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon,
                       "@grid(1) @launch(32) kernel probe(y: tensor<i32>[N]) {\n"
                       "  print(\"{}\", y); assert(y[0] == 0, \"once only\"); y[0 :+ 32] = 7\n"
                       "}\n",
                       {"sm_80", NULL, 32});
    start_driver("sm_80");
    use_device(0);
    int32_t *y = upload(NULL, 256);
    cr_assert(mark(y, 32, NULL) == 0 && element(y, 31) == 7);
    cr_assert_eq(mark(y, 32, NULL), 0);
    cr_assert_neq(cuCtxSynchronize(), 0);
}

Test(export_cuda, passes_over_code_that_is_too_new) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon, MARK_KERNEL, {"sm_90", "W=32", 64}, {"sm_80", "W=64", 1024});
    start_driver("sm_75,sm_86,sm_120,sm_90");
    use_device(0);
    cr_assert_eq(pick(mark, 64), -UNFIT);
    use_device(1);
    cr_assert(pick(mark, 64) == 64 && pick(mark, 32) == -UNFIT);
    use_device(2);
    cr_assert_eq(pick(mark, 64), 32);

    setenv("EMULATED_DRIVER", "11040", true);
    cr_assert_eq(pick(mark, 64), 32, "a context loads its module once");
    use_device(3);
    cr_assert(pick(mark, 64) == 64 && pick(mark, 32) == -UNFIT);
}

Test(export_cuda, needs_a_current_context_and_outlives_it) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon, MARK_KERNEL, {"sm_80", "W=32", 64});
    cr_assert_eq(mark(NULL, 32, NULL), NO_CONTEXT);
    start_driver("sm_80");
    cr_assert_eq(mark(NULL, 32, NULL), NO_CONTEXT);
    use_device(0);
    cr_assert_eq(pick(mark, 32), 32);
    cr_assert_eq(cuDevicePrimaryCtxReset_v2(0), 0);
    cr_assert_eq(pick(mark, 32), 32);
}

Test(export_cuda, says_so_when_there_is_no_usable_driver) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    BUILD(&daemon, MARK_KERNEL, {"sm_80", "W=32", 64});
    folder_write(&daemon.folder, "main.c",
                 "#include \"probe.h\"\nint main(void) { return probe(0, 32, 0); }\n");
    static const char script[] = "cd \"$0\" && cc -pthread main.c probe.c -ldl -o main &&"
                                 " cc -shared -xc /dev/null -o libcuda.so.1 &&"
                                 " LD_LIBRARY_PATH=. ./main";
    CLEANUP(outcome_done)
    Outcome ran = process_run(STRINGS("sh", "-c", script, daemon.folder.path), NULL);
    cr_assert_eq(ran.status, NO_CONTEXT, "%s", ran.err.data);
}

typedef struct Caller {
    Mark *mark;
    CUcontext context;
    int32_t *y;
    pthread_barrier_t *start;
    pthread_t thread;
    int failures;
} Caller;

enum { CALLS = 20 };

static void *call_often(void *argument) {
    Caller *caller = argument;
    caller->failures = cuCtxSetCurrent(caller->context) != 0;
    pthread_barrier_wait(caller->start);
    for (int i = 0; i < CALLS; i++)
        caller->failures += caller->mark(caller->y, 64, NULL) != 0;
    return NULL;
}

Test(export_cuda, serves_threads_in_several_contexts_at_once) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Mark *mark = BUILD(&daemon, MARK_KERNEL, {"sm_80", "W=32", 64});
    start_driver("sm_80,sm_90");
    Caller callers[6];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, COUNT_OF(callers));
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        CUcontext context = use_device(i % 2);
        callers[i] = (Caller){mark, context, upload(NULL, 256), &start};
        cr_assert_eq(pthread_create(&callers[i].thread, NULL, call_often, &callers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        cr_assert(pthread_join(callers[i].thread, NULL) == 0 && callers[i].failures == 0);
        use_device(i % 2);
        cr_assert_eq(element(callers[i].y, 63), CALLS * 32);
    }
    pthread_barrier_destroy(&start);
}

Test(export_cuda, passes_every_kind_of_scalar) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    int (*collect)(bool, const uint16_t *, float, int8_t, double, float, uint64_t, double *,
                   int64_t, void *) =
        BUILD(&daemon,
              "@grid(1) kernel probe(stream: bool, x: tensor<f16>[N], a: f16, b: i8, c: f64,\n"
              "                      d: bf16, e: u64, y: tensor<f64>[1]) {\n"
              "  if stream { y[0] = f64(x[N - 1]) + f64(a) + f64(b) + c + f64(d) + f64(e) }\n"
              "}\n",
              {"sm_80"});
    start_driver("sm_80");
    use_device(0);
    uint16_t halves[] = {0, f16_from_double(0.25)};
    double *y = upload(NULL, sizeof *y), sum;
    cr_assert_eq(collect(true, upload(halves, sizeof halves), 1.5f, -100, 0x1p-10, 4096,
                         UINT64_C(1) << 40, y, 2, NULL),
                 0);
    download(&sum, y, sizeof sum);
    cr_assert_eq(sum, 0.25 + 1.5 - 100 + 0x1p-10 + 4096 + 0x1p40);
}

Test(export_cuda, sizes_shared_memory_and_a_persistent_grid_for_each_device) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    /* The gather takes the whole tile through 128 KiB of shared memory, so a multiprocessor holds
     * one block, and sm_86 none. */
    int (*count)(int32_t *, const int32_t *, int32_t *, int64_t, void *) =
        BUILD(&daemon,
              "@persistent @dynshared @launch(1024)\n"
              "kernel probe(bar: tensor<i32>[2], x: tensor<i32>[N], y: tensor<i32>[4]) {\n"
              "  atomic_add(y, 0, 1)\n"
              "  grid_barrier(bar)\n"
              "  if ctx.block.x == 0 {\n"
              "    y[1] = load_acquire(y, 0)\n"
              "    y[2 :+ 2] = gather(x[0 :+ 32768] + 1, x[0 :+ 2])\n"
              "  }\n"
              "}\n",
              {"sm_80"});
    start_driver("sm_86,sm_80:sms=2,sm_90:sms=3");
    for (int device = 0; device < 3; device++) {
        use_device(device);
        int32_t *y = upload(NULL, 16), x[] = {2, 3, 10, 200};
        cr_assert_eq(count(upload(NULL, 8), upload(x, sizeof x), y, COUNT_OF(x), NULL),
                     device ? 0 : UNFIT);
        cr_assert_eq(element(y, 1), device ? device + 1 : 0);
        cr_assert_eq(element(y, 3), device ? 201 : 0);
    }
}

Test(export_cuda, serves_what_was_tuned_on_the_default_device) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("sm_80");
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile", BLEND_KERNEL),
               *out = folder_path(folder, "lib");
    tunectl(&daemon, 0, "tune", file, "--device", "cpu", "--shape", "N=64", "--trials", "1");
    tunectl(&daemon, 3, "export", file, "--format", "c", "-o", out);
    tunectl(&daemon, 0, "export", file, "--device", "cpu", "--format", "c", "-o", out);
    tunectl(&daemon, 0, "tune", file, "--shape", "N=64", "--trials", "2");
    Printed exported = tunectl(&daemon, 0, "export", file, "--format", "c", "-o", out);
    require_text(exported.err, "emulated");
    require_text(exported.out, "lib/*.c -ldl");
    CLEANUP(outcome_done) Outcome files = process_run(STRINGS("ls", out), NULL);
    cr_assert_str_eq(files.out.data, "blend.c\nblend.h\n", "the CPU's object is removed");

    int (*blend)(const float *, float *, float, int64_t, void *) =
        shared_object_load(folder, "lib", "blend");
    start_driver("sm_80");
    use_device(0);
    float x[101], sums[COUNT_OF(x)];
    for (size_t i = 0; i < COUNT_OF(x); i++)
        x[i] = (float)i;
    float *y = upload(x, sizeof x);
    cr_assert_eq(blend(upload(x, sizeof x), y, 2, COUNT_OF(x), NULL), 0);
    download(sums, y, sizeof sums);
    for (size_t i = 0; i < COUNT_OF(x); i++)
        cr_assert_eq(sums[i], 3 * x[i]);
}

Test(export_cuda, describes_tensors_for_tma_on_every_shape) {
    enum { M = 70, N = 32, MOST_K = 40 };
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    int (*product)(const uint16_t *, const uint16_t *, float *, int64_t, int64_t, void *) =
        BUILD(&daemon,
              "@tensorcore @launch(128)\n"
              "kernel probe(A: tensor<f16>[M, K], B: tensor<f16>[K, 32], C: tensor<f32>[M, 32]) {\n"
              "  let m = ctx.block.x * 64\n"
              "  var sum: tile<f32>[64, 32] = 0\n"
              "  for k in range(0, K, 16) { sum += dot(A[m :+ 64, k :+ 16], B[k :+ 16, :]) }\n"
              "  C[m :+ 64, :] = sum\n"
              "}\n",
              {"sm_90"});
    uint16_t twos[M * MOST_K];
    for (size_t i = 0; i < COUNT_OF(twos); i++)
        twos[i] = f16_from_double(2);
    start_driver("sm_90,sm_120");
    use_device(0);
    uint16_t *factor = upload(twos, sizeof twos);
    float *c = upload(NULL, sizeof(float[M][N])), sums[M * N];
    static const int depths[] = {MOST_K, MOST_K - 1, 0};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        const uint16_t *address = depths[i] ? factor : NULL;
        cr_assert_eq(product(address, address, c, M, depths[i], NULL), 0);
        download(sums, c, sizeof sums);
        for (size_t j = 0; j < COUNT_OF(sums); j++)
            cr_assert_eq(sums[j], 4 * depths[i]);
    }
    use_device(1);
    cr_assert_eq(product(factor, factor, c, M, MOST_K, NULL), UNFIT, "wgmma is for sm_90 alone");
}
