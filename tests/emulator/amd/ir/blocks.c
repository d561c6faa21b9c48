/* Lays a function's blocks out so that lanes which part come together again.
 * A block follows all that lead to it, and a loop's blocks lie together and end in one jump back.
 * So if the earliest lanes always run first, they wait for one another where the hardware's do. */
#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"

enum { MAX_CALL_DEPTH = 16 };

typedef struct Node {
    LLVMBasicBlockRef block;
    int first_line;
    enum { UNSEEN, OPEN, CLOSED, PLACED } state;
    VEC(struct Node *) predecessors, latches;
    struct Node *loop; /* the header of the innermost loop around it, not counting its own */
    int start, end;    /* its first op, and its loop's jump back */
} Node;

/* A branch whose target is not yet placed. */
typedef struct Patch {
    int step;
    const int *target;
} Patch;

typedef struct Body {
    Decoder *d;
    Map nodes;
    VEC(Node *) finished; /* in the order that a depth-first search leaves them */
    VEC(Patch) patches;
    Rows result; /* of a call */
    int end;     /* the op after its last */
} Body;

static Node *node_of(Body *body, LLVMBasicBlockRef block) {
    return *map_slot(&body->nodes, &body->d->arena, (uintptr_t)block);
}

static void make_nodes(Body *body, LLVMValueRef function) {
    Arena *arena = &body->d->arena;
    int line = 1;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        *map_slot(&body->nodes, arena, (uintptr_t)block) =
            arena_copy(arena, &(Node){block, line}, sizeof(Node));
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
            line++;
    }
}

static void search(Body *body, Node *node) {
    Arena *arena = &body->d->arena;
    LLVMValueRef last = LLVMGetBasicBlockTerminator(node->block);
    node->state = OPEN;
    for (int i = (int)LLVMGetNumSuccessors(last) - 1; i >= 0; i--) {
        Node *next = node_of(body, LLVMGetSuccessor(last, i));
        if (next->state == OPEN)
            vec_push(arena, &next->latches, node);
        else
            vec_push(arena, &next->predecessors, node);
        if (next->state == UNSEEN)
            search(body, next);
    }
    node->state = CLOSED;
    vec_push(arena, &body->finished, node);
}

/* Adds what reaches the node without passing the header. Inner loops have been gathered. */
static void gather(Body *body, Node *header, Node *node) {
    while (node->loop)
        node = node->loop;
    if (node == header)
        return;
    if (node->predecessors.count == 0) {
        decoder_refuse(body->d, "a loop with two ways in is not emulated");
        return;
    }
    node->loop = header;
    vec_each (predecessor, &node->predecessors)
        gather(body, header, *predecessor);
}

static void move(Decoder *d, Row to, Row from) {
    Op op = {.kind = INTEGER(64)};
    operation_apply(operation_find("move"), &op);
    emit(d, "phi", op, (Rows){&to, 1}, (Rows){(Row[]){from, from, from}, 3});
}

typedef struct Copy {
    Row to, from;
} Copy;

/* The phis take their values all at once, so one that another reads is set aside first. */
static void set_phis(Decoder *d, const Node *from, const Node *to) {
    VEC(Copy) copies = {0};
    Map written = {0};
    for (LLVMValueRef phi = LLVMGetFirstInstruction(to->block); LLVMIsAPHINode(phi);
         phi = LLVMGetNextInstruction(phi)) {
        unsigned edge = 0;
        while (LLVMGetIncomingBlock(phi, edge) != from->block)
            edge++;
        Rows out = rows_of(d, phi), in = rows_of(d, LLVMGetIncomingValue(phi, edge));
        for (int i = 0; i < out.count; i++) {
            if (out.at[i] == in.at[i])
                continue;
            vec_push(&d->arena, &copies, {out.at[i], in.at[i]});
            if (to->state == PLACED)
                *map_slot(&written, &d->arena, out.at[i]) = phi;
        }
    }
    vec_each (copy, &copies)
        if (written.count && *map_slot(&written, &d->arena, copy->from))
            copy->from = compute(d, "move", 64, copy->from);
    vec_each (copy, &copies)
        move(d, copy->to, copy->from);
}

/* With a guard, only the lanes in which it has that value branch. Gives the step. */
static int branch(Decoder *d, const Row *guard, uint64_t value) {
    Step *step =
        emit(d, "br", (Op){.number = value}, (Rows){0}, (Rows){(Row *)guard, guard != NULL});
    step->branches = true;
    step->guarded = guard;
    return d->program->steps.count - 1;
}

static void leave(Decoder *d) {
    emit(d, "ret", (Op){0}, (Rows){0}, (Rows){0})->exits = true;
}

/* Lanes that have only to return do so at once, and then no barrier waits for them. */
static void take_edge(Body *body, const Node *from, LLVMBasicBlockRef block, const Row *guard,
                      uint64_t value) {
    Decoder *d = body->d;
    const Node *to = node_of(body, block);
    LLVMValueRef first = LLVMGetFirstInstruction(block);
    bool exits = d->depth == 0 && LLVMIsAReturnInst(first);
    int skip = -1;
    if (guard && (LLVMIsAPHINode(first) || exits)) {
        Op unequal = {.kind = INTEGER(1), INTEGER(64), OUTCOME_LESS | OUTCOME_GREATER};
        Row others = emit_lanewise(d, "icmp", unequal, (Row[]){*guard, row_constant(d, value)});
        skip = branch(d, &others, true);
        guard = NULL;
    }
    if (exits) {
        leave(d);
    } else {
        set_phis(d, from, to);
        vec_push(&d->arena, &body->patches,
                 {branch(d, guard, value), to->state == PLACED ? &to->end : &to->start});
    }
    if (skip >= 0)
        d->program->steps.items[skip].target = d->program->steps.count;
}

