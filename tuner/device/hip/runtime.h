/* runtime.h: AMD's HIP runtime, of ROCm 5 to 7, found at run time. Signatures and numbers are those
 * of hip_runtime_api.h, whose types are spelt here in plain C. The tables are lists, so that a test
 * can hold each row against that header. */
#pragma once
#include "base/diag.h"

typedef int HipResult;
/* These have the tags that HIP gives them. NULL is the default stream. */
typedef struct ihipModule_t HipModule;
typedef struct ihipModuleSymbol_t HipFunction;
typedef struct ihipStream_t HipStream;
typedef struct ihipEvent_t HipEvent;

/* Our name, HIP's, the number, and the first release that has it: 503 is ROCm 5.3. */
#define HIP_NUMBERS(X)                                                                 \
    X(HIP_OUT_OF_MEMORY, hipErrorOutOfMemory, 2, 500)                                  \
    X(HIP_NO_DEVICE, hipErrorNoDevice, 100, 500)                                       \
    X(HIP_INVALID_DEVICE, hipErrorInvalidDevice, 101, 500)                             \
    X(HIP_INVALID_IMAGE, hipErrorInvalidImage, 200, 500)                               \
    X(HIP_NO_BINARY_FOR_GPU, hipErrorNoBinaryForGpu, 209, 500)                         \
    X(HIP_ECC_UNCORRECTABLE, hipErrorECCNotCorrectable, 214, 500)                      \
    X(HIP_INVALID_KERNEL_FILE, hipErrorInvalidKernelFile, 218, 500)                    \
    X(HIP_INIT_FAILED, hipErrorSharedObjectInitFailed, 303, 500)                       \
    X(HIP_LAUNCH_OUT_OF_RESOURCES, hipErrorLaunchOutOfResources, 701, 500)             \
    X(HIP_COOPERATIVE_TOO_LARGE, hipErrorCooperativeLaunchTooLarge, 720, 500)          \
    X(HIP_NOT_SUPPORTED, hipErrorNotSupported, 801, 500)                               \
    X(HIP_DEVICE_CLOCK_KHZ, hipDeviceAttributeClockRate, 5, 500)                       \
    X(HIP_DEVICE_COOPERATIVE_LAUNCH, hipDeviceAttributeCooperativeLaunch, 10, 500)     \
    X(HIP_DEVICE_INTEGRATED, hipDeviceAttributeIntegrated, 16, 500)                    \
    X(HIP_DEVICE_L2_BYTES, hipDeviceAttributeL2CacheSize, 19, 500)                     \
    X(HIP_DEVICE_MAX_GRID_X, hipDeviceAttributeMaxGridDimX, 29, 500)                   \
    X(HIP_DEVICE_MAX_GRID_Y, hipDeviceAttributeMaxGridDimY, 30, 500)                   \
    X(HIP_DEVICE_MAX_GRID_Z, hipDeviceAttributeMaxGridDimZ, 31, 500)                   \
    X(HIP_DEVICE_UNIT_THREADS, hipDeviceAttributeMaxThreadsPerMultiProcessor, 57, 500) \
    X(HIP_DEVICE_MEMORY_BUS_BITS, hipDeviceAttributeMemoryBusWidth, 59, 500)           \
    X(HIP_DEVICE_MEMORY_CLOCK_KHZ, hipDeviceAttributeMemoryClockRate, 60, 500)         \
    X(HIP_DEVICE_MULTIPROCESSORS, hipDeviceAttributeMultiprocessorCount, 63, 500)      \
    X(HIP_DEVICE_MAX_LDS_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock, 74, 500)    \
    X(HIP_DEVICE_HAS_GATES, hipDeviceAttributeCanUseStreamWaitValue, 10013, 500)       \
    X(HIP_DEVICE_PCI_ID, hipDeviceAttributePciChipId, 10020, 700)                      \
    X(HIP_TO_DEVICE, hipMemcpyHostToDevice, 1, 500)                                    \
    X(HIP_TO_HOST, hipMemcpyDeviceToHost, 2, 500)                                      \
    X(HIP_HOST_MEMORY_MAPPED, hipHostMallocMapped, 2, 500)                             \
    X(HIP_HOST_MEMORY_COHERENT, hipHostMallocCoherent, 1 << 30, 500)                   \
    X(HIP_WAIT_UNTIL_AT_LEAST, hipStreamWaitValueGte, 0, 500)                          \
    X(HIP_EVENT_WITHOUT_FENCE, hipEventDisableSystemFence, 1 << 29, 600)

#define AS_ENUM(ours, theirs, number, since) ours = (number), ours##_SINCE = (since),
enum { HIP_NUMBERS(AS_ENUM) };
#undef AS_ENUM

/* hipDeviceProp_t, which alone has the target ID. ROCm 6 changed its layout, and gave the call that
 * fills the new one a new name. */
