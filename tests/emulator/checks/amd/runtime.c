/* The stand-in libamdhip64.so, through its calls. Streams and events are those of the CUDA one. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <elf.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/emulator/checks/amd/rig.h"
#include "tests/support/expect.h"
#include "tests/support/process.h"

enum { L2_BYTES = 19, MULTIPROCESSORS = 63, LANES = 87, PCI_ID = 10020 };

#define EXPECT_OK(call) cr_assert_eq(call, hipSuccess)

static Folder folder;

static void begin(void) {
    folder = folder_make();
    cr_redirect_stderr();
}

static void end(void) {
    folder_done(&folder);
}

TestSuite(amd_runtime, .init = begin, .fini = end);

static int attribute(int which, int device) {
    int value;
    return HIP(hipDeviceGetAttribute)(&value, which, device) ? -1 : value;
}

static int device_count(void) {
    int count = -1;
    cr_expect_eq(HIP(hipGetDeviceCount)(&count), count ? hipSuccess : hipErrorNoDevice);
    return count;
}

/* Its kernel stores the size of the grid, by way of LDS. */
static char *make_object(const char *const *options, size_t *ret_length) {
    CLEANUP(freep)
    char *ir = rig_module(
        "%h = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n"
        "%n = load i32, ptr addrspace(4) %h\nstore i32 %n, ptr addrspace(3) %cell\n"
        "%v = load volatile i32, ptr addrspace(3) %cell\nstore i32 %v, ptr addrspace(1) %word");
    return rig_code_object(&folder, ir, options, ret_length);
}

static hipError_t load_on(int device, const void *object) {
    hipModule_t module;
    return HIP(hipSetDevice)(device) ?: HIP(hipModuleLoadData)(&module, object);
}

static hipFunction_t load_probe(void) {
    hipModule_t module;
    hipFunction_t function;
    setenv("EMULATED_GPUS", "gfx942", true);
    EXPECT_OK(HIP(hipModuleLoadData)(&module, make_object(STRINGS("-mcpu=gfx942"), &(size_t){0})));
    cr_expect_eq(HIP(hipModuleGetFunction)(&function, module, "probe.kd"), hipErrorNotFound);
    EXPECT_OK(HIP(hipModuleGetFunction)(&function, module, "probe"));
    return function;
}

static hipError_t launch(hipFunction_t function, unsigned blocks, unsigned threads,
                         unsigned lds_bytes, void *words) {
    return HIP(hipModuleLaunchKernel)(function, blocks, 1, 1, threads, 1, 1, lds_bytes, NULL,
                                      &(void *){&words}, NULL);
}

Test(amd_runtime, has_no_device_for_other_vendors_entries) {
    setenv("EMULATED_GPUS", "sm_80", true);
    cr_expect_eq(HIP(hipInit)(0), hipErrorNoDevice);
    cr_expect_eq(device_count(), 0);
    cr_expect_str_eq(HIP(hipGetErrorName)(hipErrorNoDevice), "hipErrorNoDevice");
}

Test(amd_runtime, gives_scripted_identities) {
    setenv("EMULATED_GPUS", "gfx1100:pci=7448,sm_80,gfx942:card=mi300x:xnack+:partitions=8", true);
    cr_expect_eq(device_count(), 9);
    cr_expect(attribute(LANES, 0) == 32 && attribute(PCI_ID, 0) == 0x7448);
    cr_expect(attribute(LANES, 8) == 64 && attribute(PCI_ID, 8) == 0x74a1);
    cr_expect(attribute(MULTIPROCESSORS, 8) == 38 && attribute(L2_BYTES, 8) == 4 << 20);
    char text[HIP_PROPERTIES_R0600_BYTES];
    EXPECT_OK(HIP(hipDeviceGetPCIBusId)(text, sizeof text, 8));
    cr_expect_str_eq(text, "0000:c2:00.7");
    EXPECT_OK(HIP(hipGetDevicePropertiesR0600)(text, 1));
    cr_expect_str_eq(text, "Emulated AMD Instinct MI300X");
    cr_expect_str_eq(text + 1160, "gfx942:sramecc+:xnack+");
    cr_expect_eq(HIP(hipSetDevice)(9), hipErrorInvalidDevice);
}

