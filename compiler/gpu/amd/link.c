#include "compiler/gpu/amd/link.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/arena.h"

enum { PAGE_BYTES = 0x1000, N_SEGMENTS = 6, N_DYNAMIC = 6 };
/* LLVM's "User Guide for AMDGPU Backend", "Relocation Records". */
enum {
    RELOCATE_ABS64 = 3,
    RELOCATE_ABS32 = 6,
    RELOCATE_REL32 = 4,
    RELOCATE_REL64 = 5,
    RELOCATE_REL32_LO = 10,
    RELOCATE_REL32_HI = 11
};

/* The sections of the output, in order. Those of line info follow, as they come. */
typedef enum Part {
    PART_NONE,
    PART_NOTE,
    PART_DYNSYM,
    PART_HASH,
    PART_DYNSTR,
    PART_RODATA,
    PART_TEXT,
    PART_DYNAMIC,
    PART_BITCODE,
    PART_SYMTAB,
    PART_SHSTRTAB,
    PART_STRTAB,
    PART_FIXED_COUNT,
    PART_MOST = PART_FIXED_COUNT + 16,
} Part;

typedef struct PartKind {
    const char *name;
    uint32_t type, flags, alignment;
    Part link;
    uint32_t entry_bytes;
} PartKind;

static const PartKind kinds[PART_FIXED_COUNT] = {
    [PART_NONE] = {""},
    [PART_NOTE] = {".note", SHT_NOTE, SHF_ALLOC, 4},
    [PART_DYNSYM] = {".dynsym", SHT_DYNSYM, SHF_ALLOC, 8, PART_DYNSTR, sizeof(Elf64_Sym)},
    [PART_HASH] = {".hash", SHT_HASH, SHF_ALLOC, 4, PART_DYNSYM, sizeof(uint32_t)},
    [PART_DYNSTR] = {".dynstr", SHT_STRTAB, SHF_ALLOC, 1},
    [PART_RODATA] = {".rodata", SHT_PROGBITS, SHF_ALLOC, 1},
    [PART_TEXT] = {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 1},
    [PART_DYNAMIC] = {".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, 8, PART_DYNSTR,
                      sizeof(Elf64_Dyn)},
    [PART_BITCODE] = {CODE_OBJECT_BITCODE, SHT_PROGBITS, 0, 4},
    [PART_SYMTAB] = {".symtab", SHT_SYMTAB, 0, 8, PART_STRTAB, sizeof(Elf64_Sym)},
    [PART_SHSTRTAB] = {".shstrtab", SHT_STRTAB, 0, 1},
    [PART_STRTAB] = {".strtab", SHT_STRTAB, 0, 1},
};

/* A section of the input, and where it goes. */
typedef struct Input {
    CodeSection section;
    Part part;
    uint64_t offset;
} Input;

typedef struct Linker {
    Arena arena;
    Diag *diag;
    VEC(Input) inputs;
    CodeSection symbols;
    Part n_parts;
    Elf64_Shdr headers[PART_MOST];
    Text contents[PART_MOST];
} Linker;

static void linker_done(Linker *l) {
    for (Part part = 0; part < PART_MOST; part++)
        text_done(&l->contents[part]);
    arena_done(&l->arena);
}

static void pad_to(Text *text, size_t length) {
    while (text->length < length)
        text_append(text, "", 1);
}

static uint32_t add_string(Text *table, const char *string) {
    size_t offset = table->length;
    text_append(table, string, strlen(string) + 1);
    return (uint32_t)offset;
}

static Part add_part(Linker *l, const PartKind *kind) {
    l->headers[l->n_parts] =
        (Elf64_Shdr){.sh_name = add_string(&l->contents[PART_SHSTRTAB], kind->name),
                     .sh_type = kind->type,
                     .sh_flags = kind->flags,
                     .sh_link = kind->link,
                     .sh_addralign = kind->alignment,
                     .sh_entsize = kind->entry_bytes};
    return l->n_parts++;
}

static Part part_for(Linker *l, const CodeSection *section) {
    const Elf64_Shdr *header = &section->header;
    if (header->sh_type == SHT_NOTE)
        return PART_NOTE;
    if (header->sh_flags & SHF_ALLOC)
        return header->sh_flags & SHF_EXECINSTR ? PART_TEXT : PART_RODATA;
    if (starts_with(section->name, ".debug_") && l->n_parts < PART_MOST)
        return add_part(l, &(PartKind){section->name, SHT_PROGBITS, 0, 1});
    return PART_NONE;
}

