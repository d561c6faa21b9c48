/* CUDA's names for the calls on memory, streams and events. */
#include "tests/emulator/driver/buffers.h"
#include "tests/emulator/driver/events.h"
#include "tests/emulator/nvidia/driver_api.h"

CUresult cuMemAlloc_v2(CUdeviceptr *ret_address, size_t bytes) {
    return buffer_allocate(bytes, false, ret_address);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return buffer_release(address, false);
}

CUresult cuMemGetInfo_v2(size_t *ret_free, size_t *ret_total) {
    return buffer_room(ret_free, ret_total);
}

CUresult cuMemHostAlloc(void **ret_memory, size_t bytes, unsigned flags) {
    (void)flags;
    return buffer_allocate_pinned(bytes, ret_memory);
}

CUresult cuMemFreeHost(void *memory) {
    return buffer_release((uintptr_t)memory, true);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *ret_address, void *memory, unsigned flags) {
    return buffer_map_pinned(memory, flags, ret_address);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    return buffer_upload(to, from, bytes, NULL, true);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    return buffer_download(to, from, bytes, NULL, true);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return buffer_copy(to, from, bytes, NULL);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return buffer_upload(to, from, bytes, stream, false);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return buffer_download(to, from, bytes, stream, false);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return buffer_copy(to, from, bytes, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, uint8_t value, size_t count) {
    return buffer_fill(to, value, sizeof value, count, NULL);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, uint32_t value, size_t count) {
    return buffer_fill(to, value, sizeof value, count, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream stream) {
    return buffer_fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t count, CUstream stream) {
    return buffer_fill(to, value, sizeof value, count, stream);
}

CUresult cuStreamCreate(CUstream *ret_stream, unsigned flags) {
    return stream_create(flags, ret_stream);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return stream_destroy(stream);
}

CUresult cuStreamQuery(CUstream stream) {
    return stream_finish(stream, false);
}

CUresult cuStreamSynchronize(CUstream stream) {
    return stream_finish(stream, true);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
    return gate_submit(stream, address, value, flags, UINT32_MAX);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                unsigned flags) {
    return gate_submit(stream, address, value, flags, UINT32_MAX);
}

CUresult cuEventCreate(CUevent *ret_event, unsigned flags) {
    return event_create(flags, ret_event);
}

CUresult cuEventDestroy_v2(CUevent event) {
    return event_destroy(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return event_record(event, stream);
}

CUresult cuEventQuery(CUevent event) {
    return event_finish(event, false);
}

CUresult cuEventSynchronize(CUevent event) {
    return event_finish(event, true);
}

CUresult cuEventElapsedTime(float *ret_ms, CUevent start, CUevent end) {
    return event_elapsed(start, end, ret_ms);
}

CUresult cuEventElapsedTime_v2(float *ret_ms, CUevent start, CUevent end) {
    return event_elapsed(start, end, ret_ms);
}
