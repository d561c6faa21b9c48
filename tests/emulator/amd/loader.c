/* The formats are those of LLVM's guide to the AMDGPU back end. */
#include "tests/emulator/amd/loader.h"

#include <errno.h>
#include <string.h>

#include "compiler/target/code_object.h"

enum { OSABI_AMDGPU_HSA = 64, FIRST_VERSION = 2, ENTRY_ALIGNMENT = 256 };
enum { MACHINE_MASK = 0xff, XNACK_SHIFT = 8, SRAMECC_SHIFT = 10, GENERIC_SHIFT = 24 };

typedef struct Descriptor {
    uint32_t lds_bytes, private_bytes, argument_bytes, reserved;
    int64_t entry_offset;
    uint32_t resources[8];
    uint16_t properties, preloads[3];
} Descriptor;

enum { PROPERTY_WAVE32 = 1 << 10 };
_Static_assert(sizeof(Descriptor) == 64, "a kernel descriptor has 64 bytes");

typedef struct Loader {
    Elf64_Ehdr header;
    CodeObject object;
    const Gpu *gpu;
    int release;
    Diag *diag;
} Loader;

static bool setting_suits(Setting wanted, Setting actual) {
    return wanted == actual || (wanted == SETTING_ANY && actual != SETTING_ABSENT);
}

static int check_header(const Loader *l) {
    int release = l->release;
    const Elf64_Ehdr *header = &l->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_AMDGPU ||
        header->e_ident[EI_OSABI] != OSABI_AMDGPU_HSA)
        return diag_fail(l->diag, -EBADMSG, "it is not for amdgcn-amd-amdhsa");
    if (header->e_type != ET_DYN)
        return diag_fail(l->diag, -EBADMSG, "it is not linked as a shared object");
    int version = FIRST_VERSION + header->e_ident[EI_ABIVERSION];
    if (version < 4 || version > (release >= 603 ? 6 : release >= 503 ? 5 : 4))
        return diag_fail(l->diag, -ENOEXEC, "ROCm %d.%d does not take code object version %d",
                         release / 100, release % 100, version);

    const Processor *processor = l->gpu->processor;
    int machine = header->e_flags & MACHINE_MASK;
    bool is_generic =
        version >= 6 && header->e_flags >> GENERIC_SHIFT && processor->generic_machine;
    if (machine != (is_generic ? processor->generic_machine : processor->machine) ||
        !setting_suits(header->e_flags >> XNACK_SHIFT & 3, l->gpu->xnack) ||
        !setting_suits(header->e_flags >> SRAMECC_SHIFT & 3, l->gpu->sramecc))
        return diag_fail(l->diag, -ENOEXEC, "its target, with flags %#x, does not run on %s",
                         header->e_flags, l->gpu->target_id);
    return 0;
}

/* The bytes that a segment with those flags puts at an address, or NULL. */
static const void *loaded_at(const Loader *l, uint64_t address, uint64_t bytes, unsigned flags) {
    for (int i = 0; i < l->header.e_phnum; i++) {
        Elf64_Phdr segment;
        uint64_t at = l->header.e_phoff + i * sizeof segment;
        if (at > l->object.length - sizeof segment)
            break;
        memcpy(&segment, (const char *)l->object.bytes + at, sizeof segment);
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
            within < segment.p_filesz && within + bytes <= segment.p_filesz &&
            segment.p_offset + within + bytes <= l->object.length)
            return (const char *)l->object.bytes + segment.p_offset + within;
    }
    return NULL;
}

/* It is zeroed if no table of that type has the name. */
static Elf64_Sym find_symbol(const Loader *l, unsigned table_type, const char *name) {
    CodeSection table, names;
    size_t bytes = strlen(name) + 1;
    for (int i = 0; code_object_section(l->object, i, &table); i++) {
        if (table.header.sh_type != table_type ||
            !code_object_section(l->object, table.header.sh_link, &names))
            continue;
        Elf64_Sym symbol;
        for (size_t at = 0; at + sizeof symbol <= table.header.sh_size; at += sizeof symbol) {
            memcpy(&symbol, table.bytes + at, sizeof symbol);
            if (symbol.st_name + bytes <= names.header.sh_size &&
                memcmp(names.bytes + symbol.st_name, name, bytes) == 0)
                return symbol;
        }
    }
    return (Elf64_Sym){0};
}

/* Releases differ in which table of symbols they read, so it must be in both. */
static int check_descriptor(const Loader *l, const json_t *facts) {
    const char *name = metadata_text(facts, ".symbol");
    Elf64_Sym symbol = find_symbol(l, SHT_SYMTAB, name);
    Descriptor d;
    const void *found = loaded_at(l, symbol.st_value, sizeof d, PF_R);
    if (!found || symbol.st_size != sizeof d || symbol.st_value % sizeof d ||
        ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
        find_symbol(l, SHT_DYNSYM, name).st_value != symbol.st_value)
        return diag_fail(l->diag, -EBADMSG, "it has no loaded descriptor %s in .symtab and .dynsym",
                         name);
    memcpy(&d, found, sizeof d);
    uint64_t entry = symbol.st_value + d.entry_offset;
    if (entry % ENTRY_ALIGNMENT || !loaded_at(l, entry, sizeof(uint32_t), PF_X) ||
        entry != find_symbol(l, SHT_SYMTAB, metadata_text(facts, ".name")).st_value)
        return diag_fail(l->diag, -EBADMSG, "%s does not point at its kernel's code", name);
    int lanes = d.properties & PROPERTY_WAVE32 ? 32 : 64;
    if ((int)d.lds_bytes != metadata_number(facts, ".group_segment_fixed_size") ||
        (int)d.private_bytes != metadata_number(facts, ".private_segment_fixed_size") ||
        (int)d.argument_bytes != metadata_number(facts, ".kernarg_segment_size") ||
        lanes != metadata_number(facts, ".wavefront_size") || lanes < l->gpu->processor->lanes)
        return diag_fail(l->diag, -EBADMSG, "%s and the metadata differ", name);
    return 0;
}