static int gather_sections(Linker *l, CodeObject object) {
    Input input = {0};
    for (int i = 0; code_object_section(object, i, &input.section); i++) {
        const Elf64_Shdr *header = &input.section.header;
        bool is_loaded = header->sh_flags & SHF_ALLOC;
        if (is_loaded && (header->sh_flags & SHF_WRITE || header->sh_type == SHT_NOBITS))
            return diag_fail(l->diag, -EPROTO, "cannot link the writable section %s",
                             input.section.name);
        if (header->sh_type == SHT_SYMTAB)
            l->symbols = input.section;
        input.part = part_for(l, &input.section);
        if (input.part) {
            Text *contents = &l->contents[input.part];
            uint64_t alignment = MAX(header->sh_addralign, 1);
            l->headers[input.part].sh_addralign =
                MAX(l->headers[input.part].sh_addralign, alignment);
            pad_to(contents, input.offset = roundup(contents->length, alignment));
            text_append(contents, input.section.bytes, header->sh_size);
        }
        vec_push(&l->arena, &l->inputs, input);
    }
    return l->symbols.bytes ? 0 : diag_fail(l->diag, -EPROTO, "the object to link has no symbols");
}

/* The symbol's section becomes a part, and its value an offset in that. */
static Elf64_Sym read_symbol(const Linker *l, size_t index, const char **ret_name) {
    Elf64_Sym symbol;
    memcpy(&symbol, l->symbols.bytes + index * sizeof symbol, sizeof symbol);
    *ret_name =
        (const char *)l->inputs.items[l->symbols.header.sh_link].section.bytes + symbol.st_name;
    const Input *home = &l->inputs.items[symbol.st_shndx < l->inputs.count ? symbol.st_shndx : 0];
    symbol.st_shndx = home->part;
    symbol.st_value += home->offset;
    return symbol;
}

/* The loader looks in .symtab and other tools in .dynsym, so the global symbols are in both. */
static void list_symbols(Linker *l, Part table) {
    Text *entries = &l->contents[table], *names = &l->contents[kinds[table].link];
    text_append(entries, &(Elf64_Sym){.st_name = add_string(names, "")}, sizeof(Elf64_Sym));
    l->headers[table].sh_info = 1;
    for (size_t i = 1; i < l->symbols.header.sh_size / sizeof(Elf64_Sym); i++) {
        const char *name;
        Elf64_Sym symbol = read_symbol(l, i, &name);
        if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || !symbol.st_shndx)
            continue;
        symbol.st_name = add_string(names, name);
        text_append(entries, &symbol, sizeof symbol);
    }
}

/* One bucket, whose chain goes from the last symbol down to the first. */
static void write_hash_table(Linker *l) {
    uint32_t count = l->contents[PART_DYNSYM].length / sizeof(Elf64_Sym);
    text_append(&l->contents[PART_HASH], (uint32_t[]){1, count, count - 1, 0}, 4 * sizeof count);
    for (uint32_t next = 0; next < count - 1; next++)
        text_append(&l->contents[PART_HASH], &next, sizeof next);
}

/* Each segment has pages of its own, at addresses that agree with its offsets within a page. */
static void place_parts(Linker *l) {
    uint64_t offset = sizeof(Elf64_Ehdr) + N_SEGMENTS * sizeof(Elf64_Phdr), shift = 0;
    for (Part part = PART_NONE + 1; part < l->n_parts; part++) {
        Elf64_Shdr *header = &l->headers[part];
        shift += part == PART_TEXT || part == PART_DYNAMIC ? PAGE_BYTES : 0;
        header->sh_offset = roundup(offset, header->sh_addralign);
        header->sh_addr = header->sh_flags & SHF_ALLOC ? header->sh_offset + shift : 0;
        header->sh_size =
            part == PART_DYNAMIC ? N_DYNAMIC * sizeof(Elf64_Dyn) : l->contents[part].length;
        offset = header->sh_offset + header->sh_size;
    }
}

static void settle_symbols(Linker *l, Part table) {
    Elf64_Sym *symbols = (Elf64_Sym *)l->contents[table].data;
    for (size_t i = 0; i < l->contents[table].length / sizeof *symbols; i++)
        symbols[i].st_value += l->headers[symbols[i].st_shndx].sh_addr;
}

