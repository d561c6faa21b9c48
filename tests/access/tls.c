#include <gnutls/x509.h>
#include <time.h>

#include "client/tunerd.h"
#include "tests/access/fixture.h"

TestSuite(tls, .init = prepare, .fini = tear_down);

typedef struct Identity {
    const char *certificate, *key; /* as PEM */
} Identity;

static const char *take_pem(gnutls_datum_t *pem) {
    const char *text = format("%.*s", (int)pem->size, pem->data);
    gnutls_free(pem->data);
    return text;
}

/* Its own authority, for 127.0.0.1. */
static Identity make_identity(const char *name) {
    static const unsigned char loopback[] = {127, 0, 0, 1};
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
    gnutls_datum_t key_pem, certificate_pem;
    cr_assert(gnutls_x509_privkey_init(&key) == 0 && gnutls_x509_crt_init(&certificate) == 0);
    cr_assert_eq(gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                              GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0),
                 0);
    gnutls_x509_crt_set_version(certificate, 3);
    gnutls_x509_crt_set_serial(certificate, "\1", 1);
    gnutls_x509_crt_set_dn(certificate, format("CN=%s", name), NULL);
    gnutls_x509_crt_set_key(certificate, key);
    gnutls_x509_crt_set_activation_time(certificate, time(NULL) - 3600);
    gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + 86400);
    gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, loopback,
                                         sizeof loopback, GNUTLS_FSAN_SET);
    cr_assert_eq(gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0), 0);
    cr_assert_eq(gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &certificate_pem), 0);
    cr_assert_eq(gnutls_x509_privkey_export2(key, GNUTLS_X509_FMT_PEM, &key_pem), 0);
    gnutls_x509_crt_deinit(certificate);
    gnutls_x509_privkey_deinit(key);
    return (Identity){take_pem(&certificate_pem), take_pem(&key_pem)};
}

static bool is_trusted_with(const char *ca_file) {
    tunerd.ca_file = ca_file;
    return status_of("GET", "/v1/jobs", NULL) == 200;
}

Test(tls, a_certificate_is_reloaded_and_a_bad_one_is_not) {
    Folder *folder = &tunerd.folder;
    Identity old = make_identity("old"), new = make_identity("new");
    const char *old_ca = folder_write(folder, "old.pem", old.certificate);
    const char *new_ca = folder_write(folder, "new.pem", new.certificate);
    start_guarded_with(STRINGS("--devices", "none", "--tls-cert",
                               folder_write(folder, "cert.pem", old.certificate), "--tls-key",
                               folder_write(folder, "key.pem", old.key)));
    cr_assert(starts_with(tunerd.url, "https://"));
    cr_expect(!is_trusted_with(new_ca) && is_trusted_with(old_ca));

    /* This one trusts only the old, so it can go on only if its connection does. */
    Tunerd *client = tunerd_new();
    cr_assert(tunerd_set_address(client, tunerd.url) == 0 &&
              tunerd_set_ca_file(client, old_ca) == 0 &&
              tunerd_set_token(client, ADMIN_TOKEN) == 0);
    cr_expect_eq(tunerd_jobs(client), 0, "%s", tunerd_error(client));

    folder_write(folder, "cert.pem", new.certificate);
    kill(tunerd.pid, SIGHUP);
    WAIT_UNTIL(strstr(daemon_log(&tunerd), "keeping the old certificate"));
    cr_expect(is_trusted_with(old_ca));

    folder_write(folder, "key.pem", new.key);
    kill(tunerd.pid, SIGHUP);
    WAIT_UNTIL(is_trusted_with(new_ca));
    cr_expect(!is_trusted_with(old_ca));
    cr_expect_eq(tunerd_jobs(client), 0, "%s", tunerd_error(client));
    tunerd_free(client);

    CLEANUP(outcome_done) Outcome wary = daemon_tunectl(&tunerd, STRINGS("jobs"));
    cr_expect_eq(wary.status, 4);
    EXPECT_CONTAINS(wary.err.data, "TUNERD_CA_FILE");
    CLEANUP(outcome_done)
    Outcome told = daemon_tunectl(&tunerd, STRINGS("jobs", "--ca-file", new_ca));
    cr_expect_eq(told.status, 0, "%s", told.err.data);
    EXPECT_CONTAINS(told.err.data, "no jobs in the project default");
    CLEANUP(outcome_done)
    Outcome plain =
        daemon_tunectl(&tunerd, STRINGS("jobs", "--server", format("127.0.0.1:%d", tunerd.port)));
    EXPECT_CONTAINS(plain.err.data, "needs https://");
}

Test(tls, one_file_may_hold_both_and_an_open_daemon_knows_its_own_pages) {
    Identity identity = make_identity("both");
    tunerd.ca_file = folder_write(&tunerd.folder, "both.pem",
                                  format("%s%s", identity.key, identity.certificate));
    daemon_start(&tunerd, STRINGS("--devices", "none", "--tls-cert", tunerd.ca_file), NULL);
    for (int is_own = 0; is_own < 2; is_own++) {
        const char *origin =
            format("Origin: http%s://127.0.0.1:%d", is_own ? "s" : "", tunerd.port);
        CLEANUP(http_reply_done)
        HttpReply reply =
            daemon_http(&tunerd, (HttpCall){"GET", "/v1/jobs", .headers = STRINGS(origin)});
        cr_expect_eq(reply.status, is_own ? 200 : 403);
    }
}
