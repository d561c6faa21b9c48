/* Tensors on a device with memory of its own, here the heap. No kernel of ours can write beside a
 * tensor, so the test does. */
#include "tuner/worker/placement.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/front/front.h"

enum { X, Y, Z, LENGTH = 5 };

static int n_held;

static int allocate(size_t bytes, const char *what, Diag *diag, void **ret_memory) {
    (void)what, (void)diag;
    n_held++;
    return -posix_memalign(ret_memory, 256, bytes);
}

static void release(void *memory) {
    n_held -= memory != NULL;
    free(memory);
}

static int move(void *to, const void *from, size_t bytes, Diag *diag) {
    (void)diag;
    memcpy(to, from, bytes);
    return 0;
}

static const Backend heap = {
    .gpu = &(const GpuCalls){
        .allocate = allocate, .release = release, .upload = move, .download = move, .copy = move}};

static struct {
    Arena arena;
    Diag diag;
    Tensors problem, fork;
    Placement placement;
} rig;

/* x is only read, y only written, and z both. */
static void place(void) {
    static const char source[] =
        "kernel k(x: tensor<f32>[N], y: tensor<f32>[N], z: tensor<f32>[N]) {"
        "  y[0 :+ 8] = x[0 :+ 8]\n z[0 :+ 8] += x[0 :+ 8] }";
    Program *program;
    const Kernel *kernel;
    Bindings shape = {0};
    bindings_set(&shape, &rig.arena, "N", LENGTH);
    cr_assert_eq(program_parse(&rig.arena, source, strlen(source), &rig.diag, &program), 0);
    cr_assert_eq(program_check(&rig.arena, program, NULL, &rig.diag, &kernel), 0);
    cr_assert_eq(tensors_init(&rig.problem, &kernel->params, &shape, (double[4]){0}, &rig.diag), 0);
    for (int i = X; i <= Z; i += Z) {
        cr_assert_eq(tensors_allocate(&rig.problem, i, &rig.diag), 0);
        tensor_fill(&rig.problem.items[i], &(float){7});
    }
    cr_assert_eq(tensors_fork(&rig.fork, &rig.problem, &rig.diag), 0);
    cr_assert_eq(placement_init(&rig.placement, &heap, &rig.fork, &rig.diag), 0);
}

static void clear(void) {
    placement_done(&rig.placement);
    cr_expect_eq(n_held, 0);
    tensors_done(&rig.fork);
    tensors_done(&rig.problem);
    arena_done(&rig.arena);
}

TestSuite(placement, .init = place, .fini = clear);

static float *on_device(int index) {
    return rig.placement.args[index];
}

static float fetched(int index) {
    cr_assert_eq(placement_fetch(&rig.placement, &rig.diag), 0);
    return ((float *)rig.fork.items[index].data)[LENGTH - 1];
}

Test(placement, a_reset_restores_what_is_read_and_poisons_the_rest) {
    cr_expect_eq(on_device(X)[LENGTH - 1], 7);
    on_device(Y)[LENGTH - 1] = on_device(Z)[LENGTH - 1] = 1;
    cr_expect(fetched(Y) == 1 && fetched(Z) == 1);
    cr_assert_eq(placement_reset(&rig.placement, false, &rig.diag), 0);
    cr_expect(fetched(Y) == 1 && fetched(Z) == 7);
    cr_assert_eq(placement_reset(&rig.placement, true, &rig.diag), 0);
    fetched(Y);
    cr_expect(tensor_is_poisoned_at(&rig.fork.items[Y], LENGTH - 1));
}

Test(placement, tensors_are_aligned_and_their_guards_tell_once) {
    const char *name;
    for (int i = X; i <= Z; i++) {
        cr_expect_eq((uintptr_t)on_device(i) % 256, 0);
        for (int at = -1; at <= LENGTH; at += LENGTH + 1) {
            on_device(i)[at] = 0;
            cr_assert_eq(placement_find_overrun(&rig.placement, &rig.diag, &name), 0);
            cr_expect_eq(name, rig.fork.items[i].param->name);
            cr_assert_eq(placement_find_overrun(&rig.placement, &rig.diag, &name), 0);
            cr_expect_null(name);
        }
    }
}
