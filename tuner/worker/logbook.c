#include "tuner/worker/logbook.h"

#include <string.h>

static size_t bytes_of(const Logbook *book) {
    return book->length * sizeof *book->words;
}

int logbook_init(Logbook *book, const Backend *backend, const LaunchPlan *plan, bool keeps_text,
                 Diag *diag) {
    *book = (Logbook){.gpu = backend->gpu, .length = keeps_text ? JOURNAL_WORDS : JOURNAL_RECORDS};
    book->words = arena_array(&book->arena, uint64_t, book->length);
    book->args = arena_array(&book->arena, void *, plan->params.count);
    return book->gpu ? book->gpu->allocate(bytes_of(book), "the journal", diag, &book->on_gpu) : 0;
}

void logbook_done(Logbook *book) {
    if (book->gpu)
        book->gpu->release(book->on_gpu);
    arena_done(&book->arena);
    *book = (Logbook){0};
}

int logbook_open(Logbook *book, const Placement *placement, Diag *diag) {
    int count = placement->tensors->count;
    for (int i = 0; i < count; i++)
        book->args[i] = placement->args[i];
    book->args[count] = book->gpu ? book->on_gpu : book->words;
    book->args[count + 1] = &book->length;
    memset(book->words, 0, bytes_of(book));
    return book->gpu ? book->gpu->upload(book->on_gpu, book->words, bytes_of(book), diag) : 0;
}

int logbook_fetch(Logbook *book, Diag *diag) {
    return book->gpu ? book->gpu->download(book->words, book->on_gpu, bytes_of(book), diag) : 0;
}
