#include "compiler/cpu/kept.h"

#include <sys/param.h>

/* About a thread's share of the last-level cache, and half of all of it. */
enum { THREAD_BYTES = 4 << 20, TEAM_BYTES = 16 << 20, MOST_ENTRIES = 256 };

/* An entry is a word with one of these, the chunk's number, and the key. */
enum { ENTRY_FREE, ENTRY_CLAIMED, ENTRY_READY };

static LLVMValueRef as_word(Gen *g, LLVMValueRef value, ElemType elem) {
    Emitter *e = g->e;
    if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMIntegerTypeKind)
        value = LLVMBuildBitCast(e->builder, value, elem == ELEM_F64 ? e->i64 : e->i32, "");
    return LLVMBuildZExtOrBitCast(e->builder, value, e->i64, "");
}

/* Whether `word` is what it was when this thread last came by; at first, whether it is -1. */
static LLVMValueRef is_unchanged(Gen *g, LLVMValueRef word) {
    Emitter *e = g->e;
    LLVMValueRef last = emit_variable(e, e->i64);
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, g->thread_start);
    emit_set(e, last, emit_i64(e, -1));
    LLVMPositionBuilderAtEnd(e->builder, here);
    LLVMValueRef same = emit_compare(e, LLVMIntEQ, emit_get(e, last), word);
    emit_set(e, last, word);
    return same;
}

static int64_t entry_bytes(const Kept *kept) {
    return roundup((2 + kept->key.count) * (int64_t)sizeof(int64_t), CACHE_LINE);
}

static int64_t team_entries(const Kept *kept) {
    return MIN(TEAM_BYTES / kept->chunk_room, MOST_ENTRIES);
}

Kept kept_open(Gen *g, const Product *p, LLVMValueRef wanted, int64_t chunk_room,
               const LLVMValueRef *layout, int n_layout) {
    Kept kept = {.wanted = wanted, .chunk_room = roundup(chunk_room, CACHE_LINE)};
    bool by_thread = !LLVMIsNull(wanted) && g->schedule.keep_panels == KEEP_BY_THREAD;
    kept.passing = buffer_address(g, by_thread ? buffer_permanent(g, kept.chunk_room + THREAD_BYTES)
                                               : buffer_take(g, kept.chunk_room, g->moment));
    if (LLVMIsNull(wanted))
        return kept;
    vec_push(g->arena, &kept.key, p->depth);
    for (int i = 0; i < n_layout; i++)
        if (!LLVMIsConstant(layout[i]))
            vec_push(g->arena, &kept.key, layout[i]);
    vec_each (scalar, &p->contraction->factors[1].scalars)
        if (!ir_is(*scalar, OP_CONST) && !ir_is(*scalar, OP_PARAM))
            vec_push(g->arena, &kept.key, as_word(g, gen_scalar(g, *scalar), (*scalar)->type.elem));
    if (!by_thread) {
        int64_t entries = team_entries(&kept), cleared = entries * entry_bytes(&kept);
        kept.team_offset = gen_team_memory(g, cleared + entries * kept.chunk_room, cleared);
        return kept;
    }
    kept.valid = is_unchanged(g, as_word(g, wanted, ELEM_BOOL));
    vec_each (word, &kept.key)
        kept.valid = emit_both(g->e, kept.valid, is_unchanged(g, *word));
    return kept;
}

static LLVMValueRef thread_chunk(Gen *g, const Kept *kept, LLVMValueRef number,
                                 LLVMValueRef chunk_bytes, LLVMValueRef *ret_missing) {
    Emitter *e = g->e;
    LLVMValueRef offset = emit_mul(e, number, chunk_bytes);
    LLVMValueRef fits =
        emit_compare(e, LLVMIntSLE, emit_add(e, offset, chunk_bytes), emit_i64(e, THREAD_BYTES));
    LLVMValueRef is_kept = emit_both(e, kept->wanted, fits);
    *ret_missing = LLVMBuildNot(e->builder, emit_both(e, is_kept, kept->valid), "");
    offset = emit_add(e, offset, emit_i64(e, kept->chunk_room));
    return emit_offset(e, kept->passing, emit_choose(e, is_kept, offset, emit_i64(e, 0)), 1);
}

