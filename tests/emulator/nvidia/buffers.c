/* Allocations, copies and fills. As in the real driver, freeing waits for all the streams, and the
 * copies to and from ordinary host memory are done with it by the time that they return. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/emulator/nvidia/queue.h"

enum { START_NS = 1000, BYTES_PER_NS = 16 };

static CUresult allocate(size_t bytes, bool on_host, CUdeviceptr *ret_address) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !bytes)
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    bool is_full = !on_host && script_file_exists("EMULATED_FULL");
    CUdeviceptr address = is_full ? 0 : memory_allocate(&call.context->memory, bytes, on_host);
    if (!address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *ret_address = address;
    return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr address, bool on_host) {
    CLEANUP(call_end) Call call = call_begin();
    CUresult error = call.error ?: queue_finish_all(call.context);
    if (error || !address || memory_free(&call.context->memory, address, on_host))
        return error;
    return refuse(CUDA_ERROR_INVALID_VALUE, "no allocation starts at %#" PRIx64, address);
}

CUresult cuMemAlloc_v2(CUdeviceptr *ret_address, size_t bytes) {
    return allocate(bytes, false, ret_address);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return release(address, false);
}

/* With unified addressing all pinned memory is mapped, whatever the flags. */
CUresult cuMemHostAlloc(void **ret_memory, size_t bytes, unsigned flags) {
    (void)flags;
    CUdeviceptr address = 0;
    CUresult error = allocate(bytes, true, &address);
    if (!error)
        *ret_memory = (void *)(uintptr_t)address;
    return error;
}

CUresult cuMemFreeHost(void *memory) {
    return release((uintptr_t)memory, true);
}

static bool is_pinned(Context *context, const void *memory, size_t bytes) {
    return memory && memory_locate(&context->memory, (uintptr_t)memory, bytes) == memory;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *ret_address, void *memory, unsigned flags) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || flags || !is_pinned(call.context, memory, 1))
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    *ret_address = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *ret_free, size_t *ret_total) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    const Memory *memory = &call.context->memory;
    *ret_free = script_file_exists("EMULATED_FULL") ? 0 : memory->capacity - memory->used;
    *ret_total = memory->capacity;
    return CUDA_SUCCESS;
}

/* Writes `bytes` from `from`, or else repeats `pattern`. */
typedef struct Move {
    Task task;
    uint8_t *to;
    const uint8_t *from;
    size_t bytes;
    uint32_t pattern;
    uint8_t staged[]; /* a copy of ordinary host memory */
} Move;

static Progress run_move(Context *context, Task *task) {
    const Move *move = (Move *)task;
    if (move->from)
        memmove(move->to, move->from, move->bytes);
    else if (move->pattern == (move->pattern & 0xff) * 0x01010101)
        memset(move->to, (uint8_t)move->pattern, move->bytes);
    else
        for (size_t at = 0; at < move->bytes; at += sizeof move->pattern)
            memcpy(move->to + at, &move->pattern, sizeof move->pattern);
    context->clock_ns += START_NS + move->bytes / BYTES_PER_NS;
    return PROGRESS_DONE;
}

static CUresult submit(Context *context, CUstream stream, Move wanted, bool stages) {
    Move *move = malloc(sizeof *move + (stages ? wanted.bytes : 0));
    if (!move)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *move = wanted;
    move->task.run = run_move;
    if (stages)
        move->from = memcpy(move->staged, wanted.from, wanted.bytes);
    return queue_submit(context, stream, &move->task);
}

/* Gives NULL, with the call failed, unless one allocation holds the bytes. */
static uint8_t *locate(Call *call, CUdeviceptr address, size_t bytes) {
    uint8_t *data = call->error ? NULL : memory_locate(&call->context->memory, address, bytes);
    if (!data && !call->error && bytes)
        call->error = refuse(CUDA_ERROR_INVALID_VALUE, "no allocation holds %zu bytes at %#" PRIx64,
                             bytes, address);
    return data;
}

static CUresult upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream,
                       bool waits) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, bytes), from, bytes};
    if (!move.to || !bytes)
        return call.error;
    bool stages = !waits && !is_pinned(call.context, from, bytes);
    CUresult error = submit(call.context, stream, move, stages);
    return error || !waits ? error : queue_finish_stream(call.context, stream, true);
}

static CUresult download(void *to, CUdeviceptr from, size_t bytes, CUstream stream, bool waits) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = to, locate(&call, from, bytes), bytes};
    if (!move.from || !bytes)
        return call.error;
    waits |= !is_pinned(call.context, to, bytes);
    CUresult error = submit(call.context, stream, move, false);
    return error || !waits ? error : queue_finish_stream(call.context, stream, true);
}

static CUresult fill(CUdeviceptr to, uint32_t pattern, size_t unit, size_t count, CUstream stream) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, unit * count), NULL, unit * count, pattern};
    if (!move.to)
        return call.error;
    return to % unit ? CUDA_ERROR_INVALID_VALUE : submit(call.context, stream, move, false);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    return upload(to, from, bytes, NULL, true);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return upload(to, from, bytes, stream, false);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    return download(to, from, bytes, NULL, true);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return download(to, from, bytes, stream, false);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, bytes), .bytes = bytes};
    move.from = locate(&call, from, bytes);
    return move.to && move.from ? submit(call.context, stream, move, false) : call.error;
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return cuMemcpyDtoDAsync_v2(to, from, bytes, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream stream) {
    return fill(to, value * 0x01010101u, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t count, CUstream stream) {
    return fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, uint8_t value, size_t count) {
    return cuMemsetD8Async(to, value, count, NULL);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, uint32_t value, size_t count) {
    return cuMemsetD32Async(to, value, count, NULL);
}
