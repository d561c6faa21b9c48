/* The generated dispatcher, linked with stand-in variants that report how they were called. */
#include "client/export/c_library.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "client/export/c_names.h"
#include "tests/support/process.h"
#include "tests/unit/client/shared_object.h"

typedef struct Call {
    int64_t variant, grid, threads, scratch, intact, f16, bf16;
} Call;

typedef int Probe(Call *call, float f16, float bf16, bool flag, int64_t n);

/* It fills the scratch that its plan asks for, and looks whether another call wrote there too. */
static const char stand_ins[] =
    "#include <sched.h>\n#include <stdint.h>\n"
    "#define VARIANT(id) void code_##id(void *const *args, const int64_t *grid, void *scratch, "
    "int32_t threads) {"
    "  int64_t *call = args[0], n = *(int64_t *)args[4]; volatile int64_t *words = scratch;"
    "  call[0] = id, call[1] = grid[0], call[2] = threads, call[3] = (int64_t)scratch, call[4] = 1;"
    "  call[5] = *(uint16_t *)args[1], call[6] = *(uint16_t *)args[2];"
    "  for (int64_t i = 0; i < n; i++) words[i] = (int64_t)call;"
    "  if (n > 1000) sched_yield();"
    "  for (int64_t i = 0; i < n; i++) call[4] &= words[i] == (int64_t)call; }\n"
    "VARIANT(1) VARIANT(2) VARIANT(3)\n";

/* Every name is a keyword, a macro, or one that the generated code uses itself. */
static json_t *make_result(int code, int64_t n, int64_t multiple) {
    CLEANUP(freep) char *symbol = xformat("code_%d", code);
    json_t *params = json_pack("[{s:s, s:s, s:s, s:b, s:[i]}]", "name", "NULL", "kind", "tensor",
                               "type", "i64", "written", true, "extents", 7);
    static const char *const scalars[][3] = {{"shape", "scalar", "f16"},
                                             {"linux", "scalar", "bf16"},
                                             {"threads", "scalar", "bool"},
                                             {"int", "dim", "i64"}};
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        json_array_append_new(params, json_pack("{s:s, s:s, s:s}", "name", scalars[i][0], "kind",
                                                scalars[i][1], "type", scalars[i][2]));
    json_t *plan = json_pack(
        "{s:s, s:s, s:[s], s:o, s:[{s:[s, [s, s, I], i], s:s}], s:[[s, s, I], i, i], s:[s, s, i]}",
        "symbol", symbol, "target", "x86-64-v2", "features", "sse4.2", "params", params,
        "assumptions", "holds", "==", "%", "int", (json_int_t)multiple, 0, "why", "*/ ?\?/\n/* \\",
        "grid", "ceil_div", "int", (json_int_t)multiple, 1, 1, "scratch_bytes", "*", "int", 8);
    return json_pack("{s:s, s:s, s:s, s:{s:I, s:b}, s:s, s:o}", "kernel", "id", "name", "probe",
                     "device", "a */ b", "shape", "int", (json_int_t)n, "threads", false,
                     "artifact", hash_bytes(symbol, strlen(symbol)).hex, "plan", plan);
}

static LibraryFiles generate(Arena *arena, const json_t *results) {
    CLEANUP(diag_done) Diag diag = {0};
    Variants variants;
    cr_assert_eq(variants_read(arena, results, &diag, &variants), 0, "%s", diag_message(&diag));
    return c_library_generate(arena, &variants, "probe");
}

static Probe *build(Folder *folder, json_t *owned_results) {
    json_auto_t *results = owned_results;
    LibraryFiles files = generate(&folder->arena, results);
    vec_each (file, &files)
        if (file->is_source)
            folder_write(folder, file->name, file->bytes);
    folder_write(folder, "stand_ins.c", stand_ins);
    return shared_object_load(folder, ".", "probe");
}

/* The variant that ran, or minus the function's result. */
static int64_t pick(Probe *probe, bool flag, int64_t n) {
    Call call = {0};
    int refusal = probe(&call, 0, 0, flag, n);
    cr_assert_eq(refusal != 0, call.variant == 0);
    return refusal ? -refusal : call.variant;
}

