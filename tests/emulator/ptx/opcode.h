/* opcode.h: what an instruction's name means.
 * A name such as ld.global.nc.v4.f32 is a root, a set of modifiers and a list of types. It is
 * matched against the Forms that each family of instructions lists, once for each module. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/diag.h"

#define UNUSED __attribute__((unused))

enum { LANES = 32, MAX_TYPES = 4, MAX_OPERANDS = 8 };

/* A register of a warp. Bits past the width of its value mean nothing. */
typedef uint64_t Row[LANES];

/* spelling, class (Bits, Unsigned, Signed or Float), bits of a value, values packed together */
#define PTX_TYPES(X)    \
    X(pred, B, 1, 1)    \
    X(b8, B, 8, 1)      \
    X(b16, B, 16, 1)    \
    X(b32, B, 32, 1)    \
    X(b64, B, 64, 1)    \
    X(u8, U, 8, 1)      \
    X(u16, U, 16, 1)    \
    X(u32, U, 32, 1)    \
    X(u64, U, 64, 1)    \
    X(u16x2, U, 16, 2)  \
    X(s8, S, 8, 1)      \
    X(s16, S, 16, 1)    \
    X(s32, S, 32, 1)    \
    X(s64, S, 64, 1)    \
    X(s16x2, S, 16, 2)  \
    X(f16, F, 16, 1)    \
    X(bf16, F, 16, 1)   \
    X(f32, F, 32, 1)    \
    X(f64, F, 64, 1)    \
    X(f16x2, F, 16, 2)  \
    X(bf16x2, F, 16, 2) \
    X(f32x2, F, 32, 2)  \
    X(tf32, F, 32, 1)   \
    X(e4m3, F, 8, 1)    \
    X(e5m2, F, 8, 1)    \
    X(e4m3x2, F, 8, 2)  \
    X(e5m2x2, F, 8, 2)

#define AS_ENUM(name, ...) TYPE_##name,
typedef enum Type { PTX_TYPES(AS_ENUM) TYPE_COUNT } Type;
#undef AS_ENUM

typedef enum TypeClass { CLASS_B, CLASS_U, CLASS_S, CLASS_F } TypeClass;

typedef struct TypeInfo {
    const char *name;
    TypeClass class;
    int bits, count;
} TypeInfo;

extern const TypeInfo type_info[TYPE_COUNT];

bool type_from_name(const char *name, Type *ret_type);

static inline int type_bytes(Type type) {
    return type_info[type].bits * type_info[type].count / 8;
}

/* Extends an integer to 64 bits: ((x & mask) ^ sign) - sign. */
typedef struct Width {
    uint64_t mask, sign;
} Width;

static inline Width type_width(Type type) {
    uint64_t mask = UINT64_MAX >> (64 - type_info[type].bits * type_info[type].count);
    return (Width){mask, type_info[type].class == CLASS_S ? mask / 2 + 1 : 0};
}

static inline uint64_t extend(uint64_t value, Width width) {
    return ((value & width.mask) ^ width.sign) - width.sign;
}

/* `hint` stands for every cache hint, `rank` for 1d to 5d, and `m64` for every shape of wgmma. The
 * comparisons, `eq` to `nan`, stay together. */
// clang-format off
#define PTX_MODIFIERS(X)                                                                           \
    X(rn) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(noftz) X(sat) X(satfinite)        \
    X(relu) X(NaN) X(approx) X(full) X(wide) X(cc) X(l) X(r) X(wrap) X(clamp) X(shiftamt)          \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(lo) X(ls) X(hi) X(hs)                                    \
    X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) X(nan) X(infinite)                            \
    X(param) X(global) X(const) X(shared) X(local) X(to) X(v2) X(v4) X(v8) X(nc) X(ca) X(cg)       \
    X(hint) X(volatile) X(relaxed) X(acquire) X(release) X(acq_rel) X(sc)                          \
    X(cta) X(gpu) X(sys) X(gl) X(add) X(min) X(max) X(and) X(or) X(xor) X(exch) X(cas)             \
    X(async) X(commit_group) X(wait_group) X(wait_all)                                             \
    X(uni) X(sync) X(aligned) X(warp) X(up) X(down) X(bfly) X(idx)                                 \
    X(x1) X(x2) X(x4) X(trans) X(row) X(col) X(load) X(store) X(mma) X(a) X(b) X(c) X(d)           \
    X(m8n8) X(m8n8k16) X(m16n8k8) X(m16n8k16) X(m16n8k32) X(m16n16k16) X(m64) X(m16n8k4)       \
    X(rna) X(cluster) X(parity) X(expect_tx) X(complete_tx) X(bulk_group) X(rank) X(tile) X(read)  \
    X(tensormap) X(inc) X(dec) X(all) X(any) X(ballot) X(popc) X(finite)                           \
    X(m32n8k16) X(m8n32k16) X(m16n16k8)
