#include "compiler/gpu/tiling.h"

#include <string.h>
#include <sys/param.h>

#include "compiler/gpu/factors.h"
#include "compiler/ir/axes.h"

enum { FMA_STEP_BITS = 2, FMA_VECTOR_BITS = 2, FMA_LANE_BITS_ALONG_N = 3 };

/* The bits of M and of N that nothing has yet. */
typedef struct FreeBits {
    uint32_t m, n;
} FreeBits;

static int depth_bits(const IrOp *dot) {
    return bits_for(ir_operand(dot, 0)->type.extents[1]);
}

static bool fits(const MatrixUnit *unit, const UnitRequest *dot) {
    return unit->m_bits <= dot->m_bits && unit->n_bits <= dot->n_bits &&
           unit->k_bits <= dot->k_bits;
}

const MatrixUnit *tiling_choose_unit(const IrKernel *kernel, const Target *target,
                                     const Vendor *vendor, Crew crew, const IrOp *dot,
                                     int stored_bytes, ElemType ret_elems[2],
                                     const char **ret_why_not) {
    const IrType *sums = &ir_result(dot)->type;
    UnitRequest request = {.arena = kernel->arena,
                           .target = target,
                           .wanted = kernel->hints.tensorcore,
                           .m_bits = bits_for(sums->extents[0]),
                           .n_bits = bits_for(sums->extents[1]),
                           .k_bits = depth_bits(dot),
                           .warp_bits = crew.warp_bits,
                           .stored_bytes = stored_bytes};
    for (Side side = 0; side < 2; side++) {
        ElemType elem = ir_operand(dot, side)->type.elem;
        ret_elems[side] = elem == ELEM_BOOL ? sums->elem : elem;
    }
    *ret_why_not = NULL;
    if (kernel->hints.tensorcore == MATRIX_OFF)
        return NULL;

    const MatrixUnit *too_large = NULL;
    FactorTypes allowed = factors_allowed(&kernel->hints, dot);
    for (int i = 0; i < allowed.count; i++) {
        memcpy(request.elems, allowed.pairs[i], sizeof request.elems);
        const MatrixUnit *unit = vendor->matrix_unit(&request);
        if (unit && fits(unit, &request)) {
            memcpy(ret_elems, request.elems, sizeof request.elems);
            return unit;
        }
        too_large = unit ?: too_large;
    }
    *ret_why_not =
        too_large ? arena_format(kernel->arena, "its tiles are smaller than the %d x %d x %d of %s",
                                 1 << too_large->m_bits, 1 << too_large->n_bits,
                                 1 << too_large->k_bits, too_large->name)
                  : arena_format(kernel->arena, "%s has no matrix instruction for %s and %s",
                                 target->name, elem_name(ret_elems[0]), elem_name(ret_elems[1]));
    return NULL;
}

/* The bit's place in the flat index of one side; 0 if that side lacks its coordinate. */
static uint32_t column_of(const IrOp *dot, Side side, DotBit bit) {
    static const int axes[SIDE_COUNT][2] = {{DOT_M, DOT_K}, {DOT_K, DOT_N}, {DOT_M, DOT_N}};
    for (int axis = 0; axis < 2; axis++)
        if (axes[side][axis] == (bit & DOT_AXIS))
            return 1u << (axis_shift(&ir_operand(dot, side)->type, axis) + (bit & ~DOT_AXIS));
    return 0;
}

static void add_to_all(Tiling *tiling, const IrOp *dot, Level level, DotBit bit) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        layout_add(&tiling->layouts[side], level, column_of(dot, side, bit));
}

/* Takes the lowest free bit of one coordinate, or failing that of the other. */
static DotBit take(FreeBits *free, bool prefer_m) {
    bool from_m = prefer_m ? free->m != 0 : free->n == 0;
    uint32_t *bits = from_m ? &free->m : &free->n;
    if (!*bits)
        return 0;
    int bit = __builtin_ctz(*bits);
    *bits &= *bits - 1;
    return (from_m ? DOT_M : DOT_N) | bit;
}

static void lay_out_unit(Tiling *tiling, const IrOp *dot, Crew crew, FreeBits *free) {
    const MatrixUnit *unit = tiling->unit;
    tiling->step_bits = unit->k_bits;
    free->m &= -(1u << unit->m_bits);
    free->n &= -(1u << unit->n_bits);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const Fragment *fragment = &unit->fragments[side];
        for (const DotBit *bit = fragment->registers; *bit; bit++)
            layout_add(&tiling->layouts[side], LEVEL_REGISTER, column_of(dot, side, *bit));
        for (int i = 0; i < crew.lane_bits; i++)
            layout_add(&tiling->layouts[side], LEVEL_LANE,
                       column_of(dot, side, fragment->lanes[i]));
    }
}

