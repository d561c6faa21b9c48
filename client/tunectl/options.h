/* options.h: tunectl's options, as one table that parsing, help and requests all read. */
#pragma once
#include "base/diag.h"

typedef enum ValueKind {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_CHOICE, /* one of the words in the placeholder */
    VALUE_INTEGER,
    VALUE_COUNT,  /* an integer from 1 */
    VALUE_AMOUNT, /* a number from 0 */
    VALUE_BYTES,  /* "80G", "1.5 GiB" */
    VALUE_RATE,   /* bytes a second: "25GB/s" */
    VALUE_SHARE,  /* "3%" is 0.03 */
    VALUE_TEXTS,  /* an array, from repeats or from between commas */
    VALUE_EACH,   /* an array, from repeats alone */
    /* Lists of NAME=VALUE, which can be repeated. The first two take true and false as well. */
    VALUE_INTEGERS,
    VALUE_NUMBERS,
    VALUE_SCALARS, /* like VALUE_INTEGERS, but any other word is a string */
    VALUE_WORDS,
    VALUE_FILES,
} ValueKind;

/* id, name, kind, placeholder, member of a request (or NULL), help */
#define OPTIONS(X)                                                                                 \
    X(KERNEL, "kernel", VALUE_TEXT, "NAME", NULL, "the kernel to take from a file of several")     \
    X(LANGUAGE, "language", VALUE_CHOICE, "tile|cuda|hip|c", NULL,                                 \
      "the file's language, if its suffix does not say")                                           \
    X(INCLUDE, "include", VALUE_EACH, "FOLDER", NULL, "where else to look for local headers")      \
    X(DEFINE, "define", VALUE_EACH, "NAME[=VALUE]", NULL, "a macro for C, CUDA C or HIP")          \
    X(FLAG, "flag", VALUE_EACH, "FLAG", NULL,                                                      \
      "a flag for their compiler, as in --flag=-ffast-math")                                       \
    X(SHAPE, "shape", VALUE_INTEGERS, "DIM=N,...", "shape",                                        \
      "dimensions, and integer and bool parameters")                                               \
    X(SHAPES, "shapes", VALUE_TEXT, "FILE", NULL,                                                  \
      "a table of shapes, with a column for each name")                                            \
    X(DEVICE, "device", VALUE_TEXT, "DEVICE", "device",                                            \
      "a device or a class of devices; see `tunectl devices`")                                     \
    X(TYPE, "type", VALUE_WORDS, "NAME=TYPE,...", "types",                                         \
      "element types that the kernel leaves open")                                                 \
    X(ARG, "arg", VALUE_NUMBERS, "NAME=VALUE,...", "args",                                         \
      "scalar parameters; a float is 1 unless given")                                              \
    X(IN, "in", VALUE_FILES, "TENSOR=DATA,...", NULL,                                              \
      "DATA is a .npy file, fill:VALUE or uniform:LOW:HIGH")                                       \
    X(OUT, "out", VALUE_FILES, "TENSOR=FILE,...", NULL, "tensors to save as .npy files")           \
    X(EXPECT, "expect", VALUE_FILES, "TENSOR=FILE,...", NULL, "the right outputs, as .npy files")  \
    X(PIN, "pin", VALUE_INTEGERS, "NAME=N,...", "pin", "@autotune names held at one value")        \
    X(CONFIG, "config", VALUE_INTEGERS, "NAME=N,...", "config",                                    \
      "@autotune values; the others take their first")                                             \
    X(SCHEDULE, "schedule", VALUE_INTEGERS, "KNOB=N,...", "schedule",                              \
      "the compiler's own choices")                                                                \
    X(WORKLOAD, "workload", VALUE_TEXT, "LABEL", "workload",                                       \
      "keeps apart results for one shape on different data")                                       \
    X(CACHE, "cache", VALUE_CHOICE, "cold|warm", "cache",                                          \
      "the state of the device's caches during timing")                                            \
    X(TRIALS, "trials", VALUE_COUNT, "N", "budget.trials", "the most variants to try")             \
    X(SECONDS, "seconds", VALUE_AMOUNT, "S", "budget.seconds", "the most time to spend")           \
    X(TRIAL_SECONDS, "trial-seconds", VALUE_AMOUNT, "S", "budget.trial_seconds",                   \
      "the most time for one variant")                                                             \
    X(STRATEGY, "strategy", VALUE_CHOICE, "auto|exhaustive|random", "strategy", "how to search")   \
    X(SEED, "seed", VALUE_INTEGER, "N", "seed", "for the search and for generated inputs")         \
    X(PRIORITY, "priority", VALUE_INTEGER, "N", "priority", "jobs with a higher one go first")     \
    X(RTOL, "rtol", VALUE_AMOUNT, "R", "verify.rtol", "the relative error that outputs may have")  \
    X(VERIFY, "verify", VALUE_WORDS, "TENSOR=sum|ignore,...", "verify.outputs",                    \
      "for outputs whose layout follows the configuration")                                        \
    X(NO_CROSS_CHECK, "no-cross-check", VALUE_NONE, "", NULL,                                      \
      "let variants give different outputs")                                                       \
    X(FORCE, "force", VALUE_NONE, "", "force", "measure afresh, even if the cache has an answer")  \
    X(TIMEOUT, "timeout", VALUE_AMOUNT, "S", "seconds", "the most time that the kernel may take")  \
    X(TARGET, "target", VALUE_TEXTS, "TARGET,...", NULL,                                           \
      "what to compile for; see `tunectl targets`")                                                \
    X(TARGETS, "targets", VALUE_TEXT, "FILE", NULL, "a file of target records")                    \
    X(EMIT, "emit", VALUE_CHOICE, "ir|llvm|asm|bin", "emit",                                       \
      "tile IR, LLVM IR, assembly or object code")                                                 \
    X(LINE_INFO, "line-info", VALUE_NONE, "", "line_info",                                         \
      "mark the code with the source's lines")                                                     \
    X(FORMAT, "format", VALUE_CHOICE, "c|lock|artifacts|t4|kernel-tuner|csv", NULL,                \
      "what to write")                                                                             \
    X(LOCK, "lock", VALUE_TEXT, "FILE", NULL, "a lock, which `export --format lock` writes")       \
    X(ARTIFACTS, "artifacts", VALUE_TEXT, "FOLDER", NULL, "the compiled code that a lock names")   \
    X(NAME, "name", VALUE_TEXT, "NAME", NULL, "what to call it")                                   \
    X(FUNCTION, "function", VALUE_TEXT, "NAME", NULL,                                              \
      "the name of the function, if not the kernel's")                                             \
    X(OUTPUT, "output", VALUE_TEXT, "PATH", NULL, "where to write")                                \
    X(FOLLOW, "follow", VALUE_NONE, "", NULL, "show progress until the job ends")                  \
    X(NEAREST, "nearest", VALUE_NONE, "", NULL,                                                    \
      "take the nearest legal result if there is no exact one")                                    \
    X(AS_OF, "as-of", VALUE_INTEGER, "REVISION", NULL, "the answer as it was at that revision")    \
    X(ENVIRONMENT, "environment", VALUE_TEXT, "TEXT", NULL,                                        \
      "yours; a result from another is stale")                                                     \
    X(AT_ONCE, "count", VALUE_COUNT, "N", NULL, "the most trials to take")                         \
    X(TRIAL, "trial", VALUE_INTEGER, "ID", "id", "the trial, as `tunectl ask` gave it")            \
    X(TIME_MS, "time-ms", VALUE_AMOUNT, "MS", "time_ms", "its time")                               \
    X(ERROR, "error", VALUE_TEXT, "WHY", "error", "why it failed")                                 \
    X(MAX_SLOWDOWN, "max-slowdown", VALUE_SHARE, "PERCENT%", "max_slowdown",                       \
      "how much slower it may be; 3% unless given")                                                \
    X(RETUNE, "retune", VALUE_NONE, "", NULL,                                                      \
      "tune first, rather than keep the locked configuration")                                     \
    X(DEVICES, "devices", VALUE_COUNT, "N", NULL, "how many devices share the problem")            \
    X(MEMORY, "memory", VALUE_BYTES, "BYTES", NULL, "the memory of each, such as 80GiB")           \
    X(LINK, "link", VALUE_RATE, "BYTES_PER_S", NULL,                                               \
      "the speed of each one's link, such as 25GB/s")                                              \
    X(ROLE, "role", VALUE_CHOICE, "read|tune|native|admin", "role", "what the token may do")       \
    X(EXPIRES, "expires", VALUE_TEXT, "TIME", NULL, "how long it lasts, such as 12h or 90d")       \
    X(TOP_PRIORITY, "top-priority", VALUE_INTEGER, "N", "top_priority",                            \
      "the most that its jobs get")                                                                \
    X(MAX_JOBS, "max-jobs", VALUE_INTEGER, "N", "quotas.queued_jobs",                              \
      "its project's quota of jobs in flight")                                                     \
    X(MAX_DEVICE_SECONDS, "max-device-seconds", VALUE_AMOUNT, "S", "quotas.device_seconds",        \
      "its project's quota of device time a day")                                                  \
    X(MAX_BYTES, "max-bytes", VALUE_BYTES, "BYTES", "quotas.bytes",                                \
      "its project's quota of blobs, sources and jobs")                                            \
    X(BY, "by", VALUE_TEXT, "ID", NULL, "only what this token did")                                \
    X(LAST, "last", VALUE_COUNT, "N", NULL, "how many entries to show; 50 unless given")           \
    X(PROJECT, "project", VALUE_TEXT, "NAME", NULL, "with an admin's token: act for this project") \
    X(CA_FILE, "ca-file", VALUE_TEXT, "FILE", NULL, "the certificates to trust for https")         \
    X(SERVER, "server", VALUE_TEXT, "URL,...", NULL,                                               \
      "the daemon, or several: http[s]://HOST:PORT or unix:PATH")                                  \
    X(JSON, "json", VALUE_NONE, "", NULL, "print the API's documents, one per line")               \
    X(VERSION, "version", VALUE_NONE, "", NULL, "print the version")                               \
    X(HELP, "help", VALUE_NONE, "", NULL, "print this help")

