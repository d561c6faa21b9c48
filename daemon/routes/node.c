/* The daemon itself, and the others of its fleet. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/routes/routes.h"
#include "store/nodes.h"

int get_health(Exchange *exchange) {
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:s, s:s}", "status", "ok", "version", TUNERD_VERSION));
}

int get_readiness(Exchange *exchange) {
    if (store_ping(exchange->service->store, &exchange->diag) == 0)
        return get_health(exchange);
    /* The cause may name the store's file or host, and this route takes no token. */
    if (exchange->caller.role == ROLE_NONE)
        diag_set(&exchange->diag, "the store does not answer; try again");
    return exchange_refuse(exchange, PROBLEM_STORE_BUSY);
}

static void present_node(const Service *service, json_t *node) {
    bool is_local = streq(json_get_string(node, "id", ""), service->identity.id);
    json_object_update_new(node, json_pack("{s:s, s:b}", "state",
                                           json_get_bool(node, "lost", false) ? "lost" : "live",
                                           "local", is_local));
    json_object_del(node, "id");
    json_object_del(node, "lost");
}

/* A store that is not shared has this node alone, and no record of it. */
static json_t *list_self(const Service *service) {
    int count = 0;
    while (tuner_device_at(service->tuner, count))
        count++;
    return json_pack("{s:[{s:s, s:s, s:s, s:s, s:i, s:n, s:n}], s:n}", "items", "id",
                     service->identity.id, "name", service->identity.name, "address",
                     service->address, "version", TUNERD_VERSION, "devices", count, "started_at",
                     "seen_at", "next");
}

int list_nodes(Exchange *exchange) {
    const Service *service = exchange->service;
    Page page;
    json_t *list = NULL;
    int r = exchange_page(exchange, &page);
    if (r == 0 && store_is_shared(service->store))
        r = store_list_nodes(service->store, page, &exchange->diag, &list);
    if (r < 0)
        return r;
    list = list ? list : list_self(service);
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        present_node(service, json_array_get(items, i));
    return exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int post_shutdown(Exchange *exchange) {
    /* A Unix socket is its owner's alone, while every local user can reach a port. */
    if (!exchange->service->on_unix_socket)
        return diag_fail(&exchange->diag, -EACCES,
                         "only a daemon on a Unix socket stops on request; send this one SIGTERM");
    kill(getpid(), SIGTERM);
    return exchange_reply_json(exchange, MHD_HTTP_ACCEPTED,
                               json_pack("{s:s}", "status", "stopping"));
}
