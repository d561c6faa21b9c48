/* Reads a kernel's body: its scopes, declarations and instructions. A call becomes a copy of the
 * function, so none may recurse. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/ptx/reader.h"

enum { MAX_REGISTERS = 1 << 22, MAX_LIST = 128, MAX_DEPTH = 32, MAX_CODE = 1 << 22 };

typedef struct Jump {
    int from;
    const Symbol *label;
} Jump;

typedef struct Body {
    Reader *reader;
    Kernel *kernel;
    VEC(Jump) jumps;
    bool dynamic_shared_placed;
    int depth;
    uint32_t call_bytes;  /* that the open scopes have declared */
    Symbol *return_label; /* NULL outside a function */
    /* Of the instruction being read. */
    Operand operands[MAX_OPERANDS * MAX_LIST + 1];
    int n_operands;
} Body;

static uint32_t place_shared(Kernel *kernel, uint32_t bytes, uint32_t alignment) {
    uint32_t offset = place_variable(&kernel->static_shared_bytes, bytes, alignment);
    kernel->dynamic_shared_offset = kernel->static_shared_bytes;
    return SHARED_BASE + offset;
}

/* Looks over the scope that has just opened. It declares its labels, which may be used before they
 * appear, and gives a place to the module's shared variables that it names. */
static void survey_scope(Body *body) {
    Reader *reader = body->reader;
    const Token *last = &reader->tokens.items[reader->tokens.count - 1];
    int depth = 0;
    for (const Token *token = reader_peek(reader); token < last && depth >= 0; token++) {
        Symbol *symbol = token->name->symbol;
        depth += (token->name->text[0] == '{') - (token->name->text[0] == '}');
        if (depth == 0 && token[1].name->text[0] == ':')
            reader_declare(reader, token->name, (Symbol){SYMBOL_LABEL});
        else if (symbol && symbol->kind == SYMBOL_SHARED && !symbol->value)
            symbol->value = place_shared(body->kernel, symbol->bytes, symbol->alignment);
    }
}

static int read_registers(Body *body, const char *type_name) {
    Reader *reader = body->reader;
    Kernel *kernel = body->kernel;
    Type type;
    if (*type_name != '.' || !type_from_name(type_name + 1, &type))
        return reader_fail(reader, "unknown type '%s'", type_name);
    do {
        Name *name = reader_take(reader);
        uint64_t count = 0;
        int r;
        if (reader_accept(reader, "<") &&
            ((r = reader_number(reader, &count)) < 0 || (r = reader_expect(reader, ">")) < 0))
            return r;
        if (count > MAX_REGISTERS)
            return reader_fail(reader, "too many registers");
        reader_declare(reader, name, (Symbol){SYMBOL_REGISTER, kernel->register_bits.count, count});
        for (uint64_t i = 0; i < MAX(count, 1); i++)
            vec_push(&reader->module->arena, &kernel->register_bits,
                     type_info[type].bits * type_info[type].count);
    } while (reader_accept(reader, ","));
    return reader_expect(reader, ";");
}

static int read_variable(Body *body, bool shared) {
    Variable variable;
    int r = reader_variable(body->reader, &variable);
    if (r < 0)
        return r;
    if (shared && body->dynamic_shared_placed)
        return reader_fail(body->reader, "static shared memory is declared after dynamic is used");
    uint32_t address =
        shared ? place_shared(body->kernel, variable.bytes, variable.alignment)
               : place_variable(&body->kernel->local_bytes, variable.bytes, variable.alignment);
    reader_declare(body->reader, variable.name, (Symbol){SYMBOL_ADDRESS, address});
    return reader_expect(body->reader, ";");
}

static int read_call_parameter(Body *body) {
    Variable variable;
    int r = reader_variable(body->reader, &variable);
    if (r < 0)
        return r;
    uint32_t offset = place_variable(&body->call_bytes, variable.bytes, variable.alignment);
    body->kernel->call_bytes = MAX(body->kernel->call_bytes, body->call_bytes);
    reader_declare(body->reader, variable.name, (Symbol){SYMBOL_ADDRESS, CALL_BASE + offset});
    return reader_expect(body->reader, ";");
}

/* `spelling`, if there is one, lets later uses share the row. */
static Operand constant(Reader *reader, uint64_t value, Name *spelling) {
    uint32_t row = spelling ? spelling->constant_row : 0;
    if (!row || reader->constants.items[row - 1] != value) {
        vec_push(&reader->arena, &reader->constants, value);
        row = reader->constants.count;
    }
    if (spelling)
        spelling->constant_row = row;
    return (Operand){row - 1, BANK_CONSTANT, 64};
}

