/* Kernel sources: parsing, checking, and the rendering of what is wrong with them. */
#include "compiler/front/front.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    const char *text = (const char *)bytes;
    Program *program = NULL;
    int r = program_parse(&arena, text, length, &diag, &program);
    int64_t work = 0;
    for (int i = 0; fuzz_accepted(r, &diag) && i < program_kernel_count(program); i++) {
        const Kernel *kernel = NULL;
        r = program_check_next(&arena, program, program_kernel_name(program, i), &work, &diag,
                               &kernel);
        json_auto_t *heading = r == 0 ? kernel_heading_to_json(kernel) : NULL;
        fuzz_require(r < 0 || (heading && is_digest(kernel->id.hex)));
    }
    CLEANUP(text_done) Text rendered = {0};
    diag_render(&diag, "k.tile", arena_strndup(&arena, text, length), &rendered);
    return 0;
}
