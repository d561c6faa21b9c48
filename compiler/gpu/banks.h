/* banks.h: where a tile's elements lie in shared memory, so that lanes do not collide.
 *
 * Shared memory serves one line of 128 or 256 bytes at a time, from any mix of rows, provided that
 * no two lanes want the same 4-byte bank of different rows. Lanes that walk down a column of a
 * row-major tile would all want the same bank. A *swizzle* XORs the row bits that those lanes
 * differ in into the offset's bank bits, which spreads them, and leaves each row a permutation of
 * itself. */
#pragma once
#include "compiler/gpu/layout.h"
#include "compiler/target/target.h"

enum { BANK_LINE_BYTES = 128 }; /* the shorter kind, to which every tile is aligned */

typedef struct Placement {
    BitMap offsets; /* from the flat index to elements */
    int64_t elements;
    int alignment;       /* in bytes, if it is more than a line */
    uint32_t row_stride; /* where rows are padded or cut; kept when transposed */
} Placement;

/* The flat index itself. */
Placement banks_plain(int bits);

/* For passing a tile from one layout to another, with the widest accesses that both allow. */
Placement banks_for_exchange(const Banks *banks, const Layout *writer, const Layout *reader,
                             int elem_bytes);

/* The lanes that are served together. Their offsets differ by XORs of these. */
typedef struct Phase {
    uint32_t offsets[6];
} Phase;

/* For the widest accesses that a layout can make to a placement with no swizzle. */
Phase banks_phase(const Banks *banks, const Placement *plain, const Layout *layout, int elem_bytes,
                  bool reads);
/* Swizzles whole 16-byte pieces, for the reader first and then for the writer. */
void banks_swizzle(const Banks *banks, Placement *plain, int elem_bytes, Phase reader,
                   Phase writer);
/* A row-major matrix with no swizzle, and with 16 bytes after each row if the rows would collide.
 */
Placement banks_padded(int row_bits, int column_bits, int elem_bytes);
/* The placement of a matrix, as that of its transpose. */
Placement banks_transposed(const Placement *placement, int row_bits, int column_bits);
