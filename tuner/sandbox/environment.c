#include "tuner/sandbox/environment.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char known[] =
    "PATH:CC:HIPCXX:CPATH:C_INCLUDE_PATH:CPLUS_INCLUDE_PATH:LIBRARY_PATH:GLIBC_TUNABLES:"
    "*SAN_OPTIONS:OMP_*:GOMP_*:CUDA_*:NVIDIA_*:__NV*:HIP_*:HIPRTC_*:ROCM_*:ROCR_*:ROC_*:HSA_*:"
    "HSAKMT_*:AMD_*:GPU_*:EMULATED_*";
static const char suspect[] = "*TOKEN*:*SECRET*:*PASSW*:*KEY*:*CREDENTIAL*";
/* The daemon's settings, and what is set below. A team of threads never shrinks by itself. */
static const char never[] = "TUNERD_*:HOME:TMPDIR:LD_LIBRARY_PATH:CUDA_CACHE_*:GOMP_SPINCOUNT:"
                            "OMP_WAIT_POLICY:OMP_DYNAMIC:OMP_THREAD_LIMIT:OMP_DISPLAY_*";

static bool is_among(Arena *arena, const char *name, const char *patterns) {
    char *rest = patterns ? arena_strdup(arena, patterns) : NULL;
    for (const char *pattern; (pattern = strsep(&rest, ":"));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

static bool is_passed_on(Arena *arena, const char *name, const SandboxOptions *options) {
    if (is_among(arena, name, never))
        return false;
    return options->is_off || is_among(arena, name, options->variables) ||
           (is_among(arena, name, known) && !is_among(arena, name, suspect));
}

/* A worker leaves the daemon's folder, so no entry may be relative, as an empty one is. */
static char *library_path(Arena *arena, const char *list) {
    CLEANUP(text_done) Text folders = {0};
    char *rest = arena_strdup(arena, list), real[PATH_MAX];
    for (const char *folder; (folder = strsep(&rest, ":;"));)
        if (*folder == '/' || (*folder && (folder = realpath(folder, real))))
            text_printf(&folders, "%s%s", folders.length ? ":" : "", folder);
    return arena_format(arena, "LD_LIBRARY_PATH=%s", text_string(&folders));
}

char **environment_for(Arena *arena, const Cell *cell) {
    VEC(char *) variables = {0};
    for (char **variable = environ; *variable; variable++)
        if (is_passed_on(arena, arena_strndup(arena, *variable, strcspn(*variable, "=")),
                         &cell->options))
            vec_push(arena, &variables, *variable);
    const char *libraries = getenv("LD_LIBRARY_PATH");
    if (libraries)
        vec_push(arena, &variables, library_path(arena, libraries));
    vec_push(arena, &variables, arena_format(arena, "HOME=%s", cell->scratch));
    vec_push(arena, &variables, arena_format(arena, "TMPDIR=%s", cell->scratch));
    /* The driver's cache of compiled PTX would end with the worker. */
    vec_push(arena, &variables, (char *)"CUDA_CACHE_DISABLE=1");
    /* Idle OpenMP threads spin only about as long as it takes to ask for the next launch. */
    vec_push(arena, &variables, (char *)"GOMP_SPINCOUNT=30000");
    vec_push(arena, &variables, NULL);
    return variables.items;
}
