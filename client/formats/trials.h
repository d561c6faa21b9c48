/* trials.h: the measurements in another tuner's file, gathered in bounded memory.
 *
 * They end up with the fastest few first and the rest in the order of their hashes. Any leading
 * part then has the winners and a fair sample of the space, which is what a later search learns
 * from, and what is kept of a file that has too many. */
#pragma once
#include "base/diag.h"

enum { MOST_KEPT_TRIALS = 1 << 17 };

/* id, our status, T4's invalidity, Kernel Tuner's error */
#define OUTCOMES(X)                                                   \
    X(OK, "ok", "correct", NULL)                                      \
    X(PRUNED, "pruned", "constraints", "InvalidConfig")               \
    X(COMPILE, "compile_error", "compile", "CompilationFailedConfig") \
    X(CRASHED, "crashed", "runtime", "RuntimeFailedConfig")           \
    X(WRONG, "wrong", "correctness", "RuntimeFailedConfig")           \
    X(TIMEOUT, "timeout", "timeout", "RuntimeFailedConfig")

#define AS_ENUM(id, ...) OUTCOME_##id,
typedef enum Outcome { OUTCOMES(AS_ENUM) OUTCOME_COUNT } Outcome;
#undef AS_ENUM

typedef enum Dialect { DIALECT_OURS, DIALECT_T4, DIALECT_KERNEL_TUNER, DIALECT_COUNT } Dialect;

const char *outcome_name(Outcome outcome, Dialect dialect);
/* In any letter case. A word that is not known, or NULL, is a crash. */
Outcome outcome_named(const char *word, Dialect dialect);

/* A number, also one that is written as a string; else NAN. */
double trial_number(const json_t *value);

typedef struct Trial {
    char *config; /* as JSON */
    Outcome outcome;
    double time_ms; /* INFINITY unless it is ok */
    uint64_t hash;
    int64_t arrival;
} Trial;

/* Zeroed, it is empty. */
typedef struct Trials {
    Trial *items;
    int count, capacity;
    size_t bytes;
    int64_t n_added;
    bool is_sample; /* some were dropped for lack of room */
} Trials;

/* A value that is neither a number, a string nor a boolean becomes its text. An `ok` trial whose
 * time is not above 0 and finite has crashed. -E2BIG for a configuration past 64 KiB. */
int trials_add(Trials *trials, const json_t *config, Outcome outcome, double time_ms, Diag *diag);
/* Moves all of `from` over, with each time multiplied by `scale`. */
void trials_absorb(Trials *trials, Trials *from, double scale);
/* Puts them in order. Of several with one configuration, the fastest stays. */
void trials_settle(Trials *trials);
void trials_done(Trials *trials);
