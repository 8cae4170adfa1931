#include "tests/bench/load/transport.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/quote.h"

#define READ_SIZE (256 * KIB)
#define DEFAULT_PORT 6379

static _Noreturn void fail(const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    errx(EXIT_FAILURE, "%s%s%s", what, reason ? ": " : "", reason ? reason : "");
}

static SSL_CTX *new_tls_context(const char *ca_file)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_load_verify_file(context, ca_file))
        fail("cannot load --tls-ca-file");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* Otherwise every record costs two system calls. */
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_SIZE);
    return context;
}

void endpoint_init(struct endpoint *endpoint, const char *host_and_port,
                   const struct options *options)
{
    *endpoint = (struct endpoint){
        .tls = options->tls_ca_file ? new_tls_context(options->tls_ca_file) : NULL,
        .patience.tv_sec = (time_t)(options->patience_ms + 999) / 1000,
    };
    if (address_parse(&endpoint->address, slice_of(host_and_port), DEFAULT_PORT) < 0)
        errx(EXIT_FAILURE, "%s is not host:port", quote(slice_of(host_and_port)).text);

    char port[sizeof("65535")];
    snprintf(port, sizeof(port), "%u", endpoint->address.port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(endpoint->address.host, port, &wanted, &endpoint->resolved);
    if (error)
        errx(EXIT_FAILURE, "%s: %s", host_and_port, gai_strerror(error));
}

void endpoint_fini(struct endpoint *endpoint)
{
    freeaddrinfo(endpoint->resolved);
    SSL_CTX_free(endpoint->tls);
}

static int dial(const struct endpoint *endpoint)
{
    const struct timeval *patience = &endpoint->patience;
    for (const struct addrinfo *server = endpoint->resolved; server; server = server->ai_next) {
        int descriptor = socket(server->ai_family, SOCK_STREAM, 0);
        if (descriptor < 0)
            continue;
        CHECK(setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, patience, sizeof(*patience)) == 0);
        CHECK(setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, patience, sizeof(*patience)) == 0);
        if (connect(descriptor, server->ai_addr, server->ai_addrlen) == 0)
            return descriptor;
        close(descriptor);
    }
    err(EXIT_FAILURE, "cannot connect to %s", address_format(&endpoint->address).text);
}

void transport_init(struct transport *transport, const struct endpoint *endpoint)
{
    int on = 1;
    *transport = (struct transport){.socket = dial(endpoint)};
    CHECK(setsockopt(transport->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
    if (endpoint->tls) {
        transport->tls = SSL_new(endpoint->tls);
        if (!transport->tls || !SSL_set_fd(transport->tls, transport->socket) ||
            !SSL_set1_host(transport->tls, endpoint->address.host) ||
            SSL_connect(transport->tls) != 1)
            fail("the TLS handshake failed");
    }
    CHECK(ioctl(transport->socket, FIONBIO, &on) == 0);
}

void transport_fini(struct transport *transport)
{
    SSL_free(transport->tls);
    close(transport->socket);
}

static bool would_block(const struct transport *transport, ssize_t result)
{
    if (!transport->tls)
        return result < 0 && errno == EAGAIN;
    int error = SSL_get_error(transport->tls, (int)result);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

/* The bytes that a read or a write moved, given what it returned. */
static size_t moved(const struct transport *transport, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (!would_block(transport, result))
        fail("the server closed a connection");
    return 0;
}

void transport_send(struct transport *transport, struct slice *bytes)
{
    ssize_t result = transport->tls ? SSL_write(transport->tls, bytes->data, (int)bytes->size)
                                    : send(transport->socket, bytes->data, bytes->size, 0);
    slice_take(bytes, moved(transport, result));
}

void transport_receive(struct transport *transport, struct buffer *input)
{
    size_t size;
    do {
        char *room = buffer_reserve(input, READ_SIZE);
        size = moved(transport, transport->tls ? SSL_read(transport->tls, room, READ_SIZE)
                                               : recv(transport->socket, room, READ_SIZE, 0));
        input->size += size;
    } while (size > 0 && transport->tls && SSL_has_pending(transport->tls));
}