/* Writes the entry's key if the i1 `claims` holds, or compares it if the entry is ready. Gives an
 * i1: whether the entry is this chunk's. */
static LLVMValueRef match_entry(Gen *g, const Kept *kept, LLVMValueRef entry, LLVMValueRef number,
                                LLVMValueRef claims) {
    Emitter *e = g->e;
    LLVMValueRef same = LLVMConstAllOnes(e->i1);
    for (int i = 0; i <= kept->key.count; i++) {
        LLVMValueRef word = i == 0 ? number : kept->key.items[i - 1];
        LLVMValueRef address = emit_offset(e, entry, emit_i64(e, 1 + i), sizeof(int64_t));
        memory_store_at(g, emit_choose(e, claims, address, g->nowhere), ELEM_I64, word);
        same = emit_both(e, same,
                         emit_compare(e, LLVMIntEQ, memory_load_at(g, address, ELEM_I64, 1), word));
    }
    return same;
}

static LLVMValueRef team_chunk(Gen *g, Kept *kept, LLVMValueRef number, LLVMValueRef chunks,
                               LLVMValueRef *ret_missing) {
    Emitter *e = g->e;
    LLVMValueRef entries = emit_i64(e, team_entries(kept));
    LLVMValueRef index = emit_add(e, emit_mul(e, g->block_run, chunks), number);
    LLVMValueRef start = emit_offset(e, g->team_memory, emit_i64(e, kept->team_offset), 1);
    LLVMValueRef entry = emit_offset(e, start, index, entry_bytes(kept));
    LLVMValueRef state = emit_variable_of(e, emit_i64(e, ENTRY_CLAIMED));
    LLVMValueRef matches = emit_variable_of(e, LLVMConstNull(e->i1));

    LLVMBasicBlockRef looked =
        emit_if(e, emit_both(e, kept->wanted, emit_compare(e, LLVMIntULT, index, entries)));
    LLVMValueRef exchange = LLVMBuildAtomicCmpXchg(
        e->builder, entry, emit_i64(e, ENTRY_FREE), emit_i64(e, ENTRY_CLAIMED),
        LLVMAtomicOrderingAcquire, LLVMAtomicOrderingAcquire, false);
    LLVMValueRef found = LLVMBuildExtractValue(e->builder, exchange, 0, "");
    emit_set(e, state, found);
    LLVMBasicBlockRef matched =
        emit_if(e, emit_compare(e, LLVMIntNE, found, emit_i64(e, ENTRY_CLAIMED)));
    emit_set(e, matches,
             match_entry(g, kept, entry, number, LLVMBuildIsNull(e->builder, found, "")));
    emit_fall_into(e, matched);
    emit_fall_into(e, looked);

    LLVMValueRef claims = LLVMBuildIsNull(e->builder, emit_get(e, state), "");
    LLVMValueRef is_teams = emit_get(e, matches);
    kept->claimed = emit_choose(e, claims, entry, g->nowhere);
    *ret_missing = LLVMBuildOr(e->builder, claims, LLVMBuildNot(e->builder, is_teams, ""), "");
    LLVMValueRef room = emit_offset(e, start, entries, entry_bytes(kept));
    return emit_choose(e, is_teams, emit_offset(e, room, index, kept->chunk_room), kept->passing);
}

/* Panels that no other block wants are better left in one place, which stays in L2. */
LLVMValueRef kept_chunk(Gen *g, Kept *kept, LLVMValueRef number, LLVMValueRef chunks,
                        LLVMValueRef chunk_bytes, LLVMValueRef *ret_missing) {
    *ret_missing = LLVMConstAllOnes(g->e->i1);
    if (LLVMIsNull(kept->wanted))
        return kept->passing;
    return kept->valid ? thread_chunk(g, kept, number, chunk_bytes, ret_missing)
                       : team_chunk(g, kept, number, chunks, ret_missing);
}

void kept_packed(Gen *g, const Kept *kept) {
    if (kept->claimed)
        LLVMSetOrdering(LLVMBuildStore(g->e->builder, emit_i64(g->e, ENTRY_READY), kept->claimed),
                        LLVMAtomicOrderingRelease);
}