Test(amd_runtime, shows_what_the_variables_leave_visible) {
    setenv("EMULATED_GPUS", "gfx942:sms=1,gfx942:sms=2,gfx942:sms=3", true);
    setenv("ROCR_VISIBLE_DEVICES", "2,1", true);
    setenv("HIP_VISIBLE_DEVICES", "1,7,0", true);
    cr_expect(device_count() == 1 && attribute(MULTIPROCESSORS, 0) == 2);
}

Test(amd_runtime, can_be_an_old_release) {
    setenv("EMULATED_GPUS", "gfx1100", true);
    setenv("EMULATED_ROCM", "5.4", true);
    int version;
    char properties[HIP_PROPERTIES_BYTES];
    EXPECT_OK(HIP(hipRuntimeGetVersion)(&version) ?: HIP(hipGetDeviceProperties)(properties, 0));
    cr_expect_eq(version / 100000, 504);
    cr_expect_str_eq(properties + 396, "gfx1100");
    cr_expect(!HIP(hipGetDevicePropertiesR0600) && !HIP(hipModuleLaunchCooperativeKernel));
    cr_expect_eq(attribute(PCI_ID, 0), -1);
    char *object = make_object(STRINGS("-mcpu=gfx1100"), &(size_t){0});
    cr_expect_eq(load_on(0, object), hipErrorNoBinaryForGpu);
    object[EI_ABIVERSION]--;
    EXPECT_OK(load_on(0, object));
}

Test(amd_runtime, loads_only_code_for_the_device) {
    setenv("EMULATED_GPUS", "gfx942,gfx950,gfx942:xnack+,gfx90a", true);
    const char *exact = make_object(STRINGS("-mcpu=gfx942", "-mattr=-xnack"), &(size_t){0});
    const char *generic = make_object(STRINGS("-mcpu=gfx9-4-generic"), &(size_t){0});
    for (int device = 0; device < 4; device++) {
        cr_expect_eq(load_on(device, exact), device < 1 ? hipSuccess : hipErrorNoBinaryForGpu);
        cr_expect_eq(load_on(device, generic), device < 3 ? hipSuccess : hipErrorNoBinaryForGpu);
    }
}

Test(amd_runtime, refuses_a_damaged_object) {
    /* The byte so far past the start of the text's last place has some bits flipped. */
    static const struct {
        const char *text;
        int offset, flip;
    } damages[] = {
        {ELFMAG, 1, 1},
        {ELFMAG, EI_OSABI, 64},
        {ELFMAG, offsetof(Elf64_Ehdr, e_type), ET_DYN ^ ET_REL},
        {ELFMAG, offsetof(Elf64_Ehdr, e_phoff), 56 ^ 64},
        {"probe.kd", 0, 1},
        {"amdhsa.kernels", 0, 1},
        {".wavefront_size", sizeof ".wavefront_size" - 1, 64 ^ 32},
        {".group_segment_fixed_size", sizeof ".group_segment_fixed_size", 1},
        {"global_buffer", -(int)sizeof ".value_kind" - 2, 8 ^ 4}, /* the argument's size */
        {".tunerd.bitcode", 1, 1},
        {"BC\xc0\xde", 0, 1},
    };
    setenv("EMULATED_GPUS", "gfx942", true);
    size_t length;
    char *object = make_object(STRINGS("-mcpu=gfx942"), &length);
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        size_t bytes = strlen(damages[i].text);
        char *at = object + length - bytes;
        while (at > object && memcmp(at, damages[i].text, bytes) != 0)
            at--;
        at[damages[i].offset] ^= damages[i].flip;
        cr_expect_eq(load_on(0, object), hipErrorInvalidImage, "damage %zu", i);
        at[damages[i].offset] ^= damages[i].flip;
    }
    EXPECT_OK(load_on(0, object));
}

