/* The stand-in libraries, through their API. Each test has its own process, and so its own driver.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/emulator/checks/rig.h"
#include "tests/emulator/nvidia/driver_api.h"
#include "tests/emulator/nvidia/gpus.h"
#include "tests/emulator/nvidia/nvml_api.h"
#include "tests/support/expect.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

#define GIVES(expected, call)                                                  \
    do {                                                                       \
        int result_ = (call);                                                  \
        cr_assert_eq(result_, (int)(expected), "%s gives %d", #call, result_); \
    } while (0)
#define OK(call) GIVES(0, call)

enum { SM_COUNT = 16, MAJOR = 75, OPT_IN_SHARED = 97, PCI_IDS = 139, MAX_DYNAMIC = 8 };

static const char increment[] = "ld.global.b32 %r0, [%word]; add.u32 %r0, %r0, 1;\n"
                                "st.global.b32 [%word], %r0;";

static Folder folder;
static CUdeviceptr words;
static int real_stderr;

/* What the driver explains goes to a file. */
static void set_up(void) {
    folder = folder_make();
    unsetenv("CUDA_VISIBLE_DEVICES");
    real_stderr = dup(STDERR_FILENO);
    CLEANUP(closep) int fd = open(folder_write(&folder, "stderr", ""), O_WRONLY);
    if (fd < 0 || dup2(fd, STDERR_FILENO) < 0)
        abort();
}

static void tear_down(void) {
    dup2(real_stderr, STDERR_FILENO);
    folder_done(&folder);
}

TestSuite(driver, .init = set_up, .fini = tear_down);

static const char *explanations(void) {
    return folder_read(&folder, "stderr", NULL);
}

static void script_file(const char *variable) {
    setenv(variable, folder_path(&folder, variable), true);
}

static void open_gpu(const char *gpus) {
    CUcontext context;
    setenv("EMULATED_GPUS", gpus, true);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc_v2(&words, 4096));
    OK(cuMemsetD32_v2(words, 5, 1024));
}

static CUfunction load_text(const char *ptx) {
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, "probe"));
    return function;
}

static CUfunction load(const char *body) {
    CLEANUP(freep) char *ptx = rig_module(body);
    return load_text(ptx);
}

static CUresult launch(CUfunction function, unsigned threads, unsigned shared, CUstream stream) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, stream, (void *[]){&words},
                          NULL);
}

static uint32_t first_word(void) {
    uint32_t word;
    OK(cuMemcpyDtoH_v2(&word, words, sizeof word));
    return word;
}

static int attribute(int number, CUdevice device) {
    int value;
    OK(cuDeviceGetAttribute(&value, number, device));
    return value;
}

static const char *name_of(CUdevice device) {
    static char name[100];
    OK(cuDeviceGetName(name, sizeof name, device));
    return name;
}

