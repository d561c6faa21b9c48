/* routine.h: a kernel laid out for interpreting.
 * A block keeps all its values in one piece of memory, each at a fixed offset and stored as a
 * tensor would be. A scalar is a tile of one element. So a block that waits for another is only
 * that memory and the op that comes next. */
#pragma once
#include "compiler/interp/loops.h"

typedef struct Step {
    const IrOp *op;
    const struct Step *next; /* in the same region */
    int64_t elements;        /* of the larger of its first result and its first operand */
    ElementLoop *loop;       /* NULL if the op has none */
    int64_t workspace;       /* the offset of memory that is its own while it runs */
} Step;

typedef struct Routine {
    Step *steps;      /* by op id */
    int64_t *offsets; /* by value id. No result overlaps an operand of its op. */
    int64_t bytes;
} Routine;

Routine routine_lay_out(Arena *arena, const IrKernel *kernel);

static inline const Step *routine_entry(const Routine *routine, const IrBlock *block) {
    return &routine->steps[block->ops.items[0]->id];
}

static inline int64_t value_bytes(const IrValue *value) {
    return ir_elements(&value->type) * elem_bytes(value->type.elem);
}