/* Gives the register's number, or -1. */
static int64_t find_register(Reader *reader, const Name *name) {
    if (name->symbol)
        return name->symbol->kind == SYMBOL_REGISTER && !name->symbol->count
                   ? (int64_t)name->symbol->value
                   : -1;
    size_t length = strlen(name->text), stem = length;
    while (stem > 0 && isdigit((uint8_t)name->text[stem - 1]))
        stem--;
    const Symbol *range = reader_name(reader, name->text, stem)->symbol;
    uint64_t index = strtoull(name->text + stem, NULL, 10);
    return range && index < range->count ? (int64_t)(range->value + index) : -1;
}

static int read_named(Body *body, Operand *ret_operand) {
    Reader *reader = body->reader;
    Kernel *kernel = body->kernel;
    Name *name = reader_take(reader);
    const Symbol *symbol = name->symbol;
    int64_t number = find_register(reader, name);
    if (number >= 0) {
        *ret_operand =
            (Operand){number, BANK_REGISTER, kernel->register_bits.items[number], number};
    } else if (!symbol || symbol->kind == SYMBOL_REGISTER || symbol->kind == SYMBOL_LABEL ||
               symbol->kind == SYMBOL_FUNCTION) {
        return reader_fail(reader, "unknown operand '%s'", name->text);
    } else if (symbol->kind == SYMBOL_SPECIAL) {
        *ret_operand = (Operand){symbol->value, BANK_SPECIAL, 32};
    } else if (symbol->kind == SYMBOL_DYNAMIC) {
        body->dynamic_shared_placed = true;
        uint32_t offset = place_variable(&kernel->dynamic_shared_offset, 0, symbol->alignment);
        *ret_operand = constant(reader, SHARED_BASE + offset, name);
    } else {
        *ret_operand = constant(reader, symbol->value, name);
    }
    return 0;
}

static int read_value(Body *body, bool is_destination) {
    Reader *reader = body->reader;
    Operand *operand = &body->operands[body->n_operands++];
    const Token *first = reader_peek(reader);
    int r;
    if (isdigit((uint8_t)first->name->text[0]) || reader_sees(reader, "-")) {
        uint64_t value;
        if ((r = reader_number(reader, &value)) < 0)
            return r;
        *operand = constant(reader, value, reader_peek(reader)[-1].name);
    } else if ((r = read_named(body, operand)) < 0) {
        return r;
    }
    if (is_destination && operand->bank != BANK_REGISTER && !streq(first->name->text, "_"))
        return reader_fail(reader, "'%s' cannot be written", first->name->text);
    return 0;
}

static int read_address(Body *body) {
    Reader *reader = body->reader;
    uint64_t offset = 0;
    int r;
    if ((r = reader_expect(reader, "[")) < 0 || (r = read_value(body, false)) < 0)
        return r;
    if (reader_accept(reader, "+") && (r = reader_number(reader, &offset)) < 0)
        return r;
    body->operands[body->n_operands - 1].offset = (int64_t)offset;
    return reader_expect(reader, "]");
}

/* One value, several in braces, or a pair as in p|q. A `length` of 0 allows any. */
static int read_list(Body *body, bool is_destination, int length) {
    Reader *reader = body->reader;
    bool braced = reader_accept(reader, "{");
    int count = 0;
    do {
        int r = read_value(body, is_destination);
        if (r < 0)
            return r;
    } while (++count < MAX_LIST && reader_accept(reader, braced ? "," : "|"));
    if (length && count != length)
        return reader_fail(reader, "an operand has %d registers but needs %d", count, length);
    return braced ? reader_expect(reader, "}") : 0;
}

static int read_tensor(Body *body, int rank) {
    Reader *reader = body->reader;
    int r;
    if ((r = reader_expect(reader, "[")) < 0 || (r = read_value(body, false)) < 0 ||
        (r = reader_expect(reader, ",")) < 0 || (r = read_list(body, false, rank)) < 0)
        return r;
    return reader_expect(reader, "]");
}

static int read_label(Body *body) {
    const Name *name = reader_take(body->reader);
    if (!name->symbol || name->symbol->kind != SYMBOL_LABEL)
        return reader_fail(body->reader, "unknown label '%s'", name->text);
    vec_push(&body->reader->arena, &body->jumps, {body->kernel->code.count, name->symbol});
    return 0;
}

static int read_operands(Body *body, Instruction *instruction) {
    Reader *reader = body->reader;
    const Opcode *op = instruction->op;
    bool optional = false;
    int index = 0;
    for (const char *letter = op->form->operands; *letter; letter++) {
        if (*letter == '?') {
            optional = true;
            continue;
        }
        if (optional && reader_sees(reader, ";"))
            break;
        int r = index > 0 ? reader_expect(reader, ",") : 0;
        if (r < 0)
            return r;
        bool is_destination = tolower(*letter) == 'd';
        r = *letter == 'm'   ? read_address(body)
            : *letter == 't' ? read_tensor(body, op->rank)
            : *letter == 'X' ? read_list(body, true, op->lengths[index])
            : *letter == 'l'
                ? read_label(body)
                : read_list(body, is_destination, isupper(*letter) ? op->lengths[index] : 1);
        if (r < 0)
            return r;
        if (is_destination)
            instruction->n_destinations = body->n_operands;
        index++;
    }
    instruction->n_operands = body->n_operands;
    return reader_expect(reader, ";");
}

