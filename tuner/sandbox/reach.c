#include "tuner/sandbox/reach.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tuner/sandbox/scratch.h"

enum {
    COMPILERS = 1 << DUTY_COMPILE,
    GPUS = 1 << DUTY_GPU,
    RUNNERS = 1 << DUTY_CPU | GPUS,
    ALL = COMPILERS | RUNNERS,
    MOST_CONFIG_BYTES = 1 << 16,
};

/* The parts of an installation prefix that hold a toolchain. Beside them, in etc, var, src or a
 * home's share, people keep other things. */
#define TOOLCHAIN "/{bin,lib,lib32,lib64,libexec,include,x86_64-*,nvvm,targets,llvm,amdgcn}"

static const struct {
    const char *pattern;
    unsigned duties;
    Access access;
} fixed[] = {
    {"{,/usr,/usr/local}" TOOLCHAIN, ALL},
    {"{/usr/share,/usr/local/cuda*,/opt/{cuda,rocm,amdgpu}*,/opt/rh,/{nix,gnu}/store}", ALL},
    {"/etc/{ld.so.cache,alternatives}", ALL},
    {"/dev/null", ALL, ACCESS_USE},
    {"/proc/{cpuinfo,meminfo,stat,sys/vm}", ALL},
    {"/sys/{devices/system,kernel/mm,fs/cgroup}", ALL},
    /* A compiler could be made to quote these without end, or to quote its parent's memory. */
    {"{/dev/{zero,random,urandom},/proc/self}", RUNNERS},

    {"/dev/{nvidia*,kfd,dri/renderD*,dxg}", GPUS, ACCESS_USE},
    /* cuInit() names its threads through task/TID/comm, and fails with 304 if it cannot. */
    {"/proc/self/task", GPUS, ACCESS_USE},
    {"/proc/{devices,modules,filesystems,version,driver/nvidia*,sys/kernel/osrelease}", GPUS},
    {"/sys/{bus,class,dev,devices,module}", GPUS},
    {"{/etc/nvidia,/run/{opengl-driver,nvidia/driver/usr/lib*}}", GPUS},
};

