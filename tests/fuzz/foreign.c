/* Sources in C, CUDA C and HIP: their `//@` comments, declarations, headers and options.
 * An input is a line of words (the language, a header's path, then options), the source, and after
 * a form feed the header. */
#include <string.h>

#include "base/json.h"
#include "compiler/front/front.h"
#include "tests/fuzz/fuzz.h"

static json_t *read_document(char *words, const char *header) {
    json_t *files = json_object(), *options = json_array();
    json_t *language = json_text(strsep(&words, " "));
    if (words)
        json_object_set_new(files, strsep(&words, " "), json_text(header));
    while (words)
        json_array_append_new(options, json_text(strsep(&words, " ")));
    return json_pack("{s:o, s:o, s:o}", "language", language, "files", files, "options", options);
}

/* What the store keeps of a kernel gives the same kernel. */
static void read_again(Arena *arena, const Kernel *kernel, const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *document = foreign_source_to_json(kernel->foreign);
    Program *program = NULL;
    const Kernel *again = NULL;
    fuzz_require(program_read(arena, text, strlen(text), document, &diag, &program) == 0 &&
                 program_check(arena, program, kernel->name, &diag, &again) == 0 &&
                 streq(again->id.hex, kernel->id.hex));
}

static void lower(Arena *arena, const Kernel *kernel) {
    CLEANUP(diag_done) Diag diag = {0};
    Bindings config = {0}, shape = {0};
    vec_each (constant, &kernel->constants)
        bindings_set(&config, arena, constant->name, constant->values.items[0]);
    vec_each (param, &kernel->params)
        bindings_set(&shape, arena, param->name, 33);
    IrKernel *ir = NULL;
    int r = kernel_lower(arena, kernel, &(Specialisation){&config, &shape, 32}, &diag, &ir);
    json_auto_t *plan = fuzz_accepted(r, &diag) ? plan_to_json(&ir->plan) : NULL;
    fuzz_require(r < 0 || (plan && ir->plan.threads > 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *input = json_text(arena_strndup(&arena, (const char *)bytes, length));
    char *rest = arena_strdup(&arena, json_string_value(input)), *words = strsep(&rest, "\n");
    const char *text = strsep(&rest, "\f") ?: "";
    json_auto_t *document = read_document(words, rest ?: "");
    Program *program = NULL;
    int r = program_read(&arena, text, strlen(text), document, &diag, &program);
    int64_t work = 0;
    for (int i = 0; fuzz_accepted(r, &diag) && i < program_kernel_count(program); i++) {
        const Kernel *kernel = NULL;
        r = program_check_next(&arena, program, program_kernel_name(program, i), &work, &diag,
                               &kernel);
        if (r == 0 && kernel->foreign)
            read_again(&arena, kernel, text);
        if (r == 0 && kernel->foreign && !kernel->is_open)
            lower(&arena, kernel);
    }
    CLEANUP(text_done) Text rendered = {0};
    diag_render(&diag, "k.cu", text, &rendered);
    return 0;
}
