/* Loads, stores, atomics and fences. An op's first input is its address. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"
#include "tests/emulator/machine/access.h"
#include "tests/emulator/machine/traffic.h"

enum { MAX_ACCESS_BYTES = 1024, WORD_BYTES = 4, WIDEST_BYTES = 16 };
enum { FENCES_LDS = 1, FENCES_GLOBAL = 2 };

/* One op's access in each lane in turn. */
typedef struct Visit {
    Wave *wave;
    const Op *op;
    Access access;
    int alignment;
    LaneSet lds_lanes, global_lanes; /* that have been located */
} Visit;

static Visit visit_begin(Wave *wave, const Op *op, Action action, int bytes) {
    Access access = {action, op->strong, wave->index, .line = wave_line(wave, op), .bytes = bytes};
    return (Visit){wave, op, access, op->alignment};
}

static uint64_t flat_address(Space space, uint64_t address) {
    return space == SPACE_LDS       ? aperture_base(APERTURE_LDS) | (uint32_t)address
           : space == SPACE_PRIVATE ? aperture_base(APERTURE_PRIVATE) | (uint32_t)address
                                    : address;
}

/* The memory that no other thread can write. */
static uint8_t *locate_unshared(const Visit *visit, Aperture aperture) {
    const Access *access = &visit->access;
    Wave *wave = visit->wave;
    const Program *program = wave->launch->program;
    bool is_private = aperture == APERTURE_PRIVATE, is_table = aperture == APERTURE_TABLES;
    uint64_t size = is_private ? program->private_bytes
                    : is_table ? (uint32_t)program->tables.count
                               : wave->launch->argument_bytes;
    uint8_t *data = is_private ? wave->private_memory + access->lane * size
                    : is_table ? program->tables.items
                               : wave->launch->arguments;
    if (access->address + access->bytes <= size && (is_private || access->action != ACTION_WRITE))
        return data + access->address;
    wave_fail(wave, visit->op, FAULT_STRAY, access->lane,
              "makes a stray access: %d bytes at %#" PRIx64 " of its %s, which has %" PRIu64,
              access->bytes, access->address,
              is_private ? "private memory"
              : is_table ? "constant tables"
                         : "kernarg segment",
              size);
    return NULL;
}

/* The hardware takes any address, but the race checks go by words, so one that straddles them is
 * checked a byte at a time. The address must be as aligned as the instruction claims. */
static uint8_t *locate_shared(const Visit *visit, bool in_lds, const uint8_t *new) {
    Block *block = in_lds ? visit->wave->block : &visit->wave->global->twin;
    Access access = visit->access;
    int offset = access.address % WORD_BYTES;
    if (offset == 0 || offset + access.bytes <= WORD_BYTES)
        return block_access(block, in_lds, &access, visit->alignment, new);
    access.bytes = 1;
    uint8_t *data = block_access(block, in_lds, &access, visit->alignment, new);
    for (int i = 1; data && i < visit->access.bytes; i++) {
        access.address++;
        if (!block_access(block, in_lds, &access, 1, new ? new + i : NULL))
            return NULL;
    }
    return data;
}

/* Gives a lane's bytes, or NULL after failing the launch. `new` is as in block_access(). */
static uint8_t *locate(Visit *visit, int lane, uint64_t address, const uint8_t *new) {
    Aperture aperture = address >> APERTURE_SHIFT;
    aperture = aperture <= APERTURE_TABLES ? aperture : APERTURE_GLOBAL;
    visit->access.lane = lane;
    visit->access.address = address - aperture_base(aperture);
    if (aperture > APERTURE_LDS)
        return locate_unshared(visit, aperture);
    bool in_lds = aperture == APERTURE_LDS;
    *(in_lds ? &visit->lds_lanes : &visit->global_lanes) |= (LaneSet)1 << lane;
    if (in_lds && visit->access.action == ACTION_WRITE && !visit->access.strong)
        visit->wave->unfenced_line = visit->access.line;
    visit->wave->has_unfenced_global |= !in_lds;
    return locate_shared(visit, in_lds, new);
}

static uint8_t *locate_lane(Visit *visit, int lane, const uint8_t *new) {
    uint64_t address = wave_row(visit->wave, visit->op->in[0])[lane];
    return locate(visit, lane, flat_address(visit->op->space, address), new);
}

