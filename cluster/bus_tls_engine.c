#include "cluster/bus_tls_engine.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/engine.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "cluster/bus_tls.h"
#include "common/base.h"

/* NNG gives each listener and dialer one by itself. */
struct nng_tls_engine_config {
    nng_tls_mode mode;
};

struct nng_tls_engine_conn {
    SSL *session;
};

int __wrap_nng_tls_engine_init_mbed(void);
void __wrap_nng_tls_engine_fini_mbed(void);

/* Written once, before NNG has threads. */
static BIO_METHOD *stream_method;

/* NNG's own settings cannot be changed once they are in use. */
static SSL_CTX *current;
static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;

void bus_tls_engine_use(SSL_CTX *context)
{
    pthread_mutex_lock(&current_lock);
    SSL_CTX_up_ref(context);
    SSL_CTX_free(current);
    current = context;
    pthread_mutex_unlock(&current_lock);
}

static int config_init(nng_tls_engine_config *config, nng_tls_mode mode)
{
    config->mode = mode;
    return 0;
}

static void config_fini(nng_tls_engine_config *config UNUSED)
{
}

/* NNG sets these two to its defaults, but the rules are those of bus_tls.c. */
static int ignore_name(nng_tls_engine_config *config UNUSED, const char *name UNUSED)
{
    return 0;
}

static int ignore_auth_mode(nng_tls_engine_config *config UNUSED, nng_tls_auth_mode mode UNUSED)
{
    return 0;
}

static int report_transfer(BIO *bio, int error, int direction)
{
    BIO_clear_retry_flags(bio);
    if (error == NNG_EAGAIN)
        BIO_set_flags(bio, BIO_FLAGS_SHOULD_RETRY | direction);
    return error == 0;
}

static int on_read(BIO *bio, char *space, size_t room, size_t *size)
{
    int error = nng_tls_engine_recv(BIO_get_data(bio), (uint8_t *)space, &room);
    *size = error == 0 ? room : 0;
    return report_transfer(bio, error, BIO_FLAGS_READ);
}

static int on_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    int error = nng_tls_engine_send(BIO_get_data(bio), (const uint8_t *)data, &size);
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
    BIO *bio = BIO_new(stream_method);
    CHECK(bio);
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    pthread_mutex_lock(&current_lock);
    connection->session = bus_tls_new_session(current, config->mode == NNG_TLS_MODE_CLIENT);
    pthread_mutex_unlock(&current_lock);
    SSL_set_bio(connection->session, bio, bio);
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
    return kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE ? NNG_EAGAIN : NNG_EPEERAUTH;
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
        .server = ignore_name,
        .auth = ignore_auth_mode,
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
