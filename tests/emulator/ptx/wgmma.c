/* wgmma.mma_async: D[64, n] += A[64, k] B[k, n], of which each warp computes 16 rows. The layouts
 * follow the PTX manual's "Shared Memory Matrix Layout" and "Matrix Descriptor Format", and must
 * owe nothing to the compiler. */
#include <sys/param.h>

#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/warpgroup.h"

enum { ROWS = 64, WARP_ROWS = 16, MAX_N = 256, DEPTH_BYTES = 32, A_REGISTERS = 4, CORE = 8 };

/* A or B by depth, and then by row of A or column of B. A float holds any element exactly, and any
 * sum of 32 products of bytes. */
typedef float Factor[DEPTH_BYTES][MAX_N];

typedef struct Descriptor {
    uint32_t start, leading, stride; /* in bytes */
    uint32_t span, first_row;        /* of the swizzle */
} Descriptor;

typedef struct Product {
    Warp *warp;
    const Instruction *instruction;
    Operation *operation;
    int depth;
} Product;

static Descriptor read_descriptor(uint64_t bits) {
    static const uint32_t spans[] = {CHUNK_BYTES, 128, 64, 32};
    return (Descriptor){(bits & 0x3fff) << 4, (bits >> 16 & 0x3fff) << 4,
                        (bits >> 32 & 0x3fff) << 4, spans[bits >> 62], bits >> 49 & 7};
}

/* With k contiguous: where a line, which is a row of A or a column of B, has its two chunks. */
static uint32_t k_major_offset(const Descriptor *d, int line, int chunk) {
    return line / CORE * d->stride + line % CORE * d->span +
           chunk * (d->span == CHUNK_BYTES ? d->leading : CHUNK_BYTES);
}

/* With m or n contiguous: where the chunk of 8 lines is at one depth. */
static uint32_t mn_major_offset(const Descriptor *d, int chunk, int depth) {
    uint32_t along = chunk * CHUNK_BYTES;
    if (d->span == CHUNK_BYTES)
        return chunk * d->stride + depth % CORE * CHUNK_BYTES + depth / CORE * d->leading;
    return along % d->span + along / d->span * d->leading + depth % CORE * d->span +
           depth / CORE * d->stride;
}

/* Gives how many elements the chunk has. */
static int unpack_chunk(const uint8_t *data, Type type, float ret_values[CHUNK_BYTES]) {
    uint16_t halves[CHUNK_BYTES / 2];
    uint32_t words[CHUNK_BYTES / 4];
    memcpy(halves, data, CHUNK_BYTES);
    memcpy(words, data, CHUNK_BYTES);
    int count = CHUNK_BYTES / type_bytes(type);
    if (type == TYPE_f16)
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            ret_values[i] = half_value(halves[i]);
    else if (type == TYPE_bf16)
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            ret_values[i] = single_from_bits((uint32_t)halves[i] << 16);
    else
        for (int i = 0; i < count; i++)
            ret_values[i] = type == TYPE_u8     ? (float)data[i]
                            : type == TYPE_s8   ? (float)(int8_t)data[i]
                            : type == TYPE_tf32 ? (float)real_from_bits(words[i], type)
                                                : (float)real_from_bits(data[i], type);
    return count;
}

/* The whole matrix counts as read, whichever rows this warp needs. */
static bool read_shared(const Product *product, int operand, Type type, int lines, bool transposed,
                        Factor ret_factor) {
    Warp *warp = product->warp;
    const uint64_t *row = row_of(warp, product->instruction, operand);
    for (int lane = 1; lane < LANES; lane++)
        if (row[lane] != row[0])
            return block_fail(warp->block, FAULT_DIVERGENCE, product->instruction->line,
                              "divergent warp: lanes 0 and %d have different descriptors", lane);
    warpgroup_agree(warp, product->instruction, row[0]);
    Descriptor d = read_descriptor(row[0]);
    for (int chunk = 0; chunk < 2 * lines; chunk++) {
        int outer = transposed ? chunk / product->depth : chunk / 2;
        int inner = transposed ? chunk % product->depth : chunk % 2;
        uint32_t offset = (transposed ? mn_major_offset : k_major_offset)(&d, outer, inner);
        const uint8_t *data =
            async_claim(warp, product->operation, swizzle(d.start + offset, d.span, d.first_row));
        if (!data)
            return false;
        float values[CHUNK_BYTES];
        int count = unpack_chunk(data, type, values);
        if (transposed)
            memcpy(&ret_factor[inner][outer * CORE], values, CORE * sizeof(float));
        else
            for (int i = 0; i < count; i++)
                ret_factor[inner * count + i][outer] = values[i];
    }
    return true;
}

/* Four lanes hold one register each of a row's chunk. Odd registers are 8 rows down, and the last
 * two hold the second chunk. */
static void read_registers(const Product *product, int first_operand, int first_row,
                           Factor ret_factor) {
    for (int i = 0; i < A_REGISTERS; i++) {
        const uint64_t *row = row_of(product->warp, product->instruction, first_operand + i);
        for (int line = 0; line < CORE; line++) {
            uint8_t chunk[CHUNK_BYTES];
            for (int at = 0; at < CHUNK_BYTES; at++)
                chunk[at] = row[4 * line + at / 4] >> at % 4 * 8;
            float values[CHUNK_BYTES];
            int count = unpack_chunk(chunk, product->instruction->op->types[1], values);
            for (int k = 0; k < count; k++)
                ret_factor[i / 2 * count + k][first_row + i % 2 * CORE + line] = values[k];
        }
    }
}

