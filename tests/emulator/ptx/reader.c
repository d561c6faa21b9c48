#include "tests/emulator/ptx/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_VARIABLE_BYTES = 1 << 28 };

Name *reader_name(Reader *reader, const char *text, size_t length) {
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (uint8_t)text[i];
    Name **bucket = &reader->buckets[hash % reader->n_buckets];
    for (Name *name = *bucket; name; name = name->next)
        if (strncmp(name->text, text, length) == 0 && !name->text[length])
            return name;
    Name *name = arena_new(&reader->arena, Name);
    *name = (Name){arena_strndup(&reader->arena, text, length), *bucket};
    return *bucket = name;
}

static bool is_word_character(char c) {
    return isalnum((uint8_t)c) || c == '_' || c == '.' || c == '%' || c == '$';
}

/* Just past `closer`, or the end of the text. */
static const char *past(const char *text, const char *closer) {
    const char *found = strstr(text, closer);
    return found ? found + strlen(closer) : text + strlen(text);
}

static const char *token_end(const char *text) {
    if (*text == '"')
        return past(text + 1, "\"");
    const char *end = text;
    while (is_word_character(*end) || (end[0] == ':' && end[1] == ':'))
        end += *end == ':' ? 2 : 1;
    return MAX(end, text + 1);
}

void reader_init(Reader *reader, Module *module, Diag *diag) {
    *reader = (Reader){.diag = diag, .module = module, .n_buckets = strlen(module->text) / 32 | 63};
    reader->buckets = arena_array(&reader->arena, Name *, reader->n_buckets);
    int line = 1;
    for (const char *at = module->text, *end; *at; at = end) {
        if (isspace((uint8_t)*at)) {
            end = at + 1;
        } else if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            end = past(at + 2, at[1] == '/' ? "\n" : "*/");
        } else {
            end = token_end(at);
            vec_push(&reader->arena, &reader->tokens, {reader_name(reader, at, end - at), line});
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    vec_push(&reader->arena, &reader->tokens, {reader_name(reader, "", 0), line});
}

void reader_done(Reader *reader) {
    arena_done(&reader->arena);
}

Name *reader_take(Reader *reader) {
    Name *name = reader_peek(reader)->name;
    reader->at += !reader_at_end(reader);
    return name;
}

bool reader_sees(const Reader *reader, const char *text) {
    const char *next = reader_peek(reader)->name->text;
    return *next == *text && streq(next, text);
}

bool reader_accept(Reader *reader, const char *text) {
    return reader_sees(reader, text) && reader_take(reader);
}

int reader_expect(Reader *reader, const char *text) {
    if (reader_accept(reader, text))
        return 0;
    const char *found = reader_take(reader)->text;
    return reader_fail(reader, "expected '%s' but found '%s'", text, found);
}

void reader_skip_line(Reader *reader) {
    for (int line = reader_peek(reader)->line;
         reader_peek(reader)->line == line && !reader_at_end(reader);)
        reader_take(reader);
}

void reader_skip_list(Reader *reader, const char *opener, const char *closer) {
    for (int depth = reader_accept(reader, opener); depth > 0 && !reader_at_end(reader);) {
        depth += reader_sees(reader, opener) - reader_sees(reader, closer);
        reader_take(reader);
    }
}

int reader_number(Reader *reader, uint64_t *ret_value) {
    bool negative = reader_accept(reader, "-");
    const char *text = reader_take(reader)->text;
    bool is_float = text[0] == '0' && text[1] && strchr("fFdD", text[1]);
    char *end;
    uint64_t value = is_float ? strtoull(text + 2, &end, 16) : strtoull(text, &end, 0);
    if (!isdigit((uint8_t)*text) || (*end && !streq(end, "U")) || (negative && is_float))
        return reader_fail(reader, "expected a number but found '%s'", text);
    *ret_value = negative ? -value : value;
    return 0;
}

void reader_blame(Reader *reader, const char *format, ...) {
    CLEANUP(text_done) Text message = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);
    diag_set(reader->diag, "line %d: %s", reader->tokens.items[MAX(reader->at - 1, 0)].line,
             text_string(&message));
}

Symbol *reader_declare(Reader *reader, Name *name, Symbol symbol) {
    symbol.name = name;
    symbol.shadowed = name->symbol;
    symbol.declared_before = reader->last_declared;
    name->symbol = arena_copy(&reader->arena, &symbol, sizeof symbol);
    return reader->last_declared = name->symbol;
}

void reader_leave_scope(Reader *reader, const Symbol *mark) {
    for (Symbol *symbol; (symbol = reader->last_declared) != mark;) {
        symbol->name->symbol = symbol->shadowed;
        reader->last_declared = symbol->declared_before;
    }
}

int reader_variable(Reader *reader, Variable *ret_variable) {
    Type type = TYPE_pred;
    uint64_t alignment = 0, length = 1;
    bool is_pointer = false; /* then the space and the alignment are those of what it points at */
    int r = 0;
    while (r == 0 && reader_peek(reader)->name->text[0] == '.') {
        const char *word = reader_take(reader)->text;
        if (streq(word, ".align"))
            r = reader_number(reader, &alignment);
        else if (streq(word, ".ptr"))
            is_pointer = true;
        else if (!type_from_name(word + 1, &type) && !is_pointer)
            r = reader_fail(reader, "unknown type '%s'", word);
    }
    Name *name = reader_take(reader);
    if (r == 0 && reader_accept(reader, "[")) {
        length = 0;
        r = reader_sees(reader, "]") ? 0 : reader_number(reader, &length);
        r = r < 0 ? r : reader_expect(reader, "]");
    }
    if (r < 0)
        return r;
    if (type == TYPE_pred || length > MAX_VARIABLE_BYTES || alignment > MAX_VARIABLE_BYTES ||
        !powerof2(alignment))
        return reader_fail(reader, "'%s' has a bad type, length or alignment", name->text);
    uint32_t bytes = type_bytes(type);
    *ret_variable =
        (Variable){name, type, length * bytes, is_pointer ? bytes : MAX(alignment, bytes)};
    return 0;
}

uint32_t place_variable(uint32_t *size, uint32_t bytes, uint32_t alignment) {
    uint32_t offset = roundup(*size, alignment);
    *size = offset + bytes;
    return offset;
}
