/* rig.h: runs PTX in the emulator with no driver around it, so that a fault is not sticky. */
#pragma once
#include "tests/emulator/ptx/profile.h"

enum { RIG_WORDS = 2048 };

typedef struct Setup {
    uint32_t threads, blocks, blocks_y; /* 0 means 32, 1 and 1 */
    uint32_t shared_bytes;              /* dynamic */
    int resident_blocks;                /* 0 means all */
    uint64_t seed;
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
/* Runs that kernel on words that hold their own indexes. */
Run rig_run_body(const char *body, Setup setup);

/* Copies bytes into a new allocation, and gives its address. */
uint64_t rig_upload(Memory *memory, const void *data, size_t bytes);
/* Whether a shell would find the program. */
bool rig_has_program(const char *name);
