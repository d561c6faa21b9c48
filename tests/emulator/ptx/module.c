/* Reads what lies outside kernels' bodies: the heading, variables and signatures. */
#include "tests/emulator/ptx/module.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/ptx/reader.h"
#include "tests/emulator/ptx/registers.h"
#include "tests/emulator/ptx/spaces.h"

enum { MAX_PARAMETER_BYTES = 4096, MAX_CONST_BYTES = 64 << 10 };

/* The PTX version that brought each target, from the notes on `.target` in the manual. */
static int first_version(int sm, bool specific) {
    static const struct {
        int sm, version;
    } targets[] = {{75, 63}, {80, 70},  {86, 71},  {87, 74},  {89, 78},
                   {90, 78}, {100, 86}, {103, 88}, {120, 87}, {121, 88}};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (targets[i].sm == sm && (!specific || sm >= 90))
            return specific && sm == 90 ? 80 : targets[i].version;
    return 0;
}

static int read_heading(Reader *reader, int max_version) {
    Module *module = reader->module;
    int r = reader_expect(reader, ".version");
    if (r < 0)
        return r;
    const char *version = reader_take(reader)->text;
    module->version = (int)(strtod(version, NULL) * 10 + 0.25);
    if (module->version > max_version)
        return diag_fail(reader->diag, -ENOTSUP, "unsupported .version %s; the newest is %d.%d",
                         version, max_version / 10, max_version % 10);

    if ((r = reader_expect(reader, ".target")) < 0)
        return r;
    const char *target = reader_take(reader)->text;
    char *suffix = "";
    if (starts_with(target, "sm_"))
        module->sm = strtol(target + strlen("sm_"), &suffix, 10);
    module->sm_specific = streq(suffix, "a");
    int first = first_version(module->sm, module->sm_specific);
    if (!first || (*suffix && !module->sm_specific))
        return reader_fail(reader, "unknown target '%s'", target);
    if (module->version < first)
        return reader_fail(reader, "PTX %s does not have the target %s", version, target);
    if (reader_accept(reader, ",") && (r = reader_expect(reader, "debug")) < 0)
        return r;
    r = reader_expect(reader, ".address_size");
    return r < 0 ? r : reader_expect(reader, "64");
}

/* A number, or the address of an earlier variable, as in `generic(table)+8`. */
static int read_initial_value(Reader *reader, uint64_t *ret_value) {
    bool is_generic = reader_accept(reader, "generic") && reader_accept(reader, "(");
    const Symbol *symbol = reader_peek(reader)->name->symbol;
    if (!symbol || symbol->kind != SYMBOL_ADDRESS)
        return reader_number(reader, ret_value);
    reader_take(reader);
    uint64_t offset = 0;
    int r = is_generic ? reader_expect(reader, ")") : 0;
    if (r == 0 && reader_accept(reader, "+"))
        r = reader_number(reader, &offset);
    *ret_value = symbol->value + offset + (is_generic ? symbol->window : 0);
    return r;
}

static void export_variable(Module *module, const Variable *variable, uint64_t address,
                            bool is_const) {
    vec_push(
        &module->arena, &module->exports,
        {arena_strdup(&module->arena, variable->name->text), address, variable->bytes, is_const});
}

/* `data` is zeroed, and has room for the variable. */
static int read_initialiser(Reader *reader, const Variable *variable, uint8_t *data) {
    if (!reader_accept(reader, "="))
        return 0;
    bool is_list = reader_accept(reader, "{");
    uint32_t at = 0, step = type_bytes(variable->type);
    do {
        uint64_t value;
        int r = read_initial_value(reader, &value);
        if (r < 0)
            return r;
        if (at == variable->bytes)
            return reader_fail(reader, "too many values for '%s'", variable->name->text);
        memcpy(data + at, &value, step);
        at += step;
    } while (is_list && reader_accept(reader, ","));
    return is_list ? reader_expect(reader, "}") : 0;
}

static int define_global(Reader *reader, const Variable *variable) {
    Module *module = reader->module;
    uint64_t address = memory_allocate(module->memory, variable->bytes, false);
    if (!address)
        return diag_fail(reader->diag, -ENOMEM, "no memory for '%s'", variable->name->text);
    vec_push(&module->arena, &module->globals, address);
    export_variable(module, variable, address, false);
    reader_declare(reader, variable->name, (Symbol){SYMBOL_ADDRESS, address});
    uint8_t *data = memory_locate(module->memory, address, variable->bytes);
    return read_initialiser(reader, variable, memset(data, 0, variable->bytes));
}

static int define_const(Reader *reader, const Variable *variable) {
    Module *module = reader->module;
    uint32_t size = module->const_space.count;
    uint32_t offset = place_variable(&size, variable->bytes, variable->alignment);
    if (size > MAX_CONST_BYTES)
        return reader_fail(reader, "too much constant data");
    while ((uint32_t)module->const_space.count < size)
        vec_push(&module->arena, &module->const_space, 0);
    export_variable(module, variable, offset, true);
    reader_declare(reader, variable->name,
                   (Symbol){SYMBOL_ADDRESS, offset, .window = space_window(SPACE_CONST)});
    return read_initialiser(reader, variable, module->const_space.items + offset);
}

