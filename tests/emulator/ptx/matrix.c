/* ldmatrix, stmatrix, mma and wmma. The fragment maps follow the PTX manual's "Matrix Fragments"
 * sections, and must owe nothing to the compiler's tables: one mistake in both would pass every
 * test. */
#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/spaces.h"

enum { MAX_SIDE = 32, WMMA_SUMS_PER_LANE = 8, WIDEST_READ_BYTES = 16 };

#define WMMA_SHAPES (M(m16n16k16) | M(m32n8k16) | M(m8n32k16) | M(m16n16k8))

typedef enum Role { ROLE_A, ROLE_B, ROLE_SUM } Role;

typedef struct Place {
    int row, column;
} Place;

/* Doubles hold these sums of integers exactly. */
typedef double Matrix[MAX_SIDE][MAX_SIDE];

/* D[m, n] = A[m, k] B[k, n] + C[m, n]. */
typedef struct Sides {
    int m, n, k;
} Sides;

typedef struct Product {
    Sides sides;
    Type types[3]; /* by Role */
    Place (*place)(const Opcode *op, Role role, int lane, int element);
} Product;

static bool is_whole(Warp *warp, const Instruction *instruction, uint32_t mask) {
    return mask == UINT32_MAX || block_fail(warp->block, FAULT_DIVERGENCE, instruction->line,
                                            "divergent warp: this instruction needs all 32 lanes");
}

/* Lanes form groups of four. A group holds a row of A and of the sums, or a column of B, and each
 * of its lanes holds a register's worth of consecutive elements from there. */
static Place mma_place(const Opcode *op, Role role, int lane, int element) {
    int group = lane >> 2, member = lane % 4;
    if (role == ROLE_SUM)
        return (Place){element < 2 ? group : group + 8, member * 2 + (element & 1)};
    int packed = 4 / type_bytes(op->types[1]), word = element / packed;
    int along = member * packed + element % packed, next_span = 4 * packed;
    if (role == ROLE_B)
        return (Place){along + next_span * word, group};
    return (Place){word % 2 == 0 ? group : group + 8, along + next_span * (word / 2)};
}

static Sides sides_of(const Opcode *op) {
    return (Sides){
        .m = has(op, M(m8n8k16) | M(m8n32k16)) ? 8
             : has(op, M(m32n8k16))            ? 32
                                               : 16,
        .n = has(op, M(m16n16k16) | M(m16n16k8)) ? 16
             : has(op, M(m8n32k16))              ? 32
                                                 : 8,
        .k = has(op, M(m16n8k4))                 ? 4
             : has(op, M(m16n8k8) | M(m16n16k8)) ? 8
             : has(op, M(m16n8k32))              ? 32
                                                 : 16,
    };
}

/* Its rows and columns. */
static Place size_of(Sides sides, Role role) {
    return (Place){role == ROLE_B ? sides.k : sides.m, role == ROLE_A ? sides.k : sides.n};
}

static int elements_in_lane(Sides sides, Role role) {
    return size_of(sides, role).row * size_of(sides, role).column / LANES;
}

/* The manual leaves these maps open, so they are unlike mma's: code that assumes one fails. A lane
 * has elements of A or B that are consecutive in memory, so a fragment that is loaded with one
 * layout and multiplied with the other is scrambled. It has a stretch of a column of the sums. */
static Place wmma_place_in(Sides sides, bool by_column, Role role, int lane, int element) {
    if (role == ROLE_SUM) {
        int index = lane * WMMA_SUMS_PER_LANE + element;
        return (Place){index % sides.m, index / sides.m};
    }
    int lines = by_column ? size_of(sides, role).column : size_of(sides, role).row;
    int major = lane % lines, minor = lane / lines * elements_in_lane(sides, role) + element;
    return by_column ? (Place){minor, major} : (Place){major, minor};
}

static Place wmma_place(const Opcode *op, Role role, int lane, int element) {
    return wmma_place_in(sides_of(op), op->by_column[role == ROLE_B], role, lane, element);
}

/* The types are D, A, B and C, but wmma leaves A and B out when they are f16. */
static Product product_of(const Opcode *op) {
    Product product = {sides_of(op),
                       {op->types[1], op->types[2], op->types[0]},
                       has(op, WMMA_SHAPES) ? wmma_place : mma_place};
    if (op->n_types == 2)
        product.types[ROLE_A] = product.types[ROLE_B] = TYPE_f16;
    return product;
}

