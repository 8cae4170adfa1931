/* OpenSSL as NNG's engine for TLS, through NNG's interface for that. Its own engine, Mbed TLS,
 * is several times slower. Only what bus_tls.c and the transport call is here. */
#include <nng/nng.h>
#include <nng/supplemental/tls/engine.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/base.h"

/* Both ends are nodes, so they need agree on nothing older. */
#define CIPHERS "TLS_AES_128_GCM_SHA256"
/* So that a record, with its 22 bytes of header and tag, fits NNG's buffer and is one write. */
#define MAX_PLAIN_SIZE (16 * 1024 - 22)

struct nng_tls_engine_config {
    SSL_CTX *context;
    nng_tls_mode mode;
};

struct nng_tls_engine_conn {
    SSL *session;
    void *stream;     /* NNG's */
    int stream_error; /* of the last call on it */
};

int __wrap_nng_tls_engine_init_mbed(void);
void __wrap_nng_tls_engine_fini_mbed(void);

/* Written once, before NNG has threads. */
static BIO_METHOD *stream_method;

/* For a call that only sets something up. */
static int error_unless(bool has_succeeded)
{
    ERR_clear_error();
    return has_succeeded ? 0 : NNG_ECRYPTO;
}

static int config_init(nng_tls_engine_config *config, nng_tls_mode mode)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    CHECK(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1);
    CHECK(SSL_CTX_set_ciphersuites(context, CIPHERS) == 1);
    SSL_CTX_set_max_send_fragment(context, MAX_PLAIN_SIZE);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* Whatever the file of authorities holds is trusted, be it a root or not. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    *config = (nng_tls_engine_config){context, mode};
    return 0;
}

static void config_fini(nng_tls_engine_config *config)
{
    SSL_CTX_free(config->context);
}

static int config_expect_name(nng_tls_engine_config *config, const char *name)
{
    return error_unless(X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(config->context), name, 0));
}

/* Both ends always verify. NNG asks for less, in a default that bus_tls.c replaces. */
static int config_authenticate(nng_tls_engine_config *config UNUSED, nng_tls_auth_mode mode UNUSED)
{
    return 0;
}

static bool add_authority(SSL_CTX *context, X509 *certificate)
{
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
}

/* The first is our own, and the rest lead to its authority. */
static bool add_to_chain(SSL_CTX *context, X509 *certificate)
{
    return SSL_CTX_get0_certificate(context) ? SSL_CTX_add1_chain_cert(context, certificate)
                                             : SSL_CTX_use_certificate(context, certificate);
}

/* Returns whether there was one at least, and all were taken. */
static bool add_certificates(SSL_CTX *context, const char *pem, bool (*add)(SSL_CTX *, X509 *))
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    size_t count = 0, added = 0;
    for (X509 *next; (next = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL)); count++) {
        added += add(context, next);
        X509_free(next);
    }
    BIO_free(text);
    return count > 0 && added == count;
}

static int config_trust(nng_tls_engine_config *config, const char *authorities,
                        const char *revocations UNUSED)
{
    return error_unless(add_certificates(config->context, authorities, add_authority));
}

static int config_identify(nng_tls_engine_config *config, const char *certificates,
                           const char *key_pem, const char *password UNUSED)
{
    BIO *text = BIO_new_mem_buf(key_pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, (void *)"");
    bool is_sound = key && add_certificates(config->context, certificates, add_to_chain) &&
                    SSL_CTX_use_PrivateKey(config->context, key);
    EVP_PKEY_free(key);
    BIO_free(text);
    return error_unless(is_sound);
}

static int report_transfer(BIO *bio, int error, int direction)
{
    ((nng_tls_engine_conn *)BIO_get_data(bio))->stream_error = error;
    BIO_clear_retry_flags(bio);
    if (error == NNG_EAGAIN)
        BIO_set_flags(bio, BIO_FLAGS_SHOULD_RETRY | direction);
    return error == 0;
}

