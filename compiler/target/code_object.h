/* code_object.h: reads AMD's code objects, which are ELF files with their metadata in a note.
 * It needs no LLVM, and the bytes may be anything, at any alignment. */
#pragma once
#include <elf.h>

#include "base/json.h"

/* The optimised module that the code came from. No loader reads it. */
#define CODE_OBJECT_BITCODE ".tunerd.bitcode"

typedef struct CodeObject {
    const void *bytes;
    size_t length;
} CodeObject;

typedef struct CodeSection {
    Elf64_Shdr header;
    const char *name;
    const unsigned char *bytes; /* `header.sh_size` of them, unless it is SHT_NOBITS */
} CodeSection;

/* False past the last section, and for one that does not lie within an AMDGPU ELF file. */
bool code_object_section(CodeObject object, int index, CodeSection *ret_section);
/* The note's MessagePack document, as JSON. NULL if there is none, or it is malformed. */
json_t *code_object_metadata(CodeObject object);

/* What one kernel takes. The counts of VGPRs include the accumulation registers. */
typedef struct CodeResources {
    int vgprs, sgprs, vgpr_spills, sgpr_spills;
    int scratch_bytes; /* of a thread */
    int lds_bytes;     /* built in; a launch may ask for more */
} CodeResources;

/* -EBADMSG if the metadata does not have that kernel. */
int code_object_resources(CodeObject object, const char *symbol, Diag *diag,
                          CodeResources *ret_resources);
