/* slabs.h: matrices in shared memory as wgmma reads them and TMA writes them.
 *
 * A matrix is cut along its rows into *slabs*, 32, 64 or 128 bytes wide, which lie one after the
 * other. Within a slab, the bits of an address from 7 up are XORed into those from 4 up, as many as
 * pick a 16-byte piece of a row. That repeats every eight rows. */
#pragma once
#include "compiler/gpu/banks.h"

enum {
    NARROWEST_SLAB_BYTES = 32,
    WIDEST_SLAB_BYTES = 128,
    SLAB_PERIOD_ROWS = 8,
    SLAB_ALIGNMENT = SLAB_PERIOD_ROWS * WIDEST_SLAB_BYTES,
};

/* Slabs of at most 2^width_bits elements. The placement's `row_stride` is their width. */
Placement slabs_place(int row_bits, int column_bits, int width_bits, int elem_bytes);
