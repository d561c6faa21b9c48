/* tiling.h: how a block's threads share one dot.
 *
 * Each bit of M and N belongs to the instruction's fragment, to the warps, or to the *repeats*: the
 * fragments that each warp holds side by side in registers. Plain FMA fits the same scheme, as an
 * instruction whose lanes each hold one sum. */
#pragma once
#include "compiler/gpu/vendor.h"

struct Tiling {
    const MatrixUnit *unit; /* NULL for FMA */
    ElemType elems[2];      /* of the factors, as they are multiplied */
    int step_bits;          /* of K, for one instruction */
    /* The registers of each side are its fragment's and then its repeats; for the sums, N's repeats
     * come before M's. The factors' layouts cover one step of K. */
    Layout layouts[SIDE_COUNT];
    int fragment_bits[SIDE_COUNT];
};

/* The matrix unit for a dot, if @tensorcore asks for one, with the factors' types that it wants.
 * Otherwise NULL, and if one was asked for, `*ret_why_not` says why there is none. */
const MatrixUnit *tiling_choose_unit(const IrKernel *kernel, const Target *target,
                                     const Vendor *vendor, Crew crew, const IrOp *dot,
                                     int stored_bytes, ElemType ret_elems[2],
                                     const char **ret_why_not);

/* With `whole_rows`, warps share only M. The sums can then be the left factor of another dot as
 * they are, and a reduction along their rows stays within a warp. */
Tiling tiling_of(const IrOp *dot, const MatrixUnit *unit, const ElemType elems[2], Crew crew,
                 bool whole_rows);
/* The left factor's layout for all of K: the steps follow the repeats. */
Layout tiling_whole_left(const Tiling *tiling, const IrType *left);
/* A factor, less any transposition and axes of extent 1. */
const IrValue *tiling_root(const IrValue *factor, bool *ret_transposed);
