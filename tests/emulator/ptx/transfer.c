/* Loads, stores, atomics and asynchronous copies. */
#include <sys/param.h>

#include "tests/emulator/ptx/real.h"
#include "tests/emulator/ptx/spaces.h"

enum { MAX_ACCESS_BYTES = 32 };

#define STRONG (M(volatile) | M(relaxed) | M(acquire) | M(release) | M(acq_rel))

static uint64_t get_bits(const uint8_t *data, int bytes) {
    uint64_t value = 0;
    /* A copy of a constant size is one move. */
    if (bytes == 4)
        memcpy(&value, data, 4);
    else
        memcpy(&value, data, bytes);
    return value;
}

static void convert_address(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    uint64_t window = space_window(space_of(op));
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = has(op, M(to)) ? in[0][lane] - window : in[0][lane] + window;
}

static bool prepare_vector(Opcode *op) {
    int length = has(op, M(v8)) ? 8 : has(op, M(v4)) ? 4 : has(op, M(v2)) ? 2 : 1;
    int bytes = length * type_bytes(op->types[0]);
    op->lengths[0] = op->lengths[1] = length;
    if (bytes == MAX_ACCESS_BYTES) {
        op->sm = 100;
        op->version = 88;
    }
    return op->n_types == 1 && bytes <= MAX_ACCESS_BYTES &&
           (length < 8 || bytes == MAX_ACCESS_BYTES);
}

static void load(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int length = instruction->n_destinations, bytes = type_bytes(op->types[0]);
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, length, space_of(op),
                  has(op, M(nc)) ? ACTION_READ_CONSTANT : ACTION_READ, length * bytes);
    transfer.access.strong = has(op, STRONG) || instruction->is_guess;
    set_each (lane, mask) {
        const uint8_t *data = transfer_locate(&transfer, lane, NULL);
        if (!data)
            return;
        for (int i = 0; i < length; i++)
            row_of(warp, instruction, i)[lane] =
                extend(get_bits(data + i * bytes, bytes), op->width);
    }
    transfer_count(&transfer);
    if (transfer.access.strong)
        warp_poll(warp);
}

static void store(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int length = op->lengths[1], bytes = type_bytes(op->types[0]);
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, 0, space_of(op), ACTION_WRITE, length * bytes);
    transfer.access.strong = has(op, STRONG);
    set_each (lane, mask) {
        uint8_t packed[MAX_ACCESS_BYTES + sizeof(uint64_t)];
        for (int i = 0; i < length; i++)
            memcpy(packed + i * bytes, &row_of(warp, instruction, 1 + i)[lane], sizeof(uint64_t));
        uint8_t *data = transfer_locate(&transfer, lane, packed);
        if (!data)
            return;
        memcpy(data, packed, transfer.access.bytes);
    }
    transfer_count(&transfer);
}

static uint64_t add_floats(Type packed, uint64_t a, uint64_t b, bool flushes) {
    Type type = real_scalar_type(packed);
    uint64_t result = 0;
    for (int part = 0; part < type_info[packed].count; part++) {
        int shift = part * type_info[type].bits;
        uint64_t x = flushes ? real_flush(a, type) : a >> shift;
        uint64_t y = flushes ? real_flush(b, type) : b >> shift;
        result |= real_to_bits(real_from_bits(x, type) + real_from_bits(y, type), type) << shift;
    }
    return flushes ? real_flush(result, type) : result;
}

/* An atomic sum of f32 in global memory flushes subnormals. */
uint64_t combine_values(const Opcode *op, uint64_t old, uint64_t b, uint64_t c, bool global) {
    Type type = op->types[0];
    if (type_info[type].class == CLASS_F)
        return add_floats(type, old, b, global && type == TYPE_f32);
    uint64_t x = (old ^ op->width.sign) & op->width.mask, y = (b ^ op->width.sign) & op->width.mask;
    return has(op, M(add))    ? old + b
           : has(op, M(min))  ? (x < y ? old : b)
           : has(op, M(max))  ? (x > y ? old : b)
           : has(op, M(and))  ? old & b
           : has(op, M(or))   ? old | b
           : has(op, M(xor))  ? old ^ b
           : has(op, M(exch)) ? b
           : has(op, M(inc))  ? (x >= y ? 0 : old + 1)
           : has(op, M(dec))  ? (x == 0 || x > y ? b : old - 1)
           : x == y           ? c
                              : old;
}

