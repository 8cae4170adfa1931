#include "server/node/limits.h"

#include "server/admin/admin.h"
#include "server/client/sign_in.h"
#include "server/node/node.h"
#include "server/script/interpreter.h"
#include "server/stats/resources.h"
#include "server/store/store.h"

#define MAX_ARGUMENTS (2 * KIB * KIB)
/* What a request or a transaction may hold besides one message of the largest size: as a rule, and
 * at least. */
#define REQUEST_ALLOWANCE (64 * MIB)
#define LEAST_REQUEST_ALLOWANCE (64 * KIB)

static size_t choose_max_clients(const struct node *node)
{
    size_t files = resources_raise_file_limit();
    const struct settings *settings = node->settings;
    size_t reserved = 30 + 2 * settings->bind.count + 8 * node->worker_count +
                      (settings->clustered ? 256 : 0) +
                      (settings->http_port ? settings->http_bind.count * ADMIN_MAX_CONNECTIONS : 0);
    size_t fitting = files - MIN(reserved, files / 2);
    if (fitting >= settings->max_clients)
        return settings->max_clients;
    log_info(node->log, "the limit of %zu open files allows %zu clients", files, fitting);
    return fitting;
}

void limits_apply_to_node(struct node *node)
{
    const struct settings *settings = node->settings;
    log_configure(node->log, settings->log_level, settings->log_format);
    slowlog_set_max_length(node->info.slowlog, settings->slowlog_max_length);
    node->budget.limit = settings->max_client_memory;
    node->info.max_clients = choose_max_clients(node);
}

/* A request is copied several times on its way, so with little memory it must be smaller. */
static struct resp_limits choose_request_limits(const struct settings *settings)
{
    size_t message_size = settings->max_message_size;
    size_t fitting = MAX(settings->max_client_memory / 8, message_size + LEAST_REQUEST_ALLOWANCE);
    return (struct resp_limits){
        .max_arguments = MIN(MAX_ARGUMENTS, settings->max_client_memory / 8 / BUDGET_ITEM_SIZE),
        .max_argument_size = message_size,
        .max_request_size = MIN(message_size + REQUEST_ALLOWANCE, fitting),
    };
}

void limits_apply_to_worker(struct worker *worker)
{
    struct node *node = worker->node;
    const struct settings *settings = node->settings;
    struct client_set *clients = &worker->clients;
    pthread_mutex_lock(&node->settings_lock);
    clients->limits = choose_request_limits(settings);
    clients->net.max_outbox_size = settings->max_outbox_size;
    clients->net.trusted_proxies = settings->trusted_proxies;
    sign_in_set_timeout(clients, settings->auth_timeout_us);
    pthread_mutex_unlock(&node->settings_lock);
    if (worker->pubsub.resumables.resume)
        resume_set_max_size(worker->pubsub.resumables.resume, settings->max_resume_size);
}

void limits_apply_to_store(struct node *node)
{
    const struct settings *settings = node->settings;
    size_t script_memory =
        MIN(settings->max_script_memory, MAX(settings->max_client_memory / 2, MIB));
    interpreter_set_limits(node->interpreter,
                           (struct script_limits){settings->script_timeout_us, script_memory,
                                                  settings->max_message_size});
    store_apply_settings(node->store);
}
