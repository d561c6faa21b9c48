/* maps.h: which windows TMA can move, the tensor maps that it needs for them, and its copies. */
#pragma once
#include "compiler/gpu/nvidia/hopper/state.h"

enum { TALLEST_BOX_BITS = 8 };

/* A tile as a matrix: its last axis, and the only other one whose extent is not 1. */
typedef struct Sheet {
    int row_axis, row_bits, column_bits;
} Sheet;

/* NULL if TMA can move a load's or a store's window, on the shape being tuned if there is one.
 * Otherwise why not. */
const char *maps_refusal(const Hopper *h, const IrOp *op, Sheet *ret_sheet);
/* The part of that which is about the shape. */
const char *maps_broken_rule(const Hopper *h, const IrOp *op);
/* The number of the map for boxes of this size. What it asks of the shape joins `h->fit`. */
int maps_add(Hopper *h, const IrOp *op, const Sheet *sheet, int box_rows, int box_columns);
/* Adds the bounds on extents that every launch must keep. */
void maps_assume(const Hopper *h, LaunchPlan *plan);

/* The i32 coordinates of a window's element with this i32 flat index, the last axis first. */
void maps_locate(Hopper *h, const IrOp *op, LLVMValueRef flat, LLVMValueRef *ret_coordinates);
/* Each starts the copy of one box. A load counts its bytes on a barrier. */
void maps_load(Hopper *h, int map, const LLVMValueRef *coordinates, LLVMValueRef to,
               LLVMValueRef barrier);
void maps_store(Hopper *h, int map, const LLVMValueRef *coordinates, LLVMValueRef from);
