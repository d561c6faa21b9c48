#include "compiler/front/faults.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_FAULTS = 20 }; /* firm ones, and as many others */

bool faults_have_room(const Faults *faults, FaultKind kind, SourcePos pos) {
    int count = kind == FAULT_FIRM ? faults->n_firm : faults->list.count - faults->n_firm;
    if (count == MOST_FAULTS)
        return false;
    vec_each (fault, &faults->list)
        if (fault->kind == kind && fault->pos.line == pos.line && fault->pos.column == pos.column)
            return false;
    return true;
}

void faults_add(Faults *faults, Fault fault) {
    if (!faults_have_room(faults, fault.kind, fault.pos))
        return;
    fault.message = arena_strdup(faults->arena, fault.message);
    vec_push(faults->arena, &faults->list, fault);
    faults->n_firm += fault.kind == FAULT_FIRM;
}

void faults_note(Faults *faults, SourcePos pos, const char *format, ...) {
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    faults_add(faults, (Fault){.kind = FAULT_FIRM, .pos = pos, .message = message.data});
}

const char *faults_hint(Faults *faults, const Suggestion *suggestion) {
    return suggestion->best ? arena_format(faults->arena, "; did you mean '%s'?", suggestion->best)
                            : "";
}

static int compare_places(const void *left, const void *right) {
    const Fault *a = left, *b = right;
    if (a->pos.line != b->pos.line)
        return a->pos.line - b->pos.line;
    return a->pos.column != b->pos.column ? a->pos.column - b->pos.column
                                          : (int)a->kind - (int)b->kind;
}

int faults_report(Faults *faults, Diag *diag) {
    if (faults->list.count == 0)
        return 0;
    qsort(faults->list.items, faults->list.count, sizeof(Fault), compare_places);
    bool too_large = false;
    vec_each (fault, &faults->list) {
        diag_note(diag, fault->pos, "%s", fault->message);
        too_large |= fault->kind == FAULT_SIZE;
    }
    return too_large && faults->n_firm == 0 ? -ENOSPC : -EINVAL;
}
