#include "server/admin/host.h"

#include <strings.h>

static bool is_private_name(const char *name)
{
    static const char *const private_domains[] = {".localhost", ".local", ".internal", ".svc"};
    const char *domain = strrchr(name, '.');
    for (size_t i = 0; domain && i < COUNT_OF(private_domains); i++)
        if (strcasecmp(domain, private_domains[i]) == 0)
            return true;
    return !domain;
}

bool host_is_trusted(const char *header, const struct settings *settings)
{
    struct address address;
    struct sockaddr_storage numeric;
    if (address_parse(&address, slice_of(header), settings->http_port) < 0)
        return false;
    return address_to_socket(&address, &numeric) == 0 || is_private_name(address.host) ||
           strcasecmp(address.host, settings->node_name) == 0 ||
           strcasecmp(address.host, settings->cluster_advertise.host) == 0;
}
