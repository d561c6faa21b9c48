/* once.c: single compilations and runs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/unit/tuner/rig.h"

TestSuite(once, .timeout = 600);

static json_t *find_tuned(void *context, const DeviceInfo *device, const json_t *key) {
    (void)device;
    return json_integer_value(json_at(key, "shape.N")) == 6
               ? json_incref((json_t *)((Rig *)context)->incumbent)
               : NULL;
}

/* Gives the error; the reply is the rig's result. */
static int ask(Rig *rig, bool runs, const json_t *body) {
    Host host = rig_host(rig);
    json_t *reply = NULL;
    int r = runs ? tuner_run(rig->tuner, &rig->source, body, &host, find_tuned, &rig->diag, &reply)
                 : tuner_compile(rig->tuner, &rig->source, NULL, body, &host, &rig->diag, &reply);
    if ((rig->result = reply))
        json_array_append_new(rig->owned, reply);
    return r;
}

static void assert_refused(Rig *rig, bool runs, const json_t *body, int error, const char *cause) {
    cr_assert_eq(ask(rig, runs, body), error, "%s: %s", cause, diag_message(&rig->diag));
    cr_assert(strstr(diag_message(&rig->diag), cause), "%s", diag_message(&rig->diag));
}

Test(once, compiles_for_any_target_without_a_shape) {
    CLEANUP(rig_done) Rig rig = rig_make("@aligned(N = T) " DOUBLING("8, 64"));
    cr_assert_eq(ask(&rig, false,
                     rig_json(&rig, "{'target': 'x86-64-v4', 'emit': 'asm', 'config': {'T': 64}}")),
                 0);
    cr_assert(
        strstr(json_get_string(rig.blobs, json_get_string(rig.result, "blob", ""), ""), "zmm"));
    cr_assert_eq(ask(&rig, false, rig_json(&rig, "{}")), 0);
    cr_assert(starts_with(json_get_string(rig.blobs, json_get_string(rig.result, "blob", ""), ""),
                          "\177ELF"));
    cr_assert_eq(rig_winner(&rig), 8);

    assert_refused(&rig, false, rig_json(&rig, "{'target': 'z80'}"), -EINVAL, "z80");
    assert_refused(&rig, false, rig_json(&rig, "{'emit': 'exe'}"), -EINVAL, "exe");
    assert_refused(&rig, false, rig_json(&rig, "{'config': {'U': 1}}"), -EINVAL, "U in config");
    assert_refused(&rig, false, rig_json(&rig, "{'schedule': {'speed': 11}}"), -EINVAL, "speed");
    assert_refused(&rig, false, rig_json(&rig, "{'shape': {'N': 9}}"), -EINVAL, "@aligned");
}

Test(once, runs_on_files_with_the_tuned_variant) {
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("2, 8"));
    const char *x = rig_array(&rig, ELEM_F64, 1, (int64_t[]){6}, (double[]){1, 2, 3, 4, 5, 6.5});
    rig.incumbent = rig_json(&rig, "{'config': {'T': 4}, 'schedule': {'max_threads': 1}}");
    static const struct {
        const char *members;
        int tile;
    } cases[] = {{"'device': 'interp'", 2}, {"'device': 'cpu'", 4}, {"'config': {'T': 8}", 8}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_eq(
            ask(&rig, true,
                rig_json(&rig, "{'inputs': {'x': {'blob': '%s'}}, %s}", x, cases[i].members)),
            0, "%s", diag_message(&rig.diag));
        const float *y = rig_read_array(
            &rig, json_string_value(json_at(rig.result, "outputs.y.blob")), ELEM_F32);
        cr_assert(y[0] == 2 && y[5] == 13);
        cr_assert_eq(rig_winner(&rig), cases[i].tile);
        cr_assert_eq(json_object_size(json_at(rig.result, "outputs")), 1);
    }
    cr_assert_eq(ask(&rig, true, rig_json(&rig, "{'shape': {'N': 0}, 'outputs': ['x', 'y']}")), 0);
    cr_assert_eq(json_object_size(json_at(rig.result, "outputs")), 2);
}

