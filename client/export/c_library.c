#include "client/export/c_library.h"

#include <string.h>

#include "base/json.h"
#include "client/export/c_formula.h"
#include "client/export/c_names.h"

#define ARG C_ARGUMENT_PREFIX
enum { LINE_WIDTH = 100 };

static const char types_text[] = "typedef struct tunerd_launch {\n"
                                 "    int64_t grid[3], scratch_bytes;\n"
                                 "} tunerd_launch;\n"
                                 "\n"
                                 "typedef void tunerd_code(void *const *args, const int64_t "
                                 "grid[3], void *scratch, int32_t threads);\n"
                                 "\n"
                                 "typedef struct tunerd_variant {\n"
                                 "    tunerd_code *code;\n"
                                 "    bool (*plan)(const tunerd_shape *shape, tunerd_launch "
                                 "*launch); /* false if it is not legal */\n"
                                 "    tunerd_shape tuned;\n"
                                 "} tunerd_variant;\n"
                                 "\n";

static const char ratio_text[] =
    "/* 2 to the power |log2((a + 1) / (b + 1))|, carried on to negative values. */\n"
    "static double tunerd_ratio(int64_t a, int64_t b) {\n"
    "    double x = a < 0 ? 1 / (1 - (double)a) : 1 + (double)a;\n"
    "    double y = b < 0 ? 1 / (1 - (double)b) : 1 + (double)b;\n"
    "    return x < y ? y / x : x / y;\n"
    "}\n"
    "\n";

static const char f16_text[] =
    "/* Rounds to nearest-even. */\n"
    "static uint16_t tunerd_to_f16(float value) {\n"
    "    union { float f; uint32_t u; } in = {value};\n"
    "    uint32_t sign = in.u >> 16 & 0x8000, rest = in.u & 0x7fffffff;\n"
    "    if (rest >= 0x47800000)\n"
    "        return (uint16_t)(sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00));\n"
    "    if (rest < 0x33000000)\n"
    "        return (uint16_t)sign;\n"
    "    uint32_t shift = rest < 0x38800000 ? 126 - (rest >> 23) : 13;\n"
    "    rest = rest < 0x38800000 ? (rest & 0x7fffff) | 0x800000 : rest - 0x38000000;\n"
    "    return (uint16_t)(sign | (rest + (1u << (shift - 1)) - 1 + (rest >> shift & 1)) >> "
    "shift);\n"
    "}\n"
    "\n";

static const char bf16_text[] = "/* Rounds to nearest-even. */\n"
                                "static uint16_t tunerd_to_bf16(float value) {\n"
                                "    union { float f; uint32_t u; } in = {value};\n"
                                "    if ((in.u & 0x7fffffff) > 0x7f800000)\n"
                                "        return (uint16_t)(in.u >> 16 | 0x40);\n"
                                "    return (uint16_t)((in.u + 0x7fff + (in.u >> 16 & 1)) >> 16);\n"
                                "}\n"
                                "\n";

