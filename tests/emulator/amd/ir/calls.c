/* Finds a call's intrinsic, and has those that say where a thread is or that synchronise it. */
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"

Rows decode_plainly(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    VEC(Row) in = {0};
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        Rows rows = operand_rows(d, call, i);
        for (int j = 0; j < rows.count; j++)
            vec_push(&d->arena, &in, rows.at[j]);
    }
    Rows out = rows_fresh(d, count_rows(d, LLVMTypeOf(call)));
    emit(d, intrinsic->name, (Op){intrinsic->execute, .number = intrinsic->number}, out,
         (Rows){in.items, in.count});
    return out;
}

static Rows ignore(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    (void)call, (void)intrinsic;
    return rows_new(d, 0);
}

static void thread_id(Wave *wave, const Op *op, LaneSet lanes) {
    const uint32_t *sides = wave->launch->grid.threads;
    uint32_t below = op->number == 0 ? 1 : op->number == 1 ? sides[0] : sides[0] * sides[1];
    set_each (lane, lanes)
        wave_row(wave, op->out[0])[lane] =
            (wave->index * wave->lanes + lane) / below % sides[op->number];
}

static void block_id(Wave *wave, const Op *op, LaneSet lanes) {
    set_each (lane, lanes)
        wave_row(wave, op->out[0])[lane] = wave->block->id[op->number];
}

static void wave_id(Wave *wave, const Op *op, LaneSet lanes) {
    set_each (lane, lanes)
        wave_row(wave, op->out[0])[lane] = wave->index;
}

static Rows wave_size(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    (void)call, (void)intrinsic;
    return rows_single(d, row_constant(d, d->program->lanes));
}

/* The hidden arguments follow the kernel's own. */
static Rows argument_address(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    (void)call;
    uint64_t offset = intrinsic->number ? roundup(d->program->argument_bytes, 8) : 0;
    return rows_single(d, row_constant(d, aperture_base(APERTURE_ARGUMENTS) + offset));
}

/* It lies past the arguments, with room between them for the hidden ones. */
static Rows packet_address(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    (void)call, (void)intrinsic;
    d->program->packet_at = roundup(d->program->argument_bytes, 64) + 256;
    return rows_single(d,
                       row_constant(d, aperture_base(APERTURE_ARGUMENTS) + d->program->packet_at));
}

/* The hardware's barrier counts waves, whichever instruction they come by. It does not wait for
 * their stores: the release fence before it does. */
static void sync_block(Wave *wave, const Op *op, LaneSet lanes) {
    if (lanes != wave->live)
        wave_fail(wave, op, FAULT_DIVERGENCE, __builtin_ctzll(lanes),
                  "comes to a divergent barrier, without lane %d of its wave",
                  __builtin_ctzll(wave->live & ~lanes));
    else if (wave->unfenced_line)
        wave_fail(wave, op, FAULT_RACE, __builtin_ctzll(lanes),
                  "races past a barrier, with no fence since the store of line %d",
                  wave->unfenced_line);
    wave->global->lacks_fence |= wave->has_unfenced_global;
    wave->barriers++;
    block_arrive(wave->block, wave->index, 0, 0, wave_line(wave, op), false);
    wave->yields = true;
}

/* A wave's lanes run in step, but without this the compiler may reorder their accesses. */
static void sync_wave(Wave *wave, const Op *op, LaneSet lanes) {
    (void)op;
    Races *const both[] = {wave->block->races, wave->global->twin.races};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (lanes == wave->live)
            races_sync_warps(both[i], 1u << wave->index);
        else
            races_sync_lanes(both[i], wave->index, lanes);
    }
}

static void sleep_briefly(Wave *wave, const Op *op, LaneSet lanes) {
    (void)op, (void)lanes;
    wave_poll(wave);
}

static void trap(Wave *wave, const Op *op, LaneSet lanes) {
    wave_fail(wave, op, FAULT_ILLEGAL, __builtin_ctzll(lanes), "traps");
}

static const char *callee_name(LLVMValueRef call) {
    return LLVMGetValueName2(LLVMGetCalledValue(call), &(size_t){0});
}

/* From "llvm.vector.reduce.smax.v4i32", "smax". */
static const char *word_after(Decoder *d, LLVMValueRef call, const char *prefix) {
    const char *word = callee_name(call) + strlen("llvm.") + strlen(prefix) + 1;
    return arena_strndup(&d->arena, word, strcspn(word, "."));
}

