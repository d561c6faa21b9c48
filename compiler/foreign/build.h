/* build.h: one compilation of a foreign kernel, shared by the files of this folder.
 *
 * The compiler is given a *unit*: the tuned names as macros, the source, and then *glue* that calls
 * or names the kernel's function and holds it against the signature. #line keeps each line its own.
 */
#pragma once
#include "compiler/foreign/foreign.h"

/* Names in the working folder, and in the compiler's messages. */
#define UNIT_FILE FOREIGN_PREFIX "source"
#define GLUE_FILE FOREIGN_PREFIX "glue"
#define OUTPUT_FILE FOREIGN_PREFIX "output"
/* In C, the CpuEntry. On a GPU, variables that hold the address of the kernel and of each of the
 * plan's constants, from which their mangled names are read. */
#define GLUE_ENTRY FOREIGN_PREFIX "entry"
#define GLUE_CONSTANT FOREIGN_PREFIX "constant_"
#define GLUE_UNROLL FOREIGN_PREFIX "unroll"

typedef struct Build {
    Arena *arena;
    const Kernel *kernel;
    const Bindings *config;
    const Target *target;
    EmitKind emit;
    bool line_info;
    Diag *diag;
    LaunchPlan *plan;
    Text unit, log, code;
    int n_shields;
} Build;

/* What a language has. `compile` sets the code and completes the plan. */
typedef struct Toolkit {
    int (*describe)(Diag *diag, Text *out);
    int (*compile)(Build *build);
} Toolkit;

extern const Toolkit c_toolkit, cuda_toolkit, hip_toolkit;

/* unit.c */
/* Appends a #define for each tuned name and each chosen type. */
void unit_define_names(const Build *build, Text *out);
/* The workshop must be open. */
int unit_write(Build *build);

/* shield.c: appends a file's text as the compiler is to see it. It writes into the workshop. */
int shield_includes(Build *build, const ForeignFile *file, Text *out);

/* messages.c */
/* Adds a note for each error in the log. */
void messages_read(const Build *build, Diag *diag);
/* Explains why a compiler failed, from its log. Gives -EINVAL. */
int build_refused(Build *build);
/* A fault with no better place than the kernel's heading. Gives -EINVAL. */
int build_fail(Build *build, const char *format, ...) PRINTF(2, 3);

/* workshop.c */

/* Zeroed, it is empty. */
typedef struct Workshop {
    char *folder, *former;
} Workshop;

/* Makes a folder with the source's headers, and enters it. */
int workshop_open(Workshop *workshop, Build *build);
/* Writes a file there. Unlike file_write(), it waits for no disk. */
int workshop_write(const Build *build, const char *path, const char *text);
void workshop_done(Workshop *workshop);

/* Adds the words of `text`, which stand between spaces. */
void words_add(Strings *words, Arena *arena, const char *text);
/* The first of the names that is a program: a path as it is, and any other on $PATH. Or NULL. */
const char *program_find(Arena *arena, const Strings *names);
/* Appends the line of its --version that holds `clue`, or else the first, and its build. */
void program_describe(const char *path, const char *clue, Text *out);
/* Appends " build HASH", which tells apart two files that claim one version. */
void file_describe_build(const char *path, Text *out);
/* Runs a compiler on the unit, whose file gets `suffix`, and sets the code or else the notes. */
int build_with_program(Build *build, Strings command, const char *suffix);

/* rtc.c: NVRTC and hiprtc, whose calls differ only in their names. */

typedef struct Rtc {
    const char *prefix, *product; /* as in nvrtcGetPTX */
    void *library;
    char *path; /* of the library */
    int major, minor;
} Rtc;

/* Loads the first of the libraries that it can, unless it has one, and says whether it has. */
bool rtc_load(Rtc *rtc, const Strings *libraries);
void rtc_describe(const Rtc *rtc, const char *title, Text *out);
/* Sets the code, or gives false and sets the log. */
bool rtc_compile(const Rtc *rtc, Build *build, Strings flags);

/* object.c: readies an x86-64 object to lie beside others of the same source. */
int object_seal(Build *build);