/* Within each half of a wave, the second four of every eight lanes trade places with those 16 on.
 */
static int paired_read_conflicts(const uint64_t *addresses, LaneSet lanes) {
    uint64_t moved[MAX_LANES];
    LaneSet moved_lanes = 0;
    set_each (lane, lanes) {
        int place = lane & 4 ? lane ^ 16 : lane;
        moved[place] = addresses[lane];
        moved_lanes |= (LaneSet)1 << place;
    }
    return traffic_bank_conflicts(moved, moved_lanes, WIDEST_BYTES);
}

/* A wider access becomes several instructions, each of which wastes as much as the first. */
static void count_traffic(const Visit *visit) {
    WaveLaunch *launch = visit->wave->launch;
    const uint64_t *addresses = wave_row(visit->wave, visit->op->in[0]);
    int at = wave_place(visit->wave, visit->op), bytes = visit->access.bytes;
    int unit = MIN(bytes & -bytes, WIDEST_BYTES);
    if (visit->global_lanes)
        launch->wasted_sectors[at] +=
            traffic_wasted_sectors(addresses, visit->global_lanes, MIN(bytes & -bytes, 32));
    if (!visit->lds_lanes)
        return;
    bool pairs = launch->traits.pairs_lds_reads && unit == WIDEST_BYTES &&
                 visit->access.action == ACTION_READ;
    launch->bank_conflicts[at] +=
        bytes / unit *
        (pairs ? paired_read_conflicts(addresses, visit->lds_lanes)
               : traffic_bank_conflicts(addresses, visit->lds_lanes, unit));
}

static int element_bytes(const Op *op) {
    return MIN(howmany(op->kind.bits, 8), 8);
}

static uint64_t read_bytes(const uint8_t *data, int count) {
    uint64_t value = 0;
    if (count == 4)
        memcpy(&value, data, 4);
    else if (count == 2)
        memcpy(&value, data, 2);
    else
        memcpy(&value, data, count);
    return value;
}

/* The `number` of a load or a store is its bytes. */
static void load(Wave *wave, const Op *op, LaneSet lanes) {
    Visit visit = visit_begin(wave, op, ACTION_READ, op->number);
    const uint8_t *data[MAX_LANES];
    set_each (lane, lanes)
        if (!(data[lane] = locate_lane(&visit, lane, NULL)))
            return;
    for (int i = 0, step = element_bytes(op); i < op->n_out; i++) {
        uint64_t *out = wave_row(wave, op->out[i]), mask = low_bits(op->kind.bits);
        int count = MIN(step, op->number - i * step);
        set_each (lane, lanes)
            out[lane] = read_bytes(data[lane] + i * step, count) & mask;
    }
    count_traffic(&visit);
    if (op->strong)
        wave_poll(wave);
}

static void store(Wave *wave, const Op *op, LaneSet lanes) {
    Visit visit = visit_begin(wave, op, ACTION_WRITE, op->number);
    set_each (lane, lanes) {
        uint8_t packed[MAX_ACCESS_BYTES + sizeof(uint64_t)];
        for (int i = 1, step = element_bytes(op); i < op->n_in; i++)
            memcpy(packed + (i - 1) * step, &wave_row(wave, op->in[i])[lane], sizeof(uint64_t));
        uint8_t *data = locate_lane(&visit, lane, packed);
        if (!data)
            return;
        memcpy(data, packed, op->number);
    }
    count_traffic(&visit);
}

static void update(Wave *wave, const Op *op, LaneSet lanes) {
    int bytes = element_bytes(op);
    Visit visit = visit_begin(wave, op, ACTION_WRITE, bytes * op->n_out);
    set_each (lane, lanes) {
        uint8_t *data = locate_lane(&visit, lane, NULL);
        for (int i = 0; data && i < op->n_out; i++, data += bytes) {
            uint64_t old = read_bytes(data, bytes), new;
            const uint64_t *operand = &wave_row(wave, op->in[1 + i])[lane];
            op->lanewise(op, 1, &new, (const uint64_t *[]){&old, operand, operand});
            memcpy(data, &new, bytes);
            wave_row(wave, op->out[i])[lane] = old;
        }
    }
    count_traffic(&visit);
    if (op->number)
        wave_poll(wave);
}

