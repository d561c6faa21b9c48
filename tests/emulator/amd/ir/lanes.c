/* The intrinsics that look across a wave's lanes, as the ISA manuals define their instructions. */
#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"

static uint64_t input(const Wave *wave, const Op *op, int index, int lane) {
    return wave_row(wave, op->in[index])[lane];
}

/* v_mbcnt: the second input, plus the first's bits for the earlier lanes of one half of 64. */
static void count_earlier(Wave *wave, const Op *op, LaneSet lanes) {
    set_each (lane, lanes) {
        uint64_t earlier = input(wave, op, 0, lane) << op->number & low_bits(lane);
        wave_row(wave, op->out[0])[lane] =
            (uint32_t)(input(wave, op, 1, lane) + __builtin_popcountll(earlier));
    }
}

static void ballot(Wave *wave, const Op *op, LaneSet lanes) {
    LaneSet votes = 0;
    set_each (lane, lanes)
        votes |= input(wave, op, 0, lane) << lane;
    set_each (lane, lanes)
        wave_row(wave, op->out[0])[lane] = votes;
}

/* v_readfirstlane, or v_readlane if a last input names the lane. */
static void read_lane(Wave *wave, const Op *op, LaneSet lanes) {
    int source = __builtin_ctzll(lanes);
    if (op->n_in > op->n_out)
        source = input(wave, op, op->n_out, source) % wave->lanes;
    for (int i = 0; i < op->n_out; i++)
        set_each (lane, lanes)
            wave_row(wave, op->out[i])[lane] = input(wave, op, i, source);
}

/* What LDS's crossbar takes from a lane that is not running is 0. */
static void pull(Wave *wave, const Op *op, LaneSet lanes, int lane, int value, int source) {
    wave_row(wave, op->out[0])[lane] = lanes >> source & 1 ? input(wave, op, value, source) : 0;
}

/* ds_bpermute, whose index is in bytes. */
static void permute_backwards(Wave *wave, const Op *op, LaneSet lanes) {
    int reach = wave->launch->traits.permutes_halves ? 32 : wave->lanes;
    set_each (lane, lanes)
        pull(wave, op, lanes, lane, 1, (lane & -reach) | input(wave, op, 0, lane) / 4 % reach);
}

/* ds_swizzle, in its modes for four lanes and for masks on 32. */
static void swizzle(Wave *wave, const Op *op, LaneSet lanes) {
    int pattern = input(wave, op, 1, 0);
    if (pattern >= 0xc000)
        wave_fail(wave, op, FAULT_ILLEGAL, 0, "swizzles in a mode that is not emulated");
    set_each (lane, lanes) {
        int source = pattern & 0x8000
                         ? (lane & ~3) | (pattern >> 2 * (lane & 3) & 3)
                         : (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
        pull(wave, op, lanes, lane, 0, source);
    }
}

enum { NO_LANE = -1, UNKNOWN_CONTROL = -2 };

/* The DPP_CTRL enumeration. A row is 16 lanes. */
static int dpp_source(int control, int lane) {
    int row = lane & ~15, place = lane & 15, count = control & 15;
    if (control <= 0xff)
        return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
    switch (control & ~15) {
    case 0x100: /* row_shl */
        return place + count < 16 ? lane + count : NO_LANE;
    case 0x110: /* row_shr */
        return place >= count ? lane - count : NO_LANE;
    case 0x120: /* row_ror */
        return row | ((place - count) & 15);
    case 0x150: /* row_share */
        return row | count;
    case 0x160: /* row_xmask */
        return lane ^ count;
    default:
        break;
    }
    switch (control) {
    case 0x130: /* wave_shl */
        return lane < 63 ? lane + 1 : NO_LANE;
    case 0x134: /* wave_rol */
        return (lane + 1) & 63;
    case 0x138: /* wave_shr */
        return lane - 1;
    case 0x13c: /* wave_ror */
        return (lane - 1) & 63;
    case 0x140: /* row_mirror */
        return lane ^ 15;
    case 0x141: /* row_half_mirror */
        return lane ^ 7;
    case 0x142: /* row_bcast:15 */
        return row - 1;
    case 0x143: /* row_bcast:31 */
        return (lane & 32) - 1;
    default:
        return UNKNOWN_CONTROL;
    }
}

/* The inputs are what a lane keeps, what it offers, the control, the rows and the banks that are
 * written, and whether a lane without a source takes 0. */
static void move_by_dpp(Wave *wave, const Op *op, LaneSet lanes) {
    int n = op->n_out, control = input(wave, op, 2 * n, 0);
    uint64_t rows = input(wave, op, 2 * n + 1, 0), banks = input(wave, op, 2 * n + 2, 0);
    if (dpp_source(control, 0) == UNKNOWN_CONTROL)
        wave_fail(wave, op, FAULT_ILLEGAL, 0, "uses a DPP control that is not emulated");
    set_each (lane, lanes) {
        int source = dpp_source(control, lane);
        bool written = rows >> lane / 16 & banks >> lane / 4 % 4 & 1;
        bool found = source >= 0 && lanes >> source & 1;
        for (int i = 0; i < n; i++)
            wave_row(wave, op->out[i])[lane] = written && found ? input(wave, op, n + i, source)
                                               : written && input(wave, op, 2 * n + 3, 0)
                                                   ? 0
                                                   : input(wave, op, i, lane);
    }
}

/* v_permlane16, or v_permlanex16, which reads the other row of each pair. The inputs are what a
 * lane keeps, what it offers, two words of 4-bit picks, whether it may read a lane that is not
 * running, and whether it otherwise takes 0. */
static void permute_rows(Wave *wave, const Op *op, LaneSet lanes) {
    int n = op->n_out, first = __builtin_ctzll(lanes);
    uint64_t picks = input(wave, op, 2 * n, first) | input(wave, op, 2 * n + 1, first) << 32;
    set_each (lane, lanes) {
        int source = ((lane & ~15) ^ op->number) | (picks >> 4 * (lane & 15) & 15);
        bool found = lanes >> source & 1 || input(wave, op, 2 * n + 2, 0);
        for (int i = 0; i < n; i++)
            wave_row(wave, op->out[i])[lane] = found ? input(wave, op, n + i, source)
                                               : input(wave, op, 2 * n + 3, 0)
                                                   ? 0
                                                   : input(wave, op, i, lane);
    }
}

/* v_permlane64, which does nothing in a wave of 32. */
static void swap_halves(Wave *wave, const Op *op, LaneSet lanes) {
    for (int i = 0; i < op->n_out; i++)
        set_each (lane, lanes)
            wave_row(wave, op->out[i])[lane] = input(wave, op, i, (lane ^ 32) % wave->lanes);
}

const Intrinsic lane_intrinsics[] = {
    {"amdgcn.mbcnt.lo", decode_plainly, count_earlier, 0},
    {"amdgcn.mbcnt.hi", decode_plainly, count_earlier, 32},
    {"amdgcn.ballot", decode_plainly, ballot},
    {"amdgcn.readfirstlane", decode_plainly, read_lane},
    {"amdgcn.readlane", decode_plainly, read_lane},
    {"amdgcn.ds.bpermute", decode_plainly, permute_backwards},
    {"amdgcn.ds.swizzle", decode_plainly, swizzle},
    {"amdgcn.update.dpp", decode_plainly, move_by_dpp},
    {"amdgcn.permlane16", decode_plainly, permute_rows, 0},
    {"amdgcn.permlanex16", decode_plainly, permute_rows, 16},
    {"amdgcn.permlane64", decode_plainly, swap_halves},
    {0},
};
