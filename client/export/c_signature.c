#include "client/export/c_signature.h"

#include <string.h>

#include "base/json.h"
#include "client/export/c_names.h"
#include "client/export/c_platform.h"

#define ARG C_ARGUMENT_PREFIX
enum { LINE_WIDTH = 100, GPU_TENSOR_ALIGNMENT = 16 };

static const char narrow_text[] =
#include "narrow.c.quoted"
    ;

static bool is_narrow_scalar(const Param *param) {
    return param->kind == PARAM_SCALAR && elem_is_narrow_float(param->type);
}

/* With its trailing space or star. C has no floats of 8 or 16 bits: a tensor holds their bits. */
static const char *c_type(Arena *arena, const Param *param) {
    ElemType type = param->type;
    bool tensor = param->kind == PARAM_TENSOR;
    if (elem_is_narrow_float(type) && (!tensor || type == ELEM_TF32))
        type = ELEM_F32;
    const char *name = type == ELEM_BOOL  ? "bool"
                       : type == ELEM_F32 ? "float"
                       : type == ELEM_F64
                           ? "double"
                           : arena_format(arena, "%sint%d_t", elem_is_signed(type) ? "" : "u",
                                          8 * elem_bytes(type));
    return arena_format(arena, "%s%s%s", tensor && !param->written ? "const " : "", name,
                        tensor ? " *" : " ");
}

static const char *describe_param(Arena *arena, const Param *param) {
    CLEANUP(text_done) Text text = {0};
    text_printf(&text, "%s: %s", param->name,
                param->kind == PARAM_DIM ? "dimension" : elem_name(param->type));
    for (int axis = 0; axis < param->rank; axis++) {
        text_puts(&text, axis ? ", " : "[");
        formula_print(param->extents[axis], &text);
    }
    for (int axis = 0; axis < param->rank && param->strides[0]; axis++) {
        text_puts(&text, axis ? ", " : "] strides [");
        formula_print(param->strides[axis], &text);
    }
    text_puts(&text, param->rank ? "]" : "");
    if (param->kind == PARAM_TENSOR && param->written)
        text_puts(&text, param->read ? ", read and written" : ", written");
    return arena_strdup(arena, text_string(&text));
}

typedef struct Argument {
    const char *type, *name, *meaning;
} Argument;

typedef VEC(Argument) Arguments;

static Arguments list_arguments(Arena *arena, const Variants *variants) {
    Arguments arguments = {0};
    vec_each (param, &variants->params)
        vec_push(arena, &arguments,
                 {c_type(arena, param), arena_format(arena, ARG "%s", param->name),
                  describe_param(arena, param)});
    if (c_platform_of(variants)->is_gpu)
        vec_push(arena, &arguments, {"void *", "stream", c_platform_of(variants)->stream});
    return arguments;
}

/* The names stand in comments, where no macro of the caller's can reach them. */
static void write_prototype(Arena *arena, Arguments arguments, const char *function, Text *out) {
    text_printf(out, "int %s(%s", function, arguments.count ? "\n" : "void");
    for (int i = 0; i < arguments.count; i++) {
        const char *type = arguments.items[i].type;
        int length = (int)strlen(type);
        text_printf(out, "    %-17s /* ",
                    arena_format(arena, "%.*s%s", length - (type[length - 1] == ' '), type,
                                 i + 1 < arguments.count ? "," : ""));
        c_append_comment(arguments.items[i].meaning, out);
        text_puts(out, " */\n");
    }
    text_puts(out, ");\n");
}

static bool has_journal(const Variants *variants) {
    vec_each (variant, &variants->all)
        if (variant->plan.messages.count > 0)
            return true;
    return false;
}

