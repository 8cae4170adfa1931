#include "server/admin/guard.h"

#include <errno.h>
#include <strings.h>

#include "common/clock.h"
#include "server/node.h"

void guard_init(struct guard *guard, const struct node *node)
{
    guard->node = node;
    pthread_mutex_init(&guard->hashing, NULL);
}

void guard_fini(struct guard *guard)
{
    pthread_mutex_destroy(&guard->hashing);
}

static bool is_private_name(const char *name)
{
    static const char *const private_domains[] = {".localhost", ".local", ".internal", ".svc"};
    const char *domain = strrchr(name, '.');
    for (size_t i = 0; domain && i < COUNT_OF(private_domains); i++)
        if (strcasecmp(domain, private_domains[i]) == 0)
            return true;
    return !domain;
}

/* Whether no stranger can point that name at us through public DNS. */
static bool is_trusted_host(const char *header, const struct settings *settings)
{
    struct address address;
    struct sockaddr_storage numeric;
    if (address_parse(&address, slice_of(header), settings->http_port) < 0)
        return false;
    return address_to_socket(&address, &numeric) == 0 || is_private_name(address.host) ||
           strcasecmp(address.host, settings->node_name) == 0 ||
           strcasecmp(address.host, settings->cluster_advertise.host) == 0;
}

static int check_admin(struct guard *guard, const struct http_request *request)
{
    if (!request->user || !request->password)
        return -EACCES;
    struct slice name = slice_of(request->user[0] ? request->user : USER_DEFAULT_NAME);
    pthread_mutex_lock(&guard->hashing);
    int result = access_check_admin(guard->node->access, &request->remote, name,
                                    slice_of(request->password), clock_now_us());
    pthread_mutex_unlock(&guard->hashing);
    if (result < 0)
        log_warning(guard->node->log, "refusing the credentials that %s gave for the status page",
                    request->remote.host);
    return result;
}

bool guard_admits(struct guard *guard, const struct http_request *request, bool needs_admin,
                  struct http_response *response)
{
    if (!access_needs_credentials(guard->node->access)) {
        if (!request->host || is_trusted_host(request->host, guard->node->settings))
            return true;
        http_say(response, HTTP_FORBIDDEN,
                 "without a password, this node answers only to its address, its node-name or a "
                 "private name such as localhost");
        return false;
    }
    int result = needs_admin ? check_admin(guard, request) : 0;
    if (result == -EAGAIN)
        http_say(response, HTTP_TOO_MANY_REQUESTS, "too many wrong passwords; wait a few seconds");
    else if (result < 0)
        http_say(response, HTTP_UNAUTHORIZED, "this needs an admin's name and password");
    return result == 0;
}
