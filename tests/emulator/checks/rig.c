#include "tests/emulator/checks/rig.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/process.h"

enum { MAX_INSTRUCTIONS = 2 << 20 };

void run_done(Run *run) {
    free(run->message);
    json_decref(run->report);
}

static const Kernel *find_kernel(const Module *module, const char *name) {
    vec_each (kernel, &module->kernels)
        if (streq((*kernel)->name, name))
            return *kernel;
    cr_assert_fail("there is no kernel %s", name);
    abort();
}

Run rig_run(const char *ptx, const char *kernel, Memory *memory, Setup setup, void **arguments) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(module_freep) Module *module = NULL;
    int r = module_load(ptx, INT_MAX, memory, &diag, &module);
    cr_assert_eq(r, 0, "%s", diag_message(&diag));

    Launch *launch = launch_new(find_kernel(module, kernel), arguments, setup.shared_bytes);
    Grid *grid = &launch->grid;
    memcpy(grid->blocks, (uint32_t[]){setup.blocks ?: 1, setup.blocks_y ?: 1, 1},
           sizeof grid->blocks);
    memcpy(grid->threads, (uint32_t[]){setup.threads ?: LANES, 1, 1}, sizeof grid->threads);
    grid->max_resident_blocks = setup.resident_blocks ?: INT_MAX;
    grid->rng.state = setup.seed;

    Run run = {.ended = grid_run(grid, MAX_INSTRUCTIONS)};
    CLEANUP(freep) char *line = module_line(module, grid->fault_line);
    run.fault = grid->fault;
    run.message = run.fault ? xformat("%s: %s", diag_message(&grid->diag), line) : xstrdup("");
    run.report = profile_report(launch);
    launch_free(launch);
    return run;
}

char *rig_module(const char *body) {
    return xformat(".version 8.8\n"
                   ".target sm_100\n"
                   ".address_size 64\n"
                   ".visible .entry probe(.param .u64 words) {\n"
                   ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<16>, %%t, %%b, %%cell;\n"
                   ".reg .b64 %%d<8>, %%words, %%word;\n"
                   ".shared .align 16 .b32 tile[1024];\n"
                   "mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x;\n"
                   "ld.param.u64 %%words, [words]; mad.wide.u32 %%word, %%t, 4, %%words;\n"
                   "mov.u32 %%cell, tile; mad.lo.u32 %%cell, %%t, 4, %%cell;\n"
                   "%s\n"
                   "}\n",
                   body);
}

Run rig_run_body(const char *body, Setup setup) {
    uint32_t words[RIG_WORDS];
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] = i;
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    CLEANUP(freep) char *ptx = rig_module(body);
    uint64_t address = rig_upload(&memory, words, sizeof words);
    Run run = rig_run(ptx, "probe", &memory, setup, (void *[]){&address});
    memcpy(run.words, memory_locate(&memory, address, sizeof words), sizeof words);
    return run;
}

uint64_t rig_upload(Memory *memory, const void *data, size_t bytes) {
    uint64_t address = memory_allocate(memory, bytes, false);
    memcpy(memory_locate(memory, address, bytes), data, bytes);
    return address;
}

bool rig_has_program(const char *name) {
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS("sh", "-c", "command -v \"$0\"", name), NULL);
    return outcome.status == 0;
}
