/* Static files: the dashboard's, whose pages get their data from the API, and its description. */
#include <errno.h>
#include <string.h>

#include "daemon/routes/routes.h"
#include "daemon/web/assets.h"

/* Nothing but this daemon's own files and API; nothing inline; and no text can become markup. */
static const char content_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type(const char *name) {
    static const struct {
        const char *ending, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
        {".json", "application/json"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(types); i++)
        if (streq(ending, types[i].ending))
            return types[i].type;
    return "application/octet-stream";
}

static int reply_with_asset(Exchange *exchange, const char *name) {
    const Asset *asset = assets;
    while (asset->name && !streq(asset->name, name))
        asset++;
    if (!asset->name)
        return diag_fail(&exchange->diag, -ENOENT, "the dashboard has no file \"%.100s\"", name);
    exchange_reply(exchange, MHD_HTTP_OK, media_type(name),
                   MHD_create_response_from_buffer(asset->length, (void *)asset->bytes,
                                                   MHD_RESPMEM_PERSISTENT));
    exchange_add_header(exchange, "Content-Security-Policy", content_policy);
    exchange_add_header(exchange, "Cross-Origin-Resource-Policy", "same-origin");
    exchange_add_header(exchange, "Referrer-Policy", "same-origin");
    return exchange_tag(exchange, asset->etag);
}

int get_dashboard(Exchange *exchange) {
    return reply_with_asset(exchange, "index.html");
}

int get_web_file(Exchange *exchange) {
    return reply_with_asset(exchange, exchange->id);
}

int get_openapi(Exchange *exchange) {
    return reply_with_asset(exchange, "openapi.json");
}
