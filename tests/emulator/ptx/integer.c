/* Integer arithmetic, logic and moves: what works on bits. */
#include <sys/param.h>

#include "tests/emulator/ptx/warp.h"

/* Defines a Lanewise from an expression. It has the raw sources a, b, c and d; x and y, which are a
 * and b extended by their type; and the type's `bits` and `width`. */
#define LANEWISE(name, expression)                                                   \
    static void name(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) { \
        UNUSED const Width width = op->width;                                        \
        UNUSED const unsigned bits = type_info[op->types[0]].bits;                   \
        const uint64_t *as = in[0], *bs = in[1], *cs = in[2], *ds = in[3];           \
        _Pragma("omp simd") for (int lane = 0; lane < LANES; lane++) {               \
            UNUSED uint64_t a = as[lane], b = bs[lane], c = cs[lane], d = ds[lane];  \
            UNUSED uint64_t x = extend(a, width), y = extend(b, width);              \
            out[lane] = (expression);                                                \
        }                                                                            \
    }

static bool less(uint64_t x, uint64_t y, Width width) {
    return x + width.sign < y + width.sign;
}

static uint64_t low_ones(unsigned count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t high_product(uint64_t x, uint64_t y, unsigned bits, Width width) {
    return width.sign ? (unsigned __int128)((__int128)(int64_t)x * (int64_t)y) >> bits
                      : (unsigned __int128)x * y >> bits;
}

/* The manual leaves division by zero open. */
static uint64_t quotient(uint64_t x, uint64_t y, Width width) {
    if (y == 0)
        return UINT64_MAX;
    return !width.sign ? x / y : y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

static uint64_t shift_right(uint64_t x, uint32_t count, Width width) {
    return width.sign ? (uint64_t)((int64_t)x >> MIN(count, 63)) : count < 64 ? x >> count : 0;
}

static uint64_t funnel(const Opcode *op, uint32_t low, uint32_t high, uint32_t count) {
    uint64_t both = (uint64_t)high << 32 | low;
    count = has(op, M(clamp)) ? MIN(count, 32) : count & 31;
    return has(op, M(l)) ? both << count >> 32 : both >> count;
}

static uint64_t extract_field(uint64_t x, uint8_t start, uint8_t length, Width width) {
    uint64_t field = shift_right(x, start, width), ones = low_ones(length);
    return extend(field, (Width){ones, width.sign && length ? ones / 2 + 1 : 0});
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t start, uint8_t length) {
    return start < 64 ? into ^ ((into ^ field << start) & low_ones(length) << start) : into;
}

static uint64_t reverse(uint64_t x, unsigned bits) {
    uint64_t reversed = 0;
    for (unsigned i = 0; i < bits; i++)
        reversed = reversed << 1 | (x >> i & 1);
    return reversed;
}

static unsigned bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

static uint64_t find_bit(const Opcode *op, uint64_t x, unsigned bits) {
    unsigned length = bit_length(less(x, 0, op->width) ? ~x : x);
    return length && has(op, M(shiftamt)) ? bits - length : length - 1;
}

static uint64_t permute(uint32_t low, uint32_t high, uint64_t selectors) {
    uint64_t both = (uint64_t)high << 32 | low, result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint8_t byte = both >> 8 * (selectors & 7);
        result |= (uint64_t)(selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t look_up(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int i = 0; i < 8; i++)
        if (table >> i & 1)
            result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
    return result;
}

static uint64_t field_mask(const Opcode *op, uint32_t start, uint32_t length) {
    return has(op, M(wrap)) ? low_ones(length & 31) << (start & 31)
                            : low_ones(length) << MIN(start, 32);
}

static uint64_t extend_from(const Opcode *op, uint64_t a, uint32_t length) {
    return extract_field(a, 0, has(op, M(wrap)) ? length & 31 : MIN(length, 32), op->width);
}

static unsigned outcome(uint64_t x, uint64_t y, Width width) {
    return x == y ? OUTCOME_EQUAL : less(x, y, width) ? OUTCOME_LESS : OUTCOME_GREATER;
}

static uint64_t rectify(const Opcode *op, uint64_t x) {
    return has(op, M(relu)) && (int64_t)x < 0 ? 0 : x;
}

LANEWISE(add, a + b)
LANEWISE(subtract, a - b)
LANEWISE(multiply, (x * y))
LANEWISE(multiply_add, (x * y + c))
LANEWISE(multiply_high, high_product(x, y, bits, width))
LANEWISE(multiply_high_add, high_product(x, y, bits, width) + c)
LANEWISE(divide, quotient(x, y, width))
LANEWISE(remainder_of, x - quotient(x, y, width) * y)
LANEWISE(multiply_24, extract_field(a, 0, 24, width) * extract_field(b, 0, 24, width))
LANEWISE(add_distance, c + (less(x, y, width) ? y - x : x - y))
LANEWISE(negate, -a)
LANEWISE(absolute, less(x, 0, width) ? -x : x)
LANEWISE(minimum, rectify(op, less(x, y, width) ? x : y))
LANEWISE(maximum, rectify(op, less(x, y, width) ? y : x))
LANEWISE(and_bits, (a & b))
LANEWISE(or_bits, a | b)
LANEWISE(xor_bits, a ^ b)
LANEWISE(not_bits, ~a)
LANEWISE(logic3, look_up(a, b, c, d))
LANEWISE(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
LANEWISE(shift_down, shift_right(x, b, width))
LANEWISE(shift_funnel, funnel(op, a, b, c))
LANEWISE(count_ones, __builtin_popcountll(x))
LANEWISE(count_leading_zeros, bits - bit_length(x))
LANEWISE(find_leading_bit, find_bit(op, x, bits))
LANEWISE(reverse_bits, reverse(x, bits))
LANEWISE(field_extract, extract_field(x, b, c, width))
LANEWISE(field_insert, insert_field(a, b, c, d))
LANEWISE(make_mask, field_mask(op, a, b))
LANEWISE(extend_field, extend_from(op, x, b))
LANEWISE(permute_bytes, permute(a, b, c))
LANEWISE(choose, c & 1 ? a : b)
LANEWISE(compare, (outcome(x, y, width) & op->outcomes) != 0)

/* Runs the form's own function on each half of a pair of 16-bit integers. */
static void run_halves(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Opcode half = *op;
    half.width = type_width(op->types[0] == TYPE_s16x2 ? TYPE_s16 : TYPE_u16);
    Row a, b, low;
    for (int lane = 0; lane < LANES; lane++) {
        a[lane] = in[0][lane] >> 16;
        b[lane] = in[1][lane] >> 16;
    }
    op->form->lanewise(&half, low, in);
    op->form->lanewise(&half, out, (const uint64_t *const[]){a, b, b, b});
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = out[lane] << 16 | (uint16_t)low[lane];
}

static bool prepare_halves(Opcode *op) {
    op->lanewise = run_halves;
    return op->n_types == 1;
}

/* add.cc, addc and their kin for sub and mad, from which compilers build wider integers. */
static void add_with_carry(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    bool subtracts = op->form->root[0] == 's', takes_carry = op->form->root[3] == 'c';
    uint64_t *carry = warp->specials[SPECIAL_CARRY];
    set_each (lane, mask) {
        unsigned __int128 x = row_of(warp, instruction, 1)[lane] & op->width.mask;
        unsigned __int128 y = row_of(warp, instruction, 2)[lane] & op->width.mask;
        if (has(op, M(lo) | M(hi))) {
            uint64_t a = extend(x, op->width), b = extend(y, op->width);
            x = (has(op, M(lo)) ? a * b
                                : high_product(a, b, type_info[op->types[0]].bits, op->width)) &
                op->width.mask;
            y = row_of(warp, instruction, 3)[lane] & op->width.mask;
        }
        y += takes_carry ? carry[lane] : 0;
        x = subtracts ? x - y : x + y;
        row_of(warp, instruction, 0)[lane] = x;
        if (has(op, M(cc)))
            carry[lane] = x > op->width.mask;
    }
}

/* Copies a register, packs several into one, or unpacks one into several. */
static void move(Warp *warp, const Instruction *instruction, uint32_t mask) {
    int parts = instruction->n_operands - 1;
    if (parts == 1) {
        write_row(row_of(warp, instruction, 0), row_of(warp, instruction, 1), mask);
        return;
    }
    int bits = 8 * type_bytes(instruction->op->types[0]) / parts;
    uint64_t ones = low_ones(bits);
    Row value = {0};
    for (int part = 0; part < parts; part++) {
        bool packs = instruction->n_destinations == 1;
        const uint64_t *from = row_of(warp, instruction, packs ? 1 + part : parts);
        for (int lane = 0; lane < LANES; lane++)
            value[lane] = packs ? value[lane] | (from[lane] & ones) << part * bits
                                : from[lane] >> part * bits;
        if (!packs || part == parts - 1)
            write_row(row_of(warp, instruction, packs ? 0 : part), value, mask);
    }
}

/* types[0] and types[1] say whether the bytes of each source are signed. */
static void dot_bytes(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Width a = type_width(op->types[0] == TYPE_s32 ? TYPE_s8 : TYPE_u8);
    Width b = type_width(op->types[1] == TYPE_s32 ? TYPE_s8 : TYPE_u8);
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t sum = in[2][lane];
        for (int shift = 0; shift < 32; shift += 8)
            sum += extend(in[0][lane] >> shift, a) * extend(in[1][lane] >> shift, b);
        out[lane] = sum;
    }
}

/* The halves of the first source, times the low or the high two bytes of the second. */
static void dot_halves(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    Width a = type_width(op->types[0] == TYPE_s32 ? TYPE_s16 : TYPE_u16);
    Width b = type_width(op->types[1] == TYPE_s32 ? TYPE_s8 : TYPE_u8);
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t bytes = in[1][lane] >> (has(op, M(hi)) ? 16 : 0);
        out[lane] = in[2][lane] + extend(in[0][lane], a) * extend(bytes, b) +
                    extend(in[0][lane] >> 16, a) * extend(bytes >> 8, b);
    }
}

static bool prepare_two_types(Opcode *op) {
    return op->n_types == 2;
}

#define WORDS (T(b32) | T(b64))
#define WIDE_INTEGERS (T(u32) | T(u64) | T(s32) | T(s64))
#define NARROW_INTEGERS (T(u16) | T(u32) | T(s16) | T(s32))
#define PAIRS (T(u16x2) | T(s16x2))
#define SHIFT_MODES (M(wrap) | M(clamp))

const Form integer_forms[] = {
    {"mov", 0, 0, T(pred) | BITS | INTEGERS | FLOATS, "DS", .execute = move},
    {"add", 0, 0, INTEGERS, "dss", add},
    {"sub", 0, 0, INTEGERS, "dss", subtract},
    {"add", M(cc), 0, WIDE_INTEGERS, "dss", .execute = add_with_carry},
    {"sub", M(cc), 0, WIDE_INTEGERS, "dss", .execute = add_with_carry},
    {"addc", 0, M(cc), WIDE_INTEGERS, "dss", .execute = add_with_carry},
    {"subc", 0, M(cc), WIDE_INTEGERS, "dss", .execute = add_with_carry},
    {"mul", M(lo), 0, INTEGERS, "dss", multiply},
    {"mul", M(hi), 0, INTEGERS, "dss", multiply_high},
    {"mul", M(wide), 0, NARROW_INTEGERS, "dss", multiply},
    {"mad", M(lo), 0, INTEGERS, "dsss", multiply_add},
    {"mad", M(hi), 0, INTEGERS, "dsss", multiply_high_add},
    {"mad", M(wide), 0, NARROW_INTEGERS, "dsss", multiply_add},
    {"dp4a", 0, 0, T(u32) | T(s32), "dsss", dot_bytes, .prepare = prepare_two_types},
    {"dp2a", 0, M(lo) | M(hi), T(u32) | T(s32), "dsss", dot_halves, .prepare = prepare_two_types},
    {"mad", M(lo) | M(cc), 0, WIDE_INTEGERS, "dsss", .execute = add_with_carry},
    {"mad", M(hi) | M(cc), 0, WIDE_INTEGERS, "dsss", .execute = add_with_carry},
    {"madc", M(lo), M(cc), WIDE_INTEGERS, "dsss", .execute = add_with_carry},
    {"madc", M(hi), M(cc), WIDE_INTEGERS, "dsss", .execute = add_with_carry},
    {"mul24", M(lo), 0, T(u32) | T(s32), "dss", multiply_24},
    {"sad", 0, 0, INTEGERS, "dsss", add_distance},
    {"div", 0, 0, INTEGERS, "dss", divide},
    {"rem", 0, 0, INTEGERS, "dss", remainder_of},
    {"neg", 0, 0, SIGNED, "ds", negate},
    {"abs", 0, 0, SIGNED, "ds", absolute},
    {"min", 0, 0, INTEGERS, "dss", minimum},
    {"max", 0, 0, INTEGERS, "dss", maximum},
    {"min", M(relu), 0, T(s32), "dss", minimum, .sm = 90, .version = 80},
    {"max", M(relu), 0, T(s32), "dss", maximum, .sm = 90, .version = 80},
    {"add", 0, 0, PAIRS, "dss", add, .sm = 90, .version = 80, .prepare = prepare_halves},
    {"min", 0, M(relu), PAIRS, "dss", minimum, .sm = 90, .version = 80, .prepare = prepare_halves},
    {"max", 0, M(relu), PAIRS, "dss", maximum, .sm = 90, .version = 80, .prepare = prepare_halves},
    {"and", 0, 0, T(pred) | BITS, "dss", and_bits},
    {"or", 0, 0, T(pred) | BITS, "dss", or_bits},
    {"xor", 0, 0, T(pred) | BITS, "dss", xor_bits},
    {"not", 0, 0, T(pred) | BITS, "ds", not_bits},
    {"lop3", 0, 0, T(b32), "dssss", logic3},
    {"shl", 0, 0, BITS, "dss", shift_left},
    {"shr", 0, 0, BITS | INTEGERS, "dss", shift_down},
    {"shf", M(l), SHIFT_MODES, T(b32), "dsss", shift_funnel},
    {"shf", M(r), SHIFT_MODES, T(b32), "dsss", shift_funnel},
    {"popc", 0, 0, WORDS, "ds", count_ones},
    {"clz", 0, 0, WORDS, "ds", count_leading_zeros},
    {"bfind", 0, M(shiftamt), WIDE_INTEGERS, "ds", find_leading_bit},
    {"brev", 0, 0, WORDS, "ds", reverse_bits},
    {"bfe", 0, 0, WIDE_INTEGERS, "dsss", field_extract},
    {"bfi", 0, 0, WORDS, "dssss", field_insert},
    {"bmsk", 0, SHIFT_MODES, T(b32), "dss", make_mask, .version = 76},
    {"szext", 0, SHIFT_MODES, T(u32) | T(s32), "dss", extend_field, .version = 76},
    {"prmt", 0, 0, T(b32), "dsss", permute_bytes},
    {"selp", 0, 0, BITS | INTEGERS | FLOATS, "dsss", choose},
    {"setp", 0, COMPARISONS, BITS | INTEGERS, "dss", compare, .prepare = prepare_comparison},
    {0},
};
