#include "cluster/bus_tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/base.h"

/* So that a record, with its 22 bytes of header and tag, fits NNG's buffer and is one write. */
#define MAX_PLAIN_SIZE (16 * 1024 - 22)
#define TRIAL_BUFFER_SIZE MIB
#define TRIAL_ROUND_TRIPS 3

/* While an authority is being replaced there may be two of one name. Unless a certificate has the
 * id of its issuer's key, OpenSSL would try only the first. */
static int is_issued_by(X509_STORE_CTX *verification UNUSED, X509 *certificate, X509 *issuer)
{
    ERR_set_mark();
    bool is_issued = X509_check_issued(issuer, certificate) == X509_V_OK &&
                     X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;
    ERR_pop_to_mark();
    return is_issued;
}

static void set_rules(SSL_CTX *context)
{
    /* Both ends are nodes, so they need agree on nothing older. */
    CHECK(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1);
    SSL_CTX_set_max_send_fragment(context, MAX_PLAIN_SIZE);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    /* Whatever the file of authorities holds is trusted, be it a root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_set_check_issued(SSL_CTX_get_cert_store(context), is_issued_by);
}

SSL *bus_tls_new_session(SSL_CTX *context, bool is_dialing)
{
    SSL *session = SSL_new(context);
    CHECK(session);
    if (is_dialing) {
        CHECK(SSL_set1_host(session, BUS_TLS_NAME) == 1);
        SSL_set_connect_state(session);
    } else {
        SSL_set_accept_state(session);
    }
    return session;
}

static const char *explain_failure(SSL *const ends[2])
{
    for (size_t i = 0; i < 2; i++)
        if (SSL_get_verify_result(ends[i]) != X509_V_OK)
            return X509_verify_cert_error_string(SSL_get_verify_result(ends[i]));
    return "TLS 1.3 cannot use its kind of key";
}

const char *bus_tls_prepare(SSL_CTX *context)
{
    set_rules(context);
    SSL *ends[] = {bus_tls_new_session(context, true), bus_tls_new_session(context, false)};
    BIO *wires[2];
    CHECK(BIO_new_bio_pair(&wires[0], TRIAL_BUFFER_SIZE, &wires[1], TRIAL_BUFFER_SIZE) == 1);
    SSL_set_bio(ends[0], wires[0], wires[0]);
    SSL_set_bio(ends[1], wires[1], wires[1]);
    for (size_t i = 0; i < TRIAL_ROUND_TRIPS; i++) {
        SSL_do_handshake(ends[0]);
        SSL_do_handshake(ends[1]);
    }
    const char *cause = SSL_is_init_finished(ends[1]) ? NULL : explain_failure(ends);
    SSL_free(ends[0]);
    SSL_free(ends[1]);
    ERR_clear_error();
    return cause;
}
