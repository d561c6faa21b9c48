/* What the lanes of a warp work out together: votes, matches and reductions. */
#include "tests/emulator/ptx/warp.h"

/* The lanes that a lane's last operand names, of those that have come. */
static uint32_t members_of(const Warp *warp, const Instruction *instruction, uint32_t mask,
                           int lane) {
    return mask & row_of(warp, instruction, instruction->n_operands - 1)[lane];
}

static uint32_t lanes_that_hold(const uint64_t *predicate, uint32_t mask) {
    uint32_t holding = 0;
    set_each (lane, mask)
        holding |= (uint32_t)(predicate[lane] & 1) << lane;
    return holding;
}

static void list_active(Warp *warp, const Instruction *instruction, uint32_t mask) {
    set_each (lane, mask)
        row_of(warp, instruction, 0)[lane] = mask;
}

static void vote(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    uint32_t holding = lanes_that_hold(row_of(warp, instruction, 1), mask);
    set_each (lane, mask) {
        uint32_t members = members_of(warp, instruction, mask, lane), ayes = holding & members;
        row_of(warp, instruction, 0)[lane] = has(op, M(ballot)) ? ayes
                                             : has(op, M(any))
                                                 ? ayes != 0
                                                 : ayes == members || (has(op, M(uni)) && !ayes);
    }
}

static void match(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Opcode *op = instruction->op;
    const uint64_t *values = row_of(warp, instruction, instruction->n_destinations);
    Row found, all_alike;
    set_each (lane, mask) {
        uint32_t members = members_of(warp, instruction, mask, lane), alike = 0;
        set_each (other, members)
            alike |= (uint32_t)!((values[lane] ^ values[other]) & op->width.mask) << other;
        all_alike[lane] = alike == members;
        found[lane] = has(op, M(any)) || alike == members ? alike : 0;
    }
    write_row(row_of(warp, instruction, 0), found, mask);
    if (instruction->n_destinations == 2)
        write_row(row_of(warp, instruction, 1), all_alike, mask);
}

static void reduce(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const uint64_t *values = row_of(warp, instruction, 1);
    Row totals;
    set_each (lane, mask) {
        totals[lane] = values[lane];
        set_each (other, members_of(warp, instruction, mask, lane) & ~(1u << lane))
            totals[lane] = combine_values(instruction->op, totals[lane], values[other], 0, false);
    }
    write_row(row_of(warp, instruction, 0), totals, mask);
}

/* It runs twice: to vote and arrive, and once the barrier has opened, to count. Another warp may by
 * then have voted in the next round, but in no later one. */
static void reduce_block(Warp *warp, const Instruction *instruction, uint32_t mask) {
    Ballots *own = &warp->ballots;
    own->is_waiting = !own->is_waiting;
    if (own->is_waiting) {
        uint32_t holding = lanes_that_hold(row_of(warp, instruction, 2), mask);
        own->round++;
        own->cast[own->round % 2] =
            (Ballot){own->round, __builtin_popcount(holding), __builtin_popcount(mask & ~holding)};
        block_arrive(warp->block, warp->index, row_of(warp, instruction, 1)[__builtin_ctz(mask)], 0,
                     instruction->line, true);
        warp->yields = warp->repeats = true;
        return;
    }
    int ayes = 0, noes = 0;
    for (int i = 0; i < block_warp_count(warp->block); i++) {
        const Ballot *ballot = &((const Warp *)warp->block->warps[i])->ballots.cast[own->round % 2];
        ayes += ballot->round == own->round ? ballot->ayes : 0;
        noes += ballot->round == own->round ? ballot->noes : 0;
    }
    const Opcode *op = instruction->op;
    set_each (lane, mask)
        row_of(warp, instruction, 0)[lane] = has(op, M(and))  ? noes == 0
                                             : has(op, M(or)) ? ayes > 0
                                                              : ayes;
}

// clang-format off
#define TOGETHER(root, mode, types, operands, function, ...)                                       \
    {root, M(sync) | M(mode), 0, types, operands, .execute = (function),                           \
     .control = CONTROL_MEMBERS, __VA_ARGS__}
#define REDUX(mode, types) TOGETHER("redux", mode, types, "dss", reduce, .sm = 80)
#define BLOCKWIDE(mode, type)                                                                      \
    {"bar.red", M(mode), 0, T(type), "dss", .execute = reduce_block,                               \
     .control = CONTROL_WHOLE_WARP},                                                               \
    {"barrier.red", M(mode), M(aligned), T(type), "dss", .execute = reduce_block,                  \
     .control = CONTROL_WHOLE_WARP}
// clang-format on

const Form collective_forms[] = {
    {"activemask", 0, 0, T(b32), "d", .execute = list_active},
    TOGETHER("vote", all, T(pred), "dss", vote),
    TOGETHER("vote", any, T(pred), "dss", vote),
    TOGETHER("vote", uni, T(pred), "dss", vote),
    TOGETHER("vote", ballot, T(b32), "dss", vote),
    TOGETHER("match", any, T(b32) | T(b64), "dss", match),
    TOGETHER("match", all, T(b32) | T(b64), "Dss", match),
    REDUX(add, T(u32) | T(s32)),
    REDUX(min, T(u32) | T(s32)),
    REDUX(max, T(u32) | T(s32)),
    REDUX(and, T(b32)),
    REDUX(or, T(b32)),
    REDUX(xor, T(b32)),
    BLOCKWIDE(popc, u32),
    BLOCKWIDE(and, pred),
    BLOCKWIDE(or, pred),
    {0},
};
