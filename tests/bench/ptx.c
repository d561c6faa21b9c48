/* The main loop of the 128 x 128 x 32 f16 GEMM, beside Triton's. See docs/benchmarks.md. */
#include <criterion/criterion.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/report.h"
#include "tests/emulator/ptx/profile.h"
#include "tests/support/daemon.h"

#define TARGET "sm_80"
#define TRITON_KERNEL "gemm-f16-128x128x32-sm_80"
#define CONFIG "TILE_M=128,TILE_N=128,TILE_K=32,THREADS=256"

enum { OURS, TRITON, SIDES };

typedef struct Side {
    const char *file; /* in the daemon's folder */
    json_t *mix;      /* NULL without its compiler */
    long registers, spill_bytes;
} Side;

static void tunectl(TestDaemon *daemon, const char *const *arguments) {
    CLEANUP(outcome_done) Outcome outcome = daemon_tunectl(daemon, arguments);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err.data);
}

static json_t *mix_of(const char *ptx) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    CLEANUP(module_freep) Module *module = NULL;
    cr_assert_eq(module_load(ptx, INT_MAX, &memory, &diag, &module), 0, "%s", diag_message(&diag));
    return profile_mix(module->kernels.items[0], NULL);
}

static long number_after(const char *text, const char *words) {
    const char *at = strstr(text, words);
    cr_assert_not_null(at, "ptxas did not say '%s': %s", words, text);
    return at ? strtol(at + strlen(words), NULL, 10) : 0;
}

/* Gives false without ptxas. */
static bool examine(Folder *folder, Side *side) {
    side->mix = mix_of(folder_read(folder, side->file, NULL));
    CLEANUP(outcome_done)
    Outcome assembled =
        process_run(STRINGS("ptxas", "--verbose", "--gpu-name", TARGET, "--output-file",
                            folder_path(folder, "code.cubin"), folder_path(folder, side->file)),
                    NULL);
    if (assembled.status == 127)
        return false;
    side->registers = number_after(assembled.err.data, "Used ");
    side->spill_bytes = number_after(assembled.err.data, "stack frame, ");
    return true;
}

static bool compile_with_triton(Folder *folder) {
    CLEANUP(outcome_done)
    Outcome outcome = process_run(STRINGS(in_checkout(folder, ".tools/python/bin/python"),
                                          in_checkout(folder, "tests/emulator/peers/triton_ptx.py"),
                                          folder->path, TRITON_KERNEL),
                                  NULL);
    if (outcome.status != 0)
        report("Triton did not run, so its column is empty. %s", outcome.err.data);
    return outcome.status == 0;
}

static void report_row(const Side *sides, long ours, long theirs, const char *label) {
    if (sides[TRITON].mix)
        report("%8ld %8ld  %s", ours, theirs, label);
    else
        report("%8ld %8s  %s", ours, "", label);
}

static void report_mixes(const Side *sides) {
    json_auto_t *all = json_copy(sides[OURS].mix);
    json_object_update_missing(all, sides[TRITON].mix);
    long totals[SIDES] = {0};
    const char *name;
    json_t *unused;
    report("%8s %8s  instructions of PTX in the main loop, for " TARGET, "tunerd", "Triton");
    json_object_foreach (all, name, unused) {
        long counts[SIDES];
        for (int side = 0; side < SIDES; side++)
            totals[side] += counts[side] = json_get_int(sides[side].mix, name, 0);
        report_row(sides, counts[OURS], counts[TRITON], name);
    }
    report_row(sides, totals[OURS], totals[TRITON], "in all");
}

/* The loop makes enough trips to go round its ring of buffers. */
static void report_waste(TestDaemon *daemon, const char *file) {
    tunectl(daemon, STRINGS("run", file, "--device", "cuda:0", "--config", CONFIG, "--shape",
                            "M=256,N=256,K=256"));
    const char *launches = folder_read(&daemon->folder, "launches", NULL);
    const char *line = strstr(launches, "{\"kernel\": \"gemm_tensorcore\"");
    json_auto_t *launch = json_loads(line ? line : "", JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *loop = json_object_get(launch, "main_loop");
    cr_assert_gt(json_get_int(loop, "instructions", 0), 0, "%s", launches);
    report_target(json_get_int(loop, "bank_conflicts", -1) == 0, "no bank conflict");
    report_target(json_get_int(loop, "uncoalesced_loads", -1) == 0, "no uncoalesced load");
}

Test(bench, ptx) {
    CLEANUP(daemon_done) TestDaemon daemon = {.folder = folder_make()};
    Folder *folder = &daemon.folder;
    const char *build = getenv("TUNERD_TEST_BUILD");
    daemon_start(&daemon, STRINGS("--sandbox-write", folder_write(folder, "launches", "")),
                 STRINGS(arena_format(&folder->arena, "LD_LIBRARY_PATH=%s/emulator",
                                      build ? build : "build"),
                         arena_format(&folder->arena, "EMULATED_REPORT=%s/launches", folder->path),
                         "EMULATED_GPUS=sm_80", "CUDA_VISIBLE_DEVICES"));

    Side sides[SIDES] = {{"ours.ptx"}, {TRITON_KERNEL ".ptx"}};
    const char *file = in_checkout(folder, "examples/gemm_tensorcore.tile");
    tunectl(&daemon, STRINGS("compile", file, "--target", TARGET, "--config", CONFIG, "-o",
                             folder_path(folder, sides[OURS].file)));
    bool assembled = examine(folder, &sides[OURS]);
    if (compile_with_triton(folder))
        examine(folder, &sides[TRITON]);
    report_mixes(sides);
    if (assembled) {
        report_row(sides, sides[OURS].registers, sides[TRITON].registers, "registers, by ptxas");
        report_target(sides[OURS].spill_bytes == 0, "no spill");
    } else {
        report("  spills are not checked, since ptxas is not on the PATH");
    }
    report_waste(&daemon, file);
    json_decref(sides[OURS].mix);
    json_decref(sides[TRITON].mix);
}