static int find_opcode(Reader *reader, Name *name, const Opcode **ret_op) {
    Module *module = reader->module;
    if (!name->opcode) {
        Opcode *op = arena_new(&module->arena, Opcode);
        if (!opcode_decode(arena_strdup(&module->arena, name->text), op))
            return reader_fail(reader, "unknown instruction '%s'", name->text);
        if (op->form->sm_specific && (op->sm != module->sm || !module->sm_specific))
            return reader_fail(reader, "'%s' needs .target sm_%da", name->text, op->sm);
        if (op->sm > module->sm)
            return reader_fail(reader, "'%s' needs .target sm_%d or later", name->text, op->sm);
        if (op->version > module->version)
            return reader_fail(reader, "'%s' needs PTX %d.%d or later", name->text,
                               op->version / 10, op->version % 10);
        name->opcode = op;
    }
    *ret_op = name->opcode;
    return 0;
}

static void append(Body *body, Instruction instruction, Operand guard) {
    Kernel *kernel = body->kernel;
    const Opcode *op = instruction.op;
    kernel->asynchronous |= op->form->asynchronous;
    kernel->has_wgmma |= has(op, M(m64));
    if (streq(op->form->root, "setmaxnreg") && body->operands[0].bank == BANK_CONSTANT)
        kernel->raised_registers =
            MAX(kernel->raised_registers,
                (uint16_t)body->reader->constants.items[body->operands[0].row]);
    Arena *arena = &body->reader->module->arena;
    body->operands[instruction.n_operands] = guard;
    instruction.operands =
        arena_copy(arena, body->operands, (instruction.n_operands + 1) * sizeof(Operand));
    vec_push(arena, &kernel->code, instruction);
}

static int append_jump(Body *body, Instruction instruction, Operand guard, const Symbol *label) {
    Reader *reader = body->reader;
    int r = find_opcode(reader, reader_name(reader, "bra", strlen("bra")), &instruction.op);
    if (r < 0)
        return r;
    vec_push(&reader->arena, &body->jumps, {body->kernel->code.count, label});
    append(body, instruction, guard);
    return 0;
}

typedef VEC(uint64_t) Addresses;

/* Adds the addresses of the parameters in a call's list, if one comes next. */
static int read_arguments(Reader *reader, Addresses *addresses) {
    if (!reader_accept(reader, "(") || reader_accept(reader, ")"))
        return 0;
    do {
        const Name *name = reader_take(reader);
        if (!name->symbol || name->symbol->kind != SYMBOL_ADDRESS)
            return reader_fail(reader, "'%s' is not a parameter", name->text);
        vec_push(&reader->arena, addresses, name->symbol->value);
    } while (reader_accept(reader, ","));
    return reader_expect(reader, ")");
}

/* Makes the function's own names for its results and parameters stand for the caller's. */
static int bind_parameters(Reader *reader, const Addresses *addresses) {
    int count = 0;
    while (!reader_sees(reader, "{") && !reader_at_end(reader)) {
        if (!streq(reader_take(reader)->text, ".param"))
            continue;
        Variable variable;
        int r = reader_variable(reader, &variable);
        if (r < 0)
            return r;
        if (count < addresses->count)
            reader_declare(reader, variable.name,
                           (Symbol){SYMBOL_ADDRESS, addresses->items[count]});
        count++;
    }
    return count == addresses->count ? 0
                                     : reader_fail(reader, "a call has %d parameters but needs %d",
                                                   addresses->count, count);
}

static int read_scope(Body *body);

static int copy_function(Body *body, const Symbol *function, const Addresses *addresses,
                         Symbol *end) {
    Reader *reader = body->reader;
    const Symbol *scope = reader->last_declared;
    Symbol *outer_label = body->return_label;
    int resume_at = reader->at;
    reader->at = function->value;
    body->return_label = end;
    int r = bind_parameters(reader, addresses) ?: read_scope(body);
    end->value = body->kernel->code.count;
    body->return_label = outer_label;
    reader->at = resume_at;
    reader_leave_scope(reader, scope);
    return r;
}

static int append_trap(Body *body, Instruction instruction, Operand guard) {
    Reader *reader = body->reader;
    int r = find_opcode(reader, reader_name(reader, "trap", strlen("trap")), &instruction.op);
    if (r == 0)
        append(body, instruction, guard);
    return r;
}

