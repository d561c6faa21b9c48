/* elf.h: the symbols of a 64-bit ELF file that a compiler made of a user's source, and which so may
 * hold anything. What these functions give lies within the file's bytes. */
#pragma once
#include <elf.h>

#include "base/text.h"

/* NULL past the last, and for one that is not within the file. */
Elf64_Shdr *elf_section(const Text *file, size_t index);

typedef struct ElfSymbols {
    Elf64_Sym *items;
    int count;
    Elf64_Shdr *names;
} ElfSymbols;

/* Of the first table of that type: SHT_SYMTAB or SHT_DYNSYM. Empty if there is no sound one. */
ElfSymbols elf_symbols(const Text *file, unsigned type);
const char *elf_symbol_name(const Text *file, const ElfSymbols *symbols, const Elf64_Sym *symbol);
