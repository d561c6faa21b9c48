/* team.c: idle devices of one class share a job's trials. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/unit/tuner/rig.h"

TestSuite(team, .timeout = 600);

typedef struct Assistant {
    pthread_t thread;
    Tuner *tuner;
    const DeviceInfo *device;
    int most_looks; /* before it is called away, unless 0 */
    int n_looks, n_stays;
    atomic_bool is_done;
} Assistant;

static bool is_called_away(void *context) {
    Assistant *assistant = context;
    return assistant->most_looks && ++assistant->n_looks % assistant->most_looks == 0;
}

static void *assist(void *context) {
    Assistant *assistant = context;
    for (; !assistant->is_done; usleep(1000))
        assistant->n_stays +=
            tuner_assist(assistant->tuner, assistant->device, &(Host){assistant, is_called_away});
    return NULL;
}

/* Gives how often the assistant joined. */
static int tune_with_help(Rig *rig, const char *device, int most_looks) {
    Assistant assistant = {.tuner = rig->tuner, .most_looks = most_looks};
    cr_assert_eq(tuner_find_device(rig->tuner, device, &rig->diag, &assistant.device), 0);
    pthread_create(&assistant.thread, NULL, assist, &assistant);
    rig_tune(rig, rig_json(rig, "{'shape': {'N': 1000}, 'strategy': 'random'}"));
    assistant.is_done = true;
    pthread_join(assistant.thread, NULL);
    return assistant.n_stays;
}

static int count_tried_on(const Rig *rig, const char *device) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(rig->trials); i++)
        count += streq(json_get_string(json_array_get(rig->trials, i), "device", ""), device);
    return count;
}

Test(team, two_devices_share_the_trials_and_their_verdicts_hold) {
    CLEANUP(rig_done)
    Rig rig = rig_make_mock(DOUBLING("4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60"),
                            "{'devices': 2, '20': {'ms': 0.5}, '24': {'spoil': 'large'},"
                            " '28': {'fault_at': 1}, '32': {'spoil': 'large'}}");
    cr_assert_gt(tune_with_help(&rig, "mock:1", 0), 0);
    cr_assert_eq(json_array_size(rig.trials), 15);
    cr_assert_gt(count_tried_on(&rig, "mock:1"), 0);
    cr_assert_gt(count_tried_on(&rig, "mock"), 0);
    cr_assert_eq(rig_count(&rig, "ok"), 12, "%s", rig_story(&rig));
    assert_trial(&rig, 28, "crashed", "illegal address");
    cr_assert_eq(rig_winner(&rig), 20);
}

Test(team, a_device_that_is_called_away_costs_no_trial) {
    CLEANUP(rig_done) Rig rig = rig_make_mock(DOUBLING("2, 1024"), "{'devices': 2}");
    cr_assert_gt(tune_with_help(&rig, "mock:1", 20), 0);
    cr_assert_eq(json_array_size(rig.trials), 10);
    cr_assert_eq(rig_count(&rig, "ok"), 10, "%s", rig_story(&rig));
}

Test(team, a_device_of_another_class_never_joins) {
    CLEANUP(rig_done) Rig rig = rig_make_mock(DOUBLING("4, 128"), "{}");
    cr_assert_eq(tune_with_help(&rig, "cpu", 0), 0);
}