static NvmlDevice card_of(CUdevice device) {
    char bus_id[16];
    NvmlDevice card;
    OK(nvmlInit_v2());
    OK(cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
    OK(nvmlDeviceGetHandleByPciBusId_v2(bus_id, &card));
    return card;
}

Test(driver, describes_the_devices) {
    int count;
    GIVES(CUDA_ERROR_NOT_INITIALIZED, cuDeviceGetCount(&count));
    open_gpu("sm_80,gfx942,sm_80,sm_90:name=H100:sms=2:mig=1g.10gb");
    OK(cuDeviceGetCount(&count));
    cr_expect_eq(count, 3);
    cr_expect_str_eq(name_of(1), "Emulated sm_80");
    cr_expect_str_eq(name_of(2), "Emulated H100 MIG 1g.10gb");
    cr_expect(attribute(MAJOR, 2) == 9 && attribute(SM_COUNT, 2) == 2);
    cr_expect(attribute(OPT_IN_SHARED, 0) == 166912 && attribute(OPT_IN_SHARED, 2) == 232448);

    NvmlPciInfo pci[3];
    uint8_t uuids[4][16];
    for (CUdevice device = 0; device < 3; device++) {
        OK(nvmlDeviceGetPciInfo_v3(card_of(device), &pci[device]));
        OK(cuDeviceGetUuid_v2(uuids[device], device));
        cr_expect_eq((int)pci[device].pci_device_id, attribute(PCI_IDS, device));
    }
    OK(cuDeviceGetUuid(uuids[3], 2));
    cr_expect(pci[0].pci_device_id == pci[1].pci_device_id && pci[0].bus != pci[1].bus);
    cr_expect_neq(pci[0].pci_device_id, pci[2].pci_device_id);
    cr_expect_arr_neq(uuids[0], uuids[1], 16);
    cr_expect_arr_neq(uuids[2], uuids[3], 16, "a slice has its card's UUID");
}

Test(driver, shows_only_the_visible_devices) {
    int count;
    setenv("EMULATED_GPUS", "sm_75,sm_86,sm_120", true);
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    GIVES(CUDA_ERROR_NO_DEVICE, cuInit(0));
    setenv("CUDA_VISIBLE_DEVICES", "1,1", true);
    GIVES(CUDA_ERROR_INVALID_DEVICE, cuInit(0));

    Gpu gpus[SCRIPT_MAX_GPUS];
    gpus_find(gpus);
    UuidText uuid = gpu_uuid_text(&gpus[0], false);
    setenv("CUDA_VISIBLE_DEVICES", arena_format(&folder.arena, "2,%.12s,7,1", uuid.text), true);
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    cr_expect_eq(count, 2);
    cr_expect_str_eq(name_of(0), "Emulated sm_120");
    cr_expect_str_eq(name_of(1), "Emulated sm_75");
    NvmlDevice by_bus = card_of(1), by_uuid;
    OK(nvmlDeviceGetHandleByUUID(uuid.text, &by_uuid));
    cr_expect_eq(by_uuid, by_bus);
}

static CUresult load_with_log(const char *ptx, char log[200]) {
    CUmodule module;
    int options[] = {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER};
    return cuModuleLoadDataEx(&module, ptx, 2, options, (void *[]){(void *)200, log});
}

Test(driver, can_be_broken_or_old) {
    const char *name;
    char log[200];
    setenv("EMULATED_INIT_ERROR", "803", true);
    OK(cuGetErrorName(cuInit(0), &name));
    cr_expect_str_eq(name, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH");
    unsetenv("EMULATED_INIT_ERROR");
    setenv("EMULATED_DRIVER", "11040", true);
    open_gpu("sm_80");
    OK(nvmlInit_v2());
    OK(nvmlSystemGetDriverVersion(log, sizeof log));
    cr_expect(starts_with(log, "470."));
    OK(load_with_log(".version 7.4 .target sm_75 .address_size 64", log));
    GIVES(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, load_with_log(".version 7.5 .target sm_75", log));
    GIVES(CUDA_ERROR_INVALID_PTX,
          load_with_log(".version 7.4 .target sm_86 .address_size 64", log));
    cr_expect_str_eq(log, ".target sm_86 does not run on sm_80");
}

Test(driver, enforces_the_limits_of_a_launch) {
    open_gpu("sm_100");
    CUfunction any = load("");
    CUfunction bound = load_text(".version 7.0 .target sm_80 .address_size 64\n"
                                 ".entry probe() .reqntid 64, 1, 1 { ret; }");
    void *arguments[] = {&words};
    GIVES(CUDA_ERROR_INVALID_VALUE, launch(any, 1025, 0, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE, launch(bound, 32, 0, NULL));
    OK(launch(bound, 64, 0, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE,
          cuLaunchKernel(any, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE,
          cuLaunchKernel(any, 1, 65536, 1, 1, 1, 1, 0, NULL, arguments, NULL));

    /* It has 4 KiB of static shared memory. */
    OK(launch(any, 32, 44 << 10, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE, launch(any, 32, (44 << 10) + 1, NULL));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuFuncSetAttribute(any, MAX_DYNAMIC, (223 << 10) + 1));
    OK(cuFuncSetAttribute(any, MAX_DYNAMIC, 223 << 10));
    OK(launch(any, 32, 223 << 10, NULL));

    int blocks;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, any, 256, 0));
    cr_expect_eq(blocks, 8);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, any, 256, 60000));
    cr_expect_eq(blocks, 3);
    OK(cuLaunchCooperativeKernel(any, 12, 1, 1, 256, 1, 1, 60000, NULL, arguments));
    GIVES(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          cuLaunchCooperativeKernel(any, 13, 1, 1, 256, 1, 1, 60000, NULL, arguments));
    OK(cuCtxSynchronize());
}

/* A kernel that holds 120 words at once. */
static CUfunction load_hungry(const char *directive) {
    CLEANUP(text_done) Text ptx = {0};
    text_printf(&ptx, ".version 7.0 .target sm_80 .address_size 64 .entry probe() %s {", directive);
    text_puts(&ptx, ".reg .b32 %r<120>;");
    for (int i = 0; i < 2 * 120; i++)
        text_printf(&ptx, i < 120 ? "ld.shared.b32 %%r%d, [0];" : "st.shared.b32 [0], %%r%d;",
                    i % 120);
    text_puts(&ptx, "}");
    return load_text(ptx.data);
}

static int function_attribute(int number, CUfunction function) {
    int value;
    OK(cuFuncGetAttribute(&value, number, function));
    return value;
}

Test(driver, estimates_registers_and_spills) {
    open_gpu("sm_80");
    CUfunction unbound = load_hungry(""), capped = load_hungry(".maxnreg 32");
    cr_expect_eq(function_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, unbound), 128);
    cr_expect_eq(function_attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, unbound), 0);
    cr_expect_eq(function_attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, unbound), 512);
    GIVES(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, launch(unbound, 544, 0, NULL));
    cr_expect_eq(function_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, capped), 32);
    cr_expect_gt(function_attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, capped), 0);
    CUfunction crowded = load_hungry(".maxntid 256 .minnctapersm 4");
    cr_expect_eq(function_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, crowded), 64);
}

