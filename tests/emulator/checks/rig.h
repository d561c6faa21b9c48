/* rig.h: runs PTX in the emulator with no driver around it, so that a fault is not sticky. */
#pragma once
#include "tests/emulator/ptx/profile.h"
#include "tests/emulator/ptx/tensor_map.h"

enum { RIG_WORDS = 2048 };

typedef struct Setup {
    uint32_t threads, blocks, blocks_y; /* 0 means 32, 1 and 1 */
    uint32_t shared_bytes;              /* dynamic */
    int resident_blocks;                /* 0 means all */
    uint64_t seed;
    bool hopper; /* for rig_run_body(): see rig_hopper_module() */
} Setup;

typedef struct Run {
    bool ended; /* false if it was still running after a few million instructions */
    Fault fault;
    char *message;             /* the fault's, then the text of its line */
    json_t *report;            /* profile_report() */
    uint32_t words[RIG_WORDS]; /* from rig_run_body() */
} Run;

void run_done(Run *run);

Run rig_run(const char *ptx, const char *kernel, Memory *memory, Setup setup, void **arguments);

/* A module for sm_100 whose kernel `probe` has these statements. The caller frees it. They can use:
 *     %p0-7, %h0-7, %r0-15, %d0-7   registers of 1, 16, 32 and 64 bits
 *     %t, %b                        the indexes of the thread and of the block
 *     %words, %word                 the addresses of RIG_WORDS words in global memory, and of word
 * t tile, %cell                   those of 1024 words in shared memory, and of word t */
char *rig_module(const char *body);
/* The same for sm_90a, with 168 registers for each thread. Its statements can also use:
 *     %map    a tensor map of the words as 64 rows of 32, in boxes of 8 rows of 8
 *     arena   48 KiB of shared memory, aligned to 1024
 *     bars    room for 8 mbarriers */
char *rig_hopper_module(const char *body);
/* Runs that kernel on words that hold their own indexes. */
Run rig_run_body(const char *body, Setup setup);

/* A map of a dense matrix, as the driver would make it. A `span` of 16 is no swizzle. */
typedef struct RigMap {
    _Alignas(TENSOR_MAP_ALIGNMENT) TensorMap map;
} RigMap;
RigMap rig_map(uint64_t address, int element_bytes, const int sides[2], const int box[2], int span);

/* The bits of a whole number from -3 to 3. Those that a tf32 ignores are set. */
uint32_t rig_encode(Type type, int value);
/* Copies bytes into a new allocation, and gives its address. */
uint64_t rig_upload(Memory *memory, const void *data, size_t bytes);
/* Whether a shell would find the program. */
bool rig_has_program(const char *name);
/* Expects ptxas to take the module, unless it is too old for it. */
void rig_expect_assembles(const char *ptx, const char *target);