static const char runtime_text[] =
    "/* Scratch memory is kept between calls. A call takes a buffer out of a slot and puts it "
    "back\n"
    " * afterwards, so calls that overlap never share one. */\n"
    "typedef struct tunerd_scratch {\n"
    "    int64_t bytes; /* that follow this header */\n"
    "} __attribute__((aligned(64))) tunerd_scratch;\n"
    "\n"
    "enum { TUNERD_SLOTS = 256, TUNERD_HUGE_PAGE = 2 << 20 };\n"
    "static tunerd_scratch *tunerd_slots[TUNERD_SLOTS];\n"
    "\n"
    "/* A large buffer asks for huge pages, as it did when the variants were timed. */\n"
    "static tunerd_scratch *tunerd_new_scratch(int64_t bytes) {\n"
    "    size_t unit = bytes >= TUNERD_HUGE_PAGE ? TUNERD_HUGE_PAGE : sizeof(tunerd_scratch);\n"
    "    size_t size = (sizeof(tunerd_scratch) + (size_t)bytes + unit - 1) / unit * unit;\n"
    "    void *memory;\n"
    "    if (posix_memalign(&memory, unit, size) != 0)\n"
    "        return NULL;\n"
    "    if (unit == TUNERD_HUGE_PAGE)\n"
    "        madvise(memory, size, MADV_HUGEPAGE);\n"
    "    tunerd_scratch *scratch = (tunerd_scratch *)memory;\n"
    "    scratch->bytes = (int64_t)(size - sizeof *scratch);\n"
    "    return scratch;\n"
    "}\n"
    "\n"
    "static tunerd_scratch *tunerd_take_scratch(int64_t bytes) {\n"
    "    tunerd_scratch *scratch = NULL;\n"
    "    for (int i = 0; i < TUNERD_SLOTS && !scratch; i++)\n"
    "        if (__atomic_load_n(&tunerd_slots[i], __ATOMIC_RELAXED))\n"
    "            scratch = __atomic_exchange_n(&tunerd_slots[i], NULL, __ATOMIC_ACQUIRE);\n"
    "    if (scratch && scratch->bytes >= bytes)\n"
    "        return scratch;\n"
    "    free(scratch);\n"
    "    return tunerd_new_scratch(bytes);\n"
    "}\n"
    "\n"
    "static void tunerd_keep_scratch(tunerd_scratch *scratch) {\n"
    "    for (int i = 0; i < TUNERD_SLOTS && scratch; i++)\n"
    "        if (!__atomic_load_n(&tunerd_slots[i], __ATOMIC_RELAXED))\n"
    "            scratch = __atomic_exchange_n(&tunerd_slots[i], scratch, __ATOMIC_ACQ_REL);\n"
    "    free(scratch);\n"
    "}\n"
    "\n"
    "__attribute__((destructor)) static void tunerd_free_scratch(void) {\n"
    "    for (int i = 0; i < TUNERD_SLOTS; i++)\n"
    "        free(__atomic_exchange_n(&tunerd_slots[i], NULL, __ATOMIC_ACQUIRE));\n"
    "}\n"
    "\n"
    "/* Of variants that are equally near, to within rounding, the first wins. */\n"
    "static const tunerd_variant *tunerd_choose(const tunerd_shape *shape, tunerd_launch *launch) "
    "{\n"
    "    const tunerd_variant *best = NULL;\n"
    "    double least = 0;\n"
    "    for (size_t i = 0; i < sizeof tunerd_variants / sizeof *tunerd_variants; i++) {\n"
    "        const tunerd_variant *variant = &tunerd_variants[i];\n"
    "        double distance = tunerd_distance(shape, &variant->tuned);\n"
    "        tunerd_launch planned;\n"
    "        if ((!best || distance < least * (1 - 1e-14)) && variant->plan(shape, &planned)) {\n"
    "            best = variant;\n"
    "            least = distance;\n"
    "            *launch = planned;\n"
    "        }\n"
    "    }\n"
    "    return best;\n"
    "}\n"
    "\n"
    "static int tunerd_dispatch(const tunerd_shape *shape, void *const *args) {\n"
    "    tunerd_launch launch = {{0, 0, 0}, 0};\n"
    "    __builtin_cpu_init();\n"
    "    const tunerd_variant *variant = tunerd_choose(shape, &launch);\n"
    "    if (!variant)\n"
    "        return 1;\n"
    "    tunerd_scratch *scratch = tunerd_take_scratch(launch.scratch_bytes);\n"
    "    if (!scratch)\n"
    "        return 2;\n"
    "    variant->code(args, launch.grid, scratch + 1, (int32_t)shape->threads);\n"
    "    tunerd_keep_scratch(scratch);\n"
    "    return 0;\n"
    "}\n"
    "\n";

static const char fits_text[] =
    "static bool tunerd_fits(const tunerd_launch *launch, int64_t most_blocks) {\n"
    "    int64_t blocks = 1;\n"
    "    for (int axis = 0; axis < 3; axis++)\n"
    "        if (launch->grid[axis] < 0 || __builtin_mul_overflow(blocks, launch->grid[axis], "
    "&blocks))\n"
    "            return false;\n"
    "    return blocks <= most_blocks && launch->scratch_bytes >= 0;\n"
    "}\n"
    "\n";

static bool is_half(ElemType type) {
    return type == ELEM_F16 || type == ELEM_BF16;
}

