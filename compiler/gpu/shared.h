/* shared.h: tiles in shared memory. Memory is handed out first-fit and taken back as soon as its
 * last reader is written, so tiles that are not live together share it. */
#pragma once
#include "compiler/gpu/gen.h"

struct SharedTile {
    Placement placement;
    ElemType elem;
    int64_t start, bytes; /* all of its region, with every buffer of a ring */
    LLVMValueRef base;    /* of the buffer in use */
};

static inline bool shared_is_row_major(const SharedTile *matrix) {
    return matrix->placement.offsets.images[0] == 1;
}

/* Bytes from one buffer to the next. */
int64_t shared_buffer_bytes(const Placement *placement, ElemType elem);
/* The memory stays taken until the op `until` has been written, or with none, for good. */
SharedTile shared_take(Gpu *g, const Placement *placement, ElemType elem, int buffers,
                       const IrOp *until);
/* Frees what was taken until this op. */
void shared_release(Gpu *g, const IrOp *op);
/* Frees a tile sooner. */
void shared_give_back(Gpu *g, const SharedTile *tile);
Access shared_footprint(const SharedTile *tile, bool writes);
/* Reports an access, so that it gets a barrier if it needs one. */
void shared_access(Gpu *g, const SharedTile *tile, bool writes);

/* The part of an element's offset that is known only at run time. */
typedef struct Cursor {
    LLVMValueRef offset; /* i32 */
    uint32_t bits;       /* that it may have set */
} Cursor;

/* At each thread's first element. */
Cursor shared_cursor(Gpu *g, const SharedTile *tile, const Layout *layout);
/* Further on by the i32 flat index `flat`, which has only bits of `mask`. */
Cursor shared_advance(Gpu *g, const SharedTile *tile, Cursor cursor, LLVMValueRef flat,
                      uint32_t mask);
/* Further on by a constant flat index. */
LLVMValueRef shared_address(Gpu *g, const SharedTile *tile, Cursor cursor, uint32_t flat);

/* These two make the widest accesses that they can, and do not report them. */
void shared_write(Gpu *g, const SharedTile *tile, const Tile *from);
Tile shared_read(Gpu *g, const SharedTile *tile, const Layout *layout, Cursor cursor,
                 uint32_t first);