static void compare_and_swap(Wave *wave, const Op *op, LaneSet lanes) {
    int bytes = element_bytes(op);
    Visit visit = visit_begin(wave, op, ACTION_WRITE, bytes);
    set_each (lane, lanes) {
        uint8_t *data = locate_lane(&visit, lane, NULL);
        if (!data)
            return;
        uint64_t old = read_bytes(data, bytes);
        bool matches = old == wave_row(wave, op->in[1])[lane];
        if (matches)
            memcpy(data, &wave_row(wave, op->in[2])[lane], bytes);
        wave_row(wave, op->out[0])[lane] = old;
        wave_row(wave, op->out[1])[lane] = matches;
    }
    count_traffic(&visit);
    wave_poll(wave);
}

/* The `number` says which memories. */
static void wait_for_accesses(Wave *wave, const Op *op, LaneSet lanes) {
    (void)lanes;
    if (op->number & FENCES_LDS)
        wave->unfenced_line = 0;
    if (op->number & FENCES_GLOBAL)
        wave->has_unfenced_global = false;
}

/* Its !mmra tag, or list of tags, may confine a fence to "local" or to "global" memory. */
static int named_memories(LLVMValueRef node) {
    unsigned length;
    const char *text = LLVMGetMDString(node, &length);
    if (text)
        return length == strlen("local") && !memcmp(text, "local", length)     ? FENCES_LDS
               : length == strlen("global") && !memcmp(text, "global", length) ? FENCES_GLOBAL
                                                                               : 0;
    int memories = 0;
    for (int i = 0; i < LLVMGetNumOperands(node); i++)
        memories |= named_memories(LLVMGetOperand(node, i));
    return memories;
}

/* Every access takes effect at once, so all that matters is whether it lets a barrier order them.
 */
static void decode_fence(Decoder *d, LLVMValueRef fence) {
    unsigned scope = LLVMGetAtomicSyncScopeID(fence);
    bool is_narrow = LLVMIsAtomicSingleThread(fence) ||
                     scope == LLVMGetSyncScopeID(d->context, "wavefront", strlen("wavefront"));
    LLVMValueRef tags =
        LLVMGetMetadata(fence, LLVMGetMDKindIDInContext(d->context, "mmra", strlen("mmra")));
    int memories = (tags ? named_memories(tags) : 0) ?: FENCES_LDS | FENCES_GLOBAL;
    if (!is_narrow && LLVMGetOrdering(fence) != LLVMAtomicOrderingAcquire)
        emit(d, "fence", (Op){wait_for_accesses, .number = memories}, (Rows){0}, (Rows){0});
}

static Rows decode_alloca(Decoder *d, LLVMValueRef alloca) {
    uint32_t at = roundup(d->program->private_bytes, LLVMGetAlignment(alloca));
    d->program->private_bytes = at + LLVMABISizeOfType(d->layout, LLVMGetAllocatedType(alloca)) *
                                         operand_number(d, alloca, 0);
    return rows_single(d, row_constant(d, at));
}

