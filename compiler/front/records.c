#include "compiler/front/records.h"

#include <errno.h>

#include "compiler/front/kernel.h"
#include "compiler/front/parser.h"
#include "compiler/target/record.h"

enum { MOST_JOINED_TOKENS = 32 };

/* A wrong value leaves the grammar intact, so the parser goes on to the next field. */
static void note_if_failed(Parser *p, SourcePos pos, int r, const Diag *why) {
    if (r == 0 || p->lost)
        return;
    diag_note(p->diag, pos, "%s", diag_message(why));
    p->n_faults++;
}

static bool at_word(const Parser *p) {
    return !p->lost && (p->token.kind == TOKEN_NAME || p->token.kind == TOKEN_RESERVED);
}

static bool touches_previous(const Parser *p) {
    return p->token.pos.line == p->previous_end.line &&
           p->token.pos.column == p->previous_end.column;
}

/* To the lexer, `gfx9-4-generic` and `gfx942:xnack+` are several tokens. */
static const char *parse_joined_word(Parser *p, const char *what) {
    if (!at_word(p)) {
        parser_expected(p, what);
        return "";
    }
    const char *word = parser_take(p).text;
    for (int i = 0; i < MOST_JOINED_TOKENS && touches_previous(p) &&
                    (at_word(p) || p->token.kind == TOKEN_INTEGER || parser_at(p, "-") ||
                     parser_at(p, "+") || parser_at(p, ":") || parser_at(p, "."));
         i++)
        word = arena_format(p->arena, "%s%s", word, parser_take(p).text);
    return word;
}

static void parse_features(Parser *p, Target *target) {
    CLEANUP(diag_done) Diag why = {0};
    for (bool more = parser_list_open(p, "[", "]"); more; more = parser_list_next(p, "]")) {
        SourcePos pos = p->token.pos;
        bool is_on = !parser_accept(p, "-");
        const char *name = parser_expect_name(p, "a feature, such as sramecc or -xnack");
        note_if_failed(p, pos, target_set_mode(target, name, is_on, &why), &why);
    }
}

/* All 64 bits may be set, since a field of bits is one of these. */
static int64_t parse_integer(Parser *p, const char *field) {
    bool is_negative = parser_accept(p, "-");
    if (p->lost || p->token.kind != TOKEN_INTEGER) {
        parser_expected(p, arena_format(p->arena, "an integer for %s", field));
        return 0;
    }
    Token token = parser_take(p);
    if (token.value.u > INT64_MAX && !streq(field, "contract_feature_bits"))
        parser_fail(p, token.pos, "%s cannot be as large as %s", field, token.text);
    return (int64_t)(is_negative ? -token.value.u : token.value.u);
}

static const char *parse_text(Parser *p, const char *field, FieldKind kind) {
    if (!p->lost && p->token.kind == TOKEN_STRING)
        return parser_take(p).string;
    if (kind == FIELD_WORD && at_word(p))
        return parser_take(p).text;
    parser_expected(p, arena_format(p->arena, "%s for %s",
                                    kind == FIELD_WORD ? "a word" : "a string in quotes", field));
    return "";
}

static void parse_field(Parser *p, Target *target, NameMap *seen) {
    CLEANUP(diag_done) Diag why = {0};
    SourcePos pos = p->token.pos;
    const char *field = parser_expect_name(p, "a field's name");
    FieldKind kind = FIELD_INTEGER;
    void **slot = names_slot(seen, p->arena, field);
    if (record_field_kind(field, &why, &kind) < 0)
        parser_fail(p, pos, "%s", diag_message(&why));
    else if (*slot)
        parser_fail(p, pos, "%s is given twice", field);
    *slot = target;
    parser_expect(p, "=");
    if (p->lost)
        return;
    pos = p->token.pos;
    if (kind == FIELD_FEATURES)
        parse_features(p, target);
    else if (kind == FIELD_INTEGER)
        note_if_failed(p, pos, record_set_integer(target, field, parse_integer(p, field), &why),
                       &why);
    else
        note_if_failed(p, pos, record_set_text(target, field, parse_text(p, field, kind), &why),
                       &why);
}

