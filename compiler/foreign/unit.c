/* unit.c: the text that a compiler is given. A tuned name may be any word, so every name in the
 * glue has the prefix that no source uses. */
#include <inttypes.h>

#include "compiler/foreign/build.h"

/* By ElemType. A GPU's narrow floats come with the header that declares them. */
typedef struct CType {
    const char *in_c, *in_cuda, *in_hip, *header;
} CType;

static const CType c_types[ELEM_COUNT] = {
    [ELEM_BOOL] = {"_Bool", "bool", "bool"},
    [ELEM_I8] = {"signed char"},
    [ELEM_U8] = {"unsigned char"},
    [ELEM_I16] = {"short"},
    [ELEM_U16] = {"unsigned short"},
    [ELEM_I32] = {"int"},
    [ELEM_U32] = {"unsigned"},
    [ELEM_I64] = {"long"},
    [ELEM_U64] = {"unsigned long"},
    [ELEM_F8E4M3] = {"unsigned char", "__nv_fp8_e4m3", "__hip_fp8_e4m3", "fp8"},
    [ELEM_F8E5M2] = {"unsigned char", "__nv_fp8_e5m2", "__hip_fp8_e5m2", "fp8"},
    [ELEM_F16] = {"_Float16", "__half", "__half", "fp16"},
    [ELEM_BF16] = {"__bf16", "__nv_bfloat16", "__hip_bfloat16", "bf16"},
    [ELEM_TF32] = {"float"},
    [ELEM_F32] = {"float"},
    [ELEM_F64] = {"double"},
};

static const char *type_name(Language language, ElemType elem) {
    const CType *type = &c_types[elem];
    const char *own = language == LANGUAGE_CUDA ? type->in_cuda : type->in_hip;
    return language != LANGUAGE_C && own ? own : type->in_c;
}

void unit_define_names(const Build *build, Text *out) {
    vec_each (choice, &build->kernel->types)
        text_printf(out, "#define %s %s\n", choice->name,
                    type_name(kernel_language(build->kernel), choice->chosen));
    vec_each (constant, build->config)
        text_printf(out,
                    constant->value < 0 ? "#define %s (%" PRId64 ")\n" : "#define %s %" PRId64 "\n",
                    constant->name, constant->value);
}

/* Headers come first, since a tuned name may be a word that they use. */
static void write_macros(const Build *build, Text *out) {
    Language language = build->kernel->foreign->language;
    vec_each (choice, &build->kernel->types)
        if (language != LANGUAGE_C && c_types[choice->chosen].header)
            text_printf(out, "#include <%s_%s.h>\n", language == LANGUAGE_CUDA ? "cuda" : "hip/hip",
                        c_types[choice->chosen].header);
    text_printf(out,
                "#define TUNERD 1\n#define tunerd_pragma(...) _Pragma(#__VA_ARGS__)\n"
                "#define " GLUE_UNROLL "(...) tunerd_pragma(%sunroll __VA_ARGS__)\n",
                language == LANGUAGE_C ? "GCC " : "");
    unit_define_names(build, out);
}

/* A compiler only warns of a macro that is defined twice, and all variants would be the same. */
static void write_macro_checks(const Build *build, Text *out) {
    vec_each (constant, build->config)
        text_printf(out,
                    "#if defined(%1$s)\n#if %1$s != %2$" PRId64 "\n"
                    "#error the source defines the tuned name %1$s itself; put that under ifndef\n"
                    "#endif\n#endif\n",
                    constant->name, constant->value);
}

