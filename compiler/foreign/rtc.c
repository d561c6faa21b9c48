/* rtc.c: a compiler that is a library. It knows no header of the host's, so it is given the parts
 * of the standard ones that device code asks for. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/foreign/build.h"

#define INTEGERS(bits, type)                       \
    "typedef signed " type " int" #bits "_t;\n"    \
    "typedef unsigned " type " uint" #bits "_t;\n" \
    "namespace std { using ::int" #bits "_t; using ::uint" #bits "_t; }\n"
/* The compilers' own headers declare these too, and with long long. */
#define INTEGER_TYPES \
    INTEGERS(8, "char") INTEGERS(16, "short") INTEGERS(32, "int") INTEGERS(64, "long long")
#define ONCE(guard, text) "#ifndef tunerd_" #guard "\n#define tunerd_" #guard "\n" text "#endif\n"

static const struct {
    const char *names[2], *text;
} stand_ins[] = {
    {{"stdint.h", "cstdint"},
     ONCE(stdint, INTEGER_TYPES
          "typedef int64_t intptr_t;\ntypedef uint64_t uintptr_t;\n"
          "#define INT32_MAX 2147483647\n#define INT32_MIN (-2147483647 - 1)\n"
          "#define UINT32_MAX 4294967295u\n#define INT64_MAX 9223372036854775807ll\n"
          "#define INT64_MIN (-INT64_MAX - 1)\n#define UINT64_MAX 18446744073709551615ull\n"
          "#define INT8_MAX 127\n#define INT8_MIN (-128)\n#define UINT8_MAX 255\n"
          "#define INT16_MAX 32767\n#define INT16_MIN (-32768)\n#define UINT16_MAX 65535\n")},
    {{"limits.h", "climits"},
     ONCE(limits, "#define INT_MAX 2147483647\n#define INT_MIN (-2147483647 - 1)\n#define UINT_MAX "
                  "4294967295u\n")},
    {{"float.h", "cfloat"},
     ONCE(float,
          "#define FLT_MAX 3.40282347e+38f\n#define FLT_MIN 1.17549435e-38f\n"
          "#define FLT_EPSILON 1.19209290e-7f\n#define DBL_MAX 1.7976931348623157e+308\n"
          "#define DBL_MIN 2.2250738585072014e-308\n#define DBL_EPSILON 2.2204460492503131e-16\n")},
    {{"math.h", "cmath"},
     ONCE(math, "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n"
                "#define NAN __int_as_float(0x7fc00000)\n#endif\n"
                "#ifndef M_PI\n#define M_PI 3.14159265358979323846\n#endif\n")},
    {{"stddef.h", "cstddef"}},
    {{"stdio.h", "cstdio"}},
    {{"stdlib.h", "cstdlib"}},
    {{"string.h", "cstring"}},
    {{"assert.h", "cassert"},
     "#if defined(__HIP__) && !defined(assert)\n#ifdef NDEBUG\n#define assert(holds) "
     "((void)0)\n#else\n"
     "#define assert(holds) ((holds) ? (void)0 : __builtin_trap())\n#endif\n#endif\n"},
    {{"hip/hip_fp16.h", "hip/hip_vector_types.h"}},
    {{"stdbool.h", "cstdbool"}},
    {{"cuda_runtime.h", "hip/hip_runtime.h"}},
    {{"cuda_runtime_api.h", "hip/hip_runtime_api.h"}},
    {{"cuda.h", "device_launch_parameters.h"}},
};

enum { N_HEADERS = 2 * COUNT_OF(stand_ins) };

/* Each gives 0 for success. */
typedef struct Calls {
    int (*version)(int *major, int *minor);
    int (*create)(void **program, const char *text, const char *name, int n_headers,
                  const char *const *texts, const char *const *names);
    int (*compile)(void *program, int n_flags, const char *const *flags);
    int (*measure[2])(void *program, size_t *bytes); /* the log, and the code */
    int (*fetch[2])(void *program, char *out);
    int (*destroy)(void **program);
} Calls;

static bool find_call(const Rtc *rtc, const char *first, const char *middle, const char *last,
                      void *ret_call) {
    char name[64];
    snprintf(name, sizeof name, "%s%s%s%s", rtc->prefix, first, middle, last);
    void *address = dlsym(rtc->library, name);
    memcpy(ret_call, (void *)&address, sizeof address);
    return address != NULL;
}

static bool find_calls(const Rtc *rtc, Calls *calls) {
    bool found = find_call(rtc, "Version", "", "", (void *)&calls->version) &
                 find_call(rtc, "Create", "Program", "", (void *)&calls->create) &
                 find_call(rtc, "Compile", "Program", "", (void *)&calls->compile) &
                 find_call(rtc, "Destroy", "Program", "", (void *)&calls->destroy);
    for (int i = 0; i < 2; i++) {
        const char *what = i ? rtc->product : "ProgramLog";
        found &= find_call(rtc, "Get", what, "Size", (void *)&calls->measure[i]);
        found &= find_call(rtc, "Get", what, "", (void *)&calls->fetch[i]);
    }
    return found;
}

bool rtc_load(Rtc *rtc, const Strings *libraries) {
    for (int i = 0; !rtc->library && i < libraries->count; i++) {
        Calls calls;
        const struct link_map *loaded;
        if (!(rtc->library = dlopen(libraries->items[i], RTLD_LAZY | RTLD_LOCAL)))
            continue;
        if (find_calls(rtc, &calls) &&
            dlinfo(rtc->library, RTLD_DI_LINKMAP, (void *)&loaded) == 0 &&
            calls.version(&rtc->major, &rtc->minor) == 0)
            rtc->path = xstrdup(loaded->l_name);
        else
            dlclose(TAKE(rtc->library));
    }
    return rtc->library != NULL;
}

void rtc_describe(const Rtc *rtc, const char *title, Text *out) {
    text_printf(out, "%s %d.%d", title, rtc->major, rtc->minor);
    file_describe_build(rtc->path, out);
}

static bool fetch(const Calls *calls, bool is_code, void *program, Text *out) {
    size_t bytes = 0;
    if (calls->measure[is_code](program, &bytes) || bytes == 0)
        return false;
    CLEANUP(freep) char *data = xcalloc(bytes + 1, 1);
    if (calls->fetch[is_code](program, data))
        return false;
    text_append(out, data, bytes);
    return true;
}

bool rtc_compile(const Rtc *rtc, Build *build, Strings flags) {
    const char *texts[N_HEADERS], *names[N_HEADERS];
    int count = 0;
    for (int i = 0; i < N_HEADERS; i++) {
        names[count] = stand_ins[i / 2].names[i % 2];
        texts[count] = stand_ins[i / 2].text ?: "\n"; /* hiprtc refuses an empty one */
        count += !foreign_source_find(build->kernel->foreign, names[count]);
    }
    Calls calls;
    void *program = NULL;
    if (!find_calls(rtc, &calls) ||
        calls.create(&program, text_string(&build->unit), UNIT_FILE, count, texts, names))
        return false;
    bool compiled = calls.compile(program, flags.count, flags.items) == 0 &&
                    fetch(&calls, true, program, &build->code);
    if (!compiled)
        fetch(&calls, false, program, &build->log);
    calls.destroy(&program);
    return compiled;
}
