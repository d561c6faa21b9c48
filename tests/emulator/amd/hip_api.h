/* hip_api.h: the part of HIP that the stand-in libamdhip64.so has.
 * It is declared apart from the tuner's view of the same API, so that one mistake is not in both.
 *
 * Work on a stream runs only once something waits for it or asks about it, so a missing
 * synchronisation shows. A stray access or a trap in a kernel then calls abort(), as it does under
 * the real runtime. What only an emulator sees, such as a race, is a lasting hipErrorLaunchFailure.
 * A handle works only while its own device is current. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* name, number, description */
#define HIP_ERRORS(X)                                                                  \
    X(InvalidValue, 1, "invalid argument")                                             \
    X(OutOfMemory, 2, "out of memory")                                                 \
    X(NotInitialized, 3, "initialization error")                                       \
    X(InvalidConfiguration, 9, "invalid configuration argument")                       \
    X(InsufficientDriver, 35, "driver version is insufficient for runtime version")    \
    X(NoDevice, 100, "no ROCm-capable device is detected")                             \
    X(InvalidDevice, 101, "invalid device ordinal")                                    \
    X(InvalidImage, 200, "device kernel image is invalid")                             \
    X(NoBinaryForGpu, 209, "no kernel image is available for execution on the device") \
    X(ECCNotCorrectable, 214, "uncorrectable ECC error encountered")                   \
    X(InvalidHandle, 400, "invalid resource handle")                                   \
    X(NotFound, 500, "named symbol not found")                                         \
    X(NotReady, 600, "device not ready")                                               \
    X(IllegalAddress, 700, "an illegal memory access was encountered")                 \
    X(LaunchOutOfResources, 701, "too many resources requested for launch")            \
    X(LaunchFailure, 719, "unspecified launch failure")                                \
    X(CooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")         \
    X(NotSupported, 801, "operation not supported")                                    \
    X(Unknown, 999, "unknown error")

#define AS_ENUM(name, number, ...) hipError##name = (number),
typedef enum hipError_t { hipSuccess, HIP_ERRORS(AS_ENUM) } hipError_t;
#undef AS_ENUM

enum {
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    HIP_FUNC_ATTRIBUTE_NUM_REGS,
    HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
};

/* The words of a launch's `extra`. */
enum { HIP_LAUNCH_PARAM_BUFFER_POINTER = 1, HIP_LAUNCH_PARAM_BUFFER_SIZE, HIP_LAUNCH_PARAM_END };

enum { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost };

/* The two layouts of hipDeviceProp_t. */
enum { HIP_PROPERTIES_BYTES = 792, HIP_PROPERTIES_R0600_BYTES = 1472 };

typedef struct HipModule *hipModule_t;
typedef struct HipFunction *hipFunction_t;
typedef struct Stream *hipStream_t;
typedef struct Event *hipEvent_t;

hipError_t hipInit(unsigned flags);
hipError_t hipRuntimeGetVersion(int *ret_version);
hipError_t hipDriverGetVersion(int *ret_version);
const char *hipGetErrorName(hipError_t error);
const char *hipGetErrorString(hipError_t error);

hipError_t hipGetDeviceCount(int *ret_count);
hipError_t hipSetDevice(int device);
hipError_t hipGetDevice(int *ret_device);
hipError_t hipDeviceGet(int *ret_device, int ordinal);
hipError_t hipDeviceGetName(char *ret_name, int size, int device);
hipError_t hipDeviceGetAttribute(int *ret_value, int attribute, int device);
hipError_t hipDeviceGetPCIBusId(char *ret_id, int size, int device);
hipError_t hipDeviceGetUuid(char ret_uuid[16], int device);
hipError_t hipDeviceTotalMem(size_t *ret_bytes, int device);
/* This has the old layout in every release. */
hipError_t hipGetDeviceProperties(void *ret_properties, int device);
/* dlsym() finds it only from ROCm 6. */
hipError_t hipGetDevicePropertiesR0600(void *ret_properties, int device);
hipError_t hipDeviceSynchronize(void);
hipError_t hipDeviceReset(void);

hipError_t hipMalloc(void **ret_memory, size_t bytes);
hipError_t hipFree(void *memory);
hipError_t hipMemGetInfo(size_t *ret_free, size_t *ret_total);
hipError_t hipHostMalloc(void **ret_memory, size_t bytes, unsigned flags);
hipError_t hipHostFree(void *memory);
hipError_t hipHostGetDevicePointer(void **ret_address, void *memory, unsigned flags);
/* Only from the host to the device, or back. */
hipError_t hipMemcpy(void *to, const void *from, size_t bytes, int direction);
hipError_t hipMemcpyHtoD(void *to, const void *from, size_t bytes);
hipError_t hipMemcpyDtoH(void *to, void *from, size_t bytes);
hipError_t hipMemcpyDtoD(void *to, void *from, size_t bytes);
hipError_t hipMemcpyHtoDAsync(void *to, const void *from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, hipStream_t stream);
hipError_t hipMemcpyDtoDAsync(void *to, void *from, size_t bytes, hipStream_t stream);
hipError_t hipMemsetD8(void *to, uint8_t value, size_t count);
hipError_t hipMemsetD32(void *to, int value, size_t count);
hipError_t hipMemsetD8Async(void *to, uint8_t value, size_t count, hipStream_t stream);
hipError_t hipMemsetD32Async(void *to, int value, size_t count, hipStream_t stream);

hipError_t hipModuleLoadData(hipModule_t *ret_module, const void *image);
/* It ignores its options, so there is no log. */
hipError_t hipModuleLoadDataEx(hipModule_t *ret_module, const void *image, unsigned n_options,
                               const int *options, void **values);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipModuleGetGlobal(void **ret_address, size_t *ret_bytes, hipModule_t module,
                              const char *name);
hipError_t hipModuleGetFunction(hipFunction_t *ret_function, hipModule_t module, const char *name);
hipError_t hipFuncGetAttribute(int *ret_value, int attribute, hipFunction_t function);
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *ret_blocks,
                                                              hipFunction_t function, int threads,
                                                              size_t dynamic_lds_bytes);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned lds_bytes, hipStream_t stream,
                                 void **arguments, void **extra);
/* dlsym() finds it only from ROCm 5.5. */
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                            unsigned grid_y, unsigned grid_z, unsigned block_x,
                                            unsigned block_y, unsigned block_z, unsigned lds_bytes,
                                            hipStream_t stream, void **arguments);

hipError_t hipStreamCreate(hipStream_t *ret_stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *ret_stream, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t stream);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitValue32(hipStream_t stream, void *address, uint32_t value, unsigned flags,
                                uint32_t mask);
hipError_t hipEventCreate(hipEvent_t *ret_event);
hipError_t hipEventCreateWithFlags(hipEvent_t *ret_event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float *ret_ms, hipEvent_t start, hipEvent_t end);