static void multiply_row(const Product *product, Factor a, Factor b, int row, float sign,
                         float *restrict ret_sums) {
    int n = product->instruction->op->n;
    memset(ret_sums, 0, n * sizeof(float));
    for (int k = 0; k < product->depth; k++) {
        float x = sign * a[k][row];
#pragma omp simd
        for (int j = 0; j < n; j++)
            ret_sums[j] += x * b[k][j];
    }
}

static uint32_t accumulate(const Opcode *op, uint32_t old, float sum) {
    if (op->types[0] != TYPE_s32)
        return real_to_bits((float)real_from_bits(old, op->types[0]) + sum, op->types[0]);
    int64_t total = (int32_t)old + (int64_t)sum;
    return has(op, M(satfinite)) ? MAX(INT32_MIN, MIN(total, INT32_MAX)) : total;
}

/* Of every 8 columns, a lane has two of one row, then the same two of the row 8 below. */
static void add_row(const Product *product, int row, const float *sums, const uint64_t *keeps) {
    const Opcode *op = product->instruction->op;
    int packed = 4 / type_bytes(op->types[0]);
    for (int column = 0; column < op->n; column += CORE) {
        for (int odd = 0; odd < 2; odd++) {
            int element = column / 2 + row / CORE * 2 + odd, shift = packed == 2 ? 16 * odd : 0;
            uint64_t *held = row_of(product->warp, product->instruction, element >> (packed - 1));
            uint64_t others = packed == 2 ? 0xffff0000u >> shift : 0;
            for (int member = 0, lane = row % CORE * 4; member < 4; member++, lane++) {
                uint32_t old = keeps[lane] & 1 ? held[lane] >> shift : 0;
                uint32_t new = accumulate(op, old, sums[column + 2 * member + odd]);
                held[lane] = (held[lane] & others) | new << shift;
            }
        }
    }
}

/* What follows scale-d: the signs of float factors, then whether those of 16 bits that are in
 * shared memory are transposed. */
typedef struct Options {
    float sign;
    bool transposed[2];
} Options;

static bool read_options(const Product *product, int first, bool a_is_shared, Options *options) {
    const Instruction *instruction = product->instruction;
    Type type = instruction->op->types[1];
    int signs = type_info[type].class == CLASS_F ? 2 : 0;
    int count = signs + (type_bytes(type) == 2 ? 1 + a_is_shared : 0);
    bool valid = instruction->n_operands == first + count;
    *options = (Options){1};
    for (int i = 0; valid && i < count; i++) {
        int64_t value = (int64_t)row_of(product->warp, instruction, first + i)[0];
        valid = instruction->operands[first + i].bank == BANK_CONSTANT &&
                (value == 1 || value == (i < signs ? -1 : 0));
        if (i < signs)
            options->sign *= (float)value;
        else
            options->transposed[i == count - 1] = value;
    }
    return valid || block_fail(product->warp->block, FAULT_ILLEGAL, instruction->line,
                               "this wgmma takes %d constants after scale-d", count);
}

static void multiply(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int n_sums = op->lengths[0], first_row = warp->index % GROUP_WARPS * WARP_ROWS;
    bool a_is_shared = instruction->operands[n_sums].bits == 64;
    int b_operand = n_sums + (a_is_shared ? 1 : A_REGISTERS);
    Product product = {warp, instruction, .depth = op->k};
    Options options;
    if (!read_options(&product, b_operand + 2, a_is_shared, &options))
        return;
    product.operation =
        warpgroup_issue(warp, instruction, mask, n_sums, a_is_shared ? n_sums : b_operand);
    Factor a = {0}, b = {0};
    if (!product.operation ||
        !read_shared(&product, b_operand, op->types[2], op->n, options.transposed[1], b))
        return;
    if (!a_is_shared)
        read_registers(&product, n_sums, first_row, a);
    else if (!read_shared(&product, n_sums, op->types[1], ROWS, options.transposed[0], a))
        return;
    for (int row = 0; row < WARP_ROWS; row++) {
        float sums[MAX_N];
        multiply_row(&product, a, b, first_row + row, options.sign, sums);
        add_row(&product, row, sums, row_of(warp, instruction, b_operand + 1));
    }
}

/* The types are D, A and B. Only those of 8 bits may be mixed. */
static bool prepare(Opcode *op) {
    Type sum = op->types[0], a = op->types[1], b = op->types[2];
    bool is_integer = sum == TYPE_s32;
    uint32_t factors = is_integer        ? T(s8) | T(u8)
                       : sum == TYPE_f16 ? T(f16) | T(e4m3) | T(e5m2)
                       : sum == TYPE_f32 ? T(f16) | T(bf16) | T(tf32) | T(e4m3) | T(e5m2)
                                         : 0;
    op->lengths[0] = op->n * type_bytes(sum) / CORE;
    if (is_integer && a != b)
        op->version = 84;
    return op->n_types == 3 && factors >> a & factors >> b & 1 &&
           (a == b || type_bytes(a) + type_bytes(b) == 2) && op->k * type_bytes(a) == DEPTH_BYTES &&
           op->n >= CORE && op->n <= MAX_N && op->n % (is_integer && op->n > 32 ? 16 : CORE) == 0 &&
           (is_integer || !has(op, M(satfinite)));
}

const Form wgmma_forms[] = {
    {"wgmma.mma_async", M(sync) | M(aligned) | M(m64), M(satfinite), UINT32_MAX, "XSss?ssss",
     .execute = multiply, .sm = 90, .version = 80, .control = CONTROL_WHOLE_WARP,
     .prepare = prepare, .asynchronous = true, .sm_specific = true},
    {0},
};