Test(amd_runtime, holds_a_launch_to_its_limits) {
    hipFunction_t probe = load_probe();
    void *words;
    int blocks;
    EXPECT_OK(HIP(hipMalloc)(&words, 1024));
    cr_expect_eq(launch(probe, 0, 64, 0, words), hipErrorInvalidValue);
    cr_expect_eq(launch(probe, 1 << 26, 64, 0, words), hipErrorInvalidConfiguration);
    cr_expect_eq(
        HIP(hipModuleLaunchKernel)(probe, 1, 65537, 1, 64, 1, 1, 0, NULL, &(void *){&words}, NULL),
        hipErrorInvalidValue);
    cr_expect_eq(launch(probe, 1, 2048, 0, words), hipErrorInvalidValue);
    cr_expect_eq(launch(probe, 1, 512, 0, words), hipErrorLaunchFailure);
    cr_expect_eq(launch(probe, 1, 16, 0, words), hipErrorLaunchFailure);
    cr_expect_eq(launch(probe, 1, 256, (60 << 10) + 1, words), hipErrorInvalidValue);
    EXPECT_OK(launch(probe, 1, 256, 60 << 10, words));
    EXPECT_OK(
        HIP(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, probe, 64, 28 << 10));
    cr_expect_eq(blocks, 2);
    for (unsigned grid = 8; grid <= 9; grid++)
        cr_expect_eq(HIP(hipModuleLaunchCooperativeKernel)(probe, grid, 1, 1, 64, 1, 1, 28 << 10,
                                                           NULL, &(void *){&words}),
                     grid == 8 ? hipSuccess : hipErrorCooperativeLaunchTooLarge);
    EXPECT_OK(HIP(hipDeviceSynchronize)());
}

Test(amd_runtime, runs_and_times_a_launch_with_its_arguments_in_a_buffer) {
    hipFunction_t probe = load_probe();
    uint32_t *words;
    hipEvent_t start, stop;
    float ms;
    EXPECT_OK(HIP(hipHostMalloc)((void **)&words, 256, 0) ?: HIP(hipEventCreate)(&start) ?: HIP(hipEventCreate)(&stop));
    void *extra[] = {(void *)HIP_LAUNCH_PARAM_BUFFER_POINTER, &words,
                     (void *)HIP_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){sizeof words},
                     (void *)HIP_LAUNCH_PARAM_END};
    cr_expect_eq(
        HIP(hipModuleLaunchKernel)(probe, 5, 1, 1, 64, 1, 1, 0, NULL, &(void *){&words}, extra),
        hipErrorInvalidValue);
    EXPECT_OK(HIP(hipEventRecord)(start, NULL) ?: HIP(hipModuleLaunchKernel)(probe, 5, 1, 1, 64, 1, 1, 0, NULL, NULL, extra) ?: HIP(hipEventRecord)(stop, NULL));
    cr_expect_neq(words[63], 5);
    cr_expect_eq(HIP(hipEventElapsedTime)(&ms, start, stop), hipErrorNotReady);
    EXPECT_OK(HIP(hipEventSynchronize)(stop) ?: HIP(hipEventElapsedTime)(&ms, start, stop));
    cr_expect(words[63] == 5 && ms > 0.002);
}

/* The process will have no chance to tidy up. */
static void run_to_a_fault(size_t bytes) {
    hipFunction_t probe = load_probe();
    void *words;
    end();
    EXPECT_OK(HIP(hipMalloc)(&words, bytes) ?: launch(probe, 1, 64, 0, words));
    HIP(hipDeviceSynchronize)();
}

Test(amd_runtime, aborts_on_a_memory_fault, .signal = SIGABRT) {
    run_to_a_fault(255);
}

Test(amd_runtime, aborts_on_a_scripted_memory_fault, .signal = SIGABRT) {
    setenv("EMULATED_FAULT", "700:1:implicitarg", true);
    run_to_a_fault(256);
}