enum {
    HIP_PROPERTIES_ROOM = 4096,
    HIP_TARGET_ID_BYTES = 256,
    HIP_TARGET_ID_AT = 396,
    HIP_TARGET_ID_AT_R0600 = 1160,
};

/* C takes an enum that has no negative value for an unsigned int. */
typedef unsigned HipAttribute;
typedef void HipProperties, HipUuid;

/* Name, first release, parameters. One that is newer than the runtime is NULL. */
#define HIP_CALLS(X)                                                                               \
    X(hipInit, 500, unsigned flags)                                                                \
    X(hipRuntimeGetVersion, 500, int *ret_version)                                                 \
    X(hipGetDeviceCount, 500, int *ret_count)                                                      \
    X(hipSetDevice, 500, int device)                                                               \
    X(hipDeviceGetName, 500, char *ret_name, int size, int device)                                 \
    X(hipDeviceGetAttribute, 500, int *ret_value, HipAttribute attribute, int device)              \
    X(hipDeviceGetPCIBusId, 500, char *ret_id, int size, int device)                               \
    X(hipDeviceGetUuid, 502, HipUuid *ret_16_bytes, int device)                                    \
    X(hipDeviceTotalMem, 500, size_t *ret_bytes, int device)                                       \
    X(hipGetDeviceProperties, 500, HipProperties *ret_properties, int device)                      \
    X(hipGetDevicePropertiesR0600, 600, HipProperties *ret_properties, int device)                 \
    X(hipDeviceSynchronize, 500, void)                                                             \
    X(hipMalloc, 500, void **ret_memory, size_t bytes)                                             \
    X(hipFree, 500, void *memory)                                                                  \
    X(hipMemGetInfo, 500, size_t *ret_free, size_t *ret_total)                                     \
    X(hipHostMalloc, 500, void **ret_memory, size_t bytes, unsigned flags)                         \
    X(hipHostGetDevicePointer, 500, void **ret_address, void *memory, unsigned flags)              \
    X(hipMemcpy, 500, void *to, const void *from, size_t bytes, unsigned direction)                \
    X(hipMemcpyDtoDAsync, 500, void *to, void *from, size_t bytes, HipStream *stream)              \
    X(hipMemsetD8Async, 500, void *to, uint8_t value, size_t count, HipStream *stream)             \
    X(hipModuleLoadData, 500, HipModule **ret_module, const void *image)                           \
    X(hipModuleUnload, 500, HipModule *module)                                                     \
    X(hipModuleGetFunction, 500, HipFunction **ret_function, HipModule *module, const char *name)  \
    X(hipModuleGetGlobal, 500, void **ret_address, size_t *ret_bytes, HipModule *module,           \
      const char *name)                                                                            \
    X(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, 500, int *ret_blocks,                    \
      HipFunction *function, int threads, size_t dynamic_lds_bytes)                                \
    X(hipModuleLaunchKernel, 500, HipFunction *function, unsigned grid_x, unsigned grid_y,         \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned dynamic_lds_bytes, HipStream *stream, void **args, void **extra)                    \
    X(hipModuleLaunchCooperativeKernel, 505, HipFunction *function, unsigned grid_x,               \
      unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,      \
      unsigned dynamic_lds_bytes, HipStream *stream, void **args)                                  \
    X(hipStreamWaitValue32, 500, HipStream *stream, void *address, uint32_t value, unsigned flags, \
      uint32_t mask)                                                                               \
    X(hipEventCreateWithFlags, 500, HipEvent **ret_event, unsigned flags)                          \
    X(hipEventRecord, 500, HipEvent *event, HipStream *stream)                                     \
    X(hipEventElapsedTime, 500, float *ret_ms, HipEvent *start, HipEvent *end)

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is a declarator
#define AS_MEMBER(name, since, ...) HipResult (*name)(__VA_ARGS__);
typedef struct Hip {
    HIP_CALLS(AS_MEMBER)
    const char *(*hipGetErrorName)(HipResult result);
    const char *(*hipGetErrorString)(HipResult result);
    void *library;
    int release, patch; /* 603 and 42134 for 6.3.42134 */
} Hip;
#undef AS_MEMBER

/* Opens libamdhip64, for good, and initialises it.
 * -ENODEV says whether there is no runtime, no GPU, or a runtime that does not work. */
int hip_load(Diag *diag, Hip *ret_hip);
/* As a GpuDriver's `check`. */
int hip_check(const Hip *hip, HipResult result, const char *doing, Diag *diag);
/* 0 if the runtime does not know the attribute. */
int hip_attribute(const Hip *hip, int device, HipAttribute attribute);
/* Such as "gfx942:sramecc+:xnack-". -ENODEV if the runtime gives none. */
int hip_target_id(const Hip *hip, int device, Arena *arena, Diag *diag, const char **ret_id);
/* The newest that the runtime knows all of. */
int hip_code_object_version(const Hip *hip);
