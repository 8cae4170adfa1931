/* A connection from a trusted proxy begins with a PROXY header, ahead of any TLS. The header is not
 * optional: through a proxy that sends none, a client could send its own. */
#include <errno.h>

#include "server/net/connection.h"
#include "server/net/proxy_header.h"

static void refuse(struct connection *connection, const char *cause)
{
    struct address proxy = connection_remote(connection);
    stats_add(connection->net->stats, STAT_CUT_PROTOCOL, 1);
    log_warning(connection->net->log, "disconnecting %s, which is in trusted-proxies: %s",
                address_format(&proxy).text, cause);
    connection_close(connection);
}

static const char *explain(ssize_t error)
{
    if (error == -ENOMSG)
        return "it did not begin with a PROXY header";
    return error == -E2BIG ? "its PROXY header is too large" : "its PROXY header is malformed";
}

void connection_expect_proxy_header(struct connection *connection)
{
    struct net *net = connection->net;
    if (net->trusted_proxies.count == 0)
        return;
    struct address peer = connection_remote(connection);
    connection->awaits_proxy_header = network_list_contains(&net->trusted_proxies, &peer);
    if (connection->awaits_proxy_header)
        net_watch(net, connection);
}

void connection_check_proxy_deadline(struct connection *connection)
{
    /* Until the header is whole, this is the time at which the connection was opened. */
    if (connection->net->loop->now_us - connection->read_us > connection->net->auth_timeout_us)
        refuse(connection, "it sent no whole PROXY header within auth-timeout");
}

/* Only the header's bytes are taken from the socket, so that what follows is read as usual. */
void connection_read_proxy_header(struct connection *connection)
{
    struct buffer *header = &connection->input;
    char *scratch = connection->net->scratch;
    char *fresh = slice_copy(scratch, buffer_slice(header));
    ssize_t peeked = recv(connection->fd, fresh, PROXY_HEADER_MAX_SIZE - header->size, MSG_PEEK);
    if (peeked <= 0) {
        if (peeked == 0 || (errno != EAGAIN && errno != EINTR))
            connection_close(connection);
        return;
    }
    ssize_t size = proxy_header_parse((struct slice){scratch, header->size + (size_t)peeked},
                                      &connection->remote);
    size_t taken = size > 0 ? (size_t)size - header->size : (size_t)peeked;
    if (size < 0) {
        refuse(connection, explain(size));
    } else if (recv(connection->fd, fresh, taken, 0) != (ssize_t)taken) {
        connection_close(connection);
    } else if (size == 0) {
        buffer_append(header, (struct slice){fresh, taken});
    } else {
        connection_drop_input(connection);
        connection->awaits_proxy_header = false;
    }
}
