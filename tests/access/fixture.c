#include "tests/access/fixture.h"

#include <stdlib.h>

const char unchecked_source[] = "@unchecked kernel raw(y: tensor<f32>[8]) { y[0 :+ 8] = 1.0 }\n";

void start_guarded_with(const char *const *flags) {
    daemon_start(&tunerd, flags, STRINGS("TUNERD_ADMIN_TOKEN=" ADMIN_TOKEN));
    tunerd.token = ADMIN_TOKEN;
}

void start_guarded(void) {
    prepare();
    start_guarded_with(NULL);
}

void start_guarded_without_devices(void) {
    prepare();
    start_guarded_with(STRINGS("--devices", "none"));
}

json_t *make_token(const char *members) {
    const char *own = tunerd.token;
    tunerd.token = ADMIN_TOKEN;
    json_t *token = post(201, "/v1/tokens", kept(json_of("{%s}", members)));
    tunerd.token = own;
    return token;
}

const char *token_for(const char *project, const char *role, const char *more) {
    return string_at(make_token(format("'name': '%s', 'role': '%s', 'project': '%s'%s%s", role,
                                       role, project, *more ? ", " : "", more)),
                     "token");
}

HttpReply send_request(const char *method, const char *path, const json_t *request) {
    CLEANUP(freep) char *text = request ? json_dumps(request, 0) : NULL;
    return daemon_http(&tunerd, (HttpCall){method, path, text, text ? strlen(text) : 0});
}

int status_of(const char *method, const char *path, const json_t *request) {
    CLEANUP(http_reply_done) HttpReply reply = send_request(method, path, request);
    return reply.status;
}
