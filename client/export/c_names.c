#include "client/export/c_names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <gnu/lib-names.h>
#include <string.h>

#include "base/json.h"

/* Keywords of C and C++, then what compilers and standard headers define that is not a symbol. */
static const char taken_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short"
    " signed sizeof static static_assert static_cast struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void"
    " volatile while xor xor_eq"
    " EOF FILE I INFINITY NAN NULL alloca assert atexit complex defined fpclassify i386 imaginary"
    " isfinite isgreater isless isnormal isunordered linux main noreturn offsetof ptrdiff_t "
    "signbit size_t ssize_t std"
    " stdbool stddef stdint stdlib uint ulong unix unreachable ushort wchar_t ";

static const char *const taken_patterns[] = {
    "_*",       "int*_t",         "uint*_t",   "char*_t",   "*div_t",    "tunerd_*",
    "TUNERD_*", "omp_*",          "GOMP_*",    "va_*",      "EXIT_*",    "RAND_MAX",
    "SIZE_MAX", "INT*_M[AI][XN]", "UINT*_MAX", "pthread_*", "PTHREAD_*", "RTLD_*",
    "CLOCK*",   "SCHED_*",        "clock*_t",  "time*_t",   "locale_t",  "pid_t",
};

bool c_is_identifier(const char *name) {
    for (const char *at = name; *at; at++)
        if (*at != '_' && !isalnum((unsigned char)*at))
            return false;
    return *name && !isdigit((unsigned char)*name);
}

static bool library_defines(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_LAZY);
    bool defined = handle && dlsym(handle, name);
    if (handle)
        dlclose(handle);
    return defined;
}

bool c_name_is_taken(const char *name) {
    for (size_t i = 0; i < COUNT_OF(taken_patterns); i++)
        if (fnmatch(taken_patterns[i], name, 0) == 0)
            return true;
    CLEANUP(freep) char *word = xformat(" %s ", name);
    return strstr(taken_words, word) || library_defines(LIBC_SO, name) ||
           library_defines(LIBM_SO, name);
}

void c_append_comment(const char *text, Text *out) {
    for (const char *at = text; *at; at++) {
        text_append(out, *at < ' ' || *at > '~' || *at == '\\' ? " " : at, 1);
        if (starts_with(at, "*/") || starts_with(at, "/*") || starts_with(at, "??"))
            text_puts(out, " ");
    }
}

void c_append_members(const char *before, const json_t *object, Text *out) {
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

void c_append_string(const char *bytes, size_t length, Text *out) {
    text_puts(out, "    \"");
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = bytes[i];
        if (byte == '\n')
            text_puts(out, i + 1 < length ? "\\n\"\n    \"" : "\\n");
        else if (byte == '\t')
            text_puts(out, "\\t");
        else if (byte < ' ' || byte > '~' || strchr("\"\\?", byte))
            text_printf(out, "\\%03o", byte);
        else
            text_append(out, &byte, 1);
    }
    text_puts(out, "\"");
}