static void gather(Warp *warp, const Instruction *instruction, const Product *product, Role role,
                   int first_operand, Matrix ret_matrix) {
    Type type = product->types[role];
    Width width = type_width(type);
    int bits = type_info[type].bits;
    for (int element = 0; element < elements_in_lane(product->sides, role); element++) {
        const uint64_t *row = row_of(warp, instruction, first_operand + element * bits / 32);
        for (int lane = 0; lane < LANES; lane++) {
            uint64_t raw = row[lane] >> element * bits % 32;
            Place at = product->place(instruction->op, role, lane, element);
            ret_matrix[at.row][at.column] = type_info[type].class == CLASS_F
                                                ? real_from_bits(raw, type)
                                                : (double)(int64_t)extend(raw, width);
        }
    }
}

static uint64_t sum_to_bits(const Opcode *op, double sum) {
    if (type_info[op->types[0]].class == CLASS_F)
        return real_to_bits(sum, op->types[0]);
    return (int64_t)(has(op, M(satfinite)) ? fmax(INT32_MIN, fmin(sum, INT32_MAX)) : sum);
}

static void multiply(Warp *warp, const Instruction *instruction, uint32_t mask) {
    if (!is_whole(warp, instruction, mask))
        return;
    const Opcode *op = instruction->op;
    Product product = product_of(op);
    Matrix matrices[3];
    for (int role = ROLE_A, operand = op->lengths[0]; role <= ROLE_SUM; role++) {
        gather(warp, instruction, &product, role, operand, matrices[role]);
        operand += op->lengths[1 + role];
    }
    for (int i = 0; i < product.sides.m; i++) {
        for (int k = 0; k < product.sides.k; k++) {
#pragma omp simd
            for (int j = 0; j < product.sides.n; j++)
                matrices[ROLE_SUM][i][j] += matrices[ROLE_A][i][k] * matrices[ROLE_B][k][j];
        }
    }
    int bits = type_info[op->types[0]].bits;
    for (int element = 0; element < elements_in_lane(product.sides, ROLE_SUM); element++) {
        uint64_t *row = row_of(warp, instruction, element * bits / 32);
        int shift = element * bits % 32;
        for (int lane = 0; lane < LANES; lane++) {
            Place at = product.place(op, ROLE_SUM, lane, element);
            row[lane] = (shift ? row[lane] : 0) |
                        sum_to_bits(op, matrices[ROLE_SUM][at.row][at.column]) << shift;
        }
    }
}

/* A wmma factor of f16 always has eight registers, and so holds its elements more than once. */
static int count_registers(const Opcode *op, Role role, Type type) {
    bool is_padded = has(op, WMMA_SHAPES) && role != ROLE_SUM && type == TYPE_f16;
    return is_padded ? 8 : elements_in_lane(sides_of(op), role) * type_bytes(type) / 4;
}

static bool suits_depth(const Opcode *op, Type factor) {
    return !has(op, WMMA_SHAPES) || has(op, M(m16n16k8)) == (factor == TYPE_tf32);
}

static bool prepare_product(Opcode *op) {
    Product product = product_of(op);
    bool is_wmma = has(op, WMMA_SHAPES);
    for (Role role = ROLE_A; role <= ROLE_SUM; role++)
        op->lengths[1 + role] = count_registers(op, role, product.types[role]);
    op->lengths[0] = op->lengths[1 + ROLE_SUM];
    Type a = product.types[ROLE_A], b = product.types[ROLE_B], sum = op->types[0];
    bool sums_suit = sum == TYPE_f16
                         ? a == sum && b == sum
                         : type_bytes(sum) == 4 && sum != TYPE_tf32 && a != sum && b != sum;
    return (op->n_types == 4 || (is_wmma && op->n_types == 2 && sum != TYPE_s32)) &&
           op->types[op->n_types - 1] == sum && sums_suit && suits_depth(op, a) &&
           is_wmma == has(op, M(mma)) && (is_wmma || (!op->by_column[0] && op->by_column[1]));
}

static bool prepare_ldmatrix(Opcode *op) {
    op->lengths[0] = op->lengths[1] = has(op, M(x4)) ? 4 : has(op, M(x2)) ? 2 : 1;
    return op->n_types == 1 && has(op, M(x1) | M(x2) | M(x4));
}

