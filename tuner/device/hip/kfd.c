/* The files are those of kfd_topology.c, kfd_process.c and amdgpu_pm.c in Linux. */
#include "tuner/device/hip/kfd.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define KFD "/sys/class/kfd/kfd"

enum { MOST_FILE_BYTES = 1 << 16, LAST_CACHE_LEVEL = 3 };

typedef VEC(const char *) Paths;

static Paths matches(Arena *arena, const char *folder, const char *pattern) {
    Paths paths = {0};
    glob_t found;
    if (glob(arena_format(arena, "%s/%s", folder, pattern), GLOB_NOSORT, NULL, &found) == 0)
        for (char **path = found.gl_pathv; *path; path++)
            vec_push(arena, &paths, arena_strdup(arena, *path));
    globfree(&found);
    return paths;
}

/* Empty if it cannot be read. */
static const char *contents(Arena *arena, const char *start, const char *rest) {
    CLEANUP(text_done) Text text = {0};
    CLEANUP(diag_done) Diag ignored = {0};
    file_read(arena_format(arena, "%s%s", start, rest), MOST_FILE_BYTES, &ignored, &text);
    return arena_strdup(arena, text_string(&text));
}

static int64_t number_in(Arena *arena, const char *start, const char *rest) {
    return strtoll(contents(arena, start, rest), NULL, 0);
}

/* From lines of "NAME NUMBER"; 0 if none has that name. */
static int64_t property(const char *lines, const char *name) {
    size_t length = strlen(name);
    for (const char *line = lines; *line; line = strchrnul(line, '\n'), line += *line != '\0')
        if (starts_with(line, name) && line[length] == ' ')
            return strtoll(line + length, NULL, 10);
    return 0;
}

static const char *bus_id_of(Arena *arena, int64_t domain, int64_t location) {
    return arena_format(arena, "%04x:%02x:%02x.%x", (unsigned)domain,
                        (unsigned)(location >> 8 & 0xff), (unsigned)(location >> 3 & 0x1f),
                        (unsigned)(location & 7));
}

static int64_t find_l3_bytes(Arena *arena, const char *node) {
    Paths caches = matches(arena, node, "caches/*/properties");
    vec_each (path, &caches) {
        const char *cache = contents(arena, *path, "");
        if (property(cache, "level") == LAST_CACHE_LEVEL)
            return property(cache, "size") << 10;
    }
    return 0;
}

/* The nodes of CPUs have no SIMDs. */
static void read_node(KfdGpu *gpu, Arena *arena, const char *node, const char *bus_id) {
    const char *facts = contents(arena, node, "/properties");
    int64_t simds = property(facts, "simd_count"), unit_simds = property(facts, "simd_per_cu");
    const char *place = bus_id_of(arena, property(facts, "domain"), property(facts, "location_id"));
    if (simds <= 0 || unit_simds <= 0 || strcasecmp(place, bus_id) != 0)
        return;
    gpu->gpu_id = number_in(arena, node, "/gpu_id");
    gpu->pci_id = (int)property(facts, "device_id");
    gpu->compute_units = (int)(simds / unit_simds);
    gpu->l3_bytes = find_l3_bytes(arena, node);
    gpu->card = arena_format(arena, "%s/sys/bus/pci/devices/%s", gpu->root, place);
    if (access(gpu->card, F_OK) < 0)
        gpu->card = arena_format(arena, "%.*s0", (int)strlen(gpu->card) - 1, gpu->card);
    const char *mode = contents(arena, gpu->card, "/current_memory_partition");
    gpu->memory_partitions = starts_with(mode, "NPS") ? (int)strtol(mode + 3, NULL, 10) : 0;
}

KfdGpu kfd_find(Arena *arena, const char *root, const char *bus_id) {
    CLEANUP(arena_done) Arena scratch = {0};
    KfdGpu gpu = {.root = arena_strdup(arena, root)};
    Paths nodes = matches(&scratch, arena_format(&scratch, "%s" KFD, root), "topology/nodes/*");
    vec_each (node, &nodes)
        if (!gpu.card)
            read_node(&gpu, &scratch, *node, bus_id);
    gpu.card = gpu.card ? arena_strdup(arena, gpu.card) : NULL;
    return gpu;
}

/* Every process that has started HIP is listed, for every GPU, so only queues tell. */
static bool has_queue_on(Arena *arena, const char *process, int64_t gpu_id) {
    Paths queues = matches(arena, process, "queues/*/gpuid");
    vec_each (queue, &queues)
        if (number_in(arena, *queue, "") == gpu_id)
            return true;
    return false;
}

/* In a container these are the host's pids, so one process is taken for this one if this one has a
 * queue, whatever its number. */
bool kfd_is_shared(const KfdGpu *gpu, bool has_queue) {
    if (!gpu->gpu_id)
        return false;
    CLEANUP(arena_done) Arena arena = {0};
    Paths processes = matches(&arena, arena_format(&arena, "%s" KFD, gpu->root), "proc/*");
    int count = 0;
    vec_each (process, &processes) {
        if (!has_queue_on(&arena, *process, gpu->gpu_id))
            continue;
        count++;
        has_queue |= strtol(strrchr(*process, '/') + 1, NULL, 10) == getpid();
    }
    return count > has_queue;
}

bool kfd_is_hot(const KfdGpu *gpu) {
    if (!gpu->card)
        return false;
    CLEANUP(arena_done) Arena arena = {0};
    Paths limits = matches(&arena, gpu->card, "hwmon/*/temp?_crit");
    vec_each (path, &limits) {
        const char *sensor = arena_strndup(&arena, *path, strlen(*path) - strlen("crit"));
        int64_t limit = number_in(&arena, sensor, "crit");
        if (limit > 0 && number_in(&arena, sensor, "input") >= limit)
            return true;
    }
    return false;
}

void kfd_print_driver(const KfdGpu *gpu, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *release =
        gpu->root ? contents(&arena, gpu->root, "/sys/module/amdgpu/version") : "";
    text_append(out, release, strspn(release, "0123456789."));
}