static void decode_branch(Body *body, const Node *node, LLVMValueRef last) {
    Decoder *d = body->d;
    bool is_switch = LLVMIsASwitchInst(last);
    unsigned count = LLVMGetNumSuccessors(last);
    for (unsigned i = 1; i < count; i++) {
        Rows guard = rows_of(d, is_switch ? LLVMGetOperand(last, 0) : LLVMGetCondition(last));
        uint64_t value = is_switch ? LLVMConstIntGetZExtValue(LLVMGetSwitchCaseValue(last, i)) : 0;
        take_edge(body, node, LLVMGetSuccessor(last, i), guard.at, value);
    }
    take_edge(body, node, LLVMGetSuccessor(last, 0), NULL, 0);
}

static void decode_return(Body *body, LLVMValueRef last) {
    Decoder *d = body->d;
    if (d->depth == 0) {
        leave(d);
        return;
    }
    for (int i = 0; i < body->result.count; i++)
        move(d, body->result.at[i], operand_rows(d, last, 0).at[i]);
    vec_push(&d->arena, &body->patches, {branch(d, NULL, 0), &body->end});
}

static void reach_unreachable(Wave *wave, const Op *op, LaneSet lanes) {
    wave_fail(wave, op, FAULT_ILLEGAL, __builtin_ctzll(lanes), "reaches what is unreachable");
}

static void decode_instruction(Body *body, const Node *node, LLVMValueRef instruction) {
    Decoder *d = body->d;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    switch (opcode) {
    case LLVMPHI:
        break;
    case LLVMBr:
    case LLVMSwitch:
        decode_branch(body, node, instruction);
        break;
    case LLVMUnreachable:
        emit(d, "unreachable", (Op){reach_unreachable}, (Rows){0}, (Rows){0});
        leave(d);
        break;
    case LLVMRet:
        decode_return(body, instruction);
        break;
    case LLVMCall:
        rows_define(d, instruction, decode_call(d, instruction));
        break;
    case LLVMAlloca:
    case LLVMLoad:
    case LLVMStore:
    case LLVMFence:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        rows_define(d, instruction, decode_access(d, instruction));
        break;
    default:
        rows_define(d, instruction, decode_expression(d, instruction, opcode));
        break;
    }
}

/* Places a block and, if it heads a loop or is the entry, the blocks within. */
static void place(Body *body, int index) {
    Decoder *d = body->d;
    Node *node = body->finished.items[index];
    node->start = d->program->ops.count;
    node->state = PLACED;
    int line = node->first_line;
    for (LLVMValueRef at = LLVMGetFirstInstruction(node->block); at && !d->failed;
         at = LLVMGetNextInstruction(at)) {
        /* A function's ops have the line of its call. */
        d->line = d->depth ? d->line : line++;
        d->instruction = at;
        decode_instruction(body, node, at);
    }

    bool is_entry = node->predecessors.count == 0;
    for (int i = index - 1; i >= 0 && (is_entry || node->latches.count); i--)
        if (body->finished.items[i]->loop == (is_entry ? NULL : node))
            place(body, i);
    if (node->latches.count) {
        node->end = branch(d, NULL, 0);
        d->program->steps.items[node->end].target = node->start;
        vec_push(&d->arena, &d->loops, {node->start, node->end});
    }
}

static void decode_body(Decoder *d, LLVMValueRef function, Rows result) {
    Body body = {d, .result = result};
    make_nodes(&body, function);
    search(&body, node_of(&body, LLVMGetEntryBasicBlock(function)));
    vec_each (header, &body.finished)
        vec_each (latch, &(*header)->latches)
            gather(&body, *header, *latch);
    place(&body, body.finished.count - 1);
    body.end = d->program->ops.count;
    vec_each (patch, &body.patches)
        d->program->steps.items[patch->step].target = *patch->target;
}

void decode_kernel(Decoder *d, LLVMValueRef kernel) {
    decode_body(d, kernel, (Rows){0});
}

Rows decode_inline(Decoder *d, LLVMValueRef call) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    Rows result = rows_fresh(d, count_rows(d, LLVMTypeOf(call)));
    if (d->depth == MAX_CALL_DEPTH) {
        decoder_refuse(d, "recursion is not emulated");
        return result;
    }
    unsigned count = LLVMCountParams(callee);
    Rows *arguments = arena_array(&d->arena, Rows, count + 1);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = operand_rows(d, call, i);
    Map callers = d->locals;
    d->locals = (Map){0};
    d->depth++;
    for (unsigned i = 0; i < count; i++)
        rows_define(d, LLVMGetParam(callee, i), arguments[i]);
    decode_body(d, callee, result);
    d->depth--;
    d->locals = callers;
    return result;
}