/* The runtime places the arguments by the metadata, and the code reads them by their types. */
static bool arguments_agree(const LoadedKernel *kernel) {
    const Program *program = kernel->program;
    int count = 0;
    for (size_t i = 0; i < json_array_size(kernel->arguments); i++) {
        const json_t *argument = json_array_get(kernel->arguments, i);
        int offset = metadata_number(argument, ".offset"),
            bytes = metadata_number(argument, ".size");
        if (offset < 0 || bytes < 0 || bytes > kernel->argument_bytes - offset)
            return false;
        if (starts_with(metadata_text(argument, ".value_kind"), "hidden_"))
            continue;
        if (count == program->arguments.count ||
            memcmp(&program->arguments.items[count], &(Argument){offset, bytes},
                   sizeof(Argument)) != 0)
            return false;
        count++;
    }
    return count == program->arguments.count;
}

static bool has_argument(const LoadedKernel *kernel, const char *kind) {
    for (size_t i = 0; i < json_array_size(kernel->arguments); i++)
        if (streq(metadata_text(json_array_get(kernel->arguments, i), ".value_kind"), kind))
            return true;
    return false;
}

static int check_kernel(const Loader *l, const LoadedKernel *kernel) {
    const char *name = kernel->program->name;
    if (l->release < 601 && has_argument(kernel, "hidden_dynamic_lds_size"))
        return diag_fail(l->diag, -EBADMSG,
                         "%s takes hidden_dynamic_lds_size, which needs ROCm 6.1", name);
    if (!arguments_agree(kernel))
        return diag_fail(l->diag, -EBADMSG,
                         "the metadata and the bitcode lay out the arguments of %s differently",
                         name);
    if (kernel->lds_bytes > l->gpu->processor->lds_kib << 10)
        return diag_fail(l->diag, -EBADMSG, "%s has %d bytes of LDS, which is too many", name,
                         kernel->lds_bytes);
    if (kernel->max_threads < 1 || kernel->max_threads > MAX_GROUP_THREADS)
        return diag_fail(l->diag, -EBADMSG, "%s is for work-groups of %d threads", name,
                         kernel->max_threads);
    return 0;
}

static LoadedKernel read_figures(const json_t *facts) {
    LoadedKernel kernel = {
        .arguments = json_object_get(facts, ".args"),
        .argument_bytes = metadata_number(facts, ".kernarg_segment_size"),
        .lds_bytes = metadata_number(facts, ".group_segment_fixed_size"),
        .private_bytes = metadata_number(facts, ".private_segment_fixed_size"),
        .vgprs = metadata_number(facts, ".vgpr_count"),
        .max_threads = metadata_number(facts, ".max_flat_workgroup_size"),
    };
    const json_t *required = json_object_get(facts, ".reqd_workgroup_size");
    for (int axis = 0; axis < 3; axis++)
        kernel.required_threads[axis] = json_integer_value(json_array_get(required, axis));
    return kernel;
}

static int load_kernels(const Loader *l, Image *image, const CodeSection *section) {
    const json_t *list = json_object_get(image->metadata, "amdhsa.kernels");
    size_t bytes = section->header.sh_size;
    const void *bitcode = arena_copy(&image->arena, section->bytes, bytes);
    int r = json_array_size(list)
                ? 0
                : diag_fail(l->diag, -EBADMSG, "it has no metadata that lists a kernel");
    for (size_t i = 0; i < json_array_size(list) && r == 0; i++) {
        const json_t *facts = json_array_get(list, i);
        LoadedKernel kernel = read_figures(facts);
        r = check_descriptor(l, facts)
                ?: program_decode(bitcode, bytes, metadata_text(facts, ".name"),
                                  metadata_number(facts, ".wavefront_size"), l->diag,
                                  &kernel.program);
        if (r < 0)
            break;
        vec_push(&image->arena, &image->kernels, kernel);
        r = check_kernel(l, &kernel);
    }
    return r;
}

int image_load(Image *image, const void *object, const Gpu *gpu, int release, Diag *diag) {
    Loader l = {.gpu = gpu, release, diag};
    if (!starts_with(object, ELFMAG))
        return diag_fail(diag, -EBADMSG, "it is not an ELF file");
    memcpy(&l.header, object, sizeof l.header);
    int r = check_header(&l);
    if (r < 0)
        return r;
    l.object = (CodeObject){object, l.header.e_shoff + l.header.e_shnum * sizeof(Elf64_Shdr)};
    image->metadata = code_object_metadata(l.object);
    CodeSection section;
    for (int i = 0; code_object_section(l.object, i, &section); i++)
        if (streq(section.name, CODE_OBJECT_BITCODE) && section.header.sh_type == SHT_PROGBITS &&
            !(section.header.sh_flags & SHF_ALLOC))
            return load_kernels(&l, image, &section);
    return diag_fail(diag, -EBADMSG, "it has no unloaded section %s", CODE_OBJECT_BITCODE);
}

void image_done(Image *image) {
    vec_each (kernel, &image->kernels)
        program_free(kernel->program);
    json_decref(image->metadata);
    arena_done(&image->arena);
}
