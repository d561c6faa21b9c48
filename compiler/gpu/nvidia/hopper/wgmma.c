#include "compiler/gpu/nvidia/hopper/wgmma.h"

#include <sys/param.h>

#include "compiler/gpu/dot.h"
#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/gpu/nvidia/hopper/slabs.h"
#include "compiler/gpu/nvidia/matrix.h"

enum { LEFT_WORDS = 4, MOST_COLUMN_BITS = 8, DESCRIPTOR_UNIT_BITS = 4 };

/* How many of N's bits one instruction spans. */
static int column_bits(const Tiling *tiling) {
    return MIN(tiling->unit->n_bits + tiling->layouts[SIDE_RIGHT].n_bits[LEVEL_REGISTER],
               MOST_COLUMN_BITS);
}

/* Where M or N is the contiguous axis, an instruction starts at the edge of a slab. */
static Placement place(const Tiling *tiling, Side side, int row_bits, int width_bits,
                       bool k_is_contiguous) {
    int span = side == SIDE_LEFT ? tiling->unit->m_bits + GROUP_WARP_BITS : column_bits(tiling);
    return slabs_place(row_bits, width_bits, k_is_contiguous ? width_bits : span,
                       elem_bytes(tiling->elems[side]));
}

static bool k_is_contiguous(const Product *p, Side side) {
    return shared_is_row_major(&p->staged[side]) == (side == SIDE_LEFT);
}

/* PTX ISA, "Matrix Descriptor Format". The address is that of this warp group's first element. */
static LLVMValueRef describe(Gpu *g, const Product *p, Side side) {
    Emitter *e = g->e;
    const SharedTile *tile = &p->staged[side];
    int size = elem_bytes(tile->elem);
    uint64_t width = (uint64_t)tile->placement.row_stride * size;
    uint64_t slab = width << bits_for(ir_operand(p->op, 0)->type.extents[1]);
    uint64_t leading = k_is_contiguous(p, side) ? 1 : slab >> DESCRIPTOR_UNIT_BITS & 0x3fff;
    uint64_t stride = SLAB_PERIOD_ROWS * width >> DESCRIPTOR_UNIT_BITS;
    uint64_t swizzle = 1 + bits_for(WIDEST_SLAB_BYTES / (int64_t)width);

    const Layout *layout = &p->tiling->layouts[side];
    BitMap groups = {0};
    for (int i = GROUP_WARP_BITS; i < layout->n_bits[LEVEL_WARP]; i++)
        groups.images[i] = bitmap_apply(&tile->placement.offsets, layout->columns[LEVEL_WARP][i]);
    LLVMValueRef first = emit_offset(e, tile->base, gpu_map(g, &groups, hopper_of(g)->warp), size);
    LLVMValueRef address = LLVMBuildAnd(
        e->builder, LLVMBuildPtrToInt(e->builder, first, e->i32, ""), emit_i32(e, 0x3ffff), "");
    address = LLVMBuildLShr(e->builder, address, emit_i32(e, DESCRIPTOR_UNIT_BITS), "");
    return LLVMBuildOr(e->builder, LLVMBuildZExt(e->builder, address, e->i64, ""),
                       emit_i64(e, (int64_t)(leading << 16 | stride << 32 | swizzle << 62)), "");
}

/* One dot: all its instructions are one piece of assembly, since nothing else may touch their
 * registers between the fence and the wait. */
typedef struct Batch {
    Gpu *g;
    const Product *p;
    Assembly assembly;
    LLVMValueRef descriptors[2];
    bool starts_at_zero;
} Batch;

static void write_descriptor(Batch *b, Side side, uint32_t flat) {
    const SharedTile *tile = &b->p->staged[side];
    int64_t bytes = (int64_t)bitmap_apply(&tile->placement.offsets, flat) * elem_bytes(tile->elem);
    LLVMValueRef moved =
        emit_add(b->g->e, b->descriptors[side], emit_i64(b->g->e, bytes >> DESCRIPTOR_UNIT_BITS));
    text_printf(&b->assembly.code, ", $%d", assembly_in(&b->assembly, moved));
}

