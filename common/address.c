#include "common/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>

#include "common/base.h"

bool address_is_ipv6(const struct address *address)
{
    return strchr(address->host, ':') != NULL;
}

static int set_host(struct address *address, struct slice host)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789.-_:";
    if (host.size == 0 || host.size > ADDRESS_MAX_HOST_SIZE)
        return -EINVAL;
    memcpy(address->host, host.data, host.size);
    address->host[host.size] = '\0';
    if (strspn(address->host, allowed) != host.size)
        return -EINVAL;

    /* A numeric address is kept in its one usual spelling, so that equal means the same text. */
    struct sockaddr_storage numeric;
    if (address_to_socket(address, &numeric) == 0)
        *address = address_from_socket((struct sockaddr *)&numeric);
    else if (address_is_ipv6(address) || strspn(address->host, "0123456789.") == host.size)
        return -EINVAL;
    return 0;
}

/* Removes the host from the front of `text`, leaving nothing or what should be ":port". */
static struct slice take_host(struct slice *text)
{
    const char *bracket = memchr(text->data, ']', text->size);
    if (bracket && text->data[0] == '[') {
        struct slice bracketed = slice_take(text, (size_t)(bracket - text->data) + 1);
        return (struct slice){bracketed.data + 1, bracketed.size - 2};
    }
    const char *colon = memchr(text->data, ':', text->size);
    bool has_port = colon && colon == memrchr(text->data, ':', text->size);
    return slice_take(text, has_port ? (size_t)(colon - text->data) : text->size);
}

int address_parse(struct address *address, struct slice text, uint16_t default_port)
{
    struct slice host = take_host(&text);
    int64_t port = default_port;
    if (text.size > 0 && (slice_take(&text, 1).data[0] != ':' || slice_to_integer(text, &port) < 0))
        return -EINVAL;
    if (port < 1 || port > UINT16_MAX)
        return -EINVAL;
    address->port = (uint16_t)port;
    return set_host(address, host);
}

struct address address_of(const char *host, uint16_t port)
{
    struct address address = {.port = port};
    CHECK(set_host(&address, slice_of(host)) == 0);
    return address;
}

struct address address_from_socket(const struct sockaddr *socket_address)
{
    struct address address = {0};
    if (socket_address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)socket_address;
        inet_ntop(AF_INET, &v4->sin_addr, address.host, sizeof(address.host));
        address.port = ntohs(v4->sin_port);
        return address;
    }
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)socket_address;
    if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr))
        inet_ntop(AF_INET, &v6->sin6_addr.s6_addr[12], address.host, sizeof(address.host));
    else
        inet_ntop(AF_INET6, &v6->sin6_addr, address.host, sizeof(address.host));
    address.port = ntohs(v6->sin6_port);
    return address;
}

int address_to_socket(const struct address *address, struct sockaddr_storage *socket_address)
{
    memset(socket_address, 0, sizeof(*socket_address));
    if (address_is_ipv6(address)) {
        struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)socket_address;
        v6->sin6_family = AF_INET6;
        v6->sin6_port = htons(address->port);
        return inet_pton(AF_INET6, address->host, &v6->sin6_addr) == 1 ? 0 : -EINVAL;
    }
    struct sockaddr_in *v4 = (struct sockaddr_in *)socket_address;
    v4->sin_family = AF_INET;
    v4->sin_port = htons(address->port);
    return inet_pton(AF_INET, address->host, &v4->sin_addr) == 1 ? 0 : -EINVAL;
}

struct address_text address_format(const struct address *address)
{
    struct address_text formatted;
    snprintf(formatted.text, sizeof(formatted.text), address_is_ipv6(address) ? "[%s]:%u" : "%s:%u",
             address->host, address->port);
    return formatted;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

bool address_is_wildcard(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

bool address_is_loopback(const struct address *address)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, address->host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcmp(address->host, "::1") == 0;
}
