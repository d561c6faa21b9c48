/* confinement.h: the daemon's part in its workers' sandbox: what it hides, and what it tells. */
#pragma once
#include "daemon/settings.h"
#include "tuner/tuner.h"

/* The files that no worker may read, NULL-terminated and in the settings' arena. */
const char *const *confinement_secrets(Settings *settings);
void confinement_log(const Settings *settings, const Tuner *tuner);
