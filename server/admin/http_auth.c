#include "server/admin/http_auth.h"

#include <errno.h>
#include <strings.h>

#include "common/clock.h"

void http_auth_init(struct http_auth *auth, const struct settings *settings, struct access *access,
                    struct log *log, struct loop *loop, struct stats *stats)
{
    *auth = (struct http_auth){
        .settings = settings, .access = access, .log = log, .loop = loop, .stats = stats};
    pthread_mutex_init(&auth->hashing, NULL);
}

void http_auth_fini(struct http_auth *auth)
{
    pthread_mutex_destroy(&auth->hashing);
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

static void count_refusals(struct task *task)
{
    struct http_auth *auth = CONTAINER_OF(task, struct http_auth, task);
    stats_add(auth->stats, STAT_REFUSED_AUTH, atomic_exchange(&auth->uncounted, 0));
}

static void note_refusal(struct http_auth *auth, const struct address *remote)
{
    log_warning(auth->log, "refusing the credentials that %s gave for the status page",
                remote->host);
    if (atomic_fetch_add(&auth->uncounted, 1) == 0)
        mailbox_post(&auth->loop->mailbox, &auth->task, count_refusals);
}

static int check_admin(struct http_auth *auth, const struct http_request *request)
{
    if (!request->user || !request->password)
        return -EACCES;
    struct slice name = slice_of(request->user[0] ? request->user : USER_DEFAULT_NAME);
    pthread_mutex_lock(&auth->hashing);
    int result = access_check_admin(auth->access, &request->remote, name,
                                    slice_of(request->password), clock_now_us());
    pthread_mutex_unlock(&auth->hashing);
    if (result < 0)
        note_refusal(auth, &request->remote);
    return result;
}

bool http_auth_admits(struct http_auth *auth, const struct http_request *request, bool needs_admin,
                      struct http_response *response)
{
    if (!access_needs_credentials(auth->access)) {
        if (!request->host || is_trusted_host(request->host, auth->settings))
            return true;
        http_say(response, HTTP_FORBIDDEN,
                 "without a password, this node answers only to its address, its node-name or a "
                 "private name such as localhost");
        return false;
    }
    int result = needs_admin ? check_admin(auth, request) : 0;
    if (result == -EAGAIN)
        http_say(response, HTTP_TOO_MANY_REQUESTS, "too many wrong passwords; wait a few seconds");
    else if (result < 0)
        http_say(response, HTTP_UNAUTHORIZED, "this needs an admin's name and password");
    return result == 0;
}
