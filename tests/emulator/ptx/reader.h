/* reader.h: the tokens of PTX, and the names in scope. */
#pragma once
#include <errno.h>

#include "tests/emulator/ptx/module.h"

typedef enum SymbolKind {
    SYMBOL_REGISTER, /* `value` is its number, or the first of `count` as in %r<8> */
    SYMBOL_SPECIAL,  /* `value` is a Special */
    SYMBOL_ADDRESS,  /* `value` is its address in its own space */
    SYMBOL_SHARED,   /* the same, but 0 until the kernel being read gives it a place */
    SYMBOL_DYNAMIC,  /* the start of dynamic shared memory */
    SYMBOL_LABEL,    /* `value` is the instruction's index */
    SYMBOL_FUNCTION, /* `value` is the index of the token after .func in its definition */
} SymbolKind;

typedef struct Symbol {
    SymbolKind kind;
    uint64_t value;
    uint32_t count, bytes, alignment;
    uint64_t window; /* makes the address of a module's variable a generic one */
    struct Name *name;
    struct Symbol *shadowed, *declared_before;
} Symbol;

/* Equal tokens share one. */
typedef struct Name {
    const char *text;
    struct Name *next;     /* in its bucket */
    Symbol *symbol;        /* the innermost */
    const Opcode *opcode;  /* once it has been used as one */
    uint32_t constant_row; /* 1 + its row, once it has been used as a constant */
} Name;

typedef struct Token {
    Name *name;
    int line;
} Token;

typedef struct Reader {
    Arena arena; /* for what the module does not keep */
    Diag *diag;
    Module *module;
    Name **buckets;
    size_t n_buckets;
    VEC(Token) tokens; /* the last is empty */
    int at;
    Symbol *last_declared;
    VEC(uint64_t) constants;
} Reader;

void reader_init(Reader *reader, Module *module, Diag *diag);
void reader_done(Reader *reader);
Name *reader_name(Reader *reader, const char *text, size_t length);

static inline const Token *reader_peek(const Reader *reader) {
    return &reader->tokens.items[reader->at];
}

static inline bool reader_at_end(const Reader *reader) {
    return reader->at == reader->tokens.count - 1;
}

Name *reader_take(Reader *reader);
bool reader_sees(const Reader *reader, const char *text);
bool reader_accept(Reader *reader, const char *text);
int reader_expect(Reader *reader, const char *text);
void reader_skip_line(Reader *reader);
/* An integer, or the bits of a float that is written in hexadecimal. */
int reader_number(Reader *reader, uint64_t *ret_value);
/* Blames the line of the token last taken, and gives -EBADMSG. */
#define reader_fail(reader, ...) (reader_blame(reader, __VA_ARGS__), -EBADMSG)
void reader_blame(Reader *reader, const char *format, ...) PRINTF(2, 3);

Symbol *reader_declare(Reader *reader, Name *name, Symbol symbol);
/* Ends a scope, given what `last_declared` was at its start. */
void reader_leave_scope(Reader *reader, const Symbol *mark);

typedef struct Variable {
    Name *name;
    Type type;
    uint32_t bytes, alignment; /* no bytes if its length is left open */
} Variable;

/* Reads what follows a state space, such as `.align 4 .b8 table[64]`. */
int reader_variable(Reader *reader, Variable *ret_variable);
/* Gives the offset of a variable at the end of a space of `*size` bytes, which it then adds to. */
uint32_t place_variable(uint32_t *size, uint32_t bytes, uint32_t alignment);

/* Passes over a list in brackets of either kind, if one comes next. */
void reader_skip_list(Reader *reader, const char *opener, const char *closer);

/* Reads a kernel's body, from its opening brace. */
int read_body(Reader *reader, Kernel *kernel);
