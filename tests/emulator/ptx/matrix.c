/* ldmatrix, stmatrix, mma and wmma. The fragment maps follow the PTX manual's "Matrix Fragments"
 * sections, and must owe nothing to the compiler's tables: one mistake in both would pass every
 * test. */
#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/spaces.h"

enum { MAX_SIDE = 32, WMMA_SIDE = 16, WMMA_PER_LANE = WMMA_SIDE * WMMA_SIDE / LANES };

typedef enum Role { ROLE_A, ROLE_B, ROLE_SUM } Role;

typedef struct Place {
    int row, column;
} Place;

/* Doubles hold these sums of integers exactly. */
typedef double Matrix[MAX_SIDE][MAX_SIDE];

/* D[m, n] = A[m, k] B[k, n] + C[m, n]. */
typedef struct Product {
    int m, n, k;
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

/* The manual leaves these maps open, so they are unlike mma's: code that assumes one fails. A lane
 * has eight elements of A or B that are consecutive in memory, so a fragment that is loaded with
 * one layout and multiplied with the other is transposed. It has half a column of the sums. */
static Place wmma_place_in(bool by_column, Role role, int lane, int element) {
    if (role == ROLE_SUM)
        return (Place){lane % 2 * WMMA_PER_LANE + element, lane / 2};
    int major = lane % WMMA_SIDE, minor = lane / WMMA_SIDE * WMMA_PER_LANE + element;
    return by_column ? (Place){minor, major} : (Place){major, minor};
}

static Place wmma_place(const Opcode *op, Role role, int lane, int element) {
    return wmma_place_in(op->by_column[role == ROLE_B], role, lane, element);
}

/* The types are D, A, B and C, but wmma leaves A and B out when they are f16. */
static Product product_of(const Opcode *op) {
    Product product = {
        .m = has(op, M(m8n8k16)) ? 8 : 16,
        .n = has(op, M(m16n16k16)) ? 16 : 8,
        .k = has(op, M(m16n8k4))    ? 4
             : has(op, M(m16n8k8))  ? 8
             : has(op, M(m16n8k32)) ? 32
                                    : 16,
        .types = {op->types[1], op->types[2], op->types[0]},
        .place = has(op, M(m16n16k16)) ? wmma_place : mma_place,
    };
    if (op->n_types == 2)
        product.types[ROLE_A] = product.types[ROLE_B] = TYPE_f16;
    return product;
}

static int elements_in_lane(const Product *product, Role role) {
    int rows = role == ROLE_B ? product->k : product->m;
    return rows * (role == ROLE_A ? product->k : product->n) / LANES;
}

static void gather(Warp *warp, const Instruction *instruction, const Product *product, Role role,
                   int first_operand, Matrix ret_matrix) {
    Type type = product->types[role];
    Width width = type_width(type);
    int bits = type_info[type].bits;
    for (int element = 0; element < elements_in_lane(product, role); element++) {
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
    if (op->types[0] == TYPE_f32)
        return single_to_bits((float)sum);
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
    for (int i = 0; i < product.m; i++) {
        for (int k = 0; k < product.k; k++) {
#pragma omp simd
            for (int j = 0; j < product.n; j++)
                matrices[ROLE_SUM][i][j] += matrices[ROLE_A][i][k] * matrices[ROLE_B][k][j];
        }
    }
    for (int element = 0; element < op->lengths[0]; element++) {
        uint64_t *row = row_of(warp, instruction, element);
        for (int lane = 0; lane < LANES; lane++) {
            Place at = product.place(op, ROLE_SUM, lane, element);
            row[lane] = sum_to_bits(op, matrices[ROLE_SUM][at.row][at.column]);
        }
    }
}

/* A wmma fragment of f16 has twice the registers that its elements need. */
static int wmma_registers(Type type) {
    return type == TYPE_bf16 ? 4 : 8;
}

static bool prepare_product(Opcode *op) {
    Product product = product_of(op);
    bool is_wmma = has(op, M(m16n16k16));
    for (Role role = ROLE_A; role <= ROLE_SUM; role++) {
        Type type = product.types[role];
        op->lengths[1 + role] = is_wmma ? wmma_registers(type)
                                        : elements_in_lane(&product, role) * type_bytes(type) / 4;
    }
    op->lengths[0] = op->lengths[1 + ROLE_SUM];
    return (op->n_types == 4 || (is_wmma && op->n_types == 2)) && type_bytes(op->types[0]) == 4 &&
           op->types[op->n_types - 1] == op->types[0] && product.types[ROLE_A] != op->types[0] &&
           product.types[ROLE_B] != op->types[0] && op->types[0] != TYPE_tf32 &&
           (is_wmma || (!op->by_column[0] && op->by_column[1]));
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

static bool prepare_fragment(Opcode *op) {
    op->lengths[0] = op->lengths[1] = wmma_registers(op->types[0]);
    return op->n_types == 1 && has(op, M(row)) != has(op, M(col));
}

/* Points a transfer at each lane's element. Every lane must give the same matrix, which is aligned
 * to 32 bytes and has its lines aligned to 16. */
static bool aim_at_element(Transfer *transfer, Role role, int element) {
    const Instruction *instruction = transfer->instruction;
    const Opcode *op = instruction->op;
    int last = instruction->n_operands - 1, bytes = type_bytes(op->types[0]);
    int64_t stride =
        last > op->lengths[0] ? (int32_t)row_of(transfer->warp, instruction, last)[0] : WMMA_SIDE;
    uint64_t base = transfer->addresses[0];
    if (base % 32 || stride * bytes % 16)
        return block_fail(transfer->warp->block, FAULT_MISALIGNED, instruction->line,
                          "misaligned access: a matrix at %#llx with a stride of %lld",
                          (unsigned long long)base, (long long)stride);
    for (int lane = 0; lane < LANES; lane++) {
        if (transfer->addresses[lane] != base)
            return block_fail(transfer->warp->block, FAULT_ILLEGAL, instruction->line,
                              "lanes 0 and %d name different matrices", lane);
        Place at = wmma_place_in(op->by_column[0], role, lane, element);
        int64_t index =
            op->by_column[0] ? at.column * stride + at.row : at.row * stride + at.column;
        transfer->addresses[lane] = base + index * bytes;
    }
    return true;
}

static void load_factor(Warp *warp, const Instruction *instruction, uint32_t mask) {
    int count = instruction->n_destinations;
    uint32_t words[4];
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, count, space_of(instruction->op), ACTION_READ,
                  sizeof words);
    if (!is_whole(warp, instruction, mask) || !aim_at_element(&transfer, ROLE_A, 0))
        return;
    for (int lane = 0; lane < LANES; lane++) {
        const uint8_t *data = transfer_locate(&transfer, lane, NULL);
        if (!data)
            return;
        memcpy(words, data, sizeof words);
        for (int i = 0; i < count; i++)
            row_of(warp, instruction, i)[lane] = words[i % COUNT_OF(words)];
    }
    transfer_count(&transfer);
}

/* What these accesses waste is not counted, since it would come of the emulator's own map. */
static void move_sums(Warp *warp, const Instruction *instruction, uint32_t mask) {
    bool stores = has(instruction->op, M(store));
    for (int element = 0; element < WMMA_PER_LANE; element++) {
        uint64_t *row = row_of(warp, instruction, stores + element);
        Transfer transfer;
        transfer_init(&transfer, warp, instruction, instruction->n_destinations,
                      space_of(instruction->op), stores ? ACTION_WRITE : ACTION_READ,
                      sizeof(float));
        if (!is_whole(warp, instruction, mask) || !aim_at_element(&transfer, ROLE_SUM, element))
            return;
        for (int lane = 0; lane < LANES; lane++) {
            void *held = &row[lane], *data = transfer_locate(&transfer, lane, stores ? held : NULL);
            if (!data)
                return;
            memcpy(stores ? data : held, stores ? held : data, sizeof(float));
        }
    }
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
    WARPWIDE("wmma", M(m16n16k16) | (what), LAYOUTS | M(global) | M(shared), types, operands,      \
             function, prepare_fragment, __VA_ARGS__)
#define WMMA(type, ...)                                                                            \
    WMMA_MOVE(M(load) | M(a), T(type), "Dm?s", load_factor, __VA_ARGS__),                          \
    WMMA_MOVE(M(load) | M(b), T(type), "Dm?s", load_factor, __VA_ARGS__),                          \
    WARPWIDE("wmma", M(m16n16k16) | M(mma), LAYOUTS, T(f32) | T(type), "DSSS", multiply,           \
             prepare_product, __VA_ARGS__)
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
    WMMA(f16),
    WMMA(bf16, .sm = 80),
    WMMA_MOVE(M(load) | M(c), T(f32), "Dm?s", move_sums),
    WMMA_MOVE(M(store) | M(d), T(f32), "mS?s", move_sums),
    {0},
};
