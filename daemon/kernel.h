/* kernel.h: from what a request or a job says to a checked kernel, and the blobs around it: what
 * the tuner is given to work on. Everything that a KernelSource points at is put in the arena. */
#pragma once
#include "compiler/front/front.h"
#include "daemon/access/caller.h"
#include "tuner/tuner.h"

/* The language of kernels that clients measure, which have no source. */
#define EXTERNAL_LANGUAGE "external"

/* Whether a body, a kernel, a job or a result has that language. */
bool is_external(const json_t *document);
/* Whether its language is C, CUDA C or HIP. */
bool is_foreign(const json_t *document);

/* A member that must be a string if it is there. *ret_value is NULL if it is absent or null. */
int member_string(const json_t *body, const char *key, Diag *diag, const char **ret_value);

/* -EACCES if the caller may not send a source in the body's language. */
int kernel_admit_language(const Caller *caller, const json_t *body, Diag *diag);
/* Parses a body's `source`, with its `language`, `files` and `options`. */
int kernel_parse_body(Arena *arena, const json_t *body, Diag *diag, Program **ret_program);
/* From any document with `source`, and perhaps `name`, `language`, `files` and `options`. */
int kernel_from_source(Arena *arena, const json_t *document, Diag *diag, KernelSource *ret_source);
/* By a body's `source` and `name`, or by its `kernel`, in order to keep, compile or run it. -EACCES
 * if it is native and the caller's role is not. */
int kernel_from_body(Arena *arena, const Caller *caller, const json_t *body, Diag *diag,
                     KernelSource *ret_source);
/* -ENOENT if the store has no such kernel. */
int kernel_from_store(Arena *arena, Store *store, const char *id_or_name, Diag *diag,
                      KernelSource *ret_source);
/* What the store keeps of a kernel, with any `files` and `options`. It owns only its document. */
KernelRecord kernel_record(const KernelSource *source);
void kernel_record_done(KernelRecord *record);
/* {id, name, language, dims, space, space_size, symbol, params, types, key, unsafe} */
json_t *kernel_to_json(const Kernel *kernel);

/* Writes a blob to a descriptor, as Host.fetch_blob must. */
int blob_copy_out(Store *store, const char *sha256, int fd, Diag *diag);
