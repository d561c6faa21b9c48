/* launch.h: one launch of a Program. Fill in the rest of its grid, and run it with grid_run(). */
#pragma once
#include "tests/emulator/amd/ir/program.h"
#include "tests/emulator/machine/profile.h"

/* What the bitcode leaves to the chip. */
typedef struct Traits {
    bool has_fnuz_floats; /* its 8-bit floats have one zero, no infinity and a greater bias */
    bool pairs_lds_reads; /* it serves the 16-byte reads of lanes 0-3 with 20-23, and so on */
    bool permutes_halves; /* ds_bpermute keeps within each half of a wave of 64 */
} Traits;

typedef struct WaveLaunch {
    Grid grid; /* first, so that a wave can find the launch from its block */
    const Program *program;
    Traits traits;
    uint8_t *arguments; /* the kernarg segment, for the caller to fill */
    uint32_t argument_bytes;
    /* For each op, summed over the waves. */
    uint64_t *executions, *bank_conflicts, *wasted_sectors;
} WaveLaunch;

WaveLaunch *wave_launch_new(const Program *program, Memory *memory, uint32_t argument_bytes,
                            uint32_t dynamic_lds_bytes);
void wave_launch_free(WaveLaunch *launch);
Profile wave_launch_profile(const WaveLaunch *launch);
