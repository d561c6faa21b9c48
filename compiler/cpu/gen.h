/* gen.h: the state of the CPU back end while it writes one kernel, and tiles in memory. */
#pragma once
#include "compiler/cpu/fusion.h"
#include "compiler/llvm/access.h"
#include "compiler/llvm/scalars.h"
#include "compiler/target/schedule.h"

enum { CACHE_LINE = 64 };

/* Elements in memory: a tensor, a tile, or a part of either. Strides count elements. */
typedef struct Memory {
    ElemType elem;
    int rank;
    LLVMValueRef base, strides[MAX_RANK];
} Memory;

/* `lanes` neighbouring elements along `axis`. A single element has one lane, and axis -1. */
typedef struct Point {
    LLVMValueRef index[MAX_RANK];
    int axis, lanes;
    LLVMValueRef valid; /* NULL, or how many of the lanes exist: an i64 of at least 1 */
} Point;

/* Part of a tile: `count` indices from `first` on each axis, and never more than `most`. */
typedef struct Region {
    LLVMValueRef first[MAX_RANK], count[MAX_RANK];
    int64_t most[MAX_RANK];
    int thin[MAX_RANK]; /* 0, or the few that the shape being tuned leaves */
} Region;

/* A piece of the thread's scratch memory. */
typedef struct Buffer {
    int64_t offset, bytes;
    int busy_until; /* a moment */
} Buffer;

/* Where a tile is. One that is fused, and is not a load, is nowhere. */
typedef struct Held {
    Memory memory;      /* if its base is set */
    Buffer *buffer;     /* if that memory is the tile's own */
    LLVMValueRef lanes; /* a product's sums at the point that its epilogue is at */
    int opening;        /* the last window_open() that came by */
} Held;

typedef struct Gen {
    Emitter *e;
    Arena *arena;
    const IrKernel *kernel;
    CpuSchedule schedule;
    const Bindings *shape; /* being tuned, or NULL */
    Fusion fusion;
    int moment; /* of the op being written */

    Scalars scalars;
    Held *held;            /* by value */
    struct Recent *recent; /* by value; see element.c */
    int evaluation, opening;

    LLVMValueRef part, parts;       /* of the block: see grid.h */
    Memory *tensors;                /* by parameter */
    LLVMValueRef barrier;           /* the address of the grid barrier's state */
    LLVMValueRef scratch;           /* this thread's */
    LLVMValueRef nowhere;           /* an address for single accesses that must have no effect */
    LLVMBasicBlockRef thread_start; /* runs once on each thread, and is left open */

    int inner_axis;         /* of the grid: the one that changes from a block to the next */
    LLVMValueRef block_run; /* the same for the blocks that differ only along that axis */
    struct Ahead *ahead;    /* see ahead.c */
    bool has_streamed;

    LLVMValueRef team_memory; /* what all threads share */
    VEC(Buffer) team_cleared;
    int64_t team_bytes;

    VEC(Buffer *) buffers;
    int64_t scratch_bytes;
} Gen;

/* Lanes of that type in one of the target's registers. */
int gen_register_lanes(const Gen *g, ElemType elem);

/* A buffer that nothing else uses from now until the moment `until`. */
Buffer *buffer_take(Gen *g, int64_t bytes, int until);
Buffer *buffer_for_tile(Gen *g, const IrType *type, int until);
/* A buffer whose contents last from one block of a thread to the next. */
Buffer *buffer_permanent(Gen *g, int64_t bytes);
LLVMValueRef buffer_address(Gen *g, const Buffer *buffer);
/* The buffer, seen as a dense tile. */
Memory buffer_memory(Gen *g, const Buffer *buffer, const IrType *type);
/* Makes the buffer the home of a value, for as long as that is read. */
void gen_settle(Gen *g, const IrValue *value, Buffer *buffer);
/* Gives an offset into the team's memory. Each launch finds `cleared` bytes of zeros there. */
int64_t gen_team_memory(Gen *g, int64_t bytes, int64_t cleared);
/* The buffer for an op's result: its donor's, or a free one. */
Buffer *gen_result_buffer(Gen *g, const IrOp *op);

static inline LLVMValueRef gen_scalar(const Gen *g, const IrValue *value) {
    return g->scalars.values[value->id];
}

/* For i64 values that are not negative. */
LLVMValueRef gen_divide(Gen *g, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef gen_divide_up(Gen *g, LLVMValueRef a, LLVMValueRef b);

/* The element at index 0 on every axis. */
Point point_origin(Gen *g);
/* Which lanes exist, for a point that has `valid`. */
LLVMValueRef point_mask(Gen *g, const Point *at);
/* A whole tile. */
Region region_of(Gen *g, const IrType *type);

/* Consecutive elements at an address, which need not be aligned. */
static inline LLVMValueRef memory_load_at(Gen *g, LLVMValueRef address, ElemType elem, int lanes) {
    return access_load(g->e, address, elem, lanes, 1);
}

static inline void memory_store_at(Gen *g, LLVMValueRef address, ElemType elem,
                                   LLVMValueRef value) {
    access_store(g->e, address, elem, value, 1);
}

LLVMValueRef memory_address(Gen *g, const Memory *memory, const LLVMValueRef *index);
/* The same elements, numbered so that the first has that index. */
Memory memory_starting_at(Gen *g, const Memory *memory, const LLVMValueRef *index);
LLVMValueRef memory_stride_bytes(Gen *g, const Memory *memory, int axis);
bool memory_is_contiguous(const Memory *memory, int axis);
/* These touch only the lanes that exist. */
LLVMValueRef memory_load(Gen *g, const Memory *memory, const Point *at);
void memory_store(Gen *g, const Memory *memory, const Point *at, LLVMValueRef value);

typedef enum CacheLevel { CACHE_L2 = 2, CACHE_L1 = 3 } CacheLevel;

/* Never faults, whatever the address. */
void memory_prefetch(Gen *g, LLVMValueRef address, CacheLevel level);
