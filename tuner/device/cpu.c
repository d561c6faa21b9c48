/* cpu.c: this machine's processors as one device. */
#include <cpuid.h>
#include <ctype.h>
#include <immintrin.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cores.h"
#include "compiler/llvm/jit.h"
#include "compiler/target/target.h"
#include "tuner/device/contention.h"
#include "tuner/device/device.h"
#include "tuner/device/limits.h"
#include "tuner/device/peak.h"

enum { CACHE_LINE_BYTES = 64, MOST_THREADS = 4096 };

struct Module {
    JitObject *object;
    int threads;
};

static const char *brand_name(Arena *arena) {
    unsigned words[13] = {0};
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &words[4 * i], &words[4 * i + 1], &words[4 * i + 2],
                    &words[4 * i + 3]);
    const char *name = (const char *)words + strspn((const char *)words, " ");
    size_t length = strlen(name);
    while (length > 0 && name[length - 1] == ' ')
        length--;
    return length ? arena_strndup(arena, name, length) : "x86-64 processor";
}

/* Hypervisors give many processors one brand name, and one processor several. */
static const char *class_slug(Arena *arena, const char *arch, int threads) {
    unsigned vendor[4] = {0}, version = 0, unused;
    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &version, &unused, &unused, &unused);
    unsigned family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
    unsigned model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
    const char *maker = (const char *)vendor;
    maker = streq(maker, "AuthenticAMD") ? "amd" : streq(maker, "GenuineIntel") ? "intel" : maker;
    char *slug = arena_format(arena, "cpu-%s-%x-%x-%s-%dt", maker, family, model, arch, threads);
    for (char *c = slug; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '-';
    return slug;
}

/* OMP_NUM_THREADS if set, as for an exported library; else as many as can run at once. */
static int thread_count(void) {
    const char *asked = getenv("OMP_NUM_THREADS");
    long count = asked ? strtol(asked, NULL, 10) : 0;
    if (count >= 1 && count <= MOST_THREADS)
        return (int)count;
    return (int)fmax(1, fmin(cores_allowed(), floor(cgroup_cpus(""))));
}

/* An eighth is left for the system, the daemon and the compilers. */
static int64_t usable_memory_bytes(void) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (int64_t)(fmin(installed, cgroup_memory_bytes("")) * 7 / 8);
}

static void cpu_list(Arena *arena, DeviceInfos *devices, Diag *absence) {
    (void)absence;
    const char *arch = target_host()->name;
    int threads = thread_count();
    long level2 = sysconf(_SC_LEVEL2_CACHE_SIZE), level3 = sysconf(_SC_LEVEL3_CACHE_SIZE);
    DeviceInfo device = {.id = "cpu",
                         .class_slug = class_slug(arena, arch, threads),
                         .backend = "cpu",
                         .name = brand_name(arena),
                         .arch = arch,
                         .environment = "",
                         .memory_bytes = usable_memory_bytes(),
                         .cache_bytes = level3 > level2 ? level3 : level2,
                         .units = threads};
    vec_push(arena, devices, device);
}

static int cpu_load(const DeviceInfo *device, const LaunchPlan *plan, const void *code,
                    size_t code_bytes, Diag *diag, Module **ret_module) {
    JitObject *object;
    int r = jit_load(code, code_bytes, plan->symbol, diag, &object);
    if (r < 0)
        return r;
    *ret_module = xmalloc(sizeof(Module));
    **ret_module = (Module){object, device->units};
    return 0;
}

static void cpu_unload(Module *module) {
    jit_free(module->object);
    free(module);
}

static int cpu_launch(Module *module, const LaunchArgs *args, int count, Diag *diag,
                      int64_t *ret_ns) {
    (void)diag;
    CpuEntry *entry = jit_address(module->object);
    int64_t began = clock_now_ns();
    for (int i = 0; i < count; i++)
        entry(args->args, args->launch.grid, args->scratch, module->threads);
    *ret_ns = clock_now_ns() - began;
    return 0;
}

__attribute__((target("clflushopt"))) static void flush_unordered(const char *line) {
    _mm_clflushopt((void *)line);
}

/* Flushing by address reaches every level on every core, whatever sizes a hypervisor reports. */
static void cpu_evict(const DeviceInfo *device, const void *memory, size_t bytes) {
    (void)device;
    static int has_clflushopt = -1; /* asking traps into a hypervisor */
    if (has_clflushopt < 0) {
        unsigned features = 0, unused;
        __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
        has_clflushopt = (features & bit_CLFLUSHOPT) != 0;
    }
    const char *end = (const char *)memory + bytes;
    for (const char *line = (const char *)memory - (uintptr_t)memory % CACHE_LINE_BYTES; line < end;
         line += CACHE_LINE_BYTES) {
        if (has_clflushopt)
            flush_unordered(line);
        else
            _mm_clflush(line);
    }
    _mm_mfence();
}

static Disturbance cpu_sense(const DeviceInfo *device, bool has_run, Diag *diag) {
    static const double tolerated_share = 0.1;
    static Contention contention;
    (void)device;
    if (!has_run) {
        contention_begin(&contention);
        return UNDISTURBED;
    }
    return contention_end(&contention) > tolerated_share
               ? diag_fail(diag, DISTURBED_BY_SLOWDOWN, "the kernel had to wait for a processor")
               : UNDISTURBED;
}

const Backend cpu_backend = {
    .name = "cpu",
    .list = cpu_list,
    .load = cpu_load,
    .unload = cpu_unload,
    .launch = cpu_launch,
    .evict = cpu_evict,
    .sense = cpu_sense,
    .measure_peak = cpu_measure_peak,
};
