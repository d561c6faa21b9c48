/* A phase ends when no arrivals and no bytes are pending. Those who see it end then know all that
 * those who arrived knew, and have sighted the copies that it counted. */
#include "tests/emulator/ptx/mbarrier.h"

#include <stdlib.h>
#include <string.h>

#include "tests/emulator/ptx/spaces.h"

enum { MAX_COUNT = (1 << 20) - 1 };

/* A barrier's own 8 bytes hold only this, which shows whether they have been written over. */
static const uint64_t valid_mark = UINT64_C(0x726569727261626d);

typedef struct Mbarrier {
    uint32_t address;
    int64_t expected, pending, pending_bytes;
    uint64_t phase;
    bool unseen;     /* no wait has yet seen the last phase end */
    WarpSet refused; /* that have had their first try at this one */
    Knowledge gathered, published;
    VEC(Delivery *) deliveries;
    int n_landed, n_published, n_sighted[MAX_WARPS];
    struct Mbarrier *next;
} Mbarrier;

/* One lane's instruction on a barrier. */
typedef struct Use {
    Warp *warp;
    const Instruction *instruction;
    int lane;
    Transfer transfer;
} Use;

#define REFUSE(use, ...) \
    block_fail((use)->warp->block, FAULT_ILLEGAL, (use)->instruction->line, __VA_ARGS__)

static void use_init(Use *use, Warp *warp, const Instruction *instruction, int operand,
                     Action action) {
    use->warp = warp;
    use->instruction = instruction;
    Space space = has(instruction->op, M(shared)) ? SPACE_SHARED : SPACE_GENERIC;
    transfer_init(&use->transfer, warp, instruction, operand, space, action, sizeof valid_mark);
}

static uint32_t operand_value(const Use *use, int operand) {
    return row_of(use->warp, use->instruction, operand)[use->lane];
}

/* Gives the barrier's bytes, and what was last made there, if anything. */
static uint8_t *locate(Use *use, int lane, const void *new, Mbarrier **ret_barrier) {
    use->lane = lane;
    uint8_t *data = transfer_locate(&use->transfer, lane, new);
    if (data && !(use->transfer.shared_lanes >> lane & 1)) {
        REFUSE(use, "an mbarrier must be in shared memory");
        return NULL;
    }
    Mbarrier *barrier = use->warp->async->mbarriers;
    while (barrier && barrier->address != use->transfer.access.address)
        barrier = barrier->next;
    *ret_barrier = barrier;
    return data;
}

static Mbarrier *find(Use *use, int lane) {
    Mbarrier *barrier;
    const uint8_t *data = locate(use, lane, NULL, &barrier);
    if (data && barrier && memcmp(data, &valid_mark, sizeof valid_mark) == 0)
        return barrier;
    REFUSE(use, "there is no mbarrier at shared address %#x: it was never made, or is spoilt",
           (unsigned)use->transfer.access.address);
    return NULL;
}

static void initialise(Warp *warp, const Instruction *instruction, uint32_t mask) {
    Use use;
    use_init(&use, warp, instruction, 0, ACTION_WRITE);
    set_each (lane, mask) {
        Mbarrier *barrier;
        uint8_t *data = locate(&use, lane, &valid_mark, &barrier);
        uint32_t count = operand_value(&use, 1);
        if (!data || count < 1 || count > MAX_COUNT) {
            REFUSE(&use, "an mbarrier cannot count %u arrivals", count);
            return;
        }
        memcpy(data, &valid_mark, sizeof valid_mark);
        if (!barrier) {
            barrier = arena_new(&warp->async->arena, Mbarrier);
            barrier->next = warp->async->mbarriers;
            warp->async->mbarriers = barrier;
        }
        *barrier = (Mbarrier){use.transfer.access.address, count, count, .next = barrier->next};
    }
}

static void invalidate(Warp *warp, const Instruction *instruction, uint32_t mask) {
    Use use;
    use_init(&use, warp, instruction, 0, ACTION_WRITE);
    set_each (lane, mask) {
        const Mbarrier *barrier = find(&use, lane);
        if (barrier)
            memory_poison(warp->block->shared + (barrier->address - SHARED_BASE),
                          sizeof valid_mark);
    }
}

static void end_phase_if_complete(Block *block, Mbarrier *barrier) {
    block_wake(block);
    if (barrier->pending || barrier->pending_bytes)
        return;
    barrier->phase++;
    barrier->pending = barrier->expected;
    barrier->unseen = true;
    barrier->refused = 0;
    barrier->n_published = barrier->n_landed;
    knowledge_merge(&barrier->published, &barrier->gathered);
}

static bool add_bytes(const Use *use, Mbarrier *barrier, int64_t bytes) {
    barrier->pending_bytes += bytes;
    return llabs(barrier->pending_bytes) <= MAX_COUNT ||
           REFUSE(use, "an mbarrier cannot count %lld bytes", (long long)barrier->pending_bytes);
}

static void expect_bytes(Warp *warp, const Instruction *instruction, uint32_t mask) {
    Use use;
    use_init(&use, warp, instruction, 0, ACTION_READ);
    set_each (lane, mask) {
        Mbarrier *barrier = find(&use, lane);
        if (!barrier || !add_bytes(&use, barrier, operand_value(&use, 1)))
            return;
        end_phase_if_complete(warp->block, barrier);
    }
}