static int on_read(BIO *bio, char *space, size_t room, size_t *size)
{
    const nng_tls_engine_conn *connection = BIO_get_data(bio);
    int error = nng_tls_engine_recv(connection->stream, (uint8_t *)space, &room);
    *size = error == 0 ? room : 0;
    return report_transfer(bio, error, BIO_FLAGS_READ);
}

static int on_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    const nng_tls_engine_conn *connection = BIO_get_data(bio);
    int error = nng_tls_engine_send(connection->stream, (const uint8_t *)data, &size);
    *written = error == 0 ? size : 0;
    return report_transfer(bio, error, BIO_FLAGS_WRITE);
}

static long on_control(BIO *bio UNUSED, int command, long number UNUSED, void *pointer UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

static int connection_init(nng_tls_engine_conn *connection, void *stream,
                           nng_tls_engine_config *config)
{
    *connection = (nng_tls_engine_conn){.session = SSL_new(config->context), .stream = stream};
    BIO *bio = BIO_new(stream_method);
    CHECK(connection->session && bio);
    BIO_set_data(bio, connection);
    BIO_set_init(bio, 1);
    SSL_set_bio(connection->session, bio, bio);
    if (config->mode == NNG_TLS_MODE_SERVER)
        SSL_set_accept_state(connection->session);
    else
        SSL_set_connect_state(connection->session);
    return 0;
}

static void connection_fini(nng_tls_engine_conn *connection)
{
    SSL_free(connection->session);
}

/* NNG closes the socket before a goodbye could leave. The bus has its own. */
static void connection_close(nng_tls_engine_conn *connection UNUSED)
{
}

/* Takes what OpenSSL returned. */
static int outcome(const nng_tls_engine_conn *connection, int result)
{
    if (result > 0)
        return 0;
    int kind = SSL_get_error(connection->session, result);
    ERR_clear_error();
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return NNG_EAGAIN;
    return connection->stream_error == NNG_ECLOSED ? NNG_ECLOSED : NNG_EPEERAUTH;
}

static int connection_handshake(nng_tls_engine_conn *connection)
{
    return outcome(connection, SSL_do_handshake(connection->session));
}

static int connection_receive(nng_tls_engine_conn *connection, uint8_t *space, size_t *size)
{
    return outcome(connection, SSL_read_ex(connection->session, space, *size, size));
}

static int connection_send(nng_tls_engine_conn *connection, const uint8_t *data, size_t *size)
{
    return outcome(connection, SSL_write_ex(connection->session, data, *size, size));
}

/* NNG calls this as it starts. With no call left to its own engine, Mbed TLS is not linked. */
int __wrap_nng_tls_engine_init_mbed(void)
{
    static nng_tls_engine_config_ops config_ops = {
        .size = sizeof(nng_tls_engine_config),
        .init = config_init,
        .fini = config_fini,
        .server = config_expect_name,
        .auth = config_authenticate,
        .ca_chain = config_trust,
        .own_cert = config_identify,
    };
    static nng_tls_engine_conn_ops connection_ops = {
        .size = sizeof(nng_tls_engine_conn),
        .init = connection_init,
        .fini = connection_fini,
        .close = connection_close,
        .handshake = connection_handshake,
        .recv = connection_receive,
        .send = connection_send,
    };
    static const nng_tls_engine engine = {.version = NNG_TLS_ENGINE_VERSION,
                                          .config_ops = &config_ops,
                                          .conn_ops = &connection_ops,
                                          .name = "OpenSSL",
                                          .description = OPENSSL_VERSION_TEXT};
    stream_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "NNG");
    CHECK(stream_method);
    BIO_meth_set_read_ex(stream_method, on_read);
    BIO_meth_set_write_ex(stream_method, on_write);
    BIO_meth_set_ctrl(stream_method, on_control);
    return nng_tls_engine_register(&engine);
}

void __wrap_nng_tls_engine_fini_mbed(void)
{
    BIO_meth_free(stream_method);
}
