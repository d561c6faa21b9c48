/* Types, constants, globals and the rows of every value; and appending ops. */
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/machine/memory.h"

static MapSlot *find_slot(const Map *map, uint64_t key) {
    for (uint32_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;; at++) {
        MapSlot *slot = &map->slots[at & (map->n_slots - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

void **map_slot(Map *map, Arena *arena, uint64_t key) {
    if (2 * map->count >= map->n_slots) {
        Map old = *map;
        map->n_slots = MAX(256, 4 * old.n_slots);
        map->slots = arena_array(arena, MapSlot, map->n_slots);
        for (uint32_t i = 0; i < old.n_slots; i++)
            if (old.slots[i].value)
                *find_slot(map, old.slots[i].key) = old.slots[i];
    }
    MapSlot *slot = find_slot(map, key);
    map->count += !slot->value;
    slot->key = key;
    return &slot->value;
}

Kind kind_of(Decoder *d, LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMVectorTypeKind:
        return kind_of(d, LLVMGetElementType(type));
    case LLVMIntegerTypeKind:
    case LLVMPointerTypeKind:
        return INTEGER(LLVMSizeOfTypeInBits(d->layout, type));
    case LLVMHalfTypeKind:
        return (Kind){16, FORMAT_F16};
    case LLVMBFloatTypeKind:
        return (Kind){16, FORMAT_BF16};
    case LLVMFloatTypeKind:
        return (Kind){32, FORMAT_F32};
    case LLVMDoubleTypeKind:
        return (Kind){64, FORMAT_F64};
    default:
        decoder_refuse(d, "its type is not emulated");
        return INTEGER(64);
    }
}

int count_rows(Decoder *d, LLVMTypeRef type) {
    int count = 0;
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind:
        return 0;
    case LLVMVectorTypeKind:
        if (kind_of(d, type).bits > 64)
            decoder_refuse(d, "vectors of wide integers are not emulated");
        return LLVMGetVectorSize(type);
    case LLVMStructTypeKind:
        for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
            count += count_rows(d, LLVMStructGetTypeAtIndex(type, i));
        return count;
    default:
        return howmany(kind_of(d, type).bits, 64);
    }
}

Rows rows_new(Decoder *d, int count) {
    return (Rows){arena_array(&d->arena, Row, count + 1), count};
}

Rows rows_fresh(Decoder *d, int count) {
    Rows rows = rows_new(d, count);
    for (int i = 0; i < count; i++)
        rows.at[i] = d->program->n_rows++;
    return rows;
}

Rows rows_single(Decoder *d, Row row) {
    return (Rows){arena_copy(&d->arena, &row, sizeof row), 1};
}

Row row_constant(Decoder *d, uint64_t value) {
    Program *program = d->program;
    void **slot = map_slot(&d->constants, &d->arena, value);
    if (!*slot) {
        *slot = rows_single(d, ~(program->constants.count / program->lanes)).at;
        for (int lane = 0; lane < program->lanes; lane++)
            vec_push(&program->arena, &program->constants, value);
    }
    return *(Row *)*slot;
}

/* The C API reads no more than 64 bits of an integer, but the builder folds shifts of it. */
static uint64_t limb_of(Decoder *d, LLVMValueRef integer, int index) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(d->context);
    LLVMValueRef shift = LLVMConstInt(LLVMTypeOf(integer), 64 * index, false);
    LLVMValueRef limb = LLVMBuildLShr(builder, integer, shift, "");
    LLVMDisposeBuilder(builder);
    return LLVMConstIntGetZExtValue(LLVMConstTrunc(limb, LLVMInt64TypeInContext(d->context)));
}

static uint64_t scalar_bits(Decoder *d, LLVMValueRef constant, int limb) {
    Kind kind = kind_of(d, LLVMTypeOf(constant));
    if (LLVMIsUndef(constant))
        return POISON & low_bits(kind.bits - 64 * limb);
    if (LLVMIsNull(constant))
        return 0;
    if (LLVMIsAConstantFP(constant))
        constant = LLVMConstBitCast(constant, LLVMIntTypeInContext(d->context, kind.bits));
    if (LLVMIsAConstantInt(constant))
        return kind.bits > 64 ? limb_of(d, constant, limb) : LLVMConstIntGetZExtValue(constant);
    decoder_refuse(d, "an operand is not emulated");
    return 0;
}

static Rows constant_rows(Decoder *d, LLVMValueRef value) {
    if (LLVMIsAConstantExpr(value))
        return decode_expression(d, value, LLVMGetConstOpcode(value));
    LLVMTypeKind type = LLVMGetTypeKind(LLVMTypeOf(value));
    bool has_parts = type == LLVMVectorTypeKind || type == LLVMStructTypeKind;
    Rows rows = rows_new(d, count_rows(d, LLVMTypeOf(value)));
    for (int at = 0, index = 0; at < rows.count; index++) {
        if (!has_parts) {
            rows.at[at++] = row_constant(d, scalar_bits(d, value, index));
            continue;
        }
        Rows part = rows_of(d, LLVMGetAggregateElement(value, index));
        memcpy(rows.at + at, part.at, part.count * sizeof(Row));
        at += part.count;
    }
    return rows;
}

static void **slot_of(Decoder *d, LLVMValueRef value) {
    return map_slot(LLVMIsAConstant(value) ? &d->globals : &d->locals, &d->arena, (uintptr_t)value);
}

void rows_define(Decoder *d, LLVMValueRef value, Rows rows) {
    *slot_of(d, value) = arena_copy(&d->arena, &rows, sizeof rows);
}

/* Only a phi is used before it is decoded. */
Rows rows_of(Decoder *d, LLVMValueRef value) {
    const Rows *known = *slot_of(d, value);
    if (known)
        return *known;
    Rows rows = LLVMIsAConstant(value) ? constant_rows(d, value)
                                       : rows_fresh(d, count_rows(d, LLVMTypeOf(value)));
    rows_define(d, value, rows);
    return rows;
}

Rows operand_rows(Decoder *d, LLVMValueRef user, int index) {
    return rows_of(d, LLVMGetOperand(user, index));
}

Kind operand_kind(Decoder *d, LLVMValueRef user, int index) {
    return kind_of(d, LLVMTypeOf(LLVMGetOperand(user, index)));
}

int64_t operand_number(Decoder *d, LLVMValueRef user, int index) {
    LLVMValueRef operand = LLVMGetOperand(user, index);
    if (LLVMIsAConstantInt(operand))
        return LLVMConstIntGetSExtValue(operand);
    decoder_refuse(d, "an operand must be constant");
    return 0;
}

static void write_constant(Decoder *d, LLVMValueRef value, uint8_t *to) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind != LLVMArrayTypeKind && kind != LLVMVectorTypeKind && kind != LLVMStructTypeKind) {
        uint64_t bits = scalar_bits(d, value, 0);
        memcpy(to, &bits, MIN(sizeof bits, LLVMStoreSizeOfType(d->layout, type)));
        return;
    }
    uint64_t bytes = LLVMStoreSizeOfType(d->layout, type), offset = 0;
    LLVMValueRef part;
    for (int i = 0; offset < bytes && (part = LLVMGetAggregateElement(value, i)); i++) {
        offset = kind == LLVMStructTypeKind ? LLVMOffsetOfElement(d->layout, type, i) : offset;
        write_constant(d, part, to + offset);
        offset += LLVMABISizeOfType(d->layout, LLVMTypeOf(part));
    }
}

