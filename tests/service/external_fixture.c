#include "tests/service/external_fixture.h"

#include <math.h>

void start_without_devices(void) {
    prepare();
    daemon_start(&tunerd, STRINGS("--devices", "none"), NULL);
}

json_t *external_request(const char *members) {
    return kept(json_of("{'language': 'external', 'name': 'k', %s}", members));
}

double by_t(const json_t *config) {
    return json_get_number(config, "T", NAN);
}

json_t *measure(const json_t *request, Measurer *measurer) {
    const char *job = submit(request), *ask = format("/v1/jobs/%s/ask", job);
    for (json_t *trial; (trial = json_at(post(200, ask, NULL), "trials.0"));) {
        double ms = measurer(json_at(trial, "config"));
        json_t *answer =
            isnan(ms) ? json_of("{'error': 'it broke'}") : json_pack("{s:f}", "time_ms", ms);
        json_object_set(answer, "id", json_at(trial, "id"));
        post(200, format("/v1/jobs/%s/tell", job), kept(json_pack("{s:[o]}", "results", answer)));
    }
    return get("/v1/jobs/%s", job);
}
