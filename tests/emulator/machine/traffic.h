/* traffic.h: what a warp's access wastes. `addresses` has one for each lane, and each lane in the
 * set touches `bytes` bytes, a power of two, at an address that is aligned to it. */
#pragma once
#include "tests/emulator/machine/races.h"

/* Shared memory has 32 banks of 4-byte words, and serves 128 bytes' worth of consecutive lanes at
 * once: 32 lanes of 4 bytes, or 8 of 16. Lanes that want different words of one bank take turns.
 * Gives the number of extra turns. */
int traffic_bank_conflicts(const uint64_t *addresses, LaneSet lanes, int bytes);

/* Global memory moves in sectors of 32 bytes. Gives how many more are touched than the same bytes
 * would fill if they lay together: 0 for 32 consecutive floats, 4 for every second float. */
int traffic_wasted_sectors(const uint64_t *addresses, LaneSet lanes, int bytes);
