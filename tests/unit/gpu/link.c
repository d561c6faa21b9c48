/* AMD's code objects: our linker beside LLVM's, and the reader of their metadata. */
#include "compiler/gpu/amd/link.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/rng.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"
#include "tests/unit/gpu/kernels.h"

TestSuite(link, .fini = source_clean_up);

/* It needs a table and the zeros that masked loads read, so its code has relocations. */
#define WITH_TABLES on_rows("", 4, "Y[r :+ 8, :] = f32(sin(f64(X[r :+ 8, :])))")

static CodeObject object_of(Artifact artifact) {
    return (CodeObject){artifact.code, artifact.code_bytes};
}

static CodeSection section_of(CodeObject object, const char *name) {
    CodeSection section;
    for (int i = 0; code_object_section(object, i, &section); i++)
        if (streq(section.name, name))
            return section;
    cr_assert_fail("there is no section %s", name);
    return section;
}

static const char *tool(const char *name) {
    return arena_format(&arena, "%s/%s", LLVM_BIN, name);
}

static const char *run(const char *const *argv) {
    CLEANUP(outcome_done) Outcome outcome = process_run(argv, NULL);
    cr_assert(outcome.status == 0 && outcome.err.length == 0, "%s: %s", argv[0], outcome.err.data);
    return arena_strdup(&arena, outcome.out.data);
}

static CodeObject read_object(Folder *folder, const char *name) {
    CodeObject object;
    object.bytes = folder_read(folder, name, &object.length);
    return object;
}

static CodeObject assemble(Folder *folder, const char *assembly) {
    run(STRINGS(tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj",
                folder_write(folder, "k.s", assembly), "-o", folder_path(folder, "k.o")));
    return read_object(folder, "k.o");
}

/* With no section numbers, which are each linker's own. */
static const char *describe(Folder *folder, const char *name) {
    const char *path = folder_path(folder, name);
    return arena_format(&arena, "%s%s%s",
                        run(STRINGS(tool("llvm-readelf"), "--notes", "--relocations", path)),
                        run(STRINGS(tool("llvm-nm"), "--dynamic", "--print-size", path)),
                        run(STRINGS(tool("llvm-nm"), "--extern-only", "--print-size", path)));
}

static const char *start_at(CodeObject object, const char *name) {
    return arena_format(&arena, "--section-start=%s=%lx", name,
                        section_of(object, name).header.sh_addr);
}

/* With the two sections at the same addresses, every byte that a GPU reads must be the same. */
Test(link, the_loaded_bytes_are_those_that_lld_gives) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CLEANUP(text_done) Text linked = {0};
    CodeObject object = assemble(&folder, source_compile(WITH_TABLES, "gfx942", EMIT_ASM).code);
    cr_assert_geq(section_of(object, ".rela.text").header.sh_size, 4 * sizeof(Elf64_Rela));
    cr_assert_eq(amd_link(object, "BC", 2, &diag, &linked), 0, "%s", diag.message);
    CodeObject ours = {linked.data, linked.length};
    cr_assert_eq(file_write(folder_path(&folder, "ours"), ours.bytes, ours.length, &diag), 0);
    run(STRINGS(tool("ld.lld"), "-shared", "-O0", "--hash-style=sysv", start_at(ours, ".rodata"),
                start_at(ours, ".text"), folder_path(&folder, "k.o"), "-o",
                folder_path(&folder, "theirs")));
    CodeObject theirs = read_object(&folder, "theirs");

    static const char *const names[] = {".note", ".rodata", ".text"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CodeSection a = section_of(ours, names[i]), b = section_of(theirs, names[i]);
        cr_assert(a.header.sh_size == b.header.sh_size &&
                      a.header.sh_addralign == b.header.sh_addralign,
                  "%s", names[i]);
        cr_assert_arr_eq(a.bytes, b.bytes, a.header.sh_size, "%s", names[i]);
    }
    const Elf64_Ehdr *a = ours.bytes, *b = theirs.bytes;
    cr_assert(memcmp(a, b, offsetof(Elf64_Ehdr, e_entry)) == 0 && a->e_flags == b->e_flags);
    cr_assert_str_eq(describe(&folder, "ours"), describe(&folder, "theirs"));
}

static bool is_loaded(CodeObject object, const char *name, uint32_t flags) {
    const Elf64_Ehdr *file = object.bytes;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const char *)object.bytes + file->e_phoff);
    Elf64_Shdr section = section_of(object, name).header;
    for (const Elf64_Phdr *s = segments; s < segments + file->e_phnum; s++)
        if (s->p_type == PT_LOAD && section.sh_offset >= s->p_offset &&
            section.sh_offset + section.sh_size <= s->p_offset + s->p_filesz)
            return s->p_flags == flags &&
                   s->p_vaddr - s->p_offset == section.sh_addr - section.sh_offset &&
                   (s->p_vaddr - s->p_offset) % s->p_align == 0;
    return false;
}

