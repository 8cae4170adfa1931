#include "server/net/proxy_header.h"

#include <arpa/inet.h>
#include <errno.h>

#define TEXT_SIGNATURE SLICE("PROXY ")
#define TEXT_MAX_SIZE 107

#define BINARY_SIGNATURE SLICE("\r\n\r\n\0\r\nQUIT\n")
#define BINARY_LOCAL 0x20
#define BINARY_PROXY 0x21
#define BINARY_TCP4 0x11
#define BINARY_TCP6 0x21
#define BINARY_LAST_FAMILY 3
#define BINARY_LAST_TRANSPORT 2

struct binary_head {
    char signature[12];
    uint8_t command;  /* below the version */
    uint8_t protocol; /* the family, and below it the transport */
    uint16_t body_size;
};

static bool may_start_with(struct slice input, struct slice signature)
{
    return memcmp(input.data, signature.data, MIN(input.size, signature.size)) == 0;
}

static bool read_text_end(const char *host, const char *port, union socket_address *end)
{
    int64_t number;
    if (!host || !port || slice_to_integer(slice_of(port), &number) < 0 || number < 0 ||
        number > UINT16_MAX)
        return false;
    if (end->any.sa_family == AF_INET) {
        end->v4.sin_port = htons((uint16_t)number);
        return inet_pton(AF_INET, host, &end->v4.sin_addr) == 1;
    }
    end->v6.sin6_port = htons((uint16_t)number);
    return inet_pton(AF_INET6, host, &end->v6.sin6_addr) == 1;
}

/* "TCP4 source destination source-port destination-port", or "UNKNOWN" and anything. */
static bool read_text_fields(char *rest, union socket_address *source)
{
    const char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&rest, " ");
    if (strcmp(fields[0], "UNKNOWN") == 0)
        return true;
    if (rest || (strcmp(fields[0], "TCP4") != 0 && strcmp(fields[0], "TCP6") != 0))
        return false;
    source->any.sa_family = fields[0][3] == '4' ? AF_INET : AF_INET6;
    union socket_address destination = *source;
    return read_text_end(fields[1], fields[3], source) &&
           read_text_end(fields[2], fields[4], &destination);
}

static ssize_t parse_text(struct slice input, union socket_address *source)
{
    const char *end = memchr(input.data, '\n', MIN(input.size, TEXT_MAX_SIZE));
    if (!end)
        return input.size < TEXT_MAX_SIZE ? 0 : -E2BIG;
    size_t size = (size_t)(end - input.data) + 1;
    if (end[-1] != '\r' || memchr(input.data, '\0', size))
        return -EINVAL;
    char line[TEXT_MAX_SIZE];
    *slice_copy(line, (struct slice){input.data, size - strlen("\r\n")}) = '\0';
    return read_text_fields(line + TEXT_SIGNATURE.size, source) ? (ssize_t)size : -EINVAL;
}

/* Both addresses come first, and then both ports. The extensions behind them are passed over. */
static bool read_binary_source(struct slice body, void *host, size_t host_size, in_port_t *port)
{
    if (body.size < 2 * (host_size + sizeof(*port)))
        return false;
    memcpy(host, body.data, host_size);
    memcpy(port, body.data + 2 * host_size, sizeof(*port));
    return true;
}

static bool read_binary_body(uint8_t protocol, struct slice body, union socket_address *source)
{
    if (protocol == BINARY_TCP4) {
        source->v4.sin_family = AF_INET;
        return read_binary_source(body, &source->v4.sin_addr, sizeof(struct in_addr),
                                  &source->v4.sin_port);
    }
    if (protocol == BINARY_TCP6) {
        source->v6.sin6_family = AF_INET6;
        return read_binary_source(body, &source->v6.sin6_addr, sizeof(struct in6_addr),
                                  &source->v6.sin6_port);
    }
    return protocol >> 4 <= BINARY_LAST_FAMILY && (protocol & 0xf) <= BINARY_LAST_TRANSPORT;
}

static ssize_t parse_binary(struct slice input, union socket_address *source)
{
    struct binary_head head;
    if (input.size < sizeof(head))
        return 0;
    memcpy(&head, slice_take(&input, sizeof(head)).data, sizeof(head));
    size_t body_size = ntohs(head.body_size);
    if (head.command != BINARY_LOCAL && head.command != BINARY_PROXY)
        return -EINVAL;
    if (sizeof(head) + body_size > PROXY_HEADER_MAX_SIZE)
        return -E2BIG;
    if (input.size < body_size)
        return 0;
    if (head.command == BINARY_PROXY &&
        !read_binary_body(head.protocol, slice_take(&input, body_size), source))
        return -EINVAL;
    return (ssize_t)(sizeof(head) + body_size);
}

ssize_t proxy_header_parse(struct slice input, union socket_address *source)
{
    union socket_address found = {0};
    ssize_t size = -ENOMSG;
    if (may_start_with(input, TEXT_SIGNATURE))
        size = parse_text(input, &found);
    else if (may_start_with(input, BINARY_SIGNATURE))
        size = parse_binary(input, &found);
    if (size > 0 && found.any.sa_family != AF_UNSPEC)
        *source = found;
    return size;
}
