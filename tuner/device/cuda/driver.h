/* driver.h: the CUDA Driver API, found at run time, so that one build serves nodes with and without
 * it. Signatures and numbers are those of cuda.h, whose types are spelt here in plain C.
 *
 *     r = cuda_check(cuda, cuda->cuMemAlloc(&address, bytes), "allocating", diag); */
#pragma once
#include "compiler/target/target.h"

typedef int CudaResult;
typedef int CudaDevice;
typedef unsigned long long CudaAddress;
typedef struct CudaContext CudaContext;
typedef struct CudaModule CudaModule;
typedef struct CudaFunction CudaFunction;
typedef struct CudaStream CudaStream; /* NULL is the default stream */
typedef struct CudaEvent CudaEvent;

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_DEVICE_UNAVAILABLE = 46,
    CUDA_NO_DEVICE = 100,
    CUDA_ECC_UNCORRECTABLE = 214,
    CUDA_INVALID_PTX = 218,
    CUDA_NVLINK_UNCORRECTABLE = 220,
    CUDA_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_LAUNCH_OUT_OF_RESOURCES = 701,
    CUDA_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
};

enum {
    CUDA_DEVICE_MAX_GRID_X = 5, /* y and z follow */
    CUDA_DEVICE_MULTIPROCESSORS = 16,
    CUDA_DEVICE_L2_BYTES = 38,
    CUDA_DEVICE_THREADS_PER_MULTIPROCESSOR = 39,
    CUDA_DEVICE_MAJOR = 75,
    CUDA_DEVICE_MINOR = 76,
    CUDA_DEVICE_COOPERATIVE_LAUNCH = 95,
    CUDA_DEVICE_MAX_SHARED_BYTES = 97, /* for a block that opts in */
    CUDA_DEVICE_PCI_ID = 139,          /* from CUDA 12.8 */
};

enum {
    CUDA_FUNCTION_MAX_THREADS = 0,
    CUDA_FUNCTION_STATIC_SHARED_BYTES = 1,
    CUDA_FUNCTION_LOCAL_BYTES = 3,
    CUDA_FUNCTION_REGISTERS = 4,
    CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
};

enum { CUDA_JIT_ERROR_LOG = 5, CUDA_JIT_ERROR_LOG_BYTES = 6 };
enum { CUDA_HOST_MEMORY_MAPPED = 2, CUDA_WAIT_UNTIL_AT_LEAST = 0 };

/* Name, symbol, parameters. The symbol is BARE, the name itself; V2, where the bare name is an
 * older call with other types; EITHER, where a driver that lacks _v2 has the same under the bare
 * name; or OPTIONAL, a bare name that is NULL on an older driver. */