static int read_variable(Reader *reader, const char *space) {
    Variable variable;
    int r = reader_variable(reader, &variable);
    if (r < 0)
        return r;
    if (streq(space, ".shared"))
        reader_declare(reader, variable.name,
                       (Symbol){variable.bytes ? SYMBOL_SHARED : SYMBOL_DYNAMIC,
                                .bytes = variable.bytes, .alignment = variable.alignment});
    else if (!variable.bytes)
        r = reader_fail(reader, "'%s' needs a length", variable.name->text);
    else
        r = (streq(space, ".global") ? define_global : define_const)(reader, &variable);
    return r < 0 ? r : reader_expect(reader, ";");
}

static int read_parameters(Reader *reader, Kernel *kernel) {
    if (!reader_accept(reader, "(") || reader_accept(reader, ")"))
        return 0;
    do {
        Variable variable;
        int r = reader_expect(reader, ".param");
        if (r < 0 || (r = reader_variable(reader, &variable)) < 0)
            return r;
        uint32_t at = place_variable(&kernel->parameter_bytes, variable.bytes, variable.alignment);
        if (kernel->parameter_bytes > MAX_PARAMETER_BYTES)
            return reader_fail(reader, "the parameters are past %d bytes", MAX_PARAMETER_BYTES);
        vec_push(&reader->module->arena, &kernel->parameters, {at, variable.bytes});
        reader_declare(reader, variable.name, (Symbol){SYMBOL_ADDRESS, at});
    } while (reader_accept(reader, ","));
    return reader_expect(reader, ")");
}

/* Those that are left out are 1. */
static int read_counts(Reader *reader, uint32_t *ret_counts, int most) {
    for (int i = 0; i < most; i++) {
        uint64_t value = 1;
        int r = i == 0 || reader_accept(reader, ",") ? reader_number(reader, &value) : 0;
        if (r < 0)
            return r;
        if (value < 1 || value > UINT16_MAX)
            return reader_fail(reader, "a directive's value is out of range");
        ret_counts[i] = value;
    }
    return 0;
}

static int read_directives(Reader *reader, Kernel *kernel) {
    while (!reader_sees(reader, "{") && !reader_sees(reader, ";")) {
        const char *word = reader_take(reader)->text;
        int r =
            streq(word, ".reqntid")        ? read_counts(reader, kernel->required_threads, 3)
            : streq(word, ".maxntid")      ? read_counts(reader, kernel->max_threads, 3)
            : streq(word, ".minnctapersm") ? read_counts(reader, &kernel->min_blocks, 1)
            : streq(word, ".maxnreg")      ? read_counts(reader, &kernel->max_registers, 1)
            : reader->module->sm < 90      ? reader_fail(reader, "unknown directive '%s'", word)
            : streq(word, ".reqnctapercluster") ? read_counts(reader, kernel->required_cluster, 3)
            : streq(word, ".maxclusterrank")  ? read_counts(reader, &kernel->max_cluster_blocks, 1)
            : streq(word, ".explicitcluster") ? (kernel->needs_cluster = true, 0)
                                              : reader_fail(reader, "unknown directive '%s'", word);
        if (r < 0)
            return r;
    }
    if (kernel->required_threads[0] && kernel->max_threads[0])
        return reader_fail(reader, ".reqntid and .maxntid exclude each other");
    return 0;
}

static int read_kernel(Reader *reader) {
    Module *module = reader->module;
    Kernel *kernel = arena_new(&module->arena, Kernel);
    kernel->module = module;
    kernel->name = arena_strdup(&module->arena, reader_take(reader)->text);
    const Symbol *scope = reader->last_declared;
    int r;
    if ((r = read_parameters(reader, kernel)) < 0 || (r = read_directives(reader, kernel)) < 0)
        return r;
    bool is_only_declared = reader_accept(reader, ";");
    r = is_only_declared ? 0 : read_body(reader, kernel);
    reader_leave_scope(reader, scope);
    if (r < 0 || is_only_declared)
        return r;
    if (kernel->static_shared_bytes > MAX_STATIC_SHARED_BYTES && !module->sm_specific)
        return reader_fail(reader, "'%s' uses too much shared data (%u bytes, %d at most)",
                           kernel->name, kernel->static_shared_bytes, MAX_STATIC_SHARED_BYTES);
    registers_find_guesses(kernel);
    registers_allocate(kernel);
    vec_push(&module->arena, &module->kernels, kernel);
    return 0;
}

/* Passes over what follows .func. If it has a body, that gives the function's name. */
static Name *skip_function(Reader *reader) {
    reader_skip_list(reader, "(", ")");
    Name *name = reader_take(reader);
    reader_skip_list(reader, "(", ")");
    reader_accept(reader, ".noreturn");
    if (reader_accept(reader, ";"))
        return NULL;
    reader_skip_list(reader, "{", "}");
    return name;
}

