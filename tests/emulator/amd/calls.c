/* HIP's names for the calls on memory, streams and events. */
#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/driver/buffers.h"
#include "tests/emulator/driver/events.h"

/* Unlike CUDA, it gives NULL for no bytes. */
hipError_t hipMalloc(void **ret_memory, size_t bytes) {
    uint64_t address = 0;
    Status error = bytes ? buffer_allocate(bytes, false, &address) : STATUS_OK;
    *ret_memory = (void *)(uintptr_t)address;
    return error;
}

hipError_t hipHostGetDevicePointer(void **ret_address, void *memory, unsigned flags) {
    uint64_t address = 0;
    Status error = buffer_map_pinned(memory, flags, &address);
    *ret_address = (void *)(uintptr_t)address;
    return error;
}

hipError_t hipFree(void *memory) {
    return buffer_release((uintptr_t)memory, false);
}

hipError_t hipMemGetInfo(size_t *ret_free, size_t *ret_total) {
    return buffer_room(ret_free, ret_total);
}

hipError_t hipHostMalloc(void **ret_memory, size_t bytes, unsigned flags) {
    (void)flags;
    return buffer_allocate_pinned(bytes, ret_memory);
}

hipError_t hipHostFree(void *memory) {
    return buffer_release((uintptr_t)memory, true);
}

hipError_t hipMemcpyHtoD(void *to, const void *from, size_t bytes) {
    return buffer_upload((uintptr_t)to, from, bytes, NULL, true);
}

hipError_t hipMemcpyDtoH(void *to, void *from, size_t bytes) {
    return buffer_download(to, (uintptr_t)from, bytes, NULL, true);
}

hipError_t hipMemcpy(void *to, const void *from, size_t bytes, int direction) {
    return direction == hipMemcpyHostToDevice   ? hipMemcpyHtoD(to, from, bytes)
           : direction == hipMemcpyDeviceToHost ? hipMemcpyDtoH(to, (void *)from, bytes)
                                                : hipErrorNotSupported;
}

hipError_t hipMemcpyDtoD(void *to, void *from, size_t bytes) {
    return hipMemcpyDtoDAsync(to, from, bytes, NULL);
}

hipError_t hipMemcpyHtoDAsync(void *to, const void *from, size_t bytes, hipStream_t stream) {
    return buffer_upload((uintptr_t)to, from, bytes, stream, false);
}

hipError_t hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, hipStream_t stream) {
    return buffer_download(to, (uintptr_t)from, bytes, stream, false);
}

hipError_t hipMemcpyDtoDAsync(void *to, void *from, size_t bytes, hipStream_t stream) {
    return buffer_copy((uintptr_t)to, (uintptr_t)from, bytes, stream);
}

hipError_t hipMemsetD8(void *to, uint8_t value, size_t count) {
    return hipMemsetD8Async(to, value, count, NULL);
}

hipError_t hipMemsetD32(void *to, int value, size_t count) {
    return hipMemsetD32Async(to, value, count, NULL);
}

hipError_t hipMemsetD8Async(void *to, uint8_t value, size_t count, hipStream_t stream) {
    return buffer_fill((uintptr_t)to, value, sizeof value, count, stream);
}

hipError_t hipMemsetD32Async(void *to, int value, size_t count, hipStream_t stream) {
    return buffer_fill((uintptr_t)to, value, sizeof value, count, stream);
}

hipError_t hipStreamCreate(hipStream_t *ret_stream) {
    return stream_create(0, ret_stream);
}

hipError_t hipStreamCreateWithFlags(hipStream_t *ret_stream, unsigned flags) {
    return stream_create(flags, ret_stream);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    return stream_destroy(stream);
}

hipError_t hipStreamQuery(hipStream_t stream) {
    return stream_finish(stream, false);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    return stream_finish(stream, true);
}

hipError_t hipDeviceSynchronize(void) {
    return stream_finish_all();
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void *address, uint32_t value, unsigned flags,
                                uint32_t mask) {
    return gate_submit(stream, (uintptr_t)address, value, flags, mask);
}

hipError_t hipEventCreate(hipEvent_t *ret_event) {
    return event_create(0, ret_event);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *ret_event, unsigned flags) {
    return event_create(flags, ret_event);
}

hipError_t hipEventDestroy(hipEvent_t event) {
    return event_destroy(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    return event_record(event, stream);
}

hipError_t hipEventQuery(hipEvent_t event) {
    return event_finish(event, false);
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    return event_finish(event, true);
}

hipError_t hipEventElapsedTime(float *ret_ms, hipEvent_t start, hipEvent_t end) {
    return event_elapsed(start, end, ret_ms);
}
