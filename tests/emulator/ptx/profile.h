/* profile.h: what a launch did, for tests and benchmarks to read. */
#pragma once
#include "tests/emulator/ptx/launch.h"

/* How often each instruction appears in the kernel's main loop, most frequent first, as in
 * {"fma.rn.f32": 512, "ld.shared.v4.b32": 32}. `executions` is as in flow_main_loop(). */
json_t *profile_mix(const Kernel *kernel, const uint64_t *executions);

/* {kernel, grid: [x, y, z], block: [x, y, z], shared_bytes, total: COUNTS,
 *  main_loop: COUNTS and mix, wasteful: [{line, text, in_main_loop, executions, bank_conflicts,
 *  wasted_sectors}]}
 * COUNTS is {instructions, bank_conflicts, uncoalesced_loads, uncoalesced_stores}: the instructions
 * that warps ran, and the extra turns and sectors that machine/traffic.h defines. */
json_t *profile_report(const Launch *launch);

/* What the model of time goes by: 32 for each access to memory or product of matrices, and 1 for
 * any other instruction, extra turn or extra sector. */
uint64_t profile_work(const Launch *launch);
