#include "server/admin/summary.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "server/client.h"
#include "server/membership.h"
#include "server/node.h"
#include "server/queue/queue.h"
#include "server/resources.h"

void summary_init(struct summary *summary, struct worker *worker)
{
    *summary = (struct summary){.worker = worker, .ranking.worker = worker};
}

void summary_fini(struct summary *summary)
{
    ranking_fini(&summary->ranking);
    json_decref(summary->slow_subscribers);
}

json_t *summary_node_id(uint64_t incarnation)
{
    return json_sprintf("%016" PRIx64, incarnation);
}

static json_t *describe_subscriber(const struct client *client)
{
    const struct settings *settings = client->worker->node->settings;
    struct address remote = connection_remote(&client->connection);
    json_t *object = json_pack("{ss ss so}", "node", settings->node_name, "address",
                               address_format(&remote).text, "name",
                               json_of_text(slice_of(client->name ? client->name : "")));
    json_set_number(object, "id", client->id);
    json_set_number(object, "subscriptions", subscriber_count(&client->subscriber));
    json_set_number(object, "backlog_bytes", client->connection.outbox.size);
    json_set_number(object, "max_backlog_bytes", settings->max_outbox_size);
    return object;
}

/* Slow are those whose socket takes no more. Any other backlog is about to be written. */
static void find_slow_subscribers(struct summary *summary)
{
    uint64_t started_us = clock_now_us();
    if (started_us < summary->rest_until_us)
        return;
    struct top_k slowest = {0};
    LIST_FOR_EACH (link, &summary->worker->net.connections) {
        struct client *client = client_of(link);
        if (client->connection.is_blocked && client_is_live(client) &&
            subscriber_count(&client->subscriber) > 0)
            top_k_add(&slowest, client->connection.outbox.size, client);
    }
    summary->rest_until_us = started_us + RANKING_REST_FACTOR * (clock_now_us() - started_us);

    json_decref(summary->slow_subscribers);
    summary->slow_subscribers = json_array();
    for (size_t i = 0; i < slowest.count; i++)
        json_array_append_new(summary->slow_subscribers,
                              describe_subscriber(slowest.entries[i].item));
}

static json_t *describe_stats(const struct stats_set *stats)
{
    json_t *object = json_object();
    for (enum stat_id id = 0; id < STAT_DESCRIBED; id++) {
        const char *metric = stat_descriptions[id].metric;
        json_set_number(object, metric, json_get_number(object, metric) + stats_total(stats, id));
    }
    return object;
}

static void add_queues(json_t *object, const struct node *node)
{
    struct queue_view *view = queue_view(node->queue);
    if (!view)
        return;
    json_t *longest = json_array();
    for (size_t i = 0; i < view->count; i++) {
        const struct queue_depth *depth = &view->longest[i];
        json_t *queue = json_pack("{si so}", "database", depth->database, "name",
                                  json_of_text((struct slice){depth->name, depth->name_size}));
        json_set_number(queue, "length", depth->length);
        json_array_append_new(longest, queue);
    }
    json_t *queues = json_pack("{so}", "longest", longest);
    json_set_number(queues, "count", view->lists);
    json_set_number(queues, "jobs", view->jobs);
    json_set_number(queues, "store_bytes", view->store_bytes);
    json_set_number(queues, "max_store_bytes", view->max_bytes);
    json_object_set_new(object, "queues", queues);
    free(view);
}

static json_t *describe_node(const struct node *node)
{
    struct membership_view *view = membership_view(node->membership);
    uint16_t port = node->settings->port ? node->settings->port : node->settings->tls_port;
    struct address address = address_of(bind_list_main(&node->settings->bind), port);

    json_t *object =
        json_pack("{so ss ss ss so}", "id", summary_node_id(view->status.incarnation), "name",
                  node->settings->node_name, "version", FANBUS_VERSION, "client_address",
                  address_format(&address).text, "stats", describe_stats(&node->stats));
    json_set_number(object, "uptime_us", clock_now_us() - node->started_us);
    json_set_number(object, "workers", node->worker_count);
    json_set_number(object, "clients", node_client_count(node));
    json_set_number(object, "memory_bytes", resources_resident_size());
    json_set_number(object, "members_in_step", view->status.members_in_step);
    add_queues(object, node);
    free(view);
    return object;
}

void summary_describe(struct summary *summary, struct tally *tally)
{
    const struct node *node = summary->worker->node;
    find_slow_subscribers(summary);
    json_t *object = json_pack("{sO}", "slow_subscribers", summary->slow_subscribers);
    if (summary->worker == node_first_worker(node))
        json_object_set_new(object, "node", describe_node(node));

    struct buffer text = {0};
    json_finish(object, &text);
    tally_push_name(tally, buffer_slice(&text));
    buffer_fini(&text);
}