void c_signature_write_header(Arena *arena, const Variants *variants, const char *function,
                              Text *out) {
    text_printf(
        out,
        "#ifndef TUNERD_%s_H\n#define TUNERD_%s_H\n\n"
        "#include <stdbool.h>\n#include <stdint.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s"
        "%s * Tensors without strides are dense and row-major. One that is written overlaps no\n"
        " * other, nor itself.\n"
        "%s",
        function, function, c_platform_of(variants)->contract,
        !has_journal(variants) ? ""
        : c_platform_of(variants)->is_gpu
            ? " * If an assert fails the kernel traps, and the driver's next call on the stream "
              "says so.\n"
            : " * If an assert fails it returns 6, and the outputs are unfinished.\n",
        variants->all.items->plan.constants.count > 0
            ? " * It fills __constant__ memory, which all calls on a device share. Calls that "
              "differ in\n"
              " * that data must come from one thread and on one stream, or else wait for each "
              "other.\n"
            : " * Any number of threads may call it at once.\n");
    vec_each (variant, &variants->all) {
        const json_t *shape = json_object_get(variant->result, "shape");
        c_append_members(variant == variants->all.items ? " *\n * Tuned for " : " * and for   ",
                         shape, out);
        text_puts(out, json_object_size(shape) ? "\n" : "");
    }
    text_puts(out, " */\n");
    write_prototype(arena, list_arguments(arena, variants), function, out);
    text_puts(out, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
}

static void write_signature(Arguments arguments, const char *function, Text *out) {
    int indent = (int)strlen(function) + 5, column = indent;
    text_printf(out, "int %s(%s", function, arguments.count ? "" : "void");
    vec_each (argument, &arguments) {
        int width = (int)(strlen(argument->type) + strlen(argument->name));
        if (argument > arguments.items) {
            bool wraps = column + width + 5 > LINE_WIDTH;
            text_printf(out, wraps ? ",\n%*s" : ",%*s", wraps ? indent : 1, "");
            column = wraps ? indent : column + 2;
        }
        text_printf(out, "%s%s", argument->type, argument->name);
        column += width;
    }
    text_puts(out, ") {\n");
}

static void write_check(const Param *param, bool is_gpu, Text *out) {
    if (param->kind == PARAM_DIM)
        text_printf(out, "    if (" ARG "%s < 0)\n        return TUNERD_ILLEGAL;\n", param->name);
    if (param->kind == PARAM_TENSOR && is_gpu)
        text_printf(out,
                    "    if ((uintptr_t)" ARG "%s %% %d != 0)\n        return TUNERD_MISALIGNED;\n",
                    param->name, GPU_TENSOR_ALIGNMENT);
}

/* CPU code takes a tensor's data. A GPU's driver takes the address of every argument. */
static void write_argument(const Param *param, bool is_gpu, Text *out) {
    const ElemInfo *info = &elem_info[param->type];
    int bits = 8 * info->bytes;
    if (param->kind == PARAM_TENSOR && !is_gpu)
        text_printf(out, "        %s" ARG "%s,\n", param->written ? "" : "(void *)(uintptr_t)",
                    param->name);
    else if (is_narrow_scalar(param))
        text_printf(out,
                    "        &(uint%d_t){(uint%d_t)(tunerd_narrow(" ARG "%s, %d, %d) << %d)},\n",
                    bits, bits, param->name, info->exponent_bits, info->precision_bits - 1,
                    bits - info->exponent_bits - info->precision_bits);
    else
        text_printf(out, "        &" ARG "%s,\n", param->name);
}

static bool has_narrow_scalar(const Params *params) {
    vec_each (param, params)
        if (is_narrow_scalar(param))
            return true;
    return false;
}

/* A library prints nothing. On a CPU its journal has room for the assert that fails. On a GPU it
 * has none, since nobody waits to read it. */
static void write_dispatch(const Variants *variants, Text *out) {
    bool is_gpu = c_platform_of(variants)->is_gpu, reports = has_journal(variants);
    if (reports && !is_gpu)
        text_printf(out, "    uint64_t journal[%d] = {0};\n", JOURNAL_RECORDS);
    text_puts(out, "    void *args[] = {\n");
    for (int passed = 1; passed >= 0; passed--)
        for (int i = 0; i < variants->params.count; i++)
            if (plan_passes(&variants->all.items->plan, i) == passed)
                write_argument(&variants->params.items[i], is_gpu, out);
    if (reports)
        text_printf(out, "        %s,\n        &(int64_t){%d},\n",
                    is_gpu ? "&(void *){NULL}" : "journal", is_gpu ? 0 : JOURNAL_RECORDS);
    text_printf(out,
                "%s    };\n    int status = tunerd_dispatch(&shape, &(tunerd_call){args%s});\n",
                variants->params.count ? "" : "        NULL,\n", is_gpu ? ", stream" : "");
    if (reports && !is_gpu)
        text_printf(out, "    status = journal[%d] ? TUNERD_ASSERT_FAILED : status;\n",
                    JOURNAL_FAILURE);
    text_puts(out, "    return status;\n}\n");
}

void c_signature_write_function(Arena *arena, const Variants *variants, const char *function,
                                Text *out) {
    const Params *params = &variants->params;
    bool is_gpu = c_platform_of(variants)->is_gpu;
    text_puts(out, has_narrow_scalar(params) ? narrow_text : "");
    write_signature(list_arguments(arena, variants), function, out);
    vec_each (param, params)
        write_check(param, is_gpu, out);
    text_puts(out, "    tunerd_shape shape = {0};\n");
    vec_each (param, params)
        if (param_is_in_shape(param))
            text_printf(out, "    shape." ARG "%s = %s" ARG "%s;\n", param->name,
                        param->type == ELEM_U64 ? "(int64_t)" : "", param->name);
    write_dispatch(variants, out);
}
