#include "daemon/access/tls.h"

#include <errno.h>
#include <gnutls/abstract.h>
#include <gnutls/x509.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/log.h"

enum { PEM_MAX_BYTES = 1 << 20 };

struct Certificate {
    atomic_int holders;
    gnutls_certificate_credentials_t credentials;
};

struct Tls {
    const char *chain_path, *key_path;
    pthread_mutex_t lock;
    Certificate *current;
};

void certificate_release(Certificate *certificate) {
    if (!certificate || --certificate->holders > 0)
        return;
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}
DEFINE_CLEANUP(Certificate *, certificate_release)

static void secret_done(Text *text) {
    if (text->data)
        gnutls_memset(text->data, 0, text->length);
    text_done(text);
}

static gnutls_datum_t as_datum(const Text *text) {
    return (gnutls_datum_t){(unsigned char *)text_string(text), (unsigned)text->length};
}

static void log_expiry(const Tls *tls, const Text *chain) {
    gnutls_datum_t pem = as_datum(chain);
    gnutls_x509_crt_t first;
    if (gnutls_x509_crt_init(&first) < 0)
        return;
    if (gnutls_x509_crt_import(first, &pem, GNUTLS_X509_FMT_PEM) == 0) {
        time_t expiry = gnutls_x509_crt_get_expiration_time(first);
        bool has_expired = expiry < time(NULL);
        char day[32];
        strftime(day, sizeof day, "%F", gmtime_r(&expiry, &(struct tm){0}));
        log_at(has_expired ? LOG_WARNING : LOG_INFO, "using the certificate %s, which %s on %s",
               tls->chain_path, has_expired ? "expired" : "expires", day);
    }
    gnutls_x509_crt_deinit(first);
}

int tls_reload(Tls *tls, Diag *diag) {
    CLEANUP(text_done) Text chain = {0};
    CLEANUP(secret_done) Text key = {0};
    int r = file_read(tls->chain_path, PEM_MAX_BYTES, diag, &chain);
    if (r < 0 || (r = file_read(tls->key_path, PEM_MAX_BYTES, diag, &key)) < 0)
        return r;

    CLEANUP(certificate_releasep) Certificate *certificate = xmalloc(sizeof *certificate);
    *certificate = (Certificate){.holders = 1};
    gnutls_datum_t chain_pem = as_datum(&chain), key_pem = as_datum(&key);
    r = gnutls_certificate_allocate_credentials(&certificate->credentials);
    /* This also checks that the key is the certificate's. */
    if (r >= 0)
        r = gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain_pem, &key_pem,
                                                GNUTLS_X509_FMT_PEM);
    if (r < 0)
        return diag_fail(diag, -EINVAL, "%s and %s are not a certificate and its key, in PEM: %s",
                         tls->chain_path, tls->key_path, gnutls_strerror(r));
    pthread_mutex_lock(&tls->lock);
    Certificate *old = tls->current;
    tls->current = TAKE(certificate);
    pthread_mutex_unlock(&tls->lock);
    certificate_release(old);
    log_expiry(tls, &chain);
    return 0;
}

int tls_new(const char *chain_path, const char *key_path, Diag *diag, Tls **ret_tls) {
    CLEANUP(freep) Tls *tls = xmalloc(sizeof *tls);
    *tls = (Tls){chain_path, key_path, PTHREAD_MUTEX_INITIALIZER};
    int r = tls_reload(tls, diag);
    if (r == 0)
        *ret_tls = TAKE(tls);
    return r;
}

void tls_free(Tls *tls) {
    if (tls)
        certificate_release(tls->current);
    free(tls);
}

/* libmicrohttpd starts only with credentials of its own, which it can never change. They are these
 * empty ones, and tls_equip() replaces them in each session. */
static int offer_nothing(gnutls_session_t session, const gnutls_datum_t *issuers, int n_issuers,
                         const gnutls_pk_algorithm_t *algorithms, int n_algorithms,
                         gnutls_pcert_st **ret_chain, unsigned *ret_length,
                         gnutls_privkey_t *ret_key) {
    (void)session, (void)issuers, (void)n_issuers, (void)algorithms, (void)n_algorithms;
    *ret_chain = NULL;
    *ret_length = 0;
    *ret_key = NULL;
    return -1;
}

const struct MHD_OptionItem *tls_server_options(const Tls *tls) {
    static const struct MHD_OptionItem options[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)offer_nothing},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA"},
        {MHD_OPTION_END},
    };
    return tls ? options : &options[COUNT_OF(options) - 1];
}

Certificate *tls_equip(Tls *tls, struct MHD_Connection *connection) {
    const union MHD_ConnectionInfo *info =
        tls ? MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION) : NULL;
    if (!info)
        return NULL;
    pthread_mutex_lock(&tls->lock);
    Certificate *certificate = tls->current;
    certificate->holders++;
    pthread_mutex_unlock(&tls->lock);
    gnutls_credentials_set(info->tls_session, GNUTLS_CRD_CERTIFICATE, certificate->credentials);
    return certificate;
}
