/* state.h: what the parts of the Hopper path know of the kernel that is being written.
 *
 * With TMA, a block has one more warp group than @launch names. One thread of it, the *producer*,
 * follows the kernel's loops and starts every load that TMA can do. The others, the *consumers*,
 * run the kernel as on any GPU, and wait where those loads stood. */
#pragma once
#include "compiler/gpu/shared.h"

enum { GROUP_WARP_BITS = 2, GROUP_THREADS = 128 };

/* A load that TMA copies into a stage. */
typedef struct FedLoad {
    const IrOp *op;
    Stage *stage;
    int map;
    SharedTile ring;
} FedLoad;

/* Loads of one block whose stages are free after the same op. They share a ring of slots. */
typedef struct Feed {
    VEC(FedLoad) loads;
    const IrOp *until;
    int slots;
    /* `until` is a dot that stays in flight into the next trip, which then frees its slot. */
    bool lags;

    LLVMValueRef barriers;    /* for each slot, one that says full and one that says empty */
    LLVMValueRef slot, phase; /* i32 variables, of either role */
    LLVMValueRef held;        /* if it lags, a variable: the slot of the dot in flight, or -1 */
} Feed;

/* A store that leaves through TMA. Each warp sends its own part, a box at a time. */
typedef struct Outlet {
    const IrOp *op;
    int map;
    uint32_t box_bits; /* of the tile's flat index */
    SharedTile buffers;
} Outlet;

typedef struct Hopper {
    Gpu g; /* first, so that the common code's calls lead back here */
    VEC(Feed) feeds;
    VEC(Outlet) outlets;
    TensorMaps maps;
    Conditions fit;      /* what the shape must meet for TMA, and is not known to */
    const char *refusal; /* NULL, or why some load is left to cp.async */
    bool *is_foreseen;   /* by op: the producer can run it */
    const Bindings *shape;
    /* The most that one dot on wgmma needs at once: for its sums, and with its left factor. */
    int sum_registers, dot_registers;

    LLVMValueRef *map_addresses;
    LLVMValueRef warp; /* its i32 number, which the assembler knows that all lanes share */
} Hopper;

static inline Hopper *hopper_of(Gpu *g) {
    return (Hopper *)g;
}
