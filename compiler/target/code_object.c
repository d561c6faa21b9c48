#include "compiler/target/code_object.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum { NOTE_METADATA = 32, DEEPEST_NESTING = 16 };

static bool holds(CodeObject object, uint64_t offset, uint64_t bytes) {
    return offset <= object.length && bytes <= object.length - offset;
}

static bool copy_out(CodeObject object, uint64_t offset, void *to, size_t bytes) {
    if (!holds(object, offset, bytes))
        return false;
    memcpy(to, (const char *)object.bytes + offset, bytes);
    return true;
}

static bool read_section(CodeObject object, const Elf64_Ehdr *file, int index,
                         CodeSection *ret_section) {
    Elf64_Shdr *header = &ret_section->header;
    if (index < 0 || index >= file->e_shnum ||
        !copy_out(object, file->e_shoff + index * sizeof *header, header, sizeof *header) ||
        !holds(object, header->sh_offset, header->sh_type == SHT_NOBITS ? 0 : header->sh_size))
        return false;
    ret_section->bytes = (const unsigned char *)object.bytes + header->sh_offset;
    return true;
}

bool code_object_section(CodeObject object, int index, CodeSection *ret_section) {
    Elf64_Ehdr file;
    CodeSection section, names;
    if (!copy_out(object, 0, &file, sizeof file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_machine != EM_AMDGPU || !read_section(object, &file, index, &section) ||
        !read_section(object, &file, file.e_shstrndx, &names) ||
        names.header.sh_type != SHT_STRTAB || section.header.sh_name >= names.header.sh_size ||
        names.bytes[names.header.sh_size - 1])
        return false;
    section.name = (const char *)names.bytes + section.header.sh_name;
    *ret_section = section;
    return true;
}

/* Takes bytes from the front of `rest`; NULL if there are too few. */
static const unsigned char *take(CodeObject *rest, uint64_t count) {
    const unsigned char *bytes = rest->bytes;
    if (count > rest->length)
        return NULL;
    *rest = (CodeObject){bytes + count, rest->length - count};
    return bytes;
}

static bool take_big_endian(CodeObject *rest, int count, uint64_t *ret_value) {
    const unsigned char *bytes = take(rest, count);
    *ret_value = 0;
    for (int i = 0; bytes && i < count; i++)
        *ret_value = *ret_value << 8 | bytes[i];
    return bytes != NULL;
}

static json_t *unpack(CodeObject *rest, int depth);

static json_t *unpack_string(CodeObject *rest, uint64_t length) {
    const char *text = (const char *)take(rest, length);
    return text ? json_stringn(text, length) : NULL;
}

static json_t *unpack_items(CodeObject *rest, uint64_t count, bool is_map, int depth) {
    json_auto_t *items = is_map ? json_object() : json_array();
    for (uint64_t i = 0; i < count; i++) {
        json_auto_t *key = is_map ? unpack(rest, depth + 1) : NULL;
        json_t *item = unpack(rest, depth + 1);
        if (is_map ? json_object_set_new(items, json_string_value(key), item)
                   : json_array_append_new(items, item))
            return NULL;
    }
    return json_incref(items);
}

/* The kinds of MessagePack that the metadata has: maps, arrays, strings, bools and natural numbers.
 */
static json_t *unpack(CodeObject *rest, int depth) {
    uint64_t tag, size;
    if (depth > DEEPEST_NESTING || !take_big_endian(rest, 1, &tag))
        return NULL;
    if (tag < 0x80)
        return json_integer((json_int_t)tag);
    if (tag < 0xa0)
        return unpack_items(rest, tag & 0xf, tag < 0x90, depth);
    if (tag < 0xc0)
        return unpack_string(rest, tag & 0x1f);
    if (tag == 0xc2 || tag == 0xc3)
        return json_boolean(tag & 1);
    if (tag >= 0xcc && tag <= 0xcf && take_big_endian(rest, 1 << (tag - 0xcc), &size))
        return json_integer((json_int_t)size);
    if (tag >= 0xd9 && tag <= 0xdb && take_big_endian(rest, 1 << (tag - 0xd9), &size))
        return unpack_string(rest, size);
    if (tag >= 0xdc && tag <= 0xdf && take_big_endian(rest, 2 << (tag & 1), &size))
        return unpack_items(rest, size, tag >= 0xde, depth);
    return NULL;
}

static json_t *find_metadata(CodeObject notes) {
    static const char owner[] = "AMDGPU";
    Elf64_Nhdr note;
    while (copy_out(notes, 0, &note, sizeof note) && take(&notes, sizeof note)) {
        const void *name = take(&notes, roundup((uint64_t)note.n_namesz, 4));
        CodeObject body = {take(&notes, roundup((uint64_t)note.n_descsz, 4)), note.n_descsz};
        if (!name || !body.bytes)
            return NULL;
        if (note.n_type == NOTE_METADATA && note.n_namesz == sizeof owner &&
            memcmp(name, owner, sizeof owner) == 0)
            return unpack(&body, 0);
    }
    return NULL;
}

json_t *code_object_metadata(CodeObject object) {
    json_t *metadata = NULL;
    CodeSection section;
    for (int i = 0; !metadata && code_object_section(object, i, &section); i++)
        if (section.header.sh_type == SHT_NOTE)
            metadata = find_metadata((CodeObject){section.bytes, section.header.sh_size});
    return metadata;
}

int code_object_resources(CodeObject object, const char *symbol, Diag *diag,
                          CodeResources *ret_resources) {
    json_auto_t *metadata = code_object_metadata(object);
    size_t i;
    json_t *kernel;
    json_array_foreach (json_object_get(metadata, "amdhsa.kernels"), i, kernel) {
        if (!streq(json_get_string(kernel, ".name", ""), symbol))
            continue;
        *ret_resources = (CodeResources){
            .vgprs = (int)json_get_int(kernel, ".vgpr_count", 0),
            .sgprs = (int)json_get_int(kernel, ".sgpr_count", 0),
            .vgpr_spills = (int)json_get_int(kernel, ".vgpr_spill_count", 0),
            .sgpr_spills = (int)json_get_int(kernel, ".sgpr_spill_count", 0),
            .scratch_bytes = (int)json_get_int(kernel, ".private_segment_fixed_size", 0),
            .lds_bytes = (int)json_get_int(kernel, ".group_segment_fixed_size", 0),
        };
        return 0;
    }
    return diag_fail(diag, -EBADMSG, "the code object does not describe a kernel named %.100s",
                     symbol);
}