Test(c_library, picks_the_nearest_legal_variant) {
    CLEANUP(folder_done) Folder folder = folder_make();
    json_t *flagged = make_result(3, 10000, 5);
    json_object_set(json_object_get(flagged, "shape"), "threads", json_true());
    Probe *probe = build(
        &folder, json_pack("[o, o, o]", make_result(1, 15, 3), make_result(2, 255, 7), flagged));
    cr_assert_eq(pick(probe, false, 42), 1);
    cr_assert_eq(pick(probe, false, 84), 2, "distance is a ratio");
    cr_assert_eq(pick(probe, false, 63), 2, "a tie goes to the larger shape");
    cr_assert_eq(pick(probe, false, 14), 2, "the nearer one is not legal");
    cr_assert_eq(pick(probe, false, 0), 1);
    cr_assert_eq(pick(probe, true, 15), 3, "equal bools come before distance");
    cr_assert_eq(pick(probe, true, 9), 1);
    cr_assert_eq(pick(probe, false, 11), -1);
    cr_assert_eq(pick(probe, false, -21), -1);
    cr_assert_eq(pick(probe, false, INT64_MAX), -1, "its scratch size overflows");
}

Test(c_library, refuses_what_the_machine_cannot_run) {
    CLEANUP(folder_done) Folder folder = folder_make();
    json_t *exotic = make_result(1, 64, 1), *resident = make_result(2, 1, 1);
    /* No processor has both. */
    json_object_set_new(json_object_get(exotic, "plan"), "features",
                        json_pack("[s, s]", "avx512f", "xop"));
    json_object_set(json_object_get(resident, "plan"), "cooperative", json_true());
    Probe *probe = build(&folder, json_pack("[o, o]", exotic, resident));
    Call call;
    cr_assert_eq(probe(&call, 0, 0, false, 1), 0);
    cr_assert_eq(pick(probe, false, call.threads), 2);
    cr_assert_eq(pick(probe, false, call.threads + 1), -1);
}

static void *call_often(void *probe) {
    for (int i = 0; i < 200; i++) {
        Call call;
        if (((Probe *)probe)(&call, 0, 0, false, 2000 + i) != 0 || !call.intact)
            return probe;
    }
    return NULL;
}

Test(c_library, keeps_its_scratch_and_never_shares_it) {
    CLEANUP(folder_done) Folder folder = folder_make();
    Probe *probe = build(&folder, json_pack("[o]", make_result(1, 64, 1)));
    Call large, small;
    cr_assert(probe(&large, 0, 0, false, 1 << 18) == 0 && probe(&small, 0, 0, false, 10) == 0);
    cr_assert(small.scratch == large.scratch && small.scratch % 64 == 0 && small.grid == 10);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_often, probe), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *failed;
        cr_assert(pthread_join(threads[i], &failed) == 0 && !failed);
    }
}

Test(c_library, rounds_16_bit_scalars_as_the_language_does) {
    CLEANUP(folder_done) Folder folder = folder_make();
    Probe *probe = build(&folder, json_pack("[o]", make_result(1, 64, 1)));
    for (uint32_t high = 0; high < 1 << 20; high++) {
        /* Every halfway case of both types, and now and then its neighbours. */
        uint32_t bits = (high << 12) + high % 3 - 1;
        float value = (float)scalar_load(&bits, 0, ELEM_F32).f;
        Call call;
        bool right =
            probe(&call, value, value, false, 0) == 0 &&
            (isnan(value)
                 ? isnan(f16_to_float(call.f16)) && isnan(bf16_to_float(call.bf16))
                 : call.f16 == f16_from_double(value) && call.bf16 == bf16_from_double(value));
        if (!right)
            cr_assert_fail("%a", value);
    }
}

