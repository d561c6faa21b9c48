#include "daemon/kernel.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"

bool is_external(const json_t *document) {
    return strcasecmp(json_get_string(document, "language", ""), EXTERNAL_LANGUAGE) == 0;
}

bool is_foreign(const json_t *document) {
    Language language = LANGUAGE_TILE;
    language_from_name(json_get_string(document, "language", ""), &language);
    return language != LANGUAGE_TILE;
}

int member_string(const json_t *body, const char *key, Diag *diag, const char **ret_value) {
    const json_t *member = json_object_get(body, key);
    if (member && !json_is_null(member) && !json_is_string(member))
        return diag_fail(diag, -EINVAL, "\"%s\" must be a string", key);
    *ret_value = json_string_value(member);
    return 0;
}

static int check_language(const json_t *body, Diag *diag) {
    if (!is_external(body))
        return 0;
    return diag_fail(diag, -EINVAL,
                     "a kernel that clients measure has no source; it serves only for "
                     "lookups, and for jobs whose language is \"external\"");
}

int kernel_parse_body(Arena *arena, const json_t *body, Diag *diag, Program **ret_program) {
    const char *text = NULL;
    int r = check_language(body, diag);
    if (r == 0)
        r = member_string(body, "source", diag, &text);
    if (r < 0)
        return r;
    if (!text)
        return diag_fail(diag, -EINVAL, "the request needs \"source\", the text of a kernel");
    return program_read(arena, text, strlen(text), body, diag, ret_program);
}

int kernel_from_source(Arena *arena, const json_t *document, Diag *diag, KernelSource *ret_source) {
    Program *program = NULL;
    const Kernel *kernel = NULL;
    const char *name;
    int r = member_string(document, "name", diag, &name);
    if (r == 0)
        r = kernel_parse_body(arena, document, diag, &program);
    if (r == 0)
        r = program_check(arena, program, name, diag, &kernel);
    if (r != 0)
        return r;
    const char *text = arena_strdup(arena, json_get_string(document, "source", ""));
    *ret_source = (KernelSource){kernel, text, strlen(text)};
    return 0;
}

int kernel_from_store(Arena *arena, Store *store, const char *id_or_name, Diag *diag,
                      KernelSource *ret_source) {
    json_auto_t *stored = NULL;
    int r = store_get_kernel(store, id_or_name, diag, &stored);
    return r < 0 ? r : kernel_from_source(arena, stored, diag, ret_source);
}

static int find_kernel(Arena *arena, Store *store, const json_t *body, Diag *diag,
                       KernelSource *ret_source) {
    const char *id, *name = NULL, *text = NULL;
    int r = member_string(body, "kernel", diag, &id);
    if (r < 0)
        return r;
    if (!id)
        return kernel_from_source(arena, body, diag, ret_source);

    r = check_language(body, diag);
    if (r == 0)
        r = member_string(body, "name", diag, &name);
    if (r == 0)
        r = member_string(body, "source", diag, &text);
    if (r < 0)
        return r;
    if (json_get_given(body, "files") || json_get_given(body, "options"))
        return diag_fail(diag, -EINVAL,
                         "files and options belong to a source, and cannot go with \"kernel\"");
    if (text)
        return diag_fail(diag, -EINVAL,
                         "the request has both \"source\" and \"kernel\"; to pick a kernel from "
                         "a source, use \"name\"");
    KernelSource source;
    r = kernel_from_store(arena, store, id, diag, &source);
    if (r < 0)
        return r;
    if (name && !streq(name, source.kernel->name))
        return diag_fail(diag, -EINVAL, "the kernel %.100s is named \"%s\", not \"%.100s\"", id,
                         source.kernel->name, name);
    const char *language = language_info[kernel_language(source.kernel)].name;
    if (json_get_given(body, "language") &&
        strcasecmp(json_get_string(body, "language", ""), language) != 0)
        return diag_fail(diag, -EINVAL, "the language of the kernel %.100s is \"%s\"", id,
                         language);
    *ret_source = source;
    return 0;
}

static const char foreign_kernel[] = "a kernel in C, CUDA C or HIP";

int kernel_admit_language(const Caller *caller, const json_t *body, Diag *diag) {
    return is_foreign(body) ? caller_require(caller, ROLE_NATIVE, foreign_kernel, diag) : 0;
}

int kernel_from_body(Arena *arena, const Caller *caller, const json_t *body, Diag *diag,
                     KernelSource *ret_source) {
    KernelSource source;
    int r = kernel_admit_language(caller, body, diag);
    if (r == 0)
        r = find_kernel(arena, caller->store, body, diag, &source);
    if (r == 0 && kernel_is_native(source.kernel))
        r = caller_require(caller, ROLE_NATIVE,
                           source.kernel->foreign
                               ? foreign_kernel
                               : "a kernel with @unchecked, assume or @intrinsic",
                           diag);
    if (r == 0)
        *ret_source = source;
    return r;
}

KernelRecord kernel_record(const KernelSource *source) {
    const Kernel *kernel = source->kernel;
    json_t *document = kernel_to_json(kernel);
    if (kernel->foreign)
        json_object_update_new(document, foreign_source_to_json(kernel->foreign));
    return (KernelRecord){kernel->id.hex, kernel->name, language_info[kernel_language(kernel)].name,
                          source->text, document};
}

void kernel_record_done(KernelRecord *record) {
    json_decref((json_t *)record->document);
}

json_t *kernel_to_json(const Kernel *kernel) {
    json_t *dims = json_array(), *space = json_object();
    vec_each (param, &kernel->params)
        if (param->kind == PARAM_DIM)
            json_array_append_new(dims, json_string(param->name));

    json_int_t size = 1;
    vec_each (constant, &kernel->constants) {
        json_t *values = json_array();
        vec_each (value, &constant->values)
            json_array_append_new(values, json_integer(*value));
        json_object_set_new(space, constant->name, values);
        if (__builtin_mul_overflow(size, constant->values.count, &size))
            size = INT64_MAX;
    }
    json_t *document =
        json_pack("{s:s, s:s, s:s, s:o, s:o, s:I}", "id", kernel->id.hex, "name", kernel->name,
                  "language", language_info[kernel_language(kernel)].name, "dims", dims, "space",
                  space, "space_size", size);
    json_object_update_new(document, kernel_heading_to_json(kernel));
    return document;
}

int blob_copy_out(Store *store, const char *sha256, int fd, Diag *diag) {
    char buffer[64 << 10];
    int64_t size = 0;
    int r = store_get_blob_size(store, sha256, diag, &size);
    for (int64_t offset = 0; r == 0 && offset < size;) {
        size_t length;
        r = store_read_blob(store, sha256, offset, buffer, sizeof buffer, diag, &length);
        if (r < 0)
            return r;
        r = fd_write_all(fd, buffer, length);
        if (r < 0)
            return diag_fail(diag, r, "cannot copy blob %s: %s", sha256, strerror(-r));
        offset += (int64_t)length;
    }
    return r;
}
