#include "server/admin/admin.h"

#include <errno.h>

#include "common/memory.h"
#include "server/admin/health.h"
#include "server/admin/host.h"
#include "server/admin/http.h"
#include "server/admin/metrics.h"
#include "server/admin/page.h"
#include "server/admin/status.h"
#include "server/admin/summary.h"
#include "server/admin/survey.h"
#include "server/node.h"

#define NOT_READY "this node is joining or draining"

struct admin {
    struct node *node;
    struct http *http;
    struct health health;
    struct survey survey;
    struct summary *summaries;
    atomic_bool is_ready;
};

static void say(struct http_response *response, enum http_status status, const char *line)
{
    response->status = status;
    buffer_printf(&response->body, "%s\n", line);
}

static void serve_health(struct admin *admin, struct http_response *response)
{
    struct blob *answer = inquiry_ask(&admin->health.inquiry);
    if (answer)
        say(response, HTTP_OK, "ok");
    else
        say(response, HTTP_UNAVAILABLE, "a worker does not answer");
    blob_unref(answer);
}

static void serve_readiness(struct admin *admin, struct http_response *response)
{
    if (admin->is_ready)
        say(response, HTTP_OK, "ok");
    else
        say(response, HTTP_UNAVAILABLE, NOT_READY);
}

static void serve_metrics(struct admin *admin, struct http_response *response)
{
    response->content_type = METRICS_CONTENT_TYPE;
    metrics_write(&response->body, admin->node, admin->is_ready);
}

static void serve_status(struct admin *admin, struct http_response *response)
{
    struct blob *findings = admin->is_ready ? inquiry_ask(&admin->survey.inquiry) : NULL;
    if (findings) {
        response->content_type = "application/json";
        status_write(&response->body, admin->node, findings->bytes);
    } else {
        say(response, HTTP_UNAVAILABLE, admin->is_ready ? "a member is slow to answer" : NOT_READY);
    }
    blob_unref(findings);
}

static void serve_file(const char *path, struct http_response *response)
{
    const struct page_file *file = page_find(path);
    if (!file) {
        say(response, HTTP_NOT_FOUND, "no such page");
        return;
    }
    response->content_type = file->content_type;
    buffer_append(&response->body, file->contents);
}

static void serve(void *context, const struct http_request *request, struct http_response *response)
{
    struct admin *admin = context;
    if (request->host && !host_is_trusted(request->host, admin->node->settings))
        say(response, HTTP_FORBIDDEN,
            "without a password, this node answers only to its address, its node-name or a private "
            "name such as localhost");
    else if (strcmp(request->path, "/healthz") == 0)
        serve_health(admin, response);
    else if (strcmp(request->path, "/readyz") == 0)
        serve_readiness(admin, response);
    else if (strcmp(request->path, "/metrics") == 0)
        serve_metrics(admin, response);
    else if (strcmp(request->path, "/status.json") == 0)
        serve_status(admin, response);
    else
        serve_file(request->path, response);
}

struct admin *admin_new(struct node *node)
{
    struct admin *admin = NEW(struct admin);
    admin->node = node;
    health_init(&admin->health, node);
    survey_init(&admin->survey, node_first_worker(node));
    admin->summaries = memory_new_zeroed(node->worker_count, sizeof(*admin->summaries));
    for (size_t i = 0; i < node->worker_count; i++)
        summary_init(&admin->summaries[i], &node->workers[i]);
    return admin;
}

struct summary *admin_summary_of(struct worker *worker)
{
    return &worker->node->admin->summaries[worker - worker->node->workers];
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
    inquiry_close(&admin->survey.inquiry);
    http_free(admin->http);
    admin->http = NULL;
}

void admin_free(struct admin *admin)
{
    inquiry_fini(&admin->health.inquiry);
    survey_fini(&admin->survey);
    for (size_t i = 0; i < admin->node->worker_count; i++)
        summary_fini(&admin->summaries[i]);
    free(admin->summaries);
    free(admin);
}
