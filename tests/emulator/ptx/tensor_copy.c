/* cp.async.bulk.tensor, which moves a box of a tensor to or from shared memory. The box lies there
 * densely, axis 0 first, and is then swizzled by its shared addresses. */
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/ptx/mbarrier.h"
#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/spaces.h"
#include "tests/emulator/ptx/tensor_map.h"

enum { BOX_ALIGNMENT = 128 };

typedef struct TensorCopy {
    Delivery delivery; /* first, so that landing finds the rest */
    TensorMap map;
    int32_t corner[TENSOR_MAX_RANK];
    uint32_t shared;
    /* Of a store, which reaches global memory only at a wait without .read, or the warp's end. */
    uint8_t *held;
    uint32_t group;
} TensorCopy;

/* The part of one of the box's rows that is in the tensor. */
typedef struct Span {
    uint8_t *data;
    uint32_t skipped, bytes;
} Span;

static uint32_t row_bytes(const TensorMap *map) {
    return map->box[0] * map->strides[0];
}

static Span locate_row(Warp *warp, const TensorCopy *copy, uint32_t row) {
    const TensorMap *map = &copy->map;
    int64_t start = copy->corner[0], first = MAX(start, 0);
    int64_t end = MIN(start + map->box[0], (int64_t)map->last[0] + 1);
    if (first >= end)
        return (Span){0};
    uint64_t address = map->address + first * map->strides[0];
    for (int axis = 1; axis < map->rank; axis++) {
        int64_t index = copy->corner[axis] + (int64_t)(row % map->box[axis]) * map->steps[axis];
        if (index < 0 || index > map->last[axis])
            return (Span){0};
        address += index * map->strides[axis];
        row /= map->box[axis];
    }
    uint32_t bytes = (end - first) * map->strides[0];
    uint8_t *data = memory_locate(warp->block->grid->memory, address, bytes);
    if (data)
        return (Span){data, (first - start) * map->strides[0], bytes};
    block_fail(warp->block, FAULT_STRAY, copy->delivery.operation->line,
               "stray access: the tensor map covers %u bytes at global address %#llx, which are "
               "in no allocation",
               bytes, (unsigned long long)address);
    return (Span){0};
}

static void round_row(uint8_t *row, uint32_t bytes) {
    for (uint32_t at = 0, word; at < bytes; at += sizeof word) {
        memcpy(&word, row + at, sizeof word);
        word = tf32_round(word, false);
        memcpy(row + at, &word, sizeof word);
    }
}

static void land_load(Warp *warp, const Delivery *delivery) {
    const TensorCopy *copy = (const TensorCopy *)delivery;
    const TensorMap *map = &copy->map;
    uint32_t width = row_bytes(map), size = map->strides[0];
    uint8_t row[256 * sizeof(uint64_t)];
    for (uint32_t done = 0; done < delivery->bytes; done += width) {
        Span span = locate_row(warp, copy, done / width);
        for (uint32_t at = 0; span.bytes < width && at < width; at += size)
            memcpy(row + at, &map->fill, size);
        if (span.data)
            memcpy(row + span.skipped, span.data, span.bytes);
        if (map->rounds_to_tf32)
            round_row(row, width);
        for (uint32_t at = 0; at < width; at += CHUNK_BYTES) {
            uint32_t address = swizzle(copy->shared + done + at, map->span, 0);
            memcpy(warp->block->shared + (address - SHARED_BASE), row + at, CHUNK_BYTES);
        }
    }
}

static void land_store(Warp *warp, const TensorCopy *copy) {
    uint32_t width = row_bytes(&copy->map);
    for (uint32_t done = 0; done < copy->delivery.bytes; done += width) {
        Span span = locate_row(warp, copy, done / width);
        if (span.data)
            memcpy(span.data, copy->held + done + span.skipped, span.bytes);
    }
}

static bool read_map(Warp *warp, const Instruction *instruction, int operand, int lane,
                     TensorMap *ret_map) {
    Space space = has(instruction->op, M(tensormap)) ? space_of(instruction->op) : SPACE_GENERIC;
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, operand, space, ACTION_READ, TENSOR_MAP_BYTES);
    transfer.alignment = TENSOR_MAP_ALIGNMENT;
    const uint8_t *data = transfer_locate(&transfer, lane, NULL);
    if (!data)
        return false;
    memcpy(ret_map, data, sizeof *ret_map);
    bool is_local = transfer.addresses[lane] - transfer.access.address == space_window(SPACE_LOCAL);
    return (ret_map->magic == TENSOR_MAP_MAGIC && !transfer.shared_lanes && !is_local) ||
           block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                      "the operand is not a tensor map in parameter, constant or global memory");
}

