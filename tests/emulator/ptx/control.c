/* Branches, barriers, fences and shuffles. */
#include "tests/emulator/ptx/warp.h"

static void trap(Warp *warp, const Instruction *instruction, uint32_t mask) {
    block_fail(warp->block, FAULT_ILLEGAL, instruction->line, "thread %d traps",
               warp->index * LANES + __builtin_ctz(mask));
}

static void sleep_briefly(Warp *warp, UNUSED const Instruction *instruction, UNUSED uint32_t mask) {
    warp_poll(warp);
}

/* `bar` is short for `barrier.aligned`. */
static bool prepare_barrier(Opcode *op) {
    op->meets_anywhere = starts_with(op->form->root, "barrier") && !has(op, M(aligned));
    return true;
}

static void sync_block(Warp *warp, const Instruction *instruction, uint32_t mask) {
    int lane = __builtin_ctz(mask);
    bool counted = instruction->n_operands == 2;
    uint32_t threads = counted ? row_of(warp, instruction, 1)[lane] : 0;
    if (counted && (threads == 0 || threads % LANES))
        block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                   "a barrier for %u threads is not for whole warps", threads);
    uint32_t index = row_of(warp, instruction, 0)[lane];
    if (has(instruction->op, M(sync)))
        block_arrive(warp->block, warp->index, index, threads / LANES, instruction->line,
                     !counted && !instruction->op->meets_anywhere);
    else
        block_pass(warp->block, warp->index, index, threads / LANES, instruction->line);
    warp->yields = true;
}

static bool prepare_warp_barrier(Opcode *op) {
    return op->meets_anywhere = true;
}

static void sync_lanes(Warp *warp, const Instruction *instruction, uint32_t mask) {
    while (mask) {
        int lane = __builtin_ctz(mask);
        uint32_t members = row_of(warp, instruction, 0)[lane] | 1u << lane;
        if (members == UINT32_MAX)
            races_sync_warps(warp->block->races, 1u << warp->index);
        else
            races_sync_lanes(warp->block->races, warp->index, members);
        mask &= ~members;
    }
}

static void fence_proxy(Warp *warp, UNUSED const Instruction *instruction, UNUSED uint32_t mask) {
    races_fence(warp->block->races, warp->index);
}

static void elect(Warp *warp, const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask) {
        uint64_t leader = __builtin_ctzll((mask & row_of(warp, instruction, 2)[lane]) | 1u << lane);
        row_of(warp, instruction, 0)[lane] = leader;
        row_of(warp, instruction, 1)[lane] = lane == leader;
    }
}

static bool prepare_election(Opcode *op) {
    op->lengths[0] = 2;
    return true;
}

/* The lane to read, as the manual defines it from operands b and c; -1 if it is out of range. */
static int source_lane(const Opcode *op, int lane, int b, int c) {
    int segment = c >> 8 & 31, least = lane & segment, bound = least | (c & 31 & ~segment);
    if (has(op, M(up)))
        return lane - b >= bound ? lane - b : -1;
    int source = has(op, M(down)) ? lane + b : has(op, M(bfly)) ? lane ^ b : least | (b & ~segment);
    return source <= bound ? source : -1;
}

static void shuffle(Warp *warp, const Instruction *instruction, uint32_t mask) {
    int first = instruction->n_destinations;
    const uint64_t *a = row_of(warp, instruction, first), *b = row_of(warp, instruction, first + 1),
                   *c = row_of(warp, instruction, first + 2),
                   *members = row_of(warp, instruction, first + 3);
    Row values, in_range;
    set_each (lane, mask) {
        int source = source_lane(instruction->op, lane, b[lane] & 31, c[lane] & 0xffff);
        in_range[lane] = source >= 0;
        source = source >= 0 ? source : (int)lane;
        values[lane] = (mask & members[lane]) >> source & 1 ? a[source] : POISON;
    }
    write_row(row_of(warp, instruction, 0), values, mask);
    if (first == 2)
        write_row(row_of(warp, instruction, 1), in_range, mask);
}

// clang-format off
#define SHUFFLE(mode)                                                                              \
    {"shfl", M(sync) | M(mode), 0, T(b32), "Dssss", .execute = shuffle, .control = CONTROL_MEMBERS}
#define BARRIER(root, required, optional, operands)                                                \
    {root, required, M(cta) | (optional), 0, operands, .execute = sync_block,                      \
     .control = CONTROL_WHOLE_WARP, .prepare = prepare_barrier}
// clang-format on

const Form control_forms[] = {
    {"bra", 0, M(uni), 0, "l", .control = CONTROL_BRANCH},
    {"ret", 0, M(uni), 0, "", .control = CONTROL_EXIT},
    {"exit", 0, 0, 0, "", .control = CONTROL_EXIT},
    {"trap", 0, 0, 0, "", .execute = trap},
    {"nanosleep", 0, 0, T(u32), "s", .execute = sleep_briefly},
    /* Every access takes effect at once, so a fence has nothing to do. */
    {"fence", 0, M(sc) | M(acq_rel) | M(acquire) | M(release) | SCOPES, 0, ""},
    {"membar", 0, M(cta) | M(gl) | M(sys), 0, ""},
    {"fence.mbarrier_init", M(release) | M(cluster), 0, 0, "", .version = 80},
    {"fence.proxy.async", M(global), 0, 0, "", .sm = 90, .version = 80},
    {"fence.proxy.async", 0, M(shared), 0, "", .execute = fence_proxy, .sm = 90, .version = 80},
    BARRIER("bar", M(sync), 0, "s?s"),
    BARRIER("barrier", M(sync), M(aligned), "s?s"),
    BARRIER("bar.arrive", 0, 0, "ss"),
    BARRIER("bar.cta.arrive", 0, 0, "ss"),
    BARRIER("barrier.arrive", 0, M(aligned), "ss"),
    BARRIER("barrier.cta.arrive", 0, M(aligned), "ss"),
    {"elect", M(sync), 0, 0, "Ds", .execute = elect, .sm = 90, .version = 80,
     .control = CONTROL_MEMBERS, .prepare = prepare_election},
    {"bar", M(warp) | M(sync), 0, 0, "s", .execute = sync_lanes, .control = CONTROL_MEMBERS,
     .prepare = prepare_warp_barrier},
    SHUFFLE(up),
    SHUFFLE(down),
    SHUFFLE(bfly),
    SHUFFLE(idx),
    {0},
};