/* The sum and the product of floats start from their first operand. */
static Rows reduce(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    const char *name = word_after(d, call, intrinsic->name);
    name = streq(name, "fmax")                               ? "maxnum"
           : streq(name, "fmin")                             ? "minnum"
           : starts_with(name, "fm") && !streq(name, "fmul") ? name + 1
                                                             : name;
    int last = (int)LLVMGetNumArgOperands(call) - 1;
    Rows vector = operand_rows(d, call, last);
    Row result = *operand_rows(d, call, 0).at;
    Kind kind = kind_of(d, LLVMTypeOf(call));
    for (int i = last == 0; i < vector.count; i++)
        result = emit_lanewise(d, name, (Op){.kind = kind, kind}, (Row[]){result, vector.at[i]});
    return rows_single(d, result);
}

/* As "umul.with.overflow", which gives the product and whether it overflowed. */
static Rows with_overflow(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    const char *name = arena_strndup(&d->arena, intrinsic->name, strlen("umul"));
    const char *test = arena_format(&d->arena, "%s.overflows", name);
    Rows a = operand_rows(d, call, 0), b = operand_rows(d, call, 1), out = rows_new(d, 2 * a.count);
    Kind kind = operand_kind(d, call, 0);
    for (int i = 0; i < a.count; i++) {
        Row in[] = {a.at[i], b.at[i]};
        out.at[i] = emit_lanewise(d, name + 1, (Op){.kind = kind, kind}, in);
        out.at[a.count + i] = emit_lanewise(d, test, (Op){.kind = INTEGER(1), kind}, in);
    }
    return out;
}

static const Intrinsic other_intrinsics[] = {
    {"amdgcn.workitem.id.x", decode_plainly, thread_id, 0},
    {"amdgcn.workitem.id.y", decode_plainly, thread_id, 1},
    {"amdgcn.workitem.id.z", decode_plainly, thread_id, 2},
    {"amdgcn.workgroup.id.x", decode_plainly, block_id, 0},
    {"amdgcn.workgroup.id.y", decode_plainly, block_id, 1},
    {"amdgcn.workgroup.id.z", decode_plainly, block_id, 2},
    {"amdgcn.wave.id", decode_plainly, wave_id},
    {"amdgcn.wavefrontsize", wave_size},
    {"amdgcn.kernarg.segment.ptr", argument_address},
    {"amdgcn.implicitarg.ptr", argument_address, NULL, true},
    {"amdgcn.dispatch.ptr", packet_address},
    {"amdgcn.s.barrier", decode_plainly, sync_block},
    /* Waves that meet at the signal have also met by the wait. */
    {"amdgcn.s.barrier.signal", decode_plainly, sync_block},
    {"amdgcn.s.barrier.wait", ignore},
    {"amdgcn.wave.barrier", decode_plainly, sync_wave},
    {"amdgcn.s.sleep", decode_plainly, sleep_briefly},
    {"trap", decode_plainly, trap},
    {"vector.reduce", reduce},
    {"uadd.with.overflow", with_overflow},
    {"sadd.with.overflow", with_overflow},
    {"usub.with.overflow", with_overflow},
    {"ssub.with.overflow", with_overflow},
    {"umul.with.overflow", with_overflow},
    {"smul.with.overflow", with_overflow},
    {"assume", ignore},
    {"lifetime", ignore},
    {"fake.use", ignore},
    {"experimental.noalias.scope.decl", ignore},
    {"amdgcn.sched", ignore},
    {"amdgcn.iglp.opt", ignore},
    {"amdgcn.s.setprio", ignore},
    {0},
};

static const Intrinsic *find_intrinsic(const char *name) {
    const Intrinsic *const tables[] = {other_intrinsics, lane_intrinsics, matrix_intrinsics,
                                       memory_intrinsics};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Intrinsic *intrinsic = tables[i]; intrinsic->name; intrinsic++)
            if (*intrinsic->name == *name && streq(intrinsic->name, name))
                return intrinsic;
    return NULL;
}

/* The name loses its last word until it is known. */
Rows decode_call(Decoder *d, LLVMValueRef call) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    if (LLVMIsAFunction(callee) && !LLVMIsDeclaration(callee))
        return decode_inline(d, call);
    const char *whole = callee_name(call);
    char *name =
        arena_strdup(&d->arena, starts_with(whole, "llvm.") ? whole + strlen("llvm.") : "");
    for (char *end = name + strlen(name); end; end = strrchr(name, '.')) {
        *end = '\0';
        if (operation_find(name))
            return decode_elementwise(d, call, name, 0);
        const Intrinsic *intrinsic = find_intrinsic(name);
        if (intrinsic)
            return intrinsic->decode(d, call, intrinsic);
    }
    decoder_refuse(d, "what it calls is not emulated");
    return rows_new(d, 0);
}
