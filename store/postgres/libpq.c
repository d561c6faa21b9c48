#include "store/postgres/libpq.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

Libpq libpq;
static char failure[300];

static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        snprintf(failure, sizeof failure, "it lacks %s", name);
    return function;
}

static void load(void) {
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(failure, sizeof failure, "%s", dlerror());
        return;
    }
#define AS_LOOKUP(name) libpq.name = find(library, #name);
    LIBPQ_FUNCTIONS(AS_LOOKUP)
}

int libpq_load(Diag *diag) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*failure)
        return diag_fail(diag, -ENOTSUP, "it needs libpq 14 or later (the package libpq5): %s",
                         failure);
    return 0;
}