Test(once, a_wrong_run_names_its_cause) {
    CLEANUP(rig_done) Rig rig = rig_make(DOUBLING("2, 8"));
    const char *two = rig_array(&rig, ELEM_F32, 1, (int64_t[]){2}, (float[2]){0});
    const char *square = rig_array(&rig, ELEM_F32, 2, (int64_t[]){1, 1}, (float[1]){0});
    const char *whole = rig_array(&rig, ELEM_I32, 1, (int64_t[]){1}, (int[1]){0});
    const char *garbage = arena_format(&rig.arena, "%064d", 1);
    json_object_set_new(rig.blobs, garbage, json_string("not an array"));
    assert_refused(&rig, true, rig_json(&rig, "{}"), -EINVAL, "dimension N");
    assert_refused(&rig, true,
                   rig_json(&rig, "{'shape': {'N': 3}, 'inputs': {'x': {'blob': '%s'}}}", two),
                   -EINVAL, "[2], but the tensor has [N = 3]");
    assert_refused(&rig, true, rig_json(&rig, "{'inputs': {'x': {'blob': '%s'}}}", square), -EINVAL,
                   "[1, 1]");
    assert_refused(&rig, true, rig_json(&rig, "{'inputs': {'x': {'blob': '%s'}}}", whole), -EINVAL,
                   "input x");
    assert_refused(&rig, true, rig_json(&rig, "{'inputs': {'x': {'blob': '%s'}}}", garbage),
                   -EBADMSG, "input x");
    assert_refused(&rig, true, rig_json(&rig, "{'shape': {'N': 1}, 'outputs': ['z']}"), -EINVAL,
                   "z in outputs");
    assert_refused(&rig, true, rig_json(&rig, "{'shape': {'N': 1}, 'device': 'tpu'}"), -ENOENT,
                   "tpu");
    assert_refused(&rig, true, rig_json(&rig, "{'shape': {'N': 1e15}}"), -ENOMEM, "GiB");
}

Test(once, a_run_that_never_ends_is_stopped) {
    CLEANUP(rig_done)
    Rig rig = rig_make(
        "kernel k(flag: tensor<i32>[1]) { while load_acquire(flag, 0) == 0 { }; flag[0] = 2 }");
    assert_refused(&rig, true, rig_json(&rig, "{'seconds': 0.1}"), -ETIMEDOUT,
                   "within 0.1 seconds");
    assert_refused(&rig, true, rig_json(&rig, "{'seconds': 0.1, 'device': 'interp'}"), -ETIMEDOUT,
                   "within 0.1 seconds");
    cr_assert_eq(ask(&rig, true, rig_json(&rig, "{'inputs': {'flag': {'fill': 1}}}")), 0);
}

Test(once, devices_can_be_narrowed) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(freep) char *worker = file_beside_program("unit/tuner/mock-worker");
    Tuner *tuner;
    setenv("MOCK_SCRIPT", "{\"driver\": \"driver 7\"}", true);
    cr_assert_eq(tuner_new(&(TunerOptions){worker, "mock", .sandbox.variables = "MOCK_SCRIPT"},
                           &diag, &tuner),
                 0);
    cr_assert(strstr(tuner_device_at(tuner, 0)->environment, ", driver 7"));
    cr_assert_null(tuner_device_at(tuner, 1));
    tuner_free(tuner);
    cr_assert_eq(tuner_new(&(TunerOptions){worker, "none"}, &diag, &tuner), 0);
    cr_assert_null(tuner_device_at(tuner, 0));
    tuner_free(tuner);
    cr_assert_eq(tuner_new(&(TunerOptions){worker, "cpu,cuda:9"}, &diag, &tuner), -EINVAL);
    cr_assert(strstr(diag_message(&diag), "cuda:9"));
    cr_assert_eq(tuner_new(&(TunerOptions){"/dev/null/worker"}, &diag, &tuner), -ENOENT);
}
