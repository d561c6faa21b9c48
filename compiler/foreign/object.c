/* object.c: an exported library links several variants of one source, beside a function that has
 * the kernel's name. So each symbol that an object defines gets the object's hash as a suffix. */
#include <dlfcn.h>

#include "compiler/foreign/build.h"
#include "compiler/foreign/elf.h"

/* What both a worker and `cc -fopenmp ... -lm` provide. */
static bool is_provided(const char *name) {
    static const char *const libraries[] = {"libc.so.6", "libm.so.6", "libgomp.so.1",
                                            "libmvec.so.1", "libgcc_s.so.1"};
    bool found = streq(name, "_GLOBAL_OFFSET_TABLE_");
    for (size_t i = 0; !found && i < COUNT_OF(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
        found = library && dlsym(library, name);
        if (library)
            dlclose(library);
    }
    return found;
}

/* A worker's loader has no thread-local storage, and runs nothing as it loads. */
static int check_sections(Build *build) {
    const Elf64_Shdr *section;
    for (size_t i = 0; (section = elf_section(&build->code, i)); i++) {
        if (section->sh_flags & SHF_TLS)
            return build_fail(build, "a kernel in C cannot have thread-local variables");
        if (section->sh_type == SHT_INIT_ARRAY || section->sh_type == SHT_FINI_ARRAY)
            return build_fail(build, "a kernel in C cannot have constructors or destructors");
    }
    return 0;
}

static int refuse_import(Build *build, const char *name) {
    if (starts_with(name, "__kmpc_"))
        return build_fail(build,
                          "Clang's OpenMP needs a runtime that kernels do not have; use GCC");
    return build_fail(
        build, "'%.200s' is defined neither in the source nor in libc, libm or OpenMP's runtime",
        name);
}

int object_seal(Build *build) {
    Text *code = &build->code;
    ElfSymbols symbols = elf_symbols(code, SHT_SYMTAB);
    if (symbols.count == 0)
        return build_fail(build, "the compiler did not make an ELF object");
    int r = check_sections(build);
    if (r < 0)
        return r;
    Digest digest = hash_bytes(code->data, code->length);
    build->plan->symbol = arena_format(build->arena, "%s_%.16s", build->kernel->symbol, digest.hex);

    CLEANUP(text_done) Text names = {0};
    text_append(&names, code->data + symbols.names->sh_offset, symbols.names->sh_size);
    vec_each (symbol, &symbols) {
        const char *name = elf_symbol_name(code, &symbols, symbol);
        bool is_import = symbol->st_shndx == SHN_UNDEF;
        if (is_import && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && !is_provided(name))
            return refuse_import(build, name);
        if (is_import || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
            continue;
        symbol->st_name = (Elf64_Word)names.length;
        symbol->st_other = STV_HIDDEN;
        if (!streq(name, GLUE_ENTRY))
            text_printf(&names, "%s.", name);
        text_printf(&names, "%s%c", build->plan->symbol, 0);
    }
    symbols.names->sh_offset = code->length;
    symbols.names->sh_size = names.length;
    text_append(code, names.data, names.length);
    return 0;
}
