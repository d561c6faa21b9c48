#include "tests/bench/exported.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdlib.h>

void require_success(const Outcome *outcome) {
    cr_assert_eq(outcome->status, 0, "%s", outcome->err.data);
}

/* The library stays loaded, since OpenMP's threads outlive any call to it. */
void *export_and_load(TestDaemon *daemon, const char *file, const char *name) {
    const char *folder = folder_path(&daemon->folder, "exported");
    CLEANUP(outcome_done)
    Outcome exported = daemon_tunectl(
        daemon, STRINGS("export", file, "--device", "cpu", "--format", "c", "-o", folder));
    require_success(&exported);

    const char *library = folder_path(&daemon->folder, "libkernel.so");
    const char *script = "cc -O2 -fopenmp -fPIC -shared \"$1\"/*.c \"$1\"/*.o -lm -o \"$2\"";
    CLEANUP(outcome_done)
    Outcome built = process_run(STRINGS("sh", "-c", script, "sh", folder, library), NULL);
    require_success(&built);

    void *handle = dlopen(library, RTLD_NOW);
    cr_assert_not_null(handle, "%s", dlerror());
    void *function = dlsym(handle, name);
    cr_assert_not_null(function, "%s", dlerror());
    return function;
}

float *random_matrix(Rng *rng, int n) {
    float *matrix = aligned_alloc(64, sizeof(float) * n * n);
    cr_assert_not_null(matrix);
    for (int i = 0; i < n * n; i++)
        matrix[i] = (float)(2 * rng_unit(rng) - 1);
    return matrix;
}