static const char *const toolkit_variables[] = {"CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH"};
static const char *const search_variables[] = {"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH",
                                               "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
static const char *const compilers[] = {"cc", "gcc",  "clang", "as",
                                        "ld", "nvcc", "hipcc", "amdclang++"};
static const char *const compiler_variables[] = {"CC", "HIPCXX"};

bool path_is_within(const char *path, const char *folder) {
    size_t length = streq(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

/* NULL if it does not exist. */
static char *resolve(Reach *reach, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? arena_strdup(&reach->arena, real) : NULL;
}

static const char *join(Reach *reach, const char *folder, const char *name) {
    return arena_format(&reach->arena, "%s/%s", streq(folder, "/") ? "" : folder, name);
}

/* A pattern that matches the path alone. */
static const char *literally(Reach *reach, const char *path) {
    char *pattern = arena_alloc(&reach->arena, 2 * strlen(path) + 1), *at = pattern;
    for (; *path; *at++ = *path++)
        if (strchr("\\*?[]{},", *path))
            *at++ = '\\';
    return pattern;
}

/* The file need not exist yet. A setting may name /dev/null for none. */
static void keep_secret(Reach *reach, const char *path) {
    const char *real = resolve(reach, path);
    const char *folder = resolve(reach, dirname(arena_strdup(&reach->arena, path)));
    if (real && streq(real, "/dev/null"))
        return;
    if (real)
        vec_push(&reach->arena, &reach->secrets, real);
    else if (folder)
        vec_push(&reach->arena, &reach->secrets,
                 join(reach, folder, basename(arena_strdup(&reach->arena, path))));
}

static void grant_real(Reach *reach, const char *path, Access access);

/* A link among them grants nothing, as it would not have below the folder's own grant. */
static void grant_entries(Reach *reach, const char *folder, Access access) {
    glob_t found = {0};
    glob(join(reach, literally(reach, folder), "{*,.[!.]*}"), GLOB_BRACE | GLOB_NOSORT, NULL,
         &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = arena_strdup(&reach->arena, found.gl_pathv[i]);
        const char *real = resolve(reach, path);
        if (real && streq(real, path))
            grant_real(reach, path, access);
        else if (real)
            vec_push(&reach->arena, &reach->aliases, (Alias){path, real});
    }
    globfree(&found);
}

static void grant_real(Reach *reach, const char *path, Access access) {
    vec_each (grant, &reach->grants)
        if (grant->access >= access && path_is_within(path, grant->path))
            return;
    bool holds_secret = false;
    vec_each (secret, &reach->secrets) {
        if (starts_with(path, *secret) && !strchr(path + strlen(*secret), '/'))
            return;
        holds_secret |= path_is_within(*secret, path);
    }
    if (holds_secret)
        grant_entries(reach, path, access);
    else
        vec_push(&reach->arena, &reach->grants, (Grant){path, access});
}

static void grant(Reach *reach, const char *path, Access access) {
    const char *real = resolve(reach, path);
    if (!real)
        return;
    if (*path == '/' && !streq(real, path))
        vec_push(&reach->arena, &reach->aliases, (Alias){arena_strdup(&reach->arena, path), real});
    grant_real(reach, real, access);
}

static void grant_matches(Reach *reach, const char *pattern, Access access) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        grant(reach, found.gl_pathv[i], access);
    globfree(&found);
}

/* Such a folder in a search path is an accident, and is no toolchain. */
static bool is_too_wide(Reach *reach, const char *path) {
    const char *real = resolve(reach, path);
    if (!real || !strchr(real + 1, '/'))
        return true;
    return starts_with(real, "/home/") && !strchr(real + strlen("/home/"), '/');
}

static void grant_search_path(Reach *reach, const char *list, const char *separators) {
    char *rest = list ? arena_strdup(&reach->arena, list) : NULL;
    for (const char *path; (path = strsep(&rest, separators));)
        if (*path == '/' && !is_too_wide(reach, path))
            grant(reach, path, ACCESS_READ);
}

static void grant_loaders_folders(Reach *reach) {
    glob_t found = {0};
    glob("/etc/ld.so.conf{,.d/*.conf}", GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(text_done) Text text = {0};
        CLEANUP(diag_done) Diag ignored = {0};
        file_read(found.gl_pathv[i], MOST_CONFIG_BYTES, &ignored, &text);
        grant_search_path(reach, text_string(&text), "\n");
    }
    globfree(&found);
}

/* `program` is PREFIX/bin/NAME. */
static void grant_prefix_of(Reach *reach, const char *program) {
    const char *prefix = dirname(dirname(arena_strdup(&reach->arena, program)));
    grant_matches(reach, arena_format(&reach->arena, "%s" TOOLCHAIN, literally(reach, prefix)),
                  ACCESS_READ);
    grant(reach, program, ACCESS_READ);
}

/* Both where the program seems to be and where it really is. */
static void grant_compiler(Reach *reach, const char *name) {
    const char *search = *name == '/' ? "" : getenv("PATH");
    char *rest = search ? arena_strdup(&reach->arena, search) : NULL;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        const char *path = *name == '/' ? name : join(reach, folder, name), *real;
        if (*path != '/' || access(path, X_OK) < 0 || !(real = resolve(reach, path)))
            continue;
        if (!path_is_within(path, "/usr/bin") && !path_is_within(path, "/bin"))
            grant_prefix_of(reach, path);
        if (!path_is_within(real, "/usr/bin"))
            grant_prefix_of(reach, real);
        return;
    }
}

static void grant_toolchain(Reach *reach, Duty duty) {
    grant_loaders_folders(reach);
    for (size_t i = 0; i < COUNT_OF(search_variables); i++)
        grant_search_path(reach, getenv(search_variables[i]), ":");
    for (size_t i = 0; i < COUNT_OF(toolkit_variables); i++)
        grant_search_path(reach, getenv(toolkit_variables[i]), ":");
    /* The libraries that a bundle carries. */
    CLEANUP(freep) char *carried = file_beside_program("../lib");
    grant(reach, carried, ACCESS_READ);
    if (duty == DUTY_GPU)
        return;
    for (size_t i = 0; i < COUNT_OF(compiler_variables); i++) {
        const char *chosen = getenv(compiler_variables[i]);
        if (chosen && *chosen)
            grant_compiler(reach, arena_strndup(&reach->arena, chosen, strcspn(chosen, " ")));
    }
    for (size_t i = 0; i < COUNT_OF(compilers); i++)
        grant_compiler(reach, compilers[i]);
}

static void grant_list(Reach *reach, const char *list, Access access) {
    char *rest = list ? arena_strdup(&reach->arena, list) : NULL;
    for (const char *path; (path = strsep(&rest, ":"));)
        grant(reach, path, access);
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const Grant *)a)->path, ((const Grant *)b)->path);
}

void reach_plan(Reach *reach, const Cell *cell) {
    for (const char *const *secret = cell->options.secrets; secret && *secret; secret++)
        keep_secret(reach, *secret);
    /* Other workers' scratch folders lie beside this one's. */
    keep_secret(reach,
                join(reach, dirname(arena_strdup(&reach->arena, cell->scratch)), SCRATCH_PREFIX));
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (fixed[i].duties & 1 << cell->duty)
            grant_matches(reach, fixed[i].pattern, fixed[i].access);
    grant_toolchain(reach, cell->duty);
    grant_list(reach, cell->options.read, ACCESS_READ);
    grant_list(reach, cell->options.write, ACCESS_WRITE);
    vec_push(&reach->arena, &reach->grants, (Grant){cell->scratch, ACCESS_WRITE});
    qsort(reach->grants.items, reach->grants.count, sizeof(Grant), by_path);
}

void reach_done(Reach *reach) {
    arena_done(&reach->arena);
}