static void write_left_words(Batch *b, int64_t step, int row) {
    LLVMValueRef *words =
        arena_array(b->g->arena, LLVMValueRef, layout_registers(&b->p->tiling->layouts[SIDE_LEFT]));
    product_fetch_words(b->g, b->p, SIDE_LEFT, step, words);
    int last = 0;
    for (int i = 0; i < LEFT_WORDS; i++)
        last = assembly_in(&b->assembly, words[row * LEFT_WORDS + i]);
    text_puts(&b->assembly.code, ", ");
    assembly_list(&b->assembly, last + 1 - LEFT_WORDS, LEFT_WORDS);
}

static const char *ptx_type(ElemType elem) {
    const char *name = elem_name(elem);
    return elem == ELEM_I8 ? "s8" : starts_with(name, "f8") ? name + 2 : name;
}

/* The instruction that adds one step of K to the sums from register `first` on. */
static void write_instruction(Batch *b, int64_t step, int first) {
    const Product *p = b->p;
    const Tiling *tiling = p->tiling;
    Text *code = &b->assembly.code;
    int repeat = first >> tiling->fragment_bits[SIDE_SUMS];
    int n_repeats = layout_registers(&tiling->layouts[SIDE_RIGHT]), row = repeat / n_repeats;
    bool is_float = p->sums.elem == ELEM_F32;

    text_printf(code, "wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s ", 1 << column_bits(tiling),
                1 << tiling->step_bits, is_float ? "f32" : "s32", ptx_type(tiling->elems[0]),
                ptx_type(tiling->elems[1]));
    assembly_list(&b->assembly, first, 1 << (column_bits(tiling) - 1));
    if (p->left.regs)
        write_left_words(b, step, row);
    else
        write_descriptor(
            b, SIDE_LEFT,
            product_step_start(p, SIDE_LEFT, step) |
                layout_flat(&tiling->layouts[SIDE_LEFT], row << tiling->fragment_bits[SIDE_LEFT]));
    write_descriptor(b, SIDE_RIGHT,
                     product_step_start(p, SIDE_RIGHT, step) |
                         layout_flat(&tiling->layouts[SIDE_RIGHT], repeat % n_repeats));
    text_printf(code, ", %d%s", step > 0 || !b->starts_at_zero, is_float ? ", 1, 1" : "");
    for (Side side = p->left.regs != NULL; side < 2 && !tiling->unit->wants_k_contiguous; side++)
        text_printf(code, ", %d", !k_is_contiguous(p, side));
    text_puts(code, ";\n\t");
}

static bool stays_in_flight(const Hopper *h, const IrOp *dot) {
    vec_each (feed, &h->feeds)
        if (feed->lags && feed->until == dot)
            return true;
    return false;
}

static void multiply(Gpu *g, Product *p) {
    Batch b = {g, p, {g->e}, .starts_at_zero = ir_is_zero(ir_operand(p->op, 2))};
    int count = layout_registers(&p->sums.layout);
    for (Side side = p->left.regs != NULL; side < 2; side++)
        b.descriptors[side] = describe(g, p, side);
    for (LLVMValueRef *sum = p->sums.regs; sum < p->sums.regs + count; sum++) {
        if (b.starts_at_zero)
            assembly_out(&b.assembly, LLVMTypeOf(*sum), sum);
        else
            assembly_in_out(&b.assembly, sum);
    }
    text_puts(&b.assembly.code, "wgmma.fence.sync.aligned;\n\t");
    for (int64_t step = 0; step < p->steps; step++)
        for (int first = 0; first < count; first += 1 << (column_bits(p->tiling) - 1))
            write_instruction(&b, step, first);
    text_printf(&b.assembly.code,
                "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned %d;",
                stays_in_flight(hopper_of(g), p->op));
    assembly_call(&b.assembly, ASSEMBLY_TOGETHER);
    assembly_done(&b.assembly);
}