Test(driver, keeps_account_of_memory) {
    script_file("EMULATED_FULL");
    open_gpu("sm_80:memory=1");
    size_t free_bytes, total;
    CUdeviceptr rest, more;
    uint32_t pair[2];
    OK(cuMemGetInfo_v2(&free_bytes, &total));
    cr_expect(total == 1 << 20 && free_bytes == total - 4096);
    OK(cuMemAlloc_v2(&rest, free_bytes));
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&more, 1));
    OK(cuMemcpyDtoD_v2(rest, words, 4));
    OK(cuMemcpyDtoH_v2(pair, rest, sizeof pair));
    cr_expect(pair[0] == 5 && pair[1] == 0x7fff7fff);
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD_v2(words + 4092, pair, sizeof pair));
    OK(cuMemFree_v2(rest));
    GIVES(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(rest));
    OK(cuMemAlloc_v2(&more, 1));
    folder_write(&folder, "EMULATED_FULL", "");
    GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&more, 1));
    OK(cuDevicePrimaryCtxRelease_v2(0));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuMemFree_v2(words));
}

Test(driver, orders_only_the_streams_that_hardware_does) {
    open_gpu("sm_100");
    CUfunction function = load(increment);
    CUstream joined, apart;
    OK(cuStreamCreate(&joined, 0));
    OK(cuStreamCreate(&apart, CU_STREAM_NON_BLOCKING));
    OK(launch(function, 32, 0, joined));
    cr_expect_eq(first_word(), 6);
    OK(launch(function, 32, 0, apart));
    cr_expect_eq(first_word(), 6);
    OK(cuStreamSynchronize(apart));
    cr_expect_eq(first_word(), 7);
    OK(cuStreamDestroy_v2(apart));
    GIVES(CUDA_ERROR_INVALID_HANDLE, launch(function, 32, 0, apart));
}

