/* schedule.h: the compiler's own choices, which are searched beside the author's.
 * A schedule is Bindings from knob names to values; a knob that it omits has its default. */
#pragma once
#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

/* The knobs that matter to this kernel on this target, each with its default first. */
Choices schedule_knobs(Arena *arena, const IrKernel *kernel, const Target *target);
/* The schedule that keeps clear of the newest hardware paths, for when the default one fails.
 * Empty if that is the default. */
Bindings schedule_cautious(Arena *arena, const IrKernel *kernel, const Target *target);
/* Whether the code depends on the shape that it is tuned for, though it serves others too. */
bool schedule_heeds_shape(const IrKernel *kernel, const Target *target, const Bindings *shape);
/* -EINVAL for a knob that the target lacks, or a value that the knob cannot have. */
int schedule_check(const Bindings *schedule, const Target *target, Diag *diag);

/* The value of a knob that turns something on or off. */
typedef enum Switch { SWITCH_BY_SHAPE = -1, SWITCH_OFF, SWITCH_ON } Switch;

typedef enum Keeping { KEEP_NONE, KEEP_BY_THREAD, KEEP_BY_TEAM } Keeping;

/* docs/cpu.md says what each means. */
typedef struct CpuSchedule {
    int micro_vectors, k_depth, prefetch, fetch_ahead, max_threads;
    Switch pack_a, pack_b, stream_stores;
    Keeping keep_panels;
    bool swap_blocks, pair_bf16;
} CpuSchedule;

/* For a schedule that schedule_check() accepts. */
CpuSchedule schedule_for_cpu(const Bindings *schedule, const Target *target);
/* The most of a dot's depth that is multiplied at once. The steps of a loop are merged up to it. */
int schedule_chunk_depth(const CpuSchedule *schedule, const IrOp *dot, const Target *target);
/* The greatest among a kernel's dots; 0 if it has none. */
int schedule_merged_depth(const Bindings *schedule, const IrKernel *kernel, const Target *target);
/* Whether `stream_stores` applies to a store. */
bool schedule_may_stream(const IrKernel *kernel, const IrOp *store);
/* The most runs that `fetch_ahead` cuts a loaded tile into. */
int schedule_most_runs(const IrType *tile);

enum { THIN_MOST_VECTORS = 4 };

/* If the shape cuts a store's tile to at most THIN_MOST_VECTORS along an axis, that many; else 0.
 */
int schedule_thin_extent(const IrKernel *kernel, const IrOp *store, int axis,
                         const Bindings *shape);
/* Whether `pair_bf16` applies to a dot. */
bool schedule_may_pair_bf16(const IrKernel *kernel, const IrOp *dot, const Target *target);

typedef struct GpuSchedule {
    /* Buffers for each load that runs ahead of its loop; with 1, none does. If the schedule does
     * not say, fewer are tried, down to `fewest_stages`, until they fit in shared memory. */
    int stages, fewest_stages;
    /* How many warps share the rows of a dot; the others share its columns. 0 leaves that open. */
    int warp_rows;
    int band;    /* blocks start in bands of so many values of x; 0 or 1 is their own order */
    int cluster; /* blocks to a cluster, where @on asks for that and can have it; else 0 */
    /* On Hopper: dots use wgmma; their loads use TMA; and then each block runs several in turn. */
    bool wgmma, tma, persistent;
} GpuSchedule;

GpuSchedule schedule_for_gpu(const Bindings *schedule, const IrKernel *kernel,
                             const Target *target);
