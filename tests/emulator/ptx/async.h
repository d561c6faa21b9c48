/* async.h: shared memory as Hopper's asynchronous units see it. Tensor copies and wgmma work apart
 * from every thread, through what the PTX manual calls the async proxy.
 *
 * Each such Operation owns the 16-byte chunks that it reads or writes from the time it is issued.
 * A warp that waits for it sights its end, and whoever comes next to those chunks must follow one
 * of the sightings, through barriers of any kind. An ordinary write reaches these units only if a
 * fence.proxy.async lies on the way from the writer to the reader. */
#pragma once
#include "tests/emulator/ptx/warp.h"

enum { CHUNK_BYTES = 16, GROUP_WARPS = 4 };

typedef enum OperationKind { OPERATION_PRODUCT, OPERATION_STORE, OPERATION_LOAD } OperationKind;

typedef struct Operation {
    OperationKind kind;
    int warp, lane, line;
    struct Sighting *sightings;
    struct Operation *older;
} Operation;

/* What the warps of a block share. */
typedef struct Async {
    Arena arena; /* emptied for each block */
    Operation *newest;
    struct Mbarrier *mbarriers;
    int spare_registers; /* that setmaxnreg has given up, for each lane */
    int n_chunks;
    struct Chunk *chunks;
    struct Mark *marks; /* for each warp and chunk */
} Async;

Async *async_new(const Block *block);
void async_free(Async *async);
void async_reset(Async *async);

/* It lasts as long as the block. */
Operation *async_begin(Warp *warp, OperationKind kind, int lane, int line);
/* Notes that the warp has waited for the operation. */
void async_sight(Warp *warp, Operation *operation);

/* Gives a chunk to an operation that the warp is issuing. NULL after failing the launch. */
uint8_t *async_claim(Warp *warp, Operation *operation, uint32_t address);
/* Checks a thread's own access to shared memory, which is in bounds, against the operations. */
bool async_admit(Warp *warp, const Access *access);
/* Fails the launch if a block that has ended has left an operation behind. */
void async_finish(Warp *warp);

/* Swizzling exchanges the chunks within each `span` bytes, by the address's bits from 7 up. */
static inline uint32_t swizzle(uint32_t address, uint32_t span, uint32_t first_row) {
    return address ^ (((address >> 7) - first_row) * CHUNK_BYTES & (span - 1));
}