/* Holds a batch behind a gate while it is queued. */
static void expect_batch_time(CUfunction function, int launches, double expected_ms) {
    void *gate;
    CUdeviceptr mapped;
    CUevent start, end;
    float ms;
    OK(cuMemHostAlloc(&gate, sizeof(uint32_t), 0));
    OK(cuMemHostGetDevicePointer_v2(&mapped, gate, 0));
    OK(cuEventCreate(&start, 0));
    OK(cuEventCreate(&end, 0));
    *(uint32_t *)gate = 0;
    OK(cuStreamWaitValue32(NULL, mapped, 1, CU_STREAM_WAIT_VALUE_GEQ));
    OK(cuEventRecord(start, NULL));
    for (int i = 0; i < launches; i++)
        OK(launch(function, 32, 0, NULL));
    OK(cuEventRecord(end, NULL));
    GIVES(CUDA_ERROR_NOT_READY, cuEventQuery(end));
    GIVES(CUDA_ERROR_NOT_READY, cuEventElapsedTime(&ms, start, end));
    *(uint32_t *)gate = 1;
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&ms, start, end));
    OK(cuMemFreeHost(gate));
    cr_expect_float_eq(ms, expected_ms, 1e-7);
}

Test(driver, times_by_a_model_and_reports_throttling) {
    script_file("EMULATED_THROTTLED");
    script_file("EMULATED_REPORT");
    open_gpu("sm_100");
    CUfunction function = load(increment);
    unsigned long long reasons;
    expect_batch_time(function, 1, 0.0056);
    json_auto_t *report = json_loads(folder_read(&folder, "EMULATED_REPORT", NULL), 0, NULL);
    EXPECT_JSON(report, "total.instructions", "10");
    expect_batch_time(function, 10, 0.056);
    OK(nvmlDeviceGetCurrentClocksEventReasons(card_of(0), &reasons));
    cr_expect_eq(reasons, 0);

    folder_write(&folder, "EMULATED_THROTTLED", "");
    expect_batch_time(function, 1, 0.0112);
    OK(nvmlDeviceGetCurrentClocksEventReasons(card_of(0), &reasons));
    cr_expect_eq(reasons, NVML_REASON_THERMAL_SLOWDOWN);
    cr_expect_eq(first_word(), 5 + 12);
}

Test(driver, lists_the_processes_on_a_gpu) {
    script_file("EMULATED_BUSY");
    open_gpu("sm_80,sm_80");
    NvmlProcess processes[2];
    unsigned count = 0;
    OK(nvmlDeviceGetComputeRunningProcesses_v3(card_of(1), &count, NULL));
    GIVES(NVML_ERROR_INSUFFICIENT_SIZE,
          nvmlDeviceGetComputeRunningProcesses_v3(card_of(0), &count, NULL));
    OK(nvmlDeviceGetComputeRunningProcesses_v3(card_of(0), &count, processes));
    cr_expect(count == 1 && processes[0].pid == (unsigned)getpid());

    folder_write(&folder, "EMULATED_BUSY", "");
    OK(cuDevicePrimaryCtxRelease_v2(0));
    OK(nvmlDeviceGetComputeRunningProcesses_v3(card_of(0), &count, processes));
    cr_expect(count == 1 && processes[0].pid != (unsigned)getpid());
}

