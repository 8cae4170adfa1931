#include "server/admin/admin.h"

#include <errno.h>

#include "common/memory.h"
#include "server/admin/health.h"
#include "server/admin/host.h"
#include "server/admin/http.h"
#include "server/admin/metrics.h"
#include "server/node.h"

struct admin {
    struct node *node;
    struct http *http;
    struct health health;
    atomic_bool is_ready;
};

static void say(struct http_response *response, enum http_status status, const char *line)
{
    response->status = status;
    buffer_printf(&response->body, "%s\n", line);
}

/* Returns false, and responds with `excuse`, if there is no answer. */
static bool ask(struct http_response *response, struct inquiry *inquiry, const char *excuse)
{
    struct blob *answer = inquiry_ask(inquiry);
    if (!answer) {
        say(response, HTTP_UNAVAILABLE, excuse);
        return false;
    }
    buffer_append(&response->body, answer->bytes);
    blob_unref(answer);
    return true;
}

static bool check_ready(struct admin *admin, struct http_response *response)
{
    bool is_ready = admin->is_ready;
    if (!is_ready)
        say(response, HTTP_UNAVAILABLE, "this node is joining or draining");
    return is_ready;
}

static void serve(void *context, const struct http_request *request, struct http_response *response)
{
    struct admin *admin = context;
    if (request->host && !host_is_trusted(request->host, admin->node->settings)) {
        say(response, HTTP_FORBIDDEN,
            "without a password, this node answers only to its address, its node-name or a private "
            "name such as localhost");
    } else if (strcmp(request->path, "/healthz") == 0) {
        ask(response, &admin->health.inquiry, "a worker does not answer");
    } else if (strcmp(request->path, "/readyz") == 0) {
        if (check_ready(admin, response))
            say(response, HTTP_OK, "ok");
    } else if (strcmp(request->path, "/metrics") == 0) {
        response->content_type = METRICS_CONTENT_TYPE;
        metrics_write(&response->body, admin->node, admin->is_ready);
    } else {
        say(response, HTTP_NOT_FOUND, "no such page");
    }
}

struct admin *admin_new(struct node *node)
{
    struct admin *admin = NEW(struct admin);
    admin->node = node;
    health_init(&admin->health, node);
    return admin;
}

int admin_start(struct admin *admin)
{
    const struct settings *settings = admin->node->settings;
    if (settings->http_port == 0)
        return 0;
    struct http_options options = {
        .address = address_of(settings->http_bind, settings->http_port),
        .max_connections = ADMIN_MAX_CONNECTIONS,
        .log = admin->node->log,
        .serve = serve,
        .context = admin,
    };
    admin->http = http_new(&options);
    if (!admin->http)
        return -EADDRNOTAVAIL;
    log_info(options.log, "status page and metrics on http://%s/",
             address_format(&options.address).text);
    return 0;
}

void admin_set_ready(struct admin *admin, bool is_ready)
{
    admin->is_ready = is_ready;
}

void admin_stop(struct admin *admin)
{
    inquiry_close(&admin->health.inquiry);
    http_free(admin->http);
    admin->http = NULL;
}

void admin_free(struct admin *admin)
{
    inquiry_fini(&admin->health.inquiry);
    free(admin);
}
