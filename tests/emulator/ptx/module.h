/* module.h: PTX, read once into a form that is quick to run. */
#pragma once
#include "tests/emulator/machine/memory.h"
#include "tests/emulator/ptx/opcode.h"

/* Shared addresses start here, so that a null one is stray. */
enum { SHARED_BASE = 1024, MAX_STATIC_SHARED_BYTES = 48 << 10 };

/* In the parameter space, each thread's own parameters for calls start here. */
enum { CALL_BASE = 1 << 20 };

/* Every operand is a Row, in one of three arrays. */
typedef enum Bank { BANK_REGISTER, BANK_CONSTANT, BANK_SPECIAL, BANK_COUNT } Bank;

/* Those before SPECIAL_LANEID have a row for each of x, y and z. */
typedef enum Special {
    SPECIAL_TID = 0,
    SPECIAL_NTID = 3,
    SPECIAL_CTAID = 6,
    SPECIAL_NCTAID = 9,
    SPECIAL_CLUSTERID = 12,
    SPECIAL_NCLUSTERID = 15,
    SPECIAL_CLUSTER_CTAID = 18,
    SPECIAL_CLUSTER_NCTAID = 21,
    SPECIAL_LANEID = 24,
    SPECIAL_CLUSTER_CTARANK,
    SPECIAL_CLUSTER_NCTARANK,
    SPECIAL_WARPID,
    SPECIAL_LANEMASK,                    /* eq, lt, le, gt and ge */
    SPECIAL_SINK = SPECIAL_LANEMASK + 5, /* the destination `_` */
    SPECIAL_CARRY,                       /* of add.cc and its kin */
    SPECIAL_COUNT,
} Special;

typedef struct Operand {
    uint32_t row;
    uint8_t bank, bits;
    uint32_t number; /* of a register, which may share its row with others */
    int64_t offset;  /* added to an address */
} Operand;

struct Instruction {
    const Opcode *op;
    Operand *operands; /* destinations, then sources, with lists flattened; then the guard */
    int n_destinations, n_operands;
    bool guarded, guard_value; /* it runs where the guard has this value */
    bool is_guess;             /* a load whose value an atomic checks, and which so may race */
    int target;                /* of a branch */
    int line;
};

typedef struct Parameter {
    uint32_t offset, bytes;
} Parameter;

typedef struct Kernel {
    const struct Module *module;
    const char *name;
    VEC(Instruction) code; /* ends with an exit */
    VEC(Parameter) parameters;
    VEC(uint8_t) register_bits; /* as declared */
    int n_rows;                 /* after registers whose lives do not overlap share one */
    int register_pressure;      /* the most 32-bit words that are live at once */
    uint32_t parameter_bytes, local_bytes, static_shared_bytes;
    uint32_t call_bytes;            /* for the parameters of the functions that it calls */
    uint32_t dynamic_shared_offset; /* past the static part and its padding */
    /* The performance directives; 0 where there is none. */
    uint32_t required_threads[3], max_threads[3], min_blocks, max_registers;
    uint32_t required_cluster[3], max_cluster_blocks;
    bool needs_cluster;   /* .explicitcluster */
    int raised_registers; /* the most that a setmaxnreg asks for, or 0 */
    bool asynchronous, has_wgmma;
} Kernel;

/* A variable of the global or the constant space, as the driver shows it. */
typedef struct Export {
    const char *name;
    uint64_t address;
    uint32_t bytes;
    bool is_const;
} Export;

typedef struct Module {
    Arena arena;
    const char *text;
    int version, sm;  /* 78 for PTX 7.8, and 90 for sm_90 */
    bool sm_specific; /* as in sm_90a: it runs on that processor alone */
    VEC(Kernel *) kernels;
    Row *constants;
    VEC(uint8_t) const_space; /* once it is loaded, it lies in `memory` */
    VEC(Export) exports;
    Memory *memory;
    VEC(uint64_t) globals; /* the addresses of its variables in `memory` */
} Module;

/* Gives -EBADMSG for PTX that is wrong or that the emulator lacks, with the line in the message;
 * -ENOTSUP if its version is past `max_version`; -ENOMEM if its variables do not fit. */
int module_load(const char *text, int max_version, Memory *memory, Diag *diag, Module **ret_module);
void module_free(Module *module);
DEFINE_CLEANUP(Module *, module_free)

/* The most registers for a thread that the kernel's directives allow, or 0 if it has none. */
int kernel_register_limit(const Kernel *kernel);

/* A line of the text, without its indentation. The caller frees it. */
char *module_line(const Module *module, int line);
