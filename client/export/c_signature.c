#include "client/export/c_signature.h"

#include <string.h>

#include "base/json.h"
#include "client/export/c_names.h"
#include "client/export/c_platform.h"

#define ARG C_ARGUMENT_PREFIX
enum { LINE_WIDTH = 100, GPU_TENSOR_ALIGNMENT = 16 };

static const char f16_text[] =
#include "f16.c.quoted"
    ;
static const char bf16_text[] =
#include "bf16.c.quoted"
    ;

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

static const char *describe_param(Arena *arena, const Param *param) {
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
        vec_push(arena, &arguments,
                 {"void *", "stream", "a CUstream or cudaStream_t; NULL is the default stream"});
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

void c_signature_write_header(Arena *arena, const Variants *variants, const char *function,
                              Text *out) {
    text_printf(out,
                "#ifndef TUNERD_%s_H\n#define TUNERD_%s_H\n\n"
                "#include <stdbool.h>\n#include <stdint.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n%s"
                " * Tensors are dense and row-major, and one that is written overlaps no other.\n"
                " * Any number of threads may call it at once.\n",
                function, function, c_platform_of(variants)->contract);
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
    if (param->kind == PARAM_TENSOR && !is_gpu)
        text_printf(out, "        %s" ARG "%s,\n", param->written ? "" : "(void *)(uintptr_t)",
                    param->name);
    else if (param->kind == PARAM_SCALAR && is_half(param->type))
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

void c_signature_write_function(Arena *arena, const Variants *variants, const char *function,
                                Text *out) {
    const Params *params = &variants->params;
    bool is_gpu = c_platform_of(variants)->is_gpu;
    text_puts(out, has_scalar(params, ELEM_F16) ? f16_text : "");
    text_puts(out, has_scalar(params, ELEM_BF16) ? bf16_text : "");
    write_signature(list_arguments(arena, variants), function, out);
    vec_each (param, params)
        write_check(param, is_gpu, out);
    text_puts(out, "    tunerd_shape shape = {0};\n");
    vec_each (param, params)
        if (param_is_in_shape(param))
            text_printf(out, "    shape." ARG "%s = %s" ARG "%s;\n", param->name,
                        param->type == ELEM_U64 ? "(int64_t)" : "", param->name);
    text_puts(out, "    void *args[] = {\n");
    vec_each (param, params)
        write_argument(param, is_gpu, out);
    text_printf(out, "%s    };\n    return tunerd_dispatch(&shape, &(tunerd_call){args%s});\n}\n",
                params->count ? "" : "        NULL,\n", is_gpu ? ", stream" : "");
}