static uint64_t place_global(Decoder *d, LLVMValueRef global, uint64_t bytes) {
    Program *program = d->program;
    unsigned alignment = LLVMPreferredAlignmentOfGlobal(d->layout, global);
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) == SPACE_LDS) {
        uint32_t at = roundup(program->static_lds_bytes, alignment);
        program->static_lds_bytes = at + bytes;
        return at;
    }
    uint64_t at = roundup(program->tables.count, alignment);
    while ((uint64_t)program->tables.count < at + bytes)
        vec_push(&program->arena, &program->tables, 0);
    write_constant(d, LLVMGetInitializer(global), program->tables.items + at);
    return aperture_base(APERTURE_TABLES) + at;
}

/* Dynamic LDS has no size, and comes last. Any other global is refused where it is used. */
void place_globals(Decoder *d, LLVMModuleRef module) {
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        for (LLVMValueRef global = LLVMGetFirstGlobal(module); global;
             global = LLVMGetNextGlobal(global)) {
            uint64_t bytes = LLVMABISizeOfType(d->layout, LLVMGlobalGetValueType(global));
            bool is_lds = LLVMGetPointerAddressSpace(LLVMTypeOf(global)) == SPACE_LDS;
            bool is_table = LLVMIsGlobalConstant(global) && LLVMGetInitializer(global) && bytes;
            if ((is_lds || is_table) && (bytes == 0) == dynamic)
                rows_define(d, global,
                            rows_single(d, row_constant(d, place_global(d, global, bytes))));
        }
    }
}

Step *emit(Decoder *d, const char *text, Op op, Rows out, Rows in) {
    Program *program = d->program;
    op.n_out = out.count;
    op.n_in = in.count;
    op.out = arena_array(&program->arena, Row, out.count + in.count + 1);
    op.in = op.out + out.count;
    for (int i = 0; i < out.count + in.count; i++)
        op.out[i] = i < out.count ? out.at[i] : in.at[i - out.count];
    vec_push(&program->arena, &program->ops, op);
    vec_push(&program->arena, &program->steps, {text, d->line, .weight = 1});
    return &program->steps.items[program->steps.count - 1];
}

Row emit_lanewise(Decoder *d, const char *name, Op op, const Row *in) {
    const Operation *operation = operation_find(name);
    if (op.kind.bits > 64 || op.from.bits > 64)
        decoder_refuse(d, "it is not emulated on wide integers");
    if (d->failed)
        return row_constant(d, 0);
    operation_apply(operation, &op);
    Row rows[3], result = d->program->n_rows;
    uint64_t values[3], folded;
    bool is_constant = true;
    for (int i = 0; i < 3; i++) {
        rows[i] = in[MIN(i, operation->n_in - 1)];
        is_constant &= rows[i] < 0;
        values[i] = rows[i] < 0 ? d->program->constants.items[~rows[i] * d->program->lanes] : 0;
    }
    if (is_constant) {
        op.lanewise(&op, 1, &folded, (const uint64_t *[]){values, values + 1, values + 2});
        return row_constant(d, folded);
    }
    d->program->n_rows++;
    emit(d, operation->name, op, (Rows){&result, 1}, (Rows){rows, 3});
    return result;
}