/* Each eight lanes give the addresses of one matrix's rows, and each four lanes receive a row. */
static void load_matrices(Warp *warp, const Instruction *instruction, uint32_t mask) {
    if (!is_whole(warp, instruction, mask))
        return;
    int count = instruction->n_destinations;
    uint16_t rows[LANES][8] = {0};
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, count, space_of(instruction->op), ACTION_READ,
                  sizeof rows[0]);
    for (int lane = 0; lane < 8 * count; lane++) {
        const uint8_t *data = transfer_locate(&transfer, lane, NULL);
        if (!data)
            return;
        memcpy(rows[lane], data, sizeof rows[0]);
    }
    transfer_count(&transfer);
    bool transposes = has(instruction->op, M(trans));
    for (int i = 0; i < count; i++) {
        uint16_t (*matrix)[8] = &rows[8 * i];
        for (int lane = 0; lane < LANES; lane++) {
            int line = lane / 4, at = 2 * (lane % 4);
            uint32_t low = transposes ? matrix[at][line] : matrix[line][at];
            uint32_t high = transposes ? matrix[at + 1][line] : matrix[line][at + 1];
            row_of(warp, instruction, i)[lane] = high << 16 | low;
        }
    }
}

/* The reverse of load_matrices(). */
static void store_matrices(Warp *warp, const Instruction *instruction, uint32_t mask) {
    if (!is_whole(warp, instruction, mask))
        return;
    bool transposes = has(instruction->op, M(trans));
    uint16_t row[8];
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, 0, space_of(instruction->op), ACTION_WRITE,
                  sizeof row);
    for (int lane = 0; lane < 8 * instruction->op->lengths[1]; lane++) {
        const uint64_t *held = row_of(warp, instruction, 1 + lane / 8);
        for (int i = 0; i < 8; i++) {
            int line = transposes ? i : lane % 8, at = transposes ? lane % 8 : i;
            row[i] = held[4 * line + at / 2] >> at % 2 * 16;
        }
        uint8_t *data = transfer_locate(&transfer, lane, row);
        if (!data)
            return;
        memcpy(data, row, sizeof row);
    }
    transfer_count(&transfer);
}

static Role role_of(const Opcode *op) {
    return has(op, M(a)) ? ROLE_A : has(op, M(b)) ? ROLE_B : ROLE_SUM;
}

static bool prepare_fragment(Opcode *op) {
    op->lengths[0] = op->lengths[1] = count_registers(op, role_of(op), op->types[0]);
    return op->n_types == 1 && has(op, M(row)) != has(op, M(col)) && has(op, WMMA_SHAPES) &&
           (role_of(op) == ROLE_SUM || suits_depth(op, op->types[0]));
}

/* Points a transfer at each lane's element. Every lane must give the same matrix, which is aligned
 * to 32 bytes, or 16 if it is of bytes, and has its lines aligned to 16. */
static bool aim_at_element(Transfer *transfer, int element) {
    const Instruction *instruction = transfer->instruction;
    const Opcode *op = instruction->op;
    int last = instruction->n_operands - 1, bytes = type_bytes(op->types[0]);
    Place size = size_of(sides_of(op), role_of(op));
    int64_t stride = last > op->lengths[0] ? (int32_t)row_of(transfer->warp, instruction, last)[0]
                     : op->by_column[0]    ? size.row
                                           : size.column;
    uint64_t base = transfer->addresses[0];
    if (base % (bytes == 1 ? 16 : 32) || stride * bytes % 16)
        return block_fail(transfer->warp->block, FAULT_MISALIGNED, instruction->line,
                          "misaligned access: a matrix at %#llx with a stride of %lld",
                          (unsigned long long)base, (long long)stride);
    for (int lane = 0; lane < LANES; lane++) {
        if (transfer->addresses[lane] != base)
            return block_fail(transfer->warp->block, FAULT_ILLEGAL, instruction->line,
                              "lanes 0 and %d name different matrices", lane);
        Place at = wmma_place_in(sides_of(op), op->by_column[0], role_of(op), lane, element);
        int64_t index =
            op->by_column[0] ? at.column * stride + at.row : at.row * stride + at.column;
        transfer->addresses[lane] = base + index * bytes;
    }
    return true;
}

static void load_factor(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int count = instruction->n_destinations, size = type_bytes(op->types[0]);
    int bytes = elements_in_lane(sides_of(op), role_of(op)) * size;
    int step = bytes < WIDEST_READ_BYTES ? bytes : WIDEST_READ_BYTES;
    uint32_t words[LANES][8];
    for (int at = 0; at < bytes; at += step) {
        Transfer transfer;
        transfer_init(&transfer, warp, instruction, count, space_of(op), ACTION_READ, step);
        if (!is_whole(warp, instruction, mask) || !aim_at_element(&transfer, at / size))
            return;
        for (int lane = 0; lane < LANES; lane++) {
            const uint8_t *data = transfer_locate(&transfer, lane, NULL);
            if (!data)
                return;
            memcpy(&words[lane][at / 4], data, step);
        }
        transfer_count(&transfer);
    }
    for (int lane = 0; bytes >= 4 && lane < LANES; lane++)
        for (int i = 0; i < count; i++)
            row_of(warp, instruction, i)[lane] = words[lane][i % (bytes / 4)];
}

