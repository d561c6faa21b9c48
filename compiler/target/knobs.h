/* knobs.h: how a family of targets describes its knobs to schedule.c. */
#pragma once
#include "compiler/target/schedule.h"

enum { MOST_KNOBS = 16, MOST_SEARCHED = 6 };

typedef struct Knob {
    const char *name; /* NULL for one that this target lacks */
    int64_t least, most;
    int n_searched;
    int64_t searched[MOST_SEARCHED]; /* the default first */
    bool matters;                    /* to the kernel, so that it is worth searching */
} Knob;

typedef struct Knobs {
    Knob items[MOST_KNOBS];
} Knobs;

/* With no kernel, only names and ranges are wanted. */
Knobs cpu_knobs(const IrKernel *kernel, const Target *target);
Knobs gpu_knobs(const IrKernel *kernel, const Target *target);
bool cpu_heeds_shape(const IrKernel *kernel, const Bindings *shape);
bool gpu_heeds_shape(const IrKernel *kernel, const Target *target);

static inline int knob_value(const Bindings *schedule, const Knob *knob) {
    return (int)bindings_get(schedule, knob->name, knob->searched[0]);
}