static void write_dynamic_table(Linker *l) {
    const Elf64_Shdr *h = l->headers;
    Elf64_Dyn table[N_DYNAMIC] = {{DT_SYMTAB, {h[PART_DYNSYM].sh_addr}},
                                  {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                  {DT_STRTAB, {h[PART_DYNSTR].sh_addr}},
                                  {DT_STRSZ, {h[PART_DYNSTR].sh_size}},
                                  {DT_HASH, {h[PART_HASH].sh_addr}}};
    text_append(&l->contents[PART_DYNAMIC], table, sizeof table);
}

static int relocate(Linker *l, const Input *into, const Elf64_Rela *relocation) {
    const char *name;
    Elf64_Sym symbol = read_symbol(l, ELF64_R_SYM(relocation->r_info), &name);
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    if (!symbol.st_shndx)
        return diag_fail(l->diag, -EPROTO, "the code needs \"%s\", which it does not define", name);
    const Elf64_Shdr *place = &l->headers[into->part];
    bool is_relative = type == RELOCATE_REL32 || type == RELOCATE_REL64 ||
                       type == RELOCATE_REL32_LO || type == RELOCATE_REL32_HI;
    bool is_absolute = type == RELOCATE_ABS32 || type == RELOCATE_ABS64;
    if (!is_relative && (!is_absolute || place->sh_flags & SHF_ALLOC))
        return diag_fail(l->diag, -EPROTO, "cannot link a relocation of type %u to \"%s\"", type,
                         name);
    uint64_t offset = into->offset + relocation->r_offset;
    uint64_t value = l->headers[symbol.st_shndx].sh_addr + symbol.st_value + relocation->r_addend;
    if (is_relative)
        value -= place->sh_addr + offset;
    if (type == RELOCATE_REL32_HI)
        value >>= 32;
    memcpy(l->contents[into->part].data + offset, &value,
           type == RELOCATE_REL64 || type == RELOCATE_ABS64 ? 8 : 4);
    return 0;
}

static int relocate_all(Linker *l) {
    vec_each (input, &l->inputs) {
        const Elf64_Shdr *header = &input->section.header;
        if (header->sh_type != SHT_RELA || !l->inputs.items[header->sh_info].part)
            continue;
        for (size_t at = 0; at < header->sh_size; at += sizeof(Elf64_Rela)) {
            Elf64_Rela relocation;
            memcpy(&relocation, input->section.bytes + at, sizeof relocation);
            int r = relocate(l, &l->inputs.items[header->sh_info], &relocation);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

/* From PART_NONE, it takes in the file's headers. */
static Elf64_Phdr segment(const Linker *l, uint32_t type, uint32_t flags, Part first, Part last) {
    const Elf64_Shdr *start = &l->headers[first], *end = &l->headers[last];
    uint64_t bytes = end->sh_offset + end->sh_size - start->sh_offset;
    return (Elf64_Phdr){type,
                        flags,
                        start->sh_offset,
                        start->sh_addr,
                        start->sh_addr,
                        bytes,
                        bytes,
                        type == PT_LOAD ? PAGE_BYTES : start->sh_addralign};
}

/* The input's header already names the processor, the modes and the code object version. */
static void write_file(const Linker *l, CodeObject object, Text *out) {
    const Elf64_Shdr *last = &l->headers[l->n_parts - 1];
    Elf64_Ehdr file;
    memcpy(&file, object.bytes, sizeof file);
    file.e_type = ET_DYN;
    file.e_phoff = sizeof file;
    file.e_phentsize = sizeof(Elf64_Phdr);
    file.e_phnum = N_SEGMENTS;
    file.e_shoff = roundup(last->sh_offset + last->sh_size, 8);
    file.e_shnum = l->n_parts;
    file.e_shstrndx = PART_SHSTRTAB;
    Elf64_Phdr segments[N_SEGMENTS] = {
        {PT_PHDR, PF_R, sizeof file, sizeof file, sizeof file, sizeof segments, sizeof segments, 8},
        segment(l, PT_LOAD, PF_R, PART_NONE, PART_RODATA),
        segment(l, PT_LOAD, PF_R | PF_X, PART_TEXT, PART_TEXT),
        segment(l, PT_LOAD, PF_R | PF_W, PART_DYNAMIC, PART_DYNAMIC),
        segment(l, PT_DYNAMIC, PF_R | PF_W, PART_DYNAMIC, PART_DYNAMIC),
        segment(l, PT_NOTE, PF_R, PART_NOTE, PART_NOTE),
    };
    size_t start = out->length;
    text_append(out, &file, sizeof file);
    text_append(out, segments, sizeof segments);
    for (Part part = PART_NONE + 1; part < l->n_parts; part++) {
        pad_to(out, start + l->headers[part].sh_offset);
        text_append(out, text_string(&l->contents[part]), l->contents[part].length);
    }
    pad_to(out, start + file.e_shoff);
    text_append(out, l->headers, l->n_parts * sizeof l->headers[0]);
}

int amd_link(CodeObject object, const void *bitcode, size_t bitcode_bytes, Diag *diag, Text *out) {
    CLEANUP(linker_done) Linker l = {.diag = diag};
    while (l.n_parts < PART_FIXED_COUNT)
        add_part(&l, &kinds[l.n_parts]);
    int r = gather_sections(&l, object);
    if (r < 0)
        return r;
    text_append(&l.contents[PART_BITCODE], bitcode, bitcode_bytes);
    list_symbols(&l, PART_DYNSYM);
    list_symbols(&l, PART_SYMTAB);
    write_hash_table(&l);
    place_parts(&l);
    settle_symbols(&l, PART_DYNSYM);
    settle_symbols(&l, PART_SYMTAB);
    write_dynamic_table(&l);
    if ((r = relocate_all(&l)) == 0)
        write_file(&l, object, out);
    return r;
}
