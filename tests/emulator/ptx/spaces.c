#include "tests/emulator/ptx/spaces.h"

#include <inttypes.h>

#include "tests/emulator/machine/access.h"
#include "tests/emulator/machine/traffic.h"
#include "tests/emulator/ptx/async.h"

/* The top byte of a generic address is its space, or 0 for global memory. */
enum { WINDOW_SHIFT = 56 };

Space space_of(const Opcode *op) {
    return has(op, M(shared))   ? SPACE_SHARED
           : has(op, M(global)) ? SPACE_GLOBAL
           : has(op, M(local))  ? SPACE_LOCAL
           : has(op, M(const))  ? SPACE_CONST
           : has(op, M(param))  ? SPACE_PARAM
                                : SPACE_GENERIC;
}

Space space_of_address(uint64_t address) {
    uint64_t window = address >> WINDOW_SHIFT;
    return window >= SPACE_SHARED && window <= SPACE_PARAM ? window : SPACE_GLOBAL;
}

uint64_t space_window(Space space) {
    return space == SPACE_GLOBAL ? 0 : (uint64_t)space << WINDOW_SHIFT;
}

void transfer_init(Transfer *transfer, Warp *warp, const Instruction *instruction, int operand,
                   Space space, Action action, int bytes) {
    *transfer = (Transfer){
        warp, instruction, space,
        (Access){action, .warp = warp->index, .line = instruction->line, .bytes = bytes}, bytes};
    const Operand *address = &instruction->operands[operand];
    const uint64_t *base = row_of(warp, instruction, operand);
    uint64_t mask = address->bits == 64 ? UINT64_MAX : UINT32_MAX;
    for (int lane = 0; lane < LANES; lane++)
        transfer->addresses[lane] = (base[lane] + address->offset) & mask;
}

/* The spaces that no other thread can write. */
static uint8_t *locate_private(const Transfer *transfer, Space space) {
    const Access *access = &transfer->access;
    const Warp *warp = transfer->warp;
    const Kernel *kernel = warp->launch->kernel;
    uint64_t in_call = access->address - CALL_BASE;
    if (space == SPACE_PARAM && in_call < kernel->call_bytes &&
        in_call + access->bytes <= kernel->call_bytes)
        return warp->calls + (size_t)access->lane * kernel->call_bytes + in_call;
    uint64_t size = space == SPACE_LOCAL   ? kernel->local_bytes
                    : space == SPACE_PARAM ? kernel->parameter_bytes
                                           : (uint32_t)kernel->module->const_space.count;
    uint8_t *data = space == SPACE_LOCAL   ? warp->local + access->lane * size
                    : space == SPACE_PARAM ? warp->launch->parameters
                                           : kernel->module->const_space.items;
    bool stray = access->address >= size || access->address + access->bytes > size ||
                 (access->action == ACTION_WRITE && space != SPACE_LOCAL);
    if (!stray && access->address % transfer->alignment == 0)
        return data + access->address;
    block_fail(warp->block, stray ? FAULT_STRAY : FAULT_MISALIGNED, access->line,
               "%s access: thread %d touches %d bytes at address %#" PRIx64
               " of the %s space, which has %" PRIu64,
               stray ? "stray" : "misaligned", warp->index * LANES + access->lane, access->bytes,
               access->address,
               space == SPACE_LOCAL   ? "local"
               : space == SPACE_PARAM ? "parameter"
                                      : "constant",
               size);
    return NULL;
}

uint8_t *shared_locate(Warp *warp, const Access *access, int alignment, const void *new) {
    uint8_t *data = block_access(warp->block, true, access, alignment, new);
    return data && (!warp->async || async_admit(warp, access)) ? data : NULL;
}

uint8_t *transfer_locate(Transfer *transfer, int lane, const void *new) {
    Space space = transfer->space;
    uint64_t address = transfer->addresses[lane];
    if (space == SPACE_GENERIC) {
        space = space_of_address(address);
        address -= space_window(space);
    }
    transfer->access.lane = lane;
    transfer->access.address = address;
    if (space != SPACE_SHARED && space != SPACE_GLOBAL)
        return locate_private(transfer, space);
    *(space == SPACE_SHARED ? &transfer->shared_lanes : &transfer->global_lanes) |= 1u << lane;
    if (space == SPACE_SHARED)
        return shared_locate(transfer->warp, &transfer->access, transfer->alignment, new);
    return block_access(transfer->warp->block, false, &transfer->access, transfer->alignment, new);
}

void transfer_count(const Transfer *transfer) {
    Launch *launch = transfer->warp->launch;
    int at = index_of(transfer->warp, transfer->instruction);
    launch->bank_conflicts[at] +=
        traffic_bank_conflicts(transfer->addresses, transfer->shared_lanes, transfer->alignment);
    launch->wasted_sectors[at] +=
        traffic_wasted_sectors(transfer->addresses, transfer->global_lanes, transfer->alignment);
}
