#include "server/net/bind_list.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* Load balancers drop a connection that has been idle for as little as four minutes. */
#define KEEPALIVE_IDLE_S 60
#define KEEPALIVE_INTERVAL_S 20
#define KEEPALIVE_PROBES 3

int bind_list_add(struct bind_list *list, const char *host, bool is_optional)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].host, host) == 0) {
            list->items[i].is_optional &= is_optional;
            return 0;
        }
    }
    if (list->count == BIND_MAX_ADDRESSES)
        return -E2BIG;
    struct bind_address *item = &list->items[list->count++];
    snprintf(item->host, sizeof(item->host), "%s", host);
    item->is_optional = is_optional;
    return 0;
}

const char *bind_list_beyond_loopback(const struct bind_list *list, size_t index)
{
    for (size_t i = 0; i < list->count; i++) {
        struct address address = address_of(list->items[i].host, 0);
        if (!address_is_loopback(&address) && index-- == 0)
            return list->items[i].host;
    }
    return NULL;
}

const char *bind_list_main(const struct bind_list *list)
{
    const char *host = bind_list_beyond_loopback(list, 0);
    return host ? host : list->items[0].host;
}

static bool has_ipv4(const struct bind_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct address address = address_of(list->items[i].host, 0);
        if (!address_is_ipv6(&address))
            return true;
    }
    return false;
}

/* The kernel refuses to listen on both an address and the wildcard of its family. */
static bool is_under_wildcard(const struct bind_list *list, const struct address *address)
{
    for (size_t i = 0; i < list->count && !address_is_wildcard(address); i++) {
        struct address other = address_of(list->items[i].host, 0);
        if (address_is_wildcard(&other) && address_is_ipv6(&other) == address_is_ipv6(address))
            return true;
    }
    return false;
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

/* Accepted sockets inherit these options. */
static int set_up(int fd, const struct sockaddr_storage *address, bool is_ipv6_only)
{
    if ((address->ss_family == AF_INET6 &&
         set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, is_ipv6_only) < 0) ||
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 ||
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
        listen(fd, INT32_MAX) < 0)
        return -errno;
    return 0;
}

static int listen_on(const struct address *address, bool is_ipv6_only)
{
    struct sockaddr_storage socket_address;
    CHECK(address_to_socket(address, &socket_address) == 0);
    int fd = socket(socket_address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int result = set_up(fd, &socket_address, is_ipv6_only);
    if (result == 0)
        return fd;
    close(fd);
    return result;
}

/* A port that is in use does not count: clients of that address would reach another program. */
static bool means_no_such_address(int error)
{
    return error == -EADDRNOTAVAIL || error == -EAFNOSUPPORT || error == -EPROTONOSUPPORT;
}

int bind_list_listen(const struct bind_list *list, uint16_t port, struct log *log,
                     struct bound_socket sockets[BIND_MAX_ADDRESSES])
{
    int count = 0;
    int error = 0;
    struct address failed = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct address address = address_of(list->items[i].host, port);
        if (is_under_wildcard(list, &address))
            continue;
        int fd = listen_on(&address, has_ipv4(list));
        if (fd >= 0) {
            sockets[count++] = (struct bound_socket){fd, address};
            continue;
        }
        error = fd;
        failed = address;
        if (list->items[i].is_optional && means_no_such_address(error))
            continue;
        while (count > 0)
            close(sockets[--count].fd);
        break;
    }
    if (count > 0)
        return count;
    log_error(log, "cannot listen on %s: %s", address_format(&failed).text,
              strerrordesc_np(-error));
    return error;
}