Test(driver, makes_a_fault_sticky_and_names_its_line) {
    open_gpu("sm_100");
    CUcontext context;
    OK(launch(load("st.global.b32 [%word+4092], 0;"), 32, 0, NULL));
    GIVES(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    EXPECT_CONTAINS(explanations(),
                    "probe, line 11, block (0, 0, 0): stray access: thread 1 writes");
    EXPECT_CONTAINS(explanations(), "\n    st.global.b32 [%word+4092], 0;\n");
    GIVES(CUDA_ERROR_ILLEGAL_ADDRESS, cuMemAlloc_v2(&words, 4));
    OK(cuDevicePrimaryCtxReset_v2(0));
    GIVES(CUDA_ERROR_ILLEGAL_ADDRESS, cuDevicePrimaryCtxRetain(&context, 0));
}

Test(driver, fails_the_scripted_launch) {
    setenv("EMULATED_FAULT", "715:2:add.u32 %r0", true);
    script_file("EMULATED_FAULT_ONCE");
    const char *token = folder_write(&folder, "EMULATED_FAULT_ONCE", "");
    open_gpu("sm_100");
    CUfunction doomed = load(increment), other = load("");
    OK(launch(doomed, 32, 0, NULL));
    OK(launch(other, 32, 0, NULL));
    OK(cuCtxSynchronize());
    OK(launch(doomed, 32, 0, NULL));
    GIVES(CUDA_ERROR_ILLEGAL_INSTRUCTION, cuStreamSynchronize(NULL));
    cr_expect_lt(access(token, F_OK), 0);
}

Test(driver, answers_queries_while_a_kernel_hangs) {
    setenv("EMULATED_FAULT", "hang:1:", true);
    open_gpu("sm_100");
    const char *bodies[] = {"", "A: bra A;"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        CUstream stream;
        OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        OK(launch(load(bodies[i]), 32, 0, stream));
        GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
        GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    }
}

Test(driver, has_the_error_numbers_of_the_real_header) {
    if (!rig_has_program("nvcc"))
        cr_skip_test("nvcc is not installed");
#define SAME(name, number) "static_assert(" #name " == " #number ", \"\");\n"
#define AS_ASSERTION(name, number, ...) SAME(CUDA_ERROR_##name, number)
    const char *source =
        folder_write(&folder, "same.cpp", "#include <cuda.h>\n" CUDA_ERRORS(AS_ASSERTION));
    CLEANUP(outcome_done)
    Outcome outcome =
        process_run(STRINGS("nvcc", "-c", source, "-o", folder_path(&folder, "same.o")), NULL);
    cr_expect_eq(outcome.status, 0, "%s", outcome.err.data);
}

typedef struct MapRequest {
    unsigned type, rank, offset;
    uint64_t lengths[5], strides[4];
    uint32_t box[5], steps[5];
    unsigned swizzle, fill;
} MapRequest;

static CUresult encode(const MapRequest *r, void *ret_map) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the call takes a device address as a pointer
    return cuTensorMapEncodeTiled(ret_map, r->type, r->rank, (void *)(words + r->offset),
                                  r->lengths, r->strides, r->box, r->steps, 0, r->swizzle, 0,
                                  r->fill);
}

static const MapRequest five_axes = {
    2, 5, 0, {6, 4, 2, 2, 2}, {32, 128, 256, 512}, {8, 4, 1, 1, 2}, {1, 2, 1, 1, 1}};

Test(driver, checks_tensor_maps) {
    open_gpu("sm_90");
    RigMap map;
    OK(encode(&five_axes, &map));
    GIVES(CUDA_ERROR_INVALID_VALUE, encode(&five_axes, (char *)&map + 32));
    MapRequest bad[14];
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = five_axes;
    bad[0].type = 13;
    bad[1].rank = 0;
    bad[2].rank = 6;
    bad[3].offset = 8;
    bad[4].lengths[1] = 0;
    bad[5].lengths[4] = (UINT64_C(1) << 32) + 1;
    bad[6].strides[0] = 40;
    bad[7].strides[3] = UINT64_C(1) << 40;
    bad[8].box[2] = 257;
    bad[9].box[0] = 6;
    bad[10].steps[1] = 9;
    bad[11].swizzle = 1;
    bad[11].box[0] = 16;
    bad[12].swizzle = 4;
    bad[13].fill = 1;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_eq(encode(&bad[i], &map), CUDA_ERROR_INVALID_VALUE, "request %zu", i);
}

