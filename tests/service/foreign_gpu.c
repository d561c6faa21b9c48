/* Sources in CUDA C, on the emulated GPU, and in HIP, which are only compiled. */
#include <stdlib.h>

#include "tests/emulator/nvidia/driver_api.h"
#include "tests/service/gpu_fixture.h"
#include "tests/service/tunectl_support.h"
#include "tests/unit/client/shared_object.h"

TestSuite(gpu_sources, .init = prepare, .fini = tear_down);

/* Ends the test unless the daemon has a compiler for the GPU, whose description has `tool`. */
static void start_with_toolkit(const char *gpu, const char *tool) {
    start_with_gpus(gpu, NULL);
    const json_t *device = device_at(0);
    if (json_get_given(device, "toolkit_absence"))
        cr_skip_test("%s", string_at(device, "toolkit_absence"));
    if (!strstr(string_at(device, "toolkit"), tool))
        cr_skip_test("%s is not installed", tool);
}

static const char *example(const char *name) {
    return in_checkout(&tunerd.folder, format("examples/foreign/%s", name));
}

/* The job's trials must all be right. */
static void expect_trials(Printed printed, int count) {
    json_auto_t *job = only_document(printed.out);
    cr_expect_eq(json_integer_value(json_at(job, "counts.ok")), count, "%s", printed.out);
}

/* Small integers, whose sums are exact in any order. */
static void fill(float *data, int count) {
    for (int i = 0; i < count; i++)
        data[i] = (float)(i * i % 7 - 3);
}

static float *to_device(const float *data, size_t bytes) {
    CUdeviceptr address = 0;
    cr_assert(!cuMemAlloc_v2(&address, bytes) && !cuMemcpyHtoD_v2(address, data, bytes) &&
              !cuCtxSynchronize());
    return (float *)(uintptr_t)address;
}

/* Gives the exported function, with a current context to call it in. */
static void *export(const char *name) {
    tunectl(&tunerd, 0, "export", name, "--format", "c", "-o", folder_path(&tunerd.folder, name));
    void *function = shared_object_load(&tunerd.folder, name, name);
    setenv("EMULATED_GPUS", "sm_80", true);
    unsetenv("CUDA_VISIBLE_DEVICES");
    CUcontext context;
    cr_assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    return function;
}

static void expect_on_device(const float *tensor, const float *wanted, int count) {
    float found[count];
    cr_assert(!cuCtxSynchronize() && !cuMemcpyDtoH_v2(found, (uintptr_t)tensor, sizeof found));
    for (int i = 0; i < count; i++)
        cr_assert_eq(found[i], wanted[i], "element %d is %g, not %g", i, found[i], wanted[i]);
}

Test(gpu_sources, a_gemm_tunes_and_multiplies) {
    start_with_toolkit("sm_80", "");
    expect_trials(tunectl(&tunerd, 0, "tune", example("gemm.cu"), "--shape", "M=33,N=70,K=9",
                          "--trials", "2", "--pin", "EACH_M=2,EACH_N=4", "--json"),
                  2);
    int (*gemm)(const float *, const float *, float *, int, int, int, void *) = export("gemm");
    enum { M = 35, N = 67, K = 19 };
    float a[M * K], b[K * N], c[M * N] = {0}, *product = to_device(c, sizeof c);
    fill(a, M * K);
    fill(b, K * N);
    for (int i = 0; i < M * N; i++)
        for (int k = 0; k < K; k++)
            c[i] += a[i / N * K + k] * b[k * N + i % N];
    cr_assert_eq(gemm(to_device(a, sizeof a), to_device(b, sizeof b), product, M, N, K, NULL), 0);
    expect_on_device(product, c, M * N);
}

Test(gpu_sources, a_library_fills_constants_and_sizes_shared_memory) {
    start_with_toolkit("sm_80", "");
    expect_trials(tunectl(&tunerd, 0, "tune", example("convolve.cu"), "--shape", "H=9,W=40,F=3",
                          "--trials", "2", "--json"),
                  2);
    int (*convolve)(const float *, const float *, float *, int, int, int, void *) =
        export("convolve");
    enum { H = 11, W = 37, F = 3 };
    float image[H * W], filter[F * F], out[H * W] = {0}, *result = to_device(out, sizeof out);
    fill(image, H * W);
    fill(filter, F * F);
    for (int i = 0; i < H * W; i++) {
        for (int f = 0; f < F * F; f++) {
            int row = i / W + f / F - F / 2, column = i % W + f % F - F / 2;
            if (row >= 0 && row < H && column >= 0 && column < W)
                out[i] += filter[f] * image[row * W + column];
        }
    }
    const float *input = to_device(image, sizeof image),
                *weights = to_device(filter, sizeof filter);
    cr_assert_eq(convolve(input, weights, result, H, W, F, NULL), 0);
    expect_on_device(result, out, H * W);
    cr_expect_eq(convolve(input, weights, result, H, W, 5, NULL), 1,
                 "its shared memory is for F=3");
    require_text(tunectl(&tunerd, 1, "run", example("convolve.cu"), "--shape", "H=1,W=1,F=19").err,
                 "__constant__ variable holds 1156");
}

