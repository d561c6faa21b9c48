/* gen.h: the state of the GPU back end while it writes one kernel, and what threads know of
 * themselves. The code that it writes is that of one thread. */
#pragma once
#include "compiler/gpu/hazards.h"
#include "compiler/gpu/staging.h"
#include "compiler/llvm/scalars.h"
#include "compiler/target/schedule.h"

/* One thread's share of a tile. A scalar is a tile that every thread holds whole. */
typedef struct Tile {
    Layout layout;
    ElemType elem;
    LLVMValueRef *regs;
} Tile;

/* The registers of a tile in whose flat index the `bits` are as in `which`; with no bits, all. */
typedef struct Piece {
    uint32_t bits, which;
} Piece;

static inline bool piece_has(Piece piece, const Layout *layout, int reg) {
    return (layout_flat(layout, reg) & piece.bits) == piece.which;
}

typedef struct Region {
    int64_t start, bytes;
    const IrOp *until; /* free once this op is written; NULL for never */
} Region;

typedef struct Resident Resident; /* see resident.h */
typedef struct Waiting Waiting;   /* see pieces.h */

/* See walk.h. */
typedef struct Walk {
    int band;    /* values of x in one; 0 or 1 for none */
    int cluster; /* blocks along x in one; likewise */
    bool persists;
} Walk;

/* Where a vendor's own code joins in, as each of the kernel's ops is written. */
typedef struct Takeover {
    bool (*before)(Gpu *g, const IrOp *op); /* true if it has written the op itself */
    void (*after)(Gpu *g, const IrOp *op);
    /* At the end of a `for` that has made a trip. The carried tiles' registers are variables. */
    void (*after_last_trip)(Gpu *g, const IrOp *loop, const Tile *carried);
} Takeover;

struct Gpu {
    Emitter *e;
    Arena *arena;
    const IrKernel *kernel;
    const Vendor *vendor;
    Crew crew;
    int stages;
    Walk walk;
    Assignment assignment;
    Staging staging;
    const Takeover *takeover; /* may be NULL */

    const IrOp *op; /* being written */
    Scalars scalars;
    LLVMValueRef **regs;       /* by value, in its assigned layout */
    LLVMValueRef **prefetched; /* by value: variables that hold the next trip's load */
    Resident *residents;       /* by value */
    VEC(Waiting) waiting;
    LLVMValueRef thread; /* i32 */
    Hazards hazards;

    LLVMValueRef shared;  /* the address of the block's shared memory */
    VEC(Region) regions;  /* in use */
    int64_t shared_bytes; /* the most that has been */
    int shared_alignment;
};

static inline const Layout *gpu_layout(const Gpu *g, const IrValue *value) {
    return g->assignment.layouts[value->id];
}

Tile tile_new(Gpu *g, const Layout *layout, ElemType elem);
/* The registers of `layout`, taken from those whose flat index also has the bits `fixed`. */
Tile tile_part(Gpu *g, const Tile *whole, const Layout *layout, uint32_t fixed);

/* Applies a map to an i32. */
LLVMValueRef gpu_map(Gpu *g, const BitMap *map, LLVMValueRef input);
/* As an i32, the coordinate that lies under `mask` in the flat index of a register's element. */
LLVMValueRef gpu_coordinate(Gpu *g, const Layout *layout, int reg, uint32_t mask);
/* Whether that coordinate is below `extent`. */
LLVMValueRef gpu_within(Gpu *g, const Layout *layout, int reg, uint32_t mask, int64_t extent);
/* Whether a register holds a real element, and not padding. */
LLVMValueRef gpu_is_real(Gpu *g, const Layout *layout, int reg, const IrType *type);
/* True in one of the threads that hold each element. */
LLVMValueRef gpu_is_owner(Gpu *g, const Layout *layout);
LLVMValueRef gpu_is_first_lane(Gpu *g);

void gpu_barrier(Gpu *g);
/* One that need not order accesses to tensors, nor wait for loads that are under way. */
void gpu_shared_barrier(Gpu *g);
/* Call before an access, outside any branch that only some threads take. */
void gpu_access(Gpu *g, Access access);
void gpu_access_tensor(Gpu *g, int tensor, bool writes);

/* Neighbouring registers as one value in memory, a scalar or a vector, and back. */
LLVMValueRef gpu_pack(Gpu *g, const LLVMValueRef *regs, int count, ElemType elem);
void gpu_unpack(Gpu *g, LLVMValueRef packed, int count, ElemType elem, LLVMValueRef *ret_regs);