Test(driver, has_nothing_of_hopper_on_other_devices) {
    open_gpu("sm_80");
    RigMap map;
    CUmodule module;
    CLEANUP(freep) char *ptx = rig_hopper_module("");
    GIVES(CUDA_ERROR_NOT_SUPPORTED, encode(&five_axes, &map));
    GIVES(CUDA_ERROR_INVALID_PTX, cuModuleLoadData(&module, ptx));
}

Test(driver, loads_a_box_of_five_axes) {
    open_gpu("sm_90");
    uint32_t data[256], got[LANES];
    for (uint32_t i = 0; i < COUNT_OF(data); i++)
        data[i] = i;
    OK(cuMemcpyHtoD_v2(words, data, sizeof data));
    RigMap map;
    OK(encode(&five_axes, &map));
    CLEANUP(freep)
    char *ptx = rig_hopper_module(
        "elect.sync _|%p0, -1; @%p0 mbarrier.init.shared.b64 [bars], 1; bar.sync 0;"
        "@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [bars], 128;"
        "@%p0 cp.async.bulk.tensor.5d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
        "    [tile], [%map, {0, 1, 1, 0, 0}], [bars];"
        "W: mbarrier.try_wait.parity.shared.b64 %p1, [bars], 0; @!%p1 bra W;"
        "ld.shared.b32 %r0, [%cell]; st.global.b32 [%word], %r0;");
    OK(cuLaunchKernel(load_text(ptx), 1, 1, 1, LANES, 1, 1, 0, NULL, (void *[]){&words, &map},
                      NULL));
    OK(cuMemcpyDtoH_v2(got, words, sizeof got));
    for (uint32_t i = 0; i < LANES; i++)
        cr_expect_eq(got[i], i % 8 < 6 ? i % 8 + (1 + i / 8 % 2 * 2) * 8 + 32 + i / 16 * 128 : 0);
}

static char *cluster_probe(const char *directive) {
    return xformat(".version 8.0\n.target sm_90\n.address_size 64\n"
                   ".entry probe(.param .u64 words) %s { .reg .b32 %%r; .reg .b64 %%d;"
                   "ld.param.u64 %%d, [words]; mad.wide.u32 %%d, %%ctaid.x, 4, %%d;"
                   "mad.lo.u32 %%r, %%clusterid.x, 10, %%cluster_ctarank;"
                   "mad.lo.u32 %%r, %%cluster_nctaid.x, 100, %%r; st.global.b32 [%%d], %%r; }",
                   directive);
}

Test(driver, launches_clusters) {
    open_gpu("sm_90");
    CLEANUP(freep) char *open = cluster_probe(""), *fixed = cluster_probe(".reqnctapercluster 2");
    CUlaunchAttribute threes = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {3, 1, 1}};
    CUlaunchConfig config = {{6, 1, 1}, {1, 1, 1}, .attributes = &threes, 1};
    uint32_t got[6];
    OK(cuLaunchKernelEx(&config, load_text(open), (void *[]){&words}, NULL));
    OK(cuMemcpyDtoH_v2(got, words, sizeof got));
    cr_expect_arr_eq(got, ((uint32_t[]){300, 301, 302, 310, 311, 312}), sizeof got);

    GIVES(CUDA_ERROR_INVALID_CLUSTER_SIZE,
          cuLaunchKernelEx(&config, load_text(fixed), (void *[]){&words}, NULL));
    GIVES(CUDA_ERROR_INVALID_CLUSTER_SIZE, launch(load_text(fixed), 1, 0, NULL));
    config.n_attributes = 0;
    OK(cuLaunchKernelEx(&config, load_text(fixed), (void *[]){&words}, NULL));
    OK(cuMemcpyDtoH_v2(got, words, sizeof got));
    cr_expect_arr_eq(got, ((uint32_t[]){200, 201, 210, 211, 220, 221}), sizeof got);
}