#define AS_ENUM(id, ...) OPT_##id,
typedef enum Option { OPTIONS(AS_ENUM) OPT_COUNT } Option;
#undef AS_ENUM

typedef unsigned __int128 OptionSet;
#define OPT(id) ((OptionSet)1 << OPT_##id)
#define COMMON_OPTIONS \
    (OPT(SERVER) | OPT(CA_FILE) | OPT(PROJECT) | OPT(JSON) | OPT(VERSION) | OPT(HELP))

/* A command line, parsed. Zeroed, it is empty. */
typedef struct Options {
    Arena arena;
    VEC(const char *) operands;
    json_t *values[OPT_COUNT]; /* NULL if absent, true for a flag, an object for a list */
    bool takes_any_shape; /* set before parsing: --shape is VALUE_SCALARS, as clients' shapes are */
    /* Also set before parsing: options whose uses are kept apart, in an array in `uses`. */
    OptionSet swept;
    json_t *uses[OPT_COUNT];
} Options;

/* The first word that is neither an option nor its value, or NULL. `words` ends with NULL. */
const char *options_first_operand(char *const *words);
/* -EINVAL for an option outside `allowed`, or for a wrong value. */
int options_parse(Options *options, char *const *words, OptionSet allowed, Diag *diag);
void options_done(Options *options);

/* The value of a text option, or NULL. */
const char *options_text(const Options *options, Option option);
/* Sets the members of a request that the given options stand for. */
void options_fill_request(const Options *options, json_t *request);
void options_describe(OptionSet set, Text *out);
const char *option_name(Option option);

/* A number, exact if it is written as an integer; NULL if the text is none, or is not finite. */
json_t *parse_number(const char *text);
/* Likewise an integer. It takes 1e6 and 256.0 too, as long as a double holds them exactly. */
json_t *parse_whole(const char *text);
/* Bytes in the name that the text starts with. */
size_t name_length(const char *text);
