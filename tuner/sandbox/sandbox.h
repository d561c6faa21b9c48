/* sandbox.h: the walls that a worker puts up around itself, before it sees anything of a user's.
 *
 *     what it may open       reach.h decides; Landlock enforces it, or else namespaces (walls.h)
 *     what it may call       a seccomp filter (filter.h), whose refusals the daemon logs (warden.h)
 *     what it may use up     resource limits, and no capability even under root
 *     what it may know       an environment built from a list (environment.h)
 *     what it leaves behind  nothing: scratch.h, and the process group in tuner/worker/process.c
 *
 * The walls are inherited by the compilers that it starts, and cannot be taken down. */
#pragma once
#include "base/diag.h"

/* The operator's choices. The lists have colons between their items, and may be NULL. */
typedef struct SandboxOptions {
    bool is_off;
    const char *read, *write; /* more paths for workers */
    const char *variables;    /* more of the daemon's environment for them */
    /* Files that stay out of reach wherever they lie, with those beside them whose names start the
     * same, such as "store.db-wal". NULL-terminated, or NULL. */
    const char *const *secrets;
} SandboxOptions;

typedef enum Duty {
    DUTY_LIST,    /* finds the devices. It meets no user's input, and so has no walls. */
    DUTY_COMPILE, /* may start programs */
    DUTY_CPU,     /* may start only threads */
    DUTY_GPU,     /* likewise, and may open GPUs */
} Duty;

/* What one worker is to be. */
typedef struct Cell {
    SandboxOptions options;
    Duty duty;
    bool is_native;      /* it gets a kernel that can run any instruction */
    const char *scratch; /* an empty folder, by a path with no link in it */
} Cell;

/* The daemon's first message to a worker. */
json_t *cell_to_json(const Cell *cell);
Cell cell_from_json(Arena *arena, const json_t *json);

/* Confines the calling process, which must have one thread, as far as the kernel allows, and gives
 * what is then in force:
 *     {files: "landlock" | "namespaces" | null, landlock_abi, seccomp, gap}
 * `gap` is null if native code may run there, and else says what is missing. The descriptor for
 * warden.h is -1 if there is none. */
json_t *sandbox_enter(const Cell *cell, int *ret_listener);
/* Puts such a report in a few words. */
void sandbox_describe(const json_t *report, Text *out);
