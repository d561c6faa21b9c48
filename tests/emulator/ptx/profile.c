#include "tests/emulator/ptx/profile.h"

#include <stdlib.h>
#include <string.h>

#include "tests/emulator/ptx/flow.h"

typedef struct Tally {
    const Opcode *op;
    int count;
} Tally;

static int by_falling_count(const void *left, const void *right) {
    const Tally *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->op->text, b->op->text);
}

json_t *profile_mix(const Kernel *kernel, const uint64_t *executions) {
    CLEANUP(arena_done) Arena arena = {0};
    const bool *in_loop = flow_main_loop(kernel, executions, &arena);
    Tally *tallies = arena_array(&arena, Tally, kernel->code.count);
    int n_tallies = 0;
    for (int i = 0; i < kernel->code.count; i++) {
        if (!in_loop[i])
            continue;
        Tally *tally = tallies;
        while (tally->op && tally->op != kernel->code.items[i].op)
            tally++;
        n_tallies += tally->count++ == 0;
        tally->op = kernel->code.items[i].op;
    }
    qsort(tallies, n_tallies, sizeof *tallies, by_falling_count);
    json_t *mix = json_object();
    for (int i = 0; i < n_tallies; i++)
        json_object_set_new(mix, tallies[i].op->text, json_integer(tallies[i].count));
    return mix;
}

/* Over the chosen instructions, or over all if `chosen` is NULL. */
static json_t *counts(const Launch *launch, const bool *chosen) {
    json_int_t instructions = 0, conflicts = 0, loads = 0, stores = 0;
    for (int i = 0; i < launch->kernel->code.count; i++) {
        if (chosen && !chosen[i])
            continue;
        instructions += launch->executions[i];
        conflicts += launch->bank_conflicts[i];
        bool is_load = opcode_is_load(launch->kernel->code.items[i].op);
        *(is_load ? &loads : &stores) += launch->wasted_sectors[i];
    }
    return json_pack("{sI sI sI sI}", "instructions", instructions, "bank_conflicts", conflicts,
                     "uncoalesced_loads", loads, "uncoalesced_stores", stores);
}

static json_t *wasteful_instructions(const Launch *launch, const bool *in_loop) {
    const Kernel *kernel = launch->kernel;
    json_t *list = json_array();
    for (int i = 0; i < kernel->code.count; i++) {
        if (!launch->bank_conflicts[i] && !launch->wasted_sectors[i])
            continue;
        const Instruction *instruction = &kernel->code.items[i];
        json_array_append_new(list,
                              json_pack("{si ss sb sI sI sI}", "line", instruction->line, "text",
                                        instruction->op->text, "in_main_loop", in_loop[i],
                                        "executions", (json_int_t)launch->executions[i],
                                        "bank_conflicts", (json_int_t)launch->bank_conflicts[i],
                                        "wasted_sectors", (json_int_t)launch->wasted_sectors[i]));
    }
    return list;
}

static json_t *sides(const uint32_t lengths[3]) {
    return json_pack("[iii]", lengths[0], lengths[1], lengths[2]);
}

json_t *profile_report(const Launch *launch) {
    CLEANUP(arena_done) Arena arena = {0};
    const bool *in_loop = flow_main_loop(launch->kernel, launch->executions, &arena);
    json_t *main_loop = counts(launch, in_loop);
    json_object_set_new(main_loop, "mix", profile_mix(launch->kernel, launch->executions));
    return json_pack("{ss so so si so so so}", "kernel", launch->kernel->name, "grid",
                     sides(launch->grid.blocks), "block", sides(launch->grid.threads),
                     "shared_bytes", launch->grid.shared_bytes, "total", counts(launch, NULL),
                     "main_loop", main_loop, "wasteful", wasteful_instructions(launch, in_loop));
}

static bool is_heavy(const Opcode *op) {
    return opcode_is_product(op) || (strchr(op->form->operands, 'm') && !has(op, M(param)));
}

uint64_t profile_work(const Launch *launch) {
    uint64_t work = 0;
    for (int i = 0; i < launch->kernel->code.count; i++) {
        uint64_t weight = is_heavy(launch->kernel->code.items[i].op) ? LANES : 1;
        work +=
            weight * launch->executions[i] + launch->bank_conflicts[i] + launch->wasted_sectors[i];
    }
    return work;
}
