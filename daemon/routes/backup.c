/* The whole store, as a SQLite file. */
#include <unistd.h>

#include "daemon/routes/routes.h"
#include "store/copy.h"

int get_backup(Exchange *exchange) {
    Host host = exchange_host(exchange);
    int fd = store_back_up(exchange->service->store, (Patience){host.should_stop, host.context},
                           &exchange->diag);
    if (fd < 0)
        return fd;
    exchange_reply(exchange, MHD_HTTP_OK, "application/vnd.sqlite3",
                   MHD_create_response_from_fd64((uint64_t)lseek(fd, 0, SEEK_END), fd));
    exchange_add_header(exchange, "Cache-Control", "no-store");
    return 0;
}
