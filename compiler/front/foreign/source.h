/* source.h: a source in C, CUDA C or HIP, with its headers and its compiler's options.
 * Reading one starts no compiler, so the daemon may do it. Nothing in it changes afterwards. */
#pragma once
#include "base/c_tokens.h"
#include "base/hash.h"
#include "compiler/target/target.h"

typedef enum Language { LANGUAGE_TILE, LANGUAGE_C, LANGUAGE_CUDA, LANGUAGE_HIP } Language;

typedef struct LanguageInfo {
    const char *name;    /* as a request has it */
    const char *title;   /* for messages */
    const char *backend; /* of the devices that run it */
    const char *example_target;
    TargetFamily family;
} LanguageInfo;

extern const LanguageInfo language_info[];

/* In any letter case. */
bool language_from_name(const char *name, Language *ret_language);
/* The foreign language of that back end's devices. */
bool language_of_backend(const char *backend, Language *ret_language);

/* The start of every name that the tuner adds to a source or puts beside it. */
#define FOREIGN_PREFIX "tunerd_"

typedef struct ForeignFile {
    const char *path; /* within the job; NULL for the source itself */
    const char *text; /* clean: see c_text_clean() */
} ForeignFile;

typedef VEC(const char *) Strings;

typedef struct ForeignSource {
    Language language;
    VEC(ForeignFile) files; /* the source, then the headers in the order of their paths */
    Strings options;        /* each one word: "-DN=4" */
    Digest digest;          /* of the options, the paths and the tokens; not of comments */
} ForeignSource;

/* Reads the `files` and the `options` of `document`. -E2BIG past a limit; -EINVAL, perhaps with
 * notes, for an option that is not allowed or a path that leads out of the job. */
int foreign_source_read(Arena *arena, Language language, const char *text, const json_t *document,
                        Diag *diag, const ForeignSource **ret_source);
/* {language, files, options} */
json_t *foreign_source_to_json(const ForeignSource *source);
/* NULL if the job has no such header. */
const ForeignFile *foreign_source_find(const ForeignSource *source, const char *path);
/* Whether an option defines or removes the macro. */
bool foreign_source_defines(const ForeignSource *source, const char *name);