#define CUDA_CALLS(X)                                                                              \
    X(cuInit, BARE, unsigned flags)                                                                \
    X(cuDriverGetVersion, BARE, int *ret_version)                                                  \
    X(cuGetErrorName, BARE, CudaResult result, const char **ret_name)                              \
    X(cuGetErrorString, BARE, CudaResult result, const char **ret_text)                            \
    X(cuDeviceGetCount, BARE, int *ret_count)                                                      \
    X(cuDeviceGet, BARE, CudaDevice *ret_device, int ordinal)                                      \
    X(cuDeviceGetName, BARE, char *ret_name, int size, CudaDevice device)                          \
    X(cuDeviceGetAttribute, BARE, int *ret_value, int attribute, CudaDevice device)                \
    X(cuDeviceGetPCIBusId, BARE, char *ret_id, int size, CudaDevice device)                        \
    X(cuDeviceGetUuid, EITHER, uint8_t ret_uuid[16], CudaDevice device)                            \
    X(cuDeviceTotalMem, V2, size_t *ret_bytes, CudaDevice device)                                  \
    X(cuDevicePrimaryCtxRetain, BARE, CudaContext **ret_context, CudaDevice device)                \
    X(cuDevicePrimaryCtxRelease, EITHER, CudaDevice device)                                        \
    X(cuCtxSetCurrent, BARE, CudaContext *context)                                                 \
    X(cuCtxSynchronize, BARE, void)                                                                \
    X(cuMemAlloc, V2, CudaAddress *ret_address, size_t bytes)                                      \
    X(cuMemFree, V2, CudaAddress address)                                                          \
    X(cuMemGetInfo, V2, size_t *ret_free, size_t *ret_total)                                       \
    X(cuMemHostAlloc, BARE, void **ret_memory, size_t bytes, unsigned flags)                       \
    X(cuMemHostGetDevicePointer, V2, CudaAddress *ret_address, void *memory, unsigned flags)       \
    X(cuMemcpyHtoD, V2, CudaAddress to, const void *from, size_t bytes)                            \
    X(cuMemcpyDtoH, V2, void *to, CudaAddress from, size_t bytes)                                  \
    X(cuMemcpyDtoDAsync, V2, CudaAddress to, CudaAddress from, size_t bytes, CudaStream *stream)   \
    X(cuMemsetD8Async, BARE, CudaAddress to, uint8_t value, size_t count, CudaStream *stream)      \
    X(cuModuleLoadDataEx, BARE, CudaModule **ret_module, const void *image, unsigned n_options,    \
      int *options, void **values)                                                                 \
    X(cuModuleUnload, BARE, CudaModule *module)                                                    \
    X(cuModuleGetFunction, BARE, CudaFunction **ret_function, CudaModule *module,                  \
      const char *name)                                                                            \
    X(cuModuleGetGlobal, V2, CudaAddress *ret_address, size_t *ret_bytes, CudaModule *module,      \
      const char *name)                                                                            \
    X(cuFuncGetAttribute, BARE, int *ret_value, int attribute, CudaFunction *function)             \
    X(cuFuncSetAttribute, BARE, CudaFunction *function, int attribute, int value)                  \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, BARE, int *ret_blocks, CudaFunction *function,  \
      int threads, size_t dynamic_shared_bytes)                                                    \
    X(cuLaunchKernel, BARE, CudaFunction *function, unsigned grid_x, unsigned grid_y,              \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned dynamic_shared_bytes, CudaStream *stream, void **args, void **extra)                \
    X(cuLaunchCooperativeKernel, BARE, CudaFunction *function, unsigned grid_x, unsigned grid_y,   \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned dynamic_shared_bytes, CudaStream *stream, void **args)                              \
    X(cuStreamWaitValue32, EITHER, CudaStream *stream, CudaAddress address, uint32_t value,        \
      unsigned flags)                                                                              \
    X(cuEventCreate, BARE, CudaEvent **ret_event, unsigned flags)                                  \
    X(cuEventDestroy, V2, CudaEvent *event)                                                        \
    X(cuEventRecord, BARE, CudaEvent *event, CudaStream *stream)                                   \
    X(cuEventSynchronize, BARE, CudaEvent *event)                                                  \
    X(cuEventElapsedTime, EITHER, float *ret_ms, CudaEvent *start, CudaEvent *end)                 \
    X(cuTensorMapEncodeTiled, OPTIONAL, void *ret_map, int type, uint32_t rank, uintptr_t address, \
      const uint64_t *extents, const uint64_t *strides, const uint32_t *box,                       \
      const uint32_t *steps, int interleave, int swizzle, int promotion, int fill)

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is a declarator
#define AS_MEMBER(name, symbol, ...) CudaResult (*name)(__VA_ARGS__);
typedef struct Cuda {
    CUDA_CALLS(AS_MEMBER)
    int version; /* 12040 for CUDA 12.4 */
} Cuda;
#undef AS_MEMBER

/* Opens libcuda.so.1, for good, and initialises it. It creates no context.
 * -ENODEV says whether there is no driver, no GPU, or a driver that does not work. */
int cuda_load(Diag *diag, Cuda *ret_cuda);

/* 0 for success. Otherwise the message is "failed while DOING: NAME (its description)", with
 *     -ENOMEM   if the device's memory is full
 *     -ENODEV   if the hardware reports a fault of its own
 *     -ECHILD   for the rest, which may have ruined the context for the life of the process */
int cuda_check(const Cuda *cuda, CudaResult result, const char *doing, Diag *diag);

/* 0 if the driver does not know the attribute. */
int cuda_attribute(const Cuda *cuda, CudaDevice device, int attribute);
/* 86 for sm_86. */
int cuda_capability(const Cuda *cuda, CudaDevice device);
/* The newest target whose code both the device and its driver take. -ENODEV says which is too old.
 */
int cuda_target(const Cuda *cuda, CudaDevice device, Diag *diag, const Target **ret_target);