Test(c_library, is_the_same_for_results_in_any_order) {
    CLEANUP(arena_done) Arena arena = {0};
    json_auto_t *results =
        json_pack("[o, o, o]", make_result(1, 8, 2), make_result(2, 8, 4), make_result(1, 64, 2));
    json_auto_t *turned = json_pack("[O, O, O]", json_array_get(results, 2),
                                    json_array_get(results, 1), json_array_get(results, 0));
    LibraryFiles files = generate(&arena, results), again = generate(&arena, turned);
    cr_assert(files.count == 4 && again.count == 4, "results with the same code share an object");
    cr_assert_not(c_library_needs(files.items[3].bytes, "code_3.o"));
    for (int i = 0; i < files.count; i++) {
        const LibraryFile *file = &files.items[i];
        cr_assert_str_eq(file->name, again.items[i].name);
        cr_assert(!file->is_source || streq(file->bytes, again.items[i].bytes));
        cr_assert_eq(c_library_needs(files.items[3].bytes, file->name), !file->is_source);
    }
}

static void require_refusal(json_t *owned_results, int error, const char *said) {
    json_auto_t *results = owned_results;
    CLEANUP(diag_done) Diag diag = {0};
    Variants variants;
    cr_assert_eq(variants_read(&diag.arena, results, &diag, &variants), error);
    cr_assert(strstr(diag_message(&diag), said), "%s", diag_message(&diag));
}

Test(c_library, takes_no_plan_that_would_become_other_code) {
    static const char *const changes[] = {
        "{\"symbol\": \"f(); int g\"}",
        "{\"features\": [\"a\\\"\"]}",
        "{\"scratch_bytes\": \"unknown\"}",
        "{\"grid\": [\"shape\", 1, 1]}",
        "{\"threads\": 0}",
        "{\"assumptions\": [{\"holds\": \"$units\", \"why\": \"\"}]}"};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        json_t *result = make_result(1, 8, 1);
        json_object_update_new(json_object_get(result, "plan"), json_loads(changes[i], 0, NULL));
        require_refusal(json_pack("[o]", result), -EBADMSG, "malformed");
    }
}

static json_t *for_target(json_t *result, const char *target, int scratch_bytes) {
    json_object_update_new(
        json_object_get(result, "plan"),
        json_pack("{s:s, s:i}", "target", target, "scratch_bytes", scratch_bytes));
    return result;
}

Test(c_library, takes_only_code_that_it_can_launch) {
    require_refusal(json_pack("[o]", for_target(make_result(1, 8, 1), "spirv", 0)), -EINVAL,
                    "not for spirv");
    require_refusal(json_pack("[o]", for_target(make_result(1, 8, 1), "sm_80", 8)), -EINVAL,
                    "no scratch");
    require_refusal(
        json_pack("[o, o]", make_result(1, 8, 1), for_target(make_result(2, 8, 1), "sm_80", 0)),
        -EINVAL, "one device");
}

Test(c_library, embeds_any_bytes_as_they_are) {
    char bytes[300] = "?\?/\"\\\n\0011*/";
    for (int i = 0; i < 256; i++)
        bytes[sizeof bytes - 1 - i] = (char)i;
    CLEANUP(text_done) Text source = {0};
    text_puts(&source, "const char embedded[] =\n");
    c_append_string(bytes, sizeof bytes, &source);
    text_puts(&source, ";\n");
    CLEANUP(folder_done) Folder folder = folder_make();
    folder_write(&folder, "embedded.c", source.data);
    cr_assert_arr_eq(shared_object_load(&folder, ".", "embedded"), bytes, sizeof bytes);
}

Test(c_library, does_not_mix_tensors_of_different_fixed_extents) {
    json_t *narrow = make_result(1, 8, 1), *wide = make_result(2, 8, 1);
    json_object_set_new(json_object_get(narrow, "shape"), "D", json_integer(64));
    json_object_set_new(json_object_get(wide, "shape"), "D", json_integer(128));
    require_refusal(json_pack("[o, o]", narrow, wide), -EINVAL, "--shape D=");
}

Test(c_library, knows_which_function_names_are_taken) {
    for (const char *const *name =
             STRINGS("double", "class", "tanh", "memcpy", "free", "main", "linux", "int8_t",
                     "tunerd_choose", "omp_in_parallel", "_init");
         *name; name++)
        cr_assert(c_name_is_taken(*name), "%s", *name);
    for (const char *const *name =
             STRINGS("gemm", "GEMM", "add", "softmax", "dot_t", "scale", "in");
         *name; name++)
        cr_assert_not(c_name_is_taken(*name), "%s", *name);
}