/* With its trailing space or star. C has no 16-bit floats: a tensor holds their bits. */
static const char *c_type(Arena *arena, const Param *param) {
    ElemType type = param->type;
    bool tensor = param->kind == PARAM_TENSOR;
    if (is_half(type))
        type = tensor ? ELEM_U16 : ELEM_F32;
    const char *name = type == ELEM_BOOL  ? "bool"
                       : type == ELEM_F32 ? "float"
                       : type == ELEM_F64
                           ? "double"
                           : arena_format(arena, "%sint%d_t", elem_is_signed(type) ? "" : "u",
                                          8 * elem_bytes(type));
    return arena_format(arena, "%s%s%s", tensor && !param->written ? "const " : "", name,
                        tensor ? " *" : " ");
}

static void write_banner(const Variants *variants, Text *out) {
    text_puts(out, C_LIBRARY_MARK "; do not edit.\n * Kernel: ");
    c_append_comment(variants->name, out);
    text_puts(out, " (");
    c_append_comment(variants->kernel, out);
    text_puts(out, ")\n * Device: ");
    c_append_comment(variants->device, out);
    text_puts(out, " */\n");
}

static void write_members(const json_t *object, const char *before, Text *out) {
    CLEANUP(freep) char *sorted = json_canonical(object);
    CLEANUP(text_done) Text pairs = {0};
    if (json_object_size(object) == 0)
        return;
    for (const char *at = sorted; *at; at++)
        if (!strchr("{}\"", *at))
            text_printf(&pairs, *at == ',' ? "%c " : "%c", *at == ':' ? '=' : *at);
    text_puts(out, before);
    c_append_comment(text_string(&pairs), out);
}

static void describe_param(const Param *param, Text *out) {
    CLEANUP(text_done) Text text = {0};
    text_printf(&text, "%s: %s", param->name,
                param->kind == PARAM_DIM ? "dimension" : elem_name(param->type));
    for (int axis = 0; axis < param->rank; axis++) {
        text_puts(&text, axis ? ", " : "[");
        formula_print(param->extents[axis], &text);
    }
    text_puts(&text, param->rank ? "]" : "");
    if (param->kind == PARAM_TENSOR && param->written)
        text_puts(&text, param->read ? ", read and written" : ", written");
    c_append_comment(text_string(&text), out);
}

/* The names stand in comments, where no macro of the caller's can reach them. */
static void write_prototype(Arena *arena, const Params *params, const char *function, Text *out) {
    text_printf(out, "int %s(%s", function, params->count ? "\n" : "void");
    vec_each (param, params) {
        const char *type = c_type(arena, param);
        const char *entry =
            arena_format(arena, "%.*s%s", (int)strlen(type) - (param->kind != PARAM_TENSOR), type,
                         param + 1 < params->items + params->count ? "," : "");
        text_printf(out, "    %-17s /* ", entry);
        describe_param(param, out);
        text_puts(out, " */\n");
    }
    text_puts(out, ");\n");
}

