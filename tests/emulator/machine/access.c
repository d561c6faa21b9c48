#include "tests/emulator/machine/access.h"

#include <inttypes.h>

static void fail(Block *block, bool shared, const Access *access, Fault fault, const char *reason) {
    static const char *const titles[] = {[FAULT_STRAY] = "stray access",
                                         [FAULT_MISALIGNED] = "misaligned access",
                                         [FAULT_RACE] = "race"};
    bool reads = access->action == ACTION_READ || access->action == ACTION_READ_CONSTANT;
    block_fail(block, fault, access->line, "%s: thread %d %s %d bytes at %s address %#" PRIx64 "%s",
               titles[fault], access->warp * block->grid->warp_lanes + access->lane,
               reads ? "reads" : "writes", access->bytes, shared ? "shared" : "global",
               access->address, reason);
}

static void fail_stray(Block *block, bool shared, const Access *access) {
    const Grid *grid = block->grid;
    const Region *region = memory_region_before(grid->memory, access->address);
    CLEANUP(text_done) Text reason = {0};
    if (shared)
        text_printf(&reason, ", but the block has %u bytes from %#x", grid->shared_bytes,
                    grid->shared_base);
    else if (region)
        text_printf(&reason, ", which is %" PRIu64 " bytes into an allocation of %zu",
                    access->address - region->address, region->bytes);
    else
        text_puts(&reason, ", which is before every allocation");
    fail(block, shared, access, FAULT_STRAY, text_string(&reason));
}

static void fail_race(Block *block, bool shared, const Access *access, const Hazard *hazard) {
    CLEANUP(text_done) Text reason = {0};
    if (hazard->kind == HAZARD_IN_FLIGHT)
        text_printf(&reason, " before the wait for the asynchronous copy of line %d", hazard->line);
    else if (hazard->kind == HAZARD_STALE)
        text_puts(&reason, " through the read-only cache, after the block has written there");
    else
        text_printf(&reason, ", which thread %d %s at line %d, with no barrier between",
                    hazard->warp * block->grid->warp_lanes + hazard->lane,
                    hazard->kind == HAZARD_AFTER_READ ? "read" : "wrote", hazard->line);
    fail(block, shared, access, FAULT_RACE, text_string(&reason));
}

static uint8_t *locate_shared(const Block *block, const Access *access) {
    uint64_t offset = access->address - block->grid->shared_base, size = block->grid->shared_bytes;
    return offset < size && offset + access->bytes <= size ? block->shared + offset : NULL;
}

uint8_t *block_access(Block *block, bool shared, const Access *access, int alignment,
                      const void *new) {
    uint8_t *data = shared ? locate_shared(block, access)
                           : memory_locate(block->grid->memory, access->address, access->bytes);
    Hazard hazard;
    if (!data)
        fail_stray(block, shared, access);
    else if (access->address & (alignment - 1))
        fail(block, shared, access, FAULT_MISALIGNED, "");
    else if (!races_check(block->races, access, data, new, &hazard))
        fail_race(block, shared, access, &hazard);
    else
        return data;
    return NULL;
}

bool block_holds(Block *block, const Access *access) {
    if (locate_shared(block, access))
        return true;
    fail_stray(block, true, access);
    return false;
}

bool block_probe(Block *block, const Access *access) {
    Hazard hazard;
    if (races_probe(block->races, access, &hazard))
        return true;
    fail_race(block, true, access, &hazard);
    return false;
}
