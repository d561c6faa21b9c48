#include "tests/unit/front/harness.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "compiler/interp/interp.h"

enum { LANES = 32, UNITS = 3 };

Arena *test_arena(void) {
    static Arena arena;
    return &arena;
}

Bindings *values_of(const char *list) {
    Bindings *values = arena_new(test_arena(), Bindings);
    for (const char *at = list; *at;) {
        size_t length = strcspn(at, "=");
        char *end;
        bindings_set(values, test_arena(), arena_strndup(test_arena(), at, length),
                     strtoll(at + length + 1, &end, 10));
        at = end + (*end == ',');
    }
    return values;
}

char *repeated(const char *before, const char *part, int count, const char *after) {
    CLEANUP(text_done) Text text = {0};
    text_puts(&text, before);
    for (int i = 0; i < count; i++)
        text_puts(&text, part);
    text_puts(&text, after);
    return arena_strdup(test_arena(), text_string(&text));
}

int check_bytes(Arena *arena, const char *source, size_t length, Diag *diag,
                const Kernel **ret_kernel) {
    Program *program;
    int r = program_parse(arena, source, length, diag, &program);
    return r < 0 ? r
                 : program_check(arena, program, program_kernel_name(program, 0), diag, ret_kernel);
}

const char *faults_of(const char *source) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    const Kernel *kernel;
    int r = check_bytes(&arena, source, strlen(source), &diag, &kernel);
    cr_assert_eq(r < 0, diag.notes.count > 0, "%s", diag_message(&diag));
    vec_each (note, &diag.notes)
        text_printf(&text, "%d:%d: %s\n", note->pos.line, note->pos.column, note->message);
    return arena_strdup(test_arena(), text_string(&text));
}

const Kernel *checked(const char *source) {
    CLEANUP(diag_done) Diag diag = {0};
    const Kernel *kernel = NULL;
    int r = check_bytes(test_arena(), source, strlen(source), &diag, &kernel);
    cr_assert_eq(r, 0, "%s\nin %.500s", diag_message(&diag), source);
    return kernel;
}

static int lower(const char *source, const char *values, Diag *diag, IrKernel **ret_ir) {
    Specialisation how = {values_of(values), values_of(values), LANES};
    return kernel_lower(test_arena(), checked(source), &how, diag, ret_ir);
}

IrKernel *lowered(const char *source, const char *values) {
    CLEANUP(diag_done) Diag diag = {0};
    IrKernel *ir = NULL;
    int r = lower(source, values, &diag, &ir);
    cr_assert_eq(r, 0, "%s\nin %.500s", diag_message(&diag), source);
    return ir;
}

int lowering_error(const char *source, const char *values, const char **ret_message) {
    CLEANUP(diag_done) Diag diag = {0};
    IrKernel *ir;
    int r = lower(source, values, &diag, &ir);
    *ret_message = arena_strdup(test_arena(), diag_message(&diag));
    return r;
}

static int64_t count_elements(const Param *param, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    int64_t extents[MAX_RANK], bytes = 0;
    cr_assert_eq(param_measure(param, shape, &diag, extents, &bytes), 0, "%s", diag_message(&diag));
    return bytes / elem_bytes(param->type);
}

void run_kernel(const char *source, const char *values, double *const *data) {
    CLEANUP(diag_done) Diag diag = {0};
    const IrKernel *ir = lowered(source, values);
    const Params *params = &ir->plan.params;
    const Bindings *shape = values_of(values);
    void **args = arena_array(test_arena(), void *, params->count);
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        int64_t count = count_elements(param, shape);
        args[i] = arena_array(test_arena(), int64_t, count);
        for (int64_t at = 0; at < count; at++) {
            double number = param->kind == PARAM_DIM ? (double)bindings_get(shape, param->name, 0)
                                                     : data[i][at];
            scalar_store(args[i], at, param->type,
                         scalar_convert((Scalar){.f = number}, ELEM_F64, param->type));
        }
    }

    Launch launch = {0};
    cr_assert_eq(plan_resolve(&ir->plan, shape, UNITS, &diag, &launch), 0, "%s",
                 diag_message(&diag));
    InterpRun run = {.args = args, .grid = {launch.grid[0], launch.grid[1], launch.grid[2]}};
    cr_assert_eq(interp_run(ir, &run, &diag), 0, "%s", diag_message(&diag));

    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        int64_t count = param->written ? count_elements(param, shape) : 0;
        for (int64_t at = 0; at < count; at++)
            data[i][at] =
                scalar_convert(scalar_load(args[i], at, param->type), param->type, ELEM_F64).f;
    }
}

const char *source_path(const char *relative) {
    const char *root = getenv("TUNERD_TEST_SOURCE");
    return arena_format(test_arena(), "%s/%s", root ? root : ".", relative);
}

static const char *example_path(const char *name) {
    return source_path(arena_format(test_arena(), "examples/%s", name));
}

const char *example_source(const char *name) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    const char *path = example_path(name);
    cr_assert_eq(file_read(path, SOURCE_MAX_BYTES, &diag, &text), 0, "%s", diag_message(&diag));
    return arena_strdup(test_arena(), text_string(&text));
}

void expect_text(const char *found, const char *wanted, const char *about) {
    cr_expect(streq(found, wanted), "%.300s\n  found: %s\n wanted: %s", about, found, wanted);
}

void expect_contains(const char *found, const char *part) {
    cr_expect(strstr(found, part), "'%s' is not in: %s", part, found);
}