/* Eight lanes along N with four sums each cover a line of shared memory and of the output. Gives
 * the bits of N that it keeps for those neighbouring sums. */
static uint32_t lay_out_fma(Tiling *tiling, const IrOp *dot, Crew crew, FreeBits *free) {
    tiling->step_bits = MIN(depth_bits(dot), FMA_STEP_BITS);
    for (int bit = 0; bit < tiling->step_bits; bit++)
        add_to_all(tiling, dot, LEVEL_REGISTER, DOT_K | bit);
    int register_bits = tile_bits(&ir_result(dot)->type) - crew.lane_bits - crew.warp_bits;
    int vector_bits =
        MIN(MAX(register_bits, 0), FMA_VECTOR_BITS - (elem_bytes(ir_result(dot)->type.elem) == 8));
    uint32_t vector = free->n & ((1u << vector_bits) - 1);
    free->n &= ~vector;
    for (int i = 0; i < crew.lane_bits; i++)
        add_to_all(tiling, dot, LEVEL_LANE, take(free, i >= FMA_LANE_BITS_ALONG_N));
    return vector;
}

/* The bit that warps differ in by bit `i` of their number. A square part of the sums needs the
 * fewest factors read for its products. But a group reads all of its columns with each instruction,
 * so it wants as many as it can have, side by side. */
static DotBit take_for_warps(FreeBits *free, uint32_t vector, const MatrixUnit *unit, Crew crew,
                             int i, bool whole_rows) {
    int m = __builtin_popcount(free->m) + (unit ? unit->m_bits : 0);
    int n = __builtin_popcount(free->n | vector) + (unit ? unit->n_bits : 0);
    bool in_groups = unit && unit->group_bits > 0;
    bool wants_m = crew.warp_rows ? 1 << i < crew.warp_rows : in_groups || m > n;
    if (whole_rows && !free->m)
        return 0;
    wants_m |= whole_rows || (in_groups && i < unit->group_bits);
    if (!in_groups || (wants_m && free->m) || !free->n)
        return take(free, wants_m);
    int highest = 31 - __builtin_clz(free->n);
    free->n &= ~(1u << highest);
    return DOT_N | highest;
}

Tiling tiling_of(const IrOp *dot, const MatrixUnit *unit, const ElemType elems[2], Crew crew,
                 bool whole_rows) {
    const IrType *sums = &ir_result(dot)->type;
    Tiling tiling = {.unit = unit, .elems = {elems[0], elems[1]}};
    FreeBits free = {(1u << bits_for(sums->extents[0])) - 1,
                     (1u << bits_for(sums->extents[1])) - 1};
    uint32_t vector = 0;
    if (unit)
        lay_out_unit(&tiling, dot, crew, &free);
    else
        vector = lay_out_fma(&tiling, dot, crew, &free);
    for (Side side = 0; side < SIDE_COUNT; side++)
        tiling.fragment_bits[side] = tiling.layouts[side].n_bits[LEVEL_REGISTER];

    for (int i = 0; i < crew.warp_bits; i++)
        add_to_all(&tiling, dot, LEVEL_WARP,
                   take_for_warps(&free, vector, unit, crew, i, whole_rows));
    free.n |= vector;
    while (free.m || free.n)
        add_to_all(&tiling, dot, LEVEL_REGISTER, take(&free, false));
    return tiling;
}

Layout tiling_whole_left(const Tiling *tiling, const IrType *left) {
    Layout layout = tiling->layouts[SIDE_LEFT];
    for (int bit = tiling->step_bits; bit < bits_for(left->extents[1]); bit++)
        layout_add(&layout, LEVEL_REGISTER, 1u << bit);
    return layout;
}

const IrValue *tiling_root(const IrValue *factor, bool *ret_transposed) {
    *ret_transposed = false;
    while (factor->op && axes_is_view(factor->op) && !factor->pinned_as) {
        if (factor->op->code == OP_PERMUTE && factor->type.rank == 2)
            *ret_transposed ^= true;
        else if (factor->op->code != OP_RESHAPE)
            break;
        factor = ir_operand(factor->op, 0);
    }
    return factor;
}
