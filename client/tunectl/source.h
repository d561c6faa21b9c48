/* source.h: a kernel's file, as UTF-8 text however an editor saved it. */
#pragma once
#include "base/diag.h"

typedef struct Source {
    const char *path; /* as the user wrote it */
    json_t *text;     /* a string */
    bool lossy;       /* some bytes were not UTF-8, and became U+FFFD */
    json_t *headers;  /* NULL, or {path in the job: {path, real, text}}; see headers.h */
} Source;

/* "-" is standard input. -E2BIG past the API's limit, -EILSEQ for a file that is not text, and
 * otherwise the errno of reading. */
int source_read(Source *source, const char *path, Diag *diag);
/* The language that a file's suffix stands for, or NULL. */
const char *source_language(const char *path);
/* Whether a device, as /v1/devices lists it, runs the kernel that has this document. */
bool device_runs(const json_t *device, const json_t *kernel);
void source_done(Source *source);
