/* Query strings of lookups, and the keys that are made of them. An input's lines are the values of
 * `shape`, `types`, `pin` and so on. */
#include "daemon/query.h"

#include <string.h>

#include "base/json.h"
#include "daemon/external/request.h"
#include "tests/fuzz/fuzz.h"
#include "tuner/request.h"

static const Kernel *a_kernel(void) {
    static const char source[] =
        "@autotune(T in [8, 16]) @key(M = pow2)\n"
        "kernel k(x: tensor<f32>[M, N], n: i32, on: bool) { x[0 :+ T, 0 :+ T] = 1.0 }\n";
    static Arena arena;
    static const Kernel *kernel;
    CLEANUP(diag_done) Diag diag = {0};
    Program *program = NULL;
    fuzz_require(kernel || (program_parse(&arena, source, strlen(source), &diag, &program) == 0 &&
                            program_check(&arena, program, NULL, &diag, &kernel) == 0));
    return kernel;
}

/* Whatever the short way takes for a number, the long way must read as the same one. */
static void check_blanks(const Query *query, const json_t *lookup) {
    CLEANUP(text_done) Text text = {0};
    Blank blanks[MOST_BLANKS];
    int count = query_blank(query, &text, blanks);
    for (int i = 0; lookup && i < count; i++) {
        const json_t *shape = json_object_get(lookup, "shape");
        const json_t *given = json_object_getn(shape, blanks[i].name, blanks[i].name_bytes);
        json_auto_t *value =
            given ? client_value_from_text(NULL, "", json_string_value(given)) : NULL;
        fuzz_require(!given || json_integer_value(value) == blanks[i].number);
    }
}

static void make_keys(json_t *lookup) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *problem = NULL, *shape = NULL, *external = NULL;
    fuzz_accepted(lookup_key(lookup, a_kernel(), NULL, &diag, &problem, &shape), &diag);

    json_t *texts = json_object_get(lookup, "shape"), *text;
    const char *name;
    json_object_foreach (texts, name, text)
        json_object_set_new(texts, name,
                            client_value_from_text(NULL, name, json_string_value(text)));
    diag_done(&diag);
    fuzz_accepted(client_key(lookup, &diag, &external), &diag);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    static const char *const names[] = {"shape", "types", "pin", "cache", "workload", NULL};
    CLEANUP(diag_done) Diag diag = {0};
    Query query = {names};
    json_auto_t *lookup = NULL;
    char *rest = arena_strndup(&diag.arena, (const char *)bytes, length);
    for (size_t i = 0; rest && names[i]; i++) {
        const char *value = strsep(&rest, "\n");
        json_auto_t *text = json_string(value);
        fuzz_require(fuzz_accepted(query_add(&query, names[i], value, strlen(value), &diag),
                                   &diag) == (text != NULL));
    }
    bool is_read = fuzz_accepted(query_read_lookup(&query, &diag, &lookup), &diag);
    check_blanks(&query, lookup);
    if (is_read)
        make_keys(lookup);
    return 0;
}
