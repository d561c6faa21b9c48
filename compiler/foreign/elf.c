#include "compiler/foreign/elf.h"

#include <string.h>

static bool holds(const Text *file, uint64_t offset, uint64_t bytes) {
    return offset <= file->length && bytes <= file->length - offset;
}

Elf64_Shdr *elf_section(const Text *file, size_t index) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->data;
    if (!holds(file, 0, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || index >= header->e_shnum ||
        header->e_shoff % _Alignof(Elf64_Shdr) != 0 ||
        !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return NULL;
    Elf64_Shdr *section = (Elf64_Shdr *)(file->data + header->e_shoff) + index;
    return section->sh_type == SHT_NOBITS || holds(file, section->sh_offset, section->sh_size)
               ? section
               : NULL;
}

ElfSymbols elf_symbols(const Text *file, unsigned type) {
    const Elf64_Shdr *table;
    for (size_t i = 0; (table = elf_section(file, i)); i++) {
        Elf64_Shdr *names = elf_section(file, table->sh_link);
        if (table->sh_type == type && table->sh_offset % _Alignof(Elf64_Sym) == 0 && names &&
            names->sh_type == SHT_STRTAB)
            return (ElfSymbols){(Elf64_Sym *)(file->data + table->sh_offset),
                                (int)(table->sh_size / sizeof(Elf64_Sym)), names};
    }
    return (ElfSymbols){0};
}

/* A Text ends with a NUL, so even a name that its table does not end is a string. */
const char *elf_symbol_name(const Text *file, const ElfSymbols *symbols, const Elf64_Sym *symbol) {
    return symbol->st_name < symbols->names->sh_size
               ? file->data + symbols->names->sh_offset + symbol->st_name
               : "";
}