/* atom, and red, which gives nothing back. */
static void update(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    int address = instruction->n_destinations, bytes = type_bytes(op->types[0]);
    int length = op->lengths[1] ?: 1;
    const uint64_t *c = row_of(warp, instruction, instruction->n_operands - 1);
    Transfer transfer;
    transfer_init(&transfer, warp, instruction, address, space_of(op), ACTION_WRITE,
                  length * bytes);
    transfer.access.strong = true;
    set_each (lane, mask) {
        uint8_t *data = transfer_locate(&transfer, lane, NULL);
        if (!data)
            return;
        uint64_t olds[MAX_ACCESS_BYTES / 2];
        for (int i = 0; i < length; i++) {
            olds[i] = get_bits(data + i * bytes, bytes);
            uint64_t new =
                combine_values(op, olds[i], row_of(warp, instruction, address + 1 + i)[lane],
                               c[lane], transfer.global_lanes >> lane & 1);
            memcpy(data + i * bytes, &new, bytes);
        }
        for (int i = 0; i < length && instruction->n_destinations; i++)
            row_of(warp, instruction, i)[lane] = olds[i];
    }
    transfer_count(&transfer);
    if (instruction->n_destinations)
        warp_poll(warp);
}

static bool prepare_vector_update(Opcode *op) {
    bool fits = prepare_vector(op);
    op->lengths[2] = op->lengths[1];
    return fits;
}

static void is_in_space(const Opcode *op, uint64_t *out, const uint64_t *const in[4]) {
    for (int lane = 0; lane < LANES; lane++)
        out[lane] = space_of_address(in[0][lane]) == space_of(op);
}

/* The optional fourth operand is how much to read, or a predicate that says to read nothing. The
 * rest is filled with zeros. */
static uint32_t source_bytes(const Warp *warp, const Instruction *instruction, int lane,
                             uint32_t bytes) {
    int last = instruction->n_operands - 1;
    uint32_t value = row_of(warp, instruction, last)[lane];
    return instruction->operands[last].bits != 1 ? value : value & 1 ? 0 : bytes;
}

static void start_copy(Warp *warp, const Instruction *instruction, uint32_t mask) {
    uint32_t bytes = row_of(warp, instruction, 2)[__builtin_ctz(mask)];
    bool allowed = bytes == 16 || (has(instruction->op, M(ca)) && (bytes == 4 || bytes == 8));
    Transfer to, from;
    transfer_init(&to, warp, instruction, 0, SPACE_SHARED, ACTION_START_COPY, bytes);
    transfer_init(&from, warp, instruction, 1, SPACE_GLOBAL, ACTION_READ, bytes);
    set_each (lane, mask) {
        Copy copy = {.group = warp->committed_groups[lane]};
        uint32_t read = source_bytes(warp, instruction, lane, bytes);
        if (!allowed || read > bytes) {
            block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                       "this instruction cannot copy %u of %u bytes", read, bytes);
            return;
        }
        from.access.bytes = read;
        const uint8_t *data = read ? transfer_locate(&from, lane, NULL) : copy.data;
        if (!data)
            return;
        memmove(copy.data, data, read);
        if (!transfer_locate(&to, lane, copy.data))
            return;
        copy.access = to.access;
        copy.access.action = ACTION_END_COPY;
        vec_push(&warp->arena, &warp->copies, copy);
    }
    transfer_count(&to);
    transfer_count(&from);
}

static void commit_copies(Warp *warp, UNUSED const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask)
        warp->committed_groups[lane]++;
}

