#include "tests/emulator/machine/traffic.h"

#include <sys/param.h>

enum { BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32 };

/* Lists the lanes' values of address / unit, in order and without repeats. */
static int distinct_units(const uint64_t *addresses, LaneSet lanes, int unit, uint64_t *ret_units) {
    int count = 0, shift = __builtin_ctz(unit);
    set_each (lane, lanes) {
        uint64_t value = addresses[lane] >> shift;
        int at = count;
        while (at > 0 && ret_units[at - 1] > value)
            at--;
        if (at > 0 && ret_units[at - 1] == value)
            continue;
        for (int i = count++; i > at; i--)
            ret_units[i] = ret_units[i - 1];
        ret_units[at] = value;
    }
    return count;
}

int traffic_bank_conflicts(const uint64_t *addresses, LaneSet lanes, int bytes) {
    /* A wide access takes a group of banks, and there are as many groups as lanes served. */
    int unit = MAX(bytes, BANK_BYTES), groups = BANKS * BANK_BYTES / unit, conflicts = 0;
    for (; lanes; lanes >>= groups, addresses += groups) {
        uint64_t units[BANKS];
        uint8_t turns[BANKS] = {0}, most = 1;
        int count = distinct_units(addresses, lanes & (((LaneSet)1 << groups) - 1), unit, units);
        for (int i = 0; i < count; i++) {
            uint8_t turn = ++turns[units[i] & (groups - 1)];
            most = MAX(most, turn);
        }
        conflicts += most - 1;
    }
    return conflicts;
}

int traffic_wasted_sectors(const uint64_t *addresses, LaneSet lanes, int bytes) {
    uint64_t units[MAX_LANES];
    int needed = howmany(distinct_units(addresses, lanes, bytes, units) * bytes, SECTOR_BYTES);
    return distinct_units(addresses, lanes, SECTOR_BYTES, units) - needed;
}
