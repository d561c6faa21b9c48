#include "client/export/c_library.h"

#include <string.h>

#include "base/json.h"
#include "client/export/c_formula.h"
#include "client/export/c_names.h"
#include "client/export/c_platform.h"
#include "client/export/c_signature.h"

#define ARG C_ARGUMENT_PREFIX

static const char common_text[] =
#include "common.c.quoted"
    ;
static const char ratio_text[] =
#include "ratio.c.quoted"
    ;
static const char gpu_text[] =
#include "gpu.c.quoted"
    ;
static const char modules_text[] =
#include "modules.c.quoted"
    ;
static const char dispatch_text[] =
#include "dispatch.c.quoted"
    ;

/* Code that one or more variants run. */
typedef struct Code {
    const char *name;
    const Variant *variant;
} Code;

typedef VEC(Code) Codes;

static Codes list_codes(Arena *arena, const Variants *variants) {
    Codes codes = {0};
    vec_each (variant, &variants->all) {
        const char *name = c_platform_of(variants)->name_code(arena, variant);
        bool is_new = true;
        vec_each (code, &codes)
            is_new &= !streq(code->name, name);
        if (is_new)
            vec_push(arena, &codes, {name, variant});
    }
    return codes;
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

static void write_shape_type(const Params *params, Text *out) {
    CLEANUP(text_done) Text members = {0};
    vec_each (param, params)
        if (param_is_in_shape(param))
            text_printf(&members, "    int64_t " ARG "%s;\n", param->name);
    text_printf(out, "typedef struct tunerd_shape {\n%s} tunerd_shape;\n\n",
                members.length ? members.data : "    char nothing;\n");
}

static void write_assumptions(const LaunchPlan *plan, int number, HelperSet *helpers, Text *out) {
    text_printf(out,
                "static bool tunerd_is_legal_%d(const tunerd_shape *shape) {\n"
                "    bool ok = true, legal = true;\n    (void)shape;\n%s",
                number, plan->features.count ? "    __builtin_cpu_init();\n" : "");
    vec_each (feature, &plan->features)
        text_printf(out, "    legal = legal && __builtin_cpu_supports(\"%s\");\n", *feature);
    vec_each (condition, &plan->assumptions) {
        text_puts(out, "    legal = legal && ");
        c_formula_write_condition(condition->holds, helpers, out);
        text_puts(out, "; /* ");
        c_append_comment(condition->why, out);
        text_puts(out, " */\n");
    }
    text_puts(out, "    return legal && ok;\n}\n\n");
}

static void write_maps(const LaunchPlan *plan, HelperSet *helpers, Text *out) {
    for (int i = 0; i < plan->maps.count; i++) {
        const TensorMap *map = &plan->maps.items[i];
        text_printf(out, "    launch->maps[%d] = (tunerd_map){%d, %d, %d, {\n", i, map->param,
                    elem_bytes(plan->params.items[map->param].type), map->rank);
        for (int axis = 0; axis < map->rank; axis++) {
            text_printf(out, "        {%d, ", map->box[axis]);
            c_formula_write(map->extents[axis], helpers, out);
            text_puts(out, ", ");
            c_formula_write(map->stride_bytes[axis], helpers, out);
            text_puts(out, "},\n");
        }
        text_puts(out, "    }};\n");
    }
}

static void write_constants(const LaunchPlan *plan, HelperSet *helpers, Text *out) {
    CLEANUP(arena_done) Arena arena = {0};
    for (int i = 0; i < plan->constants.count; i++) {
        const PlanConstant *constant = &plan->constants.items[i];
        text_printf(out, "    launch->constants[%d] = (tunerd_constant){\"%s\", %d, ", i,
                    constant->symbol, plan_argument_slot(plan, constant->param));
        c_formula_write(plan_constant_bytes(&arena, plan, constant), helpers, out);
        text_puts(out, "};\n");
    }
}

static void write_plan(const LaunchPlan *plan, int number, HelperSet *helpers, Text *out) {
    text_printf(out,
                "static bool tunerd_plan_%d(const tunerd_shape *shape, int64_t units, "
                "tunerd_launch *launch) {\n    bool ok = true;\n    (void)shape, (void)units;\n",
                number);
    for (int axis = 0; axis < 3; axis++) {
        text_printf(out, "    launch->grid[%d] = ", axis);
        c_formula_write(plan->grid[axis], helpers, out);
        text_puts(out, ";\n");
    }
    write_maps(plan, helpers, out);
    write_constants(plan, helpers, out);
    text_puts(out, "    launch->scratch_bytes = ");
    c_formula_write(plan->scratch_bytes, helpers, out);
    text_printf(out, ";\n    return ok && tunerd_fits(launch, %s);\n}\n\n",
                plan->cooperative ? "units" : "INT64_MAX");
}

static void write_variants(const Variants *variants, Text *out) {
    CLEANUP(text_done) Text text = {0};
    HelperSet helpers = 0;
    for (int i = 0; i < variants->all.count; i++) {
        const Variant *variant = &variants->all.items[i];
        text_printf(&text, "/* Variant %d", i + 1);
        c_append_members(": ", json_object_get(variant->result, "config"), &text);
        c_append_members("; schedule ", json_object_get(variant->result, "schedule"), &text);
        text_puts(&text, " */\n");
        write_assumptions(&variant->plan, i + 1, &helpers, &text);
        write_plan(&variant->plan, i + 1, &helpers, &text);
    }
    c_formula_write_helpers(helpers, out);
    text_puts(out, text_string(&text));
}

static void write_tuned_shape(const Variant *variant, Text *out) {
    const char *before = "{";
    vec_each (param, &variant->plan.params) {
        if (param_is_in_shape(param)) {
            text_printf(out, "%s." ARG "%s = ", before, param->name);
            c_write_integer(bindings_get(&variant->shape, param->name, 0), out);
            before = ", ";
        }
    }
    text_puts(out, *before == '{' ? "{0}" : "}");
}

static void write_table(Arena *arena, const Variants *variants, Text *out) {
    text_puts(out, "\nstatic const struct {\n    tunerd_code *code;\n"
                   "    bool (*is_legal)(const tunerd_shape *shape);\n"
                   "    tunerd_plan *plan;\n    tunerd_shape tuned;\n} tunerd_variants[] = {\n");
    for (int i = 0; i < variants->all.count; i++) {
        const Variant *variant = &variants->all.items[i];
        text_printf(out, "    {&%s, tunerd_is_legal_%d, tunerd_plan_%d, ",
                    c_platform_of(variants)->name_code(arena, variant), i + 1, i + 1);
        write_tuned_shape(variant, out);
        text_puts(out, "},\n");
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

static void write_source(Arena *arena, const Variants *variants, const Codes *codes,
                         const char *function, Text *out) {
    const CPlatform *platform = c_platform_of(variants);
    text_printf(out,
                "#ifndef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE\n#endif\n"
                "#include \"%s.h\"\n\n%s\n",
                function, platform->includes);
    write_shape_type(&variants->params, out);
    text_printf(out, "%s%s%s%s", common_text, platform->is_gpu ? gpu_text : "", platform->runtime,
                platform->is_gpu ? modules_text : "");
    write_variants(variants, out);
    vec_each (code, codes)
        platform->declare_code(code->variant, code->name, out);
    write_table(arena, variants, out);
    write_distance(&variants->params, out);
    text_puts(out, dispatch_text);
    c_signature_write_function(arena, variants, function, out);
    vec_each (code, codes)
        if (platform->embed_code)
            platform->embed_code(code->variant, code->name, out);
}

static LibraryFile source_file(Arena *arena, const char *function, char suffix, const Text *text) {
    return (LibraryFile){arena_format(arena, "%s.%c", function, suffix),
                         arena_strdup(arena, text->data), text->length, .is_source = true};
}

LibraryFiles c_library_generate(Arena *arena, const Variants *variants, const char *function) {
    LibraryFiles files = {0};
    Codes codes = list_codes(arena, variants);
    vec_each (code, &codes)
        if (!c_platform_of(variants)->embed_code)
            vec_push(arena, &files,
                     {arena_format(arena, "%s.o", code->name), code->variant->code,
                      code->variant->code_bytes});
    CLEANUP(text_done) Text header = {0};
    CLEANUP(text_done) Text source = {0};
    write_banner(variants, &header);
    c_signature_write_header(arena, variants, function, &header);
    write_banner(variants, &source);
    write_source(arena, variants, &codes, function, &source);
    vec_push(arena, &files, source_file(arena, function, 'h', &header));
    vec_push(arena, &files, source_file(arena, function, 'c', &source));
    return files;
}

const char *c_library_command(Arena *arena, const Variants *variants, const char *folder,
                              const char *function) {
    const CPlatform *platform = c_platform_of(variants);
    const char *objects = platform->embed_code ? "" : arena_format(arena, " %s/*.o", folder);
    return arena_format(arena, "cc -O2 %s -fPIC -shared %s/*.c%s %s -o lib%s.so",
                        platform->compiler_flags, folder, objects, platform->libraries, function);
}

bool c_library_needs(const char *source, const char *file_name) {
    const char *suffix = strrchr(file_name, '.');
    if (!starts_with(source, C_LIBRARY_MARK) || !suffix || !streq(suffix, ".o"))
        return false;
    CLEANUP(freep) char *symbol = xformat("%.*s", (int)(suffix - file_name), file_name);
    CLEANUP(freep) char *declaration = xformat(" " C_OBJECT_DECLARATION, symbol);
    return strstr(source, declaration) != NULL;
}