static void pass_through(Emitter *e, const char *code, LLVMValueRef *values, int count,
                         AssemblyEffects effects) {
    CLEANUP(assembly_done) Assembly a = {e};
    for (int i = 0; i < count; i++)
        assembly_in_out(&a, &values[i]);
    text_puts(&a.code, code);
    assembly_call(&a, effects);
}

/* The sums pass through the wait, or their readers could be moved above it. */
void wgmma_finish(Gpu *g, const Tile *sums) {
    int count = layout_registers(&sums->layout);
    LLVMValueRef *values = arena_array(g->arena, LLVMValueRef, count);
    for (int reg = 0; reg < count; reg++)
        values[reg] = emit_get(g->e, sums->regs[reg]);
    pass_through(g->e, "wgmma.wait_group.sync.aligned 0;", values, count, ASSEMBLY_TOGETHER);
    for (int reg = 0; reg < count; reg++)
        emit_set(g->e, sums->regs[reg], values[reg]);
}

void wgmma_shield(Gpu *g, const IrValue *sums) {
    pass_through(g->e, " ", g->regs[sums->id], layout_registers(gpu_layout(g, sums)),
                 ASSEMBLY_PURE);
}

void wgmma_publish(Emitter *e) {
    nvvm_call(e, "fence.proxy.async.shared_cta", NULL, 0);
}

#define M(bit) (DOT_M | (bit))
#define N(bit) (DOT_N | (bit))
#define K(bit) (DOT_K | (bit))

/* PTX ISA, "Register Fragments" of wgmma.mma_async: a warp's 16 rows lie as for mma.sync. Sixteen
 * columns are the fewest that fill a slab. Only 16-bit factors can be read transposed. */
#define UNIT(depth_bits, ...)                                                                    \
    {.name = "wgmma",                                                                            \
     .m_bits = 4,                                                                                \
     .n_bits = 4,                                                                                \
     .k_bits = (depth_bits),                                                                     \
     .fragments = {[SIDE_LEFT] = {{__VA_ARGS__},                                                 \
                                  {K((depth_bits) - 3), K((depth_bits) - 2), M(0), M(1), M(2)}}, \
                   [SIDE_SUMS] = {{N(0), M(3), N(3)}, {N(1), N(2), M(0), M(1), M(2)}}},          \
     .wants_k_contiguous = (depth_bits) != 4,                                                    \
     .group_bits = GROUP_WARP_BITS,                                                              \
     .place = place,                                                                             \
     .publish = wgmma_publish,                                                                   \
     .multiply_all = multiply}

/* By the size of an element. */
static const MatrixUnit units[] = {[1] = UNIT(5, K(0), K(1), M(3), K(4)),
                                   [2] = UNIT(4, K(0), M(3), K(3)),
                                   [4] = UNIT(3, M(3), K(2))};

/* Factors of two signs need a later PTX, and so do 8-bit floats on mma.sync. */
const MatrixUnit *wgmma_matrix_unit(const UnitRequest *request) {
    const MatrixUnit *plain = nvidia_matrix_unit(request);
    const ElemType *elems = request->elems;
    bool is_f8 = elem_is_float(elems[0]) && elem_bytes(elems[0]) == 1;
    if ((!plain && !is_f8) || elem_bytes(elems[0]) >= (int)COUNT_OF(units) ||
        (elem_is_integer(elems[0]) && elems[0] != elems[1]))
        return plain;
    const MatrixUnit *unit = &units[elem_bytes(elems[0])];
    bool fits = request->warp_bits >= GROUP_WARP_BITS &&
                request->m_bits >= unit->m_bits + GROUP_WARP_BITS &&
                request->n_bits >= unit->n_bits && request->k_bits >= unit->k_bits;
    return fits ? unit : plain;
}

bool wgmma_serves(const Gpu *g, const IrOp *op) {
    const Tiling *tiling = g->assignment.tilings[op->id];
    return tiling && tiling->unit && tiling->unit->group_bits > 0;
}
