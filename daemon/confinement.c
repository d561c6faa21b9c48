#include "daemon/confinement.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "store/store.h"

const char *const *confinement_secrets(Settings *settings) {
    Arena *arena = &settings->arena;
    const char *home = getenv("HOME");
    const char *const files[] = {
        store_location_is_url(settings->store) ? NULL : settings->store,
        settings->store_password_file,
        settings->config,
        settings->admin_token_file,
        settings->tls_key,
        /* Where libpq finds its passwords and its key. */
        getenv("PGPASSFILE"),
        getenv("PGSERVICEFILE"),
        getenv("PGSSLKEY"),
        home ? arena_format(arena, "%s/.pg", home) : NULL,
        home ? arena_format(arena, "%s/.postgresql", home) : NULL,
    };
    const char **secrets = arena_array(arena, const char *, COUNT_OF(files) + 1);
    for (size_t i = 0, count = 0; i < COUNT_OF(files); i++)
        if (files[i] && *files[i])
            secrets[count++] = files[i];
    return secrets;
}

static void warn_of_absent_paths(const char *setting, const char *list) {
    CLEANUP(freep) char *copy = list ? xstrdup(list) : NULL;
    for (char *rest = copy, *path; (path = strsep(&rest, ":"));)
        if (*path && access(path, F_OK) < 0)
            log_at(LOG_WARNING, "%s: %s: %m", setting, path);
}

void confinement_log(const Settings *settings, const Tuner *tuner) {
    CLEANUP(text_done) Text walls = {0};
    sandbox_describe(tuner_sandbox(tuner), &walls);
    const char *gap = json_get_string(tuner_sandbox(tuner), "gap", NULL);
    if (settings->sandbox.is_off)
        log_at(LOG_WARNING, "the sandbox is off: native code can do all that this daemon can");
    else if (gap)
        log_at(LOG_WARNING, "workers run under %s, and native code is refused: %s",
               text_string(&walls), gap);
    else
        log_at(LOG_INFO, "workers run under %s", text_string(&walls));
    warn_of_absent_paths("sandbox-read", settings->sandbox.read);
    warn_of_absent_paths("sandbox-write", settings->sandbox.write);
}
