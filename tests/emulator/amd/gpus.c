#include "tests/emulator/amd/gpus.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From LLVM's guide to the AMDGPU back end, and ROCm's table of hardware specifications. */
static const Processor processors[] = {
    {"gfx90a", 0x3f, 0, 9, 0, 64, 64, 4096, 8, 512, true, {.pairs_lds_reads = true}},
    {"gfx942",
     0x4c,
     0x5f,
     9,
     4,
     64,
     64,
     8192,
     8,
     512,
     true,
     {.has_fnuz_floats = true, .pairs_lds_reads = true}},
    {"gfx950", 0x4f, 0x5f, 9, 5, 64, 160, 8192, 8, 512, true},
    {"gfx1100",
     0x41,
     0x54,
     11,
     0,
     32,
     64,
     384,
     16,
     1536,
     false,
     {.pairs_lds_reads = true, .permutes_halves = true}},
    {"gfx1201", 0x4e, 0x59, 12, 0, 32, 64, 256, 16, 1536, false, {.pairs_lds_reads = true}},
    {"gfx1250", 0x49, 0, 12, 5, 32, 320, 8192, 16, 1024, true},
};

typedef struct Card {
    const char *key, *processor, *name;
    int pci_id, multiprocessors, l2_kib, memory_mib;
} Card;

/* As HIP reports them: the L2 is one die's, and the larger cache behind it goes unmentioned. */
static const Card cards[] = {
    {"mi210", "gfx90a", "AMD Instinct MI210", 0x740f, 104, 8192, 64 << 10},
    {"mi300x", "gfx942", "AMD Instinct MI300X", 0x74a1, 304, 4096, 192 << 10},
    {"rx7900xtx", "gfx1100", "Radeon RX 7900 XTX", 0x744c, 48, 6144, 24 << 10},
};

static const Processor *find_processor(const char *name) {
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (streq(processors[i].name, name))
            return &processors[i];
    script_refuse("EMULATED_GPUS", name);
}

/* Without a real card's identity it is small, and has a PCI id that no product has. */
static Card find_card(const GpuEntry *entry, const Processor *processor) {
    if (!*entry->card)
        return (Card){.name = processor->name, 0xe000 | processor->machine, 4, 256, 2048};
    for (size_t i = 0; i < COUNT_OF(cards); i++)
        if (streq(cards[i].key, entry->card) && streq(cards[i].processor, processor->name))
            return cards[i];
    script_refuse("EMULATED_GPUS", entry->card);
}

static Setting read_setting(const Processor *processor, char sign, Setting otherwise) {
    if (sign && !processor->has_settings)
        script_refuse("EMULATED_GPUS", "a setting that the processor lacks");
    return !processor->has_settings ? SETTING_ABSENT
           : !sign                  ? otherwise
           : sign == '+'            ? SETTING_ON
                                    : SETTING_OFF;
}

static Gpu describe(const GpuEntry *entry, int card_index, int partition, int partitions) {
    const Processor *processor = find_processor(entry->processor);
    Card card = find_card(entry, processor);
    Gpu gpu = {
        processor,
        read_setting(processor, entry->sramecc, SETTING_ON),
        read_setting(processor, entry->xnack, SETTING_OFF),
        .multiprocessors = (entry->multiprocessors ?: card.multiprocessors) / partitions,
        .l2_bytes = entry->hides_l2 ? 0 : card.l2_kib << 10,
        .pci_id = entry->pci_id ?: card.pci_id,
        .pci_bus = 0xc1 + card_index,
        .pci_function = partition,
        .memory_bytes = ((entry->memory_mib ?: card.memory_mib) << 20) / partitions,
    };
    if (gpu.multiprocessors == 0)
        script_refuse("EMULATED_GPUS", "more partitions than multiprocessors");
    snprintf(gpu.name, sizeof gpu.name, "Emulated %.63s", *entry->name ? entry->name : card.name);
    snprintf(gpu.target_id, sizeof gpu.target_id, "%s:sramecc%c:xnack%c", processor->name,
             gpu.sramecc == SETTING_ON ? '+' : '-', gpu.xnack == SETTING_ON ? '+' : '-');
    if (!processor->has_settings)
        gpu.target_id[strlen(processor->name)] = '\0';
    Rng rng = {processor->machine << 16 | card_index << 8 | partition};
    snprintf(gpu.uuid, sizeof gpu.uuid, "%016" PRIx64, rng_next(&rng));
    return gpu;
}

int amd_gpus_find(Gpu ret_gpus[SCRIPT_MAX_GPUS]) {
    GpuEntry entries[SCRIPT_MAX_GPUS];
    int n_entries = script_gpus("gfx", entries), count = 0;
    for (int i = 0; i < n_entries; i++) {
        int64_t partitions = entries[i].partitions ?: 1;
        if (partitions > 8 || count + partitions > SCRIPT_MAX_GPUS)
            script_refuse("EMULATED_GPUS", "so many partitions");
        for (int partition = 0; partition < partitions; partition++)
            ret_gpus[count++] = describe(&entries[i], i, partition, partitions);
    }
    return count;
}

int rocm_release(void) {
    const char *text = script_text("EMULATED_ROCM") ?: "7.1";
    int64_t minor;
    if (*text < '5' || *text > '7' || text[1] != '.' || !parse_int64(text + 2, &minor) ||
        minor < 0 || minor > 9)
        script_refuse("EMULATED_ROCM", text);
    return (*text - '0') * 100 + minor;
}
