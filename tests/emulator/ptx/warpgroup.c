#include "tests/emulator/ptx/warpgroup.h"

enum { MIN_REGISTERS = 24, MAX_REGISTERS = 256, REGISTER_STEP = 8 };

static RegisterUse *use_of(const Warp *warp, const Operand *operand) {
    return operand->bank == BANK_REGISTER ? &warp->group.uses[operand->number] : NULL;
}

static bool is_busy(const Warp *warp, const RegisterUse *use) {
    return use && use->busy_until > warp->group.n_ended;
}

static bool fail_busy(Warp *warp, const Instruction *instruction, const RegisterUse *use) {
    return block_fail(warp->block, FAULT_RACE, instruction->line,
                      "race: warp %d touches %s of the wgmma of line %d before the wait for it",
                      warp->index, use->accumulates ? "an accumulator" : "a register of A",
                      use->product->line);
}

bool warpgroup_admit(Warp *warp, const Instruction *instruction) {
    if (has(instruction->op, M(m64)))
        return true;
    RegisterUse *to = instruction->n_operands == 2 && streq(instruction->op->form->root, "mov")
                          ? use_of(warp, &instruction->operands[0])
                          : NULL;
    if (to) {
        const RegisterUse *from = use_of(warp, &instruction->operands[1]);
        if (is_busy(warp, to) && !is_busy(warp, from))
            return fail_busy(warp, instruction, to);
        *to = from ? *from : (RegisterUse){0};
        return true;
    }
    for (int i = 0; i < instruction->n_operands; i++) {
        RegisterUse *use = use_of(warp, &instruction->operands[i]);
        if (is_busy(warp, use))
            return fail_busy(warp, instruction, use);
        if (use)
            use->fences = warp->group.n_fences + 1;
    }
    return true;
}

void warpgroup_agree(Warp *warp, const Instruction *instruction, uint64_t value) {
    Rng mixer = {warp->group.history ^ value};
    warp->group.history = rng_next(&mixer) + index_of(warp, instruction);
    warp->group.last_line = instruction->line;
}

void warpgroup_finish(Block *block) {
    for (int index = 0; index < block_warp_count(block); index++) {
        const Warp *warp = block->warps[index], *first = block->warps[index - index % GROUP_WARPS];
        if (warp->group.history != first->group.history)
            block_fail(block, FAULT_DIVERGENCE, warp->group.last_line ?: first->group.last_line,
                       "divergent warp group: warps %d and %d have not run the same wgmma and "
                       "setmaxnreg instructions with the same descriptors",
                       first->index, index);
    }
}

static bool join(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const uint32_t *sides = warp->launch->grid.threads;
    uint32_t needed = (warp->index / GROUP_WARPS + 1) * GROUP_WARPS * LANES;
    warpgroup_agree(warp, instruction, 0);
    return (mask == UINT32_MAX && sides[0] * sides[1] * sides[2] >= needed) ||
           block_fail(warp->block, FAULT_DIVERGENCE, instruction->line,
                      "divergent warp group: this instruction needs all 128 threads");
}

/* Products of one shape may follow each other into the same accumulators, and any may share A. */
static bool take_register(Warp *warp, const Instruction *instruction, int operand, bool is_sum) {
    RegisterUse *use = use_of(warp, &instruction->operands[operand]);
    if (!warp->group.n_fences || (use && use->fences > warp->group.n_fences))
        return block_fail(warp->block, FAULT_RACE, instruction->line,
                          "race: no wgmma.fence lies between the last use of register %d of this "
                          "wgmma and here",
                          operand);
    if (!use)
        return true;
    if (is_busy(warp, use) &&
        (is_sum != use->accumulates || (is_sum && use->product->op->n != instruction->op->n)))
        return fail_busy(warp, instruction, use);
    *use = (RegisterUse){warp->group.n_committed + 1, use->fences, instruction, is_sum};
    return true;
}

Operation *warpgroup_issue(Warp *warp, const Instruction *instruction, uint32_t mask, int n_sums,
                           int count) {
    if (!join(warp, instruction, mask))
        return NULL;
    for (int i = 0; i < count; i++)
        if (!take_register(warp, instruction, i, i < n_sums))
            return NULL;
    Operation *operation = async_begin(warp, OPERATION_PRODUCT, 0, instruction->line);
    vec_push(&warp->arena, &warp->products, {operation, warp->group.n_committed});
    return operation;
}

static void fence(Warp *warp, const Instruction *instruction, uint32_t mask) {
    warp->group.n_fences += join(warp, instruction, mask);
}

static void commit(Warp *warp, const Instruction *instruction, uint32_t mask) {
    warp->group.n_committed += join(warp, instruction, mask);
}

static void await(Warp *warp, const Instruction *instruction, uint32_t mask) {
    uint32_t newest = row_of(warp, instruction, 0)[0];
    if (!join(warp, instruction, mask) || warp->group.n_committed - warp->group.n_ended <= newest)
        return;
    warp->group.n_ended = warp->group.n_committed - newest;
    int kept = 0;
    vec_each (product, &warp->products) {
        if (product->group < warp->group.n_ended)
            async_sight(warp, product->operation);
        else
            warp->products.items[kept++] = *product;
    }
    warp->products.count = kept;
}

/* A block has only the registers that it started with, so a rise waits for others to fall. */
static void set_registers(Warp *warp, const Instruction *instruction, uint32_t mask) {
    const Kernel *kernel = warp->launch->kernel;
    int held = warp->group.registers ?: kernel_register_limit(kernel);
    int wanted = (int)row_of(warp, instruction, 0)[0];
    if (!held || (!kernel->max_registers && !kernel->min_blocks)) {
        block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                   "the assembler drops setmaxnreg unless .maxnreg, or .minnctapersm and the "
                   "block's size, fix the count at the start");
    } else if (wanted < MIN_REGISTERS || wanted > MAX_REGISTERS || wanted % REGISTER_STEP ||
               (has(instruction->op, M(inc)) ? wanted < held : wanted > held)) {
        block_fail(warp->block, FAULT_ILLEGAL, instruction->line,
                   "this instruction cannot take a thread from %d registers to %d", held, wanted);
    } else if (wanted - held > warp->async->spare_registers) {
        warp_stall(warp, instruction);
        warp->repeats = true;
    } else if (join(warp, instruction, mask)) {
        warp->async->spare_registers -= wanted - held;
        warp->group.registers = wanted;
        block_wake(warp->block);
    }
}

// clang-format off
#define GROUPWIDE(root, required, types, operands, function)                                       \
    {root, M(sync) | M(aligned) | (required), 0, types, operands, .execute = (function), .sm = 90, \
     .version = 80, .control = CONTROL_WHOLE_WARP, .asynchronous = true, .sm_specific = true}
// clang-format on

const Form warpgroup_forms[] = {
    GROUPWIDE("wgmma.fence", 0, 0, "", fence),
    GROUPWIDE("wgmma.commit_group", 0, 0, "", commit),
    GROUPWIDE("wgmma.wait_group", 0, 0, "s", await),
    GROUPWIDE("setmaxnreg", M(inc), T(u32), "s", set_registers),
    GROUPWIDE("setmaxnreg", M(dec), T(u32), "s", set_registers),
    {0},
};
