/* serve.h: the worker's side: a loop that answers the daemon's requests. */
#pragma once
#include "compiler/front/front.h"
#include "tuner/device/device.h"
#include "tuner/worker/message.h"

/* Serves WORKER_SOCKET_FD until the daemon goes, and gives an exit status. The back ends are in the
 * order of preference, and end with NULL. */
int worker_serve(const Backend *const *backends);

/* What lasts between requests. */
typedef struct Server {
    const Backend *const *backends;
    Arena arena;
    DeviceInfos devices; /* of a run worker's one back end, once a request has named it */
    struct Bench *bench; /* the job in progress, or NULL */

    /* The latest kernel, since many requests in a row name the same. */
    Arena kernel_arena;
    Text source;
    const Kernel *kernel;
} Server;

/* One request, and its reply so far. */
typedef struct Call {
    Server *server;
    Arena arena; /* released after the reply */
    const json_t *json;
    const Message *request;
    Message reply; /* its JSON is an empty object at first */
    Diag diag;
} Call;

typedef int Handler(Call *call);

/* Checks the request's source into `arena`, and picks the kernel `name`, which may be open. */
int call_check_source(Call *call, Arena *arena, const Kernel **ret_kernel);
/* The same, with its `types`. */
int call_parse_kernel(Call *call, Arena *arena, const Kernel **ret_kernel);
/* The same, kept by the server until a request names another. */
int call_kernel(Call *call, const Kernel **ret_kernel);
/* The request's `device`, and the back end that has it. */
int call_device(Call *call, const DeviceInfo **ret_device, const Backend **ret_backend);
int call_bindings(Call *call, const char *member, Bindings *ret_bindings);
/* Takes over `value`. */
void call_reply(Call *call, const char *member, json_t *value);
