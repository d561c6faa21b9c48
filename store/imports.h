/* imports.h: results that were measured elsewhere.
 *
 * Each is kept as a job that was born done, with its trials, so that it is listed, explained and
 * learned from like any other. Its document has the member `imported`. It takes the place only of
 * another import, and its kernel takes a name only from a kernel that nobody has tuned here. */
#pragma once
#include "store/store.h"

typedef enum ImportOutcome {
    IMPORT_ADDED,
    IMPORT_UNCHANGED, /* the current result came from the same import */
    IMPORT_SKIPPED,   /* the current result was measured here */
    IMPORT_OUTCOME_COUNT
} ImportOutcome;

/* Documents are JSON text, which takes a tenth of the memory. */
typedef struct ImportedTrial {
    const char *status, *document;
} ImportedTrial;

typedef struct ImportedResult {
    const char *device, *problem, *document;
    VEC(ImportedTrial) trials;
    ImportOutcome outcome; /* the store sets it */
} ImportedResult;

typedef struct ImportedKernel {
    KernelRecord record;
    VEC(ImportedResult) results;
    bool has_name; /* the store sets it: whether the kernel's name now means it */
} ImportedKernel;

typedef VEC(ImportedKernel) ImportedKernels;

/* Keeps all of them or none. */
int store_import(Store *store, ImportedKernels *kernels, Diag *diag);
