/* layout.h: which thread holds which element of a tile, and in which register.
 *
 * Each extent is padded to a power of two, so an element has a *flat index* whose bits are those of
 * its coordinates, the last axis lowest. A slot is a (register, lane, warp) triple, and a layout
 * has one column for each of its bits. To find a slot's element, XOR the columns that its set bits
 * pick.
 *
 * The 16 x 8 sums of `mma.sync` have row bits 8, 16, 32, 64 and column bits 1, 2, 4. Their register
 * columns are {1, 64} and their lane columns {2, 4, 8, 16, 32}. So register 3 of lane 5 holds
 * element 1 ^ 64 ^ 2 ^ 8 = 75, which is (9, 3).
 *
 * Here a column is one bit, or 0 when threads that differ in that bit hold the same data. No
 * register column is 0. What the padding holds is arbitrary. */
#pragma once
#include "compiler/ir/ir.h"

enum { TILE_MAX_BITS = 32, WIDEST_ACCESS_BYTES = 16 };

typedef enum Level { LEVEL_REGISTER, LEVEL_LANE, LEVEL_WARP, LEVEL_COUNT } Level;

typedef struct Layout {
    int n_bits[LEVEL_COUNT];
    uint32_t columns[LEVEL_COUNT][TILE_MAX_BITS];
    /* The elements are in a matrix unit's own order, which we do not know. The columns say only
     * which warp has each of the unit's blocks, and how many registers that takes. */
    bool opaque;
} Layout;

/* The threads of a block that take part: a power of two. */
typedef struct Crew {
    int lane_bits, warp_bits;
    int warp_rows; /* how many warps are to share the rows of a dot; 0 leaves that open */
} Crew;

static inline int crew_threads(Crew crew) {
    return 1 << (crew.lane_bits + crew.warp_bits);
}

/* The least b with 2^b >= count. */
int bits_for(int64_t count);
/* Where an axis lies in the flat index. */
int axis_shift(const IrType *type, int axis);
uint32_t axis_mask(const IrType *type, int axis);
int tile_bits(const IrType *type);

/* The layout for global memory: each thread has up to 2^vector_bits neighbours, and a warp's lanes
 * follow on. Warps go down the outer axes first, which keeps a row's reduction within one. */
Layout layout_blocked(const IrType *type, int vector_bits, Crew crew);
/* The same for a matrix that goes on to shared memory transposed. Each thread has a patch of
 * several rows, so that it can both load and store vectors. */
Layout layout_for_turning(const IrType *type, int loaded_bytes, int stored_bytes, Crew crew);

void layout_add(Layout *layout, Level level, uint32_t column);
/* The same slots, in a tile of another type. Axis a becomes axes[a], or is dropped if that is -1.
 */
Layout layout_move_axes(const Layout *layout, const IrType *from, const IrType *to,
                        const int *axes);
/* The layout of a view's operand that gives the view this layout, with no data moved. */
Layout layout_through_view(const Layout *layout, const IrOp *view);
/* Without the given bits of the flat index. */
Layout layout_without(const Layout *layout, uint32_t bits);

static inline int layout_registers(const Layout *layout) {
    return 1 << layout->n_bits[LEVEL_REGISTER];
}

/* The bits of the flat index that a level covers. */
uint32_t layout_bits(const Layout *layout, Level level);
/* A register's part of the flat index, and back. Other bits of `flat` are ignored. */
uint32_t layout_flat(const Layout *layout, int reg);
int layout_register(const Layout *layout, uint32_t flat);
/* Whether each thread holds the same elements in both. */
bool layout_same_threads(const Layout *a, const Layout *b);
/* The bits of a thread's number that do not change what it holds. */
uint32_t layout_copy_bits(const Layout *layout);

/* Each subset of a mask in turn, from 0, which also ends the series. */
static inline uint32_t layout_next_subset(uint32_t subset, uint32_t mask) {
    return (subset - mask) & mask;
}

/* A map from bits to numbers: an input gives the XOR, or the sum, of the images of its set bits. */
typedef struct BitMap {
    uint32_t images[TILE_MAX_BITS];
    bool adds;
} BitMap;

uint32_t bitmap_apply(const BitMap *map, uint32_t input);
/* From a thread's number to its part of the flat index; then through `after`, if that is given. */
BitMap layout_thread_map(const Layout *layout, const BitMap *after);
