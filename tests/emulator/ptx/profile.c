#include "tests/emulator/ptx/profile.h"

#include <string.h>

/* Roughly what emulating it costs, beside plain arithmetic. */
static int weight_of(const Opcode *op) {
    if (has(op, M(m64)))
        return LANES * (4 + op->n / 8);
    if (has(op, M(rank)))
        return LANES * 8;
    bool accesses = strchr(op->form->operands, 'm') && !has(op, M(param));
    return opcode_is_product(op) || accesses ? LANES : 1;
}

Listing profile_listing(const Kernel *kernel, Arena *arena) {
    Step *steps = arena_array(arena, Step, kernel->code.count);
    for (int i = 0; i < kernel->code.count; i++) {
        const Instruction *instruction = &kernel->code.items[i];
        const Opcode *op = instruction->op;
        steps[i] = (Step){op->text,
                          instruction->line,
                          instruction->target,
                          .branches = op->form->control == CONTROL_BRANCH,
                          .exits = op->form->control == CONTROL_EXIT,
                          .guarded = instruction->guarded,
                          .is_load = opcode_is_load(op),
                          .is_global = has(op, M(global)),
                          .is_product = opcode_is_product(op),
                          .weight = weight_of(op)};
    }
    return (Listing){kernel->name, steps, kernel->code.count};
}

json_t *profile_mix(const Kernel *kernel, const uint64_t *executions) {
    CLEANUP(arena_done) Arena arena = {0};
    Listing listing = profile_listing(kernel, &arena);
    return listing_mix(&listing, executions);
}

static Profile profile_of(const Launch *launch, Arena *arena) {
    return (Profile){&launch->grid, profile_listing(launch->kernel, arena), launch->executions,
                     launch->bank_conflicts, launch->wasted_sectors};
}

json_t *profile_report(const Launch *launch) {
    CLEANUP(arena_done) Arena arena = {0};
    Profile profile = profile_of(launch, &arena);
    return profile_to_json(&profile);
}

uint64_t profile_work(const Launch *launch) {
    CLEANUP(arena_done) Arena arena = {0};
    Profile profile = profile_of(launch, &arena);
    return profile_cost(&profile);
}