/* Lands the lanes' copies, but for those in the newest groups that the operand counts. */
static void await_copies(Warp *warp, const Instruction *instruction, uint32_t mask) {
    uint32_t newest = 0;
    if (instruction->n_operands)
        newest = row_of(warp, instruction, 0)[__builtin_ctz(mask)];
    else
        commit_copies(warp, instruction, mask);
    int kept = 0;
    vec_each (copy, &warp->copies) {
        const Access *access = &copy->access;
        if (!(mask >> access->lane & 1) ||
            warp->committed_groups[access->lane] - copy->group <= newest) {
            warp->copies.items[kept++] = *copy;
            continue;
        }
        uint8_t *data = shared_locate(warp, access, access->bytes, copy->data);
        if (!data)
            return;
        memcpy(data, copy->data, access->bytes);
    }
    warp->copies.count = kept;
}

#define STORABLE (T(b8) | T(u8) | T(s8) | BITS | INTEGERS | FLOATS)
#define MOVE_OPTIONS (SPACES | STRONG | SCOPES | M(v2) | M(v4) | M(v8) | M(ca) | M(cg) | M(hint))
#define ATOMIC_OPTIONS (M(global) | M(shared) | STRONG | SCOPES)
#define ORDERED (T(u32) | T(s32) | T(u64) | T(s64))
// clang-format off
#define ATOMIC(operation, types, ...)                                                              \
    {"atom", operation, ATOMIC_OPTIONS, types, "dms", .execute = update, __VA_ARGS__},             \
    {"red", operation, ATOMIC_OPTIONS, types, "ms", .execute = update, __VA_ARGS__}
#define ASYNC(required, optional, operands, function)                                              \
    {"cp", M(async) | (required), optional, 0, operands, .execute = (function), .sm = 80}
// clang-format on

const Form transfer_forms[] = {
    {"ld", 0, MOVE_OPTIONS | M(nc), STORABLE, "Dm", .execute = load, .prepare = prepare_vector},
    {"st", 0, MOVE_OPTIONS, STORABLE, "mS", .execute = store, .prepare = prepare_vector},
    {"cvta", 0, SPACES | M(to), T(u64), "ds", convert_address},
    {"isspacep", 0, SPACES, 0, "ds", is_in_space},
    {"prefetch.global.L2", 0, 0, 0, "m"},
    {"prefetch.global.L1", 0, 0, 0, "m"},
    ATOMIC(M(add), T(u32) | T(s32) | T(u64) | FLOATS),
    ATOMIC(M(add) | M(noftz), T(f16) | T(f16x2)),
    ATOMIC(M(add) | M(noftz), T(bf16) | T(bf16x2), .sm = 90),
    {"atom", M(add) | M(global), STRONG | SCOPES | M(v2) | M(v4), T(f32), "DmS", .execute = update,
     .sm = 90, .prepare = prepare_vector_update},
    {"red", M(add) | M(global), STRONG | SCOPES | M(v2) | M(v4), T(f32), "mS", .execute = update,
     .sm = 90, .prepare = prepare_vector_update},
    ATOMIC(M(inc), T(u32)),
    ATOMIC(M(dec), T(u32)),
    ATOMIC(M(min), ORDERED),
    ATOMIC(M(max), ORDERED),
    ATOMIC(M(and), T(b32) | T(b64)),
    ATOMIC(M(or), T(b32) | T(b64)),
    ATOMIC(M(xor), T(b32) | T(b64)),
    {"atom", M(exch), ATOMIC_OPTIONS, T(b32) | T(b64), "dms", .execute = update},
    {"atom", M(cas), ATOMIC_OPTIONS, BITS, "dmss", .execute = update},
    ASYNC(M(ca) | M(shared) | M(global), M(hint), "mms?s", start_copy),
    ASYNC(M(cg) | M(shared) | M(global), M(hint), "mms?s", start_copy),
    ASYNC(M(commit_group), 0, "", commit_copies),
    ASYNC(M(wait_group), 0, "s", await_copies),
    ASYNC(M(wait_all), 0, "", await_copies),
    {0},
};
