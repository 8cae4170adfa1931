#include "server/net/network_list.h"

#include <arpa/inet.h>
#include <errno.h>

#define ALL_BITS 128
#define MAPPED_PREFIX_BITS 96

static bool read_host(const char *host, struct in6_addr *bytes)
{
    *bytes = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    return inet_pton(AF_INET, host, &bytes->s6_addr[MAPPED_PREFIX_BITS / 8]) == 1 ||
           inet_pton(AF_INET6, host, bytes) == 1;
}

static bool contains(const struct network *network, struct in6_addr address)
{
    if (IN6_IS_ADDR_V4MAPPED(&address) != IN6_IS_ADDR_V4MAPPED(&network->first))
        return false;
    for (unsigned bit = network->prefix_bits; bit < ALL_BITS; bit++)
        address.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return IN6_ARE_ADDR_EQUAL(&address, &network->first);
}

int network_list_add(struct network_list *list, struct slice text)
{
    const char *slash = memchr(text.data, '/', text.size);
    struct slice written = slice_take(&text, slash ? (size_t)(slash - text.data) : text.size);
    char host[INET6_ADDRSTRLEN];
    struct network network = {.prefix_bits = ALL_BITS};
    if (written.size >= sizeof(host) || memchr(written.data, '\0', written.size))
        return -EINVAL;
    *slice_copy(host, written) = '\0';
    if (!read_host(host, &network.first))
        return -EINVAL;

    if (slash) {
        int64_t skipped = strchr(host, ':') ? 0 : MAPPED_PREFIX_BITS;
        int64_t bits;
        slice_take(&text, 1);
        if (slice_to_integer(text, &bits) < 0 || bits < 0 || bits > ALL_BITS - skipped)
            return -EINVAL;
        network.prefix_bits = (uint8_t)(skipped + bits);
    }
    if (!contains(&network, network.first))
        return -EDOM;
    if (list->count == NETWORK_LIST_MAX_COUNT)
        return -E2BIG;
    list->items[list->count++] = network;
    return 0;
}

bool network_list_contains(const struct network_list *list, const struct address *address)
{
    struct in6_addr bytes;
    if (!read_host(address->host, &bytes))
        return false;
    for (size_t i = 0; i < list->count; i++)
        if (contains(&list->items[i], bytes))
            return true;
    return false;
}

void network_list_write(const struct network_list *list, struct buffer *out)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct network *network = &list->items[i];
        struct sockaddr_in6 numeric = {.sin6_family = AF_INET6, .sin6_addr = network->first};
        struct address first = address_from_socket((struct sockaddr *)&numeric);
        buffer_printf(out, "%s%s", i > 0 ? "," : "", first.host);
        if (network->prefix_bits < ALL_BITS)
            buffer_printf(out, "/%d",
                          network->prefix_bits -
                              (address_is_ipv6(&first) ? 0 : MAPPED_PREFIX_BITS));
    }
}
