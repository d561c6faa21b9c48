#include "tests/emulator/nvidia/gpus.h"

#include <stdio.h>
#include <string.h>

#include "base/rng.h"
#include "base/text.h"

enum { DEFAULT_MULTIPROCESSORS = 4, DEFAULT_MEMORY_MIB = 2048, DEFAULT_DRIVER = 13000 };

/* From the CUDA programming guide's table of technical specifications. */
static const Chip chips[] = {
    {75, 0x1eb8, 256, 1024, 16, 64, 0},   {80, 0x20b0, 5120, 2048, 32, 164, 1},
    {86, 0x2236, 384, 1536, 16, 100, 1},  {89, 0x26b9, 384, 1536, 24, 100, 1},
    {90, 0x2330, 5120, 2048, 32, 228, 1}, {100, 0x2901, 8192, 2048, 32, 228, 1},
    {120, 0x2b85, 512, 1536, 24, 100, 1},
};

static const Chip *find_chip(const char *processor) {
    int64_t sm = 0;
    parse_int64(processor + strlen("sm_"), &sm);
    for (size_t i = 0; i < COUNT_OF(chips); i++)
        if (chips[i].sm == sm)
            return &chips[i];
    script_refuse("EMULATED_GPUS", processor);
}

static void make_uuid(uint64_t seed, uint8_t ret_uuid[16]) {
    Rng rng = {seed};
    for (int i = 0; i < 16; i++)
        ret_uuid[i] = rng_next(&rng);
}

int gpus_find(Gpu ret_gpus[SCRIPT_MAX_GPUS]) {
    GpuEntry entries[SCRIPT_MAX_GPUS];
    int count = script_gpus("sm_", entries);
    for (int i = 0; i < count; i++) {
        const GpuEntry *entry = &entries[i];
        Gpu *gpu = &ret_gpus[i];
        *gpu = (Gpu){
            find_chip(entry->processor),
            .multiprocessors = entry->multiprocessors ?: DEFAULT_MULTIPROCESSORS,
            .pci_bus = 0x1a + i,
            .memory_bytes = (entry->memory_mib ?: DEFAULT_MEMORY_MIB) << 20,
            .is_mig = *entry->mig,
        };
        snprintf(gpu->name, sizeof gpu->name, "Emulated %.63s%s%.31s",
                 *entry->name ? entry->name : entry->processor, gpu->is_mig ? " MIG " : "",
                 entry->mig);
        uint64_t seed = gpu->chip->sm << 16 | i << 1;
        make_uuid(seed, gpu->card_uuid);
        make_uuid(seed | gpu->is_mig, gpu->uuid);
    }
    return count;
}

UuidText gpu_uuid_text(const Gpu *gpu, bool of_slice) {
    UuidText result;
    char *end = stpcpy(result.text, of_slice ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++) {
        if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0))
            *end++ = '-';
        end += sprintf(end, "%02x", (of_slice ? gpu->uuid : gpu->card_uuid)[i]);
    }
    return result;
}

int driver_version(void) {
    return script_number("EMULATED_DRIVER", DEFAULT_DRIVER);
}

typedef struct Release {
    int cuda, ptx, branch;
} Release;

/* From the PTX manual's release history. */
static const Release *driver_release(void) {
    static const Release releases[] = {
        {10000, 63, 410}, {10010, 64, 418}, {10020, 65, 440}, {11000, 70, 450}, {11010, 71, 455},
        {11020, 72, 460}, {11030, 73, 465}, {11040, 74, 470}, {11050, 75, 495}, {11060, 76, 510},
        {11070, 77, 515}, {11080, 78, 520}, {12000, 80, 525}, {12010, 81, 530}, {12020, 82, 535},
        {12030, 83, 545}, {12040, 84, 550}, {12050, 85, 555}, {12060, 85, 560}, {12070, 86, 565},
        {12080, 87, 570}, {12090, 88, 575}, {13000, 90, 580},
    };
    const Release *release = &releases[COUNT_OF(releases) - 1];
    for (int version = driver_version(); release > releases && release->cuda > version;)
        release--;
    return release;
}

int driver_ptx_version(void) {
    return driver_release()->ptx;
}

int driver_branch(void) {
    return driver_release()->branch;
}
