/* program.h: one kernel's LLVM IR, decoded to a form that runs a wave at a time.
 *
 * A value lives in rows, each of which holds one scalar for every lane, extended with zeros to 64
 * bits. A vector or a structure has a row for each element, so picking and shuffling elements cost
 * nothing: they only name rows anew. `%s = fadd <2 x float> %a, %b` becomes two ops.
 * The ops are in one list, in which every loop is one stretch that ends in its only way back. */
#pragma once
#include "base/diag.h"
#include "tests/emulator/machine/flow.h"
#include "tests/emulator/machine/races.h"

/* A wave's own if it is not negative; otherwise ~row is its place among the constants. */
typedef int32_t Row;

typedef enum Format { FORMAT_INTEGER, FORMAT_F16, FORMAT_BF16, FORMAT_F32, FORMAT_F64 } Format;

/* The type of a scalar. A pointer is an integer. One of more than 64 bits takes several rows. */
typedef struct Kind {
    uint16_t bits;
    uint8_t format;
} Kind;

/* LLVM's address spaces. */
typedef enum Space {
    SPACE_FLAT,
    SPACE_GLOBAL,
    SPACE_LDS = 3,
    SPACE_CONSTANT,
    SPACE_PRIVATE,
} Space;

/* What the top byte of a 64-bit address selects. */
typedef enum Aperture {
    APERTURE_GLOBAL,
    APERTURE_LDS,
    APERTURE_PRIVATE,
    APERTURE_ARGUMENTS,
    APERTURE_TABLES,
} Aperture;

enum { APERTURE_SHIFT = 56 };

static inline uint64_t aperture_base(Aperture aperture) {
    return (uint64_t)aperture << APERTURE_SHIFT;
}

typedef struct Op Op;
typedef struct Wave Wave;

/* Computes `n` lanes from the same lanes of up to three rows. */
typedef void Lanewise(const Op *op, int n, uint64_t *restrict out, const uint64_t *const in[3]);
typedef void Execute(Wave *wave, const Op *op, LaneSet lanes);

/* Without `execute` or `lanewise`, it is what its Step says: a branch, an exit or nothing. A
 * guarded branch is taken by the lanes whose one input equals `number`. */
struct Op {
    Execute *execute;
    Lanewise *lanewise; /* with `execute`, how an atomic combines */
    const void *detail;
    Row *out, *in;
    int n_out, n_in;
    Kind kind, from; /* of the result, and of the first input */
    int64_t number;
    /* Of an access to memory. */
    Space space;
    int alignment;
    bool strong;
};

typedef struct Argument {
    uint32_t offset, bytes;
} Argument;

typedef struct Program {
    Arena arena;
    const char *name;
    int lanes;
    VEC(Op) ops;
    VEC(Step) steps; /* one for each op; a line is the count of an instruction in its function */
    int n_rows;
    VEC(uint64_t) constants; /* whole rows */
    VEC(uint8_t) tables;     /* the constant globals */
    VEC(Argument) arguments;
    uint32_t argument_bytes, private_bytes;
    uint32_t
        packet_at; /* where among the arguments it reads the dispatch packet; 0 if it does not */
    uint32_t static_lds_bytes; /* dynamic LDS follows */
    uint32_t least_threads;
    const char *functions; /* the names of all in its module, intrinsics too */
    const void *bitcode;
    size_t bitcode_bytes;
} Program;

/* The bitcode must outlive the program. -EBADMSG if it is unreadable, lacks that kernel, or has
 * something that is not emulated, which the message then quotes. */
int program_decode(const void *bitcode, size_t bytes, const char *kernel, int lanes, Diag *diag,
                   Program **ret_program);
void program_free(Program *program);
DEFINE_CLEANUP(Program *, program_free)

/* The text of an instruction, which the caller frees. */
char *program_line(const Program *program, int line);
