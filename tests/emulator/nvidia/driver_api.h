/* driver_api.h: the part of the CUDA Driver API that the stand-in libcuda.so.1 has.
 * It is declared apart from the tuner's view of the same API, so that one mistake is not in both.
 *
 * Work on a stream runs only once something waits for it or asks about it, so a missing
 * synchronisation shows. A fault in a kernel is reported then, and by every later call. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* name, number, description */
#define CUDA_ERRORS(X)                                                            \
    X(INVALID_VALUE, 1, "invalid argument")                                       \
    X(OUT_OF_MEMORY, 2, "out of memory")                                          \
    X(NOT_INITIALIZED, 3, "initialization error")                                 \
    X(STUB_LIBRARY, 34, "CUDA driver is a stub library")                          \
    X(NO_DEVICE, 100, "no CUDA-capable device is detected")                       \
    X(INVALID_DEVICE, 101, "invalid device ordinal")                              \
    X(INVALID_CONTEXT, 201, "invalid device context")                             \
    X(NO_BINARY_FOR_GPU, 209, "no kernel image is available for the device")      \
    X(ECC_UNCORRECTABLE, 214, "uncorrectable ECC error encountered")              \
    X(INVALID_PTX, 218, "a PTX JIT compilation failed")                           \
    X(UNSUPPORTED_PTX_VERSION, 222, "the PTX is too new for this driver")         \
    X(INVALID_HANDLE, 400, "invalid resource handle")                             \
    X(NOT_FOUND, 500, "named symbol not found")                                   \
    X(NOT_READY, 600, "device not ready")                                         \
    X(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")           \
    X(LAUNCH_OUT_OF_RESOURCES, 701, "too many resources requested for launch")    \
    X(LAUNCH_TIMEOUT, 702, "the launch timed out and was terminated")             \
    X(ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")         \
    X(MISALIGNED_ADDRESS, 716, "misaligned address")                              \
    X(LAUNCH_FAILED, 719, "unspecified launch failure")                           \
    X(COOPERATIVE_LAUNCH_TOO_LARGE, 720, "too many blocks in cooperative launch") \
    X(NOT_SUPPORTED, 801, "operation not supported")                              \
    X(SYSTEM_DRIVER_MISMATCH, 803, "the display driver and CUDA driver differ")   \
    X(INVALID_CLUSTER_SIZE, 912, "invalid cluster size")                          \
    X(UNKNOWN, 999, "unknown error")

#define AS_ENUM(name, number, ...) CUDA_ERROR_##name = (number),
typedef enum CUresult { CUDA_SUCCESS, CUDA_ERRORS(AS_ENUM) } CUresult;
#undef AS_ENUM

enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_DISABLE_TIMING = 2 };

enum {
    CU_STREAM_WAIT_VALUE_GEQ,
    CU_STREAM_WAIT_VALUE_EQ,
    CU_STREAM_WAIT_VALUE_AND,
    CU_STREAM_WAIT_VALUE_NOR,
};

enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_NUM_REGS,
    CU_FUNC_ATTRIBUTE_PTX_VERSION,
    CU_FUNC_ATTRIBUTE_BINARY_VERSION,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
};

enum {
    CU_JIT_MAX_REGISTERS,
    CU_JIT_INFO_LOG_BUFFER = 3,
    CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
    CU_JIT_ERROR_LOG_BUFFER,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    CU_JIT_LOG_VERBOSE = 12,
};

typedef int CUdevice;
typedef uint64_t CUdeviceptr;
typedef struct Context *CUcontext;
typedef struct LoadedModule *CUmodule;
typedef struct Function *CUfunction;
typedef struct Stream *CUstream;
typedef struct Event *CUevent;

enum {
    CU_LAUNCH_ATTRIBUTE_IGNORE,
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
};

typedef struct CUlaunchAttribute {
    int id;
    _Alignas(8) uint32_t value[16];
} CUlaunchAttribute;

typedef struct CUlaunchConfig {
    uint32_t blocks[3], threads[3], shared_bytes;
    CUstream stream;
    const CUlaunchAttribute *attributes;
    unsigned n_attributes;
} CUlaunchConfig;

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int *ret_version);
CUresult cuGetErrorName(CUresult error, const char **ret_name);
CUresult cuGetErrorString(CUresult error, const char **ret_text);

CUresult cuDeviceGetCount(int *ret_count);
CUresult cuDeviceGet(CUdevice *ret_device, int ordinal);
CUresult cuDeviceGetName(char *ret_name, int size, CUdevice device);
CUresult cuDeviceGetAttribute(int *ret_value, int attribute, CUdevice device);
CUresult cuDeviceGetPCIBusId(char *ret_id, int size, CUdevice device);
CUresult cuDeviceGetUuid(uint8_t ret_uuid[16], CUdevice device);
CUresult cuDeviceGetUuid_v2(uint8_t ret_uuid[16], CUdevice device);
CUresult cuDeviceTotalMem_v2(size_t *ret_bytes, CUdevice device);

CUresult cuDevicePrimaryCtxRetain(CUcontext *ret_context, CUdevice device);
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *ret_flags, int *ret_active);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *ret_context);
CUresult cuCtxGetId(CUcontext context, unsigned long long *ret_id);
CUresult cuCtxGetDevice(CUdevice *ret_device);
CUresult cuCtxSynchronize(void);

CUresult cuMemAlloc_v2(CUdeviceptr *ret_address, size_t bytes);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemGetInfo_v2(size_t *ret_free, size_t *ret_total);
CUresult cuMemHostAlloc(void **ret_memory, size_t bytes, unsigned flags);
CUresult cuMemFreeHost(void *memory);
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *ret_address, void *memory, unsigned flags);
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes);
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes);
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream);
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CUresult cuMemsetD8_v2(CUdeviceptr to, uint8_t value, size_t count);
CUresult cuMemsetD32_v2(CUdeviceptr to, uint32_t value, size_t count);
CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream stream);
CUresult cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t count, CUstream stream);

CUresult cuModuleLoadData(CUmodule *ret_module, const void *image);
CUresult cuModuleLoadDataEx(CUmodule *ret_module, const void *image, unsigned n_options,
                            const int *options, void **values);
CUresult cuModuleUnload(CUmodule module);
CUresult cuModuleGetGlobal_v2(CUdeviceptr *ret_address, size_t *ret_bytes, CUmodule module,
                              const char *name);
CUresult cuModuleGetFunction(CUfunction *ret_function, CUmodule module, const char *name);
CUresult cuFuncGetAttribute(int *ret_value, int attribute, CUfunction function);
CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value);
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *ret_blocks, CUfunction function,
                                                     int threads, size_t dynamic_shared_bytes);
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra);
CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments);
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra);
CUresult cuTensorMapEncodeTiled(void *ret_map, unsigned type, uint32_t rank, void *address,
                                const uint64_t *lengths, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps, unsigned interleave,
                                unsigned swizzle, unsigned promotion, unsigned fill);

CUresult cuStreamCreate(CUstream *ret_stream, unsigned flags);
CUresult cuStreamDestroy_v2(CUstream stream);
CUresult cuStreamQuery(CUstream stream);
CUresult cuStreamSynchronize(CUstream stream);
CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags);
CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                unsigned flags);
CUresult cuEventCreate(CUevent *ret_event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
CUresult cuEventRecord(CUevent event, CUstream stream);
CUresult cuEventQuery(CUevent event);
CUresult cuEventSynchronize(CUevent event);
CUresult cuEventElapsedTime(float *ret_ms, CUevent start, CUevent end);
CUresult cuEventElapsedTime_v2(float *ret_ms, CUevent start, CUevent end);
