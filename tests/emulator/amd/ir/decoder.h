/* decoder.h: what the parts of program_decode() share.
 * After a refusal they go on harmlessly to the end of the instruction, and decoding stops there. */
#pragma once
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

#include "tests/emulator/amd/ir/program.h"

typedef struct Rows {
    Row *at;
    int count;
} Rows;

typedef struct MapSlot {
    uint64_t key;
    void *value;
} MapSlot;

typedef struct Map {
    MapSlot *slots;
    uint32_t n_slots, count;
} Map;

/* A stretch of ops that is a loop. */
typedef struct Stretch {
    int first, last;
} Stretch;

typedef struct Decoder {
    Arena arena; /* what the program does not keep */
    Program *program;
    Diag *diag;
    bool failed;
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    LLVMValueRef instruction;
    int line;
    Map locals, globals; /* Rows by LLVM's value: of the function at hand, and of any constant */
    Map constants;       /* a Row by its number */
    int depth;           /* of calls */
    VEC(Stretch) loops;
} Decoder;

void decoder_refuse(Decoder *d, const char *why);

/* values.c */

/* The place of a key's value, which is NULL at first. It lasts until the next call. */
void **map_slot(Map *map, Arena *arena, uint64_t key);
/* Of the type, or of a vector's elements. */
Kind kind_of(Decoder *d, LLVMTypeRef type);
int count_rows(Decoder *d, LLVMTypeRef type);
Rows rows_new(Decoder *d, int count);
/* With rows that nothing has yet written. */
Rows rows_fresh(Decoder *d, int count);
Rows rows_single(Decoder *d, Row row);
Row row_constant(Decoder *d, uint64_t value);
Rows rows_of(Decoder *d, LLVMValueRef value);
void rows_define(Decoder *d, LLVMValueRef value, Rows rows);
Rows operand_rows(Decoder *d, LLVMValueRef user, int index);
Kind operand_kind(Decoder *d, LLVMValueRef user, int index);
/* An operand that must be a constant, extended by its sign. */
int64_t operand_number(Decoder *d, LLVMValueRef user, int index);
/* Gives the module's globals their addresses. */
void place_globals(Decoder *d, LLVMModuleRef module);

/* Appends an op with copies of these rows, and gives its Step, which lasts until the next. */
Step *emit(Decoder *d, const char *text, Op op, Rows out, Rows in);
/* One of the operations of lanewise.h. It is folded if its inputs are all constant. */
Row emit_lanewise(Decoder *d, const char *name, Op op, const Row *in);
#define INTEGER(width) ((Kind){width})
#define compute(d, name, width, ...) \
    emit_lanewise(d, name, (Op){.kind = INTEGER(width), INTEGER(width)}, (Row[]){__VA_ARGS__})

/* Each of these gives an instruction's result. The first takes constant expressions too. */
Rows decode_expression(Decoder *d, LLVMValueRef value, LLVMOpcode opcode);
/* Applies an operation to each element of the first operands. A scalar stands for every element. */
Rows decode_elementwise(Decoder *d, LLVMValueRef value, const char *name, int64_t number);
/* An operation of two operands on integers of more than 64 bits. */
Rows decode_wide(Decoder *d, LLVMValueRef value, LLVMOpcode opcode, int64_t outcomes);
Rows decode_access(Decoder *d, LLVMValueRef instruction);
Rows decode_call(Decoder *d, LLVMValueRef call);

/* An intrinsic, by its name less "llvm." and the types that it is overloaded on. */
typedef struct Intrinsic {
    const char *name;
    Rows (*decode)(Decoder *d, LLVMValueRef call, const struct Intrinsic *intrinsic);
    Execute *execute;
    int64_t number;
} Intrinsic;

/* Each ends with an empty row. */
extern const Intrinsic lane_intrinsics[], matrix_intrinsics[], memory_intrinsics[];
/* One op, with the intrinsic's `execute` and `number` and the rows of all the call's operands. */
Rows decode_plainly(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic);

/* blocks.c: decodes the kernel's body, and puts a copy of a function's in place of a call. */
void decode_kernel(Decoder *d, LLVMValueRef kernel);
Rows decode_inline(Decoder *d, LLVMValueRef call);
/* rows.c: lets values that are never alive together share a row. */
void share_rows(Decoder *d);
