#include "server/admin/admin.h"

#include <errno.h>

#include "common/memory.h"
#include "server/admin/health.h"
#include "server/admin/http.h"
#include "server/admin/http_auth.h"
#include "server/admin/metrics.h"
#include "server/admin/page.h"
#include "server/admin/status.h"
#include "server/admin/status_query.h"
#include "server/admin/summary.h"

struct admin {
    struct admin_options options;
    struct http *servers[BIND_MAX_ADDRESSES];
    struct http_auth auth;
    struct health health;
    struct status_query query;
    struct summary *summaries;
    atomic_bool has_started;
    atomic_bool is_ready;
};

static void serve_health(struct admin *admin, struct http_response *response)
{
    bool has_started = admin->has_started;
    struct blob *answer = has_started ? single_flight_ask(&admin->health.single_flight) : NULL;
    if (answer || !has_started)
        http_say(response, HTTP_OK, "ok");
    else
        http_say(response, HTTP_UNAVAILABLE, "a worker does not answer");
    blob_unref(answer);
}

static const char *why_unready(const struct admin *admin)
{
    struct membership_view *view = membership_view(admin->options.node->membership);
    bool is_refused = view->status.is_refused;
    free(view);
    return is_refused ? CLUSTER_REFUSAL : "this node is starting, joining or draining";
}

static void serve_readiness(struct admin *admin, struct http_response *response)
{
    if (admin->is_ready)
        http_say(response, HTTP_OK, "ok");
    else
        http_say(response, HTTP_UNAVAILABLE, why_unready(admin));
}

/* For a rolling restart, which must not go on to the next node before this one counts again. */
static void serve_store_readiness(struct admin *admin, struct http_response *response)
{
    struct store_health *health = store_health(admin->options.store);
    if (admin->is_ready && !health->is_ready)
        http_say(response, HTTP_UNAVAILABLE,
                 health->has_failed
                     ? "this node's copy of the store has failed"
                     : "this node's copy of the store is not yet a voter that has caught up");
    else
        serve_readiness(admin, response);
    free(health);
}

static void write_metrics(struct admin *admin, bool has_names, struct http_response *response)
{
    response->content_type = METRICS_CONTENT_TYPE;
    metrics_write(&response->body, admin->options.node,
                  admin->has_started ? admin->options.store : NULL, admin->is_ready, has_names);
}

static void serve_metrics(struct admin *admin, struct http_response *response)
{
    write_metrics(admin, !access_needs_credentials(admin->auth.access), response);
}

static void serve_admins_metrics(struct admin *admin, struct http_response *response)
{
    write_metrics(admin, true, response);
}

static void serve_status(struct admin *admin, struct http_response *response)
{
    struct blob *findings = admin->is_ready ? single_flight_ask(&admin->query.single_flight) : NULL;
    if (findings) {
        response->content_type = "application/json";
        status_write(&response->body, admin->options.node, admin->options.store, findings->bytes);
    } else {
        http_say(response, HTTP_UNAVAILABLE,
                 admin->is_ready ? "a member is slow to answer" : why_unready(admin));
    }
    blob_unref(findings);
}

static void serve_file(const char *path, struct http_response *response)
{
    const struct page_file *file = page_find(path);
    if (!file) {
        http_say(response, HTTP_NOT_FOUND, "no such page");
        return;
    }
    response->content_type = file->content_type;
    buffer_append(&response->body, file->contents);
}

static void serve(void *context, const struct http_request *request, struct http_response *response)
{
    static const struct route {
        const char *path;
        void (*serve)(struct admin *admin, struct http_response *response);
        bool needs_admin;
        bool is_by_choice; /* it takes the place of the one before, if credentials are given */
    } routes[] = {
        {"/healthz", serve_health, false, false},
        {"/readyz", serve_readiness, false, false},
        {"/readyz/store", serve_store_readiness, false, false},
        {"/metrics", serve_metrics, false, false},
        {"/metrics", serve_admins_metrics, true, true},
        {"/status.json", serve_status, true, false},
    };
    struct admin *admin = context;
    const struct route *route = NULL;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(request->path, routes[i].path) == 0 &&
            (!routes[i].is_by_choice || request->user))
            route = &routes[i];

    if (!http_auth_admits(&admin->auth, request, !route || route->needs_admin, response))
        return;
    if (route)
        route->serve(admin, response);
    else
        serve_file(request->path, response);
}

struct admin *admin_new(const struct admin_options *options)
{
    struct admin *admin = NEW(struct admin);
    admin->options = *options;
    health_init(&admin->health, options->runners);
    admin->summaries = memory_new_zeroed(options->runners->count, sizeof(*admin->summaries));
    return admin;
}

void admin_add_worker(struct admin *admin, size_t index, struct pubsub *pubsub)
{
    const struct admin_options *options = &admin->options;
    struct batch_runner *runner = &options->runners->each[index];
    if (index == 0) {
        http_auth_init(&admin->auth, options->node->settings, options->access, options->log,
                       runner->loop, pubsub->clients->net.stats);
        status_query_init(&admin->query, runner, &admin->is_ready);
    }
    summary_init(&admin->summaries[index], options->node, index == 0 ? options->store : NULL,
                 pubsub, &runner->functions);
}

static struct http *start_server(struct admin *admin, const struct bound_socket *socket)
{
    struct http_options options = {
        .socket = *socket,
        .max_connections = ADMIN_MAX_CONNECTIONS,
        .log = admin->options.log,
        .serve = serve,
        .context = admin,
    };
    struct http *http = http_new(&options);
    if (http)
        log_info(options.log, "status page and metrics on http://%s/",
                 address_format(&socket->address).text);
    return http;
}

int admin_start(struct admin *admin)
{
    const struct settings *settings = admin->options.node->settings;
    if (settings->http_port == 0)
        return 0;
    struct bound_socket sockets[BIND_MAX_ADDRESSES];
    int count =
        bind_list_listen(&settings->http_bind, settings->http_port, admin->options.log, sockets);
    int result = MIN(count, 0);
    for (int i = 0; i < count; i++) {
        admin->servers[i] = start_server(admin, &sockets[i]);
        if (!admin->servers[i])
            result = -EIO;
    }
    return result;
}

void admin_on_started(struct admin *admin)
{
    admin->has_started = true;
}

void admin_set_ready(struct admin *admin, bool is_ready)
{
    admin->is_ready = is_ready;
}

void admin_stop(struct admin *admin)
{
    single_flight_close(&admin->health.single_flight);
    status_query_close(&admin->query);
    for (size_t i = 0; i < COUNT_OF(admin->servers); i++) {
        http_free(admin->servers[i]);
        admin->servers[i] = NULL;
    }
}

void admin_free(struct admin *admin)
{
    http_auth_fini(&admin->auth);
    single_flight_fini(&admin->health.single_flight);
    status_query_fini(&admin->query);
    for (size_t i = 0; i < admin->options.node->stats->count; i++)
        summary_fini(&admin->summaries[i]);
    free(admin->summaries);
    free(admin);
}