static bool may_arrive(const Use *use, const Mbarrier *barrier, uint32_t count) {
    if (barrier->unseen)
        return REFUSE(use, "an arrival at an mbarrier whose last phase no wait has seen end");
    return (count >= 1 && count <= barrier->pending) ||
           REFUSE(use, "%u arrivals at an mbarrier that awaits %d, and %d bytes", count,
                  (int)barrier->pending, (int)barrier->pending_bytes);
}

/* The operand after the address counts bytes with .expect_tx, and arrivals without. */
static void arrive(Warp *warp, const Instruction *instruction, uint32_t mask) {
    bool expects = has(instruction->op, M(expect_tx));
    Use use;
    use_init(&use, warp, instruction, 1, ACTION_READ);
    set_each (lane, mask) {
        Mbarrier *barrier = find(&use, lane);
        uint32_t given = instruction->n_operands > 2 ? operand_value(&use, 2) : 1;
        if (!barrier || !may_arrive(&use, barrier, expects ? 1 : given) ||
            !add_bytes(&use, barrier, expects ? given : 0))
            return;
        if (!has(instruction->op, M(relaxed)))
            races_release(warp->block->races, warp->index, (LaneSet)1 << lane, &barrier->gathered);
        row_of(warp, instruction, 0)[lane] = barrier->phase;
        barrier->pending -= expects ? 1 : given;
        end_phase_if_complete(warp->block, barrier);
    }
}

void mbarrier_expect(Warp *warp, const Instruction *instruction, int operand, Delivery *delivery) {
    Use use;
    use_init(&use, warp, instruction, operand, ACTION_READ);
    int lane = delivery->operation->lane;
    Mbarrier *barrier = find(&use, lane);
    if (!barrier)
        return;
    races_release(warp->block->races, warp->index, (LaneSet)1 << lane, &barrier->gathered);
    vec_push(&warp->async->arena, &barrier->deliveries, delivery);
    block_wake(warp->block);
}

/* A parity names the current phase or the one before it, so 1 has ended from the start. Only its
 * lowest bit counts: Triton passes -1. */
static bool has_ended(const Use *use, const Mbarrier *barrier) {
    uint32_t named = operand_value(use, 2);
    if (!has(use->instruction->op, M(parity)) && (uint32_t)barrier->phase - named > 1)
        return REFUSE(use, "%u names neither this phase of the mbarrier nor the last", named);
    return (barrier->phase ^ named) & 1;
}

/* Copies land one by one, so that those which the phase does not count stay in flight. */
static bool await_phase(const Use *use, Mbarrier *barrier) {
    while (!has_ended(use, barrier)) {
        if (barrier->n_landed == barrier->deliveries.count)
            return false;
        const Delivery *delivery = barrier->deliveries.items[barrier->n_landed++];
        delivery->land(use->warp, delivery);
        add_bytes(use, barrier, -(int64_t)delivery->bytes);
        end_phase_if_complete(use->warp->block, barrier);
    }
    return true;
}

static void acquire(Warp *warp, Mbarrier *barrier) {
    races_acquire(warp->block->races, warp->index, &barrier->published);
    for (int *sighted = &barrier->n_sighted[warp->index]; *sighted < barrier->n_published;)
        async_sight(warp, barrier->deliveries.items[(*sighted)++]->operation);
}

/* No copy lands at a warp's first try, so that code which does not try again goes wrong. */
static bool is_first_try(const Use *use, Mbarrier *barrier) {
    WarpSet warp = 1u << use->warp->index;
    if (barrier->n_landed == barrier->deliveries.count || has_ended(use, barrier) ||
        barrier->refused & warp)
        return false;
    barrier->refused |= warp;
    return true;
}

static void test(Warp *warp, const Instruction *instruction, uint32_t mask) {
    Use use;
    use_init(&use, warp, instruction, 1, ACTION_READ);
    const Mbarrier *acquired = NULL, *refusing = NULL;
    set_each (lane, mask) {
        Mbarrier *barrier = find(&use, lane);
        if (!barrier)
            return;
        if (is_first_try(&use, barrier))
            refusing = barrier;
        bool ended = barrier != refusing && await_phase(&use, barrier);
        row_of(warp, instruction, 0)[lane] = ended;
        if (barrier == refusing) {
            warp->yields = true;
        } else if (!ended) {
            warp_stall(warp, instruction);
        } else {
            barrier->unseen = false;
            if (barrier != acquired && !has(instruction->op, M(relaxed)))
                acquire(warp, barrier);
            acquired = barrier;
        }
    }
}

#define ORDERS(order) (M(order) | M(relaxed) | M(cta) | M(cluster))
// clang-format off
#define MBARRIER(name, required, optional, operands, function, ...)                                \
    {"mbarrier." name, required, M(shared) | (optional), T(b64), operands, .execute = (function),  \
     .asynchronous = true, __VA_ARGS__}
// clang-format on

const Form mbarrier_forms[] = {
    MBARRIER("init", 0, 0, "ms", initialise, .sm = 80),
    MBARRIER("inval", 0, 0, "m", invalidate, .sm = 80),
    MBARRIER("arrive", 0, ORDERS(release), "dm?s", arrive, .sm = 80),
    MBARRIER("arrive", M(expect_tx), ORDERS(release), "dms", arrive, .sm = 90, .version = 80),
    MBARRIER("expect_tx", 0, ORDERS(relaxed), "ms", expect_bytes, .sm = 90, .version = 80),
    MBARRIER("test_wait", 0, ORDERS(acquire) | M(parity), "dms", test, .sm = 80),
    MBARRIER("try_wait", 0, ORDERS(acquire) | M(parity), "dms?s", test, .sm = 90),
    {0},
};
