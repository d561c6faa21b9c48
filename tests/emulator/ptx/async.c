#include "tests/emulator/ptx/async.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/machine/access.h"

enum { READING_KINDS = OPERATION_LOAD };

typedef struct Sighting {
    int warp;
    uint32_t time;
    struct Sighting *next;
} Sighting;

typedef struct Chunk {
    const Operation *load;
    WarpSet readers[READING_KINDS]; /* whose Marks have an operation of that kind */
    WarpSet writers;                /* whose Marks have an ordinary write since the load */
    int write_line;
    bool touched; /* by any ordinary access since the load */
} Chunk;

/* A warp's operations of one kind end in order, so its last stands for them all. */
typedef struct Mark {
    const Operation *reads[READING_KINDS];
    uint32_t written_at;
} Mark;

static const char *const kind_names[] = {[OPERATION_PRODUCT] = "wgmma",
                                         [OPERATION_STORE] = "tensor store",
                                         [OPERATION_LOAD] = "tensor load"};

Async *async_new(const Block *block) {
    Async *async = xcalloc(1, sizeof *async);
    async->n_chunks = block->grid->shared_bytes / CHUNK_BYTES + 1;
    async->chunks = xmalloc(async->n_chunks * sizeof(Chunk));
    async->marks = xcalloc((size_t)async->n_chunks * block_warp_count(block), sizeof(Mark));
    return async;
}

void async_free(Async *async) {
    if (!async)
        return;
    arena_done(&async->arena);
    free(async->chunks);
    free(async->marks);
    free(async);
}

void async_reset(Async *async) {
    arena_done(&async->arena);
    *async = (Async){.n_chunks = async->n_chunks, async->chunks, async->marks};
    memset(async->chunks, 0, async->n_chunks * sizeof(Chunk));
}

Operation *async_begin(Warp *warp, OperationKind kind, int lane, int line) {
    Async *async = warp->async;
    Operation operation = {kind, warp->index, lane, line, .older = async->newest};
    return async->newest = arena_copy(&async->arena, &operation, sizeof operation);
}

void async_sight(Warp *warp, Operation *operation) {
    Sighting sighting = {warp->index, races_now(warp->block->races, warp->index),
                         operation->sightings};
    operation->sightings = arena_copy(&warp->async->arena, &sighting, sizeof sighting);
}

static Mark *mark_of(const Async *async, int warp, const Chunk *chunk) {
    return &async->marks[(size_t)warp * async->n_chunks + (chunk - async->chunks)];
}

/* `what` names the later of the two. */
static bool follows(Warp *warp, const Access *access, const char *what, const Operation *earlier) {
    const Knowledge *knows = races_knowledge(warp->block->races, warp->index);
    for (const Sighting *sighting = earlier->sightings; sighting; sighting = sighting->next)
        if (sighting->warp == warp->index || sighting->time < knows->heard[sighting->warp])
            return true;
    return block_fail(warp->block, FAULT_RACE, access->line,
                      "race: %s of thread %d %s shared address %#x, which the %s of thread %d at "
                      "line %d may still be %s: %s",
                      what, warp->index * LANES + access->lane,
                      access->action == ACTION_READ ? "reads" : "writes", (unsigned)access->address,
                      kind_names[earlier->kind], earlier->warp * LANES + earlier->lane,
                      earlier->line, earlier->kind == OPERATION_LOAD ? "writing" : "reading",
                      earlier->sightings ? "no barrier lies between the wait for it and this"
                                         : "nothing has waited for it");
}

/* A write then stands for the operations before it. */
static bool follows_operations(Warp *warp, const Access *access, const char *what, Chunk *chunk) {
    if (chunk->load && !follows(warp, access, what, chunk->load))
        return false;
    if (access->action == ACTION_READ)
        return true;
    for (int kind = 0; kind < READING_KINDS; kind++) {
        set_each (reader, chunk->readers[kind])
            if (!follows(warp, access, what, mark_of(warp->async, reader, chunk)->reads[kind]))
                return false;
        chunk->readers[kind] = 0;
    }
    chunk->load = NULL;
    return true;
}

static bool is_fenced(Warp *warp, const Access *access, const char *what, const Chunk *chunk) {
    const Knowledge *knows = races_knowledge(warp->block->races, warp->index);
    set_each (writer, chunk->writers)
        if (mark_of(warp->async, writer, chunk)->written_at >= knows->fenced[writer])
            return block_fail(warp->block, FAULT_RACE, access->line,
                              "race: %s reads shared address %#x, which warp %d wrote at line %d, "
                              "with no fence.proxy.async between",
                              what, (unsigned)access->address, (int)writer, chunk->write_line);
    return true;
}

uint8_t *async_claim(Warp *warp, Operation *operation, uint32_t address) {
    Block *block = warp->block;
    bool writes = operation->kind == OPERATION_LOAD;
    const char *what = kind_names[operation->kind];
    Access access = {writes ? ACTION_WRITE : ACTION_READ,
                     .warp = warp->index,
                     operation->lane,
                     operation->line,
                     address,
                     CHUNK_BYTES};
    if (!block_holds(block, &access))
        return NULL;
    Chunk *chunk = &warp->async->chunks[(address - SHARED_BASE) / CHUNK_BYTES];
    if (!follows_operations(warp, &access, what, chunk) ||
        ((writes ? chunk->touched : chunk->writers) && !block_probe(block, &access)))
        return NULL;
    if (writes) {
        *chunk = (Chunk){operation};
    } else if (is_fenced(warp, &access, what, chunk)) {
        chunk->readers[operation->kind] |= 1u << warp->index;
        mark_of(warp->async, warp->index, chunk)->reads[operation->kind] = operation;
    } else {
        return NULL;
    }
    return block->shared + (address - SHARED_BASE);
}

bool async_admit(Warp *warp, const Access *access) {
    Async *async = warp->async;
    uint32_t offset = access->address - SHARED_BASE;
    for (uint32_t at = offset / CHUNK_BYTES; at * CHUNK_BYTES < offset + access->bytes; at++) {
        Chunk *chunk = &async->chunks[at];
        if (!follows_operations(warp, access, "an access", chunk))
            return false;
        chunk->touched = true;
        if (access->action == ACTION_READ)
            continue;
        chunk->writers |= 1u << warp->index;
        chunk->write_line = access->line;
        mark_of(async, warp->index, chunk)->written_at = races_now(warp->block->races, warp->index);
    }
    return true;
}

void async_finish(Warp *warp) {
    for (const Operation *operation = warp->async->newest; operation; operation = operation->older)
        if (!operation->sightings)
            block_fail(warp->block, FAULT_RACE, operation->line,
                       "race: the block ends and gives up its shared memory, but nothing has "
                       "waited for this %s of thread %d",
                       kind_names[operation->kind], operation->warp * LANES + operation->lane);
}