static Space space_of(LLVMValueRef pointer) {
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

static void choose_update(Decoder *d, LLVMValueRef instruction, Op *op) {
    static const char *const names[] = {
        [LLVMAtomicRMWBinOpXchg] = "xchg",   [LLVMAtomicRMWBinOpAdd] = "add",
        [LLVMAtomicRMWBinOpSub] = "sub",     [LLVMAtomicRMWBinOpAnd] = "and",
        [LLVMAtomicRMWBinOpNand] = "nand",   [LLVMAtomicRMWBinOpOr] = "or",
        [LLVMAtomicRMWBinOpXor] = "xor",     [LLVMAtomicRMWBinOpMax] = "smax",
        [LLVMAtomicRMWBinOpMin] = "smin",    [LLVMAtomicRMWBinOpUMax] = "umax",
        [LLVMAtomicRMWBinOpUMin] = "umin",   [LLVMAtomicRMWBinOpFAdd] = "fadd",
        [LLVMAtomicRMWBinOpFSub] = "fsub",   [LLVMAtomicRMWBinOpFMax] = "maxnum",
        [LLVMAtomicRMWBinOpFMin] = "minnum",
    };
    LLVMAtomicRMWBinOp which = LLVMGetAtomicRMWBinOp(instruction);
    if (which < COUNT_OF(names))
        operation_apply(operation_find(names[which]), op);
    else
        decoder_refuse(d, "it is not emulated");
    /* One whose result is used may be waiting for another block. */
    op->number = LLVMGetFirstUse(instruction) != NULL;
}

static const char *access_name(Decoder *d, const char *verb, Space space, int64_t bytes) {
    static const char *const spaces[] = {"flat", "global", "region", "lds", "constant", "private"};
    if (space > SPACE_PRIVATE)
        decoder_refuse(d, "its address space is not emulated");
    return arena_format(&d->program->arena, "%s.%s.b%d", verb, spaces[MIN(space, SPACE_PRIVATE)],
                        (int)bytes * 8);
}

static Rows decode_transfer(Decoder *d, LLVMValueRef instruction, LLVMOpcode opcode) {
    bool loads = opcode == LLVMLoad, stores = opcode == LLVMStore;
    LLVMValueRef pointer = LLVMGetOperand(instruction, stores);
    LLVMTypeRef type = LLVMTypeOf(loads ? instruction : LLVMGetOperand(instruction, !stores));
    int64_t bytes = LLVMStoreSizeOfType(d->layout, type);
    Kind kind = kind_of(d, type);
    Op op = {loads                     ? load
             : stores                  ? store
             : opcode == LLVMAtomicRMW ? update
                                       : compare_and_swap,
             .kind = kind,
             kind,
             bytes,
             space_of(pointer),
             LLVMGetAlignment(instruction),
             LLVMIsAtomic(instruction) || LLVMGetVolatile(instruction)};
    if (bytes > MAX_ACCESS_BYTES || (kind.bits % 8 && count_rows(d, type) > 1))
        decoder_refuse(d, "its type is not emulated in memory");
    if (opcode == LLVMAtomicRMW)
        choose_update(d, instruction, &op);

    VEC(Row) in = {0};
    vec_push(&d->arena, &in, *rows_of(d, pointer).at);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        Rows rows = operand_rows(d, instruction, i);
        for (int j = 0; j < rows.count && i != stores; j++)
            vec_push(&d->arena, &in, rows.at[j]);
    }
    Rows out = rows_fresh(d, count_rows(d, LLVMTypeOf(instruction)));
    Step *step = emit(d,
                      access_name(d,
                                  loads    ? "load"
                                  : stores ? "store"
                                           : "atomic",
                                  op.space, bytes),
                      op, out, (Rows){in.items, in.count});
    step->is_load = loads;
    step->is_global = op.space <= SPACE_GLOBAL;
    step->weight = d->program->lanes;
    return out;
}

Rows decode_access(Decoder *d, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMAlloca)
        return decode_alloca(d, instruction);
    if (opcode != LLVMFence)
        return decode_transfer(d, instruction, opcode);
    decode_fence(d, instruction);
    return (Rows){0};
}

/* memset, memcpy and memmove, whose inputs are where to, from what, and how many bytes. The
 * `number` is the source's address space, or -1 if the source is a byte. */
static void fill_or_copy(Wave *wave, const Op *op, LaneSet lanes) {
    Visit reader = visit_begin(wave, op, ACTION_READ, 1);
    Visit writer = visit_begin(wave, op, ACTION_WRITE, 1);
    set_each (lane, lanes) {
        uint64_t to = flat_address(op->space, wave_row(wave, op->in[0])[lane]);
        uint64_t from = wave_row(wave, op->in[1])[lane], count = wave_row(wave, op->in[2])[lane];
        uint8_t filler = from;
        from = op->number < 0 ? to : flat_address(op->number, from);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t at = to > from ? count - 1 - i : i;
            const uint8_t *byte = op->number < 0 ? &filler : locate(&reader, lane, from + at, NULL);
            uint8_t *data = byte ? locate(&writer, lane, to + at, byte) : NULL;
            if (!data)
                return;
            *data = *byte;
        }
    }
}

static Rows decode_fill_or_copy(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    Rows out = decode_plainly(d, call, intrinsic);
    Op *op = &d->program->ops.items[d->program->ops.count - 1];
    op->space = space_of(LLVMGetOperand(call, 0));
    op->number = intrinsic->number ?: space_of(LLVMGetOperand(call, 1));
    op->alignment = 1;
    return out;
}

const Intrinsic memory_intrinsics[] = {
    {"memset", decode_fill_or_copy, fill_or_copy, -1},
    {"memcpy", decode_fill_or_copy, fill_or_copy},
    {"memmove", decode_fill_or_copy, fill_or_copy},
    {0},
};
