#include "tests/bundle/blas.h"

#include <dlfcn.h>
#include <errno.h>

static void *open_in(const Blas *blas, const char *folder) {
    void *library = NULL;
    for (int version = blas->newest; !library && version >= blas->oldest; version--) {
        CLEANUP(freep) char *path = xformat("%s%s.%d", folder, blas->file, version);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

int blas_start(const Blas *blas, const char *path, Diag *diag, Text *version) {
    void *library = path ? dlopen(path, RTLD_NOW) : open_in(blas, "");
    for (const char *const *folder = blas->folders; !library && !path && *folder; folder++)
        library = open_in(blas, *folder);
    if (library)
        return blas->start(library, diag, version);
    if (path)
        return diag_fail(diag, -ENOENT, "%s", dlerror());
    return diag_fail(diag, -ENOENT, "none found; name it with --%s", blas->option);
}

/* A BLAS is column-major, so it sees each matrix transposed, and works out b' @ a'. */
int blas_multiply(const Blas *blas, const Tensor *inputs, const void *a, const void *b, void *c,
                  Diag *diag) {
    int m = (int)inputs[0].extents[0], k = (int)inputs[0].extents[1], n = (int)inputs[1].extents[1];
    return blas->queue(&(Product){n, m, k, inputs->type, b, a, c}, diag);
}

int blas_check(int status, const char *call, Diag *diag) {
    return status ? diag_fail(diag, -EIO, "%s gave the status %d", call, status) : 0;
}
