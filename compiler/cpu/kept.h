/* kept.h: packed panels that outlive a block, for other blocks that have the same right factor.
 *
 * Either each thread keeps those of its last block, or the team keeps all that fit. The team's are
 * written once, by whoever comes first, and nobody waits: a thread that finds a chunk still being
 * packed makes a passing copy of its own. */
#pragma once
#include "compiler/cpu/product.h"

typedef struct Kept {
    LLVMValueRef wanted;  /* i1: another block may want the panels */
    LLVMValueRef passing; /* room for one chunk that is not kept */
    int64_t chunk_room;
    VEC(LLVMValueRef) key; /* i64s that together decide the panels */

    LLVMValueRef valid;   /* the thread's; i1: it has this key's panels already */
    int64_t team_offset;  /* the team's; of its entries, which the chunks follow */
    LLVMValueRef claimed; /* the entry of a chunk that is being packed for the team, or nowhere */
} Kept;

/* `layout` has every value that decides which elements of the factor are packed, and where. */
Kept kept_open(Gen *g, const Product *p, LLVMValueRef wanted, int64_t chunk_room,
               const LLVMValueRef *layout, int n_layout);
/* Where the panels of chunk `number` of `chunks` go, and whether they have yet to be packed. */
LLVMValueRef kept_chunk(Gen *g, Kept *kept, LLVMValueRef number, LLVMValueRef chunks,
                        LLVMValueRef chunk_bytes, LLVMValueRef *ret_missing);
/* Says that they now are. */
void kept_packed(Gen *g, const Kept *kept);
