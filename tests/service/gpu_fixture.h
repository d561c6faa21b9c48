/* gpu_fixture.h: the daemon of a service test, on the stand-in NVIDIA driver.
 * tests/emulator/machine/script.h lists what can be scripted. */
#pragma once
#include "tests/service/fixture.h"

/* y = 2x over [N], in three variants. Their PTX has "ntid 32", "ntid 64" or "ntid 128". */
extern const char doubling_source[];

/* Starts the daemon, or starts it again on its store. `more` is NULL, or further variables. */
void start_with_gpus(const char *gpus, const char *const *more);
/* "NAME=PATH", for a file of the daemon's folder with that name. */
const char *trouble_variable(const char *name);
void set_trouble(const char *name, bool is_on);

/* A request to tune doubling_source for {N: n}, with `more` members after a comma. */
json_t *doubling_request(int n, const char *more);
json_t *device_at(int index);
bool device_is(int index, const char *state);
json_t *trials_of(const json_t *job);
/* How many of the daemon's children have loaded the driver. */
int count_driver_users(void);
/* Holds the files of the emulated machine, which workers may read and write. */
const char *machine_folder(void);