static bool check_copy(Warp *warp, const Instruction *instruction, const TensorCopy *copy) {
    const TensorMap *map = &copy->map;
    Block *block = warp->block;
    int line = instruction->line;
    if (map->rank != instruction->op->rank)
        return block_fail(block, FAULT_ILLEGAL, line, "the tensor map has %d axes", map->rank);
    if (copy->shared % BOX_ALIGNMENT)
        return block_fail(block, FAULT_MISALIGNED, line,
                          "misaligned access: a box at shared address %#x", copy->shared);
    if (copy->corner[0] * map->strides[0] % CHUNK_BYTES)
        return block_fail(block, FAULT_MISALIGNED, line,
                          "misaligned access: a box starts at element %d of its rows, which is not "
                          "a multiple of 16 bytes",
                          copy->corner[0]);
    if (map->span > CHUNK_BYTES && row_bytes(map) != map->span)
        return block_fail(block, FAULT_ILLEGAL, line,
                          "the manual gives no layout for rows of %u bytes in a swizzle of %d",
                          row_bytes(map), map->span);
    for (int axis = 0; axis < map->rank; axis++)
        if (copy->corner[axis] < 0 && has(instruction->op, M(bulk_group)))
            return block_fail(block, FAULT_ILLEGAL, line, "a tensor store cannot start at %d",
                              copy->corner[axis]);
    return true;
}

/* A load's operands are the box, the map and the corner. A store has the box last. */
static TensorCopy *begin_copy(Warp *warp, const Instruction *instruction, int lane,
                              OperationKind kind) {
    bool loads = kind == OPERATION_LOAD;
    int rank = instruction->op->rank, box = loads ? 0 : 1 + rank;
    TensorCopy *copy = arena_new(&warp->async->arena, TensorCopy);
    copy->shared = row_of(warp, instruction, box)[lane] + instruction->operands[box].offset;
    for (int axis = 0; axis < rank; axis++)
        copy->corner[axis] = row_of(warp, instruction, loads + 1 + axis)[lane];
    if (!read_map(warp, instruction, loads, lane, &copy->map) ||
        !check_copy(warp, instruction, copy))
        return NULL;

    /* One that is too large is stray long before its end. */
    uint64_t bytes = copy->map.strides[0];
    for (int axis = 0; axis < rank; axis++)
        bytes = MIN(bytes * copy->map.box[axis], warp->block->grid->shared_bytes + CHUNK_BYTES);
    copy->delivery = (Delivery){async_begin(warp, kind, lane, instruction->line), bytes, land_load};
    copy->held = loads ? NULL : arena_alloc(&warp->async->arena, bytes);
    for (uint32_t at = 0; at < bytes; at += CHUNK_BYTES) {
        const uint8_t *data = async_claim(warp, copy->delivery.operation,
                                          swizzle(copy->shared + at, copy->map.span, 0));
        if (!data)
            return NULL;
        if (copy->held)
            memcpy(copy->held + at, data, CHUNK_BYTES);
    }
    return copy;
}

static void load(Warp *warp, const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask) {
        TensorCopy *copy = begin_copy(warp, instruction, lane, OPERATION_LOAD);
        if (!copy)
            return;
        mbarrier_expect(warp, instruction, 2 + instruction->op->rank, &copy->delivery);
    }
}

static void store(Warp *warp, const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask) {
        TensorCopy *copy = begin_copy(warp, instruction, lane, OPERATION_STORE);
        if (!copy)
            return;
        copy->group = warp->bulk_groups[lane];
        vec_push(&warp->arena, &warp->stores, copy);
    }
}

static void commit(Warp *warp, UNUSED const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask)
        warp->bulk_groups[lane]++;
}

static void await(Warp *warp, const Instruction *instruction, uint32_t mask) {
    uint32_t newest = row_of(warp, instruction, 0)[0];
    int kept = 0;
    vec_each (entry, &warp->stores) {
        TensorCopy *copy = *entry;
        Operation *operation = copy->delivery.operation;
        bool covered = mask >> operation->lane & 1 &&
                       warp->bulk_groups[operation->lane] - copy->group > newest;
        if (covered && !operation->sightings)
            async_sight(warp, operation);
        if (covered && !has(instruction->op, M(read)))
            land_store(warp, copy);
        else
            warp->stores.items[kept++] = copy;
    }
    warp->stores.count = kept;
}

void tensor_stores_land(Warp *warp) {
    vec_each (copy, &warp->stores)
        land_store(warp, *copy);
    warp->stores.count = 0;
}

static void prefetch(Warp *warp, const Instruction *instruction, uint32_t mask) {
    TensorMap map;
    read_map(warp, instruction, 0, __builtin_ctz(mask), &map);
}

/* A load into .shared::cta came later than one into .shared::cluster. A store is from the first. */
static bool prepare_copy(Opcode *op) {
    bool to_cluster = strstr(op->text, "shared::cluster");
    if (has(op, M(complete_tx)) && !to_cluster)
        op->version = 86;
    return has(op, M(complete_tx)) || !to_cluster;
}

// clang-format off
#define BULK(name, required, optional, operands, function, ...)                                    \
    {"cp.async.bulk." name, required, optional, 0, operands, .execute = (function), .sm = 90,      \
     .version = 80, .asynchronous = true, __VA_ARGS__}
#define TENSOR(completion, operands, function)                                                     \
    BULK("tensor", M(rank) | M(shared) | M(global) | M(completion), M(tile) | M(hint), operands,   \
         function, .prepare = prepare_copy)
// clang-format on

const Form tensor_forms[] = {
    TENSOR(complete_tx, "mtm?s", load),
    TENSOR(bulk_group, "tm?s", store),
    BULK("commit_group", 0, 0, "", commit),
    BULK("wait_group", 0, M(read), "s", await),
    {"prefetch", M(tensormap), M(param) | M(const), 0, "m", .execute = prefetch, .sm = 90,
     .version = 80},
    {0},
};
