#include "compiler/front/foreign/options.h"

#include <errno.h>
#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MOST_OPTIONS = 128, MOST_OPTION_BYTES = 1024 };
enum { C = 1 << LANGUAGE_C, CUDA = 1 << LANGUAGE_CUDA, HIP = 1 << LANGUAGE_HIP };

/* A final * stands for letters, digits and "+-=._". A flag that starts with -f or -m may also start
 * with -fno- or -mno-, and CUDA's may have two dashes. */
static const struct {
    unsigned languages;
    const char *patterns;
} allowed[] = {
    {C | CUDA | HIP, "-O -O0 -O1 -O2 -O3 -std=* -w"},
    {C | HIP, "-Os -Ofast -W* -pedantic -ffast-math -ffp-contract=* -fmath-errno -ftrapping-math "
              "-fassociative-math -freciprocal-math -ffinite-math-only -fsigned-zeros "
              "-funsafe-math-optimizations -frounding-math -fstrict-aliasing -fwrapv "
              "-fsigned-char -funsigned-char -funroll-loops -finline -finline-functions "
              "-fvectorize -fslp-vectorize -fomit-frame-pointer -fbuiltin -fPIC -fpic"},
    {C, "-fopenmp -fopenmp-simd -pthread -lm -funroll-all-loops -fpeel-loops -funswitch-loops "
        "-ftree-vectorize -ftree-loop-vectorize -ftree-slp-vectorize -fvect-cost-model=* "
        "-fprefetch-loop-arrays -floop-interchange -floop-unroll-and-jam -fcx-limited-range "
        "-falign-functions=* -falign-loops=* -fschedule-insns -fsched-pressure "
        "-march=* -mtune=* -mprefer-vector-width=* -mavx* -msse* -mssse3 -mfma -mf16c -mbmi* "
        "-mpopcnt -mlzcnt -mrecip*"},
    {CUDA, "-use_fast_math -fmad=* -ftz=* -prec-div=* -prec-sqrt=* -maxrregcount=* -restrict "
           "-extra-device-vectorization -lineinfo -generate-line-info -expt-relaxed-constexpr "
           "-diag-suppress=*"},
    {HIP, "-munsafe-fp-atomics -fgpu-flush-denormals-to-zero -fgpu-approx-transcendentals "
          "-fhip-fp32-correctly-rounded-divide-sqrt -mcumode"},
};

static bool matches(const char *option, const char *pattern, size_t length) {
    bool is_open = pattern[length - 1] == '*';
    if (strncmp(option, pattern, length - is_open) != 0)
        return false;
    const char *rest = option + length - is_open;
    return !rest[is_open ? strspn(rest, ALPHANUMERIC "+-=._") : 0];
}

static bool is_listed(Arena *arena, Language language, const char *option) {
    if (starts_with(option, "-fno-") || starts_with(option, "-mno-"))
        option = arena_format(arena, "%.2s%s", option, option + strlen("-fno-"));
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        const char *pattern = allowed[i].languages >> language & 1 ? allowed[i].patterns : "";
        for (size_t length; (length = strcspn(pattern, " ")); pattern += length + !!pattern[length])
            if (matches(option, pattern, length))
                return true;
    }
    return false;
}

static int check_macro(const char *option, Diag *diag) {
    const char *name = option + 2, *end = name + strspn(name, ALPHANUMERIC "_");
    if (end == name || (*name >= '0' && *name <= '9') ||
        !strchr(option[1] == 'D' ? "=(" : "", *end) || strpbrk(option, "\r\n") ||
        option[strlen(option) - 1] == '\\')
        return diag_fail(diag, -EINVAL,
                         "the option \"%s\" must be -DNAME, -DNAME=VALUE or -UNAME, on one line",
                         option);
    return 0;
}

static int read_option(Arena *arena, Language language, const char *option, Diag *diag,
                       const char **ret_option) {
    if (strlen(option) > MOST_OPTION_BYTES)
        return diag_fail(diag, -EINVAL, "an option has at most %d bytes", MOST_OPTION_BYTES);
    if (starts_with(option, "-I")) {
        const char *folder = path_resolve(arena, "", option + 2);
        if (!folder)
            return diag_fail(
                diag, -EINVAL,
                "the option \"%s\" reaches outside the job; -I names a folder of files", option);
        *ret_option = arena_format(arena, "-I%s", *folder ? folder : ".");
        return 0;
    }
    *ret_option =
        arena_strdup(arena, option + (language == LANGUAGE_CUDA && starts_with(option, "--")));
    if (starts_with(*ret_option, "-D") || starts_with(*ret_option, "-U"))
        return check_macro(*ret_option, diag);
    if (is_listed(arena, language, *ret_option))
        return 0;
    CLEANUP(text_done) Text known = {0};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (allowed[i].languages >> language & 1)
            text_printf(&known, " %s", allowed[i].patterns);
    return diag_fail(diag, -EINVAL,
                     "the option \"%s\" is not allowed for %s, which takes -D* -U* -I*%s", option,
                     language_info[language].title, known.data);
}

int foreign_options_read(Arena *arena, Language language, const json_t *list, Diag *diag,
                         Strings *ret_options) {
    if (json_array_size(list) > MOST_OPTIONS)
        return diag_fail(diag, -EINVAL, "options may hold %d flags", MOST_OPTIONS);
    bool are_strings = !list || json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        are_strings &= json_is_string(json_array_get(list, i));
    if (!are_strings)
        return diag_fail(diag, -EINVAL, "options must be an array of strings");

    Strings options = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *option = json_string_value(json_array_get(list, i));
        if (streq(option, "-I") || streq(option, "-D") || streq(option, "-U"))
            option = arena_format(arena, "%s%s", option,
                                  json_string_value(json_array_get(list, ++i)) ?: "");
        int r = read_option(arena, language, option, diag, &option);
        if (r < 0)
            return r;
        vec_push(arena, &options, option);
    }
    *ret_options = options;
    return 0;
}