// clang-format on

#define AS_ENUM(name) MODIFIER_##name,
typedef enum Modifier { PTX_MODIFIERS(AS_ENUM) MODIFIER_COUNT } Modifier;
#undef AS_ENUM

typedef unsigned __int128 Modifiers;
_Static_assert(MODIFIER_COUNT <= 128, "a set of modifiers has 128 bits");

/* Sets are unions of these: M(rn) | M(ftz), and T(f32) | T(f64). */
#define M(name) ((Modifiers)1 << MODIFIER_##name)
#define T(name) (1u << TYPE_##name)

#define FLOAT_ROUNDINGS (M(rn) | M(rz) | M(rm) | M(rp))
#define COMPARISONS (2 * M(nan) - M(eq))
#define SCOPES (M(cta) | M(cluster) | M(gpu) | M(sys))
#define BITS (T(b16) | T(b32) | T(b64))
#define SIGNED (T(s16) | T(s32) | T(s64))
#define INTEGERS (SIGNED | T(u16) | T(u32) | T(u64))
#define FLOATS (T(f32) | T(f64))

typedef struct Opcode Opcode;
typedef struct Instruction Instruction;
typedef struct Warp Warp;

/* Computes one result from up to four sources, in every lane, active or not. */
typedef void Lanewise(const Opcode *op, uint64_t *out, const uint64_t *const in[4]);
/* The same for floats, which are unpacked before it and rounded after it. */
typedef void Realwise(const Opcode *op, double *out, const double *x, const double *y,
                      const double *z);
/* Any other instruction, for the lanes in the mask. */
typedef void Execute(Warp *warp, const Instruction *instruction, uint32_t mask);

typedef enum Control {
    CONTROL_NONE,
    CONTROL_BRANCH,
    CONTROL_EXIT,
    CONTROL_WHOLE_WARP, /* waits for every lane that has not exited */
    CONTROL_MEMBERS,    /* waits for the lanes that its last operand names */
} Control;

typedef struct Form {
    const char *root; /* the first word, or the first few */
    Modifiers required, optional;
    uint32_t types; /* what each of its types may be; 0 if it has none */
    /* A letter for each operand: d is a destination, s a source, m an address and l a label.
     * D and S are lists of as many registers as Opcode.lengths says. X is a list that is both
     * read and written, and t a tensor map with coordinates. Those after ? may be missing. */
    const char *operands;
    Lanewise *lanewise; /* at most one of these three */
    Realwise *realwise;
    Execute *execute;
    int sm, version; /* the least target and PTX version, as 80 and 70 for sm_80 and 7.0 */
    Control control;
    /* Completes the opcode, or gives false if it is not this form after all. Without it, there must
     * be one type or none. */
    bool (*prepare)(Opcode *op);
    bool asynchronous; /* it needs what async.h keeps */
    bool sm_specific;  /* it needs exactly the target `sm`, with the suffix a */
} Form;

struct Opcode {
    const char *text;
    const Form *form;
    Lanewise *lanewise;
    Modifiers modifiers;
    Type types[MAX_TYPES];
    int n_types;
    bool by_column[2]; /* for the first and second of .row and .col */
    Width width;       /* of types[0] */
    int sm, version;
    int lengths[MAX_OPERANDS]; /* 0 allows any */
    int n, k;                  /* of a wgmma */
    int rank;                  /* of a tensor */
    unsigned outcomes;         /* for which a comparison is true */
    int narrow_sources;        /* how many, from the first, have types[1] */
    bool meets_anywhere;       /* the lanes that it waits for may be at another like it */
};

static inline bool has(const Opcode *op, Modifiers any) {
    return op->modifiers & any;
}

static inline bool opcode_is_load(const Opcode *op) {
    return streq(op->form->root, "ld") || has(op, M(async) | M(load) | M(complete_tx));
}

static inline bool opcode_is_product(const Opcode *op) {
    return streq(op->form->root, "mma") || has(op, M(mma) | M(m64));
}

enum { OUTCOME_LESS = 1, OUTCOME_EQUAL = 2, OUTCOME_GREATER = 4, OUTCOME_UNORDERED = 8 };

/* A Form.prepare for comparisons. */
bool prepare_comparison(Opcode *op);

/* What an atomic instruction or a reduction makes of two values; `c` is for a swap. */
uint64_t combine_values(const Opcode *op, uint64_t old, uint64_t b, uint64_t c, bool global);

/* Each ends with a zeroed Form. */
extern const Form integer_forms[], float_forms[], convert_forms[], transfer_forms[],
    control_forms[], collective_forms[], matrix_forms[], mbarrier_forms[], tensor_forms[],
    warpgroup_forms[], wgmma_forms[];
Lanewise run_realwise;

/* False if the emulator lacks the instruction. `text` must outlive the opcode. */
bool opcode_decode(const char *text, Opcode *ret_op);
