#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t bytes) {
    return checked(malloc(bytes ? bytes : 1));
}

void *xcalloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t bytes) {
    return checked(realloc(memory, bytes ? bytes : 1));
}

char *xstrdup(const char *string) {
    return checked(strdup(string));
}

char *xformat(const char *format, ...) {
    char *string;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&string, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : string);
}

void freep(void *slot) {
    free(*(void **)slot);
}

void closep(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}
