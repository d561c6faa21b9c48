/* faults.h: what is wrong with a kernel that parses. Faults are gathered before they are reported,
 * since one that a configuration or a shape may have caused does not always count. */
#pragma once
#include "base/diag.h"

/* A close name is looked for among no more than this many, so that a fault costs little. */
enum { MOST_SUGGESTED = 512 };

typedef enum FaultKind {
    FAULT_FIRM,  /* names, types and forms: no configuration or shape changes these */
    FAULT_SHAPE, /* extents and other constants */
    FAULT_SIZE,  /* a tile past the limit */
} FaultKind;

/* The numbers that are wrong. A fault that has the same ones in two runs does not come from what
 * differs between them. */
typedef struct Evidence {
    int64_t found, wanted;
} Evidence;

typedef struct Fault {
    FaultKind kind;
    SourcePos pos;
    Evidence evidence;
    bool guarded; /* it lies in a branch that a constant chose */
    const char *message;
} Fault;

typedef struct Faults {
    Arena *arena;
    VEC(Fault) list;
    int n_firm;
} Faults;

/* Whether one more would be kept: there is a limit, and one fault of a kind to a place. */
bool faults_have_room(const Faults *faults, FaultKind kind, SourcePos pos);
/* Copies the message. */
void faults_add(Faults *faults, Fault fault);
/* Adds a firm fault. */
void faults_note(Faults *faults, SourcePos pos, const char *format, ...) PRINTF(3, 4);
/* "; did you mean 'x'?", or nothing. */
const char *faults_hint(Faults *faults, const Suggestion *suggestion);
/* Notes them in source order. Gives 0 for none, -ENOSPC if a tile is too large and no fault is
 * firm, and otherwise -EINVAL. */
int faults_report(Faults *faults, Diag *diag);