Test(gpu_sources, a_templates_partial_sums_are_compared_by_their_total) {
    start_with_toolkit("sm_80", "");
    expect_trials(tunectl(&tunerd, 0, "tune", example("sum.cu"), "--shape", "N=700", "--type",
                          "E=f32", "--pin", "BLOCKS=64", "--verify", "partial=sum", "--json"),
                  3);
}

Test(gpu_sources, a_fault_comes_with_what_the_driver_printed) {
    start_with_toolkit("sm_80", "");
    json_t *job = tune(body(
        "//@autotune(WAITS in [1, 0])\n//@launch(64) @grid(1)\n//@kernel k(y: tensor<i32>[64])\n"
        "__global__ void k(int *y) {\n"
        "    __shared__ int s[64];\n"
        "    s[threadIdx.x] = threadIdx.x;\n"
        "    if (WAITS) __syncthreads();\n"
        "    y[threadIdx.x] = s[63 - threadIdx.x];\n}\n",
        "'language': 'cuda', 'shape': {}"));
    EXPECT_JSON(job, "result.config", "{'WAITS': 1}");
    CLEANUP(freep) char *trials = json_canonical(trials_of(job));
    EXPECT_CONTAINS(trials, "with no barrier between");
}

/* A launch converts nothing, so a wrong type must not get that far. */
static void check_diagnostics(const char *language) {
    static const char heading[] = "//@grid(1)\n//@kernel k(y: tensor<f32>[1], by: f32)\n";
    json_t *problem = post(422, "/v1/compile",
                           body(format("%s#define ONE 1\n__global__ void k(float *y, float by) {\n "
                                       "   *y = ONE + lost;\n}\n",
                                       heading),
                                "'language': '%s'", language));
    EXPECT_JSON(problem, "diagnostics.0.line", "5");
    EXPECT_JSON(problem, "diagnostics.0.column", "16");
    problem =
        post(422, "/v1/compile",
             body(format("%stypedef int real;\n__global__ void k(float *y, real by) {}\n", heading),
                  "'language': '%s'", language));
    EXPECT_CONTAINS(string_at(problem, "detail"), "must take f32 for by");
}

Test(gpu_sources, cuda_errors_are_at_the_users_lines) {
    start_with_toolkit("sm_80", "NVRTC");
    check_diagnostics("cuda");
}

Test(gpu_sources, host_code_goes_to_nvcc) {
    start_with_toolkit("sm_80", "nvcc");
    tune(body("#include <unistd.h>\n//@launch(32) @grid(1)\n//@kernel k(y: tensor<i32>[32])\n"
              "static __global__ void k(int *y) {\n#pragma unroll (2 * TUNERD)\n"
              "for (int i = threadIdx.x; i < 32; i += blockDim.x) y[i] = 1; }\n"
              "int main() { k<<<1, 32>>>(0); return getpid(); }\n",
              "'language': 'cuda', 'shape': {}"));
}

Test(gpu_sources, hip_compiles_for_gfx942) {
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("hiprtc finds its libraries by its RUNPATH, which ASan's dlopen() does not heed");
#endif
    start_with_toolkit("gfx942", "");
    const char *code = folder_path(&tunerd.folder, "code");
    json_t *gemm =
        kept(only_document(tunectl(&tunerd, 0, "compile", example("gemm.hip"), "--target", "gfx942",
                                   "--config", "TILE_M=32", "-o", code, "--json")
                               .out));
    EXPECT_JSON(gemm, "plan.symbol", "'_Z4gemmPKfS0_Pfiii'");
    EXPECT_JSON(gemm, "plan.block", "[16, 8, 1]");
    size_t length;
    const char *object = folder_read(&tunerd.folder, "code", &length);
    static const char triple[] = "amdgcn-amd-amdhsa--gfx942";
    cr_expect(starts_with(object, "\177ELF") && memmem(object, length, triple, strlen(triple)));

    json_t *convolve = kept(only_document(tunectl(&tunerd, 0, "compile", example("convolve.cu"),
                                                  "--language", "hip", "--shape", "F=3", "--json")
                                              .out));
    EXPECT_JSON(convolve, "plan.constants",
                "[{'symbol': 'weights', 'tensor': 'filter', 'argument': false}]");
    check_diagnostics("hip");
}