/* Of the driver's own functions, printf prints nothing and an assert that fails traps. */
static int read_call(Body *body, Instruction instruction, Operand guard) {
    Reader *reader = body->reader;
    Addresses addresses = {0};
    int r = read_arguments(reader, &addresses);
    if (r < 0)
        return r;
    reader_accept(reader, ",");
    const Name *name = reader_take(reader);
    bool is_defined = name->symbol && name->symbol->kind == SYMBOL_FUNCTION;
    if (!is_defined && !streq(name->text, "vprintf") && !streq(name->text, "__assertfail"))
        return reader_fail(reader, "the function '%s' is not defined", name->text);
    if (body->kernel->code.count > MAX_CODE)
        return reader_fail(reader, "the calls make too much code");
    reader_accept(reader, ",");
    if ((r = read_arguments(reader, &addresses)) < 0 || (r = reader_expect(reader, ";")) < 0)
        return r;
    if (!is_defined)
        return streq(name->text, "vprintf") ? 0 : append_trap(body, instruction, guard);
    Symbol *end = arena_new(&reader->arena, Symbol);
    instruction.guard_value = !instruction.guard_value;
    if (instruction.guarded && (r = append_jump(body, instruction, guard, end)) < 0)
        return r;
    return copy_function(body, name->symbol, &addresses, end);
}

static int read_instruction(Body *body) {
    Reader *reader = body->reader;
    Instruction instruction = {.line = reader_peek(reader)->line};
    Operand guard = {0};
    int r;
    if (reader_accept(reader, "@")) {
        instruction.guarded = true;
        instruction.guard_value = !reader_accept(reader, "!");
        if ((r = read_named(body, &guard)) < 0)
            return r;
        if (guard.bits != 1)
            return reader_fail(reader, "a guard must be a predicate");
    }
    if (reader_accept(reader, "call") || reader_accept(reader, "call.uni"))
        return read_call(body, instruction, guard);
    body->n_operands = 0;
    if ((r = find_opcode(reader, reader_take(reader), &instruction.op)) < 0 ||
        (r = read_operands(body, &instruction)) < 0)
        return r;
    if (body->return_label && streq(instruction.op->form->root, "ret"))
        return append_jump(body, instruction, guard, body->return_label);
    append(body, instruction, guard);
    return 0;
}

static int read_statement(Body *body) {
    Reader *reader = body->reader;
    const Token *token = reader_peek(reader);
    const char *word = token->name->text;
    if (reader_sees(reader, "{"))
        return read_scope(body);
    if (reader_sees(reader, ".loc") || reader_sees(reader, ".pragma")) {
        reader_skip_line(reader);
        return 0;
    }
    if (reader_accept(reader, ".reg"))
        return read_registers(body, reader_take(reader)->text);
    if (starts_with(word, ".reg."))
        return read_registers(body, reader_take(reader)->text + strlen(".reg"));
    if (reader_accept(reader, ".shared") || reader_accept(reader, ".local"))
        return read_variable(body, streq(word, ".shared"));
    if (reader_accept(reader, ".param"))
        return read_call_parameter(body);
    if (token[1].name->text[0] != ':' || !token->name->symbol)
        return read_instruction(body);
    reader_take(reader)->symbol->value = body->kernel->code.count;
    return reader_expect(reader, ":");
}

static int read_scope(Body *body) {
    Reader *reader = body->reader;
    const Symbol *scope = reader->last_declared;
    uint32_t call_bytes = body->call_bytes;
    int r = reader_expect(reader, "{");
    if (++body->depth > MAX_DEPTH)
        return reader_fail(reader, "scopes or calls nest too deeply");
    survey_scope(body);
    while (r == 0 && !reader_sees(reader, "}") && !reader_at_end(reader))
        r = read_statement(body);
    body->depth--;
    body->call_bytes = call_bytes;
    reader_leave_scope(reader, scope);
    return r < 0 ? r : reader_expect(reader, "}");
}

int read_body(Reader *reader, Kernel *kernel) {
    for (Symbol *symbol = reader->last_declared; symbol; symbol = symbol->declared_before)
        if (symbol->kind == SYMBOL_SHARED)
            symbol->value = 0;
    Body body = {reader, kernel};
    int r = read_scope(&body);
    if (r < 0)
        return r;
    Instruction last = {.line = reader_peek(reader)[-1].line};
    if ((r = find_opcode(reader, reader_name(reader, "exit", strlen("exit")), &last.op)) < 0)
        return r;
    vec_push(&reader->module->arena, &kernel->code, last);
    vec_each (jump, &body.jumps)
        kernel->code.items[jump->from].target = jump->label->value;
    return 0;
}