Test(link, every_row_gives_a_loadable_object_with_its_bitcode) {
    const Target *row;
    for (int i = 0; (row = target_at(i)); i++) {
        if (row->family != FAMILY_AMD)
            continue;
        CodeObject object = object_of(compile_for(WITH_TABLES, row, EMIT_BIN));
        cr_assert(is_loaded(object, ".rodata", PF_R) && is_loaded(object, ".text", PF_R | PF_X),
                  "%s", row->name);
        CodeSection bitcode = section_of(object, CODE_OBJECT_BITCODE);
        cr_assert(memcmp(bitcode.bytes, "BC\xc0\xde", 4) == 0 &&
                  !(bitcode.header.sh_flags & SHF_ALLOC));
        json_auto_t *metadata = code_object_metadata(object);
        cr_assert_str_eq(json_get_string(metadata, "amdhsa.target", ""),
                         arena_format(&arena, "amdgcn-amd-amdhsa--%s", row->processor));
    }
}

Test(link, the_object_has_the_copy_s_id_version_and_symbol) {
    for (int version = 5; version <= 6; version++) {
        Target *target = target_named("gfx942:sramecc+:xnack-");
        target->export_symbol = "entry";
        cr_assert_eq(target_set_code_object_version(target, version, &diag), 0);
        const char *source = on_rows("", 4, "Y[r :+ 8, :] = 1.0");
        Artifact artifact = compile_for(source, target, EMIT_BIN),
                 again = compile_for(source, target, EMIT_BIN);
        json_auto_t *metadata = code_object_metadata(object_of(artifact));
        json_t *kernel = json_array_get(json_object_get(metadata, "amdhsa.kernels"), 0);
        cr_assert_str_eq(json_get_string(metadata, "amdhsa.target", ""),
                         "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-");
        cr_assert_str_eq(json_get_string(kernel, ".symbol", ""), "entry.kd");
        cr_assert_eq(json_get_int(kernel, ".kernarg_segment_size", 0), 3 * 8,
                     "no hidden arguments");
        cr_assert_eq(((const uint8_t *)artifact.code)[EI_ABIVERSION], version - 2);
        cr_assert_arr_eq(artifact.code, again.code, artifact.code_bytes);
    }
}

Test(link, what_a_loader_would_have_to_do_is_refused) {
    static const char *const rows[][2] = {
        {".text\ns_add_u32 s0, s0, sinf@rel32@lo", "needs \"sinf\""},
        {".rodata\nhere: .quad here", "a relocation of type 3"},
        {".data\n.long 1", "the writable section .data"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CLEANUP(folder_done) Folder folder = folder_make();
        CLEANUP(text_done) Text linked = {0};
        cr_assert_eq(amd_link(assemble(&folder, rows[i][0]), "", 0, &diag, &linked), -EPROTO);
        cr_assert_not_null(strstr(diag.message, rows[i][1]), "%s", diag.message);
    }
}

Test(link, a_damaged_object_is_read_within_its_bytes) {
    CodeObject whole =
        object_of(source_compile(on_rows("", 4, "Y[r :+ 8, :] = 1.0"), "gfx1100", EMIT_BIN));
    Elf64_Shdr note = section_of(whole, ".note").header;
    CodeResources used;
    cr_assert_eq(code_object_resources(whole, "other", &diag, &used), -EBADMSG);
    Rng rng = {4};
    int refused = 0;
    for (int round = 0; round < 2000; round++) {
        size_t length = round % 8 ? whole.length : rng_below(&rng, whole.length) + 1;
        CLEANUP(freep) uint8_t *bytes = memcpy(xmalloc(length), whole.bytes, length);
        size_t at = round % 2 ? rng_below(&rng, note.sh_offset + note.sh_size)
                              : whole.length - 1 - rng_below(&rng, 800);
        bytes[at % length] = (uint8_t)rng_below(&rng, 256);
        refused +=
            code_object_resources((CodeObject){bytes, length}, "k", &diag, &used) == -EBADMSG;
    }
    cr_assert(refused > 250 && refused < 2000, "%d", refused);
}

Test(link, line_info_leads_from_the_kernel_s_address_to_its_source) {
    CLEANUP(folder_done) Folder folder = folder_make();
    CompileOptions options = {
        .target = target_named("gfx942"), .emit = EMIT_BIN, .line_info = true};
    Artifact artifact;
    cr_assert_eq(compile_kernel(source_lower(on_rows("", 4, "Y[r :+ 8, :] = 1.0")), &options, &diag,
                                &artifact),
                 0, "%s", diag.message);
    const char *path = folder_path(&folder, "k.co");
    cr_assert_eq(file_write(path, artifact.code, artifact.code_bytes, &diag), 0);
    const char *table = run(STRINGS(tool("llvm-dwarfdump"), "--debug-line", path));
    uint64_t start = section_of(object_of(artifact), ".text").header.sh_addr;
    cr_assert(strstr(table, arena_format(&arena, "\n0x%016lx ", start)) &&
                  strstr(table, "      3 "),
              "%s", table);
    run(STRINGS(tool("llvm-dwarfdump"), "--verify", path));
}
