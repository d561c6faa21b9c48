/* ptx-mix FILE...: prints the instructions of each kernel's main loop, most frequent first. */
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "tests/emulator/ptx/profile.h"

enum { MAX_PTX_BYTES = 1 << 28 };

static void print_mix(const char *path, const Kernel *kernel) {
    json_auto_t *mix = profile_mix(kernel, NULL);
    const char *name;
    json_t *count;
    json_int_t total = 0;
    printf("%s: the main loop of %s\n", path, kernel->name);
    json_object_foreach (mix, name, count) {
        printf("%7lld  %s\n", json_integer_value(count), name);
        total += json_integer_value(count);
    }
    printf("%7lld  in all\n", total);
}

static int print_file(const char *path, Diag *diag) {
    CLEANUP(text_done) Text text = {0};
    CLEANUP(memory_done) Memory memory = {.capacity = SIZE_MAX};
    CLEANUP(module_freep) Module *module = NULL;
    int r = file_read(path, MAX_PTX_BYTES, diag, &text);
    if (r < 0)
        return r;
    if ((r = module_load(text_string(&text), INT_MAX, &memory, diag, &module)) < 0)
        return diag_fail(diag, r, "%s: %s", path, diag_message(diag));
    vec_each (kernel, &module->kernels)
        print_mix(path, *kernel);
    return 0;
}

int main(int argc, char **argv) {
    CLEANUP(diag_done) Diag diag = {0};
    if (argc < 2) {
        fputs("usage: ptx-mix FILE...\n", stderr);
        return 2;
    }
    for (int i = 1; i < argc; i++) {
        if (print_file(argv[i], &diag) < 0) {
            fprintf(stderr, "ptx-mix: %s\n", diag_message(&diag));
            return 1;
        }
    }
    return 0;
}
