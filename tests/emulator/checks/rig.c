#include "tests/emulator/checks/rig.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/emulator/ptx/real.h"
#include "tests/support/folder.h"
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

static char *probe_module(const char *target, const char *signature, const char *prologue,
                          const char *body) {
    return xformat(".version 8.8\n"
                   ".target %s\n"
                   ".address_size 64\n"
                   ".visible .entry probe%s {\n"
                   ".reg .pred %%p<8>; .reg .b16 %%h<8>; .reg .b32 %%r<16>, %%t, %%b, %%cell;\n"
                   ".reg .b64 %%d<8>, %%words, %%word;\n"
                   ".shared .align 16 .b32 tile[1024];\n"
                   "mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x;\n"
                   "ld.param.u64 %%words, [words]; mad.wide.u32 %%word, %%t, 4, %%words;\n"
                   "mov.u32 %%cell, tile; mad.lo.u32 %%cell, %%t, 4, %%cell;%s\n"
                   "%s\n"
                   "}\n",
                   target, signature, prologue, body);
}

char *rig_module(const char *body) {
    return probe_module("sm_100", "(.param .u64 words)", "", body);
}

char *rig_hopper_module(const char *body) {
    return probe_module("sm_90a", "(.param .u64 words, .param .align 64 .b8 map[128]) .maxnreg 168",
                        ".shared .align 1024 .b8 arena[49152]; .shared .align 8 .b64 bars[8];"
                        ".reg .b64 %map; mov.u64 %map, map; cvta.param.u64 %map, %map;",
                        body);
}

RigMap rig_map(uint64_t address, int element_bytes, const int sides[2], const int box[2],
               int span) {
    return (RigMap){{TENSOR_MAP_MAGIC,
                     address,
                     {element_bytes, (uint64_t)element_bytes * sides[1]},
                     .last = {sides[1] - 1, sides[0] - 1},
                     {box[1], box[0]},
                     {1, 1},
                     2,
                     span}};
}

Run rig_run_body(const char *body, Setup setup) {
    uint32_t words[RIG_WORDS];
    for (uint32_t i = 0; i < RIG_WORDS; i++)
        words[i] = i;
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    CLEANUP(freep) char *ptx = (setup.hopper ? rig_hopper_module : rig_module)(body);
    uint64_t address = rig_upload(&memory, words, sizeof words);
    RigMap map = rig_map(address, sizeof *words, (int[]){64, 32}, (int[]){8, 8}, 16);
    Run run = rig_run(ptx, "probe", &memory, setup, (void *[]){&address, &map});
    memcpy(run.words, memory_locate(&memory, address, sizeof words), sizeof words);
    return run;
}

uint32_t rig_encode(Type type, int value) {
    static const uint8_t e4m3[] = {0, 0x38, 0x40, 0x44}, e5m2[] = {0, 0x3c, 0x40, 0x42};
    if (type == TYPE_e4m3 || type == TYPE_e5m2)
        return (type == TYPE_e4m3 ? e4m3 : e5m2)[value < 0 ? -value : value] | (value < 0) << 7;
    if (type == TYPE_tf32)
        return single_to_bits((float)value) | 0x1fff;
    return type_info[type].class == CLASS_F ? real_to_bits(value, type) : (uint32_t)value;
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

void rig_expect_assembles(const char *ptx, const char *target) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(outcome_done)
    Outcome outcome =
        process_run(STRINGS("ptxas", "-arch", target, folder_write(&folder, "a.ptx", ptx), "-o",
                            folder_path(&folder, "a.cubin")),
                    NULL);
    if (strstr(outcome.err.data, "is not defined for") || strstr(outcome.err.data, ".version"))
        cr_skip_test("ptxas is too old");
    cr_expect_eq(outcome.status, 0, "%s", outcome.err.data);
}
