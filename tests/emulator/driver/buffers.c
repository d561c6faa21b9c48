#include "tests/emulator/driver/buffers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { START_NS = 1000, BYTES_PER_NS = 16 };

Status buffer_allocate(size_t bytes, bool on_host, uint64_t *ret_address) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !bytes)
        return call.error ?: STATUS_INVALID_VALUE;
    bool is_full = !on_host && script_file_exists("EMULATED_FULL");
    uint64_t address = is_full ? 0 : memory_allocate(&call.context->memory, bytes, on_host);
    if (!address)
        return STATUS_OUT_OF_MEMORY;
    *ret_address = address;
    return STATUS_OK;
}

Status buffer_release(uint64_t address, bool on_host) {
    CLEANUP(call_end) Call call = call_begin();
    Status error = call.error ?: queue_finish_all(call.context);
    if (error || !address || memory_free(&call.context->memory, address, on_host))
        return error;
    return refuse(STATUS_INVALID_VALUE, "no allocation starts at %#" PRIx64, address);
}

Status buffer_allocate_pinned(size_t bytes, void **ret_memory) {
    uint64_t address = 0;
    Status error = buffer_allocate(bytes, true, &address);
    if (!error)
        *ret_memory = (void *)(uintptr_t)address;
    return error;
}

static bool is_pinned(Context *context, const void *memory, size_t bytes) {
    return memory && memory_locate(&context->memory, (uintptr_t)memory, bytes) == memory;
}

Status buffer_map_pinned(void *memory, unsigned flags, uint64_t *ret_address) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || flags || !is_pinned(call.context, memory, 1))
        return call.error ?: STATUS_INVALID_VALUE;
    *ret_address = (uintptr_t)memory;
    return STATUS_OK;
}

Status buffer_room(size_t *ret_free, size_t *ret_total) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error)
        return call.error;
    const Memory *memory = &call.context->memory;
    *ret_free = script_file_exists("EMULATED_FULL") ? 0 : memory->capacity - memory->used;
    *ret_total = memory->capacity;
    return STATUS_OK;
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

static Status submit(Context *context, Stream *stream, Move wanted, bool stages) {
    Move *move = malloc(sizeof *move + (stages ? wanted.bytes : 0));
    if (!move)
        return STATUS_OUT_OF_MEMORY;
    *move = wanted;
    move->task.run = run_move;
    if (stages)
        move->from = memcpy(move->staged, wanted.from, wanted.bytes);
    return queue_submit(context, stream, &move->task);
}

/* Gives NULL, with the call failed, unless one allocation holds the bytes. */
static uint8_t *locate(Call *call, uint64_t address, size_t bytes) {
    uint8_t *data = call->error ? NULL : memory_locate(&call->context->memory, address, bytes);
    if (!data && !call->error && bytes)
        call->error = refuse(STATUS_INVALID_VALUE, "no allocation holds %zu bytes at %#" PRIx64,
                             bytes, address);
    return data;
}

Status buffer_upload(uint64_t to, const void *from, size_t bytes, Stream *stream, bool waits) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, bytes), from, bytes};
    if (!move.to || !bytes)
        return call.error;
    bool stages = !waits && !is_pinned(call.context, from, bytes);
    Status error = submit(call.context, stream, move, stages);
    return error || !waits ? error : queue_finish_stream(call.context, stream, true);
}

Status buffer_download(void *to, uint64_t from, size_t bytes, Stream *stream, bool waits) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = to, locate(&call, from, bytes), bytes};
    if (!move.from || !bytes)
        return call.error;
    waits |= !is_pinned(call.context, to, bytes);
    Status error = submit(call.context, stream, move, false);
    return error || !waits ? error : queue_finish_stream(call.context, stream, true);
}

Status buffer_fill(uint64_t to, uint32_t value, size_t unit, size_t count, Stream *stream) {
    uint32_t pattern = unit == 1 ? value * 0x01010101u : value;
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, unit * count), NULL, unit * count, pattern};
    if (!move.to)
        return call.error;
    return to % unit ? STATUS_INVALID_VALUE : submit(call.context, stream, move, false);
}

Status buffer_copy(uint64_t to, uint64_t from, size_t bytes, Stream *stream) {
    CLEANUP(call_end) Call call = call_begin();
    Move move = {.to = locate(&call, to, bytes), .bytes = bytes};
    move.from = locate(&call, from, bytes);
    return move.to && move.from ? submit(call.context, stream, move, false) : call.error;
}
