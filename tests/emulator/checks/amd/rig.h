/* rig.h: runs LLVM IR in the AMD emulator with no runtime around it, so that a fault ends nothing;
 * and makes code objects for the stand-in runtime. */
#pragma once
#include <dlfcn.h>

#include "tests/emulator/amd/hip_api.h"
#include "tests/emulator/amd/ir/launch.h"
#include "tests/support/folder.h"

enum { RIG_WORDS = 1024 };

typedef struct Setup {
    int lanes, threads, blocks; /* 0 means 64, one wave, and 1 */
    uint32_t lds_bytes;         /* dynamic */
    Traits traits;
} Setup;

typedef struct Run {
    bool refused; /* by the decoder */
    bool ended;   /* false if it was still running after a million ops */
    Fault fault;
    char *message; /* why it was refused; or the fault's, then the text of its line */
    json_t *report;
    uint32_t words[RIG_WORDS]; /* from rig_run_body() */
} Run;

void run_done(Run *run);

/* The kernarg segment starts with `arguments`, and is 0 after them. */
Run rig_run(const char *ir, const char *kernel, Memory *memory, Setup setup, const void *arguments,
            size_t bytes);

/* A module whose kernel `probe` has this body, which need not return. The caller frees it. It has:
 *     %t, %b          the indexes of the thread and of the work-group
 *     %words, %word   the addresses of RIG_WORDS words in global memory, and of word t
 *     @tile, %cell    those of 1024 words of LDS, and of word t
 *     @squares        a constant table of four words
 *     @least_odd      a function that rounds an i32 up to odd, and returns in two places
 * Its first block is %entry. */
char *rig_module(const char *body);
/* Runs that kernel on words that hold their own indexes. */
Run rig_run_body(const char *body, Setup setup);

/* Adds the IR to a linked object of the folder, as its bitcode. Gives its new bytes. */
char *rig_add_bitcode(Folder *folder, const char *object, const char *ir, size_t *ret_length);
/* A code object that LLVM's own tools make. `options` for llc name the processor, at least. */
char *rig_code_object(Folder *folder, const char *ir, const char *const *options,
                      size_t *ret_length);

/* Loads the stand-in at the first call, so set its variables before that. */
void *rig_runtime(void);
#define HIP(name) ((__typeof__(name) *)dlsym(rig_runtime(), #name))