static void write_header(Arena *arena, const Variants *variants, const char *function, Text *out) {
    write_banner(variants, out);
    text_printf(out,
                "#ifndef TUNERD_%s_H\n#define TUNERD_%s_H\n\n"
                "#include <stdbool.h>\n#include <stdint.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
                function, function);
    text_puts(
        out,
        "/* Runs the variant tuned for the nearest legal shape on OpenMP's threads, and returns "
        "0.\n"
        " * Returns 1 if no variant is legal for this shape on this processor, and 2 if there is\n"
        " * no memory; then nothing is written. Tensors are dense and row-major, and one that is\n"
        " * written overlaps no other. Any number of threads may call it at once.\n");
    vec_each (variant, &variants->all) {
        const json_t *shape = json_object_get(variant->result, "shape");
        write_members(shape, variant == variants->all.items ? " *\n * Tuned for " : " * and for   ",
                      out);
        text_puts(out, json_object_size(shape) ? "\n" : "");
    }
    text_puts(out, " */\n");
    write_prototype(arena, &variants->params, function, out);
    text_puts(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

static void write_plan(const Variant *variant, int number, HelperSet *helpers, Text *out) {
    const LaunchPlan *plan = &variant->plan;
    text_printf(out, "/* Variant %d", number);
    write_members(json_object_get(variant->result, "config"), ": ", out);
    write_members(json_object_get(variant->result, "schedule"), "; schedule ", out);
    text_printf(
        out,
        " */\nstatic bool tunerd_plan_%d(const tunerd_shape *shape, tunerd_launch *launch) {\n"
        "    bool ok = true, legal = true;\n    (void)shape;\n",
        number);
    vec_each (feature, &plan->features)
        text_printf(out, "    legal = legal && __builtin_cpu_supports(\"%s\");\n", *feature);
    vec_each (condition, &plan->assumptions) {
        text_puts(out, "    legal = legal && ");
        c_formula_write_condition(condition->holds, helpers, out);
        text_puts(out, "; /* ");
        c_append_comment(condition->why, out);
        text_puts(out, " */\n");
    }
    for (int axis = 0; axis < 3; axis++) {
        text_printf(out, "    launch->grid[%d] = ", axis);
        c_formula_write(plan->grid[axis], helpers, out);
        text_puts(out, ";\n");
    }
    text_puts(out, "    launch->scratch_bytes = ");
    c_formula_write(plan->scratch_bytes, helpers, out);
    text_printf(out, ";\n    return legal && ok && tunerd_fits(launch, %s);\n}\n\n",
                plan->cooperative ? "shape->threads" : "INT64_MAX");
}

/* A symbol ends in a hash of its code, so variants with one symbol need one object file. */
static bool is_first_with_code(const Variants *variants, const Variant *variant) {
    for (const Variant *earlier = variants->all.items; earlier < variant; earlier++)
        if (streq(earlier->plan.symbol, variant->plan.symbol))
            return false;
    return true;
}

static void write_table(const Variants *variants, Text *out) {
    vec_each (variant, &variants->all)
        if (is_first_with_code(variants, variant))
            text_printf(out, "__attribute__((visibility(\"hidden\"))) tunerd_code %s;\n",
                        variant->plan.symbol);
    text_puts(out, "\nstatic const tunerd_variant tunerd_variants[] = {\n");
    vec_each (variant, &variants->all) {
        text_printf(out, "    {%s, tunerd_plan_%d, {.threads = 0", variant->plan.symbol,
                    (int)(variant - variants->all.items) + 1);
        vec_each (param, &variants->params) {
            if (param_is_in_shape(param)) {
                text_printf(out, ", ." ARG "%s = ", param->name);
                c_write_integer(bindings_get(&variant->shape, param->name, 0), out);
            }
        }
        text_puts(out, "}},\n");
    }
    text_puts(out, "};\n\n");
}

static void write_distance(const Params *params, Text *out) {
    CLEANUP(text_done) Text steps = {0};
    bool has_numbers = false;
    vec_each (param, params) {
        if (!param_is_in_shape(param))
            continue;
        has_numbers |= param->type != ELEM_BOOL;
        if (param->type == ELEM_BOOL)
            text_printf(&steps,
                        "    distance *= a->" ARG "%s == b->" ARG
                        "%s ? 1 : 1e40; /* a last resort */\n",
                        param->name, param->name);
        else
            text_printf(&steps, "    distance *= tunerd_ratio(a->" ARG "%s, b->" ARG "%s);\n",
                        param->name, param->name);
    }
    text_printf(out,
                "%sstatic double tunerd_distance(const tunerd_shape *a, const tunerd_shape *b) {\n"
                "    double distance = 1;\n%s    return distance;\n}\n\n",
                has_numbers ? ratio_text : "",
                steps.length ? steps.data : "    (void)a, (void)b;\n");
}

static void write_signature(Arena *arena, const Params *params, const char *function, Text *out) {
    int indent = (int)strlen(function) + 5, column = indent;
    text_printf(out, "int %s(%s", function, params->count ? "" : "void");
    vec_each (param, params) {
        const char *entry = arena_format(arena, "%s" ARG "%s", c_type(arena, param), param->name);
        if (param > params->items) {
            bool wraps = column + (int)strlen(entry) + 5 > LINE_WIDTH;
            text_printf(out, wraps ? ",\n%*s" : ",%*s", wraps ? indent : 1, "");
            column = wraps ? indent : column + 2;
        }
        text_puts(out, entry);
        column += (int)strlen(entry);
    }
    text_puts(out, ") {\n");
}

static void write_argument(const Param *param, Text *out) {
    if (param->kind == PARAM_TENSOR)
        text_printf(out, "        %s" ARG "%s,\n", param->written ? "" : "(void *)(uintptr_t)",
                    param->name);
    else if (is_half(param->type))
        text_printf(out, "        &(uint16_t){tunerd_to_%s(" ARG "%s)},\n", elem_name(param->type),
                    param->name);
    else
        text_printf(out, "        &" ARG "%s,\n", param->name);
}

static bool has_scalar(const Params *params, ElemType type) {
    vec_each (param, params)
        if (param->kind == PARAM_SCALAR && param->type == type)
            return true;
    return false;
}

static void write_function(Arena *arena, const Params *params, const char *function, Text *out) {
    text_puts(out, has_scalar(params, ELEM_F16) ? f16_text : "");
    text_puts(out, has_scalar(params, ELEM_BF16) ? bf16_text : "");
    write_signature(arena, params, function, out);
    vec_each (param, params)
        if (param->kind == PARAM_DIM)
            text_printf(out, "    if (" ARG "%s < 0)\n        return 1;\n", param->name);
    text_puts(out, "    const tunerd_shape shape = {\n"
                   "        .threads = omp_in_parallel() ? 1 : omp_get_max_threads(),\n");
    vec_each (param, params)
        if (param_is_in_shape(param))
            text_printf(out, "        ." ARG "%s = %s" ARG "%s,\n", param->name,
                        param->type == ELEM_U64 ? "(int64_t)" : "", param->name);
    text_puts(out, "    };\n    void *const args[] = {\n");
    vec_each (param, params)
        write_argument(param, out);
    text_printf(out, "%s    };\n    return tunerd_dispatch(&shape, args);\n}\n",
                params->count ? "" : "        NULL,\n");
}

static void write_source(Arena *arena, const Variants *variants, const char *function, Text *out) {
    write_banner(variants, out);
    text_printf(out,
                "#ifndef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE\n#endif\n"
                "#include \"%s.h\"\n\n#include <stdlib.h>\n#include <sys/mman.h>\n\n"
                "int omp_get_max_threads(void);\nint omp_in_parallel(void);\n\n"
                "typedef struct tunerd_shape {\n    int64_t threads;\n",
                function);
    vec_each (param, &variants->params)
        if (param_is_in_shape(param))
            text_printf(out, "    int64_t " ARG "%s;\n", param->name);
    text_printf(out, "} tunerd_shape;\n\n%s", types_text);

    CLEANUP(text_done) Text plans = {0};
    HelperSet helpers = 0;
    for (int i = 0; i < variants->all.count; i++)
        write_plan(&variants->all.items[i], i + 1, &helpers, &plans);
    c_formula_write_helpers(helpers, out);
    text_printf(out, "%s%s", fits_text, text_string(&plans));
    write_table(variants, out);
    write_distance(&variants->params, out);
    text_puts(out, runtime_text);
    write_function(arena, &variants->params, function, out);
}

LibraryFiles c_library_generate(Arena *arena, const Variants *variants, const char *function) {
    LibraryFiles files = {0};
    vec_each (variant, &variants->all)
        if (is_first_with_code(variants, variant))
            vec_push(arena, &files,
                     {.name = arena_format(arena, "%s.o", variant->plan.symbol),
                      .artifact = variant->artifact});
    CLEANUP(text_done) Text header = {0};
    CLEANUP(text_done) Text source = {0};
    write_header(arena, variants, function, &header);
    write_source(arena, variants, function, &source);
    vec_push(arena, &files,
             {arena_format(arena, "%s.h", function), arena_strdup(arena, header.data)});
    vec_push(arena, &files,
             {arena_format(arena, "%s.c", function), arena_strdup(arena, source.data)});
    return files;
}

bool c_library_needs(const char *source, const char *file_name) {
    const char *suffix = strrchr(file_name, '.');
    if (!starts_with(source, C_LIBRARY_MARK) || !suffix || !streq(suffix, ".o"))
        return false;
    CLEANUP(freep)
    char *declaration = xformat(" tunerd_code %.*s;", (int)(suffix - file_name), file_name);
    return strstr(source, declaration) != NULL;
}
