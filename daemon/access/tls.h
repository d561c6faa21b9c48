/* tls.h: the daemon's certificate, which can be replaced while it serves.
 * A connection keeps the certificate that was current when it began. */
#pragma once
#include <microhttpd.h>

#include "base/diag.h"

typedef struct Tls Tls;
typedef struct Certificate Certificate;

/* Reads two PEM files: the chain, with the daemon's own certificate first, and its key. The paths
 * are borrowed. */
int tls_new(const char *chain_path, const char *key_path, Diag *diag, Tls **ret_tls);
/* Accepts NULL. */
void tls_free(Tls *tls);
/* Reads the files again. If that fails, the old certificate stays. */
int tls_reload(Tls *tls, Diag *diag);

/* For MHD_OPTION_ARRAY, beside MHD_USE_TLS. With NULL, there are none. */
const struct MHD_OptionItem *tls_server_options(const Tls *tls);
/* Call it before the connection's handshake, and release what it gives once that has closed. With
 * NULL, it does nothing. */
Certificate *tls_equip(Tls *tls, struct MHD_Connection *connection);
/* Accepts NULL. */
void certificate_release(Certificate *certificate);