/* What these accesses waste is not counted, since it would come of the emulator's own map. */
static void move_sums(Warp *warp, const Instruction *instruction, uint32_t mask) {
    bool stores = has(instruction->op, M(store));
    int size = type_bytes(instruction->op->types[0]);
    Row moved[WMMA_SUMS_PER_LANE];
    for (int element = 0; element < WMMA_SUMS_PER_LANE; element++) {
        int word = element * size / 4;
        uint64_t *row = stores ? row_of(warp, instruction, 1 + word) : moved[word];
        Transfer transfer;
        transfer_init(&transfer, warp, instruction, instruction->n_destinations,
                      space_of(instruction->op), stores ? ACTION_WRITE : ACTION_READ, size);
        if (!is_whole(warp, instruction, mask) || !aim_at_element(&transfer, element))
            return;
        for (int lane = 0; lane < LANES; lane++) {
            void *held = (char *)&row[lane] + element * size % 4;
            void *data = transfer_locate(&transfer, lane, stores ? held : NULL);
            if (!data)
                return;
            memcpy(stores ? data : held, stores ? held : data, size);
        }
    }
    for (int word = 0; word < instruction->n_destinations; word++)
        write_row(row_of(warp, instruction, word), moved[word], mask);
}

#define TOGETHER (M(sync) | M(aligned))
#define LAYOUTS (M(row) | M(col))
#define BYTES (T(s8) | T(u8))
// clang-format off
#define WARPWIDE(root, required, optional, types, operands, function, preparer, ...)               \
    {root, TOGETHER | (required), optional, types, operands, .execute = (function),                \
     .control = CONTROL_WHOLE_WARP, .prepare = (preparer), __VA_ARGS__}
#define MMA(shape, optional, types, ...)                                                           \
    WARPWIDE("mma", M(shape) | LAYOUTS, optional, types, "DSSS", multiply, prepare_product,        \
             __VA_ARGS__)
#define WMMA_MOVE(what, types, operands, function, ...)                                            \
    WARPWIDE("wmma", what, WMMA_SHAPES | LAYOUTS | M(global) | M(shared), types, operands,         \
             function, prepare_fragment, __VA_ARGS__)
#define WMMA(types, sums, ...)                                                                     \
    WMMA_MOVE(M(load) | M(a), types, "Dm?s", load_factor, __VA_ARGS__),                            \
    WMMA_MOVE(M(load) | M(b), types, "Dm?s", load_factor, __VA_ARGS__),                            \
    WARPWIDE("wmma", M(mma), WMMA_SHAPES | LAYOUTS | M(satfinite), T(sums) | (types), "DSSS",      \
             multiply, prepare_product, __VA_ARGS__)
// clang-format on

const Form matrix_forms[] = {
    WARPWIDE("ldmatrix", M(m8n8), M(x1) | M(x2) | M(x4) | M(trans) | M(shared), T(b16), "Dm",
             load_matrices, prepare_ldmatrix, .version = 65),
    WARPWIDE("stmatrix", M(m8n8), M(x1) | M(x2) | M(x4) | M(trans) | M(shared), T(b16), "mS",
             store_matrices, prepare_ldmatrix, .sm = 90),
    MMA(m16n8k4, 0, T(f32) | T(tf32), .sm = 80),
    MMA(m16n8k8, 0, T(f32) | T(tf32), .sm = 80),
    MMA(m16n8k32, 0, T(f32) | T(e4m3) | T(e5m2), .sm = 89, .version = 84),
    MMA(m16n8k8, 0, T(f32) | T(f16), .version = 65),
    MMA(m16n8k8, 0, T(f32) | T(bf16), .sm = 80),
    MMA(m16n8k16, 0, T(f32) | T(f16), .sm = 80),
    MMA(m16n8k16, 0, T(f32) | T(bf16), .sm = 80),
    MMA(m8n8k16, M(satfinite), T(s32) | BYTES, .version = 65),
    MMA(m16n8k16, M(satfinite), T(s32) | BYTES, .sm = 80),
    MMA(m16n8k32, M(satfinite), T(s32) | BYTES, .sm = 80),
    WMMA(T(f16), f32),
    WMMA(T(bf16), f32, .sm = 80),
    WMMA(T(tf32), f32, .sm = 80),
    WMMA(BYTES, s32),
    WMMA_MOVE(M(load) | M(c), T(f32) | T(f16) | T(s32), "Dm?s", move_sums),
    WMMA_MOVE(M(store) | M(d), T(f32) | T(f16) | T(s32), "mS?s", move_sums),
    {0},
};
