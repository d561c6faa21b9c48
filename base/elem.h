/* elem.h: the types of scalars and of tensor elements, and single values of them.
 * In memory a bool is one byte: any byte but 0 reads as true, and true is written as 1. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 6 };

typedef enum ElemKind { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT } ElemKind;

/* id, spelling, kind, bytes, and for a float its bits of precision and of exponent.
 * tf32 is an f32 whose last 13 bits are written as 0 and ignored when read. The 8-bit floats are
 * those of the OCP standard: f8e4m3 reaches 448 and has no infinity, so it overflows to NaN. */
#define ELEM_TYPES(X)                        \
    X(BOOL, "bool", KIND_BOOL, 1, 0, 0)      \
    X(I8, "i8", KIND_SIGNED, 1, 0, 0)        \
    X(I16, "i16", KIND_SIGNED, 2, 0, 0)      \
    X(I32, "i32", KIND_SIGNED, 4, 0, 0)      \
    X(I64, "i64", KIND_SIGNED, 8, 0, 0)      \
    X(U8, "u8", KIND_UNSIGNED, 1, 0, 0)      \
    X(U16, "u16", KIND_UNSIGNED, 2, 0, 0)    \
    X(U32, "u32", KIND_UNSIGNED, 4, 0, 0)    \
    X(U64, "u64", KIND_UNSIGNED, 8, 0, 0)    \
    X(F16, "f16", KIND_FLOAT, 2, 11, 5)      \
    X(BF16, "bf16", KIND_FLOAT, 2, 8, 8)     \
    X(F32, "f32", KIND_FLOAT, 4, 24, 8)      \
    X(F64, "f64", KIND_FLOAT, 8, 53, 11)     \
    X(TF32, "tf32", KIND_FLOAT, 4, 11, 8)    \
    X(F8E4M3, "f8e4m3", KIND_FLOAT, 1, 4, 4) \
    X(F8E5M2, "f8e5m2", KIND_FLOAT, 1, 3, 5)

#define AS_ENUM(id, ...) ELEM_##id,
typedef enum ElemType { ELEM_TYPES(AS_ENUM) ELEM_COUNT } ElemType;
#undef AS_ENUM

typedef struct ElemInfo {
    const char *name;
    ElemKind kind;
    int bytes, precision_bits, exponent_bits;
} ElemInfo;

extern const ElemInfo elem_info[ELEM_COUNT];

static inline const char *elem_name(ElemType type) {
    return elem_info[type].name;
}

static inline int elem_bytes(ElemType type) {
    return elem_info[type].bytes;
}

static inline bool elem_is_float(ElemType type) {
    return elem_info[type].kind == KIND_FLOAT;
}

static inline bool elem_is_signed(ElemType type) {
    return elem_info[type].kind == KIND_SIGNED;
}

/* Signed or unsigned; bool is neither. */
static inline bool elem_is_integer(ElemType type) {
    return elem_is_signed(type) || elem_info[type].kind == KIND_UNSIGNED;
}

/* A float that processors do not compute in: its arithmetic is that of f32, rounded again. */
static inline bool elem_is_narrow_float(ElemType type) {
    return elem_is_float(type) && type != ELEM_F32 && type != ELEM_F64;
}

/* The exponent of a float type's least normal number. */
static inline int elem_least_exponent(ElemType type) {
    return 2 - (1 << (elem_info[type].exponent_bits - 1));
}

/* The greatest finite value of a float type. */
double elem_greatest(ElemType type);

bool elem_from_name(const char *name, ElemType *ret_type);

/* A value whose type is known from context. A float is in `f`, already rounded to its type.
 * An integer or a bool is in `i` or `u`, extended to 64 bits by its own signedness. */
typedef union Scalar {
    int64_t i;
    uint64_t u;
    double f;
} Scalar;

/* The language's T(x): to nearest-even into a float; toward zero and saturating, with NaN as 0,
 * from a float to an integer; wrapping between integers; `x != 0` into a bool. */
Scalar scalar_convert(Scalar value, ElemType from, ElemType to);

/* id, the language's word */
#define ROUNDINGS(X)                                       \
    X(RINT, "rint") /* to nearest, ties to even */         \
    X(FLOOR, "floor")                                      \
    X(CEIL, "ceil")                                        \
    X(TRUNC, "trunc")                                      \
    X(AWAY, "round") /* to nearest, ties away from zero */ \
    X(ODD, "odd")    /* if inexact, to the neighbour whose last bit is set */

#define AS_ENUM(id, word) ROUNDING_##id,
typedef enum Rounding { ROUNDINGS(AS_ENUM) ROUNDING_COUNT } Rounding;
#undef AS_ENUM

extern const char *const rounding_names[ROUNDING_COUNT];

/* Into a float type, with one rounding. A finite value overflows as IEEE 754 has it for that
 * direction. With `saturate`, all that is too large, infinity too, becomes the greatest value. */
Scalar scalar_round(Scalar value, ElemType from, ElemType to, Rounding rounding, bool saturate);

/* The least and the greatest value of an integer type or of bool. */
Scalar scalar_lowest(ElemType type);
Scalar scalar_highest(ElemType type);
/* Element `index` of an array, which need not be aligned. */
Scalar scalar_load(const void *array, int64_t index, ElemType type);
void scalar_store(void *array, int64_t index, ElemType type, Scalar value);

/* The 16-bit floats as bit patterns. Narrowing rounds once, to nearest-even. */
float f16_to_float(uint16_t bits);
float bf16_to_float(uint16_t bits);
uint16_t f16_from_double(double value);
uint16_t bf16_from_double(double value);
