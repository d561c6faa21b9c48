/* kept.h: packed panels that outlive a block, for the next block that has the same right factor. */
#pragma once
#include "compiler/cpu/product.h"

typedef struct Kept {
    LLVMValueRef base; /* of the room for one chunk that is not kept, and then for those that are */
    LLVMValueRef valid;  /* i1: they hold this block's factor already */
    LLVMValueRef wanted; /* i1: another block may want them */
    int64_t chunk_room;
} Kept;

/* `layout` has every value that decides which elements of the factor are packed, and where. */
Kept kept_open(Gen *g, const Product *p, LLVMValueRef wanted, int64_t chunk_room,
               const LLVMValueRef *layout, int n_layout);
/* Where a chunk's panels go, and whether they have yet to be packed. */
LLVMValueRef kept_chunk(Gen *g, const Kept *kept, LLVMValueRef number, LLVMValueRef chunk_bytes,
                        LLVMValueRef *ret_missing);
