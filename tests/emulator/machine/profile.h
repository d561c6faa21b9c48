/* profile.h: what a launch did, for tests and benchmarks to read. */
#pragma once
#include "tests/emulator/machine/flow.h"
#include "tests/emulator/machine/grid.h"

/* A launch, with what each of its instructions did, summed over the warps. */
typedef struct Profile {
    const Grid *grid;
    Listing listing;
    const uint64_t *executions, *bank_conflicts, *wasted_sectors;
} Profile;

/* How often each instruction appears in the kernel's main loop, most frequent first, as in
 * {"fma.rn.f32": 512, "ld.shared.v4.b32": 32}. `executions` is as in flow_main_loop(). */
json_t *listing_mix(const Listing *listing, const uint64_t *executions);

/* {kernel, grid: [x, y, z], block: [x, y, z], shared_bytes, total: COUNTS,
 *  main_loop: COUNTS and mix, wasteful: [{line, text, in_main_loop, executions, bank_conflicts,
 *  wasted_sectors}]}
 * COUNTS is {instructions, bank_conflicts, uncoalesced_loads, uncoalesced_stores}: the instructions
 * that warps ran, and the extra turns and sectors that machine/traffic.h defines. */
json_t *profile_to_json(const Profile *profile);

/* What the model of time goes by: the instructions' weights, and 1 for each extra turn or sector.
 */
uint64_t profile_cost(const Profile *profile);