/* The brackets make a function that does not exist an error. */
static void write_c_glue(const Build *build, Text *out) {
    static const char heading[] =
        "void " GLUE_ENTRY "(void *const *tunerd_args, const long *tunerd_grid, "
        "void *tunerd_scratch, int tunerd_threads)";
    text_printf(out,
                "extern int tunerd_get_threads(void) __asm__(\"omp_get_max_threads\");\n"
                "extern void tunerd_set_threads(int) __asm__(\"omp_set_num_threads\");\n"
                "%1$s;\n%1$s {\n"
                "    int tunerd_before = tunerd_get_threads();\n"
                "    (void)tunerd_args, (void)tunerd_grid, (void)tunerd_scratch;\n"
                "    tunerd_set_threads(tunerd_threads);\n"
                "    (%2$s)(",
                heading, build->kernel->function);
    for (int i = 0; i < build->kernel->n_declared; i++) {
        const Param *param = &build->plan->params.items[i];
        text_puts(out, i ? ", " : "");
        if (param->kind != PARAM_TENSOR)
            text_printf(out, "*(const %s *)", type_name(LANGUAGE_C, param->type));
        text_printf(out, "tunerd_args[%d]", i);
    }
    text_puts(out, ");\n    tunerd_set_threads(tunerd_before);\n}\n");
}

/* A launch copies bytes with no conversion, so each parameter's *kind* must be the signature's:
 * its size, negative for a float or a double, 0 for a pointer, and 99 past the last. */
static const char kinds_text[] =
    "template <typename tunerd_t> struct tunerd_kind { enum { tunerd_is = sizeof(tunerd_t) }; };\n"
    "template <typename tunerd_t> struct tunerd_kind<tunerd_t *> { enum { tunerd_is = 0 }; };\n"
    "template <> struct tunerd_kind<float> { enum { tunerd_is = -4 }; };\n"
    "template <> struct tunerd_kind<double> { enum { tunerd_is = -8 }; };\n"
    "template <int, typename> struct tunerd_param { enum { tunerd_is = 99 }; };\n"
    "template <int tunerd_i, typename tunerd_t, typename... tunerd_rest>\n"
    "struct tunerd_param<tunerd_i, void (*)(tunerd_t, tunerd_rest...)>\n"
    "    : tunerd_param<tunerd_i - 1, void (*)(tunerd_rest...)> {};\n"
    "template <typename tunerd_t, typename... tunerd_rest>\n"
    "struct tunerd_param<0, void (*)(tunerd_t, tunerd_rest...)> : tunerd_kind<tunerd_t> {};\n";

static void write_kind_check(int index, int kind, const char *fault, Text *out) {
    text_printf(out,
                "static_assert(tunerd_param<%d, decltype(" GLUE_ENTRY
                ")>::tunerd_is == %d, \"%s\");\n",
                index, kind, fault);
}

static void write_gpu_glue(const Build *build, Text *out) {
    const LaunchPlan *plan = build->plan;
    text_printf(out, "__device__ auto " GLUE_ENTRY " = &%s;\n%s", build->kernel->function,
                kinds_text);
    for (int i = 0; i < plan->constants.count; i++)
        text_printf(out, "__device__ auto " GLUE_CONSTANT "%d = &%s;\n", i,
                    plan->constants.items[i].symbol);
    int n_passed = 0;
    for (int i = 0; i < build->kernel->n_declared; i++) {
        const Param *param = &plan->params.items[i];
        bool is_tensor = param->kind == PARAM_TENSOR;
        int bytes = elem_bytes(param->type),
            sign = elem_is_float(param->type) && bytes >= 4 ? -1 : 1;
        if (plan_passes(plan, i))
            write_kind_check(n_passed++, is_tensor ? 0 : sign * bytes,
                             arena_format(build->arena, "the function must take %s for %s",
                                          is_tensor ? "a pointer" : elem_name(param->type),
                                          param->name),
                             out);
    }
    write_kind_check(n_passed, 99, "the function has more parameters than the kernel", out);
}

int unit_write(Build *build) {
    const ForeignSource *source = build->kernel->foreign;
    Text *out = &build->unit;
    text_puts(out, "#line 1 \"" GLUE_FILE "\"\n");
    write_macros(build, out);
    text_puts(out, "#line 1 \"" UNIT_FILE "\"\n");
    int r = shield_includes(build, source->files.items, out);
    text_puts(out, "\n\n#line 1 \"" GLUE_FILE "\"\n");
    write_macro_checks(build, out);
    (source->language == LANGUAGE_C ? write_c_glue : write_gpu_glue)(build, out);
    return r;
}