static Target *parse_kind(Parser *p) {
    CLEANUP(diag_done) Diag why = {0};
    parser_expect(p, "<");
    SourcePos pos = p->token.pos;
    const char *kind = parse_joined_word(p, "a processor, such as gfx942");
    Target *target = NULL;
    int r = target_select(p->arena, kind, &why, &target);
    if (r == -ENOENT || (r == 0 && target->family != FAMILY_AMD))
        parser_fail(p, pos, "'%.100s' is no processor of AMD's; `tunectl targets` lists them",
                    kind);
    else if (r < 0)
        parser_fail(p, pos, "%s", diag_message(&why));
    parser_expect(p, ">");
    return target;
}

bool parser_at_record(const Parser *p) {
    return parser_at_word(p, "amdgpu");
}

static void add_record(Parser *p, Program *program, TargetRecord *record) {
    void **slot = names_slot(&program->record_names, p->arena, record->symbol);
    const TargetRecord *earlier = *slot;
    if (earlier)
        parser_fail(p, record->pos, "target @%s is already defined on line %d", record->symbol,
                    earlier->pos.line);
    else
        *slot = record;
    vec_push(p->arena, &program->records, record);
}

void parse_record(Parser *p, Program *program) {
    parser_take(p);
    parser_expect(p, ".");
    if (parser_at_word(p, "target"))
        parser_take(p);
    else
        parser_expected(p, "'target'");
    Target *target = parse_kind(p);
    /* What starts the next line is a kernel's attribute, and not a symbol that was left out. */
    if (!parser_at(p, "@") || p->token.starts_line)
        parser_fail(p, p->previous_end, "expected the record's symbol, as in @mi300");
    parser_expect(p, "@");
    TargetRecord *record = arena_new(p->arena, TargetRecord);
    record->pos = p->token.pos;
    record->symbol = parse_joined_word(p, "the record's symbol");
    record->target = target;
    if (p->lost)
        return;
    add_record(p, program, record);
    NameMap seen = {0};
    if (parser_at(p, "{"))
        for (bool more = parser_list_open(p, "{", "}"); more; more = parser_list_next(p, "}"))
            parse_field(p, target, &seen);
    target_name_by_modes(p->arena, target);
}

int records_parse(Arena *arena, const char *text, size_t length, Diag *diag,
                  TargetRecords *ret_records) {
    if (length > SOURCE_MAX_BYTES)
        return diag_fail(diag, -E2BIG, "the records have %zu bytes, but the limit is 1 MiB",
                         length);
    Program *program = arena_new(arena, Program);
    int r = parse_definitions(arena, text, length, diag, program);
    if (r == 0)
        *ret_records = program->records;
    return r;
}

TargetRecords kernel_records(const Kernel *kernel) {
    return kernel->syntax->program->records;
}

static const Target *find_record(TargetRecords records, const char *symbol) {
    vec_each (record, &records)
        if (streq((*record)->symbol, symbol))
            return (*record)->target;
    return NULL;
}

static bool are_alike(const Target *a, const Target *b) {
    json_auto_t *first = target_to_json(a), *second = target_to_json(b);
    return json_equal(first, second);
}

static void list_symbols(TargetRecords records, Text *out) {
    enum { MOST_LISTED_BYTES = 500 };
    vec_each (record, &records)
        if (out->length < MOST_LISTED_BYTES)
            text_printf(out, "%s%s", out->length ? ", " : "; the records are: ", (*record)->symbol);
}

int records_select(Arena *arena, TargetRecords own, TargetRecords given, const char *name,
                   Diag *diag, const Target **ret_target) {
    const char *symbol = name + (*name == '@');
    const Target *first = find_record(own, symbol), *second = find_record(given, symbol);
    if (first && second && !are_alike(first, second))
        return diag_fail(diag, -EINVAL,
                         "the kernel's file and the file of targets differ on target @%s", symbol);
    Target *row = NULL;
    int r = first || second ? 0 : target_select(arena, name, diag, &row);
    if (r == -ENOENT) {
        CLEANUP(text_done) Text symbols = {0};
        list_symbols(own, &symbols);
        list_symbols(given, &symbols);
        diag_set(diag, "%s%s", diag_message(diag), text_string(&symbols));
    }
    if (r < 0)
        return -EINVAL;
    *ret_target = first ? first : second ? second : row;
    return 0;
}