/* A function is read where it is called, which may be before its definition. */
static void declare_functions(Reader *reader) {
    while (!reader_at_end(reader)) {
        if (!streq(reader_take(reader)->text, ".func"))
            continue;
        int start = reader->at;
        Name *name = skip_function(reader);
        if (name)
            reader_declare(reader, name, (Symbol){SYMBOL_FUNCTION, start});
    }
    reader->at = 0;
}

static int read_item(Reader *reader) {
    if (reader_sees(reader, ".file")) {
        reader_skip_line(reader);
        return 0;
    }
    const char *word = reader_take(reader)->text;
    if (streq(word, ".visible") || streq(word, ".extern") || streq(word, ".weak"))
        word = reader_take(reader)->text;
    if (streq(word, ".entry"))
        return read_kernel(reader);
    if (streq(word, ".func")) {
        skip_function(reader);
        return 0;
    }
    if (streq(word, ".global") || streq(word, ".const") || streq(word, ".shared"))
        return read_variable(reader, word);
    if (!streq(word, ".section"))
        return reader_fail(reader, "unknown directive '%s'", word);
    while (!reader_at_end(reader) && !reader_sees(reader, "}"))
        reader_take(reader);
    return reader_expect(reader, "}");
}

static void declare_specials(Reader *reader) {
#define AXES(name) name ".x", name ".y", name ".z"
    static const char *const names[] = {
        AXES("%tid"),           AXES("%ntid"),           AXES("%ctaid"),
        AXES("%nctaid"),        AXES("%clusterid"),      AXES("%nclusterid"),
        AXES("%cluster_ctaid"), AXES("%cluster_nctaid"), "%laneid",
        "%cluster_ctarank",     "%cluster_nctarank",     "%warpid",
        "%lanemask_eq",         "%lanemask_lt",          "%lanemask_le",
        "%lanemask_gt",         "%lanemask_ge",          "_"};
#undef AXES
    for (size_t i = 0; i < COUNT_OF(names); i++)
        reader_declare(reader, reader_name(reader, names[i], strlen(names[i])),
                       (Symbol){SYMBOL_SPECIAL, i});
    reader_declare(reader, reader_name(reader, "WARP_SZ", strlen("WARP_SZ")),
                   (Symbol){SYMBOL_ADDRESS, LANES});
}

/* The host fills constants by copying to them. */
static int place_constants(Module *module, Diag *diag) {
    uint32_t bytes = module->const_space.count;
    if (bytes == 0)
        return 0;
    uint64_t base = memory_allocate(module->memory, bytes, false);
    if (!base)
        return diag_fail(diag, -ENOMEM, "no memory for the constants");
    vec_push(&module->arena, &module->globals, base);
    module->const_space.items =
        memcpy(memory_locate(module->memory, base, bytes), module->const_space.items, bytes);
    vec_each (variable, &module->exports)
        variable->address += variable->is_const ? base : 0;
    return 0;
}

int module_load(const char *text, int max_version, Memory *memory, Diag *diag,
                Module **ret_module) {
    CLEANUP(module_freep) Module *module = xcalloc(1, sizeof *module);
    module->text = arena_strdup(&module->arena, text);
    module->memory = memory;
    CLEANUP(reader_done) Reader reader;
    reader_init(&reader, module, diag);
    declare_specials(&reader);
    declare_functions(&reader);
    int r = read_heading(&reader, max_version);
    while (r == 0 && !reader_at_end(&reader))
        r = read_item(&reader);
    if (r < 0 || (r = place_constants(module, diag)) < 0)
        return r;

    module->constants = arena_array(&module->arena, Row, reader.constants.count);
    for (int i = 0; i < reader.constants.count; i++)
        for (int lane = 0; lane < LANES; lane++)
            module->constants[i][lane] = reader.constants.items[i];
    *ret_module = TAKE(module);
    return 0;
}

void module_free(Module *module) {
    if (!module)
        return;
    vec_each (address, &module->globals)
        memory_free(module->memory, *address, false);
    arena_done(&module->arena);
    free(module);
}

int kernel_register_limit(const Kernel *kernel) {
    /* Each of a multiprocessor's 4 schedulers has 512 registers for each lane. */
    enum { SCHEDULERS = 4, ROWS = 512, STEP = 8, MOST = 256 };
    const uint32_t *sides = *kernel->max_threads ? kernel->max_threads : kernel->required_threads;
    if (!*sides)
        return MIN(kernel->max_registers, MOST);
    uint64_t warps = howmany(MIN((uint64_t)sides[0] * sides[1] * sides[2], 1024), LANES) *
                     MAX(kernel->min_blocks, 1);
    uint32_t fitting = MAX(ROWS / howmany(warps, SCHEDULERS) / STEP * STEP, STEP);
    return MIN(MIN(kernel->max_registers ?: MOST, MOST), fitting);
}

char *module_line(const Module *module, int line) {
    const char *text = module->text;
    for (const char *end; line > 1 && (end = strchr(text, '\n')); line--)
        text = end + 1;
    text += strspn(text, " \t");
    return xformat("%.*s", (int)strcspn(text, "\r\n"), text);
}
