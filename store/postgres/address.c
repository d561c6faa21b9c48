/* A server's URL, which may hold a password. */
#include <errno.h>
#include <string.h>

#include "store/postgres/wire.h"

static const char *option(const PQconninfoOption *options, const char *keyword) {
    for (; options->keyword; options++)
        if (streq(options->keyword, keyword) && options->val)
            return options->val;
    return "";
}

/* A password with a bare @ or / is read as part of the host, port or database, which are shown. */
static bool has_spilt_password(const PQconninfoOption *options) {
    const char *port = option(options, "port");
    return strchr(option(options, "host"), '@') || strchr(option(options, "dbname"), '@') ||
           strchr(option(options, "user"), '?') || port[strspn(port, "0123456789,")];
}

int wire_describe(const char *url, Diag *diag, char **ret_name) {
    bool is_url = starts_with(url, "postgresql://") || starts_with(url, "postgres://");
    PQconninfoOption *options = is_url ? libpq.PQconninfoParse(url, NULL) : NULL;
    bool is_sound = options && !has_spilt_password(options);
    if (is_sound) {
        const char *user = option(options, "user"), *port = option(options, "port");
        *ret_name =
            xformat("postgresql://%s%s%s%s%s/%s", user, *user ? "@" : "", option(options, "host"),
                    *port ? ":" : "", port, option(options, "dbname"));
    }
    libpq.PQconninfoFree(options);
    if (is_sound)
        return 0;
    return diag_fail(
        diag, -EINVAL,
        "it is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE"
        " with libpq's names, and with any @ / ? & or %% in a part percent-encoded");
}
